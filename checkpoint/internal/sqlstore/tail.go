package sqlstore

import (
	"context"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

const (
	// lookLanes lets one batch of looks travel while the database works on another.
	lookLanes = 2
	// lookBudget keeps readers that are far behind from holding up the others in their batch.
	lookBudget = 4 * contract.TailBytes
)

// A Look asks what follows a place in a thread's stream.
type Look struct {
	Thread string
	After  checkpoint.Place

	// The backend sets the rest if the thread is there.
	Version
	// More says that something follows, even if the budget left Tail empty.
	More bool
	Tail checkpoint.Tail
}

// Add adds a chunk to the tail, or a record if p is the place of one.
func (l *Look) Add(p checkpoint.Place, snapshot bool, data []byte) {
	if p.Chunk == 0 {
		l.Tail.Records = append(l.Tail.Records, checkpoint.Record{Seq: p.Seq, Snapshot: snapshot, Data: data})
	} else {
		l.Tail.Chunks = append(l.Tail.Chunks, checkpoint.Chunk{Place: p, Data: data})
	}
}

// A Version is how far a thread has come. It is zero if there is no thread.
type Version struct{ Seq, Stamp int64 }

// continues reports whether v and an earlier version are of one thread, and not only of one
// name. Ids cannot tell, as SQLite reuses them. A stamp starts at random, and rises by at most one a record.
func (v Version) continues(earlier Version) bool {
	return v.Stamp >= earlier.Stamp && v.Stamp-earlier.Stamp <= v.Seq-earlier.Seq
}

// Tail implements [checkpoint.Streamer].
func (s *Store) Tail(ctx context.Context, thread string, after checkpoint.Place) (checkpoint.Tail, error) {
	if err := contract.Call(ctx, thread); err != nil {
		return checkpoint.Tail{}, err
	}
	tail, _, err := s.tail(ctx, thread, after, Version{})
	return tail, err
}

func (s *Store) look(ctx context.Context, looks []*Look) error {
	err := s.backend.Look(ctx, looks, lookBudget)
	// Before the first tail none of the budget was spent, so asking again would find no more. Only a damaged log says otherwise.
	for i := 0; i < len(looks) && contract.Empty(looks[i].Tail); i++ {
		looks[i].More = false
	}
	return err
}

// tail shares a query with other readers. Unless seen is zero, the thread must be the one that had that version.
func (s *Store) tail(ctx context.Context, thread string, after checkpoint.Place, seen Version) (checkpoint.Tail, Version, error) {
	for {
		l := Look{Thread: thread, After: after}
		err := s.looks.Commit(ctx, &l, 0)
		switch {
		case err != nil:
			return checkpoint.Tail{}, seen, err
		case l.Seq == 0, seen.Seq != 0 && !l.continues(seen):
			return checkpoint.Tail{}, seen, checkpoint.ErrNotFound
		case after.Seq > l.Seq:
			return checkpoint.Tail{}, seen, checkpoint.ErrStale
		case !l.More || !contract.Empty(l.Tail):
			return l.Tail, l.Version, nil
		}
	}
}
