package gate

import (
	"cmp"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// A claim is all that a thread's holder has and wants at a gate. It replaces the one before.
type claim struct {
	hold
	waiter waiter
	// limits is nil unless the holder declares them.
	limits *Limits
	starts []time.Time
	// ticketed says that the thread may have a ticket, and returned that it has been taken up again while it had.
	ticketed, returned bool

	// The round sets the rest. unproven says that the lease may have ended, and another
	// holder have the thread's ticket. Such a claim only gives permits back.
	unproven bool
	granted  int
	// late says that the thread is of an absent party, so that no permit may have been set aside for it.
	late bool
}

// A round is one change to a gate.
type round struct {
	*book
	line *line
	now  instant
	// lined says that the gate had tickets before.
	lined  bool
	claims map[string]*claim
	tally  tally
	// summoned lists the offers that are new, or have lapsed.
	summoned []offer
}

// enter writes a claim in, and grants it the permits that were set aside for it.
func (r *round) enter(c *claim) {
	r.setHold(c.hold)
	if c.unproven {
		return
	}
	thread := c.Thread
	r.claims[thread] = c
	o, offered := r.takeOffer(thread)
	if offered {
		c.late, c.ticketed, r.tally = r.came(o.Party), true, r.book.tally()
	} else if c.returned {
		c.late = r.came(c.waiter.Party)
	}
	// The limits may have been lowered since the offer.
	for c.granted < min(o.Permits, c.waiter.Wants) && r.tally.hasRoom(r.Limits) && r.tally.hasRoomFor(c.Tenant, r.Limits) {
		r.grant(c)
	}
	if c.granted < c.waiter.Wants {
		r.line.set(thread, c.waiter.placed())
	} else {
		r.line.set(thread, nil)
	}
}

func (r *round) grant(c *claim) {
	c.granted, c.Permits, c.Unstarted = c.granted+1, c.Permits+1, c.Unstarted+1
	r.setHold(c.hold)
	r.tally.add(c.Tenant, 1)
}

// decline has a thread's offer lapse in this round. That is not held against its party, which has come.
func (r *round) decline(thread string) {
	if i := r.offerTo(thread); i >= 0 && !r.Offers[i].Lapsed {
		r.Offers[i].Until, r.Offers[i].Lapsed = r.now, true
	}
}

// lapse takes back the permits that nobody has come for. The summons is sent again, in case that was why.
func (r *round) lapse() {
	for i := range r.Offers {
		o := &r.Offers[i]
		if o.Until > r.now {
			continue
		}
		if !o.Lapsed {
			r.missed(o.Party, r.now)
		}
		o.Permits, o.Until, o.Lapsed = 0, r.now.add(offerPatience), true
		r.summoned = append(r.summoned, *o)
	}
}

// reclaim takes back what was held under leases that have ended.
func (r *round) reclaim(ended []hold) {
	for _, h := range ended {
		i := slices.IndexFunc(r.Holds, func(other hold) bool { return other.Lease == h.Lease && other.Thread == h.Thread })
		if i >= 0 {
			r.addStarts(r.now, r.Holds[i].Unstarted)
			r.Holds = slices.Delete(r.Holds, i, i+1)
		}
	}
}

// admit gives out permits until there is no room, or nobody who can use it.
func (r *round) admit() {
	for r.tally = r.book.tally(); r.tally.hasRoom(r.Limits); {
		w := r.pick()
		if w == nil {
			return
		}
		r.Turns[w.place[:byPriority]] = w.place[byPriority:byLane]
		if c := r.claims[w.Thread]; c != nil {
			r.grant(c)
			if c.granted == w.Wants {
				r.line.set(w.Thread, nil)
			}
			continue
		}
		r.offer(w)
	}
}

// offer sets one more permit aside for a thread, unless its party is absent.
func (r *round) offer(w *waiter) {
	i := r.offerTo(w.Thread)
	isNew := i < 0
	if isNew {
		i, r.Offers = len(r.Offers), append(r.Offers, offer{waiter: *w, Until: r.now.add(offerPatience)})
	}
	r.tally.parties[w.Party]++
	if _, absent := r.Absences[w.Party]; !absent {
		r.Offers[i].Permits++
		r.tally.add(w.Tenant, 1)
	}
	if isNew {
		r.summoned = append(r.summoned, r.Offers[i])
	}
}

// pick returns the ticket whose turn it is, or nil: that of the first priority, the next lane, and the oldest wait.
func (r *round) pick() *waiter {
	const end = "~"
	for first := r.line.seek("", end); first != nil; first = r.line.seek(beyond(first.place[:byPriority]), end) {
		priority := first.place[:byPriority]
		turn := beyond(priority + r.Turns[priority])
		if w := r.pickBetween(turn, beyond(priority)); w != nil {
			return w
		}
		if w := r.pickBetween(priority, turn); w != nil {
			return w
		}
	}
	return nil
}

func (r *round) pickBetween(from, until string) *waiter {
	for first := r.line.seek(from, until); first != nil; first = r.line.seek(beyond(first.place[:byLane]), until) {
		if !r.tally.hasRoomFor(first.Tenant, r.Limits) {
			continue
		}
		var oldest *waiter
		for end := beyond(first.place[:byLane]); ; {
			if w := r.pickInParty(first); w != nil && (oldest == nil || w.Since < oldest.Since) {
				oldest = w
			}
			following := r.line.seek(beyond(first.place[:byParty]), end)
			if following == nil {
				break
			}
			first = following
		}
		if oldest != nil {
			return oldest
		}
	}
	return nil
}

// pickInParty returns the first ticket from first on, in its lane and party, that can be given another permit.
func (r *round) pickInParty(first *waiter) *waiter {
	prefix := first.place[:byParty]
	if !r.mayOffer(first.Party) { // those that are in the round need no offer
		i, _ := slices.BinarySearchFunc(r.line.added, prefix, byPlace)
		for _, w := range r.line.added[i:] {
			if w.place < beyond(prefix) && r.claims[w.Thread] != nil {
				return w
			}
		}
		return nil
	}
	_, absent := r.Absences[first.Party]
	for w := first; w != nil; w = r.line.seek(next(w.place), beyond(prefix)) {
		if i := r.offerTo(w.Thread); i < 0 || !absent && !r.Offers[i].Lapsed && r.Offers[i].Permits < w.Wants {
			return w
		}
	}
	return nil
}

func (r *round) mayOffer(party string) bool {
	return r.tally.parties[party] < cmp.Or(r.Absences[party].Misses, mostOffers)
}

// tickets returns the changes to the saved line.
func (r *round) tickets() (tickets []checkpoint.Ticket) {
	for thread, w := range r.line.changed {
		c := r.claims[thread]
		switch {
		case w == nil && r.lined && (c == nil || c.ticketed):
			tickets = append(tickets, checkpoint.Ticket{Thread: thread})
		case w != nil && c != nil:
			w.Wants -= c.granted
			fallthrough
		case w != nil:
			tickets = append(tickets, w.ticket())
		}
	}
	return tickets
}

// opening returns when the rate next lets an attempt start, or zero if that is not what holds the line up.
func (r *round) opening() instant {
	if under(r.tally.starts, r.Rate) || len(r.Starts) == 0 {
		return 0
	}
	return r.Starts[0].Last.add(r.Per)
}

// deadline returns when an offer next ends, or zero.
func (r *round) deadline() instant {
	if len(r.Offers) == 0 {
		return 0
	}
	return slices.MinFunc(r.Offers, func(a, b offer) int { return cmp.Compare(a.Until, b.Until) }).Until
}
