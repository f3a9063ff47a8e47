package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

const (
	// patience is how long a passing fault is retried.
	patience = time.Minute
	// proofPause is the time between two tries to show that a lease lives.
	proofPause = 100 * time.Millisecond
)

// A desk is a keeper's part in one gate. It makes one round at a time, for all the seats that have news.
type desk struct {
	keeper *Keeper
	name   string

	seats   map[string]*Seat
	flushed map[*Seat]bool
	// gone lists the offers whose threads were found to need no ticket.
	gone []offer
	// declined lists the threads that this process has found it cannot run.
	declined []string
	// limits, if not nil, are for the next round to declare. opened is when [Keeper.Open] last looked at the gate's.
	limits *Limits
	opened time.Time
	// lingerer is the one seat that has been told to wait in place.
	lingerer *Seat
	// working says that a goroutine is making rounds, and wanted that it is to make one even if no seat has news.
	working, wanted bool
	// alarm is when a timer is next to ask for a round, or zero.
	alarm time.Time

	// courier is that goroutine's own, and needs no lock.
	courier courier
}

func (d *desk) lock() *sync.Mutex {
	d.keeper.mu.Lock()
	return &d.keeper.mu
}

func (d *desk) remove(s *Seat) {
	if s.reporter != nil {
		s.reporter.Stop()
	}
	if d.lingerer == s {
		d.lingerer = nil
	}
	if d.seats[s.holder.Thread] == s {
		delete(d.seats, s.holder.Thread)
	}
	if len(d.seats) == 0 && s.holder.Lease == 0 {
		d.alarm = time.Time{} // unsaved threads share a keeper, and the timer may be that of a test whose clock has stopped
	}
}

// look asks for a round.
func (d *desk) look() {
	d.wanted = true
	d.begin()
}

func (d *desk) begin() {
	if !d.working {
		d.working = true
		go d.work()
	}
}

func (d *desk) work() {
	mu := d.lock()
	defer mu.Unlock()
	var failing time.Time
	for conflicts := 0; d.wanted || len(d.flushed) > 0; {
		b := d.gather()
		mu.Unlock()
		r, err := d.courier.play(context.Background(), d.keeper.store, d.name, b)
		var pause time.Duration
		switch {
		case errors.Is(err, checkpoint.ErrStale): // those who keep colliding spread out, and their rounds grow meanwhile
			pause, conflicts = time.Duration(min(conflicts/2, 20))*rand.N(time.Millisecond), conflicts+1
		case !errors.Is(err, checkpoint.ErrUnavailable):
			failing, conflicts = time.Time{}, 0
		case failing.IsZero():
			failing = time.Now()
		case time.Since(failing) < patience:
			pause = min(time.Since(failing)+time.Millisecond, 500*time.Millisecond)
		default:
			failing = time.Time{}
		}
		if pause > 0 && (!failing.IsZero() || d.keeper.store.Durable()) {
			time.Sleep(pause)
		}
		mu.Lock()
		switch {
		case err == nil:
			d.settle(b, r)
		case errors.Is(err, checkpoint.ErrStale), !failing.IsZero():
			d.putBack(b)
		default:
			d.fail(b, fmt.Errorf("gate %q: %w", d.name, err))
		}
	}
	d.working = false
}

// A batch is what a desk has for one round.
type batch struct {
	seats  []*Seat
	claims []*claim
	// asks has each seat's count of them.
	asks     []int
	gone     []offer
	declined []string
	limits   *Limits
	// isLocal reports whether a hold is that of one of the desk's seats. It takes the lock.
	isLocal func(hold) bool
}

func (d *desk) gather() *batch {
	b := &batch{gone: d.gone, declined: d.declined, limits: d.limits, isLocal: func(h hold) bool {
		defer d.lock().Unlock()
		s := d.seats[h.Thread]
		return s != nil && s.holder.Lease == h.Lease
	}}
	for s := range d.flushed {
		b.seats, b.claims, b.asks = append(b.seats, s), append(b.claims, s.claim()), append(b.asks, s.asked)
		s.dirty, s.inRound = false, true
	}
	clear(d.flushed)
	d.gone, d.declined, d.limits, d.wanted = nil, nil, nil, false
	return b
}

// putBack has a batch tried again. Its round may have been saved all the same.
func (d *desk) putBack(b *batch) {
	d.gone, d.declined, d.limits = append(d.gone, b.gone...), append(d.declined, b.declined...), cmp.Or(d.limits, b.limits)
	d.wanted = len(d.seats) > 0 || d.keeper.tenders > 0 || d.limits != nil
	for i, s := range b.seats {
		s.dirty, s.inRound, s.ticketed, d.flushed[s] = true, false, s.ticketed || b.claims[i].waiter.Wants > 0, true
	}
}

func (d *desk) fail(b *batch, err error) {
	for _, s := range slices.Concat(b.seats, d.waiting()) {
		s.err = err
		delete(d.flushed, s)
		s.roundOver(true)
	}
}

// waiting returns the seats that want a permit.
func (d *desk) waiting() (seats []*Seat) {
	for _, s := range d.seats {
		if s.wants > s.spare {
			seats = append(seats, s)
		}
	}
	return seats
}

// settle gives the seats the outcome of a round that is saved.
func (d *desk) settle(b *batch, r *round) {
	for i, s := range b.seats {
		c := b.claims[i]
		s.starts = s.starts[len(c.starts):]
		if c.unproven && !s.closed {
			s.dirty, s.inRound = true, false
			time.AfterFunc(proofPause, s.Flush)
			continue
		}
		news := c.granted > 0 || s.answered < b.asks[i]
		s.inForce = r.Limits
		s.declares = s.declares && *s.limits != r.Limits
		switch {
		case c.granted > 0 && d.lingerer == s:
			d.lingerer = nil
		case c.granted == 0 && c.late && c.waiter.Wants > 0 && d.lingerer == nil && !s.stays && !s.closed:
			d.lingerer, s.late, news = s, true, true
		}
		s.spare, s.answered, s.ticketed, s.holder.Waited = s.spare+c.granted, b.asks[i], c.granted < c.waiter.Wants, false
		if s.spare > s.wants { // it has come to want fewer meanwhile
			s.spare, s.dirty = s.wants, true
			s.flush()
		}
		s.roundOver(news)
	}
	for _, o := range r.summoned {
		if s := d.seats[o.Thread]; s != nil && s.err == nil {
			s.dirty, s.ticketed = true, true
			s.flush()
		} else {
			go d.summon(o)
		}
	}
	if d.courier.saved.Lined {
		d.setAlarm(r)
	}
}

func (s *Seat) roundOver(news bool) {
	s.inRound = false
	if s.idle != nil {
		close(s.idle)
		s.idle = nil
	}
	if news && !s.closed {
		go s.holder.Changed()
	}
}

// summon tells a thread of its offer, without the lock. If that fails the offer lapses, and it is told again.
func (d *desk) summon(o offer) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if waits, err := summon(ctx, d.keeper.store, d.name, o); err == nil && (!waits || o.Lapsed) {
		defer d.lock().Unlock()
		d.gone = append(d.gone, o)
		d.look()
	}
}

// setAlarm asks for a round when time alone may move the line. A desk at which nobody waits, and that is not
// tended, sees only to the rate: so a program that wakes threads itself goes on, and one that is done comes to rest.
func (d *desk) setAlarm(r *round) {
	moments := []instant{r.opening()}
	if len(d.seats) > 0 || d.keeper.tenders > 0 {
		moments = append(moments, r.deadline())
		if len(r.Holds) > 0 && d.keeper.store.Durable() {
			moments = append(moments, r.now.add(auditInterval))
		}
	}
	moments = slices.DeleteFunc(moments, func(at instant) bool { return at == 0 })
	if len(moments) == 0 {
		return
	}
	at := d.courier.local(slices.Min(moments))
	if !d.alarm.IsZero() && !d.alarm.After(at) {
		return
	}
	d.alarm = at
	time.AfterFunc(time.Until(at), func() {
		defer d.lock().Unlock()
		if d.alarm.Equal(at) {
			d.alarm = time.Time{}
		}
		d.look()
	})
}
