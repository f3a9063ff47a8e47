//go:build cgo && unix

package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

const moved = "was moved, replaced or deleted"

func TestMovedFilesRefuseCommits(t *testing.T) {
	remove := func(suffix string) func(*testing.T, string) string {
		return func(t *testing.T, path string) string {
			ok(t, os.Remove(path+suffix))
			return path
		}
	}
	// Each returns where the database then is, if anywhere.
	for name, move := range map[string]func(t *testing.T, path string) string{
		"renamed": func(t *testing.T, path string) string {
			ok(t, os.Rename(path, path+".old"))
			return path + ".old"
		},
		"directory renamed": func(t *testing.T, path string) string {
			dir := filepath.Join(t.TempDir(), "moved")
			ok(t, os.Rename(filepath.Dir(path), dir))
			return filepath.Join(dir, filepath.Base(path))
		},
		"replaced": func(t *testing.T, path string) string {
			ok(t, os.Link(path, path+".old"))
			ok(t, os.Rename(closedStore(t, "other"), path))
			return path + ".old"
		},
		"deleted": func(t *testing.T, path string) string {
			ok(t, os.Remove(path))
			return ""
		},
		"WAL deleted":   remove("-wal"),
		"index deleted": remove("-shm"),
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			s, err := Open(t.Context(), path)
			ok(t, err)
			l := storetest.Create(t, s, "a", storetest.Step(1))
			now := move(t, path)

			err = l.Append(t.Context(), storetest.Step(2))
			refused(t, err, moved)
			equal(t, errors.Is(err, checkpoint.ErrUnavailable), false)
			refused(t, storetest.Err(s.Head(t.Context(), "a")), moved)
			if now != "" {
				// The database alone has every step, even if the process dies now.
				alone := tempPath(t)
				ok(t, os.WriteFile(alone, readFile(t, now), private))
				equal(t, threadsAt(t, alone), "a")
			}
			refused(t, s.Close(), moved)
			if now != "" {
				equal(t, threadsAt(t, now), "a")
			}
			if name == "replaced" {
				equal(t, threadsAt(t, path), "other")
			}
		})
	}
}

func TestIdleStoreSavesItsWALAfterARename(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	s, err := Open(t.Context(), path)
	ok(t, err)
	defer s.Close()
	add(t, s, "only in the WAL")
	ok(t, os.Rename(path, path+".old"))
	storetest.Eventually(t, "the database had the thread", func() bool {
		return strings.Contains(string(readFile(t, path+".old")), "only in the WAL")
	})
}

func TestCloseSavesTheWALAfterARename(t *testing.T) {
	path := tempPath(t)
	s, err := Open(t.Context(), path)
	ok(t, err)
	add(t, s, "a")
	ok(t, os.Rename(path, path+".old"))
	refused(t, s.Close(), moved)
	equal(t, threadsAt(t, path+".old"), "a")
}
