//go:build cgo && unix

package sqlite

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

func contents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	ok(t, err)
	files := map[string]string{}
	for _, e := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, e.Name()))
		info, err := e.Info()
		ok(t, err)
		files[e.Name()] = info.Mode().String() + string(data)
	}
	return files
}

func TestOpenRefusesAndChangesNothing(t *testing.T) {
	write := func(text string) func(string) {
		return func(path string) { ok(t, os.WriteFile(path, []byte(text), 0o644)) }
	}
	run := func(sql string) func(string) {
		return func(path string) {
			db := outsider(t, path, "")
			ok(t, storetest.Err(db.Exec(sql)))
			ok(t, db.Close())
		}
	}
	for name, c := range map[string]struct {
		make func(path string)
		want string
	}{
		"text":        {write(strings.Repeat("my notes\n", 1000)), "not a SQLite database"},
		"one byte":    {write("\n"), "not a SQLite database"},
		"directory":   {func(path string) { ok(t, os.Mkdir(path, 0o755)) }, "directory"},
		"foreign":     {run(`CREATE TABLE threads (title TEXT)`), "not a takeln store"},
		"foreign WAL": {run(`PRAGMA journal_mode = WAL; CREATE TABLE t (x); PRAGMA user_version = 1`), "not a takeln store"},
		"newer": {func(path string) {
			ok(t, mustOpen(t, path).Close())
			run(`PRAGMA user_version = 99`)(path)
		}, "format 99"},
	} {
		path := tempPath(t)
		c.make(path)
		before := contents(t, filepath.Dir(path))
		for _, err := range []error{storetest.Err(Open(t.Context(), path)), storetest.Err(OpenExisting(t.Context(), path))} {
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
				t.Errorf("%s: got %v, want the path and %q", name, err, c.want)
			}
		}
		if !maps.Equal(contents(t, filepath.Dir(path)), before) {
			t.Errorf("%s: the directory changed", name)
		}
	}
}

func TestPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, want := range map[string]string{
		"": "empty", ":memory:": "memory.New", "file:a.db?mode=ro": "not a URI", "missing/a.db": "no such file",
	} {
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
	names := []string{"a?mode=ro", "a#b", "%41", "with space ", "日本.db", "[a]*", "file:a"}
	for _, name := range names {
		s := mustOpen(t, "./"+name)
		storetest.Create(t, s, "a", storetest.Step(1))
		ok(t, s.Close())
	}
	files := contents(t, ".")
	for _, name := range names {
		if !strings.Contains(files[name], storetest.Graph) {
			t.Errorf("the file %q does not hold its thread", name)
		}
	}
	if len(files) != len(names) {
		t.Errorf("%d stores left %d files", len(names), len(files))
	}

	s := mustOpen(t, "relative.db")
	t.Chdir(t.TempDir())
	storetest.Create(t, s, "a", storetest.Step(1))
	storetest.Head(t, s, "a")
}

func TestFilesArePrivate(t *testing.T) {
	for _, touched := range []bool{false, true} {
		path := tempPath(t)
		if touched {
			ok(t, os.WriteFile(path, nil, 0o644))
		}
		storetest.Create(t, mustOpen(t, path), "a", storetest.Step(1))
		files, err := filepath.Glob(path + "*")
		if ok(t, err); len(files) != 4 {
			t.Fatalf("got %q, want a database, its WAL, its index and a lock", files)
		}
		for _, file := range files {
			info, err := os.Stat(file)
			if ok(t, err); info.Mode() != private {
				t.Errorf("%s has the mode %v", file, info.Mode())
			}
		}
	}
}

func TestOpenExistingCreatesNothing(t *testing.T) {
	path := tempPath(t)
	storetest.Is(t, storetest.Err(OpenExisting(t.Context(), path)), fs.ErrNotExist)
	storetest.Is(t, storetest.Err(os.Stat(path)), fs.ErrNotExist)
	ok(t, os.WriteFile(path, nil, 0o644))
	storetest.Is(t, storetest.Err(OpenExisting(t.Context(), path)), errEmpty)

	s := mustOpen(t, path)
	storetest.Create(t, s, "a", storetest.Step(1))
	ok(t, s.Close())
	before := contents(t, filepath.Dir(path))
	s, err := OpenExisting(t.Context(), path)
	ok(t, err)
	if status := storetest.Head(t, s, "a").Status; status != checkpoint.Abandoned {
		t.Errorf("a closed store's thread is %s", status)
	}
	if ok(t, s.Close()); !maps.Equal(contents(t, filepath.Dir(path)), before) {
		t.Error("reading changed the directory")
	}
}
