package runtime_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// calling returns work that runs inner, and adds its trail to the caller's.
func calling(inner *graph) work {
	return func(ctx context.Context, s *state) error {
		final, err := runtime.Call(ctx, "inner", inner, state{})
		s.Trail = append(s.Trail, final.Trail...)
		return err
	}
}

func TestSubgraphRunsAndIsChargedOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		inner := newFlow("X").node("X", "Y", spending(1)).node("Y", "END", failing(1, errBoom))
		sub, then, tries := inner.on(checkpoint.Discard), failing(2, runtime.Retryable(errPowerCut)), 0
		outer := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
			tries++
			final, err := runtime.Call(ctx, "inner", sub, state{N: tries})
			if err != nil {
				return err
			}
			s.N, s.Trail = final.N, append(s.Trail, final.Trail...)
			return then(ctx, s)
		}, policy(spec.Policy{Attempts: 2, Backoff: 1}))
		g, ctx := outer.on(store), t.Context()
		expect(t, runtime.Failed, errBoom)(g.Run(ctx, "t", state{}))
		expect(t, runtime.Failed, errPowerCut)(g.Resume(ctx, "t"))
		res := expect(t, runtime.Complete)(g.Resume(ctx, "t"))
		equal(t, "state, from the first initial one", res.State, state{N: 1, Trail: names("A X Y")})
		equal(t, "cost", res.Usage.Cost, 1)
		inner.wantCalls(t, calls{"X": 1, "Y": 2})
	})
}

func TestCallerDoesNotRetryWhatItsSubgraphGaveUpOn(t *testing.T) {
	inner := newFlow("X").node("X", "END", failing(99, runtime.Retryable(errBoom)))
	outer := newFlow("A").node("A", "END", calling(inner.inMemory()))
	expect(t, runtime.Failed, errBoom)(outer.inMemory(runtime.WithRetry(runtime.RetryPolicy{BaseDelay: 1})).Run(t.Context(), "t", state{}))
	inner.wantCalls(t, calls{"X": 3})
	outer.wantCalls(t, calls{"A": 1})
}

func TestOneKeyForTwoCallsIsRefused(t *testing.T) {
	sub := abc(nil).inMemory()
	g := newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error {
		_, err := runtime.Call(ctx, "same", sub, state{N: 1})
		must(t, err)
		_, err = runtime.Call(ctx, "same", sub, state{N: 2})
		return err
	}).inMemory()
	expect(t, runtime.Failed, runtime.ErrConflict)(g.Run(t.Context(), "t", state{}))
}

// nested returns a graph that calls depth levels of subgraphs, the last of which does do.
func nested(depth int, do work) *flow {
	for range depth {
		do = calling(newFlow("N").node("N", "END", do).inMemory())
	}
	return newFlow("N").node("N", "END", do)
}

func TestQuestionEightSubgraphsDeep(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g, ctx := nested(8, asking("deep")).on(store), t.Context()
		res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
		res = expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{Note: "yes"}))
		wantTrail(t, res, "N N N N N N N N N yes")
	})
	expect(t, runtime.Failed, runtime.ErrDepth)(nested(9, nil).inMemory().Run(t.Context(), "t", state{}))
}

func TestPauseInASubgraph(t *testing.T) {
	inner := abc(nil)
	g := newFlow("Top").node("Top", "END", calling(inner.inMemory(runtime.WithInterruptBefore("B")))).inMemory()
	expect(t, runtime.Interrupted)(g.Run(t.Context(), "t", state{}))
	inner.wantCalls(t, calls{"A": 1})
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "Top A B C")
}

func TestSubgraphsDoNotWaitForEachOthersSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		branch := func(first, second time.Duration) work {
			return calling(newFlow("X").node("X", "Y", after(first, nil)).node("Y", "END", after(second, nil)).inMemory())
		}
		g := newFlow("A B").node("A", "END", branch(time.Second, time.Minute)).node("B", "END", branch(time.Minute, time.Second)).inMemory()
		began := time.Now()
		wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), "A X Y B X Y")
		equal(t, "time", time.Since(began), time.Minute+time.Second)
	})
}

func TestCallsAtOnceAskAtOnce(t *testing.T) {
	sub := newFlow("X").node("X", "END", asking("ok")).inMemory()
	g := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
		finals, errs := make([]state, 2), make([]error, 2)
		var all sync.WaitGroup
		for i, key := range names("left right") {
			all.Go(func() { finals[i], errs[i] = runtime.Call(ctx, key, sub, state{Text: key}) })
		}
		all.Wait()
		s.Trail = slices.Concat(finals[0].Trail, finals[1].Trail)
		return errors.Join(errs...)
	}).inMemory()
	res := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	equal(t, "questions", len(res.Questions), 2)
	for _, q := range res.Questions {
		res, _ = g.ResumeWithInput(t.Context(), "t", q.ID, approval{Note: q.Message[len("OK? "):]})
	}
	wantTrail(t, res, "X left X right")
}

func TestCallInAPlainUnitTest(t *testing.T) {
	var s state
	must(t, calling(abc(nil).inMemory())(t.Context(), &s))
	equal(t, "trail", s.Trail, names("A B C"))
}

func TestDynamicNode(t *testing.T) {
	ids := map[string]int{}
	flaky := failing(1, runtime.Retryable(errBoom))
	f := newFlow("Plan").
		node("Plan", "END", func(ctx context.Context, s *state) error {
			for _, call := range [][2]string{{"Search", "1"}, {"Search", "2"}, {"Search", "2"}, {"Confirm", "1"}} {
				if err := spec.CallChild(ctx, call[0], call[1], s, nil); err != nil {
					return err
				}
			}
			return nil
		}).
		node("Search", "", func(ctx context.Context, s *state) error {
			ids[runtime.Info(ctx).ExecutionID()]++
			return flaky(ctx, s)
		}, child, policy(spec.Policy{Backoff: 1})).
		node("Confirm", "", asking("ok"), child, policy(spec.Policy{Timeout: time.Minute}))
	g := f.on(memory.New())
	res := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	equal(t, "who asks", res.Questions[0].Node, "Confirm")
	res = expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, approval{Note: "yes"}))
	wantTrail(t, res, "Plan Search Search Search Confirm yes")
	f.wantCalls(t, calls{"Plan": 2, "Search": 7, "Confirm": 2})
	equal(t, "execution ids", len(ids), 3)
}

func TestSubgraphThatIsNoLongerCalledAsksNoMore(t *testing.T) {
	sub, ctx := nested(0, asking("ok")).inMemory(), t.Context()
	g := nested(0, func(ctx context.Context, s *state) error {
		_, err := runtime.Call(ctx, s.Text, sub, state{Text: s.Text})
		return err
	}).inMemory()
	expect(t, runtime.Yielded)(g.Run(ctx, "t", state{Text: "old"}))
	for _, text := range names("new old") {
		must(t, g.Update(ctx, "t", func(s *state) error { s.Text = text; return nil }))
		open := expect(t, runtime.Yielded)(g.Resume(ctx, "t")).Questions
		equal(t, "questions", []any{len(open), open[0].Message}, []any{1, "OK? " + text})
	}
}

func TestLoopInASubgraphIsNotReplayedWhole(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	loop := newFlow("Ask").pick("Ask", "Ask END", func(ctx context.Context, s *state) (string, error) {
		a, err := runtime.Ask[approval](ctx, "ok", "Again?")
		s.N, s.Trail = s.N+1, []string{strconv.Itoa(s.N + 1)}
		return map[bool]string{true: "Ask", false: "END"}[a.OK], err
	})
	g := newFlow("Done Top").node("Done", "END", nil).node("Top", "END", calling(loop.inMemory())).on(store)
	res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
	for range 200 {
		res = expect(t, runtime.Yielded)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{OK: true}))
	}
	loaded, err := store.Load(ctx, "t", checkpoint.Latest)
	must(t, err)
	if n := int64(len(loaded.Records)); n > loaded.Head.Seq/3 {
		t.Errorf("loading reads %d of %d records", n, loaded.Head.Seq)
	}
	wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{})), "Done Top 201")
	equal(t, "checkpoints", len(history(t, g, "t")), 2)
}

func TestChildsRetryKeepsItsParentsReferences(t *testing.T) {
	flaky := failing(1, runtime.Retryable(errBoom))
	g := newFlow("Plan").node("Plan", "END", func(ctx context.Context, s *state) error {
		seen := s.Seen
		err := spec.CallChild(ctx, "Look", "", s, nil)
		seen["after"] = 1
		return err
	}).add(node{Name: "Look", Child: true, Run: flaky}, nil).inMemory(quickRetry)
	res := expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Seen: map[string]int{}}))
	equal(t, "map", res.State.Seen, map[string]int{"after": 1})
}
