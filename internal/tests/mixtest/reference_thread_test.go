package mixtest

import (
	"cmp"
	"slices"

	"github.com/takeln/takeln/runtime"
)

// resume is Resume, up to where nodes run.
func (r *reference) resume() {
	switch r.stopped {
	case runtime.Failed:
		r.stopped, r.queued = "", true
		r.root.revive()
	case runtime.Interrupted:
		r.stopped, r.queued = "", true
		r.root.pass()
	default:
	}
	r.recheck()
}

// recheck has the root's nodes, items and steps that wait run again, if there has been an update.
func (r *reference) recheck() {
	if r.edited {
		r.queued = r.queued || r.parked() // only a run parks it again
		r.root.rerun()
	}
	r.edited = false
}

func (sc *scope) rerun() {
	for _, t := range sc.tasks() {
		if t.state == waiting && !t.group() {
			t.state = due
		}
		for _, c := range t.calls {
			if c.step != nil {
				c.scope.rerun()
			}
		}
	}
}

func (r *reference) signal(key, value string) {
	r.signals = append(r.signals, signal{key, value, r.day})
	r.root.visit(r.decide)
}

func (r *reference) answer(message, value string) {
	if r.root.answer(message, value, r.stopped == runtime.Failed); r.stopped != runtime.Failed {
		r.recheck()
	}
	r.root.visit(r.decide)
}

// answer reports whether the scope has a task that can use the answer. If the thread
// has failed, that task goes on whatever has failed beside it.
func (sc *scope) answer(message, value string, failure bool) (roused bool) {
	for _, t := range sc.wave {
		if t.branch != nil && t.branch.answer(message, value, failure) {
			roused = true
			for _, sibling := range sc.wave {
				sibling.halts = sibling.halts && !failure
			}
		}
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
	r.waiveSteps(false)
	seen := r.root.merged()
	for _, sc := range r.root.withBranches() {
		if *seen.numbers()[field] != v {
			sc.set(field, v)
		}
		if sc.last != nil && !r.finished() && (sc.first == nil || sc.wave != nil || sc.paused) {
			sc.reroute()
		}
	}
	shown := *r.root
	if shown.phase != unwinding { // what branches have saved shows only once they merge
		shown.wave = slices.DeleteFunc(slices.Clone(shown.wave), func(t *task) bool { return t.branch != nil })
	}
	r.shown, r.edited = shown.merged(), true
}

// set gives a field a value in place of what has been written to it.
func (sc *scope) set(field string, v int) {
	*sc.state.numbers()[field] = v
	delete(sc.total.numbers, field)
	for _, t := range sc.wave {
		delete(t.change.numbers, field)
	}
}

// reroute plans again a wave that has not begun.
func (sc *scope) reroute() {
	before := *sc
	if sc.route(); slices.Equal(before.joins, sc.joins) && slices.EqualFunc(before.wave, sc.wave, func(a, b *task) bool { return a.node == b.node }) {
		*sc = before // a pause that was passed stays so
	}
	sc.paused = sc.paused || before.paused
}

func (r *reference) passDay() {
	r.queued = r.queued || r.parked() && r.endsTomorrow()
	r.day++
	r.root.visit(func(t *task) {
		if t.state == pausing && !t.atDoor {
			t.state = due
		}
		r.decide(t)
	})
}

func (r *reference) migrate() {
	for _, sc := range r.root.withBranches() {
		migrate(&sc.state)
	}
	migrate(&r.shown)
}

// due reports whether Wake would run anything.
func (r *reference) due() bool { return r.turnDue() || r.mayBegin() }

func (r *reference) turnDue() bool {
	return r.queued || r.canRun(r.root) || r.edited && (r.turnView().WakeDay > 0 || r.parked())
}

// status is that of the present turn.
func (r *reference) status() runtime.Status {
	switch {
	case r.queued, r.canRun(r.root), r.parked():
		return runtime.Queued
	case r.stopped != "":
		return r.stopped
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
