package drive

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// A run moves one graph from wave to wave.
type run[S any] struct {
	lane
	g *Graph[S]

	// shadow is the state as it is saved, which users' code never sees. The
	// workspace holds a copy of it whenever no node is running.
	shadow S
	live   workspace[S]
	// owned is for the codec to tell which of the workspace's memory no node has replaced.
	owned S
	// wave matches the scope's.
	wave []task[S]

	// sizeBound is at least the size of the encoded state.
	sizeBound int
	// index is the index as last saved, if that is known.
	index map[string]string

	// migrated has saved results of items in today's form, if an earlier version saved them.
	migrated []journal.ItemResult
	// routine says that the gate's checks are all that the wave's first node needs.
	routine bool
	// extras go with the patch into the next checkpoint.
	extras extras

	// These are kept only so that a step allocates nothing for them.
	solo     execution
	next     lineup[S]
	advanced journal.Advanced
	patch    []byte
	picks    []string
}

// A task is a node in the wave, and what came of it.
type task[S any] struct {
	node *node[S]
	done bool
	// branch is the state that a finished node left, or nil if it changed nothing.
	branch  *S
	picks   []string
	caught  *journal.Failure
	handoff *journal.ID
	// items is the progress of an each node.
	items *items[S]
}

func (r *run[S]) setWave(nodes []*node[S]) {
	r.wave = slices.Grow(r.wave[:0], len(nodes))[:len(nodes)]
	for i, n := range nodes {
		r.wave[i] = task[S]{node: n}
	}
}

// loop runs waves until nothing is due. Its error is errSuspended, a halt, or
// why the graph failed. What it added last is not yet committed.
func (r *run[S]) loop(ctx context.Context) error {
	r.Lock()
	err := r.gate(ctx)
	r.Unlock()
	for err == nil && len(r.wave) > 0 {
		if r.Saves() || r.observed() {
			if err := r.commit(r.lastClock); err != nil {
				return err
			}
		}
		if len(r.wave) == 1 && !r.wave[0].done {
			err = r.runAlone(ctx)
		} else {
			err = r.runTogether(ctx)
		}
		if err == nil {
			err = r.advance(ctx)
		}
	}
	return err
}

// gate returns why the wave may not begin, or why the graph may not end. The caller holds the mutex.
func (r *run[S]) gate(ctx context.Context) error {
	scope, ending := r.scope, len(r.wave) == 0
	if r.caller == nil {
		if r.Reguarded {
			r.guard(new(journal.Guards))
		}
		if h := r.overspent(); h != nil {
			return h
		}
	} else if err := r.overspentOwn(); err != nil {
		return err
	}
	if len(scope.Handoffs) > 0 && scope.GatedByHandoff() {
		return errSuspended
	}
	if scope.Pause == journal.Unpaused && r.pausesBefore() {
		if err := r.Add(&journal.Halted{Scope: scope.ID}); err != nil {
			return halted(err)
		}
	}
	switch {
	case scope.Pause == journal.Paused:
		return errSuspended
	case ending:
		return nil
	case scope.Steps >= r.guards.MaxSteps:
		return fmt.Errorf("%w: thread %q ran %d waves of %s with no outside input, and %s is due next; raise Limits.MaxSteps if that is meant",
			ErrStepLimit, r.ID, scope.Steps, r.origin.graph, r.wave[0].node.Name)
	default:
		r.routine = r.caller == nil && scope.Wave[0].Untouched() && r.crashPolicy(&r.wave[0].node.rules) == spec.CrashRerun
		return r.admit(ctx, false)
	}
}

func (r *run[S]) pausesBefore() bool {
	pause := false
	for i := range r.wave {
		n := r.wave[i].node
		pause = pause || n.PauseBefore || r.guards.PauseBefore != nil && r.lists(*r.guards.PauseBefore, n)
	}
	return pause && !r.scope.Begun()
}

func (r *run[S]) pausesAfter() bool {
	for i := range r.wave {
		n := r.wave[i].node
		if n.PauseAfter || r.guards.PauseAfter != nil && r.lists(*r.guards.PauseAfter, n) {
			return true
		}
	}
	return false
}

// lists reports whether names has n, perhaps by a name that it had when they were saved.
func (r *run[S]) lists(names []string, n *node[S]) bool {
	return slices.ContainsFunc(names, func(name string) bool { return r.g.byName[name] == n })
}

// place sets e up to run the wave's ith task.
func (r *run[S]) place(e *execution, i int) {
	saved := &r.scope.Wave[i]
	*e = execution{}
	e.identity = identity{origin: r.origin, rules: &r.wave[i].node.rules, since: saved.Since, particulars: noParticulars}
	if saved.Origin != "" {
		e.particulars = &particulars{firstName: saved.Origin}
	}
	if saved.Cause != nil || saved.Input != nil {
		e.arrival = new(saved.Due)
	}
	e.lane, e.task, e.work, e.checkpoint = &r.lane, int32(i), &saved.Work, r.scope.Checkpoint
	e.slotted = r.caller != nil || len(r.wave) > 1
}

// runAlone runs a wave of one on the calling goroutine. There is nothing to
// merge, so the node's result and the wave's end are a single entry.
func (r *run[S]) runAlone(ctx context.Context) error {
	e, t := &r.solo, &r.wave[0]
	r.place(e, 0)
	e.admitted = r.routine
	e.clock, e.fresh = r.lastClock, !r.durable && r.caller == nil && !r.observed()
	handoff, err := r.runTask(ctx, e, &r.live, r.picks)
	r.lastClock = e.clock
	if err != nil {
		return err
	}
	if t.picks != nil {
		r.picks = t.picks
	}
	if handoff == nil {
		if err = r.lineUp(); err == nil {
			if err = r.adopt(true); err != nil {
				return cmp.Or(r.live.rollBack(r.g.codec), error(e.fail(err, false)))
			}
			return nil
		}
	}
	// The node's result must not be lost with its route.
	err = cmp.Or(r.finish(e, r.live.state, handoff), err, r.live.rollBack(r.g.codec))
	if err != nil {
		return cmp.Or(r.live.rollBack(r.g.codec), err)
	}
	return r.merge()
}

// runTask runs a node or its items on w, and notes what came of it in the
// task. A failure that the node's catch takes is no error.
func (r *run[S]) runTask(ctx context.Context, e *execution, w *workspace[S], picks []string) (handoff *yield, err error) {
	t := &r.wave[e.task]
	t.picks, t.caught = nil, nil
	var p product
	if t.node.Each != nil {
		err = r.runItems(ctx, e, w)
	} else {
		p, err = perform(ctx, e, &body[S]{node: t.node, picks: picks}, r.g.codec, w)
	}
	switch {
	case err == nil && t.node.Pick != nil:
		if t.picks = p.picks; len(t.picks) == 0 {
			t.picks = append(t.picks, spec.End)
		}
		if err := t.node.checkPicks(t.picks); err != nil {
			return nil, cmp.Or(w.rollBack(r.g.codec), error(e.fail(err, false)))
		}
	case err == nil, err == errSkipped: //nolint:errorlint // never wrapped
	case t.node.catch != nil && catchable(err):
		t.caught = &journal.Failure{Node: t.node.Name, ExecutionID: e.executionID(), Message: ownText(err)}
	default:
		return nil, err
	}
	return p.handoff, nil
}

func catchable(err error) bool {
	switch err := err.(type) { //nolint:errorlint // only the outermost counts
	case *NodeError:
		return err.catchable
	case *WaveError:
		return !slices.ContainsFunc(err.Failed, func(e *NodeError) bool { return !e.catchable })
	default:
		return false
	}
}

// ownText returns the text of what the node itself returned, after the item that did if it has items.
func ownText(err error) string {
	failure, ok := err.(*NodeError) //nolint:errorlint // only the outermost counts
	switch {
	case !ok:
		return errorText(err)
	case failure.part != "":
		return failure.Node + failure.part + ": " + errorText(failure.Err)
	default:
		return errorText(failure.Err)
	}
}

// checkPicks refuses a choice that the graph's joins and checks did not reckon with.
func (n *node[S]) checkPicks(picks []string) error {
	for _, name := range picks {
		if name != spec.End && !slices.Contains(n.Next, name) {
			return fmt.Errorf("%w: it picked %.60q, and may pick only %v; run go generate, or list the node in to=",
				ErrNodeNotFound, name, n.Next)
		}
	}
	return nil
}

// finish saves the result of a task, whose state is now branch.
func (r *run[S]) finish(e *execution, branch *S, handoff *yield) error {
	t := &r.wave[e.task]
	entry := &journal.Finished{Addr: e.addr(), Picks: t.picks, Caught: t.caught}
	if r.Saves() {
		var err error
		if entry.Result, err = r.g.codec.AppendPatch(nil, &r.shadow, branch); err == nil {
			_, err = r.fit(branch, len(entry.Result))
		}
		if err != nil {
			return e.fail(err, false)
		}
	}
	if handoff != nil {
		entry.Handoff, t.handoff = &handoff.wait, &handoff.wait.ID
	}
	r.Lock()
	defer r.Unlock()
	if err := r.Add(entry); err != nil {
		return halted(err)
	}
	if handoff != nil {
		(&attempt{Context: r.ctx, site: e.site, number: int32(e.failures)}).announceQuestion(entry.Handoff)
	}
	t.done, t.branch, t.items = true, branch, nil
	return nil
}

// fit checks the size of s, which is the saved state with a patch of the given
// size. It returns a bound on it, and encodes s only when the bound is too high.
func (r *run[S]) fit(s *S, patch int) (bound int, err error) {
	limit := r.guards.MaxCheckpointBytes
	if bound = r.sizeBound + patch; bound <= limit {
		return bound, nil
	}
	data, err := r.g.encode(s, limit)
	return len(data), err
}

// encode returns s as it is saved, unless that is more than limit bytes.
func (g *Graph[S]) encode(s *S, limit int) ([]byte, error) {
	data, err := g.codec.Append(nil, s)
	if err == nil && len(data) > limit {
		err = fmt.Errorf("%w: the state has %d bytes, and Limits.MaxCheckpointBytes is %d", thread.ErrTooLarge, len(data), limit)
	}
	return data, err
}
