package runtime_test

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func TestNothingStartsAfterWorkThatEndedAfterCancel(t *testing.T) {
	byItem := func(first, next work) itemWork {
		return func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
			if it.ID == "a" {
				return "", first(ctx, nil)
			}
			return "", next(ctx, nil)
		}
	}
	flows := map[string]func(first, next work) *flow{
		"node": func(first, next work) *flow { return newFlow("A").node("A", "B", first).node("B", "END", next) },
		"join": func(first, next work) *flow {
			return newFlow("A Other").node("A", "B", first).node("Other", "B", nil).node("B", "END", next, join)
		},
		"catch": func(first, next work) *flow {
			return newFlow("A").node("A", "END", inTurn(first, returning(errBoom)), catch("B")).node("B", "END", next)
		},
		"retry": func(first, next work) *flow {
			return newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
				if runtime.Info(ctx).Attempt() > 0 {
					return next(ctx, s)
				}
				return inTurn(first, returning(runtime.Retryable(errBoom)))(ctx, s)
			})
		},
		"item under a limit": func(first, next work) *flow { return newFlow("A").each("A", "END", false, 1, byItem(first, next)) },
		"task of a plan":     func(first, next work) *flow { return newFlow("A").each("A", "END", true, 0, byItem(first, next)) },
		"node of a subgraph": func(first, next work) *flow {
			return newFlow("Call").node("Call", "END", callingUnder("k", newFlow("A").node("A", "B", first).node("B", "END", next).on(checkpoint.Discard)))
		},
		"second subgraph": func(first, next work) *flow {
			return newFlow("Call").node("Call", "END", inTurn(callingUnder("a", subgraph("A", first)), callingUnder("b", subgraph("B", next))))
		},
	}
	// In each pair the first store is the holder's, and the second another process's.
	stores := map[string]func(*testing.T) [2]checkpoint.Store{
		"a store that brings no news": func(*testing.T) [2]checkpoint.Store {
			store := memory.New()
			return [2]checkpoint.Store{deafStore{store}, store}
		},
		"a store that cannot tell of mail": func(*testing.T) [2]checkpoint.Store {
			store := memory.New()
			return [2]checkpoint.Store{faultyStore{deafStore{store}, func(_ checkpoint.Commit, apply func() error) error { return apply() }}, store}
		},
		"sqlite": func(t *testing.T) [2]checkpoint.Store {
			path := filepath.Join(t.TempDir(), "threads.db")
			return [2]checkpoint.Store{openSQLite(t, path), openSQLite(t, path)}
		},
	}
	for storeName, open := range stores {
		for name, build := range flows {
			t.Run(storeName+"/"+name, func(t *testing.T) {
				var next tally
				var other *graph
				pair := open(t)
				f := build(func(context.Context, *state) error { return other.Cancel(t.Context(), "t") }, next.of(nil))
				other = f.on(pair[1])
				expect(t, runtime.Cancelled)(f.on(pair[0], quickRetry).Run(t.Context(), "t", state{Items: itemsNamed("a b<a")}))
				equal(t, "what started after it", next.count(), 0)
			})
		}
	}
}

// cancelWays end the turn of thread "t" while unfinished is its only work that has not finished.
var cancelWays = map[string]struct {
	unfinished work
	cancel     func(t *testing.T, g *graph, initial state)
}{
	"waiting": {asking("ok"), func(t *testing.T, g *graph, initial state) {
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", initial))
		must(t, g.Cancel(t.Context(), "t"))
	}},
	"failed": {after(time.Second, returning(errBoom)), func(t *testing.T, g *graph, initial state) {
		expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", initial))
		must(t, g.Cancel(t.Context(), "t"))
	}},
	"abandoned": {untilCancelled, func(t *testing.T, g *graph, initial state) {
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		expect(t, runtime.Abandoned, context.DeadlineExceeded)(g.Run(ctx, "t", initial))
		must(t, g.Cancel(t.Context(), "t"))
	}},
	"running": {untilCancelled, func(t *testing.T, g *graph, initial state) {
		time.AfterFunc(time.Second, func() { must(t, g.Cancel(t.Context(), "t")) })
		res := expect(t, runtime.Cancelled)(g.Run(t.Context(), "t", initial))
		equal(t, "the holder's state", res.State, settled(t, g, runtime.Cancelled).State)
	}},
}

// wantCancelledWith checks the state of thread "t" as it is read, after pruning, and as the next turn finds it.
func wantCancelledWith(t *testing.T, g *graph, want state) {
	t.Helper()
	equal(t, "state", settled(t, g, runtime.Cancelled).State, want)
	_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 1})
	must(t, err)
	equal(t, "state after pruning", settled(t, g, runtime.Cancelled).State, want)
	equal(t, "state of the next turn", expect(t, runtime.Queued)(g.Continue(t.Context(), "t", nil, runtime.Detach())).State, want)
}

func TestCancelKeepsFinishedNodes(t *testing.T) {
	adding := func(n int) work {
		return func(_ context.Context, s *state) error {
			s.Total, s.N = s.Total+n, n
			if n == 1 {
				s.Text = "charged"
			}
			return nil
		}
	}
	for name, way := range cancelWays {
		bubble(t, name, func(t *testing.T) {
			g := newFlow("A Slow B").node("A", "Next", adding(1)).node("Slow", "Next", way.unfinished).node("B", "Next", adding(2)).
				node("Next", "END", nil, join).inMemory()
			way.cancel(t, g, state{N: 7, Total: 10})
			wantCancelledWith(t, g, state{N: 7, Total: 13, Text: "charged", Trail: names("A B")})
		})
	}
}

func intoResults(n *node) {
	items := n.Each.(*spec.Items[state, testgraph.Item, string])
	items.Appends, items.Into = false, func(s *state, results []string) { s.Results = results }
}

func TestCancelKeepsFinishedItems(t *testing.T) {
	for name, way := range cancelWays {
		for target, c := range map[string]struct {
			change func(*node)
			want   []string
		}{
			"append": {func(*node) {}, []string{"old", "a", "c"}},
			"into":   {intoResults, []string{"a", "", "c"}},
		} {
			bubble(t, name+", "+target, func(t *testing.T) {
				g := newFlow("Each Aside").node("Aside", "END", nil).
					each("Each", "END", false, 0, func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
						if it.ID == "b" {
							return it.ID, way.unfinished(ctx, &state{})
						}
						return it.ID, nil
					}, c.change).inMemory()
				items := []item{{ID: "a"}, {ID: "b"}, {ID: "c"}}
				way.cancel(t, g, state{Items: items, Results: names("old")})
				wantCancelledWith(t, g, state{Items: items, Results: c.want, Trail: names("Aside")})
			})
		}
	}
}

func TestCancelKeepsTheNodeThatEndsAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *graph
		g = newFlow("Charge").node("Charge", "Ship", func(ctx context.Context, _ *state) error {
			err := g.Cancel(ctx, "t")
			<-ctx.Done()
			return err
		}).node("Ship", "END", nil).inMemory()
		expect(t, runtime.Cancelled)(g.Run(t.Context(), "t", state{}))
		wantCancelledWith(t, g, state{Trail: names("Charge")})
	})
}

func TestCancelAfterAnUpdateKeepsBoth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A B Slow").node("A", "END", nil).node("B", "END", awaitingPayment()).node("Slow", "END", asking("ok")).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		edited(t, g, func(s *state) { s.Topic = "edited" })
		must(t, g.Signal(t.Context(), "t", "paid", amount{Cents: 5}))
		expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
		must(t, g.Cancel(t.Context(), "t"))
		wantCancelledWith(t, g, state{Topic: "edited", Trail: names("A B 5")})
	})
}

func TestUpdateMayShortenTheListOfACancelledNode(t *testing.T) {
	g := newFlow("Each").each("Each", "END", false, 0, func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
		if it.ID == "asks" {
			return "", asking("ok")(ctx, &state{})
		}
		return it.ID, nil
	}).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{Items: itemsNamed("a asks b")}))
	must(t, g.Cancel(t.Context(), "t"))
	edited(t, g, func(s *state) { s.Items = nil })
	equal(t, "results", expect(t, runtime.Cancelled)(g.Get(t.Context(), "t")).State.Results, names("a b"))
}
