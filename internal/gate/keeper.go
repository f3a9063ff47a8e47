package gate

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

const (
	// tendInterval is how often Tend looks for gates that have a line.
	tendInterval = 500 * time.Millisecond
	// upholdInterval is how often Uphold looks at the gates' limits.
	upholdInterval = 10 * time.Second
)

// A Keeper makes the rounds for some of a process's threads. Keepers know of each other only through the store.
type Keeper struct {
	store checkpoint.Gatekeeper
	// party is that of the threads that wait in this process.
	party string

	// mu guards the desks and their seats too.
	mu    sync.Mutex
	desks map[string]*desk
	// tenders counts the calls of Tend.
	tenders int
}

// NewKeeper returns a keeper of the gates in a store.
func NewKeeper(store checkpoint.Gatekeeper) *Keeper {
	return &Keeper{store: store, party: processParty + rand.Text(), desks: map[string]*desk{}}
}

func (k *Keeper) desk(gate string) *desk {
	if k.desks[gate] == nil {
		k.desks[gate] = &desk{keeper: k, name: gate, seats: map[string]*Seat{}, flushed: map[*Seat]bool{}}
	}
	return k.desks[gate]
}

// Seat gives a holder a seat at a gate, which it must leave or abandon.
func (k *Keeper) Seat(gate string, h Holder) *Seat {
	if h.Lease == 0 { // threads that are not saved may share an id
		h.Thread += " " + rand.Text()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	s := &Seat{desk: k.desk(gate), holder: h, ticketed: h.Waited, dirty: h.Waited}
	s.desk.seats[h.Thread] = s
	return s
}

// Tend keeps every line in the store moving until ctx ends. Whoever frees a permit passes it
// on, but nobody does when a rate opens, an offer lapses or a holder dies.
func (k *Keeper) Tend(ctx context.Context) {
	count := func(n int) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.tenders += n
	}
	count(1)
	defer count(-1)
	ticker := time.NewTicker(tendInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		gates, _ := k.store.Gates(ctx, true) // those who look for due threads report the store's faults
		k.mu.Lock()
		for _, g := range gates {
			k.desk(g.Name).look()
		}
		k.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// Uphold gives the named gates their limits while they have lines, until ctx ends. Threads
// that are parked do not ask, so nothing else would end the limits of an earlier release.
func (k *Keeper) Uphold(ctx context.Context, gates map[string]*Limits) {
	ticker := time.NewTicker(upholdInterval)
	defer ticker.Stop()
	for len(gates) > 0 && ctx.Err() == nil {
		for name, limits := range gates {
			k.uphold(ctx, name, limits)
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// Open is [Keeper.Uphold] for a gate with no limits, which is known only as attempts pass it. It does not wait.
func (k *Keeper) Open(name string, limits *Limits) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if d := k.desk(name); time.Since(d.opened) >= upholdInterval {
		d.opened = time.Now()
		go k.uphold(context.Background(), name, limits)
	}
}

// uphold asks for a round that declares limits, if the gate is known to have a line, and others.
func (k *Keeper) uphold(ctx context.Context, name string, limits *Limits) {
	g, err := k.store.Gate(ctx, name)
	if err != nil || !g.Lined {
		return
	}
	if b, err := readBook(&g); err == nil && b.Limits != *limits {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.desk(name).limits = limits
		k.desk(name).look()
	}
}

// Decline passes on any permits that are set aside for a thread, which this process
// cannot run. It does not wait for that. If it fails, the offers lapse in their own time.
func (k *Keeper) Decline(ctx context.Context, thread string) {
	head, err := k.store.Head(ctx, thread)
	if err != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range head.Gates {
		d := k.desk(name)
		d.declined = append(d.declined, thread)
		d.look()
	}
}
