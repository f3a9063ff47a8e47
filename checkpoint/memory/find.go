package memory

import (
	"context"
	"iter"
	"math"
	"slices"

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
			until := search.Place{Time: search.Micros(s.Now) + 1}
			walks = append(walks, g.sleeping.down(until, math.MinInt64), g.gathered.down(until, math.MinInt64))
		}
	case search.ByAsking:
		walks = append(walks, c.asking.down(s.Until, s.From))
	case search.ByField:
		if shelf := c.fields[field{s.Key, s.Index[s.Key]}]; shelf != nil {
			walks = append(walks, shelf.down(s.Until, s.From))
		}
	case search.ByTenant:
		if shelf := c.tenants[s.Tenant]; shelf != nil {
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
