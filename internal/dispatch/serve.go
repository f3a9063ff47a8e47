package dispatch

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// settling is how long a thread that has been started may still look due. It then has its lease, or is seen again.
const settling = time.Second

// Serve runs a graph's due threads, at most limit at once, until ctx ends or drain closes.
func (w *Waker) Serve(ctx context.Context, store checkpoint.Store, graph string, limit int, drain <-chan struct{}) error {
	var mu sync.Mutex
	running := map[string]time.Time{} // with when each was last seen to be due
	var threads sync.WaitGroup
	defer threads.Wait()

	places := &Places{Count: limit}
	s := &Sweeper{Store: store, Graphs: []string{graph}, Log: cmp.Or(w.Log, slog.Default())}
	s.Tend = func(ctx context.Context) { TendGates(ctx, w) }
	s.Want = func() (room int, except []string) {
		mu.Lock()
		defer mu.Unlock()
		if len(running) >= limit {
			return 0, nil
		}
		except = w.Tidy()
		settled := time.Now().Add(-settling)
		for id, seen := range running {
			if seen.After(settled) {
				except = append(except, id)
			}
		}
		return limit - len(running), except
	}
	s.Offer = func(due []checkpoint.Head) {
		mu.Lock()
		defer mu.Unlock()
		now := time.Now()
		for _, head := range due {
			id := head.Thread
			if seen, started := running[id]; started {
				if running[id] = now; now.Sub(seen) >= settling {
					s.Poke() // it has kept another from a place
				}
				continue
			}
			if _, delayed := w.Delayed(id); delayed || len(running) >= limit {
				continue
			}
			running[id] = now
			threads.Go(func() {
				defer func() {
					mu.Lock()
					defer mu.Unlock()
					delete(running, id)
					s.Poke()
				}()
				w.Run(ctx, id, places, drain)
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
