package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/gate"
	"github.com/takeln/takeln/internal/thread"
)

// A Gate is who has a gate's permits, and who waits for one.
type Gate struct {
	Name string `json:"name"`
	// The limits are those that were last given.
	Concurrent int     `json:"concurrent,omitempty"`
	PerTenant  int     `json:"perTenant,omitempty"`
	Rate       int     `json:"rate,omitempty"`
	Per        Seconds `json:"per,omitempty"`

	// Running and Starts, which is of those in the last Per, are counted only while a limit needs them.
	// Offered counts the permits that are set aside for threads on their way.
	Running int `json:"running"`
	Starts  int `json:"starts"`
	Offered int `json:"offered"`
	// Waiting counts threads. Lines has the longest first.
	Waiting int          `json:"waiting"`
	Lines   []GateLine   `json:"lines,omitempty"`
	Holders []GateHolder `json:"holders,omitempty"`
}

// A GateLine is the threads of one tenant, priority and graph that wait at a gate.
type GateLine struct {
	Tenant   string `json:"tenant,omitempty"`
	Priority int    `json:"priority"`
	Graph    string `json:"graph"`
	Threads  int    `json:"threads"`
	// First has waited longest, and Since says how long.
	First string    `json:"first"`
	Since time.Time `json:"since"`
}

// A GateHolder is a thread that has permits.
type GateHolder struct {
	Thread  string `json:"thread"`
	Graph   string `json:"graph"`
	Tenant  string `json:"tenant,omitempty"`
	Permits int    `json:"permits"`
}

// Gates returns the gates in order of name. A store that is confined to a graph has only
// those at which its threads run or wait, and names no other graph's threads or tenants.
func (s Store) Gates(ctx context.Context) ([]Gate, error) {
	gates := []Gate{}
	keeper, keeps := s.Threads.Backend.(checkpoint.Gatekeeper)
	if !keeps {
		return gates, nil
	}
	surveys, err := gate.SurveyAll(ctx, keeper)
	if err != nil {
		return nil, fmt.Errorf("%w: reading the gates: %w", thread.ErrCheckpoint, err)
	}
	for i := range surveys {
		if g := newGate(&surveys[i], s.Threads.Graph); s.Threads.Graph == "" || len(g.Lines)+len(g.Holders) > 0 {
			gates = append(gates, g)
		}
	}
	return gates, nil
}

func newGate(s *gate.Survey, only string) Gate {
	g := Gate{Name: s.Name, Concurrent: s.Concurrent, PerTenant: s.PerTenant, Rate: s.Rate, Starts: s.Starts, Offered: s.Offered}
	if s.Rate > 0 {
		g.Per = Seconds(s.Per.Seconds())
	}
	for _, h := range s.Holders {
		g.Running += h.Permits
		if h.Permits > 0 && (only == "" || h.Graph == only) {
			g.Holders = append(g.Holders, GateHolder(h))
		}
	}
	places := map[GateLine]int{}
	for _, w := range s.Waiting {
		g.Waiting += w.Threads
		if only != "" && w.Graph != only {
			continue
		}
		key := GateLine{Tenant: w.Tenant, Priority: w.Priority, Graph: w.Graph}
		if _, known := places[key]; !known {
			places[key], g.Lines = len(g.Lines), append(g.Lines, key)
		}
		line := &g.Lines[places[key]]
		if line.Threads == 0 || w.Since.Before(line.Since) {
			line.First, line.Since = w.First, w.Since
		}
		line.Threads += w.Threads
	}
	slices.SortFunc(g.Lines, func(a, b GateLine) int {
		return cmp.Or(cmp.Compare(b.Threads, a.Threads), a.Since.Compare(b.Since), cmp.Compare(a.First, b.First))
	})
	return g
}

// Use says how much of each limit is in use.
func (g *Gate) Use() string {
	var parts []string
	if g.Concurrent > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d running", g.Running, g.Concurrent))
	} else if g.PerTenant > 0 {
		parts = append(parts, fmt.Sprintf("%d running", g.Running))
	}
	if g.PerTenant > 0 {
		parts = append(parts, fmt.Sprintf("at most %d for a tenant", g.PerTenant))
	}
	if g.Rate > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s in the last %v", g.Starts, Count(g.Rate, "start"), g.Per))
	}
	if g.Offered > 0 {
		parts = append(parts, fmt.Sprintf("%d set aside", g.Offered))
	}
	return cmp.Or(strings.Join(parts, ", "), "no limit")
}
