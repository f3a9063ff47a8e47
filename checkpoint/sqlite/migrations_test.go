//go:build cgo

package sqlite

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

// layFormat1 makes a store as format 1 did, with one abandoned thread.
func layFormat1(t *testing.T) (path string) {
	t.Helper()
	path = tempPath(t)
	db := outsider(t, path, "_journal_mode=WAL")
	ok(t, storetest.Err(db.Exec(strings.Join(format1, ";")+`; PRAGMA user_version = 1;
		INSERT INTO threads (id, name, graph, status, created, updated, ready, questions, seq, stamp, owner, lease, summary, fields)
		VALUES (1, 'old', 'g', 'running', 1, 1, 1, 0, 1, 1, 0, 0, '{}', '{}');
		INSERT INTO log VALUES (?, true, 1, x'00')`, place(1, 1))))
	ok(t, db.Close())
	return path
}

func formatOf(t *testing.T, path string) (version int64) {
	t.Helper()
	ok(t, outsider(t, path, "").QueryRow(`PRAGMA user_version`).Scan(&version))
	return version
}

func TestConcurrentMigrations(t *testing.T) {
	path := layFormat1(t)
	storetest.Parallel(t, 8, 8, func(i int) error {
		s, err := open(t.Context(), path, i%2 == 0)
		if err != nil {
			return err
		}
		return errors.Join(storetest.Thread(t.Context(), s, strconv.Itoa(i)), s.Close())
	})
	if got := formatOf(t, path); got != format {
		t.Errorf("the store has format %d", got)
	}
	storetest.Restored(t, mustOpen(t, path), "old")
}

func TestFailedMigrationChangesNothing(t *testing.T) {
	path, last := layFormat1(t), &migrations[format-1]
	defer func(was []string) { *last = was }(*last)
	*last = append([]string{`DELETE FROM threads`}, append(*last, `SELECT missing`)...)
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "migrate the store from format 1") {
		t.Fatal(err)
	}
	var threads int
	ok(t, outsider(t, path, "").QueryRow(`SELECT count(*) FROM threads`).Scan(&threads))
	if version := formatOf(t, path); version != 1 || threads != 1 {
		t.Errorf("the store has format %d and %d threads", version, threads)
	}
}
