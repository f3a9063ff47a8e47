package mixtest

import (
	"slices"
)

// A wait is an Ask, an Await or a Sleep, alone or in a First.
type wait struct {
	cue
	since int
	// value is the answer or signal, late or lost. seen says that the task has run since it came, and taken that it was given it.
	value       string
	seen, taken bool
	// race lists the waits of its First until one has won.
	race   []*wait
	winner *wait
}

// lost is the value of a wait whose rival has won.
const lost = "lost"

func (w *wait) open() bool { return w.value == "" }
func (w *wait) answered() bool {
	return w.kind == opAsk && !w.open() && w.value != late && w.value != lost
}

func (w *wait) won() bool { return w.winner == w }

// withdrawable reports whether the wait is open, or has lost only to a signal that is still queued.
func (w *wait) withdrawable() bool { return w.open() || w.value == lost && w.winner.open() }

// revocable reports whether the wait has ended in a way that an update may still change.
func (w *wait) revocable() bool { return w.value == late && !w.taken || w.value == lost }

type signal struct {
	key, value string
	day        int
}

// find returns the task's wait for a cue, or nil.
func (t *task) find(c cue) *wait {
	i := slices.IndexFunc(t.waits, func(w *wait) bool { return w.key == c.key && w.message == c.message })
	if i < 0 {
		return nil
	}
	return t.waits[i]
}

// reach returns the task's wait for a cue, which it opens if need be.
func (a *attempt) reach(c cue) *wait {
	w := a.task.find(c)
	if w == nil {
		w = &wait{cue: c, since: a.day}
		if c.kind == opUntil {
			w.since = 0
		}
		a.task.waits = append(a.task.waits, w)
		a.opened++
	}
	if w.revocable() || w.open() && a.signalFor(w) < 0 { // an update may have changed the duration
		w.value, w.days, w.seen = "", c.days, false
	}
	a.reached[w] = true
	return w
}

func (a *attempt) wait(c cue) (string, error) {
	if a.task.unwinding && a.task.find(c) == nil {
		return "", errUnwound
	}
	w := a.reach(c)
	if i := a.signalFor(w); w.open() && i >= 0 {
		w.value = a.signals[i].value
		a.signals = slices.Delete(a.signals, i, i+1)
	}
	if w.taken = !a.lapse(w).open(); !w.taken {
		return "", errWaiting
	}
	return w.value, nil
}

// first goes by a winner whose value has come or whose time has been taken. Otherwise the race is run
// again, which only an update can make end in another way.
func (a *attempt) first(cues []cue) (key, value string, err error) {
	winner := func() int {
		return slices.IndexFunc(cues, func(c cue) bool { return a.task.find(c) != nil && a.task.find(c).won() })
	}
	if i := winner(); i < 0 || a.task.find(cues[i]).revocable() {
		if a.task.unwinding {
			return "", "", errUnwound
		}
		var race []*wait
		for _, c := range cues {
			race = append(race, a.reach(c))
		}
		for _, w := range race {
			w.race, w.winner = race, nil
		}
		a.decide(a.task)
	}
	i := winner()
	if i < 0 {
		return "", "", errWaiting
	}
	value, err = a.wait(cues[i])
	return cues[i].key, value, err
}

// decide ends each of the task's races in which a wait is over.
func (r *reference) decide(t *task) {
	for _, w := range t.waits {
		race := w.race
		over := slices.DeleteFunc(slices.Clone(race), func(w *wait) bool { return !slices.Contains(t.waits, w) || !r.over(w) })
		if len(over) == 0 {
			continue
		}
		winner := slices.MinFunc(over, func(a, b *wait) int { return slices.Compare(r.ending(t, a), r.ending(t, b)) })
		for _, w := range race {
			if w.race, w.winner = nil, winner; !w.won() {
				w.value, w.seen, r.lost = lost, true, append(r.lost, w.cue)
			}
		}
	}
}

// ending orders the waits that are over. A day begins with the instants that are slept until.
// Then come the other deadlines, in the order in which they were set, and then the signals.
func (r *reference) ending(t *task, w *wait) []int {
	switch i := r.signalFor(w); {
	case i >= 0:
		return []int{r.signals[i].day, 2, i}
	case w.answered():
		return []int{r.day, 3}
	case w.kind == opUntil:
		return []int{w.days, 0}
	default:
		return []int{w.since + w.days, 1, slices.Index(t.waits, w)}
	}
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
