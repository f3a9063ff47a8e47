package runtime_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func TestRetries(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		err    error
		policy spec.Policy
		retry  runtime.RetryPolicy
		pauses []time.Duration
	}{
		"plain error":      {err: errBoom},
		"retryable":        {err: runtime.Retryable(errBoom), pauses: []time.Duration{500 * ms, 1000 * ms}},
		"retry after":      {err: runtime.RetryAfter(errBoom, time.Hour), pauses: []time.Duration{time.Hour, time.Hour}},
		"retry=all":        {err: errBoom, policy: spec.Policy{RetryAll: true, Attempts: 2}, pauses: []time.Duration{500 * ms}},
		"fatal":            {err: runtime.Fatal(runtime.Retryable(errBoom)), policy: spec.Policy{RetryAll: true}},
		"budget":           {err: runtime.Retryable(errors.Join(errBoom, runtime.ErrBudget)), policy: spec.Policy{RetryAll: true}},
		"backoff past max": {err: runtime.Retryable(errBoom), policy: spec.Policy{Attempts: 2, Backoff: time.Minute}, pauses: []time.Duration{time.Minute}},
		"graph's policy": {
			err: runtime.Retryable(errBoom), retry: runtime.RetryPolicy{MaxAttempts: 5, BaseDelay: 10 * ms, MaxDelay: 30 * ms},
			pauses: []time.Duration{10 * ms, 20 * ms, 30 * ms, 30 * ms},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var starts []time.Time
				f := newFlow("A").node("A", "END", func(_ context.Context, s *state) error {
					equal(t, "the state of a fresh attempt", s.Trail, names("A"))
					starts = append(starts, time.Now())
					return test.err
				}, policy(test.policy))
				res, err := f.inMemory(runtime.WithRetry(test.retry)).Run(t.Context(), "t", state{})
				expect(t, runtime.Failed, errBoom)(res, err)
				failure, _ := errors.AsType[*runtime.NodeError](err)
				equal(t, "attempts", []int{failure.Attempts, len(starts)}, []int{len(test.pauses) + 1, len(test.pauses) + 1})
				for i, want := range test.pauses {
					least := want * 4 / 5
					if name == "retry after" {
						least = want
					}
					if got := starts[i+1].Sub(starts[i]); got < least || got > want*6/5+time.Microsecond {
						t.Errorf("pause %d: got %v, want about %v", i, got, want)
					}
				}
			})
		})
	}
}

func TestAttemptsAndBackoffSurviveARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts []int
		g := newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error {
			attempts = append(attempts, runtime.Info(ctx).Attempt())
			return runtime.RetryAfter(errBoom, time.Hour)
		}).inMemory()
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		expect(t, runtime.Abandoned, context.DeadlineExceeded)(g.Run(ctx, "t", state{}))
		expect(t, runtime.Failed, errBoom)(g.Resume(t.Context(), "t"))
		equal(t, "attempts", attempts, []int{0, 1, 2})
		if took := time.Since(began); took < 2*time.Hour {
			t.Errorf("two pauses of an hour took %v", took)
		}
	})
}

func TestTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlow("A").node("A", "END", untilCancelled, policy(spec.Policy{Timeout: time.Minute}))
		res, err := f.inMemory().Run(t.Context(), "t", state{})
		expect(t, runtime.Failed, context.DeadlineExceeded)(res, err)
		wantText(t, err, "timed out after 1m0s")
		f.wantCalls(t, calls{"A": 1})
	})
}

func TestAttemptThatIgnoresItsTimeoutIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlow("A").node("A", "B", func(ctx context.Context, s *state) error {
			if runtime.Info(ctx).Attempt() == 0 {
				time.Sleep(10 * time.Second)
				s.Text = "late"
				_, err := runtime.Ask[approval](ctx, "late", "Too late?")
				wantText(t, err, "attempt is over")
				return runtime.Spend(ctx, runtime.Usage{Cost: 2})
			}
			return nil
		}, policy(spec.Policy{Timeout: time.Second, RetryAll: true})).
			node("B", "END", func(context.Context, *state) error { time.Sleep(time.Minute); return nil })
		res := expect(t, runtime.Complete)(f.inMemory().Run(t.Context(), "t", state{}))
		equal(t, "state", res.State, state{Trail: names("A B")})
		equal(t, "late spend", res.Usage.Cost, 2)
	})
}

func TestCatch(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	var failed string
	var told []runtime.Failure
	f := newFlow("Pay").
		node("Pay", "END", func(ctx context.Context, _ *state) error {
			failed = runtime.Info(ctx).ExecutionID()
			equal(t, "failure outside a catch", runtime.Info(ctx).Failure(), nil)
			return errBoom
		}, catch("Undo")).
		node("Undo", "END", func(ctx context.Context, _ *state) error {
			told = append(told, *runtime.Info(ctx).Failure())
			return nil
		})
	expect(t, runtime.Abandoned, errPowerCut)(f.on(crashingAfter(store, 1)).Run(ctx, "t", state{}))
	wantTrail(t, expect(t, runtime.Complete)(f.on(store).Resume(ctx, "t")), "Undo")
	want := runtime.Failure{Node: "Pay", ExecutionID: failed, Message: "boom"}
	equal(t, "failures", told, []runtime.Failure{want, want})
}

func TestFatalIsFinalAtAnyDepth(t *testing.T) {
	fatal := runtime.Fatal(errBoom)
	for name, do := range map[string]work{
		"wrapped":       failing(9, runtime.Retryable(fatal)),
		"joined":        failing(9, errors.Join(runtime.Retryable(errPowerCut), fatal)),
		"in a subgraph": calling(nested(0, failing(9, fatal)).inMemory()),
	} {
		f := newFlow("A").node("A", "END", do, policy(spec.Policy{RetryAll: true, Backoff: 1}))
		expect(t, runtime.Failed, errBoom)(f.inMemory().Run(t.Context(), name, state{}))
		f.wantCalls(t, calls{"A": 1})
	}
}

func TestNilPointerAsAnErrorFailsOnlyItsNode(t *testing.T) {
	res, err := abc(failing(1, (*fs.PathError)(nil))).inMemory().Run(t.Context(), "t", state{})
	expect(t, runtime.Failed, runtime.ErrPanic)(res, err)
	wantText(t, err, "*fs.PathError", "nil pointer")
}

func TestSubgraphThatIsLeftBehindWhileAnItemWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sub := newFlow("Each").each("Each", "END", false, 0, func(ctx context.Context, s *state, it item, _ []string) (string, error) {
			if it.ID == "stuck" {
				time.Sleep(20 * time.Second)
			}
			return "", sleeping(10*time.Second)(ctx, s)
		}).inMemory()
		g := newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error {
			_, err := runtime.Call(ctx, "sub", sub, state{Items: itemsNamed("asleep stuck")})
			return err
		}, policy(spec.Policy{Timeout: time.Second}), catch("Undo")).
			node("Undo", "END", after(time.Minute, nil)).inMemory()
		wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), "Undo")
	})
}
