package thread

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// Retention is documented by its twin in package runtime.
type Retention struct {
	KeepLast               int
	OlderThan              time.Duration
	DeleteFinished, DryRun bool
	Progress               func(Pruned)
}

// Pruned counts what a prune has removed.
type Pruned struct{ Threads, Deleted, Trimmed, Checkpoints int }

// Prune applies r to every thread, a few at a time and without stopping any. A
// thread that cannot be read is left whole, and reported once the rest are done.
func (s Store) Prune(ctx context.Context, r Retention) (Pruned, error) {
	var total Pruned
	if r.KeepLast < 0 || r.OlderThan < 0 {
		return total, fmt.Errorf("%w: KeepLast and OlderThan cannot be negative", ErrInvalidInput)
	}
	var q checkpoint.Query
	cutoff, trims := time.Now().Add(-r.OlderThan), r.KeepLast > 0 || r.OlderThan > 0
	switch {
	case r.KeepLast > 0:
	case r.OlderThan > 0:
		q.CreatedBefore = cutoff.Add(time.Microsecond) // a younger thread has nothing to lose
	case r.DeleteFinished:
		q.Statuses = []checkpoint.Status{checkpoint.Complete, checkpoint.Cancelled}
	default:
		return total, nil
	}
	var mu sync.Mutex
	err := s.Tend(ctx, q, func(head *checkpoint.Head) (err error) {
		var deleted bool
		var dropped int
		if r.DeleteFinished && stale(head, cutoff) {
			deleted, err = s.deleteStale(ctx, head.Thread, cutoff, r.DryRun)
		} else if trims && head.Seq > int64(r.KeepLast) {
			dropped, err = s.trim(ctx, head.Thread, r, cutoff)
		}
		mu.Lock()
		defer mu.Unlock()
		total.Threads++
		total.Checkpoints += dropped
		total.Trimmed += min(dropped, 1)
		if deleted {
			total.Deleted++
		}
		if r.Progress != nil {
			r.Progress(total)
		}
		return err
	})
	return total, err
}

func stale(head *checkpoint.Head, cutoff time.Time) bool {
	return (head.Status == checkpoint.Complete || head.Status == checkpoint.Cancelled) && !head.UpdatedAt.After(cutoff)
}

func (s Store) deleteStale(ctx context.Context, id string, cutoff time.Time, dryRun bool) (bool, error) {
	if dryRun {
		return true, nil
	}
	deleted, err := s.deleteIf(ctx, id, false, func(head *checkpoint.Head) (bool, error) {
		if !stale(head, cutoff) {
			return false, nil
		}
		return s.barSenders(ctx, head)
	})
	if errors.Is(err, checkpoint.ErrHeld) {
		return false, nil // its next turn is beginning
	}
	return deleted, err
}

// Delete removes a thread, once its holder has let go. It reads no record, so
// it works on a thread that is damaged or whose key is lost.
func (s Store) Delete(ctx context.Context, id string) error {
	if _, err := s.Head(ctx, id); err != nil {
		return err
	}
	_, err := s.deleteIf(ctx, id, true, func(*checkpoint.Head) (bool, error) { return true, nil })
	return err
}

func (s Store) deleteIf(ctx context.Context, id string, wait bool, wanted func(*checkpoint.Head) (bool, error)) (bool, error) {
	var h Hold
	h.Lock()
	defer h.Unlock()
	h.Attach(ctx, s, id)
	if err := h.takeLease(wait); err != nil {
		return false, err
	}
	defer h.Drop()
	head, err := s.Head(ctx, id)
	if err != nil {
		return false, err
	}
	if doomed, err := wanted(&head); !doomed {
		return false, err
	}
	h.withdrawFrom(head.Gates)
	if err := retry(ctx, 0, func() error { return h.lease.Delete(h.detached) }); err != nil {
		if errors.Is(err, checkpoint.ErrUnavailable) { // the thread may look gone, and be back after a failover
			return false, storeError("deleting", id, err)
		}
		if _, gone := s.Head(ctx, id); !errors.Is(gone, ErrNoThread) { // a lost reply makes the retry fail
			return false, storeError("deleting", id, err)
		}
	}
	s.Cache.forget(id)
	return true, nil
}

// trim replaces the record of the oldest checkpoint to keep with a snapshot, and drops those before it.
func (s Store) trim(ctx context.Context, id string, r Retention, cutoff time.Time) (dropped int, err error) {
	var seqs []int64
	old := 0
	err = s.Replay(ctx, id, 0, func(*journal.Thread, journal.Entry) {}, func(t *journal.Thread) bool {
		if t.Root.Scope.Checkpoint == t.Seq {
			seqs = append(seqs, t.Seq)
			if r.OlderThan > 0 && old == len(seqs)-1 && t.Time.Go().Before(cutoff) {
				old++
			}
		}
		return true
	})
	drop := min(old, len(seqs)-1)
	if r.KeepLast > 0 {
		drop = max(drop, len(seqs)-r.KeepLast)
	}
	if err != nil || drop <= 0 {
		return 0, err
	}
	if !r.DryRun {
		if err := s.cutBefore(ctx, id, seqs[drop]); errors.Is(err, checkpoint.ErrStale) || errors.Is(err, ErrNoCheckpoint) {
			return 0, nil // somebody else is pruning it
		} else if err != nil {
			return 0, err
		}
	}
	return drop, nil
}

func (s Store) cutBefore(ctx context.Context, id string, seq int64) error {
	f, t := journal.NewFramer(id, s.Keys), new(journal.Thread)
	stored, err := s.fold(ctx, id, seq, &f, t)
	if err == nil {
		err = t.Flatten()
	}
	if err != nil {
		return err
	}
	if !t.Sealed { // the records after it may be in the clear too
		f = journal.NewFramer(id, nil)
	}
	return s.rewrite(ctx, id, checkpoint.Rewrite{
		Records: []checkpoint.Record{{Seq: t.Seq, Snapshot: true, Data: f.AppendSnapshot(nil, t, t.Seq)}},
		Was:     stored.Records[len(stored.Records)-1].Data,
		Trim:    true,
	})
}

func (s Store) rewrite(ctx context.Context, id string, r checkpoint.Rewrite) error {
	if err := retry(ctx, 0, func() error { return s.Backend.Rewrite(ctx, id, r) }); err != nil {
		return storeError("rewriting", id, err)
	}
	return nil
}
