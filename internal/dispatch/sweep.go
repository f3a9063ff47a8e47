package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/thread"
)

const (
	// sweepInterval is how often the store is asked unprompted, which is how the
	// threads of a dead holder are found.
	sweepInterval = 500 * time.Millisecond
	// respite is how long holders are given to renew their leases, after an outage at least as long.
	respite = time.Second
)

// A Sweeper finds the threads that are due, as they become so.
type Sweeper struct {
	Store  checkpoint.Store
	Graphs []string
	// Want returns how many due threads there is room for, and those that are of no use. Zero skips the sweep.
	Want func() (room int, except []string)
	// Offer receives due threads, in their order. One that stays due is offered again.
	// A store that is no [checkpoint.Sharer] may give more than was wanted.
	Offer func(due []checkpoint.Head)
	// Tend, if not nil, runs for as long as Run does.
	Tend func(ctx context.Context)
	// Log hears of the store's faults.
	Log *slog.Logger

	once   sync.Once
	poked  chan struct{}
	cursor string
}

func (s *Sweeper) pokes() chan struct{} {
	s.once.Do(func() { s.poked = make(chan struct{}, 1) })
	return s.poked
}

// Poke asks for a sweep soon.
func (s *Sweeper) Poke() {
	select {
	case s.pokes() <- struct{}{}:
	default:
	}
}

// Run sweeps until ctx ends, or the store fails in a way that will not pass.
func (s *Sweeper) Run(ctx context.Context) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Watching only makes waking quicker. If it fails, the sweeps will tell why.
	helpers.Go(func() { _ = s.Store.Watch(ctx, s.Poke) })
	if s.Tend != nil {
		helpers.Go(func() { s.Tend(ctx) })
	}

	outage := Outage{Log: s.Log}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-timer.C:
		case <-s.pokes():
		}
		pause, err := s.sweep(ctx, &outage)
		switch {
		case errors.Is(err, checkpoint.ErrUnavailable):
			outage.Note(ctx, fmt.Errorf("looking for due threads: %w", err))
		case err != nil && ctx.Err() == nil:
			return fmt.Errorf("%w: looking for due threads: %w", thread.ErrCheckpoint, err)
		}
		timer.Reset(pause)
	}
}

func (s *Sweeper) sweep(ctx context.Context, outage *Outage) (pause time.Duration, err error) {
	room, except := s.Want()
	if room == 0 {
		return sweepInterval, nil
	}
	if outage.Lasts() {
		return s.endOutage(ctx, outage)
	}
	agenda, err := s.due(ctx, room, except)
	if err != nil {
		return sweepInterval, err
	}
	if len(agenda.Due) > 0 {
		s.Offer(agenda.Due)
	}
	if agenda.NextWake.IsZero() {
		return sweepInterval, nil
	}
	return min(sweepInterval, time.Until(agenda.NextWake)), nil
}

// endOutage ends an outage if the store answers. That may have kept every holder from
// the store, so it only looks, or their threads would be taken as they run.
func (s *Sweeper) endOutage(ctx context.Context, outage *Outage) (pause time.Duration, err error) {
	if _, err := s.Store.Due(ctx, s.Graphs, time.Now(), 1); err != nil {
		return sweepInterval, err
	}
	if outage.End() >= respite {
		select {
		case <-ctx.Done():
		case <-time.After(respite):
		}
	}
	return 0, nil
}

func (s *Sweeper) due(ctx context.Context, room int, except []string) (checkpoint.Agenda, error) {
	sharer, ok := s.Store.(checkpoint.Sharer)
	if !ok {
		return s.Store.Due(ctx, s.Graphs, time.Now(), room+len(except))
	}
	agenda, cursor, err := sharer.DueInTurn(ctx, checkpoint.Round{Graphs: s.Graphs, Now: time.Now(), Limit: room, Except: except, Cursor: s.cursor})
	if err == nil {
		s.cursor = cursor
	}
	return agenda, err
}
