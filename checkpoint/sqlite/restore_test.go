//go:build cgo && unix

package sqlite

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func TestRestoreOverWhateverIsLeft(t *testing.T) {
	backup := mustBackup(t, closedStore(t, "old"))
	for name, harm := range map[string]func(path string) error{
		"crashed":     func(string) error { return nil },
		"deleted":     os.Remove,
		"emptied":     func(path string) error { return os.Truncate(path, 0) },
		"copied over": func(path string) error { return os.WriteFile(path, readFile(t, backup), private) },
		"cut short": func(path string) error {
			ok(t, os.Remove(path+"-wal"))
			return os.Truncate(path, 2*pageSize)
		},
		"newer": func(path string) error {
			db := outsider(t, path, "")
			defer db.Close()
			return storetest.Err(db.Exec("PRAGMA user_version = 99"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := crashedStore(t, "new")
			ok(t, harm(path))
			ok(t, Restore(t.Context(), path, backup))
			equal(t, len(contents(t, filepath.Dir(path))), 1)
			equal(t, threadsAt(t, path), "old")
		})
	}
}

func TestRestoreFromOtherCopies(t *testing.T) {
	opened, plain := mustBackup(t, closedStore(t, "old")), tempPath(t)
	ok(t, mustOpen(t, opened).Close())
	ok(t, storetest.Err(outsider(t, layFormat1(t), "").Exec(`VACUUM INTO ?`, plain)))
	for from, want := range map[string]int64{
		opened: format, closedStore(t, "old"): format, crashedStore(t, "old"): format, plain: 1, mustBackup(t, layFormat1(t)): 1,
	} {
		path, before := closedStore(t, "new"), contents(t, filepath.Dir(from))
		ok(t, Restore(t.Context(), path, from))
		equal(t, formatOf(t, path), want)
		equal(t, threadsAt(t, path), "old")
		equal(t, maps.Equal(contents(t, filepath.Dir(from)), before), true)
	}
}

func TestRestoreKeepsLinkOwnerAndMode(t *testing.T) {
	path, link, owner := closedStore(t, "new"), tempPath(t), os.Getuid()
	if owner == 0 {
		owner = 65534
	}
	ok(t, os.Symlink(path, link))
	ok(t, os.Chown(path, owner, -1))
	ok(t, os.Chmod(path, 0o660))
	ok(t, Restore(t.Context(), link, mustBackup(t, closedStore(t, "old"))))
	info, err := os.Stat(path)
	ok(t, err)
	equal(t, info.Mode(), 0o660)
	equal(t, int(info.Sys().(*syscall.Stat_t).Uid), owner)
	equal(t, threadsAt(t, path), "old")
}

func TestRestoreRefusesABadBackup(t *testing.T) {
	good := readFile(t, mustBackup(t, closedStore(t, "old")))
	unsummed := good[:int64(len(good))-trailerSize]
	flip := func(data []byte, at int) []byte {
		data = slices.Clone(data)
		data[at] ^= 1
		return data
	}
	after := func(path, sql string) []byte {
		db := outsider(t, path, "")
		ok(t, storetest.Err(db.Exec(sql)))
		ok(t, db.Close())
		return readFile(t, path)
	}
	path := crashedStore(t, "new")
	before := contents(t, filepath.Dir(path))
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":            {nil, "holds no store"},
		"text":             {bytes.Repeat([]byte("my notes\n"), 1000), "not a SQLite database"},
		"foreign":          {after(tempPath(t), `CREATE TABLE t (x)`), "not a takeln store"},
		"newer":            {after(closedStore(t), `PRAGMA user_version = 99`), "format 99"},
		"a byte short":     {good[:len(good)-1], "cut short"},
		"a page short":     {unsummed[:len(unsummed)-pageSize], "cut short"},
		"flipped record":   {flip(good, bytes.Index(good, storetest.Step(1).Records[0].Data)), "checksum"},
		"flipped header":   {flip(good, 19), "checksum"},
		"flipped checksum": {flip(good, len(good)-1), "checksum"},
		"flipped, no sum":  {flip(unsummed, bytes.Index(unsummed, []byte("old"+storetest.Graph))), "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			from := tempPath(t)
			ok(t, os.WriteFile(from, c.data, private))
			refused(t, Restore(t.Context(), path, from), c.want)
			equal(t, maps.Equal(contents(t, filepath.Dir(path)), before), true)
		})
	}
	refused(t, Restore(t.Context(), path, tempPath(t)), "no such file")
	refused(t, Restore(t.Context(), path, path), "the store itself")
}

func TestRestoreReplacesOnlyAStore(t *testing.T) {
	backup, notes, foreign := mustBackup(t, closedStore(t)), tempPath(t), tempPath(t)
	ok(t, os.WriteFile(notes, bytes.Repeat([]byte("my notes\n"), 1000), private))
	ok(t, storetest.Err(outsider(t, foreign, "").Exec(`CREATE TABLE t (x)`)))
	for _, path := range []string{notes, foreign} {
		before := contents(t, filepath.Dir(path))
		refused(t, Restore(t.Context(), path, backup), "the file to replace is not a takeln store")
		equal(t, maps.Equal(contents(t, filepath.Dir(path)), before), true)
	}
}

func TestRestoreRefusesAStoreInUse(t *testing.T) {
	closing := func(t *testing.T, s *Store) func() { return func() { ok(t, s.Close()) } }
	users := map[string]func(t *testing.T, path string) (leave func()){
		"this process": func(t *testing.T, path string) func() { return closing(t, mustOpen(t, path)) },
		"shell":        func(t *testing.T, path string) func() { return openShell(t, path, "SELECT name FROM threads;") },
		"process": func(t *testing.T, path string) func() {
			c := spawn(t, path)
			c.number(t)
			return c.kill
		},
	}
	if runtime.GOOS == "linux" { // these hold no lock
		users["reader"] = func(t *testing.T, path string) func() { return closing(t, mustView(t, path)) }
		users["idle shell"] = func(t *testing.T, path string) func() { return openShell(t, path, ".print ready") }
	}
	for name, use := range users {
		t.Run(name, func(t *testing.T) {
			if path, child := inChild(); child {
				mustOpen(t, path)
				fmt.Println(1)
				waitForParent()
				return
			}
			t.Parallel()
			path, backup := closedStore(t, "new"), mustBackup(t, closedStore(t, "old"))
			leave := use(t, path)
			storetest.Is(t, Restore(t.Context(), path, backup), errInUse)
			equal(t, threadsAt(t, path), "new")
			leave()
			ok(t, Restore(t.Context(), path, backup))
			equal(t, threadsAt(t, path), "old")
		})
	}
}

func TestRestoreRefusesADeletedStoreInUse(t *testing.T) {
	t.Parallel()
	path := closedStore(t)
	backup := mustBackup(t, path)
	defer openShell(t, path, "SELECT count(*) FROM threads;")()
	ok(t, os.Remove(path))
	storetest.Is(t, Restore(t.Context(), path, backup), errInUse)
}

func TestKilledRestoreLeavesAWholeStore(t *testing.T) {
	if path, child := inChild(); child {
		fmt.Println(1)
		waitForParent()
		ok(t, Restore(t.Context(), path, path+".backup"))
		return
	}
	backup := mustBackup(t, closedStore(t, "old"))
	for name, reached := range map[string]func(was, now fileSet) bool{
		"at once":          func(_, _ fileSet) bool { return true },
		"database written": func(was, now fileSet) bool { return !now[dbFile].ModTime().Equal(was[dbFile].ModTime()) },
		"WAL emptied":      func(_, now fileSet) bool { return !now.hasWAL() },
		"WAL removed":      func(_, now fileSet) bool { return now[walFile] == nil },
		"index removed":    func(_, now fileSet) bool { return now[shmFile] == nil },
		"replaced":         func(_, _ fileSet) bool { return false },
	} {
		path := crashedStore(t, "new")
		ok(t, os.Link(backup, path+".backup"))
		was, err := statFiles(path)
		ok(t, err)
		c := spawn(t, path)
		c.number(t)
		c.in.Close()
		for start, now := time.Now(), was; os.SameFile(was[dbFile], now[dbFile]) && !reached(was, now); {
			if time.Since(start) > time.Minute {
				t.Fatal("the restore never finished")
			}
			now, err = statFiles(path)
			ok(t, err)
		}
		c.kill()
		if got := threadsAt(t, path); got != "old" && got != "new" {
			t.Errorf("%s: the store has %q", name, got)
		}
	}
}
