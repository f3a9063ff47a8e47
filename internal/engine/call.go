package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/takeln/takeln/internal/journal"
)

// beginCall begins a call of a child, a step or a subgraph, or says why not. If it does, the caller defers endCall.
func (a *Attempt) beginCall() error {
	if err := a.usable(); err != nil {
		return err
	}
	depth := 0
	for x := a; x != nil; x = cmp.Or(x.parent, x.level.caller) {
		depth++
	}
	if limit := a.level.guards.MaxDepth; depth > limit {
		return fmt.Errorf("%w: %s would call %d levels deep, and Limits.MaxDepth is %d", ErrDepth, a.node.Name, depth, limit)
	}
	a.calls++
	a.level.r.announce()
	return nil
}

func (a *Attempt) endCall() {
	a.calls--
	a.level.r.tellGates()
}

// callContext returns the context for a call. One call's wait does not stop those beside it,
// as it would under errgroup, so a cancellation whose cause is ErrWaiting, or a drain, is not passed on.
// Nor does a caller's own deadline or cancellation bind an undo. It needs no lock.
func (a *Attempt) callContext(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	if ctx.Done() == a.Done() {
		return context.WithCancelCause(ctx)
	}
	inner, release := context.WithoutCancel(ctx), func() {}
	own, bounded := a.Deadline()
	if limit := a.limit.Load(); limit != nil {
		own, bounded = limit.before(own, bounded) // before that of ctx is read, since it may move on
	}
	deadline, timed := ctx.Deadline()
	// The attempt's own deadline gets no timer: one that fired first would make it seem that the caller had given up on the call.
	inherited := timed && bounded && !deadline.Before(own)
	if inherited {
		timed = false
	} else if timed && !a.unwinding {
		inner, release = context.WithDeadline(inner, deadline)
	}
	inner, cancel := context.WithCancelCause(inner)
	pass := func() {
		if cause := context.Cause(ctx); errors.Is(cause, ErrWaiting) || errors.Is(cause, errDraining) || a.unwinding {
			stop := context.AfterFunc(a, func() { cancel(context.Cause(a)) })
			context.AfterFunc(inner, func() { stop() })
		} else if !timed || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			cancel(cause)
		}
	}
	stop := func() bool { return false }
	if ctx.Err() != nil {
		pass()
	} else {
		stop = context.AfterFunc(ctx, pass)
	}
	call := inner
	if inherited {
		call = withDeadlineOf(inner, ctx.Deadline)
	}
	return call, func(cause error) {
		stop()
		cancel(cause)
		release()
	}
}

// relay returns what the attempt is told of a call that has gone as far as it can, and notes what that means for the attempt's own
// outcome: that it waits, is cut short or is overruled. ctx is the one that the caller gave. stop is why the call was cut short, if it was.
func (a *Attempt) relay(ctx context.Context, l *level, call *journal.Task, stop error) error {
	switch {
	case call.State == journal.Done && call.Kind == journal.Graph && call.Scope.Phase != journal.Forward:
		return errUnwound
	case call.State == journal.Done:
		a.noteSibling(ctx, call)
		return nil
	case call.State == journal.Failed && l.r.hold.Err() != nil: // it may not be saved, and the call may yet succeed
		return l.r.hold.Err()
	case call.State == journal.Failed:
		err := l.failure(call)
		if errors.Is(err, errBinding) { // only a person may decide about it
			return a.overrule(err)
		}
		if call.Call != nil && call.Failure.Told == 0 {
			l.r.hold.Note(&journal.Told{Failed: call})
		}
		put(&a.owner().note().failed, call, err)
		return err
	case call.State == journal.Waiting && stop == nil:
		a.suspend()
		return ErrWaiting
	}
	stop = cmp.Or(stop, a.level.r.stopping(), errOver) // a cancel may have withdrawn the call since it rested
	if a.boundBy(stop) {
		a.note().stop = cmp.Or(a.note().stop, stop)
	} else {
		a.note().cutOff = true
	}
	return stop
}

// noteSibling keeps a call that has succeeded from counting as the fallback of one whose failure has cancelled
// its ctx, as errgroup does. It looks only at the last failure before the call, since it may be another's fallback.
func (a *Attempt) noteSibling(ctx context.Context, call *journal.Task) {
	if call.Call == nil || ctx.Err() == nil {
		return
	}
	var last *journal.Task
	failures := a.owner().note().failed
	for failed := range failures {
		if f := failed.Failure; f != nil && f.Precedes(call.Since) && (last == nil || f.Told > last.Failure.Told) {
			last = failed
		}
	}
	if last != nil && errors.Is(context.Cause(ctx), failures[last]) {
		a.level.r.hold.Note(&journal.Told{Failed: last, Beside: call})
	}
}

// boundBy reports whether what stopped a call stops the attempt too, so that ignoring the error does not get round it.
func (a *Attempt) boundBy(stop error) bool {
	return errors.Is(stop, errDraining) || a.level.r.stopping() != nil || a.owner().Err() != nil
}

// givesUp reports whether stop, if a call was cut short by that, is the call's failure. A caller that gives up on a call
// may fall back on another, so that is a failure like any other. One that cancels it because of a wait only puts it off.
func (a *Attempt) givesUp(stop error) bool {
	if stop == nil || a.boundBy(stop) || a.waiting() && !errors.Is(stop, context.DeadlineExceeded) {
		return false
	}
	a.note().cutOff = true
	return true
}

// commitOutcome saves how far a call has come, since its caller must act on nothing that is not saved. It reports whether the level is still driven.
func (l *level) commitOutcome(call *journal.Task) bool {
	r := l.r
	saving := r.unsaved()
	r.commit()
	if !l.over && saving && r.hold.Err() != nil && call.State == journal.Failed {
		r.lostFailure = cmp.Or(r.lostFailure, l.failure(call))
	}
	return !l.over
}

// callID counts a call of a child or a step, and returns its execution id.
func (a *Attempt) callID(kind string, n *node, key string) string {
	firstName := n.Name
	if len(n.rules.Was) > 0 {
		firstName = n.rules.Was[0]
	}
	if a.note().executionID == "" {
		a.notes.executionID = a.ExecutionID()
	}
	return journal.Derive(a.notes.executionID, kind, firstName, strconv.Itoa(a.count(countKey{node: n.Name, key: key})), key).String()
}

// newCall returns an attempt of a child or a step that a has called.
func (a *Attempt) newCall(ctx context.Context, task *journal.Task, n *node) *Attempt {
	return &Attempt{
		Context: ctx, level: a.level, task: task, node: n, parent: a, batch: a.batch, item: a.item, via: a.via, checkpoint: a.checkpoint, recovered: a.recovered,
		identity: identity{origin: a.origin, name: n.Name, derived: &derived{task.Key, a.notes.executionID}},
	}
}

// awaitStart waits until a child or a step is due, can be afforded and has passed its gate, or else returns why it
// will not start. It also returns nil for a step that has waited at its gate for as long as it may in place.
func (a *Attempt) awaitStart(ctx context.Context, task *journal.Task, n *node) error {
	l, r := a.level, a.level.r
	givesWay := func() bool { return task.Kind == journal.Step && task.Pause() != nil && !r.waitsInCall(task.Pause()) }
	ready := func() bool {
		return a.usable() != nil || task.State == journal.Due && !r.asking(task) && l.affords(task, n, a) || givesWay()
	}
	atGate := func() bool { return task.Pause() != nil && task.Pause().Kind == journal.Gate }
	for r.await(ctx, func() bool { return ready() || atGate() }) {
		if !ready() { // a permit's holder may need the slot in order to finish
			reclaim := a.lendSlot()
			moved := r.await(ctx, func() bool { return ready() || r.stopping() != nil })
			if reclaim(); !moved || r.stopping() != nil {
				return cmp.Or(a.usable(), r.stopping(), ended(ctx))
			}
			continue
		}
		if a.usable() != nil || task.State != journal.Due || l.passesGate(task, n, a) {
			return a.usable()
		}
		r.commit()
	}
	return cmp.Or(a.usable(), ended(ctx))
}

// mustCheck reports whether an update may have changed the argument of a call since it was last made.
func (a *Attempt) mustCheck(call *journal.Call) bool {
	return call.Edits < a.level.r.t.Edits && a.level.caller == nil && !a.unwinding
}

// object fails the attempt because an update has changed the argument of a call to the one with digest. It does so only once.
func (a *Attempt) object(called *journal.Called, digest journal.Digest, what string) error {
	called.Waived = digest
	a.owner().note().onFailure = called
	return a.overrule(binding(fmt.Errorf("%w: since an update, %s calls %s, and a new key starts afresh", ErrConflict, a.node.Name, what)))
}
