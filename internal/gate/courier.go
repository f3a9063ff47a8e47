package gate

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

const (
	// freshFor is how long a gate that was read is relied on for the store's time.
	freshFor = time.Second
	// auditInterval is the time between two looks for dead holders, and idleAuditInterval that while nobody waits.
	auditInterval, idleAuditInterval = 250 * time.Millisecond, 2 * time.Second
	// respite is how long a holder that seems dead is given to renew its lease, as it must after an outage.
	respite = time.Second
)

// A courier takes a desk's rounds to the store.
type courier struct {
	// saved is the gate as last read or written, and book is nil unless it is that gate's.
	saved checkpoint.Gate
	book  *book
	// The store read its clock for saved.Now between sent and heard.
	sent, heard time.Time
	// shared says that somebody else had written the gate when it was last read.
	shared bool

	audited time.Time
	// silent has, by lease, since when a holder has seemed dead.
	silent map[int64]time.Time
	// ended lists the holds whose leases have, until a round that takes them back is saved.
	ended []hold
}

// The store's time is rounded so that a start never seems longer ago than it was.

func (co *courier) now() instant { return instantOf(co.saved.Now.Add(time.Since(co.heard))) }
func (co *courier) stamp(at time.Time) instant {
	return instantOf(co.saved.Now.Add(at.Sub(co.sent) + time.Microsecond - 1))
}
func (co *courier) local(at instant) time.Time {
	return co.heard.Add(time.UnixMicro(int64(at)).Sub(co.saved.Now))
}

// play makes a round and saves it, or else returns [checkpoint.ErrStale] or the store's fault.
func (co *courier) play(ctx context.Context, store checkpoint.Gatekeeper, gate string, b *batch) (_ *round, err error) {
	defer func() {
		if err != nil {
			co.book = nil
		} else {
			co.ended = nil
		}
		if errors.Is(err, checkpoint.ErrUnavailable) {
			co.silent = nil
		}
	}()
	// A gate with no line, which nobody else is using, is most likely as it was. Saving will show.
	guessed := co.book != nil && !co.shared && !co.saved.Lined && len(b.claims) > 0 && time.Since(co.heard) < freshFor
	if !guessed {
		if err := co.read(ctx, store, gate); err != nil {
			return nil, err
		}
	}
	r, err := co.decide(ctx, store, b)
	if err != nil {
		return nil, err
	}
	changed := co.saved
	tickets := r.tickets()
	changed.Data = r.encode()
	if !guessed && len(tickets) == 0 && bytes.Equal(changed.Data, co.saved.Data) {
		return r, nil
	}
	if len(tickets) > 0 || co.saved.Lined {
		if proven, err := prove(ctx, store, b.claims); err != nil {
			return nil, err
		} else if !proven {
			co.book = nil
			return co.play(ctx, store, gate, b)
		}
	}
	if err := store.SaveGate(ctx, changed, tickets); err != nil {
		return nil, err
	}
	changed.Version, changed.Lined = changed.Version+1, changed.Lined || len(tickets) > 0
	co.saved = changed
	return r, nil
}

func (co *courier) read(ctx context.Context, store checkpoint.Gatekeeper, gate string) error {
	sent := time.Now()
	g, err := store.Gate(ctx, gate)
	if err != nil {
		return err
	}
	co.shared = g.Version != co.saved.Version
	if co.book == nil || co.shared {
		co.book, err = readBook(&g)
	}
	co.saved, co.sent, co.heard = g, sent, time.Now()
	return err
}

// decide moves the book by a batch.
func (co *courier) decide(ctx context.Context, store checkpoint.Gatekeeper, b *batch) (*round, error) {
	r := &round{book: co.book, line: newLine(ctx, store, &co.saved), lined: co.saved.Lined, claims: map[string]*claim{}}
	if err := co.audit(ctx, store, b); err != nil {
		return nil, err
	}
	r.now = co.now()
	if b.limits != nil {
		r.Limits = *b.limits
	}
	for _, c := range b.claims {
		if c.limits != nil {
			r.Limits = *c.limits
		}
		for _, at := range c.starts {
			r.addStarts(co.stamp(at), 1)
		}
		c.Permits, c.Unstarted, c.granted = c.Permits-c.granted, c.Unstarted-c.granted, 0 // this may be a second try
	}
	r.age(r.now)
	r.reclaim(co.ended)
	for _, o := range b.gone {
		if i := r.offerTo(o.Thread); i >= 0 && r.Offers[i].Until == o.Until { // or else the thread has been here since
			r.takeOffer(o.Thread)
			r.line.set(o.Thread, nil)
		}
	}
	for _, c := range b.claims {
		r.enter(c)
	}
	for _, thread := range b.declined {
		r.decline(thread)
	}
	r.lapse()
	r.admit()
	return r, r.line.err
}

// prove marks the claims that deal in tickets, and whose leases do not show as alive. It reports whether there
// were none. It comes after the gate is read, so any later holder's ticket makes the round stale.
func prove(ctx context.Context, store checkpoint.Gatekeeper, claims []*claim) (proven bool, err error) {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c *claim) bool {
		return c.unproven || c.Lease == 0 || c.waiter.Wants == 0 && !c.ticketed
	})
	holds := make([]hold, len(claims))
	for i, c := range claims {
		holds[i] = c.hold
	}
	leases, err := leasesOf(ctx, store, holds)
	for i := 0; err == nil && i < len(claims); i++ {
		claims[i].unproven = leases[i] != claims[i].Lease
	}
	return !slices.ContainsFunc(claims, func(c *claim) bool { return c.unproven }), err
}

// leasesOf returns the number of the living lease of each hold's thread, or zero.
func leasesOf(ctx context.Context, store checkpoint.Gatekeeper, holds []hold) ([]int64, error) {
	if len(holds) == 0 {
		return nil, nil
	}
	threads := make([]string, len(holds))
	for i, h := range holds {
		threads[i] = h.Thread
	}
	return store.Holders(ctx, threads)
}

// audit finds the holds whose leases have ended, if it is time to look.
func (co *courier) audit(ctx context.Context, store checkpoint.Gatekeeper, b *batch) error {
	interval := idleAuditInterval
	if co.saved.Lined {
		interval = auditInterval / 2
	}
	if !store.Durable() || time.Since(co.audited) < interval {
		return nil
	}
	co.audited = time.Now()
	holds := slices.DeleteFunc(slices.Clone(co.book.Holds), b.isLocal)
	leases, err := leasesOf(ctx, store, holds)
	if err != nil {
		return err
	}
	silent := map[int64]time.Time{}
	for i, h := range holds {
		since, known := co.silent[h.Lease]
		switch {
		case leases[i] == h.Lease:
		case leases[i] != 0:
			co.ended = append(co.ended, h)
		case !known:
			silent[h.Lease] = co.audited
		case time.Since(since) >= respite && fence(ctx, store, h.Thread):
			co.ended = append(co.ended, h)
		default:
			silent[h.Lease] = since
		}
	}
	co.silent = silent
	return nil
}
