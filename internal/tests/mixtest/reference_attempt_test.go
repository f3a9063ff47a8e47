package mixtest

import (
	"errors"
	"slices"
	"strings"
)

// A wait is an Ask, an Await or a Sleep.
type wait struct {
	kind         opKind
	key, message string
	since, days  int
	// value is the answer or signal, or late. seen says that the task has run since it came, and taken that it was given it.
	value       string
	seen, taken bool
}

func (w *wait) open() bool     { return w.value == "" }
func (w *wait) answered() bool { return w.kind == opAsk && !w.open() && w.value != late }

type signal struct {
	key, value string
	day        int
}

// A call is the run of a subgraph under one key.
type call struct {
	key   string
	scope *scope
	// by lists the node and the children through which it was made.
	by    []*node
	state taskState
	// began and failedAt are readings of the reference's clock.
	began, failedAt int
	// refused is the last argument that failed the caller, or else the first of all.
	refused int
	// missed says that its caller has failed for not coming to its undo.
	missed bool
}

// An attempt is the reference's platform. One that is held up in a call is replayed from its top.
type attempt struct {
	*reference
	// task is the node or item, which keeps its children's waits and calls too.
	task  *task
	scope *scope
	by    []*node
	// failures counts the failed attempts in a row before this one, and counted once it has ended.
	failures, counted int
	// number counts all the failed attempts before this one.
	number   int
	children map[*node]*attempt
	// reached holds the waits and calls that the task's attempt has come to.
	reached map[any]bool
	// progressed says that a new wait began in it or below it.
	progressed bool
	// said is what it has published, and childLines the lines of its children that have succeeded.
	said, childLines []string
}

func (a *attempt) publish(text string) { a.said = append(a.said, text) }

// lines returns what the attempt and its children have published, with a line for each.
func (a *attempt) lines() []string {
	if a.said == nil {
		return a.childLines
	}
	return append(a.childLines, strings.Join(a.said, " "))
}

func (a *attempt) unfinished() []string { return a.scope.unfinished }

func (a *attempt) attempt() int { return a.number }

// try runs body, and counts its failure. A new wait starts the count afresh.
func (a *attempt) try(body func() error) error {
	opened := a.opened
	a.said, a.childLines = nil, nil
	err := body()
	a.counted, a.progressed = a.failures, a.progressed || a.opened > opened
	if a.progressed {
		a.counted = 0
	}
	if err != nil && !errors.Is(err, errWaiting) {
		a.counted++
	}
	return err
}

func (a *attempt) wait(kind opKind, key, message string, days int) (string, error) {
	if kind != opAsk {
		message = ""
	}
	i := slices.IndexFunc(a.task.waits, func(w *wait) bool { return w.key == key && w.message == message })
	if i < 0 && a.task.unwinding {
		return "", errUnwound
	}
	if i < 0 {
		i = len(a.task.waits)
		a.task.waits = append(a.task.waits, &wait{kind: kind, key: key, message: message, since: a.day, days: days})
		a.opened++
	}
	w := a.task.waits[i]
	if w.value == late && !w.taken || w.open() && a.signalFor(w) < 0 { // an update may have changed the duration
		w.value, w.days = "", days
	}
	if i := a.signalFor(w); w.open() && i >= 0 {
		w.value = a.signals[i].value
		a.signals = slices.Delete(a.signals, i, i+1)
	}
	if a.reached[w], w.taken = true, !a.lapse(w).open(); !w.taken {
		return "", errWaiting
	}
	return w.value, nil
}

// lapse ends a wait if its time is up, and returns it.
func (r *reference) lapse(w *wait) *wait {
	if w.open() && r.signalFor(w) < 0 && w.days > 0 && w.since+w.days <= r.day {
		w.value = late
	}
	return w
}

// signalFor returns the index of the first signal that came in time for w, or -1.
func (r *reference) signalFor(w *wait) int {
	return slices.IndexFunc(r.signals, func(s signal) bool { return s.key == w.key && (w.days == 0 || s.day < w.since+w.days) })
}

// over reports whether a wait has ended, and no attempt has seen that yet.
func (r *reference) over(w *wait) bool {
	return !w.seen && (!r.lapse(w).open() || r.signalFor(w) >= 0)
}

func (a *attempt) child(n *node, s *State, item string) error {
	begin := func(failures, number int) {
		a.children[n] = &attempt{
			reference: a.reference, scope: a.scope, task: a.task, by: append(slices.Clip(a.by), n),
			failures: failures, number: number, children: map[*node]*attempt{}, reached: a.reached,
		}
	}
	if a.children[n] == nil {
		begin(0, 0)
	}
	for {
		child, own := a.children[n], *s
		switch err := child.try(func() error { return n.run(child, &own, item) }); {
		case err == nil:
			*s, a.childLines = own, append(a.childLines, child.lines()...)
			return nil
		case errors.Is(err, errWaiting), errors.Is(err, errHeld), errors.Is(err, errArgument):
			return err
		case errors.Is(err, errFatal), child.counted == maxAttempts:
			return errCalled
		default:
			a.task.renewCalls(n)
			begin(child.counted, child.number+1)
		}
	}
}

func (a *attempt) call(key string, g *graph, arg State) (State, error) {
	i := slices.IndexFunc(a.task.calls, func(c *call) bool { return c.key == key })
	if a.task.unwinding && (i < 0 || a.task.calls[i].state == withdrawn && a.task.calls[i].scope.phase == forward) {
		return State{}, errUnwound
	}
	if i < 0 {
		i = len(a.task.calls)
		a.task.calls = append(a.task.calls, &call{key: key, scope: newScope(g, arg), by: a.by, refused: arg.Topic})
	}
	c := a.task.calls[i]
	returned := a.reached[c] && c.state == waiting // while a call beside it is held
	if c.state == due || c.state == withdrawn {
		c.state, c.began = calling, a.tick()
	}
	switch a.reached[c] = true; {
	case arg.Topic != c.scope.state.Topic && arg.Topic != c.refused && !a.task.unwinding:
		c.refused = arg.Topic
		return State{}, errArgument
	case returned:
		return State{}, errWaiting
	case c.state == failed:
		return State{}, errCalled
	}
	err := a.advance(c.scope)
	switch {
	case err == nil && c.scope.phase != forward:
		c.state, err = done, errUnwound
	case err == nil:
		c.state = done
	case errors.Is(err, errCalled):
		c.state, c.failedAt = failed, a.tick()
	case errors.Is(err, errWaiting):
		c.state = waiting
	default:
		c.state = calling
	}
	return c.scope.state, err
}

func (r *reference) tick() int {
	r.clock++
	return r.clock
}

func (a *attempt) together(n int, f func(platform, int) error) error {
	var errs error
	for i := range n {
		errs = errors.Join(errs, f(a, i))
	}
	for _, first := range []error{errHeld, errArgument, errWaiting} {
		if errors.Is(errs, first) {
			return first
		}
	}
	return nil
}

// renewCalls gives fresh attempts to the failed calls of the task or of one of its children.
// A call stays failed if one that began after its failure has succeeded or is under way.
func (t *task) renewCalls(by *node) {
	for _, c := range t.calls {
		replaced := slices.ContainsFunc(t.calls, func(later *call) bool {
			return later.began > c.failedAt && later.state != failed && later.state != withdrawn
		})
		if t.unwinding { // only undos are tried again
			replaced = c.scope.phase == forward
		}
		if c.state == failed && !replaced && slices.Contains(c.by, by) {
			c.state, c.began = due, 0
			c.scope.revive()
		}
	}
}

// revive gives fresh attempts to what has failed in a scope, and in its subgraphs that have not.
func (sc *scope) revive() {
	for _, t := range sc.tasks() {
		if t.state == failed || t.state == cancelled {
			t.renewCalls(t.node)
		}
		if t.state == failed {
			t.state, t.failures, t.number, t.halts = due, 0, 0, false
		}
		for _, c := range t.calls {
			if c.state != failed {
				c.scope.revive()
			}
		}
	}
}

// tidy withdraws what a task that waits or has succeeded no longer comes to, and sets aside answers that can have no use.
func (r *reference) tidy(t *task) {
	reached := t.attempt.reached
	t.waits = slices.DeleteFunc(slices.Clone(t.waits), func(w *wait) bool {
		w.seen = !r.lapse(w).open()
		replaced := slices.ContainsFunc(t.waits, func(other *wait) bool { return reached[other] && other.key == w.key })
		return !reached[w] && (w.open() || (replaced || t.state == done) && r.putAside(w))
	})
	for _, c := range t.calls {
		if c.state == done || c.state == waiting && reached[c] {
			continue
		}
		unused := c.state != failed || t.state == done
		c.scope.visit(func(t *task) {
			t.waits = slices.DeleteFunc(t.waits, func(w *wait) bool { return r.lapse(w).open() || unused && r.putAside(w) })
			if t.state == waiting || t.state == pausing {
				t.state = due
			}
			for _, c := range t.calls {
				c.withdraw()
			}
		})
		c.withdraw()
	}
}

func (c *call) withdraw() {
	if c.state != done && c.state != failed {
		c.state = withdrawn
	}
}

func (r *reference) putAside(w *wait) bool {
	if w.answered() {
		r.setAside = append(r.setAside, w.message)
	}
	return w.answered()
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
