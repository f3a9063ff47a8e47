package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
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
	ErrWaiting      = errors.New("waiting")
	ErrExpired      = errors.New("wait expired")
)

var (
	errDraining      = errors.New("the run is being handed over")
	errCancelled     = errors.New("the thread was cancelled")
	errSiblingFailed = errors.New("another node of the wave failed")
	errTimeout       = errors.New("the node's timeout passed")
	errGoexit        = errors.New("the node's goroutine exited, as it does on t.Fatal")
	errWithheld      = binding(fmt.Errorf("%w: it was running when its process died; Resume runs it again", ErrCrashed))
)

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

// ended returns the error of a context that has ended, with its cause, or else nil.
func ended(ctx context.Context) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}
