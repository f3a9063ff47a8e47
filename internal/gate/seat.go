package gate

import (
	"context"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// A Holder is one that runs a thread.
type Holder struct {
	// Queue is that of the workers who would run it again, if any.
	Thread, Graph, Queue string
	Share                checkpoint.Share
	// Lease is the number of its lease, or zero if the thread is not saved.
	Lease int64
	// Waited says that the thread was waiting at the gate before this holder took it.
	Waited bool
	// Changed is called, in a goroutine of its own, when a round has granted or refused something, or failed.
	Changed func()
}

// A Seat is one holder's dealings with a gate. What it is told reaches the store after [Seat.Flush].
// Its methods do not wait, except for Leave. Its desk's lock guards it.
type Seat struct {
	desk   *desk
	holder Holder
	// limits are the holder's own, or nil, and inForce the gate's as of the last round. declares says that the next is to be told.
	limits   *Limits
	inForce  Limits
	declares bool

	// wants counts the attempts that are waiting, and spare the permits that are there for them to take.
	wants, spare int
	since        time.Time
	stays        bool
	// held counts the permits that are taken, and unstarted those of them that are not yet in use.
	held, unstarted int
	starts          []time.Time
	reporter        *time.Timer

	// asked counts the calls of Ask, and answered those that a round has dealt with.
	asked, answered int
	// ticketed says that the thread may have a ticket. late is for [Seat.Late].
	ticketed, late bool
	// dirty says that the store is behind, and inRound that a round has the seat's claim.
	dirty, inRound bool
	// closed says that the holder has gone, so that the seat has only to give back what it has.
	closed bool
	err    error
	// idle is closed, if it is not nil, when the seat is next out of a round.
	idle chan struct{}
}

// Ask has the next round look for permits. It returns a number for [Seat.Answered].
// If limits is not nil, they are the gate's from then on.
func (s *Seat) Ask(limits *Limits) int {
	defer s.desk.lock().Unlock()
	if limits != nil {
		s.limits = limits
	}
	s.asked, s.dirty = s.asked+1, true
	return s.asked
}

// Declare makes limits the gate's. It is for a holder that could not know them as it asked.
func (s *Seat) Declare(limits *Limits) {
	defer s.desk.lock().Unlock()
	if s.limits == nil && *limits != s.inForce {
		s.declares, s.dirty = true, true
	}
	s.limits = limits
}

// Late reports, once, that the thread has come too late for its turn, and should wait in place
// for the next. Otherwise those who are always slow to find a place would never get a permit.
func (s *Seat) Late() (late bool) {
	defer s.desk.lock().Unlock()
	late, s.late = s.late, false
	return late
}

// Answered returns the number of the last ask that has had all the permits that it can have at once.
func (s *Seat) Answered() (ask int, err error) {
	defer s.desk.lock().Unlock()
	return s.answered, s.err
}

// Want says how many attempts are waiting, and since when. stays says that the
// holder will wait for them itself, and not leave the thread to whoever serves it.
func (s *Seat) Want(n int, since time.Time, stays bool) {
	defer s.desk.lock().Unlock()
	// A later time only makes the ticket look older than it is, until the next round.
	s.dirty = s.dirty || n != s.wants || n > s.spare && stays != s.stays
	s.wants, s.spare, s.since, s.stays = n, min(s.spare, n), since, stays
}

// Take returns a permit for one of the waiting attempts, or nil.
func (s *Seat) Take() *Permit {
	defer s.desk.lock().Unlock()
	if s.spare == 0 {
		return nil
	}
	s.spare, s.wants, s.held, s.unstarted = s.spare-1, max(s.wants-1, 0), s.held+1, s.unstarted+1
	return &Permit{seat: s}
}

// Flush begins to tell the store whatever it does not know.
func (s *Seat) Flush() {
	defer s.desk.lock().Unlock()
	s.flush()
}

func (s *Seat) flush() {
	if s.dirty && s.err == nil {
		s.desk.flushed[s] = true
		s.desk.begin()
	}
}

// Leave ends the seat once the store knows all that it has been told, and any ticket is then in the line.
// It reports false, and ends nothing, if a permit has come first, or the thread is late. If ctx ends, it fails.
func (s *Seat) Leave(ctx context.Context) (left bool, err error) {
	mu := s.desk.lock()
	defer mu.Unlock()
	s.dirty = s.dirty || len(s.starts) > 0
	for s.flush(); s.err == nil && s.spare == 0 && (s.dirty || s.inRound); s.flush() {
		idle := make(chan struct{})
		s.idle = idle
		mu.Unlock()
		select {
		case <-idle:
		case <-ctx.Done():
		}
		mu.Lock()
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
	}
	if s.err != nil || s.spare > 0 || s.late {
		return false, s.err
	}
	s.closed = true
	s.desk.remove(s)
	return true, nil
}

// Abandon ends a seat that could not be left. It gives its permits back if it can, and does not wait.
func (s *Seat) Abandon() {
	defer s.desk.lock().Unlock()
	s.closed, s.dirty, s.err = true, true, nil
	s.desk.remove(s)
	s.flush()
}

// claim returns what the next round is to write in.
func (s *Seat) claim() *claim {
	h := &s.holder
	c := &claim{
		hold:   hold{Thread: h.Thread, Lease: h.Lease, Graph: h.Graph, Tenant: h.Share.Tenant},
		waiter: waiter{Thread: h.Thread, Graph: h.Graph, Tenant: h.Share.Tenant, Priority: h.Share.Rank(), Party: partyOf(h.Graph, h.Queue), Since: instantOf(s.since)},
		starts: s.starts, ticketed: s.ticketed, returned: h.Waited, unproven: s.closed,
	}
	if s.stays {
		c.waiter.Party = s.desk.keeper.party
	}
	if !s.closed {
		c.Permits, c.Unstarted, c.waiter.Wants = s.held+s.spare, s.unstarted+s.spare, s.wants-s.spare
	}
	if c.waiter.Wants > 0 || s.declares {
		c.limits = s.limits
	}
	return c
}

// A Permit lets one attempt run.
type Permit struct {
	seat              *Seat
	started, returned bool
}

// Gate returns the name of the permit's gate.
func (p *Permit) Gate() string { return p.seat.desk.name }

// Covers reports whether the permit is held, and is of the named gate in k's store.
func (p *Permit) Covers(k *Keeper, gate string) bool {
	defer p.seat.desk.lock().Unlock()
	return !p.returned && p.Gate() == gate && p.seat.desk.keeper.store == k.store
}

// Start says that the attempt begins now. Until the store hears of that the permit counts
// against the rate, so the news can wait for the next round, or for a good part of Per.
func (p *Permit) Start() {
	s := p.seat
	defer s.desk.lock().Unlock()
	if p.started || p.returned {
		return
	}
	p.started, s.unstarted = true, s.unstarted-1
	s.starts = append(s.starts, time.Now())
	if s.reporter == nil && s.inForce.Rate > 0 {
		s.reporter = time.AfterFunc(min(s.inForce.Per/2, time.Second), func() {
			defer s.desk.lock().Unlock()
			s.reporter, s.dirty = nil, s.dirty || len(s.starts) > 0
			s.flush()
		})
	}
}

// Return gives the permit back, whether or not it was used.
func (p *Permit) Return() {
	s := p.seat
	defer s.desk.lock().Unlock()
	if p.returned {
		return
	}
	if !p.started {
		s.unstarted--
	}
	p.returned, s.held = true, s.held-1
	s.dirty = s.dirty || !p.started || s.inForce.counts()
}
