package runtime_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

func saying(text string) func(*state) error {
	return func(s *state) error { s.Trail = append(s.Trail, text); return nil }
}

func TestContinue(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := newFlow("Reply").node("Reply", "END", func(ctx context.Context, s *state) error {
			if s.Trail[len(s.Trail)-2] == "risky" {
				return asking("ok")(ctx, s)
			}
			return nil
		}).on(store)
		ctx := t.Context()
		for _, text := range names("hi hi more hi") {
			expect(t, runtime.Complete)(g.Continue(ctx, "t", saying(text), runtime.WithRequestID(text)))
		}
		res := expect(t, runtime.Complete, errBoom)(g.Continue(ctx, "t", func(s *state) error { s.Trail = nil; return errBoom }))
		wantTrail(t, res, "hi Reply more Reply")

		q := expect(t, runtime.Yielded)(g.Continue(ctx, "t", saying("risky"))).Questions[0]
		expect(t, runtime.Yielded, runtime.ErrUnfinished)(g.Continue(ctx, "t", saying("hello?")))
		must(t, g.Cancel(ctx, "t"))
		res = expect(t, runtime.Cancelled, runtime.ErrNotAsked)(g.ResumeWithInput(ctx, "t", q.ID, approval{}))
		equal(t, "what is left", len(res.Questions)+len(res.Next), 0)
		expect(t, runtime.Cancelled)(g.Resume(ctx, "t"))
		wantTrail(t, expect(t, runtime.Complete)(g.Continue(ctx, "t", saying("bye"))), "hi Reply more Reply risky bye Reply")
		expect(t, runtime.Complete, runtime.ErrNotAsked)(g.ResumeWithInput(ctx, "t", q.ID, approval{}))
	})
}

func TestTurnsAtOnceAllCount(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := newFlow("Reply").node("Reply", "END", nil).on(store)
		var turns sync.WaitGroup
		for i := range 16 {
			turns.Go(func() {
				if _, err := g.Continue(t.Context(), "t", saying("hi"), runtime.WithRequestID(fmt.Sprint(i/2))); err != nil {
					t.Error(err)
				}
			})
		}
		turns.Wait()
		equal(t, "messages", len(expect(t, runtime.Complete)(g.Get(t.Context(), "t")).State.Trail), 16)
	})
}

func TestCancelReachesTheHolder(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		other := abc(nil).on(store)
		g := nested(2, func(ctx context.Context, s *state) error {
			must(t, other.Cancel(t.Context(), "t"))
			expect(t, runtime.Cancelled)(other.Get(t.Context(), "t"))
			return untilCancelled(ctx, s)
		}).on(store)
		expect(t, runtime.Cancelled)(g.Run(t.Context(), "t", state{}))
		page, err := g.List(t.Context(), checkpoint.Query{Statuses: []runtime.Status{runtime.Cancelled}})
		must(t, err)
		equal(t, "cancelled threads", len(page.Heads), 1)
	})
}

func TestHistoryAndAt(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g, ctx := counting(400).on(store), t.Context()
		res := expect(t, runtime.Complete)(g.Run(ctx, "t", state{}))
		metas := history(t, g, "t")
		equal(t, "checkpoints", len(metas), 401)
		equal(t, "last", []any{metas[400].ID, metas[400].Status, len(metas[400].Next)}, []any{res.CheckpointID, runtime.Complete, 0})
		for _, i := range []int{0, 1, 150, 399, 400} {
			at := expect(t, metas[i].Status)(g.At(ctx, "t", metas[i].ID))
			equal(t, "at", []any{at.State.N, at.CheckpointID, at.Next}, []any{i, metas[i].ID, metas[i].Next})
		}
		other := expect(t, runtime.Complete)(g.Run(ctx, "other", state{N: 399}))
		for _, id := range []string{"", "nonsense", other.CheckpointID} {
			expect(t, "", runtime.ErrNoCheckpoint)(g.At(ctx, "t", id))
		}
		for _, err := range g.History(ctx, "unknown") {
			wantError(t, err, runtime.ErrNoThread)
		}
	})
}

func TestForkLeavesItsOriginUntouched(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		ids := map[string]bool{}
		g, ctx := newFlow("A").node("A", "B", spending(1)).node("B", "END", func(ctx context.Context, s *state) error {
			ids[runtime.Info(ctx).ExecutionID()] = true
			return asking("ok")(ctx, s)
		}).on(store), t.Context()
		origin := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{Topic: "tides"}))
		before, err := store.Load(ctx, "t", checkpoint.Latest)
		must(t, err)

		must(t, g.Fork(ctx, "t", origin.CheckpointID, "fork"))
		wantError(t, g.Fork(ctx, "t", origin.CheckpointID, "fork"), runtime.ErrThreadExists)
		wantError(t, g.Fork(ctx, "t", origin.CheckpointID, ""), runtime.ErrThreadID)
		page, err := g.List(ctx, checkpoint.Query{Index: map[string]string{"Topic": "tides"}})
		must(t, err)
		equal(t, "threads on the topic", len(page.Heads), 2)

		must(t, g.Update(ctx, "fork", saying("what if")))
		res := expect(t, runtime.Yielded)(g.Resume(ctx, "fork"))
		res = expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "fork", res.Questions[0].ID, approval{Note: "yes"}))
		wantTrail(t, res, "A what if B yes")
		equal(t, "cost", res.Usage.Cost, 1)
		equal(t, "execution ids", len(ids), 2)
		must(t, g.Delete(ctx, "fork"))
		wantError(t, g.Delete(ctx, "fork"), runtime.ErrNoThread)

		after, err := store.Load(ctx, "t", checkpoint.Latest)
		must(t, err)
		equal(t, "the origin", after, before)
	})
}

func TestUpdateKeepsTheExecutionID(t *testing.T) {
	ids, once := map[string]bool{}, failing(1, errBoom)
	store, ctx := memory.New(), t.Context()
	g := abc(func(ctx context.Context, s *state) error {
		ids[runtime.Info(ctx).ExecutionID()] = true
		return once(ctx, s)
	}).on(store)
	expect(t, runtime.Failed, errBoom)(g.Run(ctx, "t", state{}))
	seq := lastSeq(t, store, "t")
	wantError(t, g.Update(ctx, "t", func(s *state) error { s.N = 1; return errBoom }), errBoom)
	wantError(t, g.Update(ctx, "t", func(s *state) error { s.Extra = t; return nil }), runtime.ErrEncode)
	equal(t, "records", lastSeq(t, store, "t"), seq)

	must(t, g.Update(ctx, "t", func(s *state) error { s.Topic = "fixed"; return nil }))
	head, err := store.Head(ctx, "t")
	must(t, err)
	equal(t, "head", []any{head.Status, head.Index}, []any{runtime.Failed, map[string]string{"Topic": "fixed"}})
	equal(t, "state", expect(t, runtime.Complete)(g.Resume(ctx, "t")).State, state{Topic: "fixed", Trail: names("A B C")})
	equal(t, "execution ids", len(ids), 1)
}

func TestContinueSharesNothingWithItsEdit(t *testing.T) {
	g := nested(0, func(_ context.Context, s *state) error { s.Seen["n"]++; return nil }).inMemory()
	mine := map[string]int{}
	for range 2 {
		expect(t, runtime.Complete)(g.Continue(t.Context(), "t", func(s *state) error { s.Seen = mine; return nil }))
	}
	equal(t, "the caller's map", mine, map[string]int{})
}

func TestForkOfACancelledWaveSkipsNoChanges(t *testing.T) {
	g, ctx := newFlow("A B").node("A", "END", nil).node("B", "END", asking("ok")).inMemory(), t.Context()
	expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
	must(t, g.Cancel(ctx, "t"))
	must(t, g.Update(ctx, "t", saying("edit")))
	must(t, g.Fork(ctx, "t", expect(t, runtime.Cancelled)(g.Get(ctx, "t")).CheckpointID, "fork"))
	q := expect(t, runtime.Yielded)(g.Resume(ctx, "fork")).Questions[0]
	wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "fork", q.ID, approval{Note: "yes"})), "A edit B yes")
}

func TestRequestIDsOfDifferentRequestsDoNotClash(t *testing.T) {
	same, ctx := runtime.WithRequestID("1"), t.Context()
	g := abc(awaitingPayment()).inMemory(runtime.WithInterruptBefore("B"), runtime.WithInterruptBefore("C"))
	expect(t, runtime.Interrupted)(g.Continue(ctx, "t", nil, same))
	must(t, g.Signal(ctx, "t", "shipped", amount{}, same))
	must(t, g.Signal(ctx, "t", "paid", amount{Cents: 7}, same))
	wantTrail(t, expect(t, runtime.Interrupted)(g.Resume(ctx, "t", same)), "A B 7")
}
