package memory

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

type gate struct {
	version int64
	data    []byte
	line    line
	// places has that of each thread's ticket.
	places map[string]string
}

func (g *gate) view(name string) checkpoint.Gate {
	view := checkpoint.Gate{Name: name, Now: time.Now().UTC()}
	if g != nil {
		view.Version, view.Data, view.Lined = g.version, g.data, len(g.places) > 0
	}
	return view
}

// Gate implements [checkpoint.Gatekeeper].
func (s *Store) Gate(ctx context.Context, name string) (checkpoint.Gate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkGate(ctx, name); err != nil {
		return checkpoint.Gate{}, err
	}
	return s.gates[name].view(name), nil
}

// Gates implements [checkpoint.Gatekeeper].
func (s *Store) Gates(ctx context.Context, onlyLined bool) ([]checkpoint.Gate, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.check(ctx); err != nil {
		return nil, err
	}
	var gates []checkpoint.Gate
	for _, name := range slices.Sorted(maps.Keys(s.gates)) {
		if view := s.gates[name].view(name); view.Lined || !onlyLined {
			gates = append(gates, view)
		}
	}
	return gates, nil
}

// Line implements [checkpoint.Gatekeeper].
func (s *Store) Line(ctx context.Context, name, from string, limit int) ([]checkpoint.Ticket, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkGate(ctx, name); err != nil || s.gates[name] == nil {
		return nil, err
	}
	var tickets []checkpoint.Ticket
	for t := range s.gates[name].line.up(from) {
		if len(tickets) >= limit {
			break
		}
		tickets = append(tickets, t)
	}
	return tickets, nil
}

// SaveGate implements [checkpoint.Gatekeeper].
func (s *Store) SaveGate(ctx context.Context, saved checkpoint.Gate, tickets []checkpoint.Ticket) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkGate(ctx, saved.Name); err != nil {
		return err
	}
	g := s.gates[saved.Name]
	if g == nil {
		g = &gate{places: map[string]string{}}
	}
	if g.version != saved.Version {
		return checkpoint.ErrStale
	}
	s.gates[saved.Name], g.version, g.data = g, g.version+1, bytes.Clone(saved.Data)
	for _, t := range tickets {
		if place, has := g.places[t.Thread]; has {
			g.line.remove(place)
			delete(g.places, t.Thread)
		}
		if t.Place != "" {
			t.Data, g.places[t.Thread] = bytes.Clone(t.Data), t.Place
			g.line.add(t)
		}
	}
	return nil
}

// Holders implements [checkpoint.Gatekeeper].
func (s *Store) Holders(ctx context.Context, threads []string) ([]int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	numbers := make([]int64, len(threads))
	for i, id := range threads {
		if t := s.threads[id]; t != nil && t.lease != nil {
			numbers[i] = t.lease.number
		}
	}
	return numbers, s.check(ctx)
}

func (s *Store) checkGate(ctx context.Context, name string) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	return contract.GateCall(ctx, name)
}

var _ checkpoint.Numbered = (*lease)(nil)

func (l *lease) Number() int64 { return l.number }

// A line keeps tickets in order of their places.
type line = sorted[string, checkpoint.Ticket, byTicket]

type byTicket struct{}

func (byTicket) key(t checkpoint.Ticket) string { return t.Place }
func (byTicket) compare(a, b string) int        { return strings.Compare(a, b) }
