package runtime

import (
	"context"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/thread"
)

// Retention says what [Graph.Prune] drops. Its zero value keeps everything. A
// thread's newest checkpoint is kept unless the whole thread is deleted.
type Retention struct {
	// KeepLast, if positive, drops all but that many of each thread's checkpoints.
	KeepLast int
	// OlderThan, if positive, drops the checkpoints that are older.
	OlderThan time.Duration
	// DeleteFinished deletes the complete and cancelled threads that have not
	// changed for OlderThan: all of them, if that is zero.
	DeleteFinished bool

	// DryRun counts what would go, and changes nothing.
	DryRun bool
	// Progress, if not nil, is called serially with the counts so far after each thread.
	Progress func(Pruned)
}

// Pruned counts what [Graph.Prune] did.
type Pruned struct {
	// Threads is how many threads were looked at.
	Threads int
	// Deleted is how many of them were deleted, and Trimmed how many were shortened.
	Deleted, Trimmed int
	// Checkpoints is how many checkpoints the shortened threads lost.
	Checkpoints int
}

// List returns a page of this graph's threads, newest first.
//
// If q names an index field that threads were saved without, because it is new or
// renamed, List first fills it in for them. If it cannot, it returns the page with
// an error that says so. A name that is no index field is [ErrInvalidInput].
func (g *Graph[S]) List(ctx context.Context, q checkpoint.Query, opts ...Option) (checkpoint.Page, error) {
	return engine.Of(g).List(ctx, q, bundle(opts))
}

// Prune applies r to this graph's threads, a few at a time and beside live work.
// A thread that it shortens can still be resumed, and keeps its spend, its open
// questions and its signals. Of its initial state it keeps only a digest.
func (g *Graph[S]) Prune(ctx context.Context, r Retention, opts ...Option) (Pruned, error) {
	store, err := engine.Of(g).Store("Prune", bundle(opts))
	if err != nil {
		return Pruned{}, err
	}
	rule := thread.Retention{KeepLast: r.KeepLast, OlderThan: r.OlderThan, DeleteFinished: r.DeleteFinished, DryRun: r.DryRun}
	if r.Progress != nil {
		rule.Progress = func(p thread.Pruned) { r.Progress(Pruned(p)) }
	}
	pruned, err := store.Prune(ctx, rule)
	return Pruned(pruned), err
}

// Reseal rewrites this graph's threads under the first key given to [WithKeys],
// and returns how many it changed. It also drops the index fields that the state
// no longer has. Once every process seals with that key and Reseal has returned no
// error, the older keys can go.
func (g *Graph[S]) Reseal(ctx context.Context, opts ...Option) (threads int, err error) {
	return engine.Of(g).Reseal(ctx, bundle(opts))
}
