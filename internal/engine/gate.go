package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/takeln/takeln/internal/gate"
	"github.com/takeln/takeln/internal/journal"
)

// A task that is due at a gate first asks, which leaves no trace if it is let through at once. If it is
// not, it pauses, as it would before a retry. A permit ends the pause, and is kept until the task starts.

// passPatience is how long a permit is kept for a task that cannot start, unless its caller is on its way to it.
const passPatience = time.Second

// gates are a run's dealings with those that it has come to.
type gates struct {
	seats map[string]*gate.Seat
	// tickets has the count of waits with which each seat was left.
	tickets map[string]int
	// asks lists the tasks that have had no answer, oldest first, and passes has the permits of those that have yet to start.
	asks   []*ask
	passes map[*journal.Task]pass
	// summonses is the thread's count as last seen.
	summonses int
	// reminder has the run look again at remindAt.
	reminder *time.Timer
	remindAt journal.Time
	// crowded says that the thread's place has been wanted, and lateUntil is how long it waits in place for having come late.
	crowded   bool
	lateUntil journal.Time
	// leaving says that the run is stopping, and failed that a gate is out of reach.
	leaving, failed bool
}

type ask struct {
	task   *journal.Task
	gate   string
	number int
	since  journal.Time
}

type pass struct {
	*gate.Permit
	since journal.Time
}

func (r *runner) asking(task *journal.Task) bool {
	return r.gates != nil && slices.ContainsFunc(r.gates.asks, func(a *ask) bool { return a.task == task })
}

// passesGate reports whether a due task may start. If not, it has gone to its gate. parent is the attempt that calls it, if any.
func (l *level) passesGate(task *journal.Task, n *node, parent *Attempt) bool {
	r := l.r
	if r.gates != nil && r.gates.passes[task].Permit != nil {
		if n.gate != nil && n.gate.Name == r.gates.passes[task].Gate() {
			r.gates.seats[n.gate.Name].Declare(l.graph.limits[n.gate.Name])
			return true
		}
		r.gates.dropPass(task) // other code sent it to that gate
	}
	if n.openGate != "" && l.graph != r.op.graph && r.op.graph.keeper != nil && r.hold.Saves() {
		r.op.graph.keeper.Open(n.openGate, l.graph.limits[n.openGate]) // those who serve the thread uphold only its own graph's limits
	}
	if n.gate == nil || r.underTest() || r.sharesPermit(cmp.Or(parent, l.caller), n.gate.Name) {
		return true
	}
	name := n.gate.Name
	seat := r.seat(name)
	if seat == nil {
		return false
	}
	a := &ask{task: task, gate: name, since: journal.Now()}
	if _, ahead := r.t.AtGate(name); ahead > 0 {
		r.pauseAt(name, task, a.since)
	} else {
		r.gates.asks = append(r.gates.asks, a)
	}
	r.want(name, seat)
	a.number = seat.Ask(l.graph.limits[name])
	return false
}

// sharesPermit reports whether a, or an attempt that it runs below in this thread or another, holds a permit of the gate.
func (r *runner) sharesPermit(a *Attempt, name string) bool {
	for a = cmp.Or(a, Current(r.op.ctx)); a != nil; a = cmp.Or(a.parent, a.level.caller, Current(a.level.r.op.ctx)) {
		if a.permit != nil && a.permit.Covers(r.op.graph.keeper, name) {
			return true
		}
	}
	return false
}

// seat returns the run's seat at a gate. If there can be none, it stops the run.
func (r *runner) seat(name string) *gate.Seat {
	keeper := r.op.graph.keeper
	if keeper == nil || r.hold.Saves() && r.hold.LeaseNumber() == 0 {
		r.refuse(fmt.Errorf("thread %q: %w", r.t.ID, errNoGates(name)))
		return nil
	}
	if r.gates == nil {
		r.gates = &gates{summonses: r.t.Summonses}
	}
	if r.gates.seats[name] == nil {
		_, waits := r.t.AtGate(name)
		holder := gate.Holder{
			Thread: r.t.ID, Graph: r.op.graph.Name(), Share: r.t.Share, Lease: r.hold.LeaseNumber(),
			Waited: waits+r.gates.tickets[name] > 0, Changed: r.lookAtGates,
		}
		if r.op.places != nil {
			holder.Queue = r.op.places.Queue
		}
		put(&r.gates.seats, name, keeper.Seat(name, holder))
	}
	return r.gates.seats[name]
}

// rejoinGates goes back to the gates at which the thread waits, as a run begins or is summoned.
func (r *runner) rejoinGates() {
	if r.t.Open(journal.Gate) == 0 || r.refusal != nil {
		return
	}
	for _, name := range r.t.Gates() {
		seat := r.seat(name)
		if seat == nil {
			return
		}
		r.want(name, seat)
		seat.Ask(r.op.graph.limits[name])
	}
	r.review()
}

func (r *runner) pauseAt(name string, task *journal.Task, since journal.Time) {
	r.hold.Add(&journal.Opened{Wait: journal.Wait{ID: journal.NewSeed(), Kind: journal.Gate, Task: task, Node: task.Name, Key: name, Since: since}})
	r.setState(task, journal.Waiting)
	if r.op.served && isCalled(task) {
		r.remindOfStay(since)
	}
}

// leaveLines is for a subgraph that has failed. Its tasks ask again if it is retried.
func (r *runner) leaveLines(call *journal.Task) {
	for _, pause := range slices.Collect(call.PausesBelow) {
		if pause.Kind == journal.Gate {
			r.hold.Add(&journal.Lapsed{Wait: pause.ID})
		}
	}
}

// lookAtGates is called when one has news. It takes the lock itself.
func (r *runner) lookAtGates() {
	r.hold.Lock()
	defer r.hold.Unlock()
	r.hear()
	if !r.root.over && len(r.attempts) > 0 { // otherwise whoever drives the root saves the new pauses
		r.commit()
	}
}

// hearGates gives tasks the permits that have come, and pauses those that were refused.
func (r *runner) hearGates() {
	g := r.gates
	if g == nil || g.leaving || g.failed || r.hold.Err() != nil {
		return
	}
	g.asks = slices.DeleteFunc(g.asks, func(a *ask) bool { return a.task.State != journal.Due })
	if g.summonses != r.t.Summonses {
		g.summonses = r.t.Summonses
		r.rejoinGates()
	}
	for name, seat := range g.seats {
		answered, err := seat.Answered() // first, or a permit that came with the answer could be missed
		if seat.Late() && r.op.places != nil {
			g.lateUntil = journal.Now().Add(longestPauseInCall)
			r.remind(g.lateUntil)
		}
		r.handOut(name, seat, answered)
		r.loseGate(err)
	}
	r.tellGates()
}

func (r *runner) handOut(name string, seat *gate.Seat, answered int) {
	g := r.gates
	give := func(task *journal.Task) bool {
		permit := seat.Take()
		if permit != nil {
			g.lateUntil = 0
			put(&g.passes, task, pass{permit, journal.Now()})
			r.remind(journal.Now().Add(passPatience))
		}
		return permit != nil
	}
	for w, _ := r.t.AtGate(name); w != nil && r.hold.Err() == nil && give(w.Task); w, _ = r.t.AtGate(name) {
		r.hold.Add(&journal.Lapsed{Wait: w.ID})
	}
	g.asks = slices.DeleteFunc(g.asks, func(a *ask) bool {
		switch {
		case a.gate != name:
			return false
		case give(a.task):
			return true
		case a.number <= answered:
			r.pauseAt(name, a.task, a.since)
		}
		return a.number <= answered
	})
}

// tellGates sends each gate what the run now has and wants. Until then a permit that one
// attempt has given back stays with the run, so that the next one's ask can share the round.
func (r *runner) tellGates() {
	if r.gates == nil || r.gates.leaving {
		return
	}
	for name, seat := range r.gates.seats {
		r.want(name, seat)
		seat.Flush()
	}
	r.holdClocks()
}

// want tells a seat which tasks wait or ask.
func (r *runner) want(name string, seat *gate.Seat) {
	_, count := r.t.AtGate(name)
	since := r.oldestAt(name)
	for _, a := range r.gates.asks {
		if a.gate == name {
			count, since = count+1, min(since, cmp.Or(a.task.Queued, a.since))
		}
	}
	inCall := slices.ContainsFunc(r.attempts, func(a *Attempt) bool { return a.calls > 0 })
	seat.Want(count, since.Go(), inCall || !r.op.served || r.lateAtGate())
}

// oldestAt returns when the first of the waits at a gate began, or the present if there is none.
func (r *runner) oldestAt(name string) journal.Time {
	if first, _ := r.t.AtGate(name); first != nil {
		return first.Task.Queued
	}
	return journal.Now()
}

// holdClocks stops the timeout of each attempt that has a call at a gate, for as long as nothing below it runs.
func (r *runner) holdClocks() {
	for i := 0; r.gates != nil && i < len(r.attempts); i++ {
		a := r.attempts[i]
		limit := a.limit.Load()
		if limit == nil {
			continue
		}
		var gated bool
		for pause := range a.task.PausesBelow {
			if gated = pause.Kind == journal.Gate; gated {
				break
			}
		}
		runs := func(inner *Attempt) bool { return inner.calls == 0 && inner.task.Under(a.task) }
		limit.hold(gated && !slices.ContainsFunc(r.attempts, runs))
	}
}

// takePermit gives an attempt that begins the permit that was kept for its task, if there is one.
func (a *Attempt) takePermit() {
	if r := a.level.r; r.gates != nil {
		a.permit = r.gates.passes[a.task].Permit
		delete(r.gates.passes, a.task)
		r.tellGates()
	}
}

// returnPermit is for an attempt that has ended.
func (a *Attempt) returnPermit() {
	if a.permit != nil {
		a.permit.Return()
	}
	if a.parent != nil { // its caller goes on, and may not be back for a long time
		a.level.r.tellGates()
	}
	if r := a.level.r; r.gates != nil && r.overspent() != nil { // subgraphs are to wait at gates no longer
		r.hear()
	}
}

func (g *gates) dropPass(task *journal.Task) {
	g.passes[task].Return()
	delete(g.passes, task)
}

// remind has the run review its gates no later than at.
func (r *runner) remind(at journal.Time) {
	g := r.gates
	if g.remindAt != 0 && g.remindAt <= at {
		return
	}
	if g.reminder != nil {
		g.reminder.Stop()
	}
	g.remindAt, g.reminder = at, time.AfterFunc(time.Until(at.Go()), func() {
		r.hold.Lock()
		defer r.hold.Unlock()
		if !r.root.over {
			g.remindAt = 0
			r.review()
			r.hear()
		}
	})
}

// review gives back the permits that are not being used, and sets the reminder for whatever time will next change.
func (r *runner) review() {
	now := journal.Now()
	for task, p := range r.gates.passes {
		patience := passPatience
		called := task.Kind != journal.Node && task.Kind != journal.Item || task.Graph() != r.t.Root && r.levels[task.Graph()] == nil
		if called && slices.ContainsFunc(r.attempts, func(a *Attempt) bool { return task.Under(a.task) }) {
			patience = longestPauseInCall
		}
		if task.State != journal.Due || p.since.Add(patience) <= now {
			r.gates.dropPass(task)
		} else {
			r.remind(now.Add(passPatience))
		}
	}
	r.reviewStay()
}
