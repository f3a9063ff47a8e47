package gate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/takeln/takeln/checkpoint"
)

// A waiter is what a ticket says.
type waiter struct {
	Thread   string `json:"thread"`
	Graph    string `json:"graph"`
	Tenant   string `json:"tenant,omitzero"`
	Priority int    `json:"priority"`
	// Party is who is to come for the thread's permits: those who serve its graph and queue, or the process in which it waits.
	Party string `json:"party"`
	// Since is when its oldest wait began, and Wants counts its waits.
	Since instant `json:"since"`
	Wants int     `json:"wants"`

	place string
}

// processParty begins the party of the threads that wait in one process, whatever their graphs.
const processParty = "process "

func partyOf(graph, queue string) string { return strings.TrimSpace("graph " + graph + " " + queue) }

// A place is a priority, a lane, a party, a time and a thread. These are the lengths of the first
// one, two and three of those. A lane is a tenant's hash, so that no choice of name puts one first.
const (
	byPriority = 1
	byLane     = byPriority + 16
	byParty    = byLane + 16
)

func hash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:8])
}

func (w waiter) placed() *waiter {
	w.place = strconv.Itoa(w.Priority) + hash(w.Tenant) + hash(w.Party) + fmt.Sprintf("%016x", uint64(w.Since)) + w.Thread
	return &w
}

// beyond returns what comes after every place with one of the prefixes above.
func beyond(prefix string) string { return prefix + "~" }

// next returns the first text after a place.
func next(place string) string { return place + " " }

func (w *waiter) ticket() checkpoint.Ticket {
	data, _ := json.Marshal(w) // it has nothing that could fail
	return checkpoint.Ticket{Thread: w.Thread, Place: w.place, Data: data}
}

func readTicket(t *checkpoint.Ticket) (*waiter, error) {
	w := &waiter{place: t.Place}
	if err := json.Unmarshal(t.Data, w); err != nil || len(t.Place) < byParty {
		return nil, fmt.Errorf("the ticket of thread %q is damaged", t.Thread)
	}
	return w, nil
}

// pageSize is small, since a round seldom wants more than the first ticket of a lane.
const pageSize = 16

// A line is a gate's tickets as a round has changed them. It reads only those that it is asked for.
type line struct {
	ctx   context.Context
	store checkpoint.Gatekeeper
	gate  string
	// pages are in order of from.
	pages []page
	// changed has each thread's new ticket, or nil if it has none now. added has those tickets in order.
	changed map[string]*waiter
	added   []*waiter
	// err is the first failure to read. The line seems to end there.
	err error
}

// A page has every saved ticket from a place through its last, or through the end of the line.
type page struct {
	from    string
	tickets []checkpoint.Ticket
	ends    bool
	read    []*waiter
}

func newLine(ctx context.Context, store checkpoint.Gatekeeper, g *checkpoint.Gate) *line {
	l := &line{ctx: ctx, store: store, gate: g.Name, changed: map[string]*waiter{}}
	if !g.Lined {
		l.pages = []page{{ends: true}}
	}
	return l
}

func byPlace(w *waiter, place string) int { return strings.Compare(w.place, place) }

// set gives a thread a ticket, or with nil takes it away.
func (l *line) set(thread string, w *waiter) {
	if old := l.changed[thread]; old != nil {
		i, _ := slices.BinarySearchFunc(l.added, old.place, byPlace)
		l.added = slices.Delete(l.added, i, i+1)
	}
	l.changed[thread] = w
	if w != nil {
		i, _ := slices.BinarySearchFunc(l.added, w.place, byPlace)
		l.added = slices.Insert(l.added, i, w)
	}
}

// seek returns the first ticket from a place on, and before until. It is nil if there is none.
func (l *line) seek(from, until string) *waiter {
	var first *waiter
	if i, _ := slices.BinarySearchFunc(l.added, from, byPlace); i < len(l.added) && l.added[i].place < until {
		first, until = l.added[i], l.added[i].place
	}
	for w := l.saved(from); w != nil && w.place < until; w = l.saved(next(w.place)) {
		if _, changed := l.changed[w.Thread]; !changed {
			return w
		}
	}
	return first
}

// saved returns the first saved ticket from a place on, or nil.
func (l *line) saved(from string) *waiter {
	for l.err == nil {
		n, _ := slices.BinarySearchFunc(l.pages, next(from), func(p page, place string) int { return strings.Compare(p.from, place) })
		if n > 0 {
			p := &l.pages[n-1]
			i, _ := slices.BinarySearchFunc(p.tickets, from, func(t checkpoint.Ticket, place string) int { return strings.Compare(t.Place, place) })
			switch {
			case i < len(p.tickets):
				if p.read[i] == nil {
					p.read[i], l.err = readTicket(&p.tickets[i])
				}
				return p.read[i]
			case p.ends:
				return nil
			}
		}
		tickets, err := l.store.Line(l.ctx, l.gate, from, pageSize)
		l.pages = slices.Insert(l.pages, n, page{from, tickets, len(tickets) < pageSize, make([]*waiter, len(tickets))})
		l.err = cmp.Or(l.err, err)
	}
	return nil
}
