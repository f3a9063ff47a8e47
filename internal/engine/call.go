package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// enter begins a call of a child or a subgraph, or says why not. If it does, the caller defers leave.
func (a *Attempt) enter() error {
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

func (a *Attempt) leave() { a.calls-- }

// callContext returns the context for a call. One call's wait does not stop those beside it,
// as it would under errgroup, so a cancellation whose cause is ErrWaiting is not passed on. Nor
// does a caller's own deadline or cancellation bind an undo. It needs no lock.
func (a *Attempt) callContext(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	if ctx.Done() == a.Done() {
		return context.WithCancelCause(ctx)
	}
	inner, release := context.WithoutCancel(ctx), func() {}
	deadline, timed := ctx.Deadline()
	if timed && !a.unwinding {
		inner, release = context.WithDeadline(inner, deadline)
	}
	inner, cancel := context.WithCancelCause(inner)
	pass := func() {
		if cause := context.Cause(ctx); errors.Is(cause, ErrWaiting) || a.unwinding {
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
	return inner, func(cause error) {
		stop()
		cancel(cause)
		release()
	}
}

// relay returns what the attempt is told of a call that has gone as far as it can. stop is why, if it was cut short.
func (a *Attempt) relay(l *level, call *journal.Task, stop error) error {
	switch {
	case call.State == journal.Done && call.Kind == journal.Graph && call.Scope.Phase != journal.Forward:
		return errUnwound
	case call.State == journal.Done:
		return nil
	case call.State == journal.Failed:
		err := l.failure(call)
		if errors.Is(err, errBinding) { // only a person may decide about it
			return a.overrule(err)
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

// boundBy reports whether what stopped a call stops the attempt too, so that ignoring the error does not get round it.
func (a *Attempt) boundBy(stop error) bool {
	return errors.Is(stop, errDraining) || a.level.r.stopping() != nil || a.owner().Err() != nil
}

// settle drives a subgraph until it rests, and saves that, since the caller must act on nothing
// that is not saved. It returns why the call was cut short, if it was.
func (l *level) settle() (stop error) {
	a, r := l.caller, l.r
	l.drive()
	if l.over {
		return errOver
	}
	finished := l.task.State == journal.Done || l.task.State == journal.Failed
	if !finished && (l.task.State != journal.Waiting || l.task.Group.Pausing()) {
		stop = l.stopping()
	}
	// A caller that gives up on a call may fall back on another, so that is a failure like any
	// other. One that cancels it because of a wait only puts it off.
	if stop != nil && !a.boundBy(stop) && (!a.waiting() || errors.Is(stop, context.DeadlineExceeded)) {
		a.note().cutOff = true
		l.fail(l.task, plainFault(stop), stop)
	}
	saving := r.unsaved()
	r.commit()
	if l.over {
		return errOver
	}
	if saving && r.hold.Err() != nil && l.task.State == journal.Failed {
		r.lostFailure = cmp.Or(r.lostFailure, l.failure(l.task))
	}
	return stop
}

// CallChild runs the named child on s.
func (a *Attempt) CallChild(ctx context.Context, name, key string, s State) error {
	l, n := a.level, a.level.graph.byName[name]
	if n == nil || !n.Child {
		return fmt.Errorf("%w: %s has no child %s", ErrNodeNotFound, l.graph.Name(), name)
	}
	base, err := s.Import()
	if err != nil {
		return err
	}
	ctx, cancel := a.callContext(ctx)
	defer cancel(nil)
	r, caller := a.lock(), a.ExecutionID()
	defer r.hold.Unlock()
	if err := a.enter(); err != nil {
		return err
	}
	defer a.leave()
	r.share()
	firstName := slices.Concat(n.rules.Was, []string{n.Name})[0]
	id := journal.Derive(caller, "child", firstName, strconv.Itoa(a.count(countKey{node: name, key: key})), key).String()
	r.hold.Note(&journal.Called{Caller: a.task, ID: id, Child: n.Name})
	task := r.t.Call(id)

	// The child works in place, unless it might be left behind.
	state := s
	if n.rules.Timeout > 0 {
		state = nil
	}
	for {
		ready := func() bool { return a.usable() != nil || task.State == journal.Due && l.affords(task, n, a) }
		if !r.await(ctx, ready) || a.usable() != nil {
			if a.usable() == nil && task.Pause() != nil {
				r.hold.Note(&journal.Dropped{Wait: task.Pause().ID})
			}
			return cmp.Or(a.usable(), ended(ctx))
		}
		child := &Attempt{
			Context: ctx, level: l, task: task, node: n, parent: a, batch: a.batch, item: a.item, via: a.via, checkpoint: a.checkpoint, recovered: a.recovered,
			identity: identity{origin: l.origin, name: n.Name, derived: &derived{id, caller}},
		}
		o := child.try(state, base)
		if a.over {
			return errOver
		}
		r.share()
		r.unlocked(func() {
			if o.kind == journal.Succeeded {
				s.Take(o.state)
			} else if state != nil && !s.Same(base) { // otherwise the caller keeps its references
				var fresh State
				if fresh, err = base.Clone(); err == nil {
					s.Take(fresh)
				}
			}
		})
		switch {
		case o.kind == journal.Suspended:
			a.suspend()
			return ErrWaiting
		case a.over:
			return errOver
		case o.kind == journal.CutShort:
			if child.notes != nil && child.notes.stop != nil {
				a.note().stop = child.notes.stop
			}
			return a.relay(l, task, o.err)
		case err != nil && o.retry:
			return errors.Join(o.err, err)
		case !o.retry:
			return a.relay(l, task, nil)
		}
		r.commit()
	}
}

// Call runs g as a subgraph of the attempt, and returns its final state.
func (a *Attempt) Call(ctx context.Context, key string, g *Graph, initial State) (final State, err error) {
	r := a.level.r
	if err := cmp.Or(g.settings.Err, g.checkSecrets(r.op.settings), thread.CheckLabel("key", key)); err != nil {
		return nil, err
	}
	argument, err := initial.Import()
	if err != nil {
		return nil, err
	}
	caller := a.ExecutionID()
	id := journal.Derive(caller, "call", key)
	l := &level{r: r, graph: g, caller: a, origin: &origin{
		thread: a.origin.thread, graph: g.Name(), name: id.String(), seed: id, caller: caller, path: append(slices.Clip(a.origin.path), key), turn: a.origin.turn,
	}}
	l.ctx, l.cancel = a.callContext(ctx)
	defer l.cancel(nil)

	defer a.lock().hold.Unlock()
	if err := a.enter(); err != nil {
		return nil, err
	}
	defer a.leave()
	if a.unwinding && !reopens(r.t.Call(l.origin.name)) {
		return nil, errUnwound
	}
	defer a.lendSlot()()
	if earlier := a.note().arguments[key]; earlier != nil && (!g.program.Owns(earlier) || !earlier.Same(argument)) {
		return nil, fmt.Errorf("%w: %s called two different subgraphs with the key %q", ErrConflict, a.node.Name, key)
	}
	put(&a.notes.arguments, key, argument)
	l.inherit(a.level)
	if err := l.attach(key, argument); err != nil {
		return nil, err
	}
	defer l.end(nil)
	stop := l.settle()
	for stop == nil && l.task.State < journal.Waiting { // a wait ended during the commit
		stop = l.settle()
	}
	if l.over {
		return nil, errOver
	}
	l.states.spare = nil
	put(&a.owner().note().called, l.task, l.task.State == journal.Waiting && stop == nil)
	if err := cmp.Or(a.relay(l, l.task, stop), r.hold.Err()); err != nil {
		return nil, err
	}
	return l.states.saved.Clone()
}

// inherit gives a subgraph its guards. What its own options set holds for its nodes, and the rest is its caller's.
// Pauses and budgets are not inherited, since the caller's name its own nodes and count the subgraph's spend anyway.
func (l *level) inherit(outer *level) {
	guards := *outer.guards
	guards.Budget, guards.PauseBefore, guards.PauseAfter = nil, nil, nil
	guards.Override(&l.graph.own)
	guards.MaxDepth = min(guards.MaxDepth, outer.guards.MaxDepth)
	l.guards = &guards
}

// attach gives a subgraph's level its task, which it begins if this is the first call.
func (l *level) attach(key string, argument State) (err error) {
	r, a, g, id := l.r, l.caller, l.graph, l.origin.name
	if !r.await(l.ctx, func() bool { return a.usable() != nil || r.calls[r.t.Call(id)] == nil }) || a.usable() != nil {
		return cmp.Or(a.usable(), ended(l.ctx))
	}
	called := &journal.Called{Caller: a.task, ID: id}
	l.task = r.t.Call(id)
	switch {
	case l.task == nil:
		called.Subgraph = &journal.Beginning{Seed: l.origin.seed, Edition: g.brief, Lineup: g.forward.first.Lineup, CallKey: key}
		if called.Subgraph.State, err = l.begin(argument); err != nil {
			return err
		}
		r.hold.Add(called)
		l.task = r.t.Call(id)
		l.task.Decoded = l.states
		put(&r.calls, l.task, l)
		return nil
	case l.task.Name != g.Name() || l.task.Decoded != nil && !g.program.Owns(l.task.Decoded.(*states).saved) && !r.hold.Saves():
		return fmt.Errorf("%w: the key %q was used to call %s, not %s", ErrConflict, key, l.task.Name, g.Name())
	case l.task.Scope.Edits < r.t.Edits && a.level.caller == nil && !a.unwinding:
		data, err := argument.Encode()
		if err != nil {
			return err
		}
		if digest := journal.LooseDigest(data); digest != l.task.Scope.Waived && !g.began(l.task.Scope.Initial, argument) {
			called.Waived = digest
			a.owner().note().onFailure = called // so that it fails once
			return a.overrule(binding(fmt.Errorf("%w: since an update, %s calls %q with another argument than it began with; "+
				"Resume keeps the first, and a new key starts afresh", ErrConflict, a.node.Name, key)))
		}
		r.hold.Add(called)
	case l.task.State == journal.Withdrawn || l.task.Since == 0 || l.task.Parent != a.task:
		r.hold.Add(called)
	}
	if err = l.decode(); err == nil {
		err = l.rebase()
	}
	if err != nil {
		r.refuse(err)
		a.note().stop = err
		return err
	}
	r.setAlarm()
	put(&r.calls, l.task, l)
	return nil
}

// began reports whether s is the state that a graph began with, as far as is known.
func (g *Graph) began(initial journal.Initial, s State) bool {
	if initial.State != nil {
		if saved, err := g.decode(initial.State, initial.Version); err == nil && saved.Same(s) {
			return true
		}
	} else if data, err := s.Encode(); initial.Version == 0 || err == nil && initial.Matches(data, g.edition.Hash) {
		return true
	}
	if initial.Hash == g.edition.Hash || initial.Version != g.outline.Version {
		return false
	}
	// Format 1 has what marshalers wrote of the state, or of a copy that was made through them.
	data, err := s.EncodePlain()
	if err == nil && !initial.Matches(data, g.edition.Hash) {
		if s, err = g.decode(data, initial.Version); err == nil {
			data, err = s.EncodePlain()
		}
	}
	return err == nil && initial.Matches(data, g.edition.Hash)
}

// lendSlot frees the slot of the attempt's node while it waits for subgraphs, whose nodes
// could otherwise find every slot taken by their callers. It returns the way to take it back.
func (a *Attempt) lendSlot() (reclaim func()) {
	owner, r := a.owner(), a.level.r
	owner.subgraphs++
	if owner.slot {
		owner.slot, owner.lent = false, true
		r.slots--
	}
	r.share()
	return func() {
		owner.subgraphs--
		wanted := func() bool { return owner.lent && owner.subgraphs == 0 && !owner.over }
		if !wanted() {
			return
		}
		r.returning++
		r.await(owner, func() bool { return !wanted() || r.slots < r.root.guards.MaxConcurrentNodes })
		r.returning--
		if wanted() {
			owner.slot, owner.lent = true, false
			r.slots++
		}
		r.share()
	}
}
