package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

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
	if err := a.beginCall(); err != nil {
		return nil, err
	}
	defer a.endCall()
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
	if err := cmp.Or(a.relay(ctx, l, l.task, stop), r.hold.Err()); err != nil {
		return nil, err
	}
	return l.states.saved.Clone()
}

// settle drives a subgraph until it rests, and saves that. It returns why the call was cut short, if it was.
func (l *level) settle() (stop error) {
	a := l.caller
	l.drive()
	if l.over {
		return errOver
	}
	finished := l.task.State == journal.Done || l.task.State == journal.Failed
	if !finished && (l.task.State != journal.Waiting || l.task.Group.Pausing()) {
		stop = l.stopping()
	}
	if a.givesUp(stop) {
		l.fail(l.task, plainFault(stop), stop)
	}
	if l.task.State == journal.Failed {
		l.r.leaveLines(l.task)
	}
	if !l.commitOutcome(l.task) {
		return errOver
	}
	return stop
}

// inherit gives a subgraph its guards. What its own options set holds for its nodes, and the rest is its caller's.
// Pauses, budgets and WithNode are not inherited, since the caller's name its own nodes and count the subgraph's spend anyway.
func (l *level) inherit(outer *level) {
	guards := *outer.guards
	guards.Budget, guards.PauseBefore, guards.PauseAfter, guards.Nodes = nil, nil, nil, nil
	guards.Override(&l.graph.own)
	guards.MaxDepth = min(guards.MaxDepth, outer.guards.MaxDepth)
	l.guards = &guards
}

// attach gives a subgraph's level its task, which it begins if this is the first call.
func (l *level) attach(key string, argument State) (err error) {
	r, a, g, id := l.r, l.caller, l.graph, l.origin.name
	if !r.await(l.ctx, func() bool { return a.usable() != nil || r.levels[r.t.Call(id)] == nil }) || a.usable() != nil {
		return cmp.Or(a.usable(), ended(l.ctx))
	}
	called := &journal.Called{Caller: a.task, ID: id}
	l.task = r.t.Call(id)
	switch {
	case l.task == nil:
		called.Key, called.Subgraph = key, &journal.Beginning{Seed: l.origin.seed, Edition: g.brief, Lineup: g.forward.first.Lineup}
		if called.Subgraph.State, err = l.begin(argument); err != nil {
			return err
		}
		r.hold.Add(called)
		l.task = r.t.Call(id)
		l.task.Decoded = l.states
		put(&r.levels, l.task, l)
		return nil
	case l.task.Name != g.Name() || l.task.Decoded != nil && !g.program.Owns(l.task.Decoded.(*states).saved) && !r.hold.Saves():
		return fmt.Errorf("%w: the key %q was used to call %s, not %s", ErrConflict, key, l.task.Name, g.Name())
	case a.mustCheck(l.task.Call):
		data, err := argument.Encode()
		if err != nil {
			return err
		}
		if digest := journal.LooseDigest(data); digest != l.task.Call.Waived && !g.began(l.task.Scope.Initial, argument) {
			return a.object(called, digest, fmt.Sprintf("%q with another argument than it began with; Resume keeps the first", key))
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
	put(&r.levels, l.task, l)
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
	owner, r := a, a.level.r
	for owner.parent != nil {
		owner = owner.parent
	}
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
