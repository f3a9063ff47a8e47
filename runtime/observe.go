package runtime

import (
	"context"
	"iter"

	"github.com/takeln/takeln/internal/drive"
)

// An Event is something that happened in a run: its Kind, its Seq within the
// Run, and where they apply the Thread, Graph, Node, ExecutionID, ParentID,
// Attempt, Item, Items, CutShort, Duration, Usage, Status, CheckpointID, Err and
// Data. It holds no state, unless a node emits some.
type Event = drive.Event

// EventKind says what an [Event] reports.
type EventKind = drive.EventKind

// The kinds of event. Later versions may add more.
const (
	// EventRunStart is sent when a call begins to run a thread.
	EventRunStart = drive.EventRunStart
	// EventRunEnd is a run's last event. It has the Status, Duration and Err, and the thread's Usage.
	EventRunEnd = drive.EventRunEnd
	// EventNodeStart is sent before each attempt of a node, item or child.
	EventNodeStart = drive.EventNodeStart
	// EventNodeEnd has the attempt's Duration, own Usage and Err, which matches
	// [ErrWaiting] if it was suspended.
	EventNodeEnd = drive.EventNodeEnd
	// EventRetry follows the end of an attempt that will be retried after Duration.
	EventRetry = drive.EventRetry
	// EventCheckpoint is sent once the checkpoint CheckpointID is saved.
	EventCheckpoint = drive.EventCheckpoint
	// EventQuestion is sent once a new [Question], its Data, is saved.
	EventQuestion = drive.EventQuestion
	// EventSpend has the Usage given to one call of [Spend].
	EventSpend = drive.EventSpend
	// EventEmit has, as Data, what a node passed to [Emit].
	EventEmit = drive.EventEmit
	// EventUnserved says that a due thread could not be run here, because of Err.
	EventUnserved = drive.EventUnserved
	// EventMissed tells a slow subscriber, in Data, the int number of events that it missed.
	EventMissed = drive.EventMissed
)

// An ExecutionRecord sums up one execution of a Node: its Thread, ExecutionID,
// Attempts, Start, Duration, Usage and Err.
type ExecutionRecord = drive.ExecutionRecord

// WithObserver has observe called with every event. A run calls it serially and
// waits for it, so it should be quick and must not call the graph about the same
// thread. A panic in it is logged and does not stop the run. Observers add up.
func WithObserver(observe func(Event)) Option {
	if observe == nil {
		return badOption("WithObserver: the observer is nil")
	}
	return func(s *drive.Settings) { s.Observers = append(s.Observers, observe) }
}

// WithNodeContext has supply derive each attempt's context from the one given,
// just before its [EventNodeStart]. Unlike values in a call's context, this
// reaches nodes that are run by recovery or [Graph.Serve]. Several apply in order.
func WithNodeContext(supply func(context.Context, Event) context.Context) Option {
	if supply == nil {
		return badOption("WithNodeContext: the function is nil")
	}
	return func(s *drive.Settings) { s.Contexts = append(s.Contexts, supply) }
}

// Records returns this process's latest executions, oldest first: at most [Limits.MaxRecords].
func (g *Graph[S]) Records() []ExecutionRecord { return g.driver.Records() }

// Subscribe returns the events of a thread, or of all if thread is empty, that
// this Graph runs from now on. The sequence can be read once, and ends with ctx.
//
// It never slows a run. A reader that falls 4,096 events behind loses the
// oldest, and gets an [EventMissed] in their place.
func (g *Graph[S]) Subscribe(ctx context.Context, thread string) iter.Seq[Event] {
	return g.driver.Subscribe(ctx, thread)
}
