package drive

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"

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
	for i := range r.wave {
		if err := r.relist(i); err != nil {
			return err
		}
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

// relist deals with an edit of the ith task's items. It is refused once saved
// results or answers go by their indexes. Before that, an item may still have
// been tried, so it keeps its execution id wherever it moves, and no other gets it.
func (r *run[S]) relist(i int) error {
	n, saved := r.wave[i].node, &r.scope.Wave[i]
	if n.Each == nil || saved.Done {
		return nil
	}
	before, err := n.Each.EncodeItems(&r.shadow)
	if err != nil {
		return err
	}
	after, err := n.Each.EncodeItems(r.live.state)
	if err != nil || slices.EqualFunc(before, after, bytes.Equal) {
		return err
	}
	if saved.HasItemProgress() {
		return fmt.Errorf("%w: %s is part way through %s in thread %q, so that field cannot change; Fork from the checkpoint to start it afresh",
			ErrConflict, n.Name, n.Each.Source(), r.ID)
	}
	free := map[string][]string{}
	for index, item := range before {
		label := strconv.Itoa(index)
		if index < len(saved.Labels) {
			label = saved.Labels[index]
		}
		free[string(item)] = append(free[string(item)], label)
	}
	labels := make([]string, len(after))
	for index, item := range after {
		if kept := free[string(item)]; len(kept) > 0 {
			labels[index], free[string(item)] = kept[0], kept[1:]
		} else {
			labels[index] = fmt.Sprintf("%d@%d", index, r.scope.Checkpoint)
		}
	}
	return r.add(&journal.Relisted{Addr: journal.Addr{Task: i}, Labels: labels})
}
