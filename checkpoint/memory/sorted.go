package memory

import (
	"iter"
	"slices"
)

// An order gives elements their keys, and compares those.
type order[K, E any] interface {
	key(E) K
	compare(a, b K) int
}

// A sorted keeps elements in order of their keys. It is a slice cut
// into runs, so that a change in the middle moves few of them.
type sorted[K, E any, O order[K, E]] struct {
	order O
	runs  [][]E // none is empty, unless it is the only one
}

const maxRun = 256

func (s *sorted[K, E, O]) empty() bool { return len(s.runs) == 0 || len(s.runs[0]) == 0 }

func (s *sorted[K, E, O]) compare(e E, k K) int { return s.order.compare(s.order.key(e), k) }

// seek finds where k is or would go, if there is a run.
func (s *sorted[K, E, O]) seek(k K) (run, i int) {
	run = len(s.runs) - 1
	if last := s.runs[run]; len(last) == 0 || s.compare(last[len(last)-1], k) < 0 {
		return run, len(last)
	}
	run, _ = slices.BinarySearchFunc(s.runs, k, func(r []E, k K) int { return s.compare(r[len(r)-1], k) })
	i, _ = slices.BinarySearchFunc(s.runs[run], k, s.compare)
	return run, i
}

func (s *sorted[K, E, O]) add(e E) {
	if s.runs == nil {
		s.runs = make([][]E, 1)
	}
	run, i := s.seek(s.order.key(e))
	if i == maxRun {
		s.runs = append(s.runs, append(make([]E, 0, maxRun), e))
		return
	}
	r := slices.Insert(s.runs[run], i, e)
	if len(r) > maxRun {
		s.runs = slices.Insert(s.runs, run+1, slices.Clone(r[maxRun/2:]))
		r = slices.Clone(r[:maxRun/2])
	}
	s.runs[run] = r
}

// remove takes out the element at k, which must be there.
func (s *sorted[K, E, O]) remove(k K) {
	run, i := s.seek(k)
	s.runs[run] = slices.Delete(s.runs[run], i, i+1)
	if len(s.runs[run]) == 0 && len(s.runs) > 1 {
		s.runs = slices.Delete(s.runs, run, run+1)
	}
}

// before yields the elements that come before k, last first.
func (s *sorted[K, E, O]) before(k K) iter.Seq[E] {
	return func(yield func(E) bool) {
		if s.empty() {
			return
		}
		last, end := s.seek(k)
		for run := last; run >= 0; run-- {
			r := s.runs[run]
			if run == last {
				r = r[:end]
			}
			for _, e := range slices.Backward(r) {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// up yields the elements from k on.
func (s *sorted[K, E, O]) up(k K) iter.Seq[E] {
	return func(yield func(E) bool) {
		if s.empty() {
			return
		}
		first, start := s.seek(k)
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
