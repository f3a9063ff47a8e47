package mixtest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/takeln/takeln/runtime"
)

// A change is what a finished node did to the state.
type change struct {
	// numbers holds the values that it assigned, and for Sum what it added.
	numbers map[string]int
	trail   []string
	// results is nil unless it replaced them.
	results *[]string
}

func changeOf(n *node, before, after *State) change {
	c := change{numbers: maps.Clone(n.sets), trail: after.Trail[len(before.Trail):]}
	c.numbers["Sum"] = after.Sum - before.Sum
	if after.Owner == before.Owner { // only a field with a rule is written by assigning what was there
		delete(c.numbers, "Owner")
	}
	return c
}

// merge returns the state with the finished nodes' changes and, once it is cancelled, the finished items'. A disputed Owner stays as it was.
func (sc *scope) merge() (s State, conflict bool) {
	s = sc.state
	written := map[string][]int{}
	for _, t := range sc.wave {
		c := t.change
		switch {
		case t.state == done:
		case sc.phase == unwinding && t.items != nil && count(sc.itemsOf(t), done) > 0:
			c = sc.itemChange(t)
		default:
			continue
		}
		for field, v := range c.numbers {
			written[field] = append(written[field], v)
		}
		s.Trail = slices.Concat(s.Trail, c.trail)
		if c.results != nil {
			s.Results = *c.results
		}
	}
	for field, values := range written {
		switch {
		case field == "Max":
			s.Max = slices.Max(values)
		case field == "Last":
			s.Last = values[len(values)-1]
		case field == "Sum":
			for _, v := range values {
				s.Sum += v
			}
		case len(values) > 1:
			conflict = true
		default:
			s.Owner = values[0]
		}
	}
	return s, conflict
}

// resume is Resume, up to where nodes run.
func (r *reference) resume() {
	switch {
	case r.stopped == runtime.Failed:
		r.stopped, r.queued = "", true
		r.root.revive()
	case r.status() == runtime.Interrupted:
		r.root.paused, r.queued = false, true
	}
	r.recheck()
}

// recheck has the nodes and items that wait run again, if there has been an update.
func (r *reference) recheck() {
	for _, t := range r.root.tasks() {
		if r.edited && t.state == waiting && t.items == nil {
			t.state = due
		}
	}
	r.edited = false
}

func (r *reference) answer(message, value string) {
	if r.root.answer(message, value, r.stopped == runtime.Failed); r.stopped != runtime.Failed {
		r.recheck()
	}
}

// answer reports whether the scope has a task that can use the answer. If the thread
// has failed, that task goes on whatever has failed beside it.
func (sc *scope) answer(message, value string, failure bool) (roused bool) {
	for _, t := range sc.wave {
		group := []*task{t}
		if t.items != nil {
			group = sc.itemsOf(t)
		}
		for _, asker := range group {
			if asker.answer(message, value, failure) && asker.state != failed && asker.state != pausing {
				roused = true
				for _, sibling := range slices.Concat(group, sc.wave) {
					sibling.halts = sibling.halts && !failure
				}
			}
		}
	}
	return roused
}

func (t *task) answer(message, value string, failure bool) (roused bool) {
	for _, w := range t.waits {
		if w.message == message && w.open() {
			w.value, roused = value, true
		}
	}
	for _, c := range t.calls {
		roused = c.scope.answer(message, value, failure && c.state != failed) && c.state != failed || roused
	}
	return roused
}

// update sets one of the state's numbers.
func (r *reference) update(field string, v int) {
	sc := r.root
	r.shown, _ = sc.merge()
	if *r.shown.numbers()[field] != v {
		*r.shown.numbers()[field], *sc.state.numbers()[field] = v, v
		for _, t := range sc.wave {
			delete(t.change.numbers, field)
		}
	}
	r.edited = true
	if sc.last != nil && !r.finished() {
		before := *sc
		if sc.route(); slices.Equal(before.joins, sc.joins) && slices.EqualFunc(before.wave, sc.wave, func(a, b *task) bool { return a.node == b.node }) {
			*sc = before // a pause that was passed stays so
		}
		sc.paused = sc.paused || before.paused
	}
}

func (r *reference) passDay() {
	r.day++
	r.root.visit(func(t *task) {
		if t.state == pausing {
			t.state = due
		}
	})
}

func (r *reference) migrate() {
	migrate(&r.root.state)
	migrate(&r.shown)
}

// due reports whether Wake would run anything.
func (r *reference) due() bool { return r.turnDue() || r.mayBegin() }

func (r *reference) turnDue() bool {
	return r.queued || r.canRun(r.root) || r.edited && r.turnView().WakeDay > 0
}

// status is that of the present turn.
func (r *reference) status() runtime.Status {
	switch {
	case r.queued, r.canRun(r.root):
		return runtime.Queued
	case r.stopped != "":
		return r.stopped
	case r.root.paused:
		return runtime.Interrupted
	case slices.ContainsFunc(r.root.wave, (*task).retrying):
		return runtime.Retrying
	default:
		return runtime.Yielded
	}
}

// A view is what the two platforms must agree on. Questions are given by their messages.
type view struct {
	Status              runtime.Status
	State               State
	Questions, SetAside []string
	// WakeDay is the day of WakeAt, while the thread waits for it.
	WakeDay       int
	Turn, Pending int
}

func (r *reference) view() view {
	v := r.turnView()
	if r.mayBegin() {
		v.Status = runtime.Queued
	}
	return v
}

// turnView has the status of the present turn, whatever waits behind it.
func (r *reference) turnView() view {
	v := view{Status: r.status(), State: r.shown, Turn: r.turn, Pending: len(r.pending), SetAside: slices.Sorted(slices.Values(r.setAside))}
	wake := func(day int) {
		if v.Status == runtime.Yielded || v.Status == runtime.Retrying {
			v.WakeDay = min(day, cmp.Or(v.WakeDay, day))
		}
	}
	r.root.visit(func(t *task) {
		if t.state == pausing {
			wake(r.day + 1)
		}
		for _, w := range t.waits {
			if r.over(w) || !w.open() {
				continue
			}
			if w.days > 0 {
				wake(w.since + w.days)
			}
			if w.kind == opAsk {
				v.Questions = append(v.Questions, w.message)
			}
		}
	})
	slices.Sort(v.Questions)
	return v
}

// awaited returns the keys of the open Awaits.
func (r *reference) awaited() (keys []string) {
	r.root.visit(func(t *task) {
		for _, w := range t.waits {
			if w.open() && w.kind == opAwait {
				keys = append(keys, w.key)
			}
		}
	})
	slices.Sort(keys)
	return keys
}
