package drive

import (
	"context"
	"fmt"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// At returns a thread as it stood at a checkpoint, and what History says of that.
func (g *Graph[S]) At(ctx context.Context, id, checkpointID string) (out Outcome[S], meta checkpoint.Meta, err error) {
	_, store, err := g.prepareFor(ctx, id, nil)
	if err != nil {
		return out, meta, err
	}
	t, err := store.At(ctx, id, checkpointID)
	if err != nil {
		return out, meta, err
	}
	for meta, err = range store.Checkpoints(ctx, id, t.Seq) {
		break
	}
	if err != nil {
		return out, meta, err
	}
	out, err = g.describeThread(t, meta.Status)
	return out, meta, err
}

// Fork copies a thread, as it stood at a checkpoint, to a new id.
func (g *Graph[S]) Fork(ctx context.Context, id, checkpointID, newID string) error {
	_, store, err := g.prepareFor(ctx, id, nil)
	if err != nil {
		return err
	}
	t, err := store.At(ctx, id, checkpointID)
	if err != nil {
		return err
	}
	var state S
	if err := g.stateOf(id, &t.Root, &state); err != nil {
		return err
	}
	return store.Fork(ctx, t, newID, g.indexOf(&state))
}

// Update edits a thread's state, once it has no other holder.
func (g *Graph[S]) Update(ctx context.Context, id string, edit func(*S) error) error {
	c, store, err := g.prepareFor(ctx, id, nil)
	if err != nil {
		return err
	}
	if edit == nil {
		return fmt.Errorf("%w: Update needs an edit", thread.ErrInvalidInput)
	}
	r := g.newRoot(ctx, c, store)
	defer r.close()
	if err := r.acquire(id, true); err != nil {
		return err
	}
	if err := r.rebase(); err != nil {
		return err
	}
	if err := r.mergeWhatFits(); err != nil {
		return err
	}
	if err := edit(r.live.state); err != nil {
		return err
	}
	if err := r.checkItemsKept(); err != nil {
		return err
	}
	if err := r.adopt(!r.scope.Begun()); err != nil {
		return fmt.Errorf("thread %q: %w", id, err)
	}
	r.Lock()
	err = r.addCheckpoint(&journal.Edited{Patch: r.patch})
	r.Unlock()
	if err != nil {
		return err
	}
	return r.Release()
}

// mergeWhatFits merges the finished nodes' changes, leaving each field that they disagree about as it was.
func (r *run[S]) mergeWhatFits() error {
	conflicts, err := r.mergeBranches(nil)
	if err != nil || len(conflicts) == 0 {
		return err
	}
	var disputed []string
	for _, c := range conflicts {
		disputed = append(disputed, c.Field)
	}
	if err := r.live.rollBack(r.g.codec); err != nil {
		return err
	}
	_, err = r.mergeBranches(disputed)
	return err
}

// checkItemsKept refuses an edit of items that have begun, since saved results
// and answers go by an item's index.
func (r *run[S]) checkItemsKept() error {
	for i, t := range r.wave {
		if each := t.node.Each; each != nil && r.scope.Wave[i].HasItemProgress() && !each.SameItems(&r.shadow, r.live.state) {
			return fmt.Errorf("%w: %s is part way through %s in thread %q, so that field cannot change; Fork from the checkpoint to start it afresh",
				ErrConflict, t.node.Name, each.Source(), r.ID)
		}
	}
	return nil
}
