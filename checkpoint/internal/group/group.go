// Package group lets concurrent writers share transactions, and readers queries.
//
// It has no goroutine and no timer. A writer that finds a lane free commits at
// once. Those who arrive meanwhile queue, and the first of them then commits
// for all.
package group

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// ErrSplit is returned by a batch that wrote nothing, for a reason that may lie
// with only some of its items.
var ErrSplit = errors.New("batch must be split")

// A batch takes no more items once it has this many, or this many bytes.
const (
	maxItems = 256
	maxBytes = 4 << 20
)

// A Group commits items of type T in batches.
type Group[T any] struct {
	// Lanes is how many batches may be under way at once.
	Lanes int
	// Batch commits items in one transaction, and may reorder them. Its context
	// ends only if there is just one item, and that item's context ends.
	Batch func(ctx context.Context, items []T) error
	// Alone commits one item of a batch that was split. It holds no lane.
	Alone func(ctx context.Context, item T) error

	mu    sync.Mutex
	busy  int
	queue []*waiter[T]
}

type waiter[T any] struct {
	item T
	size int
	done chan error
}

// errLead hands a lane to a waiter.
var errLead = errors.New("lead the next batch")

// Commit returns the outcome of the transaction that held item, whose size is in bytes.
func (g *Group[T]) Commit(ctx context.Context, item T, size int) error {
	err := g.wait(ctx, item, size)
	if errors.Is(err, errLead) {
		err = g.lead(ctx, item, size)
	}
	if errors.Is(err, ErrSplit) {
		return g.Alone(ctx, item)
	}
	return err
}

func (g *Group[T]) wait(ctx context.Context, item T, size int) error {
	g.mu.Lock()
	if g.busy < g.Lanes {
		g.busy++
		g.mu.Unlock()
		return errLead
	}
	w := &waiter[T]{item, size, make(chan error, 1)}
	g.queue = append(g.queue, w)
	g.mu.Unlock()

	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
	}
	g.mu.Lock()
	if i := slices.Index(g.queue, w); i >= 0 {
		g.queue = slices.Delete(g.queue, i, i+1)
		g.mu.Unlock()
		return ctx.Err()
	}
	g.mu.Unlock()
	return <-w.done
}

func (g *Group[T]) lead(ctx context.Context, item T, size int) error {
	g.mu.Lock()
	n := 0
	for n < len(g.queue) && n+1 < maxItems && size+g.queue[n].size <= maxBytes {
		size += g.queue[n].size
		n++
	}
	followers := slices.Clone(g.queue[:n])
	g.queue = slices.Delete(g.queue, 0, n)
	g.mu.Unlock()

	items := append(make([]T, 0, n+1), item)
	for _, w := range followers {
		items = append(items, w.item)
	}
	if n > 0 {
		ctx = context.Background()
	}
	err := g.Batch(ctx, items)
	for _, w := range followers {
		w.done <- err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.queue) == 0 {
		g.busy--
	} else {
		g.queue[0].done <- errLead
		g.queue = slices.Delete(g.queue, 0, 1)
	}
	return err
}
