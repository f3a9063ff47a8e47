package runtime_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
)

type item = testgraph.Item

func echo(_ context.Context, _ *state, it item, needed []string) (string, error) {
	if len(needed) == 0 {
		return it.ID, nil
	}
	return it.ID + "(" + strings.Join(needed, ",") + ")", nil
}

func TestItemsKeepTheirOrderAndLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var load gauge
		g := newFlow("Each").each("Each", "END", false, 2, func(ctx context.Context, s *state, it item, _ []string) (string, error) {
			if it.ID == "a" {
				must(t, load.work(ctx, s))
			}
			return it.ID, load.work(ctx, s)
		}).inMemory()
		res := expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Items: itemsNamed("a b c d"), Results: names("old")}))
		equal(t, "results", res.State.Results, names("old a b c d"))
		equal(t, "most at once", load.most.Load(), 2)
		expect(t, runtime.Complete)(g.Run(t.Context(), "empty", state{}))
	})
}

func TestItemsAreSavedOneByOne(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		once, ctx := failing(1, errBoom), t.Context()
		f := newFlow("Each").each("Each", "END", false, 1, func(ctx context.Context, s *state, it item, _ []string) (string, error) {
			if it.ID == "c" {
				return it.ID, once(ctx, s)
			}
			return it.ID, nil
		})
		g := f.on(store)
		res, err := g.Run(ctx, "t", state{Items: itemsNamed("a b c d")})
		expect(t, runtime.Failed, errBoom)(res, err)
		wantText(t, err, "Each[2]")

		wantError(t, g.Update(ctx, "t", func(s *state) error { s.Items[0].ID = "z"; return nil }), runtime.ErrConflict)
		must(t, g.Update(ctx, "t", func(s *state) error { s.Text = "other fields may change"; return nil }))
		equal(t, "results", expect(t, runtime.Complete)(g.Resume(ctx, "t")).State.Results, names("a b c d"))
		f.wantCalls(t, calls{"a": 1, "b": 1, "c": 2, "d": 1})
	})
}

func TestItemsContinueOnError(t *testing.T) {
	f := newFlow("Plan").each("Plan", "END", true, 0, func(ctx context.Context, s *state, it item, needed []string) (string, error) {
		if it.ID == "bad" {
			return "", errBoom
		}
		return echo(ctx, s, it, needed)
	})
	g := f.inMemory(runtime.WithWaveFailure(runtime.ContinueOnError))
	_, err := g.Run(t.Context(), "t", state{Items: itemsNamed("bad stuck<bad a b<a")})
	wave, ok := errors.AsType[*runtime.WaveError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	equal(t, "succeeded", wave.Succeeded, names("Plan[2] Plan[3]"))
	f.wantCalls(t, calls{"bad": 1, "a": 1, "b": 1})
}

func TestItemsMayOnlyReadTheState(t *testing.T) {
	g := newFlow("Each").each("Each", "END", false, 1, func(_ context.Context, s *state, it item, _ []string) (string, error) {
		s.Seen[it.ID]++
		return "", nil
	}).inMemory()
	initial := state{Items: itemsNamed("a"), Seen: map[string]int{}}
	equal(t, "state", expect(t, runtime.Failed, runtime.ErrConflict)(g.Run(t.Context(), "t", initial)).State, initial)
}

func TestTaskStartsAsSoonAsItsInputsAreDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		g := newFlow("Plan").each("Plan", "END", true, 0, func(ctx context.Context, s *state, it item, needed []string) (string, error) {
			if time.Sleep(time.Second); it.ID == "slow" {
				time.Sleep(2 * time.Second)
			}
			return echo(ctx, s, it, needed)
		}).inMemory()
		res := expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Items: itemsNamed("end<slow,c slow a b<a c<b,a")}))
		equal(t, "results", res.State.Results, names("end(slow,c(b(a),a)) slow a b(a) c(b(a),a)"))
		equal(t, "time", time.Since(began), 4*time.Second)
	})
}

func TestBadPlanIsRefusedBeforeAnyTaskRuns(t *testing.T) {
	for _, test := range []struct {
		tasks, says string
		err         error
	}{
		{"a b<z", `"b" needs "z"`, runtime.ErrNodeNotFound},
		{"a b a", `both "a"`, runtime.ErrConflict},
		{"a d<b b<c c<a,b", `"b" needs "c" needs "b"`, runtime.ErrDeadlock},
		{"a<a", `"a" needs "a"`, runtime.ErrDeadlock},
		{"a b c d e", "MaxDAGNodes", runtime.ErrTooLarge},
	} {
		f := newFlow("Plan").each("Plan", "END", true, 0, echo)
		res, err := f.inMemory(runtime.WithLimits(runtime.Limits{MaxDAGNodes: 4})).Run(t.Context(), "t", state{Items: itemsNamed(test.tasks)})
		expect(t, runtime.Failed, test.err)(res, err)
		wantText(t, err, test.says)
		f.wantCalls(t, calls{})
	}
}

func TestBadPlanCanBeCaught(t *testing.T) {
	g := newFlow("Plan").each("Plan", "END", true, 0, echo, catch("Replan")).node("Replan", "END", nil).inMemory()
	wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Items: itemsNamed("a<a")})), "Replan")
}

func TestUpdatedItemsKeepTheirOwnExecutionIDs(t *testing.T) {
	ids, ctx := map[string]string{}, t.Context()
	g := newFlow("Each").each("Each", "END", false, 0, func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
		id := runtime.Info(ctx).ExecutionID()
		if other, used := ids[id]; used && other != it.ID {
			t.Errorf("%s has the id of %s", it.ID, other)
		}
		ids[id] = it.ID
		return "", errBoom
	}).inMemory(runtime.WithWaveFailure(runtime.ContinueOnError), runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1}))
	expect(t, runtime.Failed, errBoom)(g.Run(ctx, "t", state{Items: itemsNamed("a b")}))
	for _, list := range []string{"b c", "d c b"} {
		must(t, g.Update(ctx, "t", func(s *state) error { s.Items = itemsNamed(list); return nil }))
		expect(t, runtime.Failed, errBoom)(g.Resume(ctx, "t"))
	}
	equal(t, "ids", len(ids), 4)
}

func TestResultsFromAChangedStateAreNotKept(t *testing.T) {
	buggy := true
	g := newFlow("Each").each("Each", "END", false, 1, func(_ context.Context, s *state, it item, _ []string) (string, error) {
		if buggy {
			s.Text = "dirty"
		}
		return it.ID + s.Text, nil
	}).inMemory()
	expect(t, runtime.Failed, runtime.ErrConflict)(g.Run(t.Context(), "t", state{Items: itemsNamed("a b")}))
	buggy = false
	equal(t, "results", expect(t, runtime.Complete)(g.Resume(t.Context(), "t")).State.Results, names("a b"))
}

func TestItemsShareCommits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commits := 0
		store := faultyStore{memory.New(), func(_ checkpoint.Commit, apply func() error) error {
			commits++
			time.Sleep(time.Millisecond)
			return apply()
		}}
		expect(t, runtime.Complete)(newFlow("Each").each("Each", "END", false, 0, echo).on(store).Run(t.Context(), "t", state{Items: make([]item, 1000)}))
		if commits > 100 {
			t.Errorf("1,000 items took %d commits", commits)
		}
	})
}
