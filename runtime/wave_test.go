package runtime_test

import (
	"context"
	"errors"
	goruntime "runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

func TestJoins(t *testing.T) {
	// A node is name>edges, or name?targets=picks with its picks in turn, the last for ever. J and K are joins.
	for _, test := range []struct{ graph, waves string }{
		{"A>B,C B>B2 B2>J C>J J>END", "A · B C · B2 · J"},
		{"A>B,C B>B2 B2>J C>J J?A,END=A/END", "A · B C · B2 · J · A · B C · B2 · J"},
		{"A>B,C B>B2 B2>J C>J J?B,END=B/END", "A · B C · B2 · J · B · B2 · J"},
		{"A?B,C=B B>J C>J J>END", "A · B · J"},
		{"A>B,C B?Fix,J=Fix/J Fix>B C>J J>END", "A · B C · Fix · B · J"},
		{"A>B,C B>P,Q C>J P>K Q>K K>J J?A,END=END", "A · B C · P Q · K · J"},
		{"A>J J?X,Y,END=X,Y/END X>J Y>P,Q P>K Q>K K>J", "A · J · X Y · P Q · K · J"},
		{"A>B,C B?B,J=B,J/B,J/J C>J J>END", "A · B C · B · B · J"},
		{"A>J,K J?K,END=END K?J,END=END", "A · J · K"},
	} {
		t.Run(test.graph, func(t *testing.T) {
			f, list := newFlow("A"), func(s string) string { return strings.ReplaceAll(s, ",", " ") }
			for _, n := range names(test.graph) {
				isJoin := func(n *node) { n.Join = n.Name == "J" || n.Name == "K" }
				if name, next, fixed := strings.Cut(n, ">"); fixed {
					f.node(name, list(next), nil, isJoin)
					continue
				}
				name, rest, _ := strings.Cut(n, "?")
				targets, turns, _ := strings.Cut(rest, "=")
				picks := strings.Split(turns, "/")
				f.pick(name, list(targets), func(context.Context, *state) (string, error) {
					pick := picks[0]
					picks = picks[min(1, len(picks)-1):]
					return list(pick), nil
				}, isJoin)
			}
			g := f.inMemory()
			res := expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
			var waves []string
			for _, meta := range history(t, g, "t") {
				waves = append(waves, strings.Join(meta.Next, " "))
			}
			equal(t, "waves", strings.Join(waves, " · "), test.waves+" · ")
			wantTrail(t, res, strings.ReplaceAll(test.waves, " ·", ""))
		})
	}
}

func after(d time.Duration, then work) work {
	return func(ctx context.Context, s *state) error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
			return ctx.Err()
		}
		if then == nil {
			return nil
		}
		return then(ctx, s)
	}
}

func TestBranchesMergeInDeclarationOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		branch := func(d time.Duration, key string) work {
			return after(d, func(_ context.Context, s *state) error {
				equal(t, "what a branch sees", len(s.Seen), 0)
				s.Total += 2
				s.Seen[key] = 1
				return nil
			})
		}
		store, began := memory.New(), time.Now()
		g := newFlow("A B C").node("A", "J", branch(3*time.Second, "a")).node("B", "J", branch(2*time.Second, "b")).
			node("C", "J", branch(time.Second, "c")).node("J", "END", nil, join).on(store)
		res := expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Total: 1, Seen: map[string]int{}}))
		equal(t, "state", res.State, state{Trail: names("A B C J"), Total: 7, Seen: map[string]int{"a": 1, "b": 1, "c": 1}})
		equal(t, "time", time.Since(began), 3*time.Second)
		equal(t, "records: the start, two results, the last with the merge, and J", lastSeq(t, store, "t"), 5)
	})
}

func TestConflictKeepsBothResults(t *testing.T) {
	write := func(text string) work { return func(_ context.Context, s *state) error { s.Text = text; return nil } }
	f := newFlow("A B").node("A", "J", write("a")).node("B", "J", write("b")).node("J", "END", nil, join)
	g, ctx := f.inMemory(), t.Context()
	res, err := g.Run(ctx, "t", state{Text: "before"})
	equal(t, "state", expect(t, runtime.Failed, runtime.ErrConflict)(res, err).State, state{Text: "before"})
	wantText(t, err, "A and B both changed Text")
	expect(t, runtime.Failed, runtime.ErrConflict)(g.Resume(ctx, "t"))

	must(t, g.Update(ctx, "t", func(s *state) error {
		equal(t, "what Update is given", *s, state{Text: "before", Trail: names("A B")})
		s.Text = "settled"
		return nil
	}))
	equal(t, "state", expect(t, runtime.Complete)(g.Resume(ctx, "t")).State, state{Text: "settled", Trail: names("A B J")})
	f.wantCalls(t, calls{"A": 1, "B": 1, "J": 1})
}

func TestWaveFailure(t *testing.T) {
	build := func() *flow {
		return newFlow("Quick Bad Slow Worse").node("Quick", "END", nil).
			node("Bad", "END", after(time.Second, failing(1, errBoom))).
			node("Slow", "END", after(time.Minute, nil)).
			node("Worse", "END", after(2*time.Second, failing(1, errPowerCut)))
	}
	t.Run("fail fast", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f, began := build(), time.Now()
			g := f.inMemory()
			res := expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", state{}))
			equal(t, "time", time.Since(began), time.Second)
			equal(t, "next", res.Next, names("Bad Slow Worse"))
			expect(t, runtime.Failed, errPowerCut)(g.Resume(t.Context(), "t"))
			wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "Quick Bad Slow Worse")
			f.wantCalls(t, calls{"Quick": 1, "Bad": 2, "Slow": 3, "Worse": 3})
		})
	})
	t.Run("continue on error", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := build()
			g := f.inMemory(runtime.WithWaveFailure(runtime.ContinueOnError))
			res, err := g.Run(t.Context(), "t", state{})
			expect(t, runtime.Failed, runtime.ErrPartialWave, errBoom, errPowerCut)(res, err)
			wave, _ := errors.AsType[*runtime.WaveError](err)
			equal(t, "succeeded", wave.Succeeded, names("Quick Slow"))
			equal(t, "failed", []string{wave.Failed[0].Node, wave.Failed[1].Node}, names("Bad Worse"))
			expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
			f.wantCalls(t, calls{"Quick": 1, "Bad": 2, "Slow": 1, "Worse": 2})
		})
	})
}

// A gauge finds how much work runs at once.
type gauge struct{ now, most atomic.Int32 }

func (g *gauge) work(context.Context, *state) error {
	now := g.now.Add(1)
	for most := g.most.Load(); now > most && !g.most.CompareAndSwap(most, now); {
		most = g.most.Load()
	}
	time.Sleep(time.Second)
	g.now.Add(-1)
	return nil
}

func TestMaxConcurrentNodesCoversItemsAndSubgraphs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var load gauge
		inner := newFlow("X Y Z").node("X", "END", load.work).node("Y", "END", load.work).node("Z", "END", load.work).inMemory()
		f := newFlow("A B Each Nest").node("A", "END", load.work).node("B", "END", load.work).
			each("Each", "END", false, 0, func(ctx context.Context, _ *state, item item, _ []string) (string, error) {
				_, err := runtime.Call(ctx, "inner", inner, state{})
				return item.ID, errors.Join(err, load.work(ctx, nil))
			}).
			node("Nest", "END", func(ctx context.Context, _ *state) error {
				_, err := runtime.Call(ctx, "inner", inner, state{})
				return err
			})
		g := f.inMemory(runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 3}))
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Items: itemsNamed("a b c d e f")}))
		equal(t, "most at once", load.most.Load(), 3)
	})
}

func TestGoexitInABranchDoesNotHangTheWave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A B").node("A", "END", after(time.Second, nil)).
			node("B", "END", func(context.Context, *state) error { goruntime.Goexit(); return nil }).inMemory()
		res, err := g.Run(t.Context(), "t", state{})
		equal(t, "status", res.Status, runtime.Failed)
		wantText(t, err, "goroutine exited")
	})
}
