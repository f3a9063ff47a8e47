//go:build cgo && unix

package sqlite

import (
	"bytes"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func mustBackup(t *testing.T, path string) string {
	t.Helper()
	backup := tempPath(t)
	ok(t, Backup(t.Context(), path, backup))
	return backup
}

func TestBackupOfAStoreInUse(t *testing.T) {
	path := tempPath(t)
	s := mustOpen(t, path)
	storetest.Create(t, s, "held", storetest.Step(1))
	l := storetest.Create(t, s, "busy", storetest.Step(1))
	var acknowledged atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writing.Go(func() {
		for seq := int64(2); ctx.Err() == nil; seq++ {
			if err := l.Append(t.Context(), storetest.Step(seq)); err != nil {
				t.Error(err)
				return
			}
			acknowledged.Store(seq)
		}
	})
	for range 3 {
		before, backup := acknowledged.Load(), mustBackup(t, path)
		info, err := os.Stat(backup)
		ok(t, err)
		equal(t, info.Mode(), private)
		equal(t, len(contents(t, filepath.Dir(backup))), 1)

		restored := tempPath(t)
		ok(t, Restore(t.Context(), restored, backup))
		copied := mustOpen(t, restored)
		busy, err := copied.Load(t.Context(), "busy", checkpoint.Latest)
		ok(t, err)
		if busy.Head.Seq < before || int64(len(busy.Records)) != busy.Head.Seq {
			t.Fatalf("%d steps were acknowledged, the head is at %d, and the log has %d", before, busy.Head.Seq, len(busy.Records))
		}
		storetest.Restored(t, copied, "held")
	}
}

func TestShellCanReadABackup(t *testing.T) {
	equal(t, runShell(t, mustBackup(t, crashedStore(t, "a")), "PRAGMA integrity_check; SELECT name FROM threads"), "ok\na")
}

func TestBackupReplacesNothing(t *testing.T) {
	path := closedStore(t, "a")
	t.Chdir(filepath.Dir(path))
	ok(t, os.WriteFile("notes", []byte("mine"), private))
	ok(t, os.WriteFile("crashed.db-wal", []byte("stale"), private))
	ok(t, os.Symlink("nowhere", "dangling"))
	ok(t, os.Symlink(".", "here"))
	before := contents(t, ".")
	for _, to := range []string{"notes", "dangling", ".", "crashed.db", "threads.db", "here/threads.db-wal", "threads.db-journal"} {
		storetest.Is(t, Backup(t.Context(), path, to), fs.ErrExist)
	}
	storetest.Is(t, Backup(t.Context(), path, "missing/backup.db"), fs.ErrNotExist)
	storetest.Is(t, Backup(t.Context(), "missing.db", "backup.db"), fs.ErrNotExist)
	equal(t, maps.Equal(contents(t, "."), before), true)
}

func TestDraftDoesNotReplaceALatecomer(t *testing.T) {
	path := tempPath(t)
	d, err := newDraft(path)
	ok(t, err)
	defer d.discard()
	ok(t, os.WriteFile(path, []byte("mine"), private))
	storetest.Is(t, d.create(), fs.ErrExist)
	equal(t, string(readFile(t, path)), "mine")
}

func TestBackupOfADamagedStoreLeavesNoFile(t *testing.T) {
	path, dir := closedStore(t, "thread"), t.TempDir()
	// The table and its index then disagree.
	ok(t, os.WriteFile(path, bytes.Replace(readFile(t, path), []byte("thread"+storetest.Graph), []byte("Thread"+storetest.Graph), 1), private))
	storetest.Is(t, Backup(t.Context(), path, filepath.Join(dir, "backup.db")), errDamaged)
	equal(t, len(contents(t, dir)), 0)
}

func TestBackupPaths(t *testing.T) {
	path := closedStore(t, "a")
	t.Chdir(t.TempDir())
	names := []string{"a?mode=ro", "a#b", "%41", "with space ", "日本.db", "it's", "a*b", "file:a"}
	for _, name := range names {
		ok(t, Backup(t.Context(), path, "./"+name))
		ok(t, Restore(t.Context(), "./"+name+"2", "./"+name))
		equal(t, threadsAt(t, "./"+name+"2"), "a")
	}
	equal(t, len(contents(t, ".")), 2*len(names))
}

func TestBackupThatWasWrittenToRestores(t *testing.T) {
	backup, path := mustBackup(t, closedStore(t, "a")), tempPath(t)
	s, err := Open(t.Context(), backup)
	ok(t, err)
	add(t, s, "b")
	ok(t, s.Close())
	// SQLite pads the file to whole pages if it writes the last one.
	ok(t, os.Truncate(backup, (size(t, backup)/pageSize+1)*pageSize))
	ok(t, Restore(t.Context(), path, backup))
	equal(t, threadsAt(t, path), "a b")
}

func TestDamagedBackupGetsNoNewChecksum(t *testing.T) {
	backup := mustBackup(t, closedStore(t, "a"))
	ok(t, os.WriteFile(backup, bytes.ReplaceAll(readFile(t, backup), []byte("complete"), []byte("comqlete")), private))
	refused(t, Backup(t.Context(), backup, tempPath(t)), "checksum")
}
