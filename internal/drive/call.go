package drive

import (
	"cmp"
	"context"
	"fmt"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// A subgraph is a called graph's run. It is kept with its scope, for as long as
// the caller's execution lasts, so that a later attempt finds it.
type subgraph[S any] struct {
	run[S]
	// turn is held by the call that is using the run.
	turn   chan struct{}
	opened bool
}

// Call runs g as a subgraph of the attempt a.
func Call[S any](ctx context.Context, a *Attempt, key string, g *Graph[S], initial *S) (final S, err error) {
	s := a.lane.session
	err = cmp.Or(g.settings.Err, g.checkSecrets(s.settings), thread.CheckLabel("key", key), a.checkDepth())
	if err != nil {
		return final, err
	}
	sub, err := findSubgraph(a, key, g, initial)
	if err != nil {
		return final, a.relay(err)
	}
	defer a.lendSlot()()
	select {
	case sub.turn <- struct{}{}:
		defer func() { <-sub.turn }()
	case <-ctx.Done():
		return final, ctx.Err()
	}

	sub.follow(a, g)
	if !sub.opened {
		if err = sub.restore(); err != nil {
			return final, a.relay(s.refuse(err))
		}
		if err = sub.rebase(); err != nil {
			return final, a.relay(err)
		}
		sub.opened = true
	}
	sub.lastClock = s.clock()
	if err = sub.loop(ctx); err == nil {
		err = s.commit(sub.lastClock)
	}
	if err != nil {
		return final, a.relay(err)
	}
	return final, g.codec.Assign(&final, &sub.shadow)
}

// findSubgraph returns the run that a's execution knows by key, beginning it if there is none.
func findSubgraph[S any](a *attempt, key string, g *Graph[S], initial *S) (*subgraph[S], error) {
	s := a.lane.session
	caller := a.executionID()
	id := journal.Derive(caller, "call", key)
	fresh := &subgraph[S]{turn: make(chan struct{}, 1)}
	fresh.follow(a, g)
	fresh.origin = &origin{thread: a.origin.thread, graph: g.spec.Name, name: id.String(), seed: id, caller: caller}
	first, err := g.clone(initial)
	if err != nil {
		return nil, err
	}
	encoded, err := fresh.start(first, s.Saves())
	if err != nil {
		return nil, err
	}

	s.Lock()
	earlier, repeated := a.note().calls[key]
	if !repeated {
		if a.notes.calls == nil {
			a.notes.calls = map[string]any{}
		}
		a.notes.calls[key] = first
	}
	s.Unlock()
	if earlier, ok := earlier.(*S); repeated && (!ok || !g.codec.Same(earlier, first)) {
		return nil, fmt.Errorf("%w: %s called two different subgraphs with the key %q", ErrConflict, a.rules.name, key)
	}

	s.Lock()
	defer s.Unlock()
	if err := a.usable(); err != nil {
		return nil, err
	}
	a.lane.makeSlots()
	name := fresh.origin.name
	if a.work.Call(name) == nil {
		called := &journal.Called{
			Addr: a.addr(), Key: name, Seed: id, Edition: g.brief,
			State: encoded, Due: g.first.due, Held: g.first.held,
		}
		if err := s.Add(called); err != nil {
			return nil, halted(err)
		}
		fresh.opened = true
	}
	scope := a.work.Call(name)
	top := a.top().note()
	top.scopes = append(top.scopes, scope.ID)
	if scope.Runner == nil {
		fresh.scope, scope.Runner = scope, fresh
	}
	sub, ok := scope.Runner.(*subgraph[S])
	if !ok || scope.Graph != g.spec.Name {
		return nil, fmt.Errorf("%w: the key %q was used to call %s, not %s", ErrConflict, key, scope.Graph, g.spec.Name)
	}
	return sub, nil
}

// follow makes the run a subgraph of a. What g's options set holds for its own
// nodes, and the rest is the caller's. Pauses and budgets are not inherited,
// since the caller's name its own nodes and count the subgraph's spend anyway.
func (r *run[S]) follow(a *attempt, g *Graph[S]) {
	outer := a.lane
	inherited := outer.limits()
	guards := *inherited
	guards.Budget, guards.PauseBefore, guards.PauseAfter = nil, nil, nil
	guards.Override(&g.own)
	guards.MaxDepth = min(guards.MaxDepth, inherited.MaxDepth)

	outer.Lock()
	defer outer.Unlock()
	r.caller = a
	if r.session != nil {
		r.g = g // a node may build its subgraph anew, with other dependencies, on each attempt
		for i := range r.wave {
			r.wave[i].node = &g.nodes[r.wave[i].node.index]
		}
		return
	}
	r.g, r.session, r.guards, r.children = g, outer.session, &guards, r
	r.retry, r.continueOnError = g.settings.Retry.Or(outer.retry), outer.continueOnError
	if own := g.settings.ContinueOnError; own != nil {
		r.continueOnError = *own
	}
}
