package runtime

import (
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/drive"
	"github.com/takeln/takeln/internal/journal"
)

// Status says where a thread stands.
type Status = checkpoint.Status

// The statuses of a thread. Later versions may add more.
const (
	// Running means that a process holds the thread and is working on it.
	Running = checkpoint.Running
	// Abandoned means that work is due and nobody holds the thread.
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

// A Result is where a thread stands. It is filled in on error too, as far as
// the thread could be read. It shares no memory with the graph.
type Result[S any] struct {
	Status Status
	// State is the state at the last checkpoint. The results of a wave that has
	// not ended are saved, but not yet part of it.
	State S
	// Next lists the nodes that are due.
	Next []string
	// Questions lists every open question, those of subgraphs included.
	Questions []Question
	// WakeAt is when a [Yielded] thread's first sleep or deadline ends, or zero.
	WakeAt time.Time
	// Usage is all that the thread has spent, and UsageByModel its parts in order of name.
	Usage        Usage
	UsageByModel []Usage
	// CheckpointID names the last checkpoint.
	CheckpointID string
	// Err is why the thread is [Failed]. A call that was not refused returns this very error.
	Err error

	_ struct{}
}

func result[S any](out drive.Outcome[S], err error) (Result[S], error) {
	t := out.Thread
	if t == nil {
		return Result[S]{}, err
	}
	res := Result[S]{Status: out.Status, Next: t.AppendNext(nil), Questions: t.Questions(), Err: out.Fault}
	if out.State != nil {
		res.State = *out.State
	}
	if out.Status == Yielded {
		res.WakeAt = t.NextDeadline().Go()
	}
	res.Usage = drive.Total(t.Usage...)
	for _, u := range t.Usage {
		res.UsageByModel = append(res.UsageByModel, drive.Total(u))
	}
	if t.Root.Checkpoint > 0 {
		res.CheckpointID = journal.CheckpointID(t.Root.Seed, t.Root.Checkpoint).String()
	}
	return res, err
}
