package memory

import (
	"iter"
	"slices"

	"github.com/takeln/takeln/checkpoint/internal/search"
)

// A shelf keeps threads in order of a place. It is a sorted slice cut into
// runs, so that a change in the middle moves few entries.
type shelf struct {
	runs [][]entry // none is empty, unless it is the only one
}

type entry struct {
	place  search.Place
	thread *thread
}

const maxRun = 256

func (s *shelf) empty() bool { return len(s.runs) == 0 || len(s.runs[0]) == 0 }

// seek finds where p is or would go, on a shelf that has a run.
func (s *shelf) seek(p search.Place) (run, i int) {
	run = len(s.runs) - 1
	if last := s.runs[run]; len(last) == 0 || last[len(last)-1].place.Compare(p) < 0 {
		return run, len(last)
	}
	run, _ = slices.BinarySearchFunc(s.runs, p, func(r []entry, p search.Place) int { return r[len(r)-1].place.Compare(p) })
	i, _ = slices.BinarySearchFunc(s.runs[run], p, func(e entry, p search.Place) int { return e.place.Compare(p) })
	return run, i
}

func (s *shelf) add(p search.Place, t *thread) {
	if s.runs == nil {
		s.runs = make([][]entry, 1)
	}
	run, i := s.seek(p)
	if i == maxRun {
		s.runs = append(s.runs, append(make([]entry, 0, maxRun), entry{p, t}))
		return
	}
	r := slices.Insert(s.runs[run], i, entry{p, t})
	if len(r) > maxRun {
		s.runs = slices.Insert(s.runs, run+1, slices.Clone(r[maxRun/2:]))
		r = slices.Clone(r[:maxRun/2])
	}
	s.runs[run] = r
}

// remove takes out the entry at p, which must be there.
func (s *shelf) remove(p search.Place) {
	run, i := s.seek(p)
	s.runs[run] = slices.Delete(s.runs[run], i, i+1)
	if len(s.runs[run]) == 0 && len(s.runs) > 1 {
		s.runs = slices.Delete(s.runs, run, run+1)
	}
}

// down yields the entries before until whose time is at least from, latest first.
func (s *shelf) down(until search.Place, from int64) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		if s.empty() {
			return
		}
		last, end := s.seek(until)
		for run := last; run >= 0; run-- {
			r := s.runs[run]
			if run == last {
				r = r[:end]
			}
			for _, e := range slices.Backward(r) {
				if e.place.Time < from || !yield(e) {
					return
				}
			}
		}
	}
}

// up yields the entries from p on, earliest first.
func (s *shelf) up(p search.Place) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		if s.empty() {
			return
		}
		first, start := s.seek(p)
		for _, r := range s.runs[first:] {
			for _, e := range r[start:] {
				if !yield(e) {
					return
				}
			}
			start = 0
		}
	}
}
