//go:build cgo

package sqlite

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func TestProgramMayCopyItsOwnFiles(t *testing.T) {
	for name, visit := range map[string]func(t *testing.T, path string){
		"takeln": func(t *testing.T, path string) { equal(t, threadsAt(t, path), "before") },
		"shell":  func(t *testing.T, path string) { equal(t, runShell(t, path, "SELECT name FROM threads"), "before") },
	} {
		t.Run(name, func(t *testing.T) {
			if path, child := inChild(); child {
				s := mustOpen(t, path)
				add(t, s, "before")
				ok(t, os.CopyFS(filepath.Dir(path)+"-copy", os.DirFS(filepath.Dir(path))))
				fmt.Println(1)
				waitForParent()
				add(t, s, "after")
				fmt.Println(2)
				time.Sleep(time.Hour)
			}
			path := tempPath(t)
			c := spawn(t, path)
			c.number(t)
			// A newcomer that believes it is alone empties the index, which others have mapped.
			index, err := os.OpenFile(path+"-shm", os.O_RDWR, 0)
			ok(t, err)
			length := size(t, index.Name()) * 2
			ok(t, index.Truncate(length))
			ok(t, index.Close())
			visit(t, path)
			equal(t, size(t, index.Name()), length)

			c.in.Close()
			c.number(t)
			c.kill()
			equal(t, threadsAt(t, path), "before after")
		})
	}
}

func TestCopyDuringACommitLetsNoOtherWriterIn(t *testing.T) {
	if path, child := inChild(); child {
		s := mustOpen(t, path)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := s.Create(ctx, "a", storetest.Graph, storetest.Last(1, checkpoint.Complete), nil)
		storetest.Is(t, err, context.DeadlineExceeded)
		return
	}
	path := tempPath(t)
	_, db := openBare(t, path)
	duringACommit(t, db, func() {
		ok(t, os.CopyFS(t.TempDir(), os.DirFS(filepath.Dir(path))))
		spawn(t, path).finish(t)
		output, _ := shell(t, path, "BEGIN IMMEDIATE").CombinedOutput()
		refused(t, fmt.Errorf("the shell said %q", output), "database is locked")
	})
}

func TestClosingASecondStoreDropsNoLock(t *testing.T) {
	path := tempPath(t)
	_, db := openBare(t, path)
	duringACommit(t, db, func() {
		ok(t, mustOpen(t, path).Close())
		output, _ := shell(t, path, "BEGIN IMMEDIATE").CombinedOutput()
		refused(t, fmt.Errorf("the shell said %q", output), "database is locked")
	})
}

func duringACommit(t *testing.T, db *database, do func()) {
	ok(t, db.write(t.Context(), 0, func(*conn) error {
		do()
		return nil
	}))
}

func TestOpenRefusesPartOfAStoreInUse(t *testing.T) {
	// Each returns the path to open.
	for name, split := range map[string]func(path string) (string, error){
		"hard link":   func(path string) (string, error) { return path + "2", os.Link(path, path+"2") },
		"new name":    func(path string) (string, error) { return path + "2", os.Rename(path, path+"2") },
		"old name":    func(path string) (string, error) { return path, os.Rename(path, path+"2") },
		"replacement": func(path string) (string, error) { return path, os.Rename(closedStore(t), path) },
		"no WAL":      func(path string) (string, error) { return path, os.Remove(path + "-wal") },
		"no index":    func(path string) (string, error) { return path, os.Remove(path + "-shm") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := tempPath(t)
			first, err := Open(t.Context(), path)
			ok(t, err)
			defer first.Close()
			add(t, first, "a")
			path, err = split(path)
			ok(t, err)
			synctest.Test(t, func(t *testing.T) { // Open waits some seconds for the other store to go
				second, err := Open(t.Context(), path)
				if err == nil {
					second.Close()
				}
				refused(t, err, "under another name")
			})
		})
	}
}

// plainBackup returns a copy that the sqlite3 shell has made of a store.
func plainBackup(t *testing.T, path string) string {
	backup := tempPath(t)
	runShell(t, path, "VACUUM INTO '"+backup+"'")
	return backup
}

func TestBackupCopiedOverARunningStore(t *testing.T) {
	backup, path := readFile(t, plainBackup(t, closedStore(t, "old"))), tempPath(t)
	s, err := Open(t.Context(), path)
	ok(t, err)
	l := storetest.Create(t, s, "a", storetest.Step(1))
	ok(t, os.WriteFile(path, backup, private))
	refused(t, l.Append(t.Context(), storetest.Step(2)), "was overwritten")
	refused(t, s.Close(), "was overwritten")
	equal(t, string(readFile(t, path)) == string(backup), true)
}

func TestBackupCopiedOverACrashedStore(t *testing.T) {
	path := crashedStore(t, "new")
	ok(t, os.WriteFile(path, readFile(t, plainBackup(t, closedStore(t, "old"))), private))
	before := contents(t, filepath.Dir(path))
	refused(t, storetest.Err(Open(t.Context(), path)), "use takeln restore")
	equal(t, maps.Equal(contents(t, filepath.Dir(path)), before), true)
}
