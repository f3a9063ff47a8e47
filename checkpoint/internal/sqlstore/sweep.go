package sqlstore

import (
	"context"
	"time"

	"github.com/takeln/takeln/checkpoint/internal/bell"
)

const (
	// sweepBeats is how many beats pass between two searches for expired chunks.
	sweepBeats = 5
	// sweepGap leaves the database to other writers between two batches.
	sweepGap = 10 * time.Millisecond
)

// Sweep has the store remove expired chunks from now on. Any store does
// so from its first commit, so one that is only read from writes nothing.
func Sweep(s *Store) { bell.Nudge(s.writable) }

func (s *Store) keepSweeping(ctx context.Context, beat time.Duration) {
	if !wait(ctx, s.writable, nil) {
		return
	}
	for pause := time.Duration(0); Sleep(ctx, pause); {
		pause = sweepBeats * beat
		if removed, err := s.sweep(ctx); err == nil && removed {
			pause = sweepGap
		}
	}
}

// sweep reads first, so that it takes no lock unless there is something to remove.
func (s *Store) sweep(ctx context.Context) (removed bool, err error) {
	now, found := time.Now().UnixMicro(), false
	err = s.db.Query(ctx, Upkeep, s.sql.expired, []any{now}, func(Row) error {
		found = true
		return nil
	})
	if err != nil || !found {
		return false, err
	}
	return s.backend.Expire(ctx, now)
}
