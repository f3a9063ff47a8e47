package thread

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// pageSize is how many records are read at a time.
const pageSize = 256

// Replay folds a thread's log, from record from or, if that is 0, from its
// oldest. It calls entry with each later entry before applying it, and record
// after each record until that returns false. Both see the same, moving, thread.
func (s Store) Replay(ctx context.Context, id string, from int64, entry func(*journal.Thread, journal.Entry), record func(*journal.Thread) bool) error {
	head, err := s.Head(ctx, id)
	if err != nil {
		return err
	}
	f, t := journal.NewFramer(id, s.Keys), new(journal.Thread)
	if from > 0 {
		if _, err := s.fold(ctx, id, from, &f, t); err != nil || !record(t) {
			return err
		}
	}
	visit := func(e journal.Entry) { entry(t, e) }
	for t.Seq < head.Seq {
		page, err := s.read(ctx, id, t.Seq+1, pageSize)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return unreadable(f.Missing(t.Seq + 1))
		}
		if t.Seq > 0 && page[0].Seq > t.Seq+1 && s.oldestIs(ctx, id, page[0].Seq) {
			*t = journal.Thread{} // it was pruned meanwhile
		}
		for _, r := range page {
			if err := f.Fold(t, r, visit); err != nil {
				return unreadable(err)
			}
			if !record(t) {
				return nil
			}
		}
	}
	return nil
}

func (s Store) oldestIs(ctx context.Context, id string, seq int64) bool {
	oldest, err := s.read(ctx, id, 1, 1)
	return err == nil && len(oldest) == 1 && oldest[0].Seq == seq
}

// At returns the thread as it stood at a checkpoint.
func (s Store) At(ctx context.Context, id, checkpointID string) (*journal.Thread, error) {
	if _, err := s.Head(ctx, id); err != nil {
		return nil, err
	}
	f, t := journal.NewFramer(id, s.Keys), new(journal.Thread)
	oldest, err := s.read(ctx, id, 1, 1)
	if err != nil {
		return nil, err
	}
	if len(oldest) == 0 {
		return nil, unreadable(f.Missing(1))
	}
	if err := f.Fold(t, oldest[0], nil); err != nil {
		return nil, unreadable(err)
	}
	unknown := fmt.Errorf("%w: thread %q has no checkpoint %.60q, or it was pruned", ErrNoCheckpoint, id, checkpointID)
	parsed, err := uuid.Parse(checkpointID)
	seq, ours := journal.CheckpointNumber(t.Root.Scope.Seed, parsed)
	if err != nil || !ours || seq < t.Seq {
		return nil, unknown
	}
	if seq > t.Seq {
		t = new(journal.Thread)
		if _, err := s.fold(ctx, id, seq, &f, t); err != nil {
			return nil, err
		}
	}
	if t.Root.Scope.Checkpoint != seq {
		return nil, unknown
	}
	return t, nil
}

// Fork saves t, which [Store.At] returned, as a new thread.
func (s Store) Fork(ctx context.Context, t *journal.Thread, newID string, index map[string]string) error {
	if err := checkpoint.CheckThreadID(newID); err != nil {
		return err
	}
	fork, err := t.Fork(newID)
	if err != nil {
		return err
	}
	var h Hold
	h.Lock()
	defer h.Unlock()
	h.Attach(ctx, s, newID)
	return h.Create(fork, index)
}
