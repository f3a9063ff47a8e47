package runtime_test

import (
	"context"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func numberedItems(n int) (items []item) {
	for i := range n {
		items = append(items, item{ID: fmt.Sprint(i)})
	}
	return items
}

// fannedOut has the ways to do something once for each item, all at once.
var fannedOut = map[string]func(do work, changes ...func(*node)) *flow{
	"items": func(do work, changes ...func(*node)) *flow {
		return asItem(newFlow("All"), "All", "END", do, changes...)
	},
	"items that call a subgraph": func(do work, changes ...func(*node)) *flow {
		return asItem(newFlow("All"), "All", "END", callingUnder("k", subgraph("One", do, changes...)))
	},
	"children": func(do work, changes ...func(*node)) *flow {
		return newFlow("All").node("All", "END", forEachItem(func(ctx context.Context, key string) error {
			return spec.CallChild(ctx, "One", key, &state{}, nil)
		})).node("One", "", do, append(changes, child)...)
	},
	"subgraphs": func(do work, changes ...func(*node)) *flow {
		one := subgraph("One", do, changes...)
		return newFlow("All").node("All", "END", forEachItem(func(ctx context.Context, key string) error {
			return callingUnder(key, one)(ctx, &state{})
		}))
	},
}

func forEachItem(do func(ctx context.Context, key string) error) work {
	return func(ctx context.Context, s *state) error {
		var group errgroup.Group
		for _, it := range s.Items {
			group.Go(func() error { return do(ctx, it.ID) })
		}
		return group.Wait()
	}
}

func TestBudgetIsPassedByAtMostOnePieceOfWork(t *testing.T) {
	for name, build := range fannedOut {
		for known, changes := range map[string][]func(*node){"unknown": nil, "stated": {policy(spec.Policy{Budget: 1})}} {
			bubble(t, name+" of "+known+" cost", func(t *testing.T) {
				g := build(after(time.Second, spending(1)), changes...).inMemory()
				res := expect(t, runtime.Failed, runtime.ErrBudget)(g.Run(t.Context(), "t", state{Items: numberedItems(200)}, runtime.WithBudget(5)))
				equal(t, "spent", res.Usage.Cost, 6)
				res = expect(t, runtime.Failed, runtime.ErrBudget)(g.Resume(t.Context(), "t", runtime.WithBudget(50.5)))
				equal(t, "spent under a higher budget", res.Usage.Cost, 51)
				res = expect(t, runtime.Complete)(g.Resume(t.Context(), "t", runtime.WithBudget(math.Inf(1))))
				if name != "children" { // which run again with their caller
					equal(t, "spent in all", res.Usage.Cost, 200)
				}
			})
		}
	}
}

func TestBudgetSlowsNoWorkThatFits(t *testing.T) {
	for name, build := range fannedOut {
		for about, c := range map[string]struct {
			cost, budget float64
			rounds       int
		}{
			"no budget":              {cost: 1, budget: math.Inf(1), rounds: 1},
			"free":                   {cost: 0, budget: 5, rounds: 2},
			"a cost that is learned": {cost: 1, budget: 100, rounds: 2},
		} {
			bubble(t, name+", "+about, func(t *testing.T) {
				began := time.Now()
				g := build(after(time.Second, spending(c.cost))).inMemory(runtime.WithBudget(c.budget))
				expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Items: numberedItems(40)}))
				equal(t, "rounds", int(time.Since(began)/time.Second), c.rounds)
			})
		}
	}
}

func TestDearestCostIsReserved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fannedOut["items"](after(time.Second, func(ctx context.Context, s *state) error {
			if index, _ := runtime.Info(ctx).Item(); index == 0 || index > 5 {
				return spending(10)(ctx, s)
			}
			return spending(1)(ctx, s)
		})).inMemory(runtime.WithBudget(70))
		res := expect(t, runtime.Failed, runtime.ErrBudget)(g.Run(t.Context(), "t", state{Items: numberedItems(200)}))
		equal(t, "spent", res.Usage.Cost, 75)
	})
}

func TestBudgetHoldsAcrossACrash(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		g := fannedOut["items"](after(time.Second, spending(1))).on(store)
		res, err := recovering(t, g)(g.Run(t.Context(), "t", state{Items: numberedItems(200)}, runtime.WithBudget(5)))
		equal(t, "spent", expect(t, runtime.Failed, runtime.ErrBudget)(res, err).Usage.Cost, 6)
	})
}

func TestNodesAndSubgraphsOwnBudgetsAreReservedAgainst(t *testing.T) {
	all := fannedOut["items"](after(time.Second, spending(1)))
	calling := func(inner *graph) work {
		return func(ctx context.Context, s *state) error { return errorOf(runtime.Call(ctx, "k", inner, *s)) }
	}
	for name, f := range map[string]*flow{
		"the subgraph's": newFlow("Call").node("Call", "END", calling(all.on(checkpoint.Discard, runtime.WithBudget(5)))),
		"the caller's":   newFlow("Call").node("Call", "END", calling(all.on(checkpoint.Discard)), policy(spec.Policy{Budget: 5})),
	} {
		bubble(t, name, func(t *testing.T) {
			res := expect(t, runtime.Failed, runtime.ErrBudget)(f.inMemory().Run(t.Context(), "t", state{Items: numberedItems(200)}))
			equal(t, "spent", res.Usage.Cost, 6)
		})
	}
}

func TestItemsThatWaitUnderABudgetAllAsk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fannedOut["items"](inTurn(asking("ok"), spending(1))).inMemory(runtime.WithBudget(5))
		equal(t, "questions", len(expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{Items: numberedItems(20)})).Questions), 20)
	})
}
