package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/dispatch"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// maxCrashes is how many crashes in a row fail a thread.
const maxCrashes = 10

// A runner is one operation's hold on a thread. The package's comment has the rule for its lock.
type runner struct {
	op   operation
	hold thread.Hold
	// t is the position. Only entries given to the hold move it.
	t      *journal.Thread
	events emitter

	root level
	// levels has that of each subgraph and branch that is being driven.
	levels map[*journal.Task]*level
	// attempts are those that are running.
	attempts []*Attempt
	// slots counts the attempts that take one of MaxConcurrentNodes, and returning the callers that want theirs back.
	slots, returning int
	// starved lists the levels that wait for a slot, or for room in a budget.
	starved []*level
	// gates is nil until the run comes to one.
	gates *gates
	// changed is signalled for the goroutines in await, which awaiting counts.
	changed  sync.Cond
	awaiting int

	// causes has the errors of the tasks that have failed in this run, which say more than their saved faults.
	causes map[*journal.Task]error
	// lostFailure is that of a subgraph or a step, if the commit that was to save it failed.
	lostFailure error
	// retried has the records of the executions that are between attempts.
	retried map[*journal.Task]*record
	// borrowed has the nodes whose Decoded is the very state that they ran on.
	borrowed map[*journal.Task]bool
	// news are events that wait for the next commit.
	news []Event
	// refusal is why saved work has no place in this program.
	refusal error
	// suspect is the count of crashes with which the thread is among [dispatch.Suspects], or zero.
	suspect int
	// transient says that a decoded state has transient fields, which must not outlast the run.
	transient bool

	// alarm ends waits at alarmAt, and spendTimer is set while a spend may be unsaved.
	alarm, spendTimer *time.Timer
	alarmAt           journal.Time
	// epoch is when the run began. Reading only the monotonic clock after that halves the cost of timing a step.
	epoch   time.Time
	epochAt journal.Time
	// script, in a rehearsal, ends the waits that the node comes to.
	script func([]*journal.Wait) []journal.Entry

	// entries are those that every step needs, so that it allocates none.
	entries struct {
		transition journal.Transition
		attempted  journal.Attempted
		finished   journal.Finished
		advanced   journal.Advanced
	}
}

// newRunner returns a runner with its lock held. The caller defers close.
func (op *operation) newRunner() *runner {
	r := &runner{op: *op, epoch: time.Now()}
	r.epochAt, r.changed.L = journal.At(r.epoch), &r.hold
	r.events = emitter{hub: &op.graph.Hub, settings: op.settings, ctx: op.ctx}
	r.root = level{r: r, graph: op.graph, guards: op.guards, ctx: op.ctx}
	r.hold.Lock()
	return r
}

// take makes t the runner's position.
func (r *runner) take(t *journal.Thread) {
	r.t, r.root.task = t, t.Root
	r.root.origin = &origin{thread: t.ID, graph: r.op.graph.Name(), name: t.ID, seed: t.Root.Scope.Seed, turn: t.Turn}
	r.guard()
}

// guard works out the root's guards: the thread's, over the graph's.
func (r *runner) guard() {
	if r.t.Guards != (journal.Guards{}) {
		guards := *r.op.guards
		guards.Override(&r.t.Guards)
		r.root.guards = &guards
		for _, l := range r.levels {
			if l.caller == nil {
				l.guards = &guards
			}
		}
	}
}

// close lets go of everything, however the operation ends. A large position goes to the cache.
func (r *runner) close() {
	defer r.hold.Unlock()
	r.hold.Drop()
	r.root.end(nil)
	for _, timer := range [...]*time.Timer{r.alarm, r.spendTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	r.abandonGates()
	r.clearSuspicion()
	for _, unfinished := range r.retried {
		r.events.hub.record(unfinished)
	}
	if len(r.attempts) == 0 && r.hold.Keepable() {
		r.seclude()
		r.hold.Keep()
	}
}

// seclude leaves in the position nothing that users' code has had, and no transient field.
func (r *runner) seclude() {
	if r.root.states != nil {
		r.root.states.spare = nil
	}
	for node := range r.borrowed {
		if state, ok := node.Decoded.(State); ok {
			node.Decoded, _ = state.Import() // without it, the node's result is decoded
		}
	}
	if !r.transient {
		return
	}
	for task := range r.t.Root.All {
		if s, isLevel := task.Decoded.(*states); isLevel {
			s.saved.DropTransients()
		} else {
			task.Decoded = nil
		}
	}
}

// unlocked runs f without the lock.
func (r *runner) unlocked(f func()) {
	r.hold.Unlock()
	defer r.hold.Lock()
	f()
}

// await returns true once ready does, or false once ctx has ended.
func (r *runner) await(ctx context.Context, ready func() bool) bool {
	if ready() {
		return true
	}
	defer context.AfterFunc(ctx, func() {
		r.hold.Lock()
		defer r.hold.Unlock()
		r.announce()
	})()
	r.awaiting++
	defer func() { r.awaiting-- }()
	for ctx.Err() == nil {
		r.changed.Wait()
		if ready() {
			return true
		}
	}
	return false
}

// announce has the goroutines in await look again.
func (r *runner) announce() {
	if r.awaiting > 0 {
		r.changed.Broadcast()
	}
}

// full reports whether every slot is taken or promised.
func (r *runner) full() bool { return r.slots+r.returning >= r.root.guards.MaxConcurrentNodes }

// share offers what room there is to the first starved level that can use it. That one offers it on in turn.
func (r *runner) share() {
	for n := len(r.starved); n > 0 && !r.full(); n-- {
		l := r.starved[0]
		r.starved, l.starved = r.starved[1:], false
		if l.poke() {
			return
		}
	}
}

// hear is called when the position has been moved from outside the run, or the hold has failed.
func (r *runner) hear() {
	if r.root.over {
		return
	}
	r.guard()
	if cause := r.abortCause(); cause != nil && r.root.cancel != nil {
		r.root.cancel(cause)
	}
	r.hearGates()
	r.root.poke()
	for _, l := range r.levels {
		l.poke()
	}
	r.announce()
}

// abortCause returns why running nodes are to be cancelled, or nil.
func (r *runner) abortCause() error {
	switch {
	case r.hold.Err() != nil:
		return r.hold.Err()
	case r.t.Status == checkpoint.Cancelled:
		return errCancelled
	default:
		return r.refusal
	}
}

// stopping returns why nothing new may start, whatever a node makes of that, or nil.
func (r *runner) stopping() error {
	if err := r.abortCause(); err != nil {
		return err
	}
	return r.overspent()
}

// refuse stops the run without failing the thread, which other code may yet finish.
func (r *runner) refuse(err error) {
	r.refusal = err
	r.hear()
}

// setAlarm has the first open wait end on time.
func (r *runner) setAlarm() {
	at := r.t.NextDeadline()
	if at == 0 || r.alarmAt != 0 && r.alarmAt <= at {
		return
	}
	if r.alarm != nil {
		r.alarm.Stop()
	}
	r.alarmAt, r.alarm = at, time.AfterFunc(time.Until(at.Go()), func() {
		r.hold.Lock()
		defer r.hold.Unlock()
		r.hold.Expire()
		if r.hold.Err() == nil {
			r.alarmAt = 0
			r.setAlarm()
			r.hear()
		}
	})
}

func (r *runner) clock() time.Duration { return time.Since(r.epoch) }

func (r *runner) setState(task *journal.Task, to journal.State) {
	r.entries.transition = journal.Transition{Task: task, To: to}
	r.hold.Note(&r.entries.transition)
}

func (r *runner) unsaved() bool { return r.hold.Unsaved() || len(r.news) > 0 && r.hold.Err() == nil }

// commit saves what must be saved before work goes on, and then tells observers of it. A failure stays with the hold.
func (r *runner) commit() {
	news, progressed := r.news, r.suspect > 0 && r.t.Crashes == 0
	r.news = nil
	r.tellGates()
	if r.hold.Commit() != nil {
		return
	}
	if progressed {
		r.clearSuspicion()
	}
	r.tell(news...)
}

// tell gives events to observers.
func (r *runner) tell(events ...Event) {
	if len(events) > 0 {
		r.unlocked(func() {
			for _, e := range events {
				r.events.emit(e)
			}
		})
	}
}

func (r *runner) clearSuspicion() {
	if r.suspect > 0 {
		dispatch.Suspects.Leave(r.suspect)
		r.suspect = 0
	}
}

// run drives the thread until it stops, and lets go of it.
func (r *runner) run() (Result, error) {
	if r.op.valuesFor != everyTurn && r.op.valuesFor != r.t.Turn {
		r.root.ctx = anonymous{r.root.ctx}
	}
	if r.hold.Saves() {
		r.root.ctx, r.root.cancel = context.WithCancelCause(r.root.ctx)
	}
	if r.events.observed() {
		r.tell(r.root.event(EventRunStart))
	}
	r.hold.Changed = r.hear
	r.setAlarm()
	r.rejoinGates()
	res, err := r.runToStop()
	if r.events.observed() {
		e := r.root.event(EventRunEnd)
		e.Duration, e.Status, e.Err, e.Usage = r.clock(), res.Status, err, Total(r.t.Usage...)
		r.tell(e)
	}
	return res, err
}

func (r *runner) runToStop() (Result, error) {
	for {
		if r.t.Crashes < maxCrashes {
			r.root.drive()
		}
		r.root.recruiting = true // from here on nobody else is to make a move
		_ = r.root.show()        // whoever next reads or continues the thread is told why not
		stop, err := r.verdict()
		if !r.leaveGates(&stop) {
			r.root.recruiting = false
			continue
		}
		if r.hold.Stop(&stop) {
			r.root.over = true
			r.tell(r.news...)
			return r.stopped(err), err
		}
		if stop.Status != checkpoint.Failed {
			err = r.lostFailure
		}
		if lost := r.hold.Err(); lost != nil && err != nil {
			return r.lost(fmt.Errorf("%w; and that was not saved: %w", err, lost))
		} else if lost != nil {
			return r.lost(lost)
		}
		r.root.recruiting = false
	}
}

// verdict says how the run stops, now that the root rests, and what its caller is told.
func (r *runner) verdict() (journal.Stopped, error) {
	t, overspent := r.t, r.overspent()
	var failure error
	switch {
	case t.Status == checkpoint.Cancelled:
		return journal.Stopped{Status: checkpoint.Cancelled}, nil
	case t.Crashes >= maxCrashes:
		failure = fmt.Errorf("%w: the process of thread %q died %d times in a row at %v; Resume tries again", ErrCrashed, t.ID, t.Crashes, t.AppendNext(nil))
	case r.refusal != nil:
		return journal.Stopped{Status: checkpoint.Abandoned}, r.refusal
	case t.Root.State == journal.Done && r.undoing():
		return journal.Stopped{Status: checkpoint.Cancelled}, nil
	case t.Root.State == journal.Done:
		return journal.Stopped{Status: checkpoint.Complete}, nil
	case t.Root.State == journal.Failed:
		failure = r.root.failure(t.Root)
		if overspent != nil && !errors.Is(failure, ErrBudget) {
			failure = fmt.Errorf("%w; also %w", failure, overspent)
		}
	case r.root.ctx.Err() != nil && (t.Root.State != journal.Waiting || t.Pausing() && !r.op.served):
		return journal.Stopped{Status: checkpoint.Abandoned}, fmt.Errorf("thread %q stopped before its end: %w", t.ID, ended(r.root.ctx))
	case overspent != nil:
		failure = overspent
	default:
		return journal.Stopped{Status: restingStatus(t)}, nil
	}
	return journal.Stopped{Status: checkpoint.Failed, Fault: faultOf(failure), Overspent: r.pastBudget()}, failure
}

// restingStatus is that of an unfinished thread that is let go of on purpose.
func restingStatus(t *journal.Thread) checkpoint.Status {
	switch {
	case t.Root.State != journal.Waiting, t.Gated():
		return checkpoint.Queued
	case t.Pausing():
		return checkpoint.Retrying
	case t.Open(journal.Interrupt) > 0:
		return checkpoint.Interrupted
	default:
		return checkpoint.Yielded
	}
}

// leaveBehind ends whatever the attempt has called and is still running. Afterwards nothing below its task runs.
func (r *runner) leaveBehind(a *Attempt) {
	var levels []*level
	for task, l := range r.levels {
		if task.Under(a.task) {
			levels = append(levels, l)
			l.end(errOver)
		}
	}
	r.await(context.Background(), func() bool {
		busy := slices.ContainsFunc(levels, func(l *level) bool { return len(l.engagements) > 0 })
		for _, inner := range slices.Clone(r.attempts) {
			if inner == a || !inner.task.Under(a.task) {
				continue
			}
			busy = busy || !inner.inCode
			if inner.inCode {
				inner.inCode, inner.over, inner.leftBehind = false, true, true
				r.setState(inner.task, journal.Due)
				inner.release()
			}
		}
		return !busy
	})
	for _, child := range a.task.Children {
		if child.Kind == journal.Child && child.Pause() != nil {
			r.hold.Note(&journal.Dropped{Wait: child.Pause().ID})
		}
	}
}
