// Package dispatch finds due threads and decides which to run here. Serve and package worker share it.
package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/takeln/takeln/internal/thread"
)

// FirstDelay is how long a process leaves alone a thread that it could not run.
// Each further refusal doubles that, up to longestDelay.
const (
	FirstDelay   = time.Second
	longestDelay = time.Minute
)

// A Report says how waking a thread went.
type Report struct {
	Err error
	// Failed says that Err is the thread's own failure.
	Failed bool
	// Crashes, if not zero, is the count of a suspect for which there was no room.
	Crashes int
}

// Refused reports whether the thread is still due because it cannot run here.
func (r Report) Refused() bool {
	return r.Err != nil && !r.Failed && !errors.Is(r.Err, thread.ErrNoThread)
}

// A Waker runs one graph's due threads. One that it could not run stays due, so
// it remembers those, or they would be tried without end.
type Waker struct {
	Wake func(ctx context.Context, id string, places *Places, drain <-chan struct{}) Report
	// Log, if not nil, hears of threads that fail or cannot run here.
	Log *slog.Logger
	// Tend looks after the store's gates until ctx ends, and Uphold after the limits of the graph's own. Both or neither are nil.
	Tend, Uphold func(ctx context.Context)
	// Decline, if not nil, passes on what gates have set aside for a thread that is not going to run here.
	Decline func(ctx context.Context, id string)

	mu      sync.Mutex
	delayed map[string]delay
}

// TendGates looks after the gates of graphs that share a store, until ctx ends.
func TendGates(ctx context.Context, wakers ...*Waker) {
	if wakers[0].Tend == nil {
		return
	}
	var upholding sync.WaitGroup
	defer upholding.Wait()
	for _, w := range wakers {
		upholding.Go(func() { w.Uphold(ctx) })
	}
	wakers[0].Tend(ctx)
}

type delay struct {
	length  time.Duration
	until   time.Time
	crashes int
}

// Delayed reports whether a thread is to be left alone for now, and for how long in all.
func (w *Waker) Delayed(id string) (length time.Duration, delayed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.delayed[id].holds()
}

func (d delay) holds() (length time.Duration, delayed bool) {
	if d.crashes > 0 {
		return FirstDelay, !Suspects.hasRoom(d.crashes)
	}
	return d.length, time.Now().Before(d.until)
}

// Run wakes a thread in one of the places.
func (w *Waker) Run(ctx context.Context, id string, places *Places, drain <-chan struct{}) {
	places.taken.Add(1)
	defer places.taken.Add(-1)
	r := w.Wake(ctx, id, places, drain)
	switch {
	case w.Log == nil || ctx.Err() != nil:
	case r.Failed:
		w.Log.ErrorContext(ctx, "takeln thread failed", "thread", id, "error", r.Err)
	case r.Refused():
		w.Log.WarnContext(ctx, "takeln thread cannot run here, and stays due", "thread", id, "error", r.Err)
	}
	passed := r.Refused() || r.Crashes > 0
	if passed && w.Decline != nil {
		w.Decline(ctx, id)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !passed {
		delete(w.delayed, id)
		return
	}
	if w.delayed == nil {
		w.delayed = map[string]delay{}
	}
	length := min(max(FirstDelay, 2*w.delayed[id].length), longestDelay)
	w.delayed[id] = delay{length, time.Now().Add(length), r.Crashes}
}

// Tidy forgets the threads that have not come back since their delay, and so
// have run elsewhere. It returns those that are still to be left alone.
func (w *Waker) Tidy() (delayed []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	long := time.Now().Add(-longestDelay)
	maps.DeleteFunc(w.delayed, func(_ string, d delay) bool { return d.until.Before(long) })
	for id, d := range w.delayed {
		if _, holds := d.holds(); holds {
			delayed = append(delayed, id)
		}
	}
	return delayed
}
