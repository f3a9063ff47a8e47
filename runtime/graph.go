package runtime

import (
	"context"
	"iter"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/drive"
	stored "github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// A Graph runs threads over the state S. It is safe for concurrent use, also
// with other processes on the same store.
//
// A thread has one holder at a time. A call that changes a thread waits while
// another holds it; reading, [Graph.Signal] and [Graph.Cancel] never wait. A
// thread id is 1 to 512 bytes of printable text.
type Graph[S any] struct {
	driver *drive.Graph[S]
}

// NewGraph is for generated code. Programs call the constructor that takelngen writes.
func NewGraph[S any](description *spec.Graph[S], store checkpoint.Store, opts ...Option) *Graph[S] {
	return &Graph[S]{drive.New(description, store, opts)}
}

// Name returns the name that is stored with the graph's threads.
func (g *Graph[S]) Name() string { return g.driver.Name() }

// Run starts a thread and runs it until it completes, waits, pauses or fails.
//
// Run is idempotent. Given an existing thread and the state that it began with,
// it goes on if there is work to do, and otherwise returns where the thread
// stopped, with the saved error if it failed. Another initial state is
// [ErrThreadExists].
//
// When ctx ends, finished work is saved and the thread is left [Abandoned].
func (g *Graph[S]) Run(ctx context.Context, thread string, initial S, opts ...Option) (Result[S], error) {
	return result(g.driver.Run(ctx, thread, &initial, opts))
}

// Resume goes on from a pause, a failure or a crash, repeating nothing that was
// saved. It passes one pause. On a thread that has finished or still waits, it
// returns where the thread stands.
func (g *Graph[S]) Resume(ctx context.Context, thread string, opts ...Option) (Result[S], error) {
	return result(g.driver.Resume(ctx, thread, opts))
}

// ResumeWithInput answers one of [Result.Questions] and goes on.
//
// The answer is saved before anything runs. One that does not fit the question
// is [ErrInvalidInput], and the question stays open. The same answer again is
// harmless, a different one is [ErrAnswered], and an unknown, withdrawn or
// expired question is [ErrNotAsked].
func (g *Graph[S]) ResumeWithInput(ctx context.Context, thread, questionID string, in Input, opts ...Option) (Result[S], error) {
	value, err := encodeInput(in)
	if err == nil && isSecret(in) {
		c, _, _ := g.driver.Prepare(opts) // Answer reports bad options
		err = c.CheckSealed("the answer")
	}
	if err != nil {
		res, _ := g.Get(ctx, thread) // err says more
		return res, err
	}
	return result(g.driver.Answer(ctx, thread, questionID, value, opts))
}

// Continue is a conversation's next turn: it edits the state of a complete,
// cancelled or new thread, and runs from the start. On any other thread it is
// [ErrUnfinished]. If edit fails, nothing is saved. edit may be called a second
// time, on a fresh state, if another call creates the thread first.
func (g *Graph[S]) Continue(ctx context.Context, thread string, edit func(*S) error, opts ...Option) (Result[S], error) {
	return result(g.driver.Continue(ctx, thread, edit, opts))
}

// Signal queues a value for [Await] under key, and returns once it is saved. It
// runs no node. A thread that has finished is [ErrFinished], and one with 1,000
// unread signals is [ErrTooLarge].
func (g *Graph[S]) Signal(ctx context.Context, thread, key string, in Input, opts ...Option) error {
	c, store, err := g.driver.Prepare(opts)
	if err != nil {
		return err
	}
	value, err := encodeInput(in)
	if err == nil && isSecret(in) {
		err = c.CheckSealed("the signal")
	}
	if err != nil {
		return err
	}
	return store.Signal(ctx, thread, stored.Signal{Key: key, Value: value, Actor: c.Actor, Request: c.Request})
}

// Get returns where a thread stands. That it has failed is no error: see [Result.Err].
func (g *Graph[S]) Get(ctx context.Context, thread string) (Result[S], error) {
	return result(g.driver.Get(ctx, thread))
}

// History yields a thread's checkpoints, oldest first. There is one before the
// first wave of nodes, and one after each wave, update and new turn.
func (g *Graph[S]) History(ctx context.Context, thread string) iter.Seq2[checkpoint.Meta, error] {
	_, store, err := g.driver.Prepare(nil)
	if err != nil {
		return func(yield func(checkpoint.Meta, error) bool) { yield(checkpoint.Meta{}, err) }
	}
	return store.Checkpoints(ctx, thread, 0)
}

// At returns a thread as it stood at one of its checkpoints.
func (g *Graph[S]) At(ctx context.Context, thread, checkpointID string) (Result[S], error) {
	out, meta, err := g.driver.At(ctx, thread, checkpointID)
	res, err := result(out, err)
	res.Next, res.Questions = meta.Next, meta.Questions
	return res, err
}

// Update edits a thread's state and runs nothing. If part of a wave has
// finished, its changes are merged first; a field that they conflict over keeps
// the value it had before the wave. If edit fails, nothing is saved.
func (g *Graph[S]) Update(ctx context.Context, thread string, edit func(*S) error) error {
	return g.driver.Update(ctx, thread, edit)
}

// Fork copies a thread, as it stood at a checkpoint, to a new thread. The copy
// has that state, spend and limits, and execution ids of its own. Unless it is
// complete it is [Interrupted], so that you can update it before you resume it.
func (g *Graph[S]) Fork(ctx context.Context, thread, checkpointID, newThread string) error {
	return g.driver.Fork(ctx, thread, checkpointID, newThread)
}

// Cancel ends a thread's turn for good and withdraws its questions. A holder,
// in any process, has its nodes' contexts cancelled and returns [Cancelled].
// Cancelling a thread that has finished does nothing.
func (g *Graph[S]) Cancel(ctx context.Context, thread string) error {
	_, store, err := g.driver.Prepare(nil)
	if err != nil {
		return err
	}
	return store.Cancel(ctx, thread)
}

// Delete removes a thread and its history. It works on a damaged thread too.
func (g *Graph[S]) Delete(ctx context.Context, thread string) error {
	_, store, err := g.driver.Prepare(nil)
	if err != nil {
		return err
	}
	return store.Delete(ctx, thread)
}

// Serve runs this graph's abandoned, answered and due threads until ctx ends,
// and then returns nil once their nodes have. Any number of processes may serve
// one store. A thread that fails does not stop it; observers hear of those.
// It returns an error only if its options or the store are unusable. A budget
// or limit given to it holds for threads that have none of their own.
func (g *Graph[S]) Serve(ctx context.Context, opts ...Option) error {
	return g.driver.Serve(ctx, opts)
}

// Wake does for one thread what [Graph.Serve] does for all, for programs that
// schedule threads themselves. It runs the thread only if it is due, and
// returns at once if somebody else holds it.
func (g *Graph[S]) Wake(ctx context.Context, thread string, opts ...Option) (Result[S], error) {
	return result(g.driver.Wake(ctx, thread, opts))
}
