package runtime

import (
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
)

// Errors about a call. Test for them with [errors.Is].
var (
	// ErrThreadID means that a thread id is empty, too long or not printable.
	ErrThreadID = checkpoint.ErrThreadID
	// ErrNoThread means that the store has no such thread.
	ErrNoThread = thread.ErrNoThread
	// ErrNoCheckpoint means that the thread has no such checkpoint, or no longer does.
	ErrNoCheckpoint = thread.ErrNoCheckpoint
	// ErrThreadExists means that the id belongs to a thread that began otherwise.
	ErrThreadExists = thread.ErrThreadExists
	// ErrWrongGraph means that the thread belongs to a graph with another name.
	ErrWrongGraph = thread.ErrWrongGraph
	// ErrUnfinished means that [Graph.Continue], or [Graph.Send] with [Reject], found a turn still under way.
	ErrUnfinished = thread.ErrUnfinished
	// ErrFinished means that a signal was sent to a complete or cancelled thread.
	ErrFinished = thread.ErrFinished
	// ErrInvalidInput means that an answer, signal, cost or option is not acceptable, or
	// that a node called its own thread.
	ErrInvalidInput = thread.ErrInvalidInput
	// ErrNotAsked means that a question is unknown, withdrawn or expired.
	ErrNotAsked = thread.ErrNotAsked
	// ErrAnswered means that a question already has a different answer.
	ErrAnswered = thread.ErrAnswered
	// ErrCheckpoint means that the store failed, or that a record is damaged,
	// missing or sealed with a key that was not given.
	ErrCheckpoint = thread.ErrCheckpoint
	// ErrDecode means that saved data has no place in today's types.
	ErrDecode = codec.ErrDecode
)

// Errors that stop a run. A thread that failed with one still matches it when it is read back.
var (
	// ErrNodeNotFound means that a pick, a plan or a saved thread names something unknown.
	ErrNodeNotFound = engine.ErrNodeNotFound
	// ErrBudget means that a budget is exceeded. A node may return it too; it is never retried.
	ErrBudget = engine.ErrBudget
	// ErrDeadlock means that the tasks of a plan need each other.
	ErrDeadlock = engine.ErrDeadlock
	// ErrPanic means that a node, route or merge function panicked. The text has the stack.
	ErrPanic = engine.ErrPanic
	// ErrEncode means that the state holds something that cannot be saved.
	ErrEncode = codec.ErrEncode
	// ErrDepth means that subgraphs, children or steps are nested deeper than [Limits.MaxDepth].
	ErrDepth = engine.ErrDepth
	// ErrStepLimit means that a thread ran [Limits.MaxSteps] waves with no outside input.
	ErrStepLimit = engine.ErrStepLimit
	// ErrTooLarge means that a state, a list of items or an input is past its limit.
	ErrTooLarge = thread.ErrTooLarge
	// ErrPartialWave means that nodes failed under [ContinueOnError]. See [WaveError].
	ErrPartialWave = engine.ErrPartialWave
	// ErrConflict means that parallel work made changes that do not combine, or that a
	// key names two different calls.
	ErrConflict = engine.ErrConflict
	// ErrCrashed means that a crash was not to be passed over: see [FailOnCrash].
	ErrCrashed = engine.ErrCrashed
)

// Errors that a node gets from [Ask], [Await], [Sleep] and [First].
var (
	// ErrWaiting means that the node is suspended. Return it.
	ErrWaiting = engine.ErrWaiting
	// ErrExpired means that the time given to [Within] has passed.
	ErrExpired = engine.ErrExpired
)

// A NodeError says that a node or a step failed for good.
type NodeError struct {
	Thread, Node string
	// Attempts is how many times the node was tried.
	Attempts int
	// Err is the last attempt's error. If the failure is a step's, or was read back from a
	// store, it keeps its text and what [errors.Is] finds in it, but not the node's own types.
	Err error

	origin
}

type origin = engine.Origin

func (e *NodeError) Error() string {
	part, step := engine.Part(e.origin)
	text := fmt.Sprintf("thread %q: node %s%s failed", e.Thread, e.Node, part)
	if step { // its caller's error names the thread
		text = fmt.Sprintf("step %s%s failed", e.Node, part)
	}
	if e.Attempts > 1 {
		text += fmt.Sprintf(" after %d attempts", e.Attempts)
	}
	return fmt.Sprintf("%s: %v", text, e.Err)
}

// Unwrap returns Err.
func (e *NodeError) Unwrap() error { return e.Err }

// A WaveError says which parts of a wave failed under [ContinueOnError], and which did not.
type WaveError struct {
	// Succeeded names the nodes whose results are saved, and items as Node[index].
	Succeeded []string
	// Failed is in declaration order.
	Failed []*NodeError
}

func (e *WaveError) Error() string {
	failures := make([]string, len(e.Failed))
	for i, failure := range e.Failed {
		failures[i] = failure.Error()
	}
	return fmt.Sprintf("%v: %s; succeeded: %s", ErrPartialWave, engine.ListSome(failures, "; "), engine.ListSome(e.Succeeded, ", "))
}

// Unwrap returns [ErrPartialWave] and the failures.
func (e *WaveError) Unwrap() []error {
	errs := []error{ErrPartialWave}
	for _, failure := range e.Failed {
		errs = append(errs, failure)
	}
	return errs
}

// Retryable marks err as worth another attempt. It returns nil for nil.
func Retryable(err error) error { return engine.Retryable(err, 0) }

// RetryAfter marks err as worth another attempt once d has passed, however long
// the policy would wait. It returns nil for nil.
func RetryAfter(err error, d time.Duration) error { return engine.Retryable(err, d) }

// Fatal marks err as final, even for a node with retry=all. It returns nil for nil.
func Fatal(err error) error { return engine.Fatal(err) }
