package drive

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
)

// Package runtime documents these errors.
var (
	ErrNodeNotFound = errors.New("node not found")
	ErrBudget       = errors.New("budget exceeded")
	ErrDeadlock     = errors.New("deadlock")
	ErrPanic        = errors.New("panic")
	ErrDepth        = errors.New("nested too deeply")
	ErrStepLimit    = errors.New("step limit reached")
	ErrPartialWave  = errors.New("part of a wave failed")
	ErrConflict     = errors.New("conflict")
	ErrCrashed      = errors.New("crashed")
	ErrUnfinished   = errors.New("thread has not finished")
	ErrWaiting      = errors.New("waiting")
	ErrExpired      = errors.New("wait expired")
)

// A NodeError says that a node failed for good.
type NodeError struct {
	Thread, Node string
	// Attempts is how many times the node was tried.
	Attempts int
	// Err is the last attempt's error. If the failure was read back from a
	// store, it keeps the text and the runtime's own errors, but not the node's types.
	Err error

	// part names the item that failed, and advice says what to do about it.
	part, advice string
	// catchable is false for a fault that is not the node's own doing.
	catchable bool
}

func (e *NodeError) Error() string {
	text := fmt.Sprintf("thread %q: node %s%s failed", e.Thread, e.Node, e.part)
	if e.Attempts > 1 {
		text += fmt.Sprintf(" after %d attempts", e.Attempts)
	}
	return fmt.Sprintf("%s: %v%s", text, e.Err, e.advice)
}

// Unwrap returns Err.
func (e *NodeError) Unwrap() error { return e.Err }

// verdict hides the wish for a retry inside e, so that a caller does not retry
// what a subgraph or child has already given up on.
func (*NodeError) verdict() mark { return mark{} }

// A WaveError says which parts of a wave failed and which did not. It matches
// ErrPartialWave and each of its failures.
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
	return fmt.Sprintf("%v: %s; succeeded: %s", ErrPartialWave, listSome(failures, "; "), listSome(e.Succeeded, ", "))
}

// Unwrap returns ErrPartialWave and the failures.
func (e *WaveError) Unwrap() []error {
	errs := []error{ErrPartialWave}
	for _, failure := range e.Failed {
		errs = append(errs, failure)
	}
	return errs
}

func listSome(items []string, separator string) string {
	const shown = 20
	switch {
	case len(items) == 0:
		return "none"
	case len(items) > shown:
		return fmt.Sprintf("%s%sand %d more", strings.Join(items[:shown], separator), separator, len(items)-shown)
	default:
		return strings.Join(items, separator)
	}
}

// A mark is what a node says about retrying its error.
type mark struct {
	retry, fatal bool
	after        time.Duration
}

type markedError struct {
	error
	mark
}

func (e *markedError) Unwrap() error { return e.error }
func (e *markedError) verdict() mark { return e.mark }

// errFatal is matched by an error that is marked fatal at any depth.
var errFatal = errors.New("fatal")

func (e *markedError) Is(target error) bool { return e.fatal && target == errFatal }

// Retryable marks err to be retried, no sooner than after.
func Retryable(err error, after time.Duration) error {
	return withMark(err, mark{retry: true, after: after})
}

// Fatal marks err never to be retried.
func Fatal(err error) error { return withMark(err, mark{fatal: true}) }

func withMark(err error, m mark) error {
	if err == nil {
		return nil
	}
	return &markedError{err, m}
}

// markOf returns the outermost mark on err, unless any is fatal.
func markOf(err error) mark {
	if errors.Is(err, errFatal) {
		return mark{fatal: true}
	}
	type judged interface {
		error
		verdict() mark
	}
	if marked, ok := errors.AsType[judged](err); ok {
		return marked.verdict()
	}
	return mark{}
}

// panicked turns a recovered value into an error. It is called from the
// deferred function, while the stack is still there.
func panicked(value any) error {
	if err, ok := value.(error); ok {
		return fmt.Errorf("%w: %w\n\n%s", ErrPanic, err, debug.Stack())
	}
	return fmt.Errorf("%w: %v\n\n%s", ErrPanic, value, debug.Stack())
}

// shield runs users' code that is not a node, such as a route.
func shield(f func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = panicked(value)
		}
	}()
	f()
	return nil
}

// vetted returns users' err, unless looking inside it panics, as it does for a
// nil pointer of most error types. The runtime can then examine it anywhere.
func vetted(err error) error {
	if err == nil {
		return nil
	}
	if broken := shield(func() { markOf(err) }); broken != nil {
		return fmt.Errorf("the %T that it returned cannot be examined, and may be a nil pointer: %w", err, broken)
	}
	return err
}

// A halt stops work through no fault of its own. Whatever it cuts short runs again.
type halt struct {
	cause error
	// fails says that the thread ends Failed rather than Abandoned.
	fails bool
	// binding says that a node cannot overrule it by returning something else.
	binding bool
}

func (h *halt) Error() string { return h.cause.Error() }
func (h *halt) Unwrap() error { return h.cause }

var (
	// errSuspended is how work tells its caller that it waits.
	errSuspended = errors.New("suspended")
	errDraining  = &halt{cause: errors.New("the run is being handed over"), binding: true}
	errCancelled = errors.New("the thread was cancelled")
)

// ended returns the halt for a context that has ended.
func ended(ctx context.Context) *halt {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	return &halt{cause: err}
}

// asHalt looks at err alone: a halt inside a node's error is that node's failure.
func asHalt(err error) (*halt, bool) {
	h, ok := err.(*halt) //nolint:errorlint // see above
	return h, ok
}

func isSuspended(err error) bool { return err == errSuspended } //nolint:errorlint // never wrapped

type kind struct {
	name string
	err  error
}

// kinds are the errors that a saved fault still matches. The names are part of the format.
var kinds = []kind{
	{"budget", ErrBudget}, {"conflict", ErrConflict}, {"crashed", ErrCrashed},
	{"deadline", context.DeadlineExceeded}, {"deadlock", ErrDeadlock}, {"decode", codec.ErrDecode},
	{"depth", ErrDepth}, {"encode", codec.ErrEncode}, {"expired", ErrExpired},
	{"input", thread.ErrInvalidInput}, {"node", ErrNodeNotFound}, {"panic", ErrPanic},
	{"size", thread.ErrTooLarge}, {"steps", ErrStepLimit}, {"wave", ErrPartialWave},
}

// advice says what to do about an error that was not retried, where that is not plain.
func advice(err error, answered bool) string {
	_, nested := errors.AsType[*NodeError](err)
	ours := slices.ContainsFunc(kinds, func(k kind) bool { return k.name != "deadline" && errors.Is(err, k.err) })
	switch {
	case errors.Is(err, ErrExpired):
		return " (it will have expired on every Resume: handle runtime.ErrExpired, or give the node a catch=)"
	case nested || ours:
		return ""
	case answered:
		return " (to have it retried, return runtime.Retryable(err) or give the node retry=all; it gets the same answers and signals each time, so to take others it must ask again)"
	default:
		return " (to have it retried, return runtime.Retryable(err) or give the node retry=all)"
	}
}

func saveFault(err error) *journal.Fault {
	fault := &journal.Fault{Message: errorText(err)}
	if failure, ok := err.(*NodeError); ok { //nolint:errorlint // only the outermost is rebuilt
		fault.Node, fault.Attempts, fault.Message = failure.Node, failure.Attempts, errorText(failure.Err)
	}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			fault.Kinds = append(fault.Kinds, kind.name)
		}
	}
	return fault
}

// Fault returns why t is failed, or nil.
func Fault(t *journal.Thread) error { return restoreFault(t.ID, t.Fault) }

func restoreFault(thread string, f *journal.Fault) error {
	switch {
	case f == nil:
		return nil
	case f.Node == "":
		return savedError{f}
	default:
		return &NodeError{Thread: thread, Node: f.Node, Attempts: f.Attempts, Err: savedError{f}}
	}
}

type savedError struct{ fault *journal.Fault }

func (e savedError) Error() string { return e.fault.Message }

func (e savedError) Unwrap() []error {
	var errs []error
	for _, kind := range kinds {
		if slices.Contains(e.fault.Kinds, kind.name) {
			errs = append(errs, kind.err)
		}
	}
	return errs
}

// errorText returns as much of an error's text as is worth saving. It goes
// through fmt, which survives an Error method that panics.
func errorText(err error) string {
	const limit = 16 << 10
	text := fmt.Sprint(err)
	if len(text) > limit {
		return strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}
