package mixtest

import (
	"errors"
	"fmt"
	"slices"
)

// A phase says how far a scope has come in undoing its work.
type phase int

const (
	forward   phase = iota
	unwinding       // it is cancelled, and its open subgraphs undo their work
	undoing         // it has gone on from its oncancel nodes
)

// errUnwound is what an unwinding task gets from a subgraph that is undone, and from anything new.
var errUnwound = fmt.Errorf("unwound: %w", errWaiting)

// hasUndo reports whether a cancel would leave anything to undo.
func (r *reference) hasUndo() bool {
	undoes := r.program.root.undo != nil
	r.root.visit(func(t *task) {
		undoes = undoes || slices.ContainsFunc(t.calls, func(c *call) bool { return t.open(c) && c.scope.graph.undo != nil })
	})
	return undoes && !r.finished() && r.root.phase == forward
}

// open reports whether one of the task's subgraphs is open. One that has failed is, until its caller goes on to another.
func (t *task) open(c *call) bool {
	if c.state == failed {
		return !slices.ContainsFunc(t.calls, func(later *call) bool { return later.began > c.failedAt })
	}
	return c.state != done
}

// unwind withdraws a scope's work, but for the tasks that lead to an open subgraph with an undo.
// It reports whether there is anything to undo.
func (sc *scope) unwind(open bool) bool {
	undoes := open && sc.graph.undo != nil
	for _, t := range sc.wave {
		undoes = t.unwind(open) || undoes
	}
	if undoes {
		sc.phase, sc.paused, sc.last = unwinding, false, nil
	}
	return undoes
}

func (t *task) unwind(open bool) bool {
	if t.state == done {
		return false
	}
	if t.branch != nil {
		t.branch.paused, t.branch.last = false, nil
	}
	for _, member := range t.members() {
		t.unwinding = member.unwind(open) || t.unwinding
	}
	t.waits = slices.DeleteFunc(t.waits, func(w *wait) bool {
		w.seen = true
		return !w.taken && !w.answered()
	})
	for _, c := range t.calls {
		if c.scope.unwind(open && t.open(c)) {
			c.state, t.unwinding = due, true
		} else {
			c.withdraw()
		}
	}
	if t.state, t.failures, t.number, t.halts = withdrawn, 0, t.number-t.failures, false; t.unwinding {
		t.state = due
	}
	return t.unwinding
}

// giveUp ends the undos of a scope's subgraphs, and reports whether the scope's own is still to run.
func (sc *scope) giveUp() (undoes bool) {
	if sc.phase != unwinding || sc.graph.undo == nil {
		return false
	}
	sc.visit(func(t *task) {
		t.unwinding = false
		for _, c := range t.calls {
			if c.state != done && c.scope.phase != forward {
				c.scope.phase, undoes = forward, true
			}
		}
	})
	for _, t := range sc.wave {
		t.unwinding = false
	}
	sc.unwind(false)
	return undoes
}

// undoFailed reports whether a subgraph of the task has failed to undo its work. That fails the task, whatever it returns.
func (t *task) undoFailed() bool {
	return slices.ContainsFunc(t.undos(), func(c *call) bool { return c.state == failed })
}

// undos returns the subgraphs of the task and of its steps that have yet to finish undoing their work.
func (t *task) undos() (undos []*call) {
	for _, c := range t.calls {
		switch {
		case c.step != nil:
			undos = append(undos, c.step.undos()...)
		case c.scope.phase != forward && c.state != done:
			undos = append(undos, c)
		}
	}
	return undos
}

// waitsForUndo reports whether an unwinding task's attempt has come to a call that waits.
func (t *task) waitsForUndo() bool {
	return slices.ContainsFunc(t.calls, func(c *call) bool { return c.state == waiting && t.attempt.reached[c] })
}

// onItsWay reports whether an unwinding task waits for an undo, or failed on its way to one, as any task may.
func (t *task) onItsWay() bool {
	return len(t.undos()) > 0 && (t.waitsForUndo() || t.outcome != nil && !errors.Is(t.outcome, errWaiting))
}

// missesUndo reports whether the task's attempt is the first to have ended without coming to a subgraph's undo.
func (t *task) missesUndo() bool {
	return t.unwinding && !t.node.step && !t.undoFailed() && !t.onItsWay() && slices.ContainsFunc(t.undos(), func(c *call) bool { return !c.missed })
}

// endUnwinding ends an unwinding task by how far its subgraphs have come. It reports false if it ends as any other task would.
func (r *reference) endUnwinding(t *task) bool {
	switch undos := t.undos(); {
	case t.node.step:
		return t.endUnwindingStep()
	case t.undoFailed():
		r.fail(t, false)
	case t.onItsWay():
		return false
	case t.missesUndo():
		for _, c := range undos {
			c.missed = true
		}
		t.number++
		r.fail(t, false)
	default:
		t.state = withdrawn
		for _, c := range undos {
			c.scope.visit(func(t *task) { t.state, t.waits = withdrawn, nil })
		}
	}
	return true
}

// endUnwindingStep leaves a step without an outcome, unless it waits or is to be retried on its way to an undo.
func (t *task) endUnwindingStep() bool {
	erred := t.outcome != nil && !errors.Is(t.outcome, errWaiting)
	if t.waitsForUndo() || erred && !errors.Is(t.outcome, errFatal) && t.failures < maxAttempts && t.onItsWay() && !t.undoFailed() {
		return false
	}
	if t.state = unwound; erred {
		t.failures, t.number = t.failures-1, t.number-1
	}
	return true
}

// unwindStep runs a step that leads to an undo, and gives its caller whatever error it ends with.
func (a *attempt) unwindStep(c *call) error {
	t := c.step
	if !a.unwound[c] && (t.state == unwound || t.state == withdrawn) {
		if len(t.undos()) == 0 {
			c.state = withdrawn
			return errUnwound
		}
		t.state = due
	}
	a.unwound[c] = true
	a.runTask(c.scope, t, nil)
	switch t.state {
	case held, calling:
		c.state = calling
		return errHeld
	case waiting, pausing:
		c.state = waiting
		return errWaiting
	}
	c.state = withdrawn
	switch {
	case t.outcome == nil, errors.Is(t.outcome, errWaiting):
		return errUnwound
	case errors.Is(t.outcome, errFlake):
		return errFlake
	default:
		return errCalled
	}
}

// describeCalls returns the task's finished subgraphs, and its steps that have started. Those of its steps count too.
func (t *task) describeCalls() (calls, steps []string) {
	for _, c := range t.calls {
		switch finished := c.state == done && c.scope.phase == forward; {
		case finished && c.step == nil:
			calls = append(calls, describeCall(c.key, &c.scope.state))
		case finished:
			steps = append(steps, describeCall(c.key, &c.scope.state))
		case c.step != nil && c.step.attempt != nil:
			innerCalls, innerSteps := c.step.describeCalls()
			calls, steps = append(calls, innerCalls...), slices.Concat(steps, []string{c.step.label}, innerSteps)
		}
	}
	return calls, steps
}

// reverse has a scope go on from its oncancel nodes, with the work that had finished.
func (sc *scope) reverse() {
	for _, t := range sc.tasks() {
		if t.state == done || t.attempt == nil {
			continue
		}
		calls, steps := t.describeCalls()
		sc.unfinished = append(sc.unfinished, describeUnfinished(t.label, calls, steps))
	}
	sc.state = sc.merged()
	sc.phase = undoing
	sc.plan(sc.graph.undo)
}
