package runtime_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// crashIn returns a store, and work that makes it die if it is running on it.
func crashIn(store checkpoint.Store) (checkpoint.Store, work) {
	dead := make(chan struct{}, 1)
	return faultyStore{store, func(_ checkpoint.Commit, apply func() error) error {
			if len(dead) > 0 {
				return errPowerCut
			}
			return apply()
		}}, func(context.Context, *state) error {
			select {
			case dead <- struct{}{}:
			default:
			}
			return nil
		}
}

func TestCrashPolicies(t *testing.T) {
	ctx := t.Context()
	crashed := func(t *testing.T, opts ...runtime.Option) (*flow, *graph, *[]bool) {
		store, recovered := memory.New(), new([]bool)
		dying, die := crashIn(store)
		f := abc(func(ctx context.Context, s *state) error {
			*recovered = append(*recovered, runtime.Info(ctx).Recovered())
			return die(ctx, s)
		})
		wantTrail(t, expect(t, runtime.Abandoned, runtime.ErrCheckpoint)(f.on(dying).Run(ctx, "t", state{}, opts...)), "A")
		return f, f.on(store), recovered
	}
	t.Run("reset", func(t *testing.T) {
		f, g, recovered := crashed(t)
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "A B C")
		f.wantCalls(t, calls{"A": 1, "B": 2, "C": 1})
		equal(t, "recovered", *recovered, []bool{false, true})
	})
	t.Run("skip", func(t *testing.T) {
		f, g, _ := crashed(t, runtime.WithCrashRecovery(runtime.SkipAndContinue))
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "A C")
		f.wantCalls(t, calls{"A": 1, "B": 1, "C": 1})
	})
	t.Run("fail", func(t *testing.T) {
		f, g, _ := crashed(t, runtime.WithCrashRecovery(runtime.FailOnCrash))
		expect(t, runtime.Failed, runtime.ErrCrashed)(g.Resume(ctx, "t"))
		expect(t, runtime.Failed, runtime.ErrCrashed)(g.Run(ctx, "t", state{}))
		f.wantCalls(t, calls{"A": 1, "B": 1})
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "A B C")
	})
	t.Run("stricter on recovery", func(t *testing.T) {
		_, g, _ := crashed(t)
		expect(t, runtime.Failed, runtime.ErrCrashed)(g.Resume(ctx, "t", runtime.WithCrashRecovery(runtime.FailOnCrash)))
	})
}

func TestNodeThatPicksIsNotSkipped(t *testing.T) {
	store := memory.New()
	dying, die := crashIn(store)
	f := newFlow("A").pick("A", "END", func(ctx context.Context, s *state) (string, error) { return "END", die(ctx, s) })
	skip := runtime.WithCrashRecovery(runtime.SkipAndContinue)
	expect(t, runtime.Abandoned, errPowerCut)(f.on(dying, skip).Run(t.Context(), "t", state{}))
	expect(t, runtime.Failed, runtime.ErrCrashed)(f.on(store, skip).Resume(t.Context(), "t"))
	expect(t, runtime.Complete)(f.on(store, skip).Resume(t.Context(), "t"))
}

func TestQueuedNodeIsNotSkipped(t *testing.T) {
	store := memory.New()
	dying, die := crashIn(store)
	skip := policy(spec.Policy{OnCrash: spec.CrashSkip})
	f := newFlow("A B").node("A", "END", die, skip).node("B", "END", nil, skip)
	one := runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1})
	expect(t, runtime.Abandoned, errPowerCut)(f.on(dying, one).Run(t.Context(), "t", state{}))
	wantTrail(t, expect(t, runtime.Complete)(f.on(store).Resume(t.Context(), "t")), "B")
}

func TestTenCrashesInARowFailTheThread(t *testing.T) {
	store, f, ctx := memory.New(), abc(nil), t.Context()
	expect(t, runtime.Abandoned, errPowerCut)(f.on(crashingAfter(store, 1)).Run(ctx, "t", state{}))
	for range 9 {
		expect(t, runtime.Abandoned, errPowerCut)(f.on(crashingAfter(store, 1)).Resume(ctx, "t"))
	}
	expect(t, runtime.Failed, runtime.ErrCrashed)(f.on(store).Resume(ctx, "t"))
	f.wantCalls(t, calls{"A": 1, "B": 10})
	expect(t, runtime.Complete)(f.on(store).Resume(ctx, "t"))
}

func TestPassingStoreFaultsRepeatNoNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		store := faultyStore{memory.New(), func(_ checkpoint.Commit, apply func() error) error {
			switch tries++; tries % 3 {
			case 1:
				return fmt.Errorf("refused: %w", checkpoint.ErrUnavailable)
			case 2:
				must(t, apply())
				return fmt.Errorf("reply lost: %w", checkpoint.ErrUnavailable)
			}
			return apply()
		}}
		f := abc(nil)
		wantTrail(t, expect(t, runtime.Complete)(f.on(store).Run(t.Context(), "t", state{})), "A B C")
		f.wantCalls(t, calls{"A": 1, "B": 1, "C": 1})
	})
}

func TestLastingStoreFaultEndsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := faultyStore{memory.New(), func(checkpoint.Commit, func() error) error { return checkpoint.ErrUnavailable }}
		began := time.Now()
		res := expect(t, runtime.Abandoned, runtime.ErrCheckpoint)(abc(nil).on(store).Run(t.Context(), "t", state{}))
		wantTrail(t, res, "")
		if took := time.Since(began); took < time.Minute || took > 2*time.Minute {
			t.Errorf("it gave up after %v", took)
		}
	})
}

// A forgetfulStore loses the reply to the first Create, and cannot load if blind is set.
type forgetfulStore struct {
	checkpoint.Store
	created, blind bool
}

func (s *forgetfulStore) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	lease, err := s.Store.Create(ctx, thread, graph, first, h)
	if s.created {
		return lease, err
	}
	s.created = true
	lease.Release(ctx)
	return nil, checkpoint.ErrUnavailable
}

func (s *forgetfulStore) Load(ctx context.Context, thread string, upTo int64) (checkpoint.Thread, error) {
	if s.blind {
		return checkpoint.Thread{}, errBoom
	}
	return s.Store.Load(ctx, thread, upTo)
}

func TestLostCreateAndFailedRead(t *testing.T) {
	store, f, ctx := &forgetfulStore{Store: memory.New()}, abc(nil), t.Context()
	g := f.on(store)
	expect(t, runtime.Complete)(g.Continue(ctx, "t", nil))
	store.blind = true
	expect(t, "", runtime.ErrCheckpoint, errBoom)(g.Run(ctx, "t", state{}))
	expect(t, "", runtime.ErrCheckpoint, errBoom)(g.Continue(ctx, "t", nil))
	f.wantCalls(t, calls{"A": 1, "B": 1, "C": 1})
}

// A robbedStore shows its holder to the test.
type robbedStore struct {
	checkpoint.Store
	holder checkpoint.Holder
}

func (s *robbedStore) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	s.holder = h
	return s.Store.Create(ctx, thread, graph, first, h)
}

func TestLostLeaseCancelsNodes(t *testing.T) {
	store := &robbedStore{Store: memory.New()}
	g := abc(func(ctx context.Context, _ *state) error {
		store.holder.Lost()
		<-ctx.Done()
		return nil
	}).on(store)
	wantTrail(t, expect(t, runtime.Abandoned, checkpoint.ErrLeaseLost)(g.Run(t.Context(), "t", state{})), "A")
	equal(t, "records", lastSeq(t, store, "t"), 2)
}

func TestCrashDoesNotSkipTheFirstPause(t *testing.T) {
	for _, p := range []runtime.CrashPolicy{runtime.ResetToPending, runtime.SkipAndContinue} {
		store := memory.New()
		f := newFlow("Pay").node("Pay", "END", nil, policy(spec.Policy{PauseBefore: true}))
		expect(t, runtime.Abandoned, errPowerCut)(f.on(crashingAfter(store, 0)).Run(t.Context(), "t", state{}))
		expect(t, runtime.Interrupted)(f.on(store).Resume(t.Context(), "t", runtime.WithCrashRecovery(p)))
		wantTrail(t, expect(t, runtime.Complete)(f.on(store).Resume(t.Context(), "t")), "Pay")
	}
}

func TestOnlyResumeRepeatsACrashedNode(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	dying, die := crashIn(store)
	inner := newFlow("Pay").node("Pay", "END", die, policy(spec.Policy{OnCrash: spec.CrashFail}))
	f := newFlow("Ask Top").node("Ask", "END", asking("ok")).
		node("Top", "END", func(ctx context.Context, s *state) error {
			if calling(inner.inMemory())(ctx, s) != nil {
				return errBoom // neither this, nor retrying, nor the catch hides the crash
			}
			return nil
		}, catch("Undo"), policy(spec.Policy{RetryAll: true})).node("Undo", "END", nil)
	expect(t, runtime.Abandoned, errPowerCut)(f.on(dying).Run(ctx, "t", state{}, runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1})))
	g := f.on(store)
	q := expect(t, runtime.Failed, runtime.ErrCrashed)(g.Wake(ctx, "t")).Questions[0]
	expect(t, runtime.Failed, runtime.ErrCrashed)(g.ResumeWithInput(ctx, "t", q.ID, approval{Note: "yes"}))
	inner.wantCalls(t, calls{"Pay": 1})
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "Ask yes Top Pay")
}
