package runtime_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
)

// long is large enough for its thread to be kept between calls.
var long = strings.Repeat("long ago ", 20_000)

func counter() *flow {
	return newFlow("Count").node("Count", "END", func(_ context.Context, s *state) error { s.N++; return nil })
}

func noting(text string) func(*state) error {
	return func(s *state) error { s.Results = append(s.Results, text); return nil }
}

func askBriefly(ctx context.Context, _ *state) error {
	return errorOf(runtime.Ask[approval](ctx, "ok", "OK?"))
}

func TestAKeptThreadIsNeverStale(t *testing.T) {
	const storeVariable = "TAKELN_TEST_CHANGED_STORE"
	before, after := runtime.WithKeys(key(1)), runtime.WithKeys(key(2), key(1))
	for name, c := range map[string]struct {
		change func(context.Context, *graph) error
		want   string
	}{
		"turn":   {func(ctx context.Context, g *graph) error { return errorOf(g.Continue(ctx, "t", noting("other"))) }, "first other"},
		"update": {func(ctx context.Context, g *graph) error { return g.Update(ctx, "t", noting("edit")) }, "first edit"},
		"prune": {func(ctx context.Context, g *graph) error {
			must(t, g.Update(ctx, "t", noting("edit")))
			return errorOf(g.Prune(ctx, runtime.Retention{KeepLast: 1}))
		}, "first edit"},
		"reseal": {func(ctx context.Context, g *graph) error { return errorOf(g.Reseal(ctx, after)) }, "first"},
		"again": {func(ctx context.Context, g *graph) error {
			must(t, g.Delete(ctx, "t"))
			return errorOf(g.Run(ctx, "t", state{Text: long, Results: names("again")})) // as many records, and as long
		}, "again"},
	} {
		for _, first := range names("Get Continue") {
			t.Run(name+first, func(t *testing.T) {
				ctx := t.Context()
				if path := os.Getenv(storeVariable); path != "" {
					must(t, c.change(ctx, counter().on(openSQLite(t, path), before)))
					return
				}
				path := filepath.Join(t.TempDir(), "threads.db")
				g := counter().on(openSQLite(t, path), before)
				expect(t, runtime.Complete)(g.Run(ctx, "t", state{Text: long, Results: names("first")}))

				other := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
				other.Env = append(os.Environ(), storeVariable+"="+path)
				if out, err := other.CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
				call := func(opts ...runtime.Option) (result, error) {
					if first == "Get" {
						return g.Get(ctx, "t", opts...)
					}
					return g.Continue(ctx, "t", nil, opts...)
				}
				if name == "reseal" { // a kept copy must not open what the old key no longer can
					wantError(t, errorOf(call()), runtime.ErrCheckpoint)
				}
				equal(t, "results", expect(t, runtime.Complete)(call(after)).State.Results, names(c.want))
			})
		}
	}
}

func TestTheNextCallReadsOnlyWhatIsNew(t *testing.T) {
	store := meteredStore{memory.New(), new(atomic.Int64), new(atomic.Int64)}
	g, ctx := newFlow("Ask").node("Ask", "END", askBriefly).on(store), t.Context()
	answer := func(res result, opts ...runtime.Option) {
		must(t, errorOf(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, testgraph.Approval{OK: true}, opts...)))
	}
	answer(expect(t, runtime.Yielded)(g.Run(ctx, "t", state{Text: long})))
	store.read.Store(0)
	for range 3 {
		answer(expect(t, runtime.Yielded)(g.Continue(ctx, "t", noting("more"))))
		answer(expect(t, runtime.Yielded)(g.Continue(ctx, "t", noting("more"))), runtime.Detach())
		expect(t, runtime.Complete)(g.Wake(ctx, "t"))
		must(t, g.Update(ctx, "t", noting("edit")))
		equal(t, "text", expect(t, runtime.Complete)(g.Get(ctx, "t")).State.Text, long)
	}
	if read := store.read.Load(); read > int64(len(long)/4) {
		t.Errorf("%d bytes were read", read)
	}
}

func TestAKeptThreadSharesNothingWithUsersCode(t *testing.T) {
	var escaped []map[string]int
	escape := func(s *state) error {
		if s.Seen["spoilt"] != 0 || s.Prev["spoilt"] != 0 {
			t.Errorf("the state has %v and %v", s.Seen, s.Prev)
		}
		escaped = append(escaped, s.Seen, s.Prev)
		return nil
	}
	f := newFlow("First").node("First", "Done Ask", func(_ context.Context, s *state) error { return escape(s) })
	f.node("Done", "END", func(_ context.Context, s *state) error {
		s.Prev = map[string]int{"n": s.Prev["n"] + 1}
		return escape(s)
	})
	g, ctx := f.node("Ask", "END", askBriefly).inMemory(), t.Context()
	spoil := func(res result) result {
		must(t, escape(&res.State))
		for _, m := range escaped {
			m["spoilt"]++
		}
		return res
	}
	res := spoil(expect(t, runtime.Yielded)(g.Run(ctx, "t", state{Text: long, Seen: map[string]int{}, Prev: map[string]int{}})))
	for range 3 {
		spoil(expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, testgraph.Approval{OK: true})))
		spoil(expect(t, runtime.Complete)(g.Get(ctx, "t")))
		must(t, g.Update(ctx, "t", escape))
		spoil(expect(t, runtime.Complete)(g.Get(ctx, "t")))
		res = spoil(expect(t, runtime.Yielded)(g.Continue(ctx, "t", escape)))
	}
}

func TestAKeptThreadLosesItsTransientFields(t *testing.T) {
	g := assessing(memory.New(), claimNode{Name: "A", Next: names("END"), Run: func(_ context.Context, c *claim) error {
		if c.Cache != nil {
			t.Error("a transient field outlived its call")
		}
		c.Note, c.Cache = long, new(1)
		return nil
	}})
	for range 3 {
		must(t, errorOf(g.Continue(t.Context(), "t", nil)))
		res, err := g.Get(t.Context(), "t")
		must(t, err)
		equal(t, "the transient field", res.State.Cache, nil)
	}
}

func TestAnEmittedMapIsNotWrittenToAgain(t *testing.T) {
	var emitted map[string]int
	f := newFlow("Emit").node("Emit", "Edit", func(ctx context.Context, s *state) error { runtime.Emit(ctx, s.Seen); return nil })
	g := f.node("Edit", "END", func(_ context.Context, s *state) error { s.Seen["later"]++; return nil }).inMemory()
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Seen: map[string]int{}}, runtime.WithObserver(func(e runtime.Event) {
		if e.Kind == runtime.EventEmit {
			emitted = e.Data.(map[string]int)
		}
	})))
	equal(t, "what was emitted", emitted, map[string]int{})
}

// forgetful drops what it is given, so that the heap holds only what the graph keeps.
type forgetful struct{ *memory.Store }

func (forgetful) Create(context.Context, string, string, checkpoint.Commit, checkpoint.Holder) (checkpoint.Lease, error) {
	return forgetfulLease{}, nil
}

type forgetfulLease struct{ checkpoint.Lease }

func (forgetfulLease) Append(context.Context, checkpoint.Commit) error     { return nil }
func (forgetfulLease) Inbox(context.Context) ([]checkpoint.Message, error) { return nil, nil }

func TestWhatIsKeptHasABound(t *testing.T) {
	live := func() int {
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.GC() // the second empties the pools
		goruntime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 20)
	}
	g, before := counter().on(forgetful{memory.New()}), live()
	initial := func(s *state) error { s.Text = strings.Repeat("x", 1<<20); return nil }
	for i := range 20 {
		var s state
		must(t, initial(&s))
		expect(t, runtime.Complete)(g.Run(t.Context(), strconv.Itoa(i), s))
	}
	if grown := live() - before; grown > 10 {
		t.Errorf("a graph that takes no turns keeps %d MiB", grown)
	}
	for i := range 150 {
		expect(t, runtime.Complete)(g.Continue(t.Context(), strconv.Itoa(i), initial))
	}
	if grown := live() - before; grown < 64 || grown > 2*64+20 {
		t.Errorf("it keeps %d MiB", grown)
	}
	goruntime.KeepAlive(g)
}

func TestAStepAllocatesOnlyForWhatItChanges(t *testing.T) {
	initial := state{Seen: map[string]int{}, Extra: map[string]any{}}
	for i := range 20_000 {
		initial.Seen[strconv.Itoa(i)], initial.Extra.(map[string]any)[strconv.Itoa(i)] = i, []any{"a"}
		initial.Items = append(initial.Items, testgraph.Item{Needs: names("a b")})
	}
	var marks []uint64
	g := newFlow("Step").pick("Step", "Step", func(_ context.Context, s *state) (string, error) {
		var stats goruntime.MemStats
		goruntime.ReadMemStats(&stats)
		marks = append(marks, stats.TotalAlloc)
		s.N++
		s.Seen["7"], s.Extra.(map[string]any)["7"], s.Items[7].Needs[0] = s.N, s.N, time.Duration(s.N).String()
		return map[bool]string{true: "Step", false: "END"}[s.N < 12], nil
	}).inMemory()
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", initial))
	if perStep := (marks[11] - marks[1]) / 10; perStep > 50<<10 {
		t.Errorf("a step allocates %d bytes", perStep)
	}
}
