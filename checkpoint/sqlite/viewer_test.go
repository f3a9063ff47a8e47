//go:build cgo && unix

package sqlite

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func mustView(t *testing.T, path string) *Store {
	t.Helper()
	s, err := OpenReadOnly(t.Context(), path)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

func TestReadingChangesNothing(t *testing.T) {
	paths := map[string]string{
		"closed":             closedStore(t, "old"),
		"backup":             mustBackup(t, closedStore(t, "old")),
		"format 1":           layFormat1(t),
		"WAL and no index":   crashedStore(t, "old"),
		"WAL with no commit": closedStore(t, "old"),
	}
	ok(t, os.Remove(paths["WAL and no index"]+"-shm"))
	ok(t, os.WriteFile(paths["WAL with no commit"]+"-wal", make([]byte, 32), private))
	if runtime.GOOS == "linux" {
		paths["crashed"] = crashedStore(t, "old")
	}
	for name, path := range paths {
		t.Run(name, func(t *testing.T) {
			before := contents(t, filepath.Dir(path))
			s := mustView(t, path)
			equal(t, threadsOf(t, s), "old")
			gate, err := s.Gate(t.Context(), "g")
			ok(t, err)
			gates, err := s.Gates(t.Context(), true)
			ok(t, err)
			line, err := s.Line(t.Context(), "g", "", 10)
			ok(t, err)
			page, err := s.List(t.Context(), checkpoint.Query{Tenant: "acme"})
			ok(t, err)
			equal(t, int(gate.Version)+len(gates)+len(line)+len(page.Heads), 0)
			ok(t, storetest.Err(s.Due(t.Context(), []string{"g"}, time.Now(), 1)))
			storetest.Is(t, storetest.Err(s.Create(t.Context(), "new", storetest.Graph, storetest.Step(1), nil)), errReadOnly)
			storetest.Is(t, storetest.Err(s.Acquire(t.Context(), "old", nil)), errReadOnly)
			storetest.Is(t, s.Post(t.Context(), "old", storetest.Head(t, s, "old").Stamp, "key", nil), errReadOnly)
			ok(t, s.Close())
			equal(t, maps.Equal(contents(t, filepath.Dir(path)), before), true)
		})
	}
}

func TestReaderFollowsAStoreThatComesIntoUse(t *testing.T) {
	for name, lay := range map[string]func(*testing.T) string{
		"closed":  func(t *testing.T) string { return closedStore(t, "a") },
		"crashed": func(t *testing.T) string { return crashedStore(t, "a") },
		"backup":  func(t *testing.T) string { return mustBackup(t, closedStore(t, "a")) },
	} {
		t.Run(name, func(t *testing.T) {
			if path, child := inChild(); child {
				storetest.Create(t, mustOpen(t, path), "c", storetest.Step(1))
				fmt.Println(1)
				waitForParent()
				return
			}
			path := lay(t)
			reader := mustView(t, path)
			equal(t, threadsOf(t, reader), "a")

			brief := mustOpen(t, path)
			add(t, brief, "b")
			ok(t, brief.Close())
			equal(t, threadsOf(t, reader), "a b")

			c := spawn(t, path)
			c.number(t)
			equal(t, storetest.Head(t, reader, "c").Status, checkpoint.Running)
			c.kill()
			equal(t, storetest.Head(t, reader, "c").Status, checkpoint.Abandoned)
		})
	}
}

func TestReadIsRepeatedIfTheStoreChangesUnderIt(t *testing.T) {
	path := closedStore(t)
	v, err := openViewer(t.Context(), path)
	ok(t, err)
	defer v.Close()
	var counts []int64
	ok(t, v.look(t.Context(), func(c *conn) error {
		var n int64
		_, err := c.get(`SELECT count(*) FROM threads`, nil, &n)
		if counts = append(counts, n); len(counts) == 1 {
			add(t, mustOpen(t, path), "a")
		}
		return err
	}))
	equal(t, fmt.Sprint(counts), "[0 1]")
}
