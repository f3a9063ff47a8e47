package drive

import (
	"context"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// Usage is what a node spent.
type Usage struct {
	// Cost is in whatever unit the budget is.
	Cost                float64
	TokensIn, TokensOut int
	// Model names what was used. In a total over several models it is empty.
	Model string
}

// Total adds up usage.
func Total(models ...journal.Usage) Usage {
	if len(models) == 0 {
		return Usage{}
	}
	sum := models[0]
	for _, u := range models[1:] {
		sum.Add(u)
		if u.Model != sum.Model {
			sum.Model = ""
		}
	}
	return Usage{Cost: sum.Cost.Float(), TokensIn: sum.TokensIn, TokensOut: sum.TokensOut, Model: sum.Model}
}

// EventKind says what an [Event] reports.
type EventKind string

// Package runtime documents these kinds.
const (
	EventRunStart   EventKind = "run.start"
	EventRunEnd     EventKind = "run.end"
	EventNodeStart  EventKind = "node.start"
	EventNodeEnd    EventKind = "node.end"
	EventRetry      EventKind = "retry"
	EventCheckpoint EventKind = "checkpoint"
	EventQuestion   EventKind = "question"
	EventSpend      EventKind = "spend"
	EventEmit       EventKind = "emit"
	EventUnserved   EventKind = "unserved"
	EventMissed     EventKind = "missed"
)

// An Event is something that happened in a run. Fields that do not apply to its
// kind are zero. It holds no state, unless a node emits some.
type Event struct {
	Kind EventKind
	// Run tells this process's runs apart, and Seq counts a run's events from 1.
	Run, Seq int64
	Time     time.Time
	// Thread is the root thread, and Graph the graph or subgraph concerned.
	Thread, Graph string

	Node        string
	ExecutionID string
	// ParentID is the execution that this one is an item, a child or a subgraph's node of.
	ParentID string
	// Attempt counts from 0.
	Attempt int
	// Item is an item's index among the Items of its each node.
	Item, Items int
	// CutShort says that an attempt ended because its run or wave was stopping,
	// so that its Err is no failure of its own.
	CutShort bool

	// Duration is that of the attempt or run that ended, or of the pause before a retry.
	Duration time.Duration
	// Usage is one spend, the attempt's own total, or at a run's end the thread's.
	Usage Usage
	// Status is how a run ended.
	Status       checkpoint.Status
	CheckpointID string
	Err          error
	// Data is what a node emitted, the Question that it asked, or the number of
	// events that a subscriber missed.
	Data any

	ctx context.Context
}

// Context returns the context of the attempt or run that the event is about.
// Subscribers get [context.Background].
func (e Event) Context() context.Context {
	if e.ctx == nil {
		return context.Background()
	}
	return e.ctx
}

// An ExecutionRecord sums up one execution of a node or item, with its retries.
type ExecutionRecord struct {
	Thread, Node, ExecutionID string
	Attempts                  int
	Start                     time.Time
	Duration                  time.Duration
	Usage                     Usage
	// Err is nil if the node succeeded, and matches ErrWaiting if it was suspended.
	Err error
}
