package dispatch

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/takeln/takeln/checkpoint"
)

// Serve runs a graph's due threads, at most limit at once, until ctx ends or drain closes.
func (w *Waker) Serve(ctx context.Context, store checkpoint.Store, graph string, limit int, drain <-chan struct{}) error {
	var mu sync.Mutex
	running := map[string]bool{}
	var threads sync.WaitGroup
	defer threads.Wait()

	s := &Sweeper{Store: store, Graphs: []string{graph}, Log: cmp.Or(w.Log, slog.Default())}
	// Enough to fill every free place, even if all those that cannot be started come first.
	s.Want = func() int {
		mu.Lock()
		defer mu.Unlock()
		if len(running) >= limit {
			return 0
		}
		return limit + w.Tidy()
	}
	s.Offer = func(due []checkpoint.Head) {
		mu.Lock()
		defer mu.Unlock()
		for _, head := range due {
			id := head.Thread
			if _, delayed := w.Delayed(id); delayed || len(running) >= limit || running[id] {
				continue
			}
			running[id] = true
			threads.Go(func() {
				defer func() {
					mu.Lock()
					defer mu.Unlock()
					delete(running, id)
					s.Poke()
				}()
				w.Run(ctx, id, drain)
			})
		}
	}

	sweeping, stop := context.WithCancel(ctx)
	defer stop()
	threads.Go(func() {
		select {
		case <-drain:
			stop()
		case <-sweeping.Done():
		}
	})
	return s.Run(sweeping)
}
