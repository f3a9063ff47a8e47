package runtime_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func awaitingPayment(opts ...runtime.AskOption) work {
	return func(ctx context.Context, s *state) error {
		a, err := runtime.Await[amount](ctx, "paid", opts...)
		s.Trail = append(s.Trail, fmt.Sprint(a.Cents))
		return err
	}
}

func sleeping(d time.Duration) work {
	return func(ctx context.Context, _ *state) error { return runtime.Sleep(ctx, "nap", d) }
}

// serve serves g until the test ends.
func serve(t *testing.T, g *graph, opts ...runtime.Option) {
	var server sync.WaitGroup
	server.Go(func() {
		if err := g.Serve(t.Context(), opts...); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(server.Wait)
}

func eventually(t *testing.T, g *graph, thread string, status runtime.Status) result {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		if res, err := g.Get(t.Context(), thread); res.Status == status {
			return res
		} else if time.Now().After(deadline) {
			t.Fatalf("thread %s is %s, not %s (%v, %v)", thread, res.Status, status, res.Err, err)
		}
	}
}

func TestSignalsQueueInOrder(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		once := failing(1, errBoom)
		f := newFlow("Ask").node("Ask", "A", asking("paid")).
			node("A", "B", func(ctx context.Context, s *state) error {
				if err := awaitingPayment()(ctx, s); err != nil {
					return err
				}
				return once(ctx, s)
			}).node("B", "C", awaitingPayment()).node("C", "END", awaitingPayment())
		g, ctx := f.on(store), t.Context()
		wantError(t, g.Signal(ctx, "t", "paid", amount{}), runtime.ErrNoThread)
		q := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{})).Questions[0]
		for range 2 {
			must(t, g.Signal(ctx, "t", "paid", amount{Cents: 1}, runtime.WithRequestID("hook")))
		}
		must(t, g.Signal(ctx, "t", "paid", raw(`{"Cents":"not a number"}`)))
		must(t, g.Signal(ctx, "t", "paid", amount{Cents: 2}))
		must(t, g.Signal(ctx, "t", "unwanted", amount{}))
		wantError(t, g.Signal(ctx, "t", "", amount{}), runtime.ErrInvalidInput)
		wantError(t, g.Signal(ctx, "t", "paid", raw("{")), runtime.ErrInvalidInput)
		equal(t, "a signal answers no question", expect(t, runtime.Yielded)(g.Resume(ctx, "t")).Questions[0], q)

		expect(t, runtime.Failed, errBoom)(g.ResumeWithInput(ctx, "t", q.ID, approval{Note: "yes"}))
		expect(t, runtime.Yielded)(g.Resume(ctx, "t"))
		must(t, g.Signal(ctx, "t", "paid", amount{Cents: 1}, runtime.WithRequestID("hook")))
		must(t, g.Signal(ctx, "t", "paid", amount{Cents: 3}))
		f.wantCalls(t, calls{"Ask": 2, "A": 2, "B": 1, "C": 1})
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "Ask yes A 1 B 2 C 3")
		wantError(t, g.Signal(ctx, "t", "paid", amount{}), runtime.ErrFinished)
	})
}

func TestUnwantedSignalsCannotJamAThread(t *testing.T) {
	g, ctx := abc(awaitingPayment()).inMemory(), t.Context()
	expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
	for range 1000 {
		must(t, g.Signal(ctx, "t", "noise", amount{}))
	}
	wantError(t, g.Signal(ctx, "t", "noise", amount{}), runtime.ErrTooLarge)
	must(t, g.Signal(ctx, "t", "paid", amount{}))
	expect(t, runtime.Complete)(g.Resume(ctx, "t"))
}

func TestDeadlineGoesByWhenTheSignalCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, ctx := abc(awaitingPayment(runtime.Within(time.Hour))).inMemory(), t.Context()
		for _, thread := range names("early late") {
			expect(t, runtime.Yielded)(g.Run(ctx, thread, state{}))
		}
		must(t, g.Signal(ctx, "early", "paid", amount{}))
		time.Sleep(2 * time.Hour)
		must(t, g.Signal(ctx, "late", "paid", amount{}))
		expect(t, runtime.Complete)(g.Resume(ctx, "early"))
		expect(t, runtime.Failed, runtime.ErrExpired)(g.Resume(ctx, "late"))
	})
}

func TestSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx := abc(sleeping(72*time.Hour)), t.Context()
		g := f.inMemory()
		res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
		equal(t, "wake time", time.Until(res.WakeAt), 72*time.Hour)
		time.Sleep(71 * time.Hour)
		equal(t, "too early", expect(t, runtime.Yielded)(g.Resume(ctx, "t")), res)
		time.Sleep(time.Hour)
		expect(t, runtime.Complete)(g.Resume(ctx, "t"))
		f.wantCalls(t, calls{"A": 1, "B": 2, "C": 1})
		expect(t, runtime.Complete)(abc(sleeping(0)).inMemory().Run(ctx, "t", state{}))
	})
}

func TestSleepEndsWhileASiblingRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, woke := time.Now(), time.Duration(0)
		inner := newFlow("Nap").node("Nap", "Up", sleeping(time.Second)).
			node("Up", "END", func(context.Context, *state) error { woke = time.Since(began); return nil })
		g := newFlow("A B").node("A", "END", calling(inner.inMemory())).node("B", "END", after(time.Hour, nil)).inMemory()
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
		equal(t, "woke after", woke, time.Second)
	})
}

func TestServeWakesThreads(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		f := newFlow("Nap").
			node("Nap", "Wait", func(ctx context.Context, s *state) error {
				if s.Text == "bad" {
					return errBoom
				}
				return sleeping(20*time.Millisecond)(ctx, s)
			}).node("Wait", "Ask", awaitingPayment()).node("Ask", "END", asking("ok"))
		g, ctx := f.on(store), t.Context()
		expect(t, runtime.Queued)(g.Run(ctx, "bad", state{Text: "bad"}, runtime.Detach()))
		expect(t, runtime.Queued)(g.Run(ctx, "t", state{}, runtime.Detach()))
		must(t, g.Signal(ctx, "t", "paid", amount{Cents: 4}))
		f.wantCalls(t, calls{})

		serve(t, g)
		eventually(t, g, "bad", runtime.Failed)
		var res result
		for len(res.Questions) == 0 {
			res = eventually(t, g, "t", runtime.Yielded)
		}
		_, err := g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{Note: "yes"}, runtime.Detach())
		must(t, err)
		wantTrail(t, eventually(t, g, "t", runtime.Complete), "Nap Wait 4 Ask yes")
	})
}

func TestServeIsBoundedAndPunctual(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var load gauge
		g := newFlow("Nap").node("Nap", "Work", sleeping(time.Minute+time.Millisecond)).node("Work", "END", load.work).inMemory()
		for i := range 9 {
			expect(t, runtime.Yielded)(g.Run(t.Context(), fmt.Sprint(i), state{}))
		}
		serve(t, g, runtime.WithMaxThreads(3))
		time.Sleep(time.Minute + time.Millisecond + 3*time.Second)
		synctest.Wait()
		for i := range 9 {
			expect(t, runtime.Complete)(g.Get(t.Context(), fmt.Sprint(i)))
		}
		equal(t, "most at once", load.most.Load(), 3)
	})
}

func TestServePassesOverThreadsThatItCannotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, ctx := memory.New(), t.Context()
		newer := newFlow("New").node("New", "END", nil).on(store)
		for i := range 5 {
			expect(t, runtime.Queued)(newer.Run(ctx, fmt.Sprint(i), state{}, runtime.Detach()))
		}
		failing := newFlow("New").node("New", "END", failing(1, errBoom)).on(store)
		expect(t, runtime.Failed, errBoom)(failing.Run(ctx, "failed, with mail", state{}))
		must(t, failing.Signal(ctx, "failed, with mail", "key", amount{}))
		time.Sleep(time.Second)
		var refusals eventLog
		g := abc(nil).on(store)
		expect(t, runtime.Queued)(g.Run(ctx, "mine", state{}, runtime.Detach()))
		serve(t, g, runtime.WithMaxThreads(1), refusals.option())
		time.Sleep(10 * time.Minute)
		expect(t, runtime.Complete)(g.Get(ctx, "mine"))
		equal(t, "records of a refused thread", lastSeq(t, store, "0"), 1)
		if n := len(refusals.of(runtime.EventUnserved)); n < 6 || n > 120 {
			t.Errorf("6 threads were refused %d times", n)
		}
	})
}

func TestDrainFinishesRunningNodesAndStartsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := abc(after(time.Minute, nil))
		g, drain := nested(0, calling(inner.inMemory())).inMemory(), make(chan struct{})
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
		time.AfterFunc(time.Second, func() { close(drain) })
		must(t, g.Serve(t.Context(), runtime.WithDrain(drain)))
		inner.wantCalls(t, calls{"A": 1, "B": 1})
		expect(t, runtime.Queued)(g.Get(t.Context(), "t"))
		expect(t, runtime.Complete)(g.Wake(t.Context(), "t"))
		inner.wantCalls(t, calls{"A": 1, "B": 1, "C": 1})
	})
}

func TestRepeatedDetachedRunWritesNothing(t *testing.T) {
	store := memory.New()
	g := abc(nil).on(store)
	for i, budget := range []float64{5, 5, 6} {
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach(), runtime.WithBudget(budget)))
		equal(t, "records", lastSeq(t, store, "t"), []int64{1, 1, 2}[i])
	}
}

func TestEachSignalWakesOneItem(t *testing.T) {
	f := newFlow("Each").each("Each", "END", false, 0, func(ctx context.Context, _ *state, _ item, _ []string) (string, error) {
		a, err := runtime.Await[amount](ctx, "paid")
		return fmt.Sprint(a.Cents), err
	})
	g, ctx := f.inMemory(), t.Context()
	res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{Items: itemsNamed("a b c")}))
	for cents := range int32(3) {
		must(t, g.Signal(ctx, "t", "paid", amount{Cents: cents}))
		res, _ = g.Wake(ctx, "t")
	}
	equal(t, "results", res.State.Results, names("0 1 2"))
	f.wantCalls(t, calls{"a": 2, "b": 2, "c": 2})
}

func TestSignalPassesOnIfItsNodeNoLongerWaits(t *testing.T) {
	waited := false
	g := newFlow("Fickle Patient").node("Fickle", "END", func(ctx context.Context, s *state) error {
		if waited = !waited; waited {
			return awaitingPayment()(ctx, s)
		}
		return nil
	}).node("Patient", "END", awaitingPayment()).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	must(t, g.Signal(t.Context(), "t", "paid", amount{Cents: 7}))
	wantTrail(t, expect(t, runtime.Complete)(g.Wake(t.Context(), "t")), "Fickle Patient 7")
}

func TestRefusedSignalDoesNotMoveTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := abc(awaitingPayment(runtime.Within(time.Hour))).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		time.Sleep(59 * time.Minute)
		wantError(t, g.Signal(t.Context(), "t", "paid", raw("7")), runtime.ErrInvalidInput)
		equal(t, "time left", time.Until(expect(t, runtime.Yielded)(g.Wake(t.Context(), "t")).WakeAt), time.Minute)
	})
}

// A deafStore does not tell the holder of a new thread about its mail.
type deafStore struct{ checkpoint.Store }

type deafHolder struct{ checkpoint.Holder }

func (deafHolder) Mail() {}

func (s deafStore) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	return s.Store.Create(ctx, thread, graph, first, deafHolder{h})
}

func TestWhatCameInTimeCountsThoughTheHolderHearsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		within := runtime.Within(time.Second)
		g := newFlow("Await Ask Slow").node("Await", "END", awaitingPayment(within)).node("Ask", "END", asking("ok", within)).
			node("Slow", "END", after(time.Minute, nil)).on(deafStore{memory.New()})
		time.AfterFunc(990*time.Millisecond, func() {
			must(t, g.Signal(t.Context(), "t", "paid", amount{Cents: 7}))
			q := expect(t, runtime.Running)(g.Get(t.Context(), "t")).Questions[0]
			expect(t, runtime.Running)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{Note: "yes"}, runtime.Detach()))
		})
		wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), "Await 7 Ask yes Slow")
	})
}

func TestDrainLetsADynamicNodeFinish(t *testing.T) {
	drain := make(chan struct{})
	g := newFlow("Plan").node("Plan", "Next", func(ctx context.Context, s *state) error {
		close(drain)
		return spec.CallChild(ctx, "Child", "", s, nil)
	}).node("Child", "", nil, child).node("Next", "END", nil).inMemory()
	wantTrail(t, expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.WithDrain(drain))), "Plan Child")
}
