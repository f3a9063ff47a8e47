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
	Wake func(ctx context.Context, id string, drain <-chan struct{}) Report
	// Log, if not nil, hears of threads that fail or cannot run here.
	Log *slog.Logger

	mu      sync.Mutex
	delayed map[string]delay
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
	d := w.delayed[id]
	if d.crashes > 0 {
		return FirstDelay, !Suspects.hasRoom(d.crashes)
	}
	return d.length, time.Now().Before(d.until)
}

// Run wakes a thread.
func (w *Waker) Run(ctx context.Context, id string, drain <-chan struct{}) {
	r := w.Wake(ctx, id, drain)
	switch {
	case w.Log == nil || ctx.Err() != nil:
	case r.Failed:
		w.Log.ErrorContext(ctx, "takeln thread failed", "thread", id, "error", r.Err)
	case r.Refused():
		w.Log.WarnContext(ctx, "takeln thread cannot run here, and stays due", "thread", id, "error", r.Err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !r.Refused() && r.Crashes == 0 {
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
// have run elsewhere. It returns how many are left.
func (w *Waker) Tidy() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	long := time.Now().Add(-longestDelay)
	maps.DeleteFunc(w.delayed, func(_ string, d delay) bool { return d.until.Before(long) })
	return len(w.delayed)
}
