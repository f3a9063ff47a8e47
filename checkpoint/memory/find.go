package memory

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// List implements [checkpoint.Store].
func (s *Store) List(ctx context.Context, q checkpoint.Query) (checkpoint.Page, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.check(ctx); err != nil {
		return checkpoint.Page{}, err
	}
	return search.List(&s.catalog, &q)
}

// Due implements [checkpoint.Store].
func (s *Store) Due(ctx context.Context, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var agenda checkpoint.Agenda
	if err := s.check(ctx); err != nil {
		return agenda, err
	}
	var due []entry
	take := func(from *shelf, through int64) {
		n := 0
		for e := range from.up(search.Place{Time: math.MinInt64}) {
			if n++; n > limit || e.place.Time > through {
				break
			}
			due = append(due, e)
		}
	}
	for name, g := range s.catalog.graphs {
		if !slices.Contains(graphs, name) {
			continue
		}
		take(&g.ready, math.MaxInt64)
		take(&g.sleeping, search.Micros(now))
		for e := range g.sleeping.up(search.Place{Time: search.Micros(now) + 1}) {
			if wake := e.thread.head.WakeAt; agenda.NextWake.IsZero() || wake.Before(agenda.NextWake) {
				agenda.NextWake = wake
			}
			break
		}
	}
	slices.SortFunc(due, func(a, b entry) int { return a.place.Compare(b.place) })
	for _, e := range due[:min(len(due), max(limit, 0))] {
		agenda.Due = append(agenda.Due, e.thread.copyHead(time.Now()))
	}
	return agenda, nil
}

func (s *Store) check(ctx context.Context) error {
	if s.threads == nil {
		return contract.ErrClosed
	}
	return ctx.Err()
}

// Count implements [search.Catalog].
func (c *catalog) Count(s search.Scan, most int) (int, error) {
	n := 0
	for _, walk := range c.walks(s) {
		for range walk {
			if n++; n == most {
				return n, nil
			}
		}
	}
	return n, nil
}

// Find implements [search.Catalog].
func (c *catalog) Find(s search.Scan, limit int) ([]search.Hit, error) {
	var found []*thread
	for _, walk := range c.walks(s) {
		enough := len(found) + limit
		for e := range walk {
			t := e.thread
			if head := t.view(s.Now); s.From <= t.place.Time && t.place.Compare(s.Until) < 0 && s.Match(&head) {
				found = append(found, t)
			}
			if len(found) == enough && s.Kind.Ordered() {
				break
			}
		}
	}
	slices.SortFunc(found, func(a, b *thread) int { return b.place.Compare(a.place) })
	hits := make([]search.Hit, min(limit, len(found)))
	for i := range hits {
		hits[i] = search.Hit{Place: found[i].place, Head: found[i].copyHead(s.Now)}
	}
	return hits, nil
}

// walks returns a walk down each shelf that s covers.
func (c *catalog) walks(s search.Scan) []iter.Seq[entry] {
	var walks []iter.Seq[entry]
	switch s.Kind {
	case search.ByPeriod:
		walks = append(walks, c.periods.down(search.End, search.Period(s.After)))
	case search.ByWoken:
		walks = append(walks, c.mail.down(s.Until, s.From))
		for _, g := range c.graphs {
			walks = append(walks, g.sleeping.down(search.Place{Time: search.Micros(s.Now) + 1}, math.MinInt64))
		}
	case search.ByAsking:
		walks = append(walks, c.asking.down(s.Until, s.From))
	case search.ByField:
		if shelf := c.fields[field{s.Key, s.Index[s.Key]}]; shelf != nil {
			walks = append(walks, shelf.down(s.Until, s.From))
		}
	case search.ByStatus:
		for name, g := range c.graphs {
			if s.Graph == "" || s.Graph == name {
				for _, status := range s.Stored {
					walks = append(walks, g.status(status).down(s.Until, s.From))
				}
			}
		}
	}
	return walks
}
