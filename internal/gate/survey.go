package gate

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// A Survey is how a gate stands, for those who look on.
type Survey struct {
	Name string
	Limits
	// Starts counts those in the last Per, and Offered the permits that are set aside.
	Starts, Offered int
	Holders         []Holding
	// Waiting is in no particular order, and may have several for one tenant, priority and graph.
	Waiting []Waiting
}

// A Holding is the permits that a thread has.
type Holding struct {
	Thread, Graph, Tenant string
	Permits               int
}

// A Waiting is some threads that wait, with the one that is first among them.
type Waiting struct {
	Graph, Tenant     string
	Priority, Threads int
	First             string
	Since             time.Time
}

// surveyPage is how many tickets are read at once.
const surveyPage = 5000

// SurveyAll reads every gate and its whole line. It writes nothing.
func SurveyAll(ctx context.Context, store checkpoint.Gatekeeper) ([]Survey, error) {
	gates, err := store.Gates(ctx, false)
	surveys := make([]Survey, len(gates))
	for i := 0; err == nil && i < len(gates); i++ {
		if err = surveys[i].read(ctx, store, &gates[i]); err != nil {
			err = fmt.Errorf("gate %q: %w", gates[i].Name, err)
		}
	}
	return surveys, err
}

func (s *Survey) read(ctx context.Context, store checkpoint.Gatekeeper, g *checkpoint.Gate) error {
	b, err := readBook(g)
	if err != nil {
		return err
	}
	b.age(instantOf(g.Now))
	s.Name, s.Limits = g.Name, b.Limits
	for _, slot := range b.Starts {
		s.Starts += slot.Count
	}
	for _, o := range b.Offers {
		s.Offered += o.Permits
	}
	leases, err := leasesOf(ctx, store, b.Holds)
	if err != nil {
		return err
	}
	for i, h := range b.Holds {
		s.Starts += h.Unstarted
		if leases[i] == h.Lease { // the others' permits come back once they are wanted
			s.Holders = append(s.Holders, Holding{h.Thread, h.Graph, h.Tenant, h.Permits})
		}
	}
	// alike begins the places of the tickets that differ from the last one read only in their threads, and need no decoding.
	var alike string
	for from, more := "", g.Lined; more; {
		tickets, err := store.Line(ctx, g.Name, from, surveyPage)
		if err != nil {
			return err
		}
		for i := range tickets {
			if place := tickets[i].Place; len(place) > byParty && place[:byParty] == alike {
				s.Waiting[len(s.Waiting)-1].Threads++
				continue
			}
			w, err := readTicket(&tickets[i])
			if err != nil {
				return err
			}
			s.Waiting = append(s.Waiting, Waiting{w.Graph, w.Tenant, w.Priority, 1, w.Thread, time.UnixMicro(int64(w.Since)).UTC()})
			alike = w.place[:byParty]
			if strings.HasPrefix(w.Party, processParty) {
				alike = ""
			}
		}
		if more = len(tickets) == surveyPage; more {
			from = next(tickets[surveyPage-1].Place)
		}
	}
	return nil
}
