package storetest

import (
	"strconv"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// Tenants makes n threads of each sort that could slow a round or a listing by tenant: one tenant's
// backlog, queued and overdue, a backlog with no tenant, tenants with one due thread, and
// tenants that sleep. It then offers each read that must stay quick among them.
func Tenants(t testing.TB, s checkpoint.Store, n int, offer Offer) {
	now := dawn.Add(time.Hour)
	Parallel(t, 256, 5*n, func(i int) error {
		c := Last(1, checkpoint.Queued)
		c.Summary.Tenant = strconv.Itoa(i)
		switch i / n {
		case 0:
			c.Summary.Tenant = "big"
		case 1:
			c.Summary.Tenant, c.Summary.Status, c.Summary.WakeAt = "big", checkpoint.Yielded, dawn
		case 2:
			c.Summary.Tenant = ""
		case 3:
			c.Summary.Status, c.Summary.WakeAt = checkpoint.Yielded, now.Add(time.Hour)
		}
		c.Summary.UpdatedAt = dawn.Add(time.Duration(i) * time.Microsecond)
		return Err(s.Create(t.Context(), strconv.Itoa(i), Graph, c, new(Holder)))
	})

	r := checkpoint.Round{Graphs: []string{Graph, "rare.Graph"}, Now: now, Limit: 16, Except: []string{"0", "1"}}
	round := func(t testing.TB) {
		agenda, cursor, err := s.(checkpoint.Sharer).DueInTurn(t.Context(), r)
		tenants := map[string]bool{}
		for _, head := range agenda.Due {
			tenants[head.Tenant] = true
		}
		if OK(t, err); len(tenants) != r.Limit {
			t.Fatalf("a round of %d has %d tenants", r.Limit, len(tenants))
		}
		r.Cursor = cursor
	}
	round(t) // which gathers the overdue
	offer("DueInTurn", round)
	for name, c := range map[string]struct {
		checkpoint.Query
		want int
	}{
		"List/small-tenant":       {checkpoint.Query{Tenant: strconv.Itoa(4 * n)}, 1},
		"List/small-tenant+graph": {checkpoint.Query{Tenant: strconv.Itoa(4 * n), Graph: Graph}, 1},
		"List/big-tenant":         {checkpoint.Query{Tenant: "big"}, 100},
		"List/big-tenant+failed":  {checkpoint.Query{Tenant: "big", Statuses: []checkpoint.Status{checkpoint.Failed}}, 0},
	} {
		offer(name, func(t testing.TB) {
			page, err := s.List(t.Context(), c.Query)
			if OK(t, err); len(page.Heads) != c.want {
				t.Fatalf("%s: got %d threads, want %d", name, len(page.Heads), c.want)
			}
		})
	}
}
