//go:build cgo && unix

package sqlite

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
)

// shell returns a sqlite3 command that reads no settings of the user's.
func shell(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	program, err := exec.LookPath("sqlite3")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("the sqlite3 shell is not installed: run apt-get install sqlite3")
	}
	ok(t, err)
	return exec.CommandContext(t.Context(), program, append([]string{"-batch", "-init", os.DevNull}, args...)...)
}

func runShell(t *testing.T, path, sql string) string {
	t.Helper()
	output, err := shell(t, path, sql).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", sql, err, output)
	}
	return strings.TrimSpace(string(output))
}

// openShell returns once a shell on the store has run a line, which must print something.
func openShell(t *testing.T, path, line string) (quit func()) {
	t.Helper()
	cmd := shell(t, path)
	in, err := cmd.StdinPipe()
	ok(t, err)
	out, err := cmd.StdoutPipe()
	ok(t, err)
	ok(t, cmd.Start())
	ok(t, storetest.Err(fmt.Fprintln(in, line)))
	ok(t, storetest.Err(out.Read(make([]byte, 1))))
	return func() {
		in.Close()
		_, _ = io.Copy(io.Discard, out)
		ok(t, cmd.Wait())
	}
}

// add saves a finished thread under each name.
func add(t *testing.T, s checkpoint.Store, threads ...string) {
	t.Helper()
	for _, thread := range threads {
		storetest.Create(t, s, thread, storetest.Last(1, checkpoint.Complete))
	}
}

// threadsOf returns the names of a store's threads, oldest first.
func threadsOf(t *testing.T, s checkpoint.Store) string {
	t.Helper()
	page, err := s.List(t.Context(), checkpoint.Query{})
	ok(t, err)
	var names string
	for _, head := range page.Heads {
		names = head.Thread + " " + names
	}
	return strings.TrimSpace(names)
}

// threadsAt is threadsOf for a store that is not open, and also checks that it is whole.
func threadsAt(t *testing.T, path string) string {
	t.Helper()
	s, err := OpenExisting(t.Context(), path)
	ok(t, err)
	defer s.Close()
	db := outsider(t, path, "")
	defer db.Close()
	var verdict string
	ok(t, db.QueryRow("PRAGMA integrity_check").Scan(&verdict))
	equal(t, verdict, "ok")
	return threadsOf(t, s)
}

// closedStore returns the path of a store that was closed properly.
func closedStore(t *testing.T, threads ...string) string {
	t.Helper()
	path := tempPath(t)
	s := mustOpen(t, path)
	add(t, s, threads...)
	ok(t, s.Close())
	return path
}

// crashedStore returns the path of a store as a crash leaves one, with its threads only in the WAL.
func crashedStore(t *testing.T, threads ...string) string {
	t.Helper()
	path, dir := closedStore(t), t.TempDir()
	s := mustOpen(t, path)
	add(t, s, threads...)
	ok(t, os.CopyFS(dir, os.DirFS(filepath.Dir(path))))
	ok(t, s.Close())
	return filepath.Join(dir, filepath.Base(path))
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	ok(t, err)
	return data
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}
