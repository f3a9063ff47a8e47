package main

import (
	"context"
	"encoding/hex"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

func TestBackUpAndRestoreASealedStoreWithoutItsKey(t *testing.T) {
	store, path := sample.SQLite(t)
	g := sample.NewErrandGraph(&sample.Errand{}, store, runtime.WithKeys(sample.Key))
	id := sample.Run(t, g, "a", sample.Job{Ask: "?"}, runtime.Yielded).Questions[0].ID
	s, backup := newShell(t, path), filepath.Join(t.TempDir(), "100% #1?.db")

	s.says(0, "Backed up", "backup", backup)
	s.says(exitFailed, "already exists", "backup", backup)
	s.says(exitFailed, "sealed", "show", "a", "--store", backup)
	sample.Run(t, g, "later", sample.Job{}, runtime.Complete)
	s.says(exitFailed, "in use", "restore", backup)
	ok(t, store.Close())
	s.says(exitFailed, "not a SQLite database", "restore", write(t, "notes"))
	s.says(0, "later", "list")
	if got := decode[map[string]string](s, "restore", backup); got["store"] != path || got["backup"] != backup {
		t.Errorf("restore printed %v", got)
	}
	s.says(0, "No threads", "list", "--status", "complete")

	store, err := sqlite.OpenExisting(t.Context(), path)
	ok(t, err)
	defer store.Close()
	g = sample.NewErrandGraph(&sample.Errand{}, store, runtime.WithKeys(sample.Key))
	s.env[envKeys], s.stdin = hex.EncodeToString(sample.Key), "7"
	s.run(0, "answer", "a", id, "-")
	if res, err := g.Resume(t.Context(), "a"); err != nil || res.State.Got != "7" {
		t.Errorf("the node got %q, %v", res.State.Got, err)
	}
}

func TestBackupIsForFiles(t *testing.T) {
	for _, command := range []string{"backup", "restore"} {
		newShell(t, "postgres://user:"+sample.Secret+"@db.invalid/app").says(exitFailed, "pg_dump", command, "file")
		newShell(t, "threads.db").says(exitMisused, "path of a file", command, "-")
		newShell(t, "threads.db").says(exitMisused, "path of a file", command, "postgres://user:"+sample.Secret+"@db.invalid/app")
	}
}

// documented returns the line of docs/backups.md that runs a Postgres program, as a function of the database.
func documented(t *testing.T, program, dir string) func(url string) error {
	page, err := os.ReadFile("../../docs/backups.md")
	ok(t, err)
	line := regexp.MustCompile(`(?m)^.*\b` + program + ` --.*$`).Find(page)
	if line == nil {
		t.Fatalf("the page does not run %s", program)
	}
	binary, err := pgtest.Binary(program)
	ok(t, err)
	return func(url string) error {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", string(line))
		cmd.Dir, cmd.Stderr = dir, t.Output()
		cmd.Env = append(os.Environ(), "DATABASE_URL="+url, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
		return cmd.Run()
	}
}

// withWorker runs a worker on the store at url for the length of do.
func withWorker(t *testing.T, url string, do func(*runtime.Graph[sample.Job])) {
	store, err := postgres.OpenExisting(t.Context(), url)
	ok(t, err)
	defer store.Close()
	g := sample.NewErrandGraph(&sample.Errand{}, store)
	w := worker.New(store, worker.Config{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	worker.Register(w, g)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- w.Run(ctx) }()
	defer func() {
		stop()
		ok(t, <-stopped)
	}()
	do(g)
}

func await(t *testing.T, g *runtime.Graph[sample.Job], thread string, want runtime.Status) runtime.Result[sample.Job] {
	t.Helper()
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		res, err := g.Get(t.Context(), thread)
		ok(t, err)
		if res.Status == want {
			return res
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("thread %q is %s, want %s", thread, res.Status, want)
		}
	}
}

func TestPostgresBackupAsDocumented(t *testing.T) {
	server, dir := pgtest.New(t), t.TempDir() // of the same version as the tools
	original, other := server.Database(t), server.Database(t)
	dump, restore, setAside := documented(t, "pg_dump", dir), documented(t, "pg_restore", dir), documented(t, "psql", dir)
	store, err := postgres.Open(t.Context(), original)
	ok(t, err)
	ok(t, store.Close())

	var question string
	withWorker(t, original, func(g *runtime.Graph[sample.Job]) {
		sample.Run(t, g, "waits", sample.Job{Steps: 2, Ask: "?"}, runtime.Queued, runtime.Detach())
		question = await(t, g, "waits", runtime.Yielded).Questions[0].ID
		ok(t, dump(original))
		ok(t, g.Delete(t.Context(), "waits"))
	})
	if info, err := os.Stat(filepath.Join(dir, "takeln.dump")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the dump is %v, %v", info, err)
	}
	if restore(original) == nil {
		t.Error("a dump was restored over a store")
	}
	ok(t, setAside(original))

	for _, url := range []string{other, original} {
		ok(t, restore(url))
		withWorker(t, url, func(g *runtime.Graph[sample.Job]) {
			s := newShell(t, url)
			s.stdin = "7"
			s.run(0, "answer", "waits", question, "-")
			if got := await(t, g, "waits", runtime.Complete).State; got.Got != "7" || len(got.Log) != 2 {
				t.Errorf("the thread came to %+v", got)
			}
			sample.Run(t, g, "new", sample.Job{}, runtime.Complete)
		})
	}
}
