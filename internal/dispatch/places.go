package dispatch

import "sync/atomic"

// Places are those in which a call of Serve, or one queue of a worker, runs threads.
type Places struct {
	// Queue is empty for Serve.
	Queue string
	Count int

	taken atomic.Int64
}

// Crowded reports whether so few are free that a thread which only waits should give its own up.
func (p *Places) Crowded() bool { return 4*int(p.taken.Load()) > 3*p.Count }
