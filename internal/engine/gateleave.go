package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// leaveGrace is how long a run whose context has ended waits for its gates to hear that it stops.
const leaveGrace = 5 * time.Second

// leaveGates comes before stop. It gives back all permits, and leaves tickets if the thread is to wait
// at its gates. It reports false if it has had to let go of the lock, so that the run must think again.
func (r *runner) leaveGates(stop *journal.Stopped) (left bool) {
	g := r.gates
	if g == nil || g.failed || r.hold.Err() != nil {
		return true
	}
	stop.Parked = stop.Status == checkpoint.Queued && r.t.Gated() && r.hold.Saves()
	wants := map[string]int{}
	for _, name := range slices.Concat(r.t.Gates(), slices.Collect(maps.Keys(g.tickets))) {
		if stop.Parked {
			_, wants[name] = r.t.AtGate(name)
		}
		if wants[name] != g.tickets[name] {
			r.seat(name)
		}
	}
	if len(g.seats) == 0 {
		return true
	}
	for task := range g.passes {
		g.dropPass(task)
	}
	g.asks, g.leaving = nil, true
	for name := range g.seats {
		r.leave(name, wants[name])
	}
	g.leaving = false
	r.hearGates()
	return false
}

// leave ends a seat, unless a permit comes first.
func (r *runner) leave(name string, wants int) {
	g, seat := r.gates, r.gates.seats[name]
	seat.Want(wants, r.oldestAt(name).Go(), false)
	var left bool
	var err error
	r.unlocked(func() {
		ctx, cancel := context.WithCancelCause(context.Background())
		defer cancel(nil)
		defer context.AfterFunc(r.root.ctx, func() {
			select {
			case <-time.After(leaveGrace):
				cancel(fmt.Errorf("gate %q did not answer, and then: %w", name, ended(r.root.ctx)))
			case <-ctx.Done():
			}
		})()
		left, err = seat.Leave(ctx)
	})
	if left {
		delete(g.seats, name)
		put(&g.tickets, name, wants)
	}
	r.loseGate(err)
}

// loseGate stops the run if err is not nil. The thread stays due.
func (r *runner) loseGate(err error) {
	if err != nil && !r.gates.failed {
		r.gates.failed = true
		r.refuse(fmt.Errorf("%w: thread %q: %w", thread.ErrCheckpoint, r.t.ID, err))
	}
}

// abandonGates ends the seats of a run that could not leave them.
func (r *runner) abandonGates() {
	if r.gates == nil {
		return
	}
	if r.gates.reminder != nil {
		r.gates.reminder.Stop()
	}
	for _, seat := range r.gates.seats {
		seat.Abandon()
	}
}
