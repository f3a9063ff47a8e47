package drive

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// An Option changes the settings of a graph or of one call.
type Option func(*Settings)

// Settings are what options set. A zero field is not set.
type Settings struct {
	// Store is the graph's store, or a view of it that an option has put in its place.
	Store checkpoint.Store

	Guards journal.Guards
	Retry  Retry
	// ContinueOnError lets a failed node's siblings finish.
	ContinueOnError *bool
	MaxRecords      int
	MaxThreads      int
	Keys            *journal.Keys

	Observers []func(Event)
	Contexts  []func(context.Context, Event) context.Context

	Request, Actor string
	Detach         bool
	// Drain, once closed, lets running nodes finish and starts no more.
	Drain <-chan struct{}

	// Err is an option's complaint about its argument.
	Err error

	// fallback, if not nil, takes the place of the graph's guards.
	fallback *journal.Guards
}

// with returns the settings of a call. Its Guards are the call's alone, since
// only those are saved with the thread.
func (s *Settings) with(opts []Option) *Settings {
	if len(opts) == 0 {
		return s
	}
	c := *s
	c.Observers, c.Contexts = slices.Clip(c.Observers), slices.Clip(c.Contexts)
	c.Apply(opts)
	return &c
}

// Apply applies the options that are not nil.
func (s *Settings) Apply(opts []Option) {
	for _, opt := range opts {
		if opt != nil {
			opt(s)
		}
	}
}

// Request ids are remembered with the kind of call, so that one kind's cannot swallow another's.
const (
	continuing = "c:"
	resuming   = "r:"
)

func (s *Settings) request(kind string) string {
	if s.Request == "" {
		return ""
	}
	return kind + s.Request
}

// CheckSealed refuses to save what, which has secret fields, to a disk in the clear.
func (s *Settings) CheckSealed(what string) error {
	if s.Keys == nil && s.Store != nil && s.Store.Durable() {
		return fmt.Errorf("%w: %s has secret fields, so it needs runtime.WithKeys to be saved in this store", thread.ErrCheckpoint, what)
	}
	return nil
}

// leavesAlone reports whether the call has nothing to add to t, which somebody else will run.
func (s *Settings) leavesAlone(t *journal.Thread) bool {
	return s.Detach && t.Runnable() && !s.Guards.Changes(&t.Guards)
}

var defaultGuards = journal.Guards{
	MaxConcurrentNodes: 64,
	MaxSteps:           1000,
	MaxDAGNodes:        10_000,
	MaxCheckpointBytes: 10 << 20,
	MaxDepth:           8,
	OnCrash:            uint8(spec.CrashRerun),
}

const (
	defaultMaxRecords = 10_000
	defaultMaxThreads = 64
	// maxCrashes is how many crashes in a row fail a thread.
	maxCrashes = 10
)

// Retry says how often and how soon a node is tried again.
type Retry struct {
	Attempts  int
	Base, Max time.Duration
}

var defaultRetry = Retry{Attempts: 3, Base: 500 * time.Millisecond, Max: 30 * time.Second}

// Or fills the unset fields of r from fallback. A Max that is taken from
// fallback never cuts r's own Base short.
func (r Retry) Or(fallback Retry) Retry {
	if r.Max == 0 && fallback.Max > 0 {
		r.Max = max(fallback.Max, r.Base)
	}
	r.Attempts, r.Base = cmp.Or(r.Attempts, fallback.Attempts), cmp.Or(r.Base, fallback.Base)
	return r
}

// delay returns the pause after the given number of failures. Jitter keeps
// threads that failed together from retrying together.
func (r Retry) delay(failures int) time.Duration {
	d := min(r.Base, r.Max)
	for ; failures > 1 && d < r.Max; failures-- {
		d += min(d, r.Max-d)
	}
	spread := d / 5
	return d - spread + rand.N(spread+min(spread, r.Max-d)+1)
}
