//go:build cgo && unix

package sqlite

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func openReader(t *testing.T, path string, open func(context.Context, string) (*Store, error)) *Store {
	t.Helper()
	s, err := open(t.Context(), path)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

func TestFollowAnotherProcess(t *testing.T) {
	const n = 10
	if path, child := inChild(); child {
		l, err := mustOpen(t, path).Acquire(t.Context(), "a", nil)
		ok(t, err)
		ok(t, storetest.Publish(t.Context(), l, n, 10*time.Millisecond))
		return
	}
	// The read-only follower begins on a store at rest.
	for _, open := range []func(context.Context, string) (*Store, error){Open, OpenReadOnly} {
		path := closedStore(t, "a")
		s := openReader(t, path, open)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		c := spawn(t, path)
		err := storetest.Receive(ctx, s, "a", make([]time.Duration, n))
		cancel()
		c.finish(t)
		ok(t, err)
	}
}

func TestReadOnlyFollowerOfFormat1(t *testing.T) {
	path := layFormat1(t)
	reader := openReader(t, path, OpenReadOnly)
	tail, err := reader.Tail(t.Context(), "old", checkpoint.Place{})
	ok(t, err)
	equal(t, len(tail.Records), 1)
	done := storetest.Follow(t, reader, "old", 0)
	l, err := mustOpen(t, path).Acquire(t.Context(), "old", nil)
	ok(t, err)
	ok(t, l.Append(t.Context(), storetest.Chunks(1, 1)))
	ok(t, <-done)
}

func TestIdleFollowers(t *testing.T) {
	path := tempPath(t)
	db, err := openDatabase(t.Context(), path, true)
	ok(t, err)
	counter := &storetest.LookCounter{Backend: db}
	reader := sqlstore.New(counter, &dialect, db.presence.owner, beat)
	defer reader.Close()
	storetest.IdleFollowers(t, mustOpen(t, path), reader, counter)
}

func TestExpiredChunksAreRemoved(t *testing.T) {
	path := tempPath(t)
	publisher, db := mustOpen(t, path), outsider(t, path, "")
	count := func() (n int) {
		ok(t, db.QueryRow(`SELECT count(*) FROM chunks`).Scan(&n))
		return n
	}
	storetest.Published(t, publisher, "kept", 3, time.Now().Add(time.Hour))
	storetest.Published(t, publisher, "old", 2*expireChunks+1, time.Now().Add(time.Hour))
	ok(t, publisher.Close())
	ok(t, storetest.Err(db.Exec(`UPDATE chunks SET expires = 1 WHERE place >= ?`, place(2, 0))))

	for _, open := range []func(context.Context, string) (*Store, error){OpenExisting, OpenReadOnly} {
		ok(t, storetest.Err(openReader(t, path, open).Tail(t.Context(), "old", checkpoint.Place{})))
	}
	time.Sleep(100 * time.Millisecond)
	equal(t, count(), 2*expireChunks+4)
	mustOpen(t, path)
	storetest.Eventually(t, "a new store had removed the old chunks", func() bool { return count() == 3 })
}

func TestBackupKeepsChunks(t *testing.T) {
	ctx, path, backup := t.Context(), tempPath(t), filepath.Join(t.TempDir(), "backup.db")
	storetest.Published(t, mustOpen(t, path), "a", 3, time.Now().Add(time.Hour))
	ok(t, Backup(ctx, path, backup))
	path = tempPath(t)
	ok(t, Restore(ctx, path, backup))
	tail, err := mustOpen(t, path).Tail(ctx, "a", checkpoint.Place{})
	ok(t, err)
	equal(t, len(tail.Chunks), 3)
}

// A sort would read the whole of a long stream for each tail.
func TestTailSortsNothing(t *testing.T) {
	_, db := openBare(t, tempPath(t))
	err := db.Query(t.Context(), sqlstore.Search, "EXPLAIN QUERY PLAN "+withChunks.tail, make([]any, 4), func(r sqlstore.Row) error {
		var step string
		err := r.Scan(new(int64), new(int64), new(int64), &step)
		if strings.Contains(step, "TEMP B-TREE") || strings.Contains(step, "SCAN") {
			t.Error(step)
		}
		return err
	})
	ok(t, err)
}

func BenchmarkFollow2000(b *testing.B) {
	path := tempPath(b)
	storetest.Fanout(b, mustOpen(b, path), mustOpen(b, path), 200, 1800, 20*time.Millisecond)
}

func BenchmarkLongStream(b *testing.B) { storetest.LongStream(b, mustOpen(b, tempPath(b))) }
