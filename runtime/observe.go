package runtime

import (
	"context"
	"iter"
	"time"

	"github.com/takeln/takeln/internal/engine"
)

// An Event is something that happened in a run. Fields that do not apply to its
// kind are zero. It holds no state, unless a node emits some or it comes from [Graph.Stream].
type Event struct {
	Kind EventKind
	// Run tells this process's runs apart, and Seq counts a run's events from 1. A stream's events have a Cursor instead.
	Run, Seq int64
	// Cursor is where [Graph.Stream] goes on after this event. It is opaque, and safe in a URL.
	Cursor string
	Time   time.Time
	// Thread is the root thread, and Graph the graph or subgraph concerned.
	Thread, Graph string
	// Turn counts the thread's turns from 1.
	Turn int
	// Path has the keys of the calls that lead to a subgraph.
	Path []string
	// Branch is the first node of the innermost branch that the node runs in, if any.
	Branch string

	Node        string
	ExecutionID string
	// ParentID is the execution that this one is an item, a child, a step or a subgraph's node of.
	ParentID string
	// Attempt counts from 0.
	Attempt int
	// Item is an item's index among the Items of its each node.
	Item, Items int
	// Step says that the Node is a step, and Key is then that of its call.
	Step bool
	Key  string
	// CutShort says that an attempt ended because its run or wave was stopping,
	// so that its Err is no failure of its own.
	CutShort bool

	// Duration is that of the attempt or run that ended, or of the pause before a retry.
	Duration time.Duration
	// Usage is one spend, the attempt's own total, or at a run's end the thread's.
	Usage Usage
	// Status is how a run ended.
	Status       Status
	CheckpointID string
	Err          error
	// Data is what a node emitted, the [Question] that it asked, or the number of
	// events that a subscriber missed.
	Data any
	// Name is that of the type of a published event, and JSON its value. For
	// a stream's [EventCheckpoint], JSON is the patch to the state.
	Name string
	JSON []byte

	ctx context.Context
}

func newEvent(e *engine.Event) Event {
	return Event{
		Kind: EventKind(e.Kind), Run: e.Run, Seq: e.Seq, Time: e.Time, Thread: e.Thread, Graph: e.Graph,
		Node: e.Node, ExecutionID: e.ExecutionID, ParentID: e.ParentID, Attempt: e.Attempt, Item: e.Item, Items: e.Items, CutShort: e.CutShort,
		Duration: e.Duration, Usage: Usage(e.Usage), Status: e.Status, CheckpointID: e.CheckpointID, Err: e.Err, Data: e.Data, ctx: e.Context,
		Cursor: e.Cursor, Turn: e.Turn, Path: e.Path, Branch: e.Branch, Step: e.Step, Key: e.Key, Name: e.Name, JSON: e.JSON,
	}
}

// Context returns the context of the attempt or run that the event is about.
// Subscribers get [context.Background].
func (e Event) Context() context.Context {
	if e.ctx == nil {
		return context.Background()
	}
	return e.ctx
}

// EventKind says what an [Event] reports.
type EventKind string

// The kinds of event. Later versions may add more.
const (
	// EventRunStart is sent when a call begins to run a thread.
	EventRunStart EventKind = engine.EventRunStart
	// EventRunEnd is a run's last event. It has the Status, Duration and Err, and the thread's Usage.
	EventRunEnd EventKind = engine.EventRunEnd
	// EventNodeStart is sent before each attempt of a node, item, child or step.
	EventNodeStart EventKind = engine.EventNodeStart
	// EventNodeEnd has the attempt's Duration, own Usage and Err, which matches
	// [ErrWaiting] if it was suspended.
	EventNodeEnd EventKind = engine.EventNodeEnd
	// EventRetry follows the end of an attempt that will be retried after Duration.
	EventRetry EventKind = engine.EventRetry
	// EventCheckpoint is sent once the checkpoint CheckpointID is saved.
	EventCheckpoint EventKind = engine.EventCheckpoint
	// EventQuestion is sent once a new [Question], its Data, is saved.
	EventQuestion EventKind = engine.EventQuestion
	// EventSpend has the Usage given to one call of [Spend].
	EventSpend EventKind = engine.EventSpend
	// EventEmit has, as Data, what a node passed to [Emit] or [Publish]. In a stream it has only the Name and JSON.
	EventEmit EventKind = engine.EventEmit
	// EventReset tells a stream's reader that what ExecutionID has published so far is void,
	// because its attempt failed, crashed, waited or was cut short.
	EventReset EventKind = engine.EventReset
	// EventUnserved says that a due thread could not be run here, because of Err.
	EventUnserved EventKind = engine.EventUnserved
	// EventMissed tells a slow subscriber, in Data, the int number of events that it missed. It tells
	// a stream's reader that events have expired or been pruned.
	EventMissed EventKind = engine.EventMissed
)

// An ExecutionRecord sums up one execution of a node, item, child or step, with its retries.
type ExecutionRecord struct {
	Thread, Node, ExecutionID string
	Attempts                  int
	Start                     time.Time
	Duration                  time.Duration
	Usage                     Usage
	// Err is nil if the node succeeded, and matches [ErrWaiting] if it was suspended.
	Err error
}

// WithObserver has observe called with every event. A run calls it serially and
// waits for it, so it should be quick and must not call the graph about the same
// thread. A panic in it is logged and does not stop the run. Observers add up.
func WithObserver(observe func(Event)) Option {
	if observe == nil {
		return badOption("WithObserver: the observer is nil")
	}
	return func(s *engine.Settings) {
		s.Give(engine.UseLive, "WithObserver or LogTo")
		s.Observers = append(s.Observers, func(e engine.Event) { observe(newEvent(&e)) })
	}
}

// WithNodeContext has supply derive each attempt's context from the one given,
// just before its [EventNodeStart]. Unlike values in a call's context, this
// reaches nodes that are run by recovery or [Graph.Serve]. Several apply in order.
func WithNodeContext(supply func(context.Context, Event) context.Context) Option {
	if supply == nil {
		return badOption("WithNodeContext: the function is nil")
	}
	return func(s *engine.Settings) {
		s.Give(engine.UseLive, "WithNodeContext")
		s.Contexts = append(s.Contexts, func(ctx context.Context, e engine.Event) context.Context { return supply(ctx, newEvent(&e)) })
	}
}

// Records returns this process's latest executions, oldest first: at most [Limits.MaxRecords].
func (g *Graph[S]) Records() []ExecutionRecord {
	kept := engine.Of(g).Records()
	records := make([]ExecutionRecord, len(kept))
	for i, r := range kept {
		records[i] = ExecutionRecord{r.Thread, r.Node, r.ExecutionID, r.Attempts, r.Start, r.Duration, Usage(r.Usage), r.Err}
	}
	return records
}

// Subscribe returns the events of a thread, or of all if thread is empty, that
// this Graph runs from now on. The sequence can be read once, and ends with ctx.
//
// It never slows a run. A reader that falls 4,096 events behind loses the
// oldest, and gets an [EventMissed] in their place.
func (g *Graph[S]) Subscribe(ctx context.Context, thread string) iter.Seq[Event] {
	events := engine.Of(g).Subscribe(ctx, thread)
	return func(yield func(Event) bool) {
		events(func(e engine.Event) bool { return yield(newEvent(&e)) })
	}
}
