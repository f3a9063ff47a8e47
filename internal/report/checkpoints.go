package report

import (
	"bytes"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// Checkpoints yields a thread's checkpoints, oldest first, beginning with the
// one in record from if that is not 0. Each has the status with which the
// thread last stopped there, and the newest has the thread's own.
func (s Store) Checkpoints(ctx context.Context, id string, from int64) iter.Seq2[checkpoint.Meta, error] {
	return func(yield func(checkpoint.Meta, error) bool) {
		c, listening := &chronicler{through: math.MaxInt64, checkpoints: checkpoints{wanted: true}}, true
		give := func(ready func(*checkpoint.Meta) bool) bool {
			for k := &c.checkpoints; listening && len(k.metas) > 0 && ready(&k.metas[0]); k.metas = k.metas[1:] {
				listening = yield(k.metas[0], nil)
			}
			return listening
		}
		err := s.Threads.Replay(ctx, id, from, c.entry, func(t *journal.Thread) bool {
			c.record(t)
			// An answer that its node has yet to finish with may still be set aside.
			inUse := func(a checkpoint.Answer) bool {
				w := t.Wait(uuid.MustParse(a.QuestionID))
				return w != nil && w.Task.Scope == nil
			}
			return give(func(m *checkpoint.Meta) bool {
				return len(c.checkpoints.metas) > 1 && !slices.ContainsFunc(m.Answers, inUse)
			})
		})
		if listening && err == nil {
			err = c.checkpoints.bringUpToDate(ctx, s, id)
		}
		if err == nil {
			give(func(*checkpoint.Meta) bool { return true })
		} else if give(func(*checkpoint.Meta) bool { return len(c.checkpoints.metas) > 1 }) {
			yield(checkpoint.Meta{}, err)
		}
	}
}

// checkpoints are what a chronicler has gathered of them and not yet given out. The last is the present one.
type checkpoints struct {
	wanted          bool
	metas           []checkpoint.Meta
	number, stopped int64
}

func (k *checkpoints) entry(t *journal.Thread, e journal.Entry) {
	setAside := func(question journal.ID, refused string) {
		for _, meta := range k.metas {
			for i := range meta.Answers {
				if a := &meta.Answers[i]; a.QuestionID == question.String() {
					a.SetAside, a.Refused = true, refused
				}
			}
		}
	}
	if !k.wanted {
		return
	}
	switch e := e.(type) {
	case *journal.Replied:
		answer := checkpoint.Answer{QuestionID: e.Question.String(), Value: bytes.Clone(e.Value), Actor: e.Actor, AnsweredAt: e.At.Go(), SetAside: true}
		if w := t.Wait(e.Question); w != nil {
			answer.Key, answer.Node, answer.SetAside = w.Key, w.Node, w.Outcome == journal.Lost
		}
		meta := &k.metas[len(k.metas)-1]
		meta.Answers = append(meta.Answers, answer)
	case *journal.Refused:
		setAside(e.Wait, e.Reason)
	case *journal.Dropped:
		if w := t.Wait(e.Wait); w != nil && w.Outcome == journal.Answered {
			setAside(e.Wait, "")
		}
	}
}

func (k *checkpoints) record(t *journal.Thread) {
	if !k.wanted {
		return
	}
	s, status := t.Root.Scope, t.Status
	if t.Turn == 0 && len(t.Pending) > 0 { // it is saved as if a turn had ended
		status = checkpoint.Queued
	}
	moved := s.Checkpoint != k.number
	if moved {
		k.number = s.Checkpoint
		k.metas = append(k.metas, checkpoint.Meta{
			ID: checkpointID(t), ThreadID: t.ID, Next: t.AppendNext(nil), Status: status, CreatedAt: t.Time.Go(),
			Turn: t.Turn, Undo: s.Phase == journal.Undoing, GraphVersion: s.Hash, StateSchemaVersion: s.Version,
		})
	}
	if meta := &k.metas[len(k.metas)-1]; status != checkpoint.Running && (moved || t.LastStop != k.stopped || status != meta.Status) {
		meta.Status, meta.Questions = status, t.Questions()
	}
	k.stopped = t.LastStop
}

// bringUpToDate gives the newest checkpoint what only the present can tell:
// whether the thread is held, and what waits in its inbox.
func (k *checkpoints) bringUpToDate(ctx context.Context, s Store, id string) error {
	v, err := s.Threads.Load(ctx, id)
	if err != nil || v.Root.Scope.Checkpoint != k.number {
		return err
	}
	meta := &k.metas[len(k.metas)-1]
	meta.Status, meta.Questions = v.Standing(), v.Questions()
	for _, e := range v.Arrived {
		k.entry(v.Thread, e)
	}
	return nil
}
