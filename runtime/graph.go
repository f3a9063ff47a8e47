package runtime

import (
	"context"
	"fmt"
	"iter"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/runtime/spec"
)

// A Graph runs threads over the state S. It is safe for concurrent use, also
// with other processes on the same store.
//
// A thread has one holder at a time. A call that changes a thread waits while
// another holds it; reading, [Graph.Signal] and [Graph.Cancel] never wait. So a
// node that makes such a call on its own thread gets [ErrInvalidInput]. A thread
// id is 1 to 512 bytes of printable text.
type Graph[S any] struct {
	handle
	program *program[S]
}

type handle = engine.Handle

// NewGraph is for generated code. Programs call the constructor that takelngen writes.
func NewGraph[S any](description *spec.Graph[S], store checkpoint.Store, opts ...Option) *Graph[S] {
	p := &program[S]{description}
	return &Graph[S]{engine.New(p.outline(), p, store, bundle(opts)), p}
}

// Name returns the name that is stored with the graph's threads.
func (g *Graph[S]) Name() string { return engine.Of(g).Name() }

// Run starts a thread and runs it until it completes, waits, pauses or fails.
//
// Run is idempotent. Given an existing thread and the state that it began with,
// it goes on if there is work to do, and otherwise returns where the thread
// stopped, with the saved error if it failed. Another initial state is
// [ErrThreadExists].
//
// When ctx ends, finished work is saved and the thread is left [Abandoned].
func (g *Graph[S]) Run(ctx context.Context, thread string, initial S, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).Run(ctx, thread, g.program.wrap(&initial), bundle(opts)))
}

// Resume goes on from a pause, a failure or a crash, repeating nothing that was
// saved. It passes one pause, and is the only call that retries a failure.
// On a thread that has finished or still waits, it returns where the thread stands.
func (g *Graph[S]) Resume(ctx context.Context, thread string, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).Resume(ctx, thread, bundle(opts)))
}

// ResumeWithInput answers one of [Result.Questions] and goes on.
//
// The answer is saved before anything runs. One that does not fit the question,
// or has another type, is [ErrInvalidInput], and the question stays open. The same answer again is
// harmless, a different one is [ErrAnswered], and an unknown, withdrawn or
// expired question is [ErrNotAsked].
func (g *Graph[S]) ResumeWithInput(ctx context.Context, thread, questionID string, in Input, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).Answer(ctx, thread, questionID, sent(in), bundle(opts)))
}

// Continue is a conversation's next turn: it edits the state of a complete,
// cancelled or new thread, and runs from the start. On any other thread it is
// [ErrUnfinished]. If edit fails, nothing is saved. edit may be called again,
// on a fresh state, if another call gets to the thread first.
func (g *Graph[S]) Continue(ctx context.Context, thread string, edit func(*S) error, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).Continue(ctx, thread, untyped(edit), bundle(opts)))
}

// untyped returns edit as the engine calls it. Nil changes nothing.
func untyped[S any](edit func(*S) error) func(engine.State) error {
	return func(s engine.State) error {
		if edit == nil {
			return nil
		}
		return edit(valueOf[S](s))
	}
}

// Signal queues a value for [Await] under key, and returns once it is saved. It
// runs no node. A value that its own schema refuses, or that no node awaiting key
// would take, is [ErrInvalidInput]. A thread that has finished is [ErrFinished],
// and one with 1,000 unread signals is [ErrTooLarge].
func (g *Graph[S]) Signal(ctx context.Context, thread, key string, in Input, opts ...Option) error {
	return engine.Of(g).Signal(ctx, thread, key, sent(in), bundle(opts))
}

// Get returns where a thread stands. That it has failed is no error: see [Result.Err].
func (g *Graph[S]) Get(ctx context.Context, thread string, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).Get(ctx, thread, bundle(opts)))
}

// History yields a thread's checkpoints, oldest first. There is one before the
// first wave of nodes, and one after each wave, update and new turn.
func (g *Graph[S]) History(ctx context.Context, thread string, opts ...Option) iter.Seq2[checkpoint.Meta, error] {
	store, err := engine.Of(g).Store("History", bundle(opts))
	if err != nil {
		return func(yield func(checkpoint.Meta, error) bool) { yield(checkpoint.Meta{}, err) }
	}
	return report.Store{Threads: store}.Checkpoints(ctx, thread, 0)
}

// At returns a thread as it stood at one of its checkpoints.
func (g *Graph[S]) At(ctx context.Context, thread, checkpointID string, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).At(ctx, thread, checkpointID, bundle(opts)))
}

// Update edits a thread's state and runs nothing. If edit fails, nothing is saved.
//
// If part of a wave has finished, or branches are open, edit sees their changes
// merged; a field that they conflict over has the value it had before the wave. A
// field that edit changes takes the new value, and every other merges as it would
// have. Until a due node has started, the routes that led to it are decided again.
func (g *Graph[S]) Update(ctx context.Context, thread string, edit func(*S) error, opts ...Option) error {
	if edit == nil {
		return fmt.Errorf("%w: Update needs an edit", ErrInvalidInput)
	}
	return engine.Of(g).Update(ctx, thread, untyped(edit), bundle(opts))
}

// Fork copies a thread, as it stood at a checkpoint, to a new thread. The copy
// has that state, spend and limits, and execution ids of its own. Unless it is
// complete it is [Interrupted], so that you can update it before you resume it.
func (g *Graph[S]) Fork(ctx context.Context, thread, checkpointID, newThread string, opts ...Option) error {
	return engine.Of(g).Fork(ctx, thread, checkpointID, newThread, bundle(opts))
}

// Cancel ends a thread's turn for good and withdraws its questions. A holder, in
// any process, has its nodes' contexts cancelled and returns [Cancelled], and a node
// that ends after Cancel has returned starts no other. Finished nodes and items, and
// what branches have saved, stay in the state. The turns of waiting messages end
// too: their turn methods run, and their nodes do not. Cancelling a thread that has
// finished does nothing.
//
// With oncancel=, the holder, [Graph.Serve], a worker or [Graph.Resume] then runs
// the undo, and the thread is Cancelled once that has ended.
func (g *Graph[S]) Cancel(ctx context.Context, thread string, opts ...Option) error {
	return engine.Of(g).Cancel(ctx, thread, bundle(opts))
}

// Delete removes a thread and its history. It works on a damaged thread too.
func (g *Graph[S]) Delete(ctx context.Context, thread string, opts ...Option) error {
	return engine.Of(g).Delete(ctx, thread, bundle(opts))
}

// Serve runs this graph's queued and abandoned threads until ctx ends,
// and then returns nil once their nodes have. Any number of processes may serve
// one store. A thread that fails does not stop it: that is logged to
// [slog.Default], unless [LogTo] names another log.
// It returns an error only if its options or the store are unusable. A budget
// or limit given to it holds for threads that have none of their own.
func (g *Graph[S]) Serve(ctx context.Context, opts ...Option) error {
	return engine.Of(g).Serve(ctx, bundle(opts))
}

// Wake does for one thread what [Graph.Serve] does for all, for programs that
// schedule threads themselves. It runs the thread only if it is due, and
// returns at once if somebody else holds it.
func (g *Graph[S]) Wake(ctx context.Context, thread string, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).Wake(ctx, thread, bundle(opts)))
}
