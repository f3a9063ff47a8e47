//go:build cgo

package sqlite

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/checkpointtest"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

var ok = storetest.OK

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "threads.db") }

func mustOpen(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

// openBare also returns the store's database, and audits often.
func openBare(t testing.TB, path string) (*Store, *database) {
	t.Helper()
	db, err := openDatabase(t.Context(), path, true)
	ok(t, err)
	s := &Store{sqlstore.New(db, &dialect, db.presence.owner, beat/20)}
	t.Cleanup(func() { ok(t, s.Close()) })
	return s, db
}

// outsider opens the file as any other program would.
func outsider(t testing.TB, path, options string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite3", uri(path, options))
	ok(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestContract(t *testing.T) {
	checkpointtest.Run(t, func(t *testing.T) checkpointtest.Subject {
		path := tempPath(t)
		s, db := openBare(t, path)
		stall := func() { os.Remove(db.presence.path(db.presence.owner)) }
		return checkpointtest.Subject{Store: s, Peer: mustOpen(t, path), Stall: stall}
	})
}

func TestUnindexed(t *testing.T) { storetest.Unindexed(t, mustOpen(t, tempPath(t))) }

func TestClearIndex(t *testing.T) {
	path := tempPath(t)
	storetest.ClearIndex(t, mustOpen(t, path), func() (n int) {
		ok(t, outsider(t, path, "").QueryRow(`SELECT count(*) FROM terms`).Scan(&n))
		return n
	})
}

func TestClose(t *testing.T) { storetest.Close(t, mustOpen(t, tempPath(t))) }

func BenchmarkThread(b *testing.B) {
	bare := outsider(b, tempPath(b), "_journal_mode=WAL&_synchronous=FULL")
	ok(b, storetest.Err(bare.Exec(`CREATE TABLE bare (id INTEGER PRIMARY KEY, data BLOB)`)))
	insert, err := bare.Prepare(`INSERT INTO bare (data) VALUES (?)`)
	ok(b, err)
	storetest.Beside(b, mustOpen(b, tempPath(b)), func(data []byte) error { return storetest.Err(insert.Exec(data)) })
}

func Benchmark64Threads(b *testing.B) { storetest.Threads(b, mustOpen(b, tempPath(b)), 64) }

func BenchmarkWake(b *testing.B) {
	path := tempPath(b)
	storetest.Wake(b, mustOpen(b, path), mustOpen(b, path))
}

func BenchmarkLogLength(b *testing.B) {
	storetest.LogLength(b, func(b *testing.B) checkpoint.Store { return mustOpen(b, tempPath(b)) })
}

func BenchmarkCrowd(b *testing.B) { storetest.Crowd(b, mustOpen(b, tempPath(b))) }
