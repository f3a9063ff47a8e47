// Package search answers a [checkpoint.Query] from a store's indexes.
//
// Threads are listed in order of creation, which never changes, so paging
// neither skips nor repeats a thread that moves on meanwhile. Every index but
// two is in that order, and a page is read from whichever holds the fewest
// candidates.
//
// No index follows the time of a thread's last record, as each step would have
// to update it. Time is cut into periods instead. A thread that changed after T
// was either created in T's period or later, or else has outlived the period of
// its creation, and only those threads are indexed, by their latest period.
package search

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

// Period returns the start of the period, some eight seconds long, that holds a time.
func Period(micros int64) int64 { return micros &^ (1<<23 - 1) }

// A Kind is one of the indexes that a store keeps.
type Kind int

// The kinds of index.
const (
	// ByStatus holds every thread, under its graph and stored status.
	ByStatus Kind = iota
	// ByAsking holds the threads that have open questions.
	ByAsking
	// ByField holds threads under each key and value of their Index.
	ByField
	// ByTenant holds the threads that have a tenant, under that.
	ByTenant
	// ByPeriod holds the threads that have outlived their first period, in order of their latest.
	ByPeriod
	// ByWoken holds the threads that have messages, and the free ones whose WakeAt has passed.
	ByWoken
)

// Ordered reports whether the index is in order of creation.
func (k Kind) Ordered() bool { return k != ByPeriod && k != ByWoken }

// A Scan is one way to reach all the threads that pass a filter and were
// created within a span.
type Scan struct {
	*Filter
	Kind Kind
	// Key is the index field that [ByField] looks under.
	Key string
	// From is the first time of the span, and Until the first place beyond it.
	From  int64
	Until Place
}

// A Hit is a thread that a scan found.
type Hit struct {
	Place Place
	Head  checkpoint.Head
}

// A Catalog is a store's indexes.
type Catalog interface {
	// Count returns how many index entries s would visit, or most if that is less.
	Count(s Scan, most int) (int, error)
	// Find returns, in any order, hits that include the newest limit.
	Find(s Scan, limit int) ([]Hit, error)
}

// List returns the page that q asks for.
func List(c Catalog, q *checkpoint.Query) (checkpoint.Page, error) {
	var page checkpoint.Page
	limit := min(q.Limit, maxLimit)
	if limit < 0 {
		return page, fmt.Errorf("query has the negative limit %d", limit)
	} else if limit == 0 {
		limit = defaultLimit
	}
	until, err := parseCursor(q.Cursor)
	if err != nil {
		return page, err
	}
	if !q.CreatedBefore.IsZero() {
		until = earlier(until, Micros(q.CreatedBefore.Add(time.Microsecond-1)))
	}
	f := newFilter(q)
	if len(f.Stored) == 0 || f.Graph != "" && !contract.ValidGraph(f.Graph) {
		return page, nil
	}

	// One hit more than the page tells whether another page follows.
	var hits []Hit
	for _, part := range f.parts() {
		found, err := newest(c, part, until, limit+1)
		if err != nil {
			return page, err
		}
		hits = append(hits, found...)
	}
	// A thread that has moved on meanwhile may be in both parts.
	slices.SortFunc(hits, newestFirst)
	hits = slices.CompactFunc(hits, func(a, b Hit) bool { return a.Place == b.Place })
	if len(hits) > limit {
		hits = hits[:limit]
		page.Next = hits[limit-1].Place.cursor()
	}
	for i := range hits {
		// A database finds index fields and tenants by their hashes, which is not proof.
		if f.Match(&hits[i].Head) {
			page.Heads = append(page.Heads, hits[i].Head)
		}
	}
	return page, nil
}

// newest returns the last limit threads created before until that pass f.
func newest(c Catalog, f *Filter, until Place, limit int) ([]Hit, error) {
	recent := Scan{Filter: f, From: Period(f.After), Until: earlier(until, f.Before)}
	hits, err := find(c, ways(recent), limit)
	if err != nil || len(hits) == limit || f.After == math.MinInt64 {
		return hits, err
	}
	older := Scan{Filter: f, From: math.MinInt64, Until: earlier(recent.Until, recent.From), Kind: ByPeriod}
	more, err := find(c, append(ways(older), older), limit-len(hits))
	return append(hits, more...), err
}

func newestFirst(a, b Hit) int { return b.Place.Compare(a.Place) }

func earlier(p Place, micros int64) Place {
	if micros <= p.Time {
		return Place{micros, math.MinInt64}
	}
	return p
}

// ways lists scans that cover s. The first is the one to take if all are long.
func ways(s Scan) []Scan {
	var scans []Scan
	add := func(kind Kind, key string) {
		s.Kind, s.Key = kind, key
		scans = append(scans, s)
	}
	if s.rare {
		add(ByWoken, "")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Index)) {
		add(ByField, key)
	}
	if s.Tenant != "" {
		add(ByTenant, "")
	}
	if s.Asking {
		add(ByAsking, "")
	}
	if len(scans) == 0 || s.Graph != "" || len(s.Stored) < len(contract.Statuses) {
		add(ByStatus, "")
	}
	if s.woken && !s.rare {
		add(ByWoken, "")
	}
	return scans
}

func find(c Catalog, scans []Scan, limit int) ([]Hit, error) {
	s, err := shortest(c, scans)
	if err != nil {
		return nil, err
	}
	hits, err := c.Find(s, limit)
	slices.SortFunc(hits, newestFirst)
	return hits[:min(limit, len(hits))], err
}

// shortest counts only so far, so that choosing never costs more than a long
// scan would. When every scan is long, any ordered one should soon fill a page.
func shortest(c Catalog, scans []Scan) (Scan, error) {
	if len(scans) > 1 {
		for _, most := range []int{512, 16384} {
			for _, s := range scans {
				if n, err := c.Count(s, most); err != nil || n < most {
					return s, err
				}
			}
		}
	}
	return scans[0], nil
}
