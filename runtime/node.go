package runtime

import (
	"bytes"
	"context"

	"github.com/takeln/takeln/internal/engine"
)

// A NodeContext tells a node where it is. Outside a run, every method returns zero.
type NodeContext struct {
	attempt *engine.Attempt
}

// Info returns the NodeContext of the node that ctx was given to.
func Info(ctx context.Context) NodeContext { return NodeContext{engine.Current(ctx)} }

func (n NodeContext) info() engine.Info {
	if n.attempt == nil {
		return engine.Info{}
	}
	return n.attempt.Info()
}

func inRun[T any](n NodeContext, get func(*engine.Attempt) T) (v T) {
	if n.attempt != nil {
		v = get(n.attempt)
	}
	return v
}

// ThreadID returns the thread's id. In a subgraph, that is the root's.
func (n NodeContext) ThreadID() string { return n.info().ThreadID }

// NodeName returns the name of the node.
func (n NodeContext) NodeName() string { return n.info().NodeName }

// Attempt returns how many attempts have failed before this one, since the node
// last came to a new wait.
func (n NodeContext) Attempt() int { return n.info().Attempt }

// ExecutionID returns the idempotency key of this piece of work. It survives
// retries, crashes, questions, updates and a rename, and differs for each visit
// of a loop, each item, each call of a child or a step, and each node of a subgraph.
func (n NodeContext) ExecutionID() string { return inRun(n, (*engine.Attempt).ExecutionID) }

// AttemptID returns a random UUID that no other attempt has.
func (n NodeContext) AttemptID() string { return inRun(n, (*engine.Attempt).AttemptID) }

// LastCheckpointID returns the id of the checkpoint whose state the node, or its branch, was given.
func (n NodeContext) LastCheckpointID() string { return inRun(n, (*engine.Attempt).LastCheckpointID) }

// Recovered reports whether the work was due when a process died, so that part
// of it may have been done already.
func (n NodeContext) Recovered() bool { return n.info().Recovered }

// ResumedInput returns, as JSON, the latest answer to this execution's own
// questions, or else the answer that a [Handoff] passed to it, or nil. If several
// nodes hand off to it, it gets an array of their answers.
func (n NodeContext) ResumedInput() []byte { return inRun(n, (*engine.Attempt).ResumedInput) }

// Failure returns what sent the thread to this node through catch=, or nil. If
// several nodes of a wave did, it is the first declared.
func (n NodeContext) Failure() *Failure {
	if caught := n.info().Failure; caught != nil {
		return new(Failure(*caught))
	}
	return nil
}

// BudgetRemaining returns what is left of the tightest budget that applies to
// the node, and whether there is one.
func (n NodeContext) BudgetRemaining() (float64, bool) {
	if n.attempt == nil {
		return 0, false
	}
	return n.attempt.BudgetRemaining()
}

// Item returns the index of an each node's item and how many there are. For any
// other node, count is 0.
func (n NodeContext) Item() (index, count int) {
	info := n.info()
	return info.Item, info.Items
}

// Unfinished returns, in the nodes that run once a turn is cancelled, the work of their
// graph that had started and did not finish. Any of it may have had effects.
func (n NodeContext) Unfinished() []Unfinished {
	var work []Unfinished
	for _, saved := range inRun(n, (*engine.Attempt).Unfinished) {
		u := Unfinished{Node: saved.Node, ExecutionID: saved.ExecutionID, Calls: map[string][]byte{}}
		for _, call := range saved.Calls {
			if call.Step == "" {
				u.Calls[call.Key] = bytes.Clone(call.Result)
			} else {
				u.Steps = append(u.Steps, FinishedStep{Name: call.Step, Key: call.Key, ExecutionID: call.ID, Result: bytes.Clone(call.Result)})
			}
		}
		for _, step := range saved.Steps {
			u.UnfinishedSteps = append(u.UnfinishedSteps, UnfinishedStep(step))
		}
		work = append(work, u)
	}
	return work
}

// Unfinished is a node or an item that a cancel cut short.
type Unfinished struct {
	Node string
	// ExecutionID is the idempotency key that it had.
	ExecutionID string
	// Calls has, by key, the final state of each subgraph that it had seen to its end, as JSON.
	// One that an unfinished step called has the step's name and key before its own, as in "Book/rome/trip".
	Calls map[string][]byte
	// Steps are those that it had seen succeed, in the order in which it first called them.
	Steps []FinishedStep
	// UnfinishedSteps had started too, and were running, waiting or failed. Any of them may have had effects.
	UnfinishedSteps []UnfinishedStep
}

// An UnfinishedStep is a call of a step that has no result.
type UnfinishedStep struct {
	Name, Key string
	// ExecutionID is the idempotency key that it had.
	ExecutionID string
}

// A FinishedStep is a call of a step whose result is saved.
type FinishedStep struct {
	Name, Key string
	// ExecutionID is the idempotency key that it had.
	ExecutionID string
	// Result is JSON, or nil for a step that returns only an error.
	Result []byte
}

// A Failure tells a catch node what failed. It is saved, so it is the same after a restart.
type Failure struct {
	// Node is the node that failed.
	Node string
	// ExecutionID is that of the failed execution, and so its idempotency key.
	ExecutionID string
	// Message is the text of its error.
	Message string
}

// Usage is what a node spent.
type Usage struct {
	// Cost is in whatever unit the budget is. Costs add exactly, to twelve decimal places.
	Cost                float64
	TokensIn, TokensOut int
	// Model names what was used. In a total over several models it is empty.
	Model string
}

// Spend charges u to the thread, whether or not the attempt then succeeds. It is
// saved with the attempt, or after a second if that is sooner. Going past a budget
// is no error here, so that the node can return the result that was paid for.
//
// A negative or NaN cost or count is [ErrInvalidInput], and fails the node even
// if it is ignored.
func Spend(ctx context.Context, u Usage) error {
	if a := engine.Current(ctx); a != nil {
		return a.Spend(engine.Usage(u))
	}
	return engine.CheckUsage(engine.Usage(u))
}

// Emit passes v, such as a token, to observers and subscribers as an
// [EventEmit]. It is not saved, so a node that runs again emits again.
func Emit(ctx context.Context, v any) {
	if a := engine.Current(ctx); a != nil {
		a.Emit(v)
	}
}

// Call runs g as a subgraph of the calling node, and returns its final state.
//
// The subgraph is saved step by step as part of the caller's thread, under the
// caller's execution id and key. When the node runs again, the subgraph goes on
// from where it was, with its first initial state, or gives its saved result or
// failure. If an update has changed initial, the node fails once with [ErrConflict].
// Its questions, costs and events surface in the root, and if it waits so does
// the caller. Of g's options, retries, limits, budget, interrupts and the crash
// and failure policies apply; its store, keys and observers are not used.
//
// A node may make several calls at once, each with its own key. A ctx that is
// cancelled with the cause [ErrWaiting], as errgroup does, stops none of them.
func Call[S any](ctx context.Context, key string, g *Graph[S], initial S) (final S, err error) {
	a := engine.Current(ctx)
	if a == nil { // a plain unit test
		if a, err = engine.Rehearse(ctx, engine.Rehearsal{}); err != nil {
			return final, err
		}
	}
	s, err := a.Call(ctx, key, engine.Of(g), g.program.wrap(&initial))
	if err != nil {
		return final, err
	}
	return *valueOf[S](s), nil
}
