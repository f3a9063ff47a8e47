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
	// Want returns how many due threads to ask for. Zero skips the sweep.
	Want func() int
	// Offer receives due threads. One that stays due is offered again.
	Offer func(due []checkpoint.Head)
	// Log hears of the store's faults.
	Log *slog.Logger

	once  sync.Once
	poked chan struct{}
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
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Watching only makes waking quicker. If it fails, the sweeps will tell why.
	watching.Go(func() { _ = s.Store.Watch(ctx, s.Poke) })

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
	want := s.Want()
	if want == 0 {
		return sweepInterval, nil
	}
	agenda, err := s.Store.Due(ctx, s.Graphs, time.Now(), want)
	if err != nil {
		return sweepInterval, err
	}
	// The outage may have kept every holder from the store, and their threads would be taken as they run.
	if outage.End() >= respite {
		select {
		case <-ctx.Done():
		case <-time.After(respite):
		}
		return 0, nil
	}
	if len(agenda.Due) > 0 {
		s.Offer(agenda.Due)
	}
	if agenda.NextWake.IsZero() {
		return sweepInterval, nil
	}
	return min(sweepInterval, time.Until(agenda.NextWake)), nil
}
