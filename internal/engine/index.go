package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/thread"
)

const (
	// A thread's time may be behind this process's, by a slow commit or a wrong clock. Each search for threads
	// that lack an index field allows for usualLag, and one in each thoroughEvery for worstLag.
	usualLag      = 2 * time.Second
	worstLag      = time.Minute
	thoroughEvery = 10 * time.Second
	// holderPatience is how long a holder is given to save its thread's index fields.
	holderPatience = time.Second
)

// List returns a page of threads. It first fills in the query's index fields where other code saved
// threads without them. If it cannot, it returns the page with an error, as that may be short.
func (g *Graph) List(ctx context.Context, q checkpoint.Query, opts Option) (checkpoint.Page, error) {
	store, err := g.Store("List", opts)
	if err != nil {
		return checkpoint.Page{}, err
	}
	var unfilled error
	for _, name := range slices.Sorted(maps.Keys(q.Index)) {
		if !slices.Contains(g.outline.Indexes, name) {
			return checkpoint.Page{}, fmt.Errorf("%w: %s has no index field %.60q, only %q", thread.ErrInvalidInput, g.Name(), name, g.outline.Indexes)
		}
		if err := g.fillIndex(ctx, store, name); err != nil {
			unfilled = errors.Join(unfilled, fmt.Errorf("the list may be short, as some threads lack the index field %q: %w", name, err))
		}
	}
	page, err := store.List(ctx, q)
	return page, errors.Join(err, unfilled)
}

// indexSearches has when an index field's last search began, and its last thorough one.
type indexSearches struct{ last, thorough time.Time }

// next returns them as they are after a search at now, and how far back that must look.
func (s indexSearches) next(now time.Time) (_ indexSearches, since time.Time) {
	switch {
	case s.last.IsZero():
		return indexSearches{now, now}, time.Time{}
	case now.Sub(s.thorough) >= thoroughEvery:
		return indexSearches{now, now}, s.thorough.Add(-worstLag)
	default:
		return indexSearches{now, s.thorough}, s.last.Add(-usualLag)
	}
}

// fillIndex looks at all the threads that lack a field the first time, and after that only at those that have changed.
func (g *Graph) fillIndex(ctx context.Context, store thread.Store, name string) error {
	kept, _ := g.indexed.LoadOrStore(name, indexSearches{})
	searches, since := kept.(indexSearches).next(time.Now())
	lacks := func(head *checkpoint.Head) bool {
		_, has := head.Index[name]
		return !has && head.GraphVersion != g.edition.Hash
	}
	err := store.Tend(ctx, checkpoint.Query{Unindexed: name, UpdatedAfter: since}, func(head *checkpoint.Head) error {
		if !lacks(head) {
			return nil
		}
		err := g.reindex(ctx, store, head.Thread, true)
		if now, _ := store.Head(ctx, head.Thread); errors.Is(err, checkpoint.ErrHeld) && !lacks(&now) {
			return nil
		}
		return err
	})
	if err == nil {
		g.indexed.Store(name, searches)
	}
	return err
}

// reindex saves a thread's index fields as this program has them, and changes nothing else.
// If others is set it keeps those that it does not know, which code that is still running may list by.
func (g *Graph) reindex(ctx context.Context, store thread.Store, id string, others bool) error {
	write := func(h *thread.Hold) error {
		s, err := g.statesOf(h.Thread.Root)
		if err != nil {
			return fmt.Errorf("thread %q: %w", id, err)
		}
		index := map[string]string{}
		if others {
			maps.Copy(index, h.Index())
		}
		maps.Copy(index, s.saved.Index())
		if maps.Equal(index, h.Index()) {
			return nil
		}
		h.SetIndex(index)
		return h.Release()
	}
	err := store.Holding(ctx, id, false, write)
	if errors.Is(err, checkpoint.ErrHeld) {
		waiting, cancel := context.WithTimeout(ctx, holderPatience)
		defer cancel()
		_ = store.AwaitFree(waiting, id) // the next try says whether it is free
		err = store.Holding(ctx, id, false, write)
	}
	if errors.Is(err, checkpoint.ErrHeld) {
		return fmt.Errorf("%w: other code is running thread %q; try again later: %w", thread.ErrCheckpoint, id, err)
	}
	return err
}

// Reseal puts the graph's threads under the current key, and drops the index fields that it no longer has.
func (g *Graph) Reseal(ctx context.Context, opts Option) (int, error) {
	op, err := g.prepare("Reseal", 0, opts)
	if a := Current(ctx); a != nil && err == nil {
		op.ctx, op.id = ctx, a.origin.thread
		err = op.checkNotOwn()
	}
	if err != nil {
		return 0, err
	}
	return op.store.Reseal(ctx, func(head *checkpoint.Head) error {
		for name := range head.Index {
			if !slices.Contains(g.outline.Indexes, name) {
				return g.reindex(ctx, op.store, head.Thread, false)
			}
		}
		return nil
	})
}
