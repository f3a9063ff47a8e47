package thread

import (
	"context"
	"fmt"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/gate"
	"github.com/takeln/takeln/internal/journal"
)

// A View is a thread as it stood at one moment. What was in its inbox counts as having arrived.
type View struct {
	*journal.Thread
	Head checkpoint.Head
	// Arrived holds the entries from the inbox.
	Arrived []journal.Entry
}

// Standing returns the status to report, which depends on whether the thread is held.
func (v *View) Standing() checkpoint.Status { return v.Thread.Standing(v.Head.Held, journal.Now()) }

// Due reports whether a holder would find something to do.
func (v *View) Due() bool {
	wake := v.NextDeadline()
	return v.Runnable() || v.Closing || v.Retiming() || len(v.Arrived) > 0 || wake != 0 && wake <= journal.Now()
}

// Load reads a thread's present position.
func (s Store) Load(ctx context.Context, id string) (*View, error) {
	s.Cache = nil
	return s.Recall(ctx, id, nil)
}

// Recall is Load by way of the cache. If the position is one to keep, the view is of a
// copy, and decode makes its root's Decoded from the root that is kept.
func (s Store) Recall(ctx context.Context, id string, decode func(root *journal.Task) any) (*View, error) {
	return s.recall(ctx, cacheKey{id: id, holder: true}, decode)
}

// Glance is Recall for a caller that needs no decoded state.
func (s Store) Glance(ctx context.Context, id string) (*View, error) {
	return s.recall(ctx, cacheKey{id: id}, func(*journal.Task) any { return nil })
}

func (s Store) recall(ctx context.Context, key cacheKey, decode func(root *journal.Task) any) (*View, error) {
	id := key.id
	if err := checkpoint.CheckThreadID(id); err != nil {
		return nil, err
	}
	f := journal.NewFramer(id, s.Keys)
	var keep *journal.Thread
	known, giveBack := s.Cache.borrow(key, ctx.Done())
	defer func() { giveBack(keep) }()
	t, stored, err := s.catchUp(ctx, id, &f, known)
	if err != nil {
		return nil, err
	}
	if s.Cache.wants(t) && (t == known || !stored.Head.Held || !key.holder) {
		keep = t
		decoded := decode(keep.Root)
		if t, err = keep.Copy(); err != nil {
			return nil, unreadable(err)
		}
		t.Root.Decoded = decoded
	}
	return newView(&f, t, &stored)
}

// newView moves t by what is in its inbox.
func newView(f *journal.Framer, t *journal.Thread, stored *checkpoint.Thread) (v *View, err error) {
	if t.Legacy {
		t.Upgrade()
	}
	v = &View{Thread: t, Head: stored.Head}
	v.Arrived, err = openMessages(f, t, t.Sealed, stored.Inbox)
	for i := 0; err == nil && i < len(v.Arrived); i++ {
		err = t.Apply(v.Arrived[i])
	}
	return v, err
}

// catchUp returns a thread's position after its last record, with its head and inbox. If known is an
// earlier position whose last record the store still has, it reads only the records since.
func (s Store) catchUp(ctx context.Context, id string, f *journal.Framer, known *journal.Thread) (*journal.Thread, checkpoint.Thread, error) {
	if known != nil {
		stored, err := fetch(ctx, func() (checkpoint.Thread, error) { return s.Backend.Load(ctx, id, 0) })
		if behind := stored.Head.Seq - known.Seq; err == nil && 0 <= behind && behind < pageSize {
			records, err := s.read(ctx, id, known.Seq, int(behind)+1)
			if err == nil && len(records) == int(behind)+1 && journal.Sum(records[0]) == known.Sum && f.Check(records[0]) == nil &&
				!slices.ContainsFunc(records[1:], func(r checkpoint.Record) bool { return f.Fold(known, r, nil) != nil }) {
				return known, stored, nil
			}
		}
	}
	t := new(journal.Thread)
	stored, err := s.fold(ctx, id, checkpoint.Latest, f, t)
	return t, stored, err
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
		return stored, s.firstMissing(ctx, id, upTo, f, t)
	}
	return stored, nil
}

// firstMissing names the record that should have come after t, unless record upTo has just been pruned.
func (s Store) firstMissing(ctx context.Context, id string, upTo int64, f *journal.Framer, t *journal.Thread) error {
	if t.Seq > 0 {
		return unreadable(f.Missing(t.Seq + 1))
	}
	// The store found no snapshot, which would stand before its oldest record.
	oldest, err := s.read(ctx, id, 1, 1)
	if err != nil || len(oldest) == 0 {
		return unreadable(f.Missing(1))
	}
	if oldest[0].Snapshot && oldest[0].Seq > upTo {
		return fmt.Errorf("%w: that of thread %q was pruned", ErrNoCheckpoint, id)
	}
	return unreadable(f.Missing(max(oldest[0].Seq-1, 1)))
}

func (s Store) read(ctx context.Context, id string, from int64, limit int) ([]checkpoint.Record, error) {
	records, err := fetch(ctx, func() ([]checkpoint.Record, error) { return s.Backend.Read(ctx, id, from, limit) })
	if err != nil {
		return nil, s.readError(id, err)
	}
	return records, nil
}

// openMessages returns the entries in an inbox.
func openMessages(f *journal.Framer, t *journal.Thread, sealed bool, inbox []checkpoint.Message) ([]journal.Entry, error) {
	var entries []journal.Entry
	for _, m := range inbox {
		if isBar(m) {
			continue
		}
		if gate.IsSummons(m) {
			entries = append(entries, new(journal.Summoned))
			continue
		}
		e, err := f.OpenMessage(t, sealed, m)
		if err != nil {
			return nil, unreadable(err)
		}
		if e != nil {
			entries = append(entries, e)
		}
	}
	return entries, nil
}
