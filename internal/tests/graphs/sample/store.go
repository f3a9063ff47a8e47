package sample

import (
	"bytes"
	"errors"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
)

// Key seals a [Newsroom]'s threads.
var Key = bytes.Repeat([]byte{0xfb}, 32)

// Hostile is text that would do harm if a terminal or a browser obeyed it.
const Hostile = "\x1b[2J\x1b]0;title\a\u009b31m\u202e\r<script>window.pwned=1</script><img src=x onerror=window.pwned=1>\"'</textarea></pre>"

// SQLite returns a new store, and its path.
func SQLite(t testing.TB) (store *sqlite.Store, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "threads.db")
	store, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store, path
}

// Run runs a thread until it stops, which must be with the given status.
func Run[S any](t testing.TB, g *runtime.Graph[S], id string, initial S, want runtime.Status, opts ...runtime.Option) runtime.Result[S] {
	t.Helper()
	res, err := g.Run(t.Context(), id, initial, opts...)
	if res.Status != want {
		t.Fatalf("thread %q is %s, want %s: %v", id, res.Status, want, err)
	}
	return res
}

// Crowd fills a store for benchmarks: "long" has 10,000 steps and an open
// question, and of 100,000 others one in a hundred asks and the oldest five failed.
func Crowd(b *testing.B, store checkpoint.Store) {
	b.Helper()
	const threads, steps, workers = 100_000, 10_000, 256
	const schema = `{"type":"object","properties":{"OK":{"type":"boolean"}},"required":["OK"]}`
	g := NewErrandGraph(&Errand{}, store, runtime.WithLimits(runtime.Limits{MaxSteps: 2 * steps}))
	Run(b, g, "long", Job{Steps: steps, Ask: "Enough?", Schema: schema}, runtime.Yielded)
	var taken atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for i := int(taken.Add(1)); i <= threads; i = int(taken.Add(1)) {
				job := Job{Owner: "owner-" + strconv.Itoa(i%1000)}
				if i <= 5 {
					job.Fail = "no luck"
				} else if i%100 == 0 {
					job.Ask, job.Schema = "Go on?", schema
				}
				_, err := g.Run(b.Context(), "job-"+strconv.Itoa(i), job)
				if _, failed := errors.AsType[*runtime.NodeError](err); err != nil && !failed {
					b.Error(err)
					return
				}
			}
		})
	}
	if wg.Wait(); b.Failed() {
		b.FailNow()
	}
}
