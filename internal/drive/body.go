package drive

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// timeoutGrace is how long an attempt may overstay its timeout before it is left behind.
const timeoutGrace = time.Second

// A workspace is the state that attempts run on.
type workspace[S any] struct {
	state *S
	// base is what a failed attempt goes back to. It is nil if the state is
	// shared among items, which only read it.
	base *S
	// borrowed says that a parent node may hold references into the state.
	borrowed bool
	// haunted, for a shared state, is set once an attempt that was left behind may be reading it.
	haunted *atomic.Bool
}

// rollBack makes a new copy, as the old one may be in use by an attempt that was left behind.
func (w *workspace[S]) rollBack(t *codec.Type[S]) error {
	if w.base == nil || w.borrowed && t.Same(w.base, w.state) {
		return nil
	}
	w.state = new(S)
	return t.Assign(w.state, w.base)
}

// A body is the users' code that an execution runs: a node, or one of its items.
type body[S any] struct {
	node *node[S]
	// picks is a buffer for a node that picks.
	picks []string

	batch  spec.Batch[S]
	item   int
	needed []int
}

// A product is what an attempt gives, besides its changes to the state.
type product struct {
	picks []string
	// keep stores an item's result.
	keep func() error
	// handoff is a question for the node's successors.
	handoff *yield
}

func (b *body[S]) call(ctx context.Context, s *S) (p product, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = panicked(value)
		}
	}()
	switch {
	case b.batch != nil:
		p.keep, err = b.batch.Call(ctx, s, b.item, b.needed)
	case b.node.Pick != nil:
		p.picks, err = b.node.Pick(ctx, s, b.picks[:0])
	default:
		err = b.node.Run(ctx, s)
	}
	return p, vetted(err)
}

var errTimeout = errors.New("the node's timeout passed")

// callWithin runs the body in its own goroutine, so that it can be left behind.
func (b body[S]) callWithin(a *attempt, timeout time.Duration, w *workspace[S]) (product, error) {
	type result struct {
		product
		err error
	}
	b.picks = nil
	ctx, cancel := context.WithTimeoutCause(a, timeout, errTimeout)
	defer cancel()
	done := make(chan result, 1)
	go func(s *S) {
		r := result{err: errGoexit}
		defer func() { done <- r }()
		r.product, r.err = b.call(ctx, s)
	}(w.state)

	patience := time.NewTimer(max(timeout+timeoutGrace, timeout))
	defer patience.Stop()
	select {
	case r := <-done:
		if r.err == nil || !errors.Is(context.Cause(ctx), errTimeout) {
			return r.product, r.err
		}
		if errors.Is(r.err, context.DeadlineExceeded) {
			return r.product, fmt.Errorf("timed out after %v: %w", timeout, r.err)
		}
		return r.product, fmt.Errorf("timed out after %v (%w): %w", timeout, context.DeadlineExceeded, r.err)
	case <-patience.C:
		if w.haunted != nil {
			w.haunted.Store(true)
		}
		return product{}, fmt.Errorf("timed out after %v, and was left running because it ignores its context: %w",
			timeout, context.DeadlineExceeded)
	}
}
