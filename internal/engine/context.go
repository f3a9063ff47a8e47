package engine

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// An origin is what a graph's ids derive from. Records keep it long after the run.
type origin struct {
	thread, graph string
	// name is the thread's id, or the id of a subgraph's call or of a branch.
	name string
	seed journal.ID
	// caller is the execution id of the node that called a subgraph, and path has the keys of the calls that led there.
	caller string
	path   []string
	turn   int
	// branch is the first node of a branch.
	branch string
}

// An identity is all that it takes to work out an execution's id. It refers to no task, so that a record keeps none alive.
type identity struct {
	origin *origin
	name   string
	// since is the checkpoint at which a node became due.
	since int64
	// derived is nil until the id has been worked out.
	derived *derived
}

// derived has an execution id, and for an item, a child or a step that of its parent.
type derived struct{ id, parentID string }

func (l *level) identityOf(node *journal.Task) identity {
	id := identity{origin: l.origin, name: node.Name, since: node.Since}
	if node.Via != nil && node.Via.Origin != "" { // it keeps the id that it had under its first name
		id.derived = &derived{id: id.under(node.Via.Origin)}
	}
	return id
}

func (id *identity) executionID() string {
	if id.derived != nil {
		return id.derived.id
	}
	return id.under(id.name)
}

// under returns the execution id of a node that became due under the given name.
func (id *identity) under(name string) string {
	return journal.NodeID(id.origin.name, id.origin.seed, name, id.since)
}

type attemptKey struct{}

// Current returns the attempt that ctx belongs to, or nil.
func Current(ctx context.Context) *Attempt {
	a, _ := ctx.Value(attemptKey{}).(*Attempt)
	return a
}

// Value implements [context.Context].
func (a *Attempt) Value(key any) any {
	switch key.(type) {
	case attemptKey:
		return a
	case spec.ParentKey:
		return a.level.graph.program
	default:
		return a.Context.Value(key)
	}
}

// anonymous is a caller's context for somebody else's turn, which must not run with the caller's identity or tokens.
type anonymous struct{ context.Context }

func (anonymous) Value(any) any { return nil }

// String keeps a printed context from showing the run's state.
func (a *Attempt) String() string { return "takeln node " + a.node.Name }

// lock is for the methods that nodes call. It returns the runner, whose lock the caller then frees.
func (a *Attempt) lock() *runner {
	a.level.r.hold.Lock()
	return a.level.r
}

// Info is what an attempt knows of itself from the start. Package runtime documents it.
type Info struct {
	ThreadID, NodeName   string
	Attempt, Item, Items int
	Recovered            bool
	Failure              *journal.Caught
}

// Info returns what the attempt knows of itself.
func (a *Attempt) Info() Info {
	info := Info{
		ThreadID: a.origin.thread, NodeName: a.node.Name, Attempt: int(a.number),
		Recovered: a.recovered, Failure: a.via.Get().Cause,
	}
	if a.batch != nil && a.parent == nil {
		info.Item, info.Items = int(a.item), a.batch.batch.Len()
	}
	return info
}

// ExecutionID returns the idempotency key.
func (a *Attempt) ExecutionID() string { return a.executionID() }

// LastCheckpointID returns the id of the checkpoint that the node, or its branch, began from.
func (a *Attempt) LastCheckpointID() string {
	l := a.level
	for l.outer != nil {
		l = l.outer
	}
	return journal.CheckpointID(l.origin.seed, a.checkpoint).String()
}

// AttemptID returns a random id for this attempt.
func (a *Attempt) AttemptID() string {
	defer a.lock().hold.Unlock()
	if a.note().id == "" {
		a.notes.id = uuid.NewString()
	}
	return a.notes.id
}

// ResumedInput returns the latest answer that the execution has had, or else the one handed to it.
func (a *Attempt) ResumedInput() []byte {
	r := a.lock()
	defer r.hold.Unlock()
	if a.over || a.level.over {
		return nil
	}
	for _, w := range slices.Backward(a.task.Waits) {
		if w.Kind == journal.Question && w.Outcome == journal.Answered {
			return bytes.Clone(w.Value)
		}
	}
	var answers [][]byte
	for _, id := range a.via.Get().Inputs {
		if w := r.t.Wait(id); w != nil {
			answers = append(answers, w.Value)
		}
	}
	joined := bytes.Join(answers, []byte(","))
	if len(answers) > 1 {
		return slices.Concat([]byte("["), joined, []byte("]"))
	}
	if len(answers) == 0 {
		return nil
	}
	return joined
}

// event returns an event about the attempt. It needs no lock.
func (a *Attempt) event(kind EventKind) Event {
	e, info := a.level.event(kind), a.Info()
	e.Node, e.ExecutionID, e.Attempt, e.Item, e.Items = info.NodeName, a.ExecutionID(), info.Attempt, info.Item, info.Items
	e.Context = a
	if a.step != nil {
		e.Step, e.Key = true, a.step.key
	}
	if a.derived != nil {
		e.ParentID = cmp.Or(a.derived.parentID, e.ParentID)
	}
	return e
}

// event returns an event about the level.
func (l *level) event(kind EventKind) Event {
	o := l.origin
	return Event{Kind: kind, Thread: o.thread, Graph: o.graph, ParentID: o.caller, Path: slices.Clone(o.path), Branch: o.branch, Turn: o.turn}
}
