package journal

import (
	"cmp"
	"slices"

	"github.com/takeln/takeln/runtime/codec"
)

// A Scope is one graph's part of a thread: the root, or a subgraph that a node called.
type Scope struct {
	ID int
	// Key tells a subgraph from its caller's other calls.
	Key string
	// Seed makes the scope's checkpoint ids its own.
	Seed ID
	Edition

	// State is the state before the wave.
	State Document
	// Checkpoint numbers that state: by its record in the root, and by
	// counting in a subgraph.
	Checkpoint int64
	// Steps counts the waves since the last outside input.
	Steps int
	// Spent is the cost of the scope and of those below it.
	Spent Amount

	// Wave holds the nodes to run now, and Held the joins that are due but waiting.
	Wave  []Task
	Held  []Due
	Pause Pause
	// Handoffs are questions whose answers go to due nodes. The wave does not
	// start while one is open.
	Handoffs []*Wait

	// Runner is for a holder to keep the subgraph's typed run in. It is not saved.
	Runner any

	caller *Work
}

// Pause says whether a scope has stopped before its wave.
type Pause uint8

// A scope goes from Unpaused to Paused to Passed, at most once a wave.
const (
	Unpaused Pause = iota
	Paused
	Passed
)

// A Document is JSON, and the patches that bring it up to date.
type Document struct {
	Base    []byte
	Patches [][]byte
}

// JSON returns the document with its patches applied.
func (d *Document) JSON() ([]byte, error) {
	if len(d.Patches) > 0 {
		patched, err := codec.Apply(d.Base, d.Patches...)
		if err != nil {
			return nil, err
		}
		*d = Document{Base: patched}
	}
	return d.Base, nil
}

// A Due is a node that has been reached and has not run.
type Due struct {
	Node string
	// Since is the checkpoint at which it first became due, and Origin its
	// name at that time, if it has been renamed. They fix its execution id.
	Since  int64
	Origin string
	// Cause is the failure that led here through catch=.
	Cause *Failure
	// Input has the handoffs whose answers the node gets.
	Input *Inputs
}

// Inputs lists handoffs in the order of the nodes that made them.
type Inputs []ID

// Join returns the handoffs of both lists, either of which may be nil.
func (in *Inputs) Join(other *Inputs) *Inputs {
	if in == nil || other == nil || in == other {
		return cmp.Or(in, other)
	}
	return new(slices.Compact(slices.Concat(*in, *other)))
}

// A Failure is what a catch node is told.
type Failure struct {
	// Node is the node that failed.
	Node string
	// ExecutionID is that of the failed execution, and so its idempotency key.
	ExecutionID string
	// Message is the text of its error.
	Message string
}

// A Task is a node in a wave.
type Task struct {
	Due
	Work
	// Picks are the successors that a finished node chose.
	Picks []string
	// Caught is set if the node failed and goes on to its catch.
	Caught *Failure
	// Handoff is the question that the node left for its successors.
	Handoff *ID
	// Items are an each node's. Those not begun are nil or missing.
	Items []*Work
	// Labels, if not nil, stand for the items' indexes in their execution ids.
	// They keep each id with its item when an update changes the list.
	Labels []string
}

// Work is the progress of one execution: a node's or an item's.
type Work struct {
	Done bool
	// Started says that an attempt is known to have begun in this run, and left no result.
	Started bool
	// Recovered says that the work was due when its holder crashed, and Crashed
	// that it had Started.
	Recovered, Crashed bool
	// Forgiven says that somebody resumed the thread knowing of that crash.
	Forgiven bool
	// Suspended says that running the work now would only make it wait again.
	Suspended bool
	// Roused says that a wait ended after the last attempt began.
	Roused bool

	// Failures counts the failed attempts, and RetryAt is when the next may begin.
	Failures int
	RetryAt  Time
	Spent    Amount
	// Result is a finished node's patch, or a finished item's value.
	Result []byte
	Waits  []*Wait

	calls      []*Scope
	callsByKey map[string]*Scope

	scope *Scope
	// caller is an item's node, or else the work that called the scope.
	caller *Work
}

// Call returns the subgraph that the work called with key, or nil.
func (w *Work) Call(key string) *Scope { return w.callsByKey[key] }

// rouse marks the work, and all that waits for it, as worth running again.
func (w *Work) rouse() {
	for ; w != nil; w = w.caller {
		w.Suspended, w.Roused = false, true
	}
}

// Untouched reports whether nothing has happened to the work since it became due.
func (w *Work) Untouched() bool { return !w.begun() && !w.Recovered && !w.Suspended && !w.Roused }

func (w *Work) begun() bool {
	return w.Done || w.Started || w.Crashed || w.Failures > 0 || len(w.Waits)+len(w.calls) > 0
}

// HasItemProgress reports whether anything is saved about any of the task's items.
func (t *Task) HasItemProgress() bool {
	return slices.ContainsFunc(t.Items, func(w *Work) bool { return w != nil && w.begun() })
}

// Begun reports whether anything is saved about the wave's work.
func (s *Scope) Begun() bool {
	for w := range s.works {
		if w.begun() {
			return true
		}
	}
	return false
}

// Blocked reports whether the scope can do nothing until it hears from outside.
func (s *Scope) Blocked() bool {
	if s.Pause == Paused {
		return true
	}
	waiting, done := false, true
	for i := range s.Wave {
		waiting = waiting || s.Wave[i].Suspended
		done = done && (s.Wave[i].Done || s.Wave[i].Suspended)
	}
	return waiting && done || s.GatedByHandoff()
}

// GatedByHandoff reports whether the wave may not begin yet. A handoff that is
// asked during a wave holds up only the next.
func (s *Scope) GatedByHandoff() bool {
	return len(s.Handoffs) > 0 &&
		slices.ContainsFunc(s.Handoffs, func(w *Wait) bool { return w.Outcome == Open }) &&
		!slices.ContainsFunc(s.Wave, func(t Task) bool { return t.Handoff != nil })
}

// hearInput restarts the count of steps here and in every calling scope.
func (s *Scope) hearInput() {
	for s.Steps = 0; s.caller != nil; s.Steps = 0 {
		s = s.caller.scope
	}
}

// works yields the scope's nodes and their items.
func (s *Scope) works(yield func(*Work) bool) {
	for i := range s.Wave {
		task := &s.Wave[i]
		if !yield(&task.Work) {
			return
		}
		for _, item := range task.Items {
			if item != nil && !yield(item) {
				return
			}
		}
	}
}

// all yields the scope and every one below it.
func (s *Scope) all(yield func(*Scope) bool) { s.walk(yield) }

func (s *Scope) walk(yield func(*Scope) bool) bool {
	if !yield(s) {
		return false
	}
	for w := range s.works {
		for _, child := range w.calls {
			if !child.walk(yield) {
				return false
			}
		}
	}
	return true
}

// allWorks yields the work of the scope and of every one below it.
func (s *Scope) allWorks(yield func(*Work) bool) {
	for scope := range s.all {
		for w := range scope.works {
			if !yield(w) {
				return
			}
		}
	}
}

// setWave replaces the wave with fresh tasks.
func (s *Scope) setWave(due []Due) {
	s.Wave = slices.Grow(s.Wave[:0], len(due))[:len(due)]
	clear(s.Wave)
	for i := range due {
		task := &s.Wave[i]
		task.Due, task.scope, task.caller = due[i], s, s.caller
		if task.Since == 0 {
			task.Since = s.Checkpoint
		}
	}
}

// begin puts a new scope at its first checkpoint, with due to run.
func (s *Scope) begin(due, held []Due) {
	s.Checkpoint = 1
	s.setDue(due, held)
}

func (s *Scope) setDue(due, held []Due) {
	s.setWave(due)
	s.Held = append(s.Held[:0], held...)
	for i := range s.Held {
		if s.Held[i].Since == 0 {
			s.Held[i].Since = s.Checkpoint
		}
	}
}
