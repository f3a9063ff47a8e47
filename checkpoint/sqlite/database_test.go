//go:build cgo

package sqlite

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func size(t *testing.T, path string) int64 {
	info, err := os.Stat(path)
	ok(t, err)
	return info.Size()
}

func TestOneBadCommit(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	ok(t, storetest.Err(outsider(t, path, "").Exec(`CREATE TRIGGER bad AFTER INSERT ON log
		WHEN (SELECT name FROM threads WHERE id = new.place >> 28) LIKE 'bad%' BEGIN SELECT raise(ABORT, 'refused'); END`)))
	storetest.OneBadCommit(t, s)
}

func TestSizeOnDisk(t *testing.T) {
	for _, threads := range []int{1, 8} {
		path := tempPath(t)
		ok(t, mustOpen(t, path).Close())
		empty := size(t, path)
		s := mustOpen(t, path)
		written := storetest.Chat(t, s, threads)
		ok(t, s.Close())
		ratio := float64(size(t, path)-empty) / float64(written)
		if t.Logf("%d threads take %.2f times their bytes", threads, ratio); ratio > 1.4 {
			t.Fail()
		}
	}
}

func TestWriterWaitsForAnotherProgram(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	l := storetest.Create(t, s, "a", storetest.Step(1))
	tx, err := outsider(t, path, "_txlock=immediate").Begin()
	ok(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	storetest.Is(t, l.Append(ctx, storetest.Step(2)), context.DeadlineExceeded)
	storetest.Is(t, storetest.Err(s.Acquire(t.Context(), "a", nil)), checkpoint.ErrHeld)
	time.AfterFunc(20*time.Millisecond, func() { _ = tx.Rollback() })
	ok(t, l.Append(t.Context(), storetest.Step(2)))
}

func TestRemovedLockFileComesBack(t *testing.T) {
	path := tempPath(t)
	s, db := openBare(t, path)
	storetest.Create(t, s, "a", storetest.Step(1))
	ok(t, os.Remove(db.presence.path(db.presence.owner)))
	peer := mustOpen(t, path)
	storetest.Eventually(t, "the holder looked alive", func() bool { return storetest.Head(t, peer, "a").Held })
}

func TestWALStaysFlatUnderOverlappingReaders(t *testing.T) {
	path := tempPath(t)
	s, db := openBare(t, path)
	l := storetest.Create(t, s, "a", storetest.Step(1))
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	for i := range 3 {
		readers.Go(func() {
			for ctx.Err() == nil {
				_ = db.Query(ctx, sqlstore.Lookup, `SELECT id FROM threads`, nil, func(sqlstore.Row) error {
					time.Sleep(time.Duration(5+3*i) * time.Millisecond)
					return nil
				})
			}
		})
	}
	var largest int64
	for seq := int64(2); seq < 600; seq++ {
		c := storetest.Step(seq)
		c.Records[0].Data = make([]byte, 128<<10)
		ok(t, l.Append(t.Context(), c))
		largest = max(largest, size(t, path+"-wal"))
	}
	if t.Logf("75 MB of writes left the WAL at %d MB at most", largest>>20); largest > 5*walLimit {
		t.Fail()
	}
}

// An explainer notes the plan of each query.
type explainer struct {
	*database
	plan strings.Builder
}

func (e *explainer) Query(ctx context.Context, p sqlstore.Purpose, sql string, args []any, each func(sqlstore.Row) error) error {
	if p == sqlstore.Upkeep {
		return e.database.Query(ctx, p, sql, args, each)
	}
	err := e.database.Query(ctx, p, "EXPLAIN QUERY PLAN "+sql, args, func(r sqlstore.Row) error {
		e.plan.WriteString((*r.(*row))[3].(string) + "\n")
		return nil
	})
	if err != nil {
		return err
	}
	return e.database.Query(ctx, p, sql, args, each)
}

func TestReadsUseIndexes(t *testing.T) {
	readsUseIndexes(t, func(s checkpoint.Store, offer storetest.Offer) { storetest.Tenants(t, s, 100, offer) })
	readsUseIndexes(t, func(s checkpoint.Store, offer storetest.Offer) { storetest.Fill(t, s, 1000, 1000, 100, offer) })
	readsUseIndexes(t, func(s checkpoint.Store, offer storetest.Offer) { storetest.Long(t, s, 1000, offer) })
}

func readsUseIndexes(t *testing.T, fill func(checkpoint.Store, storetest.Offer)) {
	db, err := openDatabase(t.Context(), tempPath(t), true)
	ok(t, err)
	e := &explainer{database: db}
	s := sqlstore.New(e, &dialect, db.presence.owner, time.Hour)
	defer s.Close()
	scan := regexp.MustCompile(`(?m)^SCAN [tlmf]\b.*|.*AUTOMATIC.*`)
	allowed := []string{
		"SCAN t USING COVERING INDEX threads_status", // for its first entry
		"SCAN t USING COVERING INDEX threads_mail",   // which holds only threads with messages
	}
	fill(s, func(name string, read func(testing.TB)) {
		e.plan.Reset()
		read(t)
		if name == "DueInTurn" && strings.Count(e.plan.String(), "threads_share (graph=? AND share") < 5 {
			t.Errorf("a round does not hop by share:\n%s", &e.plan)
		}
		for _, line := range scan.FindAllString(e.plan.String(), -1) {
			if !slices.Contains(allowed, line) {
				t.Errorf("%s: %s\n%s", name, line, &e.plan)
			}
		}
	})
}
