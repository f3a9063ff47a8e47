//go:build unix

package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

func contents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	ok(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		ok(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func copyFile(t *testing.T, to, from string, mode os.FileMode) {
	data, err := os.ReadFile(from)
	ok(t, err)
	ok(t, os.WriteFile(to, data, mode))
	ok(t, os.Chmod(to, mode))
}

// openDir returns a directory that any user can enter.
func openDir(t *testing.T) string {
	dir := t.TempDir()
	ok(t, os.Chmod(filepath.Dir(dir), 0o755))
	ok(t, os.Chmod(dir, 0o755))
	t.Cleanup(func() { ok(t, os.Chmod(dir, 0o755)) }) // so that it can be removed
	return dir
}

// unprivileged returns a way to run the command as a user whom modes bind, which root is not.
func unprivileged(t *testing.T) func(args ...string) (string, error) {
	self, err := os.Executable()
	ok(t, err)
	program := filepath.Join(openDir(t), "takeln")
	copyFile(t, program, self, 0o755)
	return func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Env = []string{envBeTakeln + "=1", "GORACE=atexit_sleep_ms=0"}
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
}

func TestReadingCommandsChangeNothing(t *testing.T) {
	store, path := sample.SQLite(t)
	sample.Run(t, sample.NewErrandGraph(&sample.Errand{}, store), "a", sample.Job{Steps: 3, Ask: "?"}, runtime.Yielded)
	backup, old := filepath.Join(t.TempDir(), "backup.db"), filepath.Join(t.TempDir(), "old.db")
	newShell(t, path).run(0, "backup", backup)
	ok(t, store.Close())
	copyFile(t, old, "../../internal/tests/formattest/testdata/format1/threads.sqlite", 0o600)

	for _, path := range []string{path, backup, old} {
		s, before := newShell(t, path), contents(t, filepath.Dir(path))
		row := decode[[]report.Row](s, "list", "--asking", "--limit", "1")[0]
		for _, args := range [][]string{
			{"show", row.Thread}, {"history", row.Thread}, {"questions", row.Thread}, {"__complete", "show", ""},
			{"backup", filepath.Join(t.TempDir(), "copy.db")},
		} {
			s.run(0, args...)
		}
		if !maps.Equal(contents(t, filepath.Dir(path)), before) {
			t.Errorf("reading %s changed its directory", filepath.Base(path))
		}
	}
}

func TestReadingNeedsNoRightToWrite(t *testing.T) {
	takeln := unprivileged(t)
	for _, state := range []string{"closed", "crashed", "in use"} {
		for _, dirMode := range []os.FileMode{0o555, 0o777} {
			dir := openDir(t)
			store, err := sqlite.Open(t.Context(), filepath.Join(dir, "threads.db"))
			ok(t, err)
			sample.Run(t, sample.NewErrandGraph(&sample.Errand{}, store), "a", sample.Job{Ask: "Shall I?"}, runtime.Yielded)
			switch state {
			case "closed":
				ok(t, store.Close())
			case "crashed":
				live := dir
				dir = openDir(t)
				ok(t, os.CopyFS(dir, os.DirFS(live)))
			}
			before, path := contents(t, dir), filepath.Join(dir, "threads.db")
			for name := range before {
				ok(t, os.Chmod(filepath.Join(dir, name), 0o444))
			}
			ok(t, os.Chmod(dir, dirMode))

			if output, err := takeln("questions", "--store", path); err != nil || !strings.Contains(output, "Shall I?") {
				t.Errorf("%s, %v: %v: %s", state, dirMode, err, output)
			}
			if output, err := takeln("prune", "--keep-last", "1", "--dry-run", "--store", path); err != nil {
				t.Errorf("%s, %v: %v: %s", state, dirMode, err, output)
			}
			if output, err := takeln("cancel", "a", "--store", path); err == nil || !strings.Contains(output, "permission denied") {
				t.Errorf("%s, %v: cancel gave %v: %s", state, dirMode, err, output)
			}
			after := contents(t, dir)
			if state == "in use" {
				after["threads.db-shm"] = before["threads.db-shm"] // the store's own reads change it
			}
			if !maps.Equal(after, before) {
				t.Errorf("%s, %v: the directory changed", state, dirMode)
			}
			ok(t, store.Close())
		}
	}
}
