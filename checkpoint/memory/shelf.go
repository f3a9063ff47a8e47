package memory

import (
	"iter"

	"github.com/takeln/takeln/checkpoint/internal/search"
)

// A shelf keeps threads in order of a place.
type shelf struct {
	sorted[search.Place, entry, byPlace]
}

type entry struct {
	place  search.Place
	thread *thread
}

type byPlace struct{}

var _ order[search.Place, entry] = byPlace{}

func (byPlace) key(e entry) search.Place      { return e.place }
func (byPlace) compare(a, b search.Place) int { return a.Compare(b) }

// down yields the entries before until whose time is at least from, latest first.
func (s *shelf) down(until search.Place, from int64) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for e := range s.before(until) {
			if e.place.Time < from || !yield(e) {
				return
			}
		}
	}
}

// A labelled has a shelf, in order of creation, for each label that some thread has.
type labelled[L comparable] map[L]*shelf

func (l labelled[L]) add(label L, t *thread) {
	if l[label] == nil {
		l[label] = new(shelf)
	}
	l[label].add(entry{t.place, t})
}

func (l labelled[L]) remove(label L, t *thread) {
	l[label].remove(t.place)
	if l[label].empty() {
		delete(l, label)
	}
}
