package thread

import (
	"bytes"
	"context"
	"fmt"
	"iter"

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

// Checkpoints yields a thread's checkpoints, oldest first, beginning with the
// one in record from if that is not 0. Each has the status with which the
// thread last stopped there, and the newest has the thread's own.
func (s Store) Checkpoints(ctx context.Context, id string, from int64) iter.Seq2[checkpoint.Meta, error] {
	return func(yield func(checkpoint.Meta, error) bool) {
		var h historian
		listening := true
		err := s.Replay(ctx, id, from, h.entry, func(t *journal.Thread) bool {
			if closed, ok := h.record(t); ok {
				listening = yield(closed, nil)
			}
			return listening
		})
		if listening && err == nil {
			err = h.bringUpToDate(ctx, s, id)
		}
		switch {
		case !listening:
		case err != nil:
			yield(checkpoint.Meta{}, err)
		default:
			yield(h.meta, nil)
		}
	}
}

// A historian gathers what happens at a checkpoint until the next one comes.
type historian struct {
	meta    checkpoint.Meta
	number  int64
	stopped int64
}

func (h *historian) entry(t *journal.Thread, e journal.Entry) {
	switch e := e.(type) {
	case *journal.Replied:
		answer := checkpoint.Answer{
			QuestionID: e.Question.String(), Value: bytes.Clone(e.Value), Actor: e.Actor, AnsweredAt: e.At.Go(),
		}
		if w := t.Wait(e.Question); w != nil {
			answer.Key, answer.Node = w.Key, w.Node
		}
		h.meta.Answers = append(h.meta.Answers, answer)
	case *journal.Refused:
		for i := range h.meta.Answers {
			if h.meta.Answers[i].QuestionID == e.Wait.String() {
				h.meta.Answers[i].Refused = e.Reason
			}
		}
	}
}

// record returns the checkpoint that t has just left, if it has.
func (h *historian) record(t *journal.Thread) (closed checkpoint.Meta, ok bool) {
	moved := t.Root.Checkpoint != h.number
	if moved {
		closed, ok = h.meta, h.number != 0
		h.number = t.Root.Checkpoint
		h.meta = checkpoint.Meta{
			ID: journal.CheckpointID(t.Root.Seed, h.number).String(), ThreadID: t.ID,
			Next: t.AppendNext(nil), Status: t.Status, CreatedAt: t.Time.Go(),
			GraphVersion: t.Root.Hash, StateSchemaVersion: t.Root.Version,
		}
	}
	if t.Status != checkpoint.Running && (moved || t.LastStop != h.stopped || t.Status != h.meta.Status) {
		h.meta.Status, h.meta.Questions = t.Status, t.Questions()
	}
	h.stopped = t.LastStop
	return closed, ok
}

// bringUpToDate gives the newest checkpoint what only the present can tell:
// whether the thread is held, and what waits in its inbox.
func (h *historian) bringUpToDate(ctx context.Context, s Store, id string) error {
	v, err := s.Load(ctx, id)
	if err != nil || v.Root.Checkpoint != h.number {
		return err
	}
	h.meta.Status, h.meta.Questions = v.Standing(), v.Questions()
	for _, e := range v.arrived {
		h.entry(&v.Thread, e)
	}
	return nil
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
	seq, ours := journal.CheckpointNumber(t.Root.Seed, parsed)
	if err != nil || !ours || seq < t.Seq {
		return nil, unknown
	}
	if seq > t.Seq {
		t = new(journal.Thread)
		if _, err := s.fold(ctx, id, seq, &f, t); err != nil {
			return nil, err
		}
	}
	if t.Root.Checkpoint != seq {
		return nil, unknown
	}
	return t, nil
}

// Fork saves t, which [Store.At] returned, as a new thread.
func (s Store) Fork(ctx context.Context, t *journal.Thread, newID string, index map[string]string) error {
	if err := checkpoint.CheckThreadID(newID); err != nil {
		return err
	}
	if err := t.Flatten(); err != nil {
		return err
	}
	h := Hold{Thread: *t}
	h.Fork(newID)
	h.Time = journal.Now()
	return h.Create(ctx, s, index)
}
