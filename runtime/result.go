package runtime

import (
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/engine"
)

// Status says where a thread stands.
type Status = checkpoint.Status

// The statuses of a thread. Later versions may add more.
const (
	// Running means that a process holds the thread and is working on it.
	Running = checkpoint.Running
	// Queued means that work was handed over on purpose, and waits for a [Gate] or
	// for a process: after [Detach], an answer, a signal, a due time or a drain.
	Queued = checkpoint.Queued
	// Retrying means that nothing can run until a retry's pause ends, at [Result.WakeAt].
	Retrying = checkpoint.Retrying
	// Abandoned means that work is due because its holder died, or its context ended.
	Abandoned = checkpoint.Abandoned
	// Complete means that nothing is left to run.
	Complete = checkpoint.Complete
	// Yielded means that the thread waits for an answer, a signal or a time.
	Yielded = checkpoint.Yielded
	// Interrupted means that the thread is paused until [Graph.Resume].
	Interrupted = checkpoint.Interrupted
	// Failed means that the thread stopped on an error. [Graph.Resume] tries again.
	Failed = checkpoint.Failed
	// Cancelled means that [Graph.Cancel] ended the thread's turn.
	Cancelled = checkpoint.Cancelled
)

// A Question is something that a node has asked a person.
type Question = checkpoint.Question

// A Retry is a coming attempt of a node, an item or a child.
type Retry struct {
	Node string
	// Attempt is what [NodeContext.Attempt] will return in it, so 1 for the first retry.
	Attempt int
	// At is when it may begin.
	At time.Time
	// Message is the text of the last attempt's error.
	Message string
}

// A Result is where a thread stands. It is filled in on error too, as far as
// the thread could be read. It shares no memory with the graph.
type Result[S any] struct {
	Status Status
	// State is the state at the last checkpoint. The results of a wave that has
	// not ended are saved, but become part of it only through an update or a cancel.
	State S
	// Next lists the nodes that are due.
	Next []string
	// Questions lists every open question, those of subgraphs included.
	Questions []Question
	// WakeAt is when the first sleep, deadline or pause of a [Yielded] or [Retrying] thread ends, or zero.
	WakeAt time.Time
	// Retries lists the work that is pausing before another attempt.
	Retries []Retry
	// SetAside lists the ids of this turn's questions whose answers were saved and
	// then not used, because the node no longer asked just that. It is no error.
	SetAside []string
	// Usage is all that the thread has spent, and UsageByModel its parts in order of name.
	Usage        Usage
	UsageByModel []Usage
	// CheckpointID names the last checkpoint.
	CheckpointID string
	// Turn counts the thread's turns from 1. For [Graph.Send] it is that of the message.
	Turn int
	// Pending counts the messages whose turns have not begun.
	Pending int
	// Cursor is for [Graph.Stream], which then gives all that follows this result.
	Cursor string
	// Err is why the thread is [Failed]. A call that was not refused returns this very error.
	Err error

	_ struct{}
}

func result[S any](out engine.Result, err error) (Result[S], error) {
	res := Result[S]{
		Status: out.Status, Next: out.Next, Questions: out.Questions, WakeAt: out.WakeAt, SetAside: out.SetAside,
		Usage: Usage(engine.Total(out.Usage...)), CheckpointID: out.CheckpointID, Turn: out.Turn, Pending: out.Pending, Cursor: out.Cursor, Err: out.Err,
	}
	if out.State != nil {
		res.State = *valueOf[S](out.State)
	}
	for _, retry := range out.Retries {
		res.Retries = append(res.Retries, Retry(retry))
	}
	for _, u := range out.Usage {
		res.UsageByModel = append(res.UsageByModel, Usage(engine.Total(u)))
	}
	return res, err
}
