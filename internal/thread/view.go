package thread

import (
	"context"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// A View is a thread as it stood at one moment. What was in its inbox counts
// as having arrived.
type View struct {
	journal.Thread
	Head checkpoint.Head

	// arrived holds the entries from the inbox.
	arrived []journal.Entry
	mail    bool
	framer  journal.Framer
}

func (v *View) arrive(e journal.Entry) error {
	v.arrived, v.mail = append(v.arrived, e), true
	return v.Apply(e)
}

// Standing returns the status to report, which depends on whether the thread is held.
func (v *View) Standing() checkpoint.Status {
	switch {
	case !v.Runnable():
		return v.Status
	case v.Head.Held:
		return checkpoint.Running
	default:
		return checkpoint.Abandoned
	}
}

// Due reports whether a holder would find something to do.
func (v *View) Due() bool {
	wake := v.NextDeadline()
	return v.Runnable() || v.mail || v.Status == checkpoint.Yielded && wake != 0 && wake <= journal.Now()
}

// Load reads a thread's present position.
func (s Store) Load(ctx context.Context, id string) (*View, error) {
	if err := checkpoint.CheckThreadID(id); err != nil {
		return nil, err
	}
	v := &View{framer: journal.NewFramer(id, s.Keys)}
	stored, err := s.fold(ctx, id, checkpoint.Latest, &v.framer, &v.Thread)
	if err != nil {
		return nil, err
	}
	v.Head, v.mail = stored.Head, len(stored.Inbox) > 0
	return v, deliver(&v.framer, &v.Thread, stored.Inbox, v.arrive)
}

// fold moves the new thread t to where it stood after record upTo.
func (s Store) fold(ctx context.Context, id string, upTo int64, f *journal.Framer, t *journal.Thread) (checkpoint.Thread, error) {
	stored, err := fetch(ctx, func() (checkpoint.Thread, error) { return s.Backend.Load(ctx, id, upTo) })
	if err != nil {
		return stored, s.readError(id, err)
	}
	if err := s.checkGraph(&stored.Head); err != nil {
		return stored, err
	}
	for _, r := range stored.Records {
		if err := f.Fold(t, r, nil); err != nil {
			return stored, unreadable(err)
		}
	}
	if t.Seq < min(upTo, stored.Head.Seq) {
		return stored, unreadable(s.firstMissing(ctx, id, f, t))
	}
	return stored, nil
}

// firstMissing names the record that should have come after t.
func (s Store) firstMissing(ctx context.Context, id string, f *journal.Framer, t *journal.Thread) error {
	if t.Seq > 0 {
		return f.Missing(t.Seq + 1)
	}
	// The store found no snapshot, which would stand before its oldest record.
	oldest, err := s.read(ctx, id, 1, 1)
	if err != nil || len(oldest) == 0 {
		return f.Missing(1)
	}
	return f.Missing(max(oldest[0].Seq-1, 1))
}

func (s Store) read(ctx context.Context, id string, from int64, limit int) ([]checkpoint.Record, error) {
	records, err := fetch(ctx, func() ([]checkpoint.Record, error) { return s.Backend.Read(ctx, id, from, limit) })
	if err != nil {
		return nil, s.readError(id, err)
	}
	return records, nil
}

// deliver passes the entries in an inbox to apply.
func deliver(f *journal.Framer, t *journal.Thread, inbox []checkpoint.Message, apply func(journal.Entry) error) error {
	for _, m := range inbox {
		e, err := f.OpenMessage(t, m)
		if err == nil && e != nil {
			err = apply(e)
		}
		if err != nil {
			return unreadable(err)
		}
	}
	return nil
}
