package runtime_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func paid(cost float64) *flow {
	return newFlow("A").node("A", "B", spending(cost)).node("B", "C", spending(cost)).node("C", "END", spending(cost))
}

func TestCostsAddExactly(t *testing.T) {
	for cost, budget := range map[float64]float64{0.1: 0.3, 1234567.1: 3703701.3, 3.75e-8: 1.125e-7} {
		res := expect(t, runtime.Complete)(paid(cost).inMemory(runtime.WithBudget(budget)).Run(t.Context(), "t", state{}))
		equal(t, "cost", res.Usage.Cost, budget)
	}
}

func TestBudgetStopLosesNoPaidResult(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		f, ctx := paid(1), t.Context()
		expect(t, runtime.Abandoned, errPowerCut)(f.on(crashingAfter(store, 1)).Run(ctx, "t", state{}, runtime.WithBudget(1.5)))
		g := f.on(store)
		wantTrail(t, expect(t, runtime.Failed, runtime.ErrBudget)(g.Resume(ctx, "t")), "A B")
		expect(t, runtime.Failed, runtime.ErrBudget)(g.Resume(ctx, "t"))
		res := expect(t, runtime.Failed, runtime.ErrBudget)(g.Resume(ctx, "t", runtime.WithBudget(2.5)))
		wantTrail(t, res, "A B C")
		equal(t, "cost", expect(t, runtime.Complete)(g.Resume(ctx, "t", runtime.WithBudget(math.Inf(1)))).Usage.Cost, 3)
		f.wantCalls(t, calls{"A": 1, "B": 2, "C": 1}) // B's first result went with the crash
	})
}

func TestBudgetStopLetsRunningSiblingsFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := paid(1)
		f := newFlow("Sub Slow").
			node("Sub", "END", after(time.Second, func(ctx context.Context, s *state) error {
				_ = calling(inner.inMemory())(ctx, s) // ignoring the stop does not get round it
				return nil
			})).
			node("Slow", "END", after(time.Minute, spending(1)))
		g := f.inMemory(runtime.WithBudget(1.5))
		equal(t, "cost", expect(t, runtime.Failed, runtime.ErrBudget)(g.Run(t.Context(), "t", state{})).Usage.Cost, 3)
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t", runtime.WithBudget(4))), "Sub A B C Slow")
		f.wantCalls(t, calls{"Sub": 2, "Slow": 1})
		inner.wantCalls(t, calls{"A": 1, "B": 1, "C": 1})
	})
}

func TestNodeBudget(t *testing.T) {
	var left []float64
	f := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
		remaining, _ := runtime.Info(ctx).BudgetRemaining()
		left = append(left, remaining)
		return errors.Join(spending(0.4)(ctx, s), errBoom)
	}, policy(spec.Policy{RetryAll: true, Attempts: 9, Backoff: 1, Budget: 1}))
	res := expect(t, runtime.Failed, runtime.ErrBudget, errBoom)(f.inMemory(runtime.WithBudget(5)).Run(t.Context(), "t", state{}))
	equal(t, "remaining", left, []float64{1, 0.6, 0.2})
	equal(t, "cost of failed attempts", res.Usage.Cost, 1.2)

	f = newFlow("A").node("A", "B", spending(2), policy(spec.Policy{Budget: 1})).node("B", "END", nil)
	g := f.inMemory()
	wantTrail(t, expect(t, runtime.Failed, runtime.ErrBudget)(g.Run(t.Context(), "t", state{})), "A")
	expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
	f.wantCalls(t, calls{"A": 1, "B": 1})
}

func TestCallersAndSubgraphsOwnBudgetsStopTheSubgraph(t *testing.T) {
	for name, budgets := range map[string][2]float64{"caller's": {1.5, math.Inf(1)}, "subgraph's": {0, 1.5}} {
		inner := paid(1)
		g := newFlow("Top").node("Top", "END", calling(inner.inMemory(runtime.WithBudget(budgets[1]))), policy(spec.Policy{Budget: budgets[0]})).inMemory()
		expect(t, runtime.Failed, runtime.ErrBudget)(g.Run(t.Context(), name, state{}))
		inner.wantCalls(t, calls{"A": 1, "B": 1})
	}
}

func TestUsageByModel(t *testing.T) {
	g := abc(func(ctx context.Context, _ *state) error {
		for _, model := range names("small big small") {
			must(t, runtime.Spend(ctx, runtime.Usage{Cost: 0.1, TokensIn: 10, TokensOut: 1, Model: model}))
		}
		return nil
	}).on(memory.New())
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
	res := expect(t, runtime.Complete)(g.Get(t.Context(), "t"))
	equal(t, "total", res.Usage, runtime.Usage{Cost: 0.3, TokensIn: 30, TokensOut: 3})
	equal(t, "by model", res.UsageByModel, []runtime.Usage{
		{Cost: 0.1, TokensIn: 10, TokensOut: 1, Model: "big"}, {Cost: 0.2, TokensIn: 20, TokensOut: 2, Model: "small"},
	})
}

func TestBadUsageFailsTheNodeEvenIfIgnored(t *testing.T) {
	for _, u := range []runtime.Usage{{Cost: -1}, {Cost: math.NaN()}, {Cost: math.Inf(1)}, {TokensIn: -1}} {
		g := abc(func(ctx context.Context, _ *state) error {
			wantError(t, runtime.Spend(ctx, u), runtime.ErrInvalidInput)
			return nil
		}).inMemory()
		equal(t, "usage", expect(t, runtime.Failed, runtime.ErrInvalidInput)(g.Run(t.Context(), "t", state{})).Usage, runtime.Usage{})
	}
}

func TestSpendOfALongNodeSurvivesItsCrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		dying, die := crashIn(store)
		f := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
			return errors.Join(spending(2)(ctx, s), after(time.Minute, die)(ctx, s))
		})
		expect(t, runtime.Abandoned, errPowerCut)(f.on(dying).Run(t.Context(), "t", state{}, runtime.WithBudget(1)))
		expect(t, runtime.Failed, runtime.ErrBudget)(f.on(store).Resume(t.Context(), "t"))
		f.wantCalls(t, calls{"A": 1})
	})
}

func TestChildOverItsBudgetIsNotPaidForTwice(t *testing.T) {
	f := newFlow("Plan").node("Plan", "END", func(ctx context.Context, s *state) error {
		return errors.Join(spec.CallChild(ctx, "Dear", "", s, nil), spec.CallChild(ctx, "Free", "", s, nil))
	}).node("Dear", "", spending(2), child, policy(spec.Policy{Budget: 1})).node("Free", "", nil, child)
	g := f.inMemory()
	wantTrail(t, expect(t, runtime.Failed, runtime.ErrBudget)(g.Run(t.Context(), "t", state{})), "Plan Dear Free")
	equal(t, "cost", expect(t, runtime.Complete)(g.Resume(t.Context(), "t")).Usage.Cost, 2)
}

func TestNodesOverrunSurvivesAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("Dear Slow").node("Dear", "END", after(time.Second, spending(2)), policy(spec.Policy{Budget: 1})).
			node("Slow", "END", after(time.Hour, nil)).inMemory()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		expect(t, runtime.Abandoned, context.DeadlineExceeded)(g.Run(ctx, "t", state{}))
		expect(t, runtime.Failed, runtime.ErrBudget)(g.Wake(t.Context(), "t"))
		expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
	})
}

func TestServersBudgetGivesWayToTheThreads(t *testing.T) {
	g, ctx := paid(1).inMemory(), t.Context()
	expect(t, runtime.Queued)(g.Run(ctx, "own", state{}, runtime.Detach(), runtime.WithBudget(0.5)))
	expect(t, runtime.Queued)(g.Run(ctx, "none", state{}, runtime.Detach()))
	wantTrail(t, expect(t, runtime.Failed, runtime.ErrBudget)(g.Wake(ctx, "own", runtime.WithBudget(1.5))), "A")
	wantTrail(t, expect(t, runtime.Failed, runtime.ErrBudget)(g.Wake(ctx, "none", runtime.WithBudget(1.5))), "A B")
}
