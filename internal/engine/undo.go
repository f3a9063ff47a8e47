package engine

import (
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
	return l.task.Scope.Phase == journal.Unwinding && !l.r.t.OwesUndo()
}

// course is the undo's only while the graph has one. Code that has lost its oncancel= still runs what was due.
func (l *level) course() *course {
	if l.task.Scope.Phase == journal.Undoing && len(l.graph.outline.OnCancel) > 0 {
		return l.graph.undo
	}
	return l.graph.forward
}

// reopens reports whether an unwinding node's call has a subgraph that has ended, or has work to undo.
func reopens(call *journal.Task) bool {
	return call != nil && (call.Scope.Phase != journal.Forward || call.State == journal.Done || call.State == journal.Failed)
}

// judgeUnwinding corrects the outcome of an unwinding node or item by how far its subgraphs have come.
func (a *Attempt) judgeUnwinding(o *outcome) {
	undos := slices.Collect(a.task.Undos)
	failed := slices.IndexFunc(undos, func(call *journal.Task) bool { return call.State == journal.Failed })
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

// miss returns the error of a node that did not come to subgraphs with work to undo. It fails for each only once.
func (a *Attempt) miss(undos []*journal.Task) error {
	var keys []string
	for _, call := range undos {
		a.level.r.hold.Note(&journal.Missed{Graph: call})
		keys = append(keys, strconv.Quote(call.Scope.CallKey))
	}
	return fmt.Errorf("%w: %s ran again to undo its subgraphs, and did not call %s; Resume tries once more, and then goes on without that undo",
		ErrConflict, a.node.Name, ListSome(keys, ", "))
}

// reverse is the move that ends a graph's unwinding.
func (l *level) reverse() {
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
	if l.caller == nil {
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
	return a.level.task.Scope.Unfinished
}
