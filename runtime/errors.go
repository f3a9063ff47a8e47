package runtime

import (
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/drive"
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
	// ErrUnfinished means that [Graph.Continue] found a turn still under way.
	ErrUnfinished = drive.ErrUnfinished
	// ErrFinished means that a signal was sent to a complete or cancelled thread.
	ErrFinished = thread.ErrFinished
	// ErrInvalidInput means that an answer, signal, cost or option is not acceptable.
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
	ErrNodeNotFound = drive.ErrNodeNotFound
	// ErrBudget means that a budget is exceeded. A node may return it too; it is never retried.
	ErrBudget = drive.ErrBudget
	// ErrDeadlock means that the tasks of a plan need each other.
	ErrDeadlock = drive.ErrDeadlock
	// ErrPanic means that a node, route or merge function panicked. The text has the stack.
	ErrPanic = drive.ErrPanic
	// ErrEncode means that the state holds something that cannot be saved.
	ErrEncode = codec.ErrEncode
	// ErrDepth means that subgraphs or children are nested deeper than [Limits.MaxDepth].
	ErrDepth = drive.ErrDepth
	// ErrStepLimit means that a thread ran [Limits.MaxSteps] waves with no outside input.
	ErrStepLimit = drive.ErrStepLimit
	// ErrTooLarge means that a state, a list of items or an input is past its limit.
	ErrTooLarge = thread.ErrTooLarge
	// ErrPartialWave means that nodes failed under [ContinueOnError]. See [WaveError].
	ErrPartialWave = drive.ErrPartialWave
	// ErrConflict means that parallel work made changes that do not combine.
	ErrConflict = drive.ErrConflict
	// ErrCrashed means that a crash was not to be passed over: see [FailOnCrash].
	ErrCrashed = drive.ErrCrashed
)

// Errors that a node gets from [Ask], [Await] and [Sleep].
var (
	// ErrWaiting means that the node is suspended. Return it.
	ErrWaiting = drive.ErrWaiting
	// ErrExpired means that the time given to [Within] has passed.
	ErrExpired = drive.ErrExpired
)

// A NodeError says which Node of which Thread failed for good, and after how
// many Attempts. It wraps Err, the node's own error.
type NodeError = drive.NodeError

// A WaveError lists the nodes that Succeeded and those that Failed under
// [ContinueOnError]. It matches [ErrPartialWave] and each failure.
type WaveError = drive.WaveError

// Retryable marks err as worth another attempt. It returns nil for nil.
func Retryable(err error) error { return drive.Retryable(err, 0) }

// RetryAfter marks err as worth another attempt once d has passed, however long
// the policy would wait. It returns nil for nil.
func RetryAfter(err error, d time.Duration) error { return drive.Retryable(err, d) }

// Fatal marks err as final, even for a node with retry=all. It returns nil for nil.
func Fatal(err error) error { return drive.Fatal(err) }
