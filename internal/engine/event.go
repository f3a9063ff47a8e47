package engine

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// Usage is documented by its twin in package runtime, as are the other exported types here.
type Usage struct {
	Cost                float64
	TokensIn, TokensOut int
	Model               string
}

// Total adds up usage.
func Total(models ...journal.Usage) Usage {
	var sum journal.Usage
	for i, u := range models {
		sum.Add(u)
		if i == 0 {
			sum.Model = u.Model
		} else if u.Model != sum.Model {
			sum.Model = ""
		}
	}
	return Usage{Cost: sum.Cost.Float(), TokensIn: sum.TokensIn, TokensOut: sum.TokensOut, Model: sum.Model}
}

// EventKind says what an [Event] reports.
type EventKind = string

// The kinds of event.
const (
	EventRunStart   = "run.start"
	EventRunEnd     = "run.end"
	EventNodeStart  = "node.start"
	EventNodeEnd    = "node.end"
	EventRetry      = "retry"
	EventCheckpoint = "checkpoint"
	EventQuestion   = "question"
	EventSpend      = "spend"
	EventEmit       = "emit"
	EventReset      = "reset"
	EventUnserved   = "unserved"
	EventMissed     = "missed"
)

// An Event is something that happened in a run.
type Event struct {
	Kind                                       EventKind
	Run, Seq                                   int64
	Time                                       time.Time
	Thread, Graph, Node, ExecutionID, ParentID string
	Path                                       []string
	Turn                                       int
	Attempt, Item, Items                       int
	Branch, Key                                string
	Step, CutShort                             bool
	Duration                                   time.Duration
	Usage                                      Usage
	Status                                     checkpoint.Status
	CheckpointID, Cursor, Name                 string
	JSON                                       []byte
	Err                                        error
	Data                                       any
	Context                                    context.Context
}

// An ExecutionRecord sums up one execution of a node or item, with its retries.
type ExecutionRecord struct {
	Thread, Node, ExecutionID string
	Attempts                  int
	Start                     time.Time
	Duration                  time.Duration
	Usage                     Usage
	Err                       error
}

// runs numbers the runs that somebody observes.
var runs atomic.Int64

// An emitter gives one run's events to observers, one at a time. It is used without the runner's lock.
type emitter struct {
	hub      *Hub
	settings *Settings
	ctx      context.Context

	mu       sync.Mutex
	run, seq int64
	silent   bool
}

// observed reports whether events are worth making.
func (em *emitter) observed() bool {
	return len(em.settings.Observers) > 0 || em.hub.subscribed.Load() > 0
}

// stamp fills in what an event has from its run. The caller holds mu.
func (em *emitter) stamp(e *Event) {
	if em.run == 0 {
		em.run = runs.Add(1)
	}
	e.Run, e.Time = em.run, time.Now()
	if e.Context == nil {
		e.Context = em.ctx
	}
}

func (em *emitter) emit(e Event) {
	em.mu.Lock()
	defer em.mu.Unlock()
	if em.silent {
		return
	}
	em.silent = e.Kind == EventRunEnd // an attempt that was left behind may still emit
	em.stamp(&e)
	em.seq++
	e.Seq = em.seq
	for _, observe := range em.settings.Observers {
		if err := shield(func() { observe(e) }); err != nil {
			slog.ErrorContext(e.Context, "takeln: an observer panicked", "thread", e.Thread, "event", e.Kind, "error", err)
		}
	}
	em.hub.publish(e)
}

// nodeStart passes an attempt's context through WithNodeContext, and reports its start.
func (em *emitter) nodeStart(a *Attempt) (err error) {
	if len(em.settings.Contexts) == 0 && !em.observed() {
		return nil
	}
	e := a.event(EventNodeStart)
	em.mu.Lock()
	em.stamp(&e)
	em.mu.Unlock()
	for i := 0; i < len(em.settings.Contexts) && err == nil; i++ {
		e.Context = a.Context
		err = shield(func() {
			if ctx := em.settings.Contexts[i](a.Context, e); ctx != nil {
				a.Context = ctx
			}
		})
	}
	e.Context = a
	if em.observed() {
		em.emit(e)
	}
	return err
}
