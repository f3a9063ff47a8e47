package mixtest

import (
	"errors"
	"maps"
	"slices"
)

// A wait is an Ask, an Await or a Sleep.
type wait struct {
	kind         opKind
	key, message string
	since, days  int
	// value is the answer or signal, or "late".
	value string
	// open is set until an attempt has seen the value.
	open bool
}

type signal struct {
	key, value string
	day        int
}

// A call is the run of a subgraph under one key.
type call struct {
	key   string
	scope *scope
	// state is due while the caller does not call it.
	state taskState
	// began and failedAt are readings of the reference's clock.
	began, failedAt int
	// topic is the argument that the caller knows not to count, and offered the one that it gave last.
	topic, offered int
	// by is the child that made the call, if one did.
	by *node
}

// An attempt is the reference's platform.
type attempt struct {
	*reference
	task *task
	// by is the child that is running, if one is.
	by       *node
	failures int
	// reached holds the waits and calls that the attempt and its children have come to.
	reached map[any]bool
	// opened holds the waits that were new.
	opened *int
}

func (r *reference) begin(t *task) *attempt {
	r.ran[t.label] = true
	return &attempt{reference: r, task: t, failures: t.failures, reached: map[any]bool{}, opened: new(int)}
}

func (a *attempt) attempt() int { return a.failures }

// finish withdraws what an attempt that got as far as it could no longer waits for or calls.
func (a *attempt) finish(outcome error) {
	t := a.task
	if outcome != nil && !errors.Is(outcome, errWaiting) {
		return
	}
	if outcome != nil && *a.opened > 0 {
		t.failures = 0
	}
	t.waits = slices.DeleteFunc(t.waits, func(w *wait) bool {
		if !a.reached[w] && w.kind == opAsk && w.value != "" && w.value != "late" {
			a.setAside = append(a.setAside, w.message)
			return true
		}
		return !a.reached[w] && w.value == ""
	})
	for _, c := range t.calls {
		if !a.reached[c] {
			c.withdraw()
		}
	}
}

func (a *attempt) wait(kind opKind, key, message string, days int) (string, error) {
	if kind != opAsk {
		message = ""
	}
	i := slices.IndexFunc(a.task.waits, func(w *wait) bool { return w.key == key && w.message == message })
	if i < 0 {
		i = len(a.task.waits)
		a.task.waits = append(a.task.waits, &wait{kind: kind, key: key, message: message, since: a.day, open: true})
		*a.opened++
	}
	w := a.task.waits[i]
	w.days, a.reached[w] = days, true
	if w.value == "" {
		switch i := a.signalFor(w); {
		case i >= 0:
			w.value = a.signals[i].value
			a.signals = slices.Delete(a.signals, i, i+1)
		case a.over(w):
			w.value = "late"
		default:
			return "", errWaiting
		}
	}
	w.open = false
	return w.value, nil
}

// signalFor returns the index of the first signal that came in time for w, or -1.
func (r *reference) signalFor(w *wait) int {
	return slices.IndexFunc(r.signals, func(s signal) bool { return s.key == w.key && (w.days == 0 || s.day < w.since+w.days) })
}

// over reports whether a wait has ended, and no attempt has seen that yet.
func (r *reference) over(w *wait) bool {
	return w.open && (w.value != "" || r.signalFor(w) >= 0 || w.days > 0 && w.since+w.days <= r.day)
}

func (a *attempt) child(n *node, s *State, item string) error {
	child := *a
	for child.by, child.failures = n, 0; ; child.failures++ {
		own := *s
		switch err := n.run(&child, &own, item); {
		case err == nil:
			*s = own
			return nil
		case errors.Is(err, errWaiting), errors.Is(err, errHeld), errors.Is(err, errArgument):
			return err
		case errors.Is(err, errFatal), child.failures+1 == maxAttempts:
			return errCalled
		}
	}
}

func (a *attempt) call(key string, g *graph, arg State) (State, error) {
	i := slices.IndexFunc(a.task.calls, func(c *call) bool { return c.key == key })
	if a.clock++; i < 0 {
		i = len(a.task.calls)
		a.task.calls = append(a.task.calls, &call{key: key, scope: newScope(g, arg), began: a.clock, topic: arg.Topic, by: a.by})
	}
	c := a.task.calls[i]
	if a.reached[c] && c.state == waiting { // it has returned already, while a call beside it is held
		return State{}, errWaiting
	}
	if c.offered, a.reached[c] = arg.Topic, true; c.offered != c.topic {
		return State{}, errArgument
	}
	if c.state == failed {
		return State{}, errCalled
	}
	err := a.advance(c.scope)
	switch {
	case err == nil:
		c.state = done
	case errors.Is(err, errCalled):
		a.clock++
		c.state, c.failedAt = failed, a.clock
		c.withdraw()
	case errors.Is(err, errWaiting):
		c.state = waiting
	default:
		c.state = calling
	}
	return c.scope.state, err
}

func (a *attempt) together(n int, f func(platform, int) error) error {
	var errs []error
	for i := range n {
		errs = append(errs, f(a, i))
	}
	for _, first := range []error{errHeld, errArgument, errWaiting} {
		if errors.Is(errors.Join(errs...), first) {
			return first
		}
	}
	return nil
}

// acceptArguments lets each call go on with its first argument.
func (t *task) acceptArguments() {
	for _, c := range t.calls {
		c.topic = c.offered
	}
}

// retryCalls gives fresh attempts to each failed call, unless one that began after its failure has succeeded or waits.
func (t *task) retryCalls() {
	for _, c := range t.calls {
		handled := slices.ContainsFunc(t.calls, func(later *call) bool {
			return later.began > c.failedAt && (later.state == done || later.state == waiting)
		})
		if c.state == failed && !handled {
			c.state = due
			c.scope.retry()
		}
	}
}

// retry gives fresh attempts to all that has failed in a scope, or below its unfinished calls.
func (sc *scope) retry() {
	for _, t := range sc.tasks() {
		if t.state == failed {
			t.state, t.failures = due, 0
			t.retryCalls()
		}
	}
}

// withdraw closes the open waits of a task and of all below it.
func (t *task) withdraw() {
	t.waits = slices.DeleteFunc(t.waits, func(w *wait) bool { return w.value == "" })
	if t.state == waiting || t.state == pausing {
		t.state = due
	}
	for item := range maps.Values(t.items) {
		item.withdraw()
	}
	for _, c := range t.calls {
		c.withdraw()
	}
}

func (c *call) withdraw() {
	if c.state == waiting {
		c.state = due
	}
	for _, t := range c.scope.wave {
		t.withdraw()
	}
}

// visit calls f for every task in a scope and below it.
func (sc *scope) visit(f func(*task)) {
	for _, t := range sc.tasks() {
		f(t)
		for _, c := range t.calls {
			c.scope.visit(f)
		}
	}
}
