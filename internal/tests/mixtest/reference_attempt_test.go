package mixtest

import (
	"errors"
	"slices"
	"strings"
)

// A call is the run of a subgraph or a step.
type call struct {
	key   string
	scope *scope
	// step is the one task of a step's scope.
	step *task
	// by lists the node and the children through which it was made.
	by    []*node
	state taskState
	// began and failedAt are readings of the reference's clock.
	began, failedAt int
	// refused is the last argument that failed the caller, or else the first of all.
	refused int
	// waived says that a step of its node has been refused since the last update, which stands for them all.
	waived bool
	// passedOver says that its own caller has withdrawn it, so that it begins afresh if it is made again.
	passedOver bool
	// missed says that its caller has failed for not coming to its undo.
	missed bool
}

// An attempt is the reference's platform. One that is held up in a call is replayed from its top.
type attempt struct {
	*reference
	// task is the node, item or step, which keeps its children's waits and calls too.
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
	// unwound holds the steps that it has run for an undo.
	unwound map[*call]bool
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

func (a *attempt) child(n *node, s *State, item string) error {
	begin := func(failures, number int) {
		a.children[n] = &attempt{
			reference: a.reference, scope: a.scope, task: a.task, by: append(slices.Clip(a.by), n),
			failures: failures, number: number, children: map[*node]*attempt{}, reached: a.reached, unwound: map[*call]bool{},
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
	i := slices.IndexFunc(a.task.calls, func(c *call) bool { return c.scope.state.Path == arg.Path })
	if a.task.unwinding && (i < 0 || a.task.calls[i].state == withdrawn && a.task.calls[i].scope.phase == forward) {
		return State{}, errUnwound
	}
	if i < 0 {
		i = len(a.task.calls)
		a.task.calls = append(a.task.calls, &call{key: key, scope: newScope(g, arg), by: a.by, refused: arg.Topic})
	}
	c := a.task.calls[i]
	if g.step() != nil && c.step == nil {
		c.step = c.scope.wave[0]
	}
	returned := a.reached[c] && c.state == waiting // while a call beside it is held
	if c.state == due || c.state == withdrawn {
		c.state = calling
	}
	if c.began == 0 || c.passedOver {
		c.began, c.passedOver = a.tick(), false
	}
	if c.step != nil && c.state != done && c.state != failed { // a step that runs gets the new argument
		c.scope.state, c.refused = arg, arg.Topic
	}
	switch a.reached[c] = true; {
	case arg.Topic != c.scope.state.Topic && arg.Topic != c.refused && !c.waived && !a.task.unwinding:
		c.refused = arg.Topic
		if c.step != nil {
			a.waiveSteps(true) // only one op of a program can be refused, so no other node is affected
		}
		return State{}, errArgument
	case returned:
		return State{}, errWaiting
	case c.state == failed:
		return State{}, c.failure()
	case c.step != nil && c.scope.phase != forward:
		return State{}, a.unwindStep(c)
	}
	err := a.advance(c.scope)
	switch {
	case err == nil && c.scope.phase != forward:
		c.state, err = done, errUnwound
	case err == nil:
		c.state = done
	case errors.Is(err, errCalled):
		c.state, c.failedAt, err = failed, a.tick(), c.failure()
	case errors.Is(err, errWaiting):
		c.state = waiting
	default:
		c.state = calling
	}
	return c.scope.state, err
}

func (r *reference) waiveSteps(waived bool) {
	r.root.visit(func(t *task) {
		for _, c := range t.calls {
			c.waived = waived && c.step != nil
		}
	})
}

// failure is what a failed call gives. A step that was refused an argument passes that on.
func (c *call) failure() error {
	if c.step != nil && errors.Is(c.step.outcome, errArgument) {
		return errArgument
	}
	return errCalled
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
		if t.node.step && t.unwinding && t.state == waiting && slices.ContainsFunc(t.calls, func(c *call) bool { return c.state == failed && c.scope.phase != forward }) {
			t.state = unwound
		}
		if t.state == failed || t.state == cancelled || t.state == unwound {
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
			t.waits = slices.DeleteFunc(t.waits, func(w *wait) bool { return r.lapse(w).withdrawable() || unused && r.putAside(w) })
			if t.state == waiting || t.state == pausing {
				t.state = due
			}
			for _, c := range t.calls {
				c.withdraw()
			}
		})
		c.withdraw()
		c.passedOver = c.state == withdrawn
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
