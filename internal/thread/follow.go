package thread

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// Follow waits for what comes after a place in a thread's stream.
func (s Store) Follow(ctx context.Context, id string, after checkpoint.Place) (checkpoint.Tail, error) {
	streamer, err := s.streamer()
	if err != nil {
		return checkpoint.Tail{}, err
	}
	tail, err := fetch(ctx, func() (checkpoint.Tail, error) { return streamer.Follow(ctx, id, after) })
	if errors.Is(err, checkpoint.ErrStale) { // a shorter thread has taken the id
		err = checkpoint.ErrNotFound
	}
	if err != nil {
		return tail, s.readError(id, err)
	}
	return tail, nil
}

// After returns a thread as it stood after a record, or after its last if it has not come so far.
func (s Store) After(ctx context.Context, id string, seq int64) (*journal.Thread, error) {
	f, t := journal.NewFramer(id, s.Keys), new(journal.Thread)
	_, err := s.fold(ctx, id, seq, &f, t)
	return t, err
}

// Await shows a thread to done until that returns true: now, whenever it has a new
// record, and at least once in every interval.
func (s Store) Await(ctx context.Context, id string, interval time.Duration, done func(*View) bool) error {
	for pause := time.Millisecond; ; pause = min(pause*3/2, longestPoll) {
		v, err := s.Glance(ctx, id)
		if err != nil || done(v) {
			return err
		}
		if !s.awaitRecord(ctx, id, v.Seq, interval) {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for thread %q: %w", id, ctx.Err())
		}
	}
}

// awaitRecord waits at most limit for the record after seq. It reports false if the store cannot tell.
func (s Store) awaitRecord(ctx context.Context, id string, seq int64, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_, err := s.Follow(ctx, id, checkpoint.Place{Seq: seq, Chunk: math.MaxInt64})
	return err == nil || ctx.Err() != nil
}
