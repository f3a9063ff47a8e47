package memory

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/fair"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// Due implements [checkpoint.Store].
func (s *Store) Due(ctx context.Context, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.check(ctx); err != nil {
		return checkpoint.Agenda{}, err
	}
	due, nextWake, err := s.catalog.round(graphs, now).Oldest(max(limit, 0))
	return fair.Agenda(due, nextWake), err
}

// DueInTurn implements [checkpoint.Sharer].
func (s *Store) DueInTurn(ctx context.Context, r checkpoint.Round) (checkpoint.Agenda, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.check(ctx); err != nil {
		return checkpoint.Agenda{}, "", err
	}
	return fair.Due(s.catalog.round(r.Graphs, r.Now), &r)
}

// A shareShelf keeps threads in order of their shares' keys, and then of a place.
type shareShelf struct {
	sorted[sharePlace, entry, byShare]
}

type sharePlace struct {
	key   fair.Key
	place search.Place
}

type byShare struct{}

var _ order[sharePlace, entry] = byShare{}

func (byShare) key(e entry) sharePlace { return sharePlace{e.thread.share, e.place} }

func (byShare) compare(a, b sharePlace) int {
	if a.key != b.key {
		return cmp.Compare(a.key, b.key)
	}
	return a.place.Compare(b.place)
}

var earliest = search.Place{Time: math.MinInt64}

// A round is the [fair.Catalog] of one call.
type round struct {
	catalog *catalog
	graphs  []*graphShelves
	now     int64
	leftOut map[string]bool
}

func (r *round) LeaveOut(threads []string) {
	if r.leftOut == nil && len(threads) > 0 {
		r.leftOut = make(map[string]bool, len(threads))
	}
	for _, thread := range threads {
		r.leftOut[thread] = true
	}
}

func (c *catalog) round(graphs []string, now time.Time) *round {
	r := &round{catalog: c, now: search.Micros(now)}
	for name, g := range c.graphs {
		if slices.Contains(graphs, name) {
			r.graphs = append(r.graphs, g)
		}
	}
	return r
}

func (r *round) isDue(t *thread) bool { return t.ready() || search.Micros(t.head.WakeAt) <= r.now }

// take appends the first limit entries that are not left out, and stops at one that fails the condition.
func (r *round) take(to []entry, from iter.Seq[entry], limit int, while func(entry) bool) []entry {
	for e := range from {
		if limit == 0 || !while(e) {
			break
		}
		if !r.leftOut[e.thread.head.Thread] {
			to, limit = append(to, e), limit-1
		}
	}
	return to
}

func entries(found []entry) []fair.Entry {
	now, all := time.Now(), make([]fair.Entry, len(found))
	for i, e := range found {
		all[i] = fair.Entry{Key: e.thread.share, Place: e.place, Head: e.thread.copyHead(now)}
	}
	return all
}

func (r *round) Oldest(limit int) (_ []fair.Entry, nextWake time.Time, _ error) {
	var due []entry
	for _, g := range r.graphs {
		for _, s := range []*shelf{&g.ready, &g.sleeping, &g.gathered} {
			due = r.take(due, s.up(earliest), limit, func(e entry) bool { return r.isDue(e.thread) })
		}
		for _, s := range []*shelf{&g.sleeping, &g.gathered} {
			for e := range s.up(search.Place{Time: r.now + 1}) {
				if wake := e.thread.head.WakeAt; nextWake.IsZero() || wake.Before(nextWake) {
					nextWake = wake
				}
				break
			}
		}
	}
	slices.SortFunc(due, func(a, b entry) int { return a.place.Compare(b.place) })
	return entries(due[:min(len(due), limit)]), nextWake, nil
}

func (r *round) Gather(force bool) (mixed bool, err error) {
	mixed = slices.ContainsFunc(r.graphs, func(g *graphShelves) bool { return g.shared })
	if !mixed && !force {
		return false, nil
	}
	for _, g := range r.graphs {
		for _, e := range r.take(nil, g.sleeping.up(earliest), math.MaxInt, func(e entry) bool { return r.isDue(e.thread) }) {
			e.thread.gathered = true
			r.catalog.file(e.thread)
		}
	}
	return mixed, nil
}

// waiting yields a graph's threads that are due, from a key on.
func (r *round) waiting(g *graphShelves, from fair.Key) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for e := range g.shares.up(sharePlace{from, earliest}) {
			if r.isDue(e.thread) && !yield(e) {
				return
			}
		}
	}
}

func (r *round) Keys(from, through fair.Key, limit int) ([]fair.Key, error) {
	var keys []fair.Key
	for _, g := range r.graphs {
		for n, next := 0, from; n < limit; n++ {
			first := r.take(nil, r.waiting(g, next), 1, func(e entry) bool { return e.thread.share <= through })
			if len(first) == 0 {
				break
			}
			keys, next = append(keys, first[0].thread.share), first[0].thread.share+1
		}
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	return keys[:min(len(keys), limit)], nil
}

func (r *round) Fronts(keys []fair.Key, depth int) ([]fair.Entry, error) {
	var fronts []entry
	for _, g := range r.graphs {
		for _, key := range keys {
			fronts = r.take(fronts, r.waiting(g, key), depth, func(e entry) bool { return e.thread.share == key })
		}
	}
	return entries(fronts), nil
}
