package runtime

import (
	"context"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/thread"
)

// Retention says what [Graph.Prune] drops: all but the KeepLast newest
// checkpoints of each thread, those OlderThan a given age, and, with
// DeleteFinished, whole threads that finished longer ago than that. DryRun only
// counts, and Progress reports as it goes. The zero value keeps everything.
type Retention = thread.Retention

// Pruned counts the Threads that [Graph.Prune] looked at, those that it Deleted
// or Trimmed, and the Checkpoints that it dropped.
type Pruned = thread.Pruned

// List returns a page of this graph's threads, newest first.
func (g *Graph[S]) List(ctx context.Context, q checkpoint.Query) (checkpoint.Page, error) {
	_, store, err := g.driver.Prepare(nil)
	if err != nil {
		return checkpoint.Page{}, err
	}
	return store.List(ctx, q)
}

// Prune applies r to this graph's threads, a few at a time and beside live work.
// A thread that it shortens can still be resumed, keeps its spend, its open
// questions and its signals, and knows its initial state.
func (g *Graph[S]) Prune(ctx context.Context, r Retention) (Pruned, error) {
	_, store, err := g.driver.Prepare(nil)
	if err != nil {
		return Pruned{}, err
	}
	return store.Prune(ctx, r)
}

// Reseal rewrites this graph's threads under the first key given to [WithKeys],
// and returns how many it changed. Once every process seals with that key and
// Reseal has returned no error, the older keys can go.
func (g *Graph[S]) Reseal(ctx context.Context) (threads int, err error) {
	_, store, err := g.driver.Prepare(nil)
	if err != nil {
		return 0, err
	}
	return store.Reseal(ctx)
}
