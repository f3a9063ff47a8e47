package mixtest

import (
	"cmp"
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

func changeOf(_ *node, before, after *State) change {
	c := change{numbers: map[string]int{}, trail: after.Trail[len(before.Trail):]}
	was := before.numbers()
	for field, v := range after.numbers() {
		if *v != *was[field] {
			c.numbers[field] = *v
		}
	}
	c.numbers["Sum"] = after.Sum - before.Sum
	return c
}

// itemChange is what an each node's finished items do to the state.
func (sc *scope) itemChange(t *task) change {
	var results []string
	for _, item := range sc.itemsOf(t) {
		results = append(results, item.saved())
	}
	switch {
	case t.node.each == "append":
		return change{trail: slices.DeleteFunc(results, func(r string) bool { return r == "" })}
	case slices.Equal(results, sc.state.Results):
		return change{}
	default:
		return change{results: &results}
	}
}

// merge returns the state with the finished nodes' changes. A disputed Owner stays as it was.
func (sc *scope) merge() (s State, conflict bool) {
	s = sc.state
	written := map[string][]int{}
	for _, t := range sc.wave {
		if t.state != done {
			continue
		}
		for field, v := range t.change.numbers {
			written[field] = append(written[field], v)
		}
		s.Trail = slices.Concat(s.Trail, t.change.trail)
		if t.change.results != nil {
			s.Results = *t.change.results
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

func (r *reference) finished() bool {
	return r.stopped == runtime.Complete || r.stopped == runtime.Cancelled
}

// newTurn is Run or Continue, up to where nodes run.
func (r *reference) newTurn(g *graph, s State) {
	r.root, r.shown, r.stopped, r.queued, r.setAside = newScope(g, s), s, "", true, nil
}

// resume is Resume, up to where nodes run.
func (r *reference) resume() {
	switch {
	case r.stopped == runtime.Failed:
		r.stopped, r.queued = "", true
		r.root.retry()
	case r.status() == runtime.Interrupted:
		r.root.paused, r.queued = false, true
	case r.edited && !r.finished():
		r.queued = true
	}
}

func (r *reference) answer(message, value string) {
	r.root.visit(func(t *task) {
		for _, w := range t.waits {
			if w.message == message && w.value == "" {
				w.value, r.queued = value, true
			}
		}
	})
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
		passed := !sc.paused
		before := sc.next()
		sc.route()
		sc.paused = sc.paused && !(passed && slices.Equal(before, sc.next()))
	}
}

func (r *reference) cancel() {
	if r.finished() {
		return
	}
	sc := r.root
	for _, t := range sc.wave {
		if t.state != done && t.items != nil && count(sc.itemsOf(t), done) > 0 {
			t.state, t.change = done, sc.itemChange(t)
		}
	}
	r.shown, _ = sc.merge()
	r.root, r.stopped, r.queued, r.signals = &scope{state: r.shown}, runtime.Cancelled, false, nil
}

func (r *reference) migrate() {
	migrate(&r.root.state)
	migrate(&r.shown)
}

// due reports whether Wake would run anything.
func (r *reference) due() bool {
	if r.queued || r.stopped != "" || r.root.paused {
		return r.queued
	}
	return r.canRun(r.root) || r.edited && r.view().WakeDay > 0
}

func (r *reference) status() runtime.Status {
	retrying := false
	r.root.visit(func(t *task) { retrying = retrying || t.state == pausing })
	switch {
	case r.queued:
		return runtime.Queued
	case r.stopped != "":
		return r.stopped
	case r.root.paused, len(r.root.wave) == 0:
		return runtime.Interrupted
	case r.canRun(r.root):
		return runtime.Queued
	case retrying:
		return runtime.Retrying
	default:
		return runtime.Yielded
	}
}

func (sc *scope) next() (list []string) {
	for _, t := range sc.wave {
		list = append(list, t.node.name)
	}
	return list
}

// A view is what the two platforms must agree on. Questions are given by their messages.
type view struct {
	Status              runtime.Status
	State               State
	Questions, SetAside []string
	// WakeDay is the day of WakeAt, while the thread waits for it.
	WakeDay int
}

func (r *reference) view() view {
	v := view{Status: r.status(), State: r.shown, SetAside: slices.Sorted(slices.Values(r.setAside))}
	wake := func(day int) {
		if v.Status == runtime.Yielded || v.Status == runtime.Retrying {
			v.WakeDay = min(day, cmp.Or(v.WakeDay, day))
		}
	}
	r.root.visit(func(t *task) {
		if t.state == pausing {
			wake(t.retryDay)
		}
		for _, w := range t.waits {
			if w.value == "" && w.days > 0 {
				wake(w.since + w.days)
			}
			if w.value == "" && w.kind == opAsk && !r.over(w) {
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
			if w.value == "" && w.kind == opAwait {
				keys = append(keys, w.key)
			}
		}
	})
	slices.Sort(keys)
	return keys
}
