package journal

// Waits race if they share a number. The first to end wins, and the others are lost. They keep
// their places, so that the race can go on if the winner's value is refused, or its time is changed.

// entrants yields the waits of w's race in the order in which they were opened, or w alone if it is in none.
func (w *Wait) entrants(yield func(*Wait) bool) {
	if w.Race == 0 {
		yield(w)
		return
	}
	for _, other := range w.Task.Waits {
		if other.Race == w.Race && !yield(other) {
			return
		}
	}
}

// soonest returns the wait of w's race whose deadline comes first. It is w if none has one.
func (w *Wait) soonest() *Wait {
	var first *Wait
	for other := range w.entrants {
		if other.Deadline != 0 && (first == nil || other.Deadline < first.Deadline) {
			first = other
		}
	}
	if first == nil {
		return w
	}
	return first
}

// Closes returns when w ends unanswered, by its own deadline or a rival's, or zero for never.
func (w *Wait) Closes() Time { return w.soonest().Deadline }

// Outrun reports whether w has lost its race, or will because another wait's time has come.
func (w *Wait) Outrun(now Time) bool {
	first := w.soonest()
	return w.Outcome == Lost || w.Outcome == Open && first != w && first.Overdue(now)
}

// winner returns the wait that has beaten w, or else w.
func (w *Wait) winner() *Wait {
	for other := range w.entrants {
		if w.Outcome == Lost && other.Outcome != Lost {
			return other
		}
	}
	return w
}

// Deprived returns the index of the wait that should have the oldest withheld signal, or -1. Some waits may be nil.
func (t *Thread) Deprived(waits []*Wait) int {
	index, oldest := -1, (*Signal)(nil)
	for i, w := range waits {
		if w == nil {
			continue
		}
		if holder := t.Withholder(w); holder != nil && (oldest == nil || holder.Signal.number < oldest.number) {
			index, oldest = i, holder.Signal
		}
	}
	return index
}

// win closes the waits that raced w.
func (t *Thread) win(w *Wait) {
	for rival := range w.entrants {
		if rival.Outcome == Open {
			t.closeWait(rival, Lost)
		}
	}
}

// retract opens again a wait that had ended, and those that it beat.
func (t *Thread) retract(w *Wait) {
	t.closeWait(w, Lost)
	for entrant := range w.entrants {
		if entrant.Outcome == Lost {
			t.reopenWait(entrant)
		}
	}
}

// oldestSignal returns the wait of w's race that is to have a signal, and that signal's place
// in its channel. w would take the nth of its own, but a rival may have an older one.
func (t *Thread) oldestSignal(w *Wait, n int) (*Wait, int) {
	oldest := t.channels[w.Key].unread[n]
	for rival := range w.entrants {
		if rival.Kind != Await || rival.Outcome != Open {
			continue
		}
		c := t.channels[rival.Key]
		for i := 0; i < len(c.unread) && c.unread[i].number < oldest.number; i++ {
			if c.taker(c.unread[i]) == rival {
				w, n, oldest = rival, i, c.unread[i]
			}
		}
	}
	return w, n
}

// Retimed opens waits afresh, with the deadlines that their node now wants. If there are several, they race.
type Retimed struct{ Waits []Timing }

// A Timing is a wait and its deadline.
type Timing struct {
	Wait     ID
	Deadline Time
}

func (*Retimed) tag() tag { return tagRetimed }

func (e *Retimed) code(c *coder) {
	list(c, &e.Waits, func(timing *Timing, c *coder) {
		codeID(&timing.Wait, c)
		number(c, &timing.Deadline)
	})
}

func (e *Retimed) apply(t *Thread) error {
	var race int64
	if len(e.Waits) > 1 {
		race = t.tick()
	}
	for _, timing := range e.Waits {
		err := t.withWait(timing.Wait, func(w *Wait) {
			t.closeWait(w, Expired)
			w.Deadline, w.Edits, w.Race = timing.Deadline, t.Edits, race
			t.reopenWait(w)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
