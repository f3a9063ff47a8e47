package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/takeln/takeln/internal/journal"
)

// A cancelled graph is undone in two phases. While it unwinds, only the nodes run that lead to subgraphs with
// work to undo, and whatever they return is void. It is then reversed, and goes on from its oncancel nodes.

// errUnwound is what an unwinding node gets from a call or a wait. It matches ErrWaiting, so
// that the node goes the way that it went when it waited, and comes to all the same calls.
var errUnwound = Fatal(&retold{errCancelled.Error(), []error{ErrWaiting, context.Canceled}})

// undoing reports whether the thread's turn is cancelled, and has work to undo.
func (r *runner) undoing() bool { return r.t.Root.Scope.Phase != journal.Forward }

// unwinding is false in the run that was cancelled, whose attempts end as they would with nothing to undo.
func (l *level) unwinding() bool {
	return l.task.Graph().Scope.Phase == journal.Unwinding && !l.r.t.OwesUndo()
}

// reopens reports whether an unwinding node's call has a subgraph that has ended, or has work to undo.
func reopens(call *journal.Task) bool {
	return call != nil && (call.Scope.Phase != journal.Forward || call.State == journal.Done || call.State == journal.Failed)
}

// judgeUnwinding corrects the outcome of an unwinding node or item by how far its subgraphs have come.
func (a *Attempt) judgeUnwinding(o *outcome) {
	undos := slices.Collect(a.task.Undos)
	failed := slices.IndexFunc(undos, hasFailed)
	switch {
	case o.kind == journal.CutShort && len(undos) > 0:
	case failed >= 0:
		o.kind, o.err, o.retry = journal.Errored, a.level.failure(undos[failed]), false
	case len(undos) > 0 && (o.kind == journal.Suspended || o.kind == journal.Errored && !errors.Is(o.err, errUnwound)):
	case slices.ContainsFunc(undos, func(call *journal.Task) bool { return !call.Scope.Missed }):
		o.kind, o.err, o.retry = journal.Errored, a.miss(undos), false
	default:
		o.kind, o.err, o.retry, o.unwound = journal.CutShort, errCancelled, false, true
	}
}

// judgeUnwindingStep keeps a step that ran only to reach its subgraphs from having an outcome. Its caller is judged.
// One that fails on its way to them keeps its retries, or its caller might give up on it and miss their undo.
func (a *Attempt) judgeUnwindingStep(o *outcome) {
	undos := slices.Collect(a.task.Undos)
	retries := o.retry && len(undos) > 0 && !errors.Is(o.err, errUnwound) && !slices.ContainsFunc(undos, hasFailed)
	if o.kind == journal.Succeeded || o.kind == journal.Errored && !retries {
		o.kind, o.err, o.retry = journal.CutShort, cmp.Or(o.err, errUnwound), false
	}
}

func hasFailed(task *journal.Task) bool { return task.State == journal.Failed }

// miss returns the error of a node that did not come to subgraphs with work to undo. It fails for each only once.
func (a *Attempt) miss(undos []*journal.Task) error {
	var keys []string
	for _, call := range undos {
		a.level.r.hold.Note(&journal.Missed{Graph: call})
		keys = append(keys, strconv.Quote(call.Call.Key))
	}
	return fmt.Errorf("%w: %s ran again to undo its subgraphs, and did not call %s; Resume tries once more, and then goes on without that undo",
		ErrConflict, a.node.Name, ListSome(keys, ", "))
}

// reverse is the move that ends a level's unwinding. A branch has no undo of its own, and is just withdrawn.
func (l *level) reverse() {
	if l.outer != nil {
		l.r.setState(l.task, journal.Withdrawn)
		return
	}
	e := &journal.Reversed{Graph: l.task, Lineup: l.graph.undo.first.Lineup}
	l.engage(l.task)
	defer l.disengage(l.task)
	state, err := l.graph.shown(l.r.t, l.task, l.states)
	if guards := l.guards; err == nil && state != l.states.saved {
		l.r.unlocked(func() { e.Patch, err = l.adopt(state, guards) })
	}
	if err != nil {
		l.fail(l.task, faultOf(err), err)
		return
	}
	l.cancelChildren(l.task, nil)
	if l.isRoot() {
		l.r.hold.BeginCheckpoint()
	}
	l.addCheckpoint(e)
}

// Unfinished returns the work that a cancel cut short in the attempt's graph.
func (a *Attempt) Unfinished() []journal.Unfinished {
	defer a.lock().hold.Unlock()
	if a.over || a.level.over {
		return nil
	}
	return a.level.task.Graph().Scope.Unfinished
}
