package mixtest

import (
	"errors"
	"slices"
)

func (sc *scope) newBranch(first *node) *scope {
	b := &scope{graph: sc.graph, first: first, state: sc.state, unfinished: sc.unfinished}
	b.plan([]*node{first})
	return b
}

// withBranches returns the scope and the branches of its wave, at any depth.
func (sc *scope) withBranches() []*scope {
	all := []*scope{sc}
	for _, t := range sc.tasks() {
		if t.branch != nil {
			all = append(all, t.branch)
		}
	}
	return all
}

// next returns the names of the nodes that the scope and its branches have yet to finish.
func (sc *scope) next() (names []string) {
	for _, t := range sc.wave {
		switch {
		case t.state == done, t.state == withdrawn:
		case t.branch != nil:
			names = append(names, t.branch.next()...)
		default:
			names = append(names, t.node.name)
		}
	}
	return names
}

// interrupted reports whether the scope or one of its branches stands at a pause.
func (sc *scope) interrupted() bool {
	return slices.ContainsFunc(sc.withBranches(), func(b *scope) bool { return b.paused })
}

// pass ends the pauses that have been reached. The branches of a paused wave have yet to come to theirs.
func (sc *scope) pass() {
	for _, t := range sc.wave {
		if t.branch != nil && !sc.paused {
			t.branch.pass()
		}
	}
	sc.paused = false
}

// runBranch takes a branch as far as it can go, and gives its task the state that follows.
func (r *reference) runBranch(t *task) {
	var err error
	switch {
	case t.unwinding:
		err = r.runWave(t.branch)
	case t.branch.paused:
		err = errWaiting
	default:
		err = r.advance(t.branch)
	}
	switch {
	case err == nil && t.unwinding:
		t.state = withdrawn
	case err == nil:
		t.state = done
	case errors.Is(err, errCalled):
		r.fail(t, false)
	case errors.Is(err, errHeld):
		t.state, r.running = calling, append(r.running, t)
	default:
		t.state = waiting
	}
}

// spreadFromBranch has a catch that leaves a branch withdraw all those of its split, and a failure in it fail it.
func (r *reference) spreadFromBranch(sc *scope, t *task) {
	r.spread(t.branch)
	var exit *node
	if !t.unwinding { // it may have been left before the cancel
		exit = t.branch.exit()
	}
	if exit == nil && t.state != failed && halted(t.branch.wave) {
		r.fail(t, false)
	}
	for _, other := range sc.wave {
		if exit != nil && other.branch != nil && other.node.split == t.node.split {
			other.leave(exit)
		}
	}
}

// exit returns the target of a catch that has been taken and leaves the branch, or nil.
func (sc *scope) exit() *node {
	for _, t := range sc.wave {
		target := t.exit
		if t.caught {
			target = t.node.catch
		}
		if target != nil && target.branch != sc.first && target != sc.first.split.rejoin {
			return target
		}
	}
	return nil
}

// leave withdraws a branch with all its unfinished work.
func (t *task) leave(exit *node) {
	t.state, t.halts, t.exit = withdrawn, false, exit
	for _, b := range t.branch.withBranches() {
		b.paused, b.last = false, nil
	}
	t.branch.visit(func(t *task) {
		if t.state != done {
			t.state, t.halts, t.waits = withdrawn, false, nil
		}
		for _, c := range t.calls {
			c.withdraw()
		}
	})
}

// branchChange is what a branch does to the state, as far as it is saved.
func (sc *scope) branchChange(t *task, cut bool) change {
	wave, _ := t.branch.combine(cut || t.exit != nil)
	c := t.branch.total.then(wave)
	if c.numbers["Owner"] == sc.state.Owner {
		delete(c.numbers, "Owner")
	}
	return c
}
