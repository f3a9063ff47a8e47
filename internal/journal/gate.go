package journal

import (
	"cmp"
	"maps"
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// Summoned says that a gate has an offer for the thread. It comes through the inbox.
type Summoned struct{}

func (*Summoned) tag() tag    { return tagSummoned }
func (*Summoned) code(*coder) {}

func (*Summoned) apply(t *Thread) error { //nolint:unparam // as every entry's
	t.Summonses, t.parked = t.Summonses+1, false
	return nil
}

// Parked reports whether the thread was left with a ticket at each of its gates, and has had no cause to run since.
func (t *Thread) Parked() bool {
	return t.parked && t.Status == checkpoint.Queued && !t.Edited && t.Gated()
}

// Gated reports whether nothing can run until a gate lets it, or another wait ends.
func (t *Thread) Gated() bool { return t.open[Gate] > 0 && t.Pausing() }

// Gates returns the names of the gates at which the thread has waits, in order.
func (t *Thread) Gates() []string {
	if t.open[Gate] == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(t.atGates))
}

// AtGate returns the oldest of the waits at a gate, or nil, and how many there are.
func (t *Thread) AtGate(name string) (first *Wait, count int) {
	if q := t.atGates[name]; q != nil {
		return q.first(), q.Len()
	}
	return nil, 0
}

func (t *Thread) joinGate(w *Wait) {
	if t.atGates == nil {
		t.atGates = map[string]*queue[*Wait, bySince]{}
	}
	if t.atGates[w.Key] == nil {
		t.atGates[w.Key] = new(queue[*Wait, bySince])
	}
	w.Task.Queued = cmp.Or(w.Task.Queued, w.Since)
	t.atGates[w.Key].add(w)
}

func (t *Thread) leaveGate(w *Wait) {
	q := t.atGates[w.Key]
	q.remove(w)
	if q.Len() == 0 {
		delete(t.atGates, w.Key)
	}
}

// bySince is the order of the waits at a gate.
type bySince struct{}

func (bySince) place(w *Wait) *int { return &w.places[1] }
func (bySince) less(a, b *Wait) bool {
	return a.Task.Queued < b.Task.Queued || a.Task.Queued == b.Task.Queued && precedes(a, b)
}
