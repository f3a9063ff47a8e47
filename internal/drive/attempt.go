package drive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// A site says which piece of work is running, and where in the thread.
type site struct {
	identity
	lane *lane
	// work, like task, is valid until the attempt is over.
	work *journal.Work
	// parent is the attempt that called a dynamic node's child.
	parent *attempt
	// arrival is nil unless a catch or a handoff led to the node.
	arrival    *journal.Due
	checkpoint int64
	task       int32
	recovered  bool
	// slotted says that the work takes one of the session's slots.
	slotted bool
}

func (s *site) addr() journal.Addr {
	return journal.Addr{Scope: s.lane.scope.ID, Task: int(s.task), Item: s.item}
}

// An attempt is one try of a node, and the context that it gets.
type attempt struct {
	context.Context
	site
	number int32

	// The session's mutex guards over and notes.
	over  bool
	notes *notes
}

// Attempt is what package runtime sees of an attempt.
type Attempt = attempt

// notes are what an attempt has done through its context. Most do nothing.
type notes struct {
	id    string
	usage []journal.Usage
	// cost includes the attempt's children.
	cost journal.Amount
	// counts numbers the waits and child calls that share a key.
	counts map[countKey]int
	// waits are the open waits that the attempt has come to, and scopes the subgraphs.
	waits     []journal.ID
	scopes    []int
	suspended bool
	// overrun is set if the node, or a child, has succeeded beyond its budget.
	overrun *journal.Overran
	// verdict, if not nil, replaces whatever the node returns.
	verdict error
	// calls holds the initial state of each subgraph called, by key.
	calls map[string]any
	// lent counts the calls in progress, and unseated says that they have the attempt's slot.
	lent     int
	unseated bool
}

type countKey struct {
	kind      journal.WaitKind
	node, key string
}

type attemptKey struct{}

// Current returns the attempt that ctx belongs to, or nil.
func Current(ctx context.Context) *Attempt {
	if a, ok := ctx.(*attempt); ok {
		return a
	}
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return a
}

func (a *attempt) Value(key any) any {
	switch key.(type) {
	case attemptKey:
		return a
	case spec.ParentKey:
		return a.lane.children
	default:
		return a.Context.Value(key)
	}
}

// String keeps a printed context from showing the run's state.
func (a *attempt) String() string { return "takeln node " + a.rules.name }

// note returns the attempt's notes. The caller holds the mutex.
func (a *attempt) note() *notes {
	if a.notes == nil {
		a.notes = new(notes)
	}
	return a.notes
}

// count returns how often key has been counted before. The caller holds the mutex.
func (a *attempt) count(key countKey) int {
	n := a.note()
	if n.counts == nil {
		n.counts = map[countKey]int{}
	}
	n.counts[key]++
	return n.counts[key] - 1
}

// top returns the attempt whose work the journal knows: a, unless it is a child's.
func (a *attempt) top() *attempt {
	for a.parent != nil {
		a = a.parent
	}
	return a
}

// childID returns the execution id of a dynamic node's child, or "" for any other attempt.
func (a *attempt) childID() string {
	if a.parent == nil {
		return ""
	}
	return a.id
}

var errOver = errors.New("the node's attempt is over, so its context can no longer be used")

// usable returns why the attempt can change nothing, or nil. The caller holds the mutex.
func (a *attempt) usable() error {
	for x := a; x != nil; x = x.parent {
		if x.over {
			return errOver
		}
	}
	return a.lane.Err()
}

// ThreadID returns the id of the root thread.
func (a *attempt) ThreadID() string { return a.origin.thread }

// NodeName returns the name of the node.
func (a *attempt) NodeName() string { return a.rules.name }

// Number counts the attempt from 0.
func (a *attempt) Number() int { return int(a.number) }

// Item returns an item's index and how many there are, or zeros.
func (a *attempt) Item() (index, count int) { return max(a.item-1, 0), a.items }

// ExecutionID returns the idempotency key.
func (a *attempt) ExecutionID() string { return a.executionID() }

// LastCheckpointID returns the id of the checkpoint that the node began from.
func (a *attempt) LastCheckpointID() string {
	return journal.CheckpointID(a.origin.seed, a.checkpoint).String()
}

// Recovered reports whether the work was due in a crash.
func (a *attempt) Recovered() bool { return a.recovered }

// Failure returns what led to a catch node, or nil.
func (a *attempt) Failure() *journal.Failure {
	if a.arrival == nil || a.arrival.Cause == nil {
		return nil
	}
	return new(*a.arrival.Cause)
}

// AttemptID returns a random id for this attempt.
func (a *attempt) AttemptID() string {
	a.lane.Lock()
	defer a.lane.Unlock()
	if a.note().id == "" {
		a.notes.id = uuid.NewString()
	}
	return a.notes.id
}

// ResumedInput returns the latest answer that the execution has had, or else the one handed to it.
func (a *attempt) ResumedInput() []byte {
	a.lane.Lock()
	defer a.lane.Unlock()
	if a.usable() != nil {
		return nil
	}
	for _, w := range slices.Backward(a.work.Waits) {
		if w.Kind == journal.Question && w.Outcome == journal.Answered && w.Child == a.childID() {
			return bytes.Clone(w.Value)
		}
	}
	if a.arrival == nil || a.arrival.Input == nil {
		return nil
	}
	var answers [][]byte
	for _, id := range *a.arrival.Input {
		if w := a.lane.Wait(id); w != nil {
			answers = append(answers, w.Value)
		}
	}
	joined := bytes.Join(answers, []byte(","))
	if len(answers) > 1 {
		return slices.Concat([]byte("["), joined, []byte("]"))
	}
	return joined
}

// overrule makes err the attempt's outcome, whatever the node returns.
func (a *attempt) overrule(err error) {
	a.lane.Lock()
	defer a.lane.Unlock()
	if a.note().verdict == nil {
		a.notes.verdict = err
	}
}

// Emit reports v to observers and subscribers.
func (a *attempt) Emit(v any) {
	if a.lane.observed() {
		e := a.event(EventEmit)
		e.Data = v
		a.lane.emit(e)
	}
}

// event returns an event about the attempt.
func (a *attempt) event(kind EventKind) Event {
	e := a.lane.event(kind)
	e.Node, e.ExecutionID, e.Attempt, e.ctx = a.rules.name, a.executionID(), a.Number(), a
	e.ParentID = cmp.Or(a.parentID, e.ParentID)
	e.Item, e.Items = a.Item()
	return e
}

// announce passes the attempt's context through WithNodeContext, and reports its start.
func (a *attempt) announce() error {
	s := a.lane.session
	e := a.event(EventNodeStart)
	if len(s.settings.Contexts) > 0 {
		s.emitting.Lock()
		s.stamp(&e)
		s.emitting.Unlock()
	}
	var err error
	for _, supply := range s.settings.Contexts {
		e.ctx = a.Context
		if err = shield(func() {
			if ctx := supply(a.Context, e); ctx != nil {
				a.Context = ctx
			}
		}); err != nil {
			break
		}
	}
	if s.observed() {
		e.ctx = a
		s.emit(e)
	}
	return err
}
