package runtime_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func abc(b work) *flow {
	return newFlow("A").node("A", "B", nil).node("B", "C", b).node("C", "END", nil)
}

// counting returns a flow whose one node loops until N is n.
func counting(n int) *flow {
	return newFlow("Count").pick("Count", "Count END", func(_ context.Context, s *state) (string, error) {
		s.Trail = nil
		if s.N++; s.N < n {
			return "Count", nil
		}
		return "END", nil
	})
}

func TestRunIsIdempotent(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		f, ctx := abc(nil), t.Context()
		g := f.on(store)
		first := expect(t, runtime.Complete)(g.Run(ctx, "t", state{Text: "x"}))
		wantTrail(t, first, "A B C")
		equal(t, "records", lastSeq(t, store, "t"), 4)

		equal(t, "second Run", expect(t, runtime.Complete)(g.Run(ctx, "t", state{Text: "x"})), first)
		equal(t, "Resume", expect(t, runtime.Complete)(g.Resume(ctx, "t")), first)
		equal(t, "Get", expect(t, runtime.Complete)(g.Get(ctx, "t")), first)
		expect(t, runtime.Complete, runtime.ErrThreadExists)(g.Run(ctx, "t", state{Text: "y"}))
		f.wantCalls(t, calls{"A": 1, "B": 1, "C": 1})
		equal(t, "records", lastSeq(t, store, "t"), 4)
	})
}

func TestDiscardKeepsNothing(t *testing.T) {
	f := abc(nil)
	g := f.on(checkpoint.Discard)
	for range 2 {
		wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), "A B C")
	}
	f.wantCalls(t, calls{"A": 2, "B": 2, "C": 2})
	expect(t, "", runtime.ErrNoThread)(g.Get(t.Context(), "t"))
	expect(t, "", runtime.ErrNoThread)(g.Resume(t.Context(), "t"))
	expect(t, "", runtime.ErrCheckpoint)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
}

func TestBadCallsChangeNothing(t *testing.T) {
	store, f, ctx := memory.New(), abc(nil), t.Context()
	g := f.on(store)
	for _, id := range []string{"", strings.Repeat("x", 513), "a\x00b", "a\nb", "\xff"} {
		expect(t, "", runtime.ErrThreadID)(g.Run(ctx, id, state{}))
		expect(t, "", runtime.ErrThreadID)(g.Get(ctx, id))
		wantError(t, g.Cancel(ctx, id), runtime.ErrThreadID)
		wantError(t, g.Delete(ctx, id), runtime.ErrThreadID)
	}
	for _, opt := range []runtime.Option{
		runtime.WithBudget(-1), runtime.WithBudget(math.NaN()), runtime.WithLimits(runtime.Limits{MaxSteps: -1}),
		runtime.WithRetry(runtime.RetryPolicy{BaseDelay: -1}), runtime.WithKeys([]byte("short")), runtime.WithObserver(nil),
		runtime.WithCrashRecovery(7), runtime.WithWaveFailure(7), runtime.WithRequestID(strings.Repeat("x", 600)),
	} {
		expect(t, "", runtime.ErrInvalidInput)(g.Run(ctx, "t", state{}, opt))
		expect(t, "", runtime.ErrInvalidInput)(f.on(store, opt).Run(ctx, "t", state{}))
	}
	expect(t, "", runtime.ErrNodeNotFound)(g.Run(ctx, "t", state{}, runtime.WithInterruptBefore("Z")))
	expect(t, "", runtime.ErrCheckpoint)(f.on(nil).Run(ctx, "t", state{}))
	expect(t, "", runtime.ErrEncode)(g.Run(ctx, "t", state{Extra: make(chan int)}))
	page, err := g.List(ctx, checkpoint.Query{})
	must(t, err)
	equal(t, "threads", len(page.Heads), 0)
	f.wantCalls(t, calls{})
}

func TestThreadBelongsToItsGraph(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	expect(t, runtime.Failed, errBoom)(abc(failing(1, errBoom)).on(store).Run(ctx, "t", state{}))
	other := abc(nil)
	other.name = "other"
	g := other.on(store)
	expect(t, "", runtime.ErrThreadExists, runtime.ErrWrongGraph)(g.Run(ctx, "t", state{}))
	expect(t, "", runtime.ErrWrongGraph)(g.Resume(ctx, "t"))
	expect(t, "", runtime.ErrWrongGraph)(g.Continue(ctx, "t", nil))
	wantError(t, g.Cancel(ctx, "t"), runtime.ErrWrongGraph)
	wantError(t, g.Delete(ctx, "t"), runtime.ErrWrongGraph)
	other.wantCalls(t, calls{})
}

func TestStateIsNotShared(t *testing.T) {
	f := newFlow("A").
		node("A", "B", func(_ context.Context, s *state) error { s.Seen["a"], s.Prev = 1, s.Seen; return nil }).
		node("B", "END", func(_ context.Context, s *state) error { s.Seen["b"] = 2; return nil })
	for _, store := range []checkpoint.Store{checkpoint.Discard, memory.New()} {
		initial := state{Seen: map[string]int{}}
		res := expect(t, runtime.Complete)(f.on(store).Run(t.Context(), "t", initial))
		equal(t, "the caller's map", initial.Seen, map[string]int{})
		equal(t, "an alias made in an earlier step", res.State.Prev, map[string]int{"a": 1})
	}
}

func TestFailureRollsBackAndIsSaved(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		f, ctx := abc(failing(1, errBoom)), t.Context()
		g := f.on(store)
		res, err := g.Run(ctx, "t", state{})
		expect(t, runtime.Failed, errBoom)(res, err)
		wantText(t, err, "node B")
		wantTrail(t, res, "A")
		equal(t, "next", res.Next, names("B"))

		_, err = g.Run(ctx, "t", state{})
		failure, _ := errors.AsType[*runtime.NodeError](err)
		equal(t, "saved failure", []any{failure.Thread, failure.Node, failure.Attempts, failure.Err.Error()}, []any{"t", "B", 1, "boom"})
		wantText(t, expect(t, runtime.Failed)(g.Get(ctx, "t")).Err, "boom")

		wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "A B C")
		f.wantCalls(t, calls{"A": 1, "B": 2, "C": 1})
	})
}

func TestPanicFailsTheNode(t *testing.T) {
	g := abc(func(context.Context, *state) error { panic("oh no") }).inMemory()
	res, err := g.Run(t.Context(), "t", state{})
	wantTrail(t, expect(t, runtime.Failed, runtime.ErrPanic)(res, err), "A")
	wantText(t, err, "oh no", "run_test.go")
	expect(t, runtime.Failed, runtime.ErrPanic)(g.Run(t.Context(), "t", state{}))
}

func TestEndedContextAbandons(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		for thread, returned := range map[string]error{"finished": nil, "cut short": errBoom} {
			ctx, cancel := context.WithCancel(t.Context())
			once := failing(1, returned)
			f := abc(func(ctx context.Context, s *state) error {
				cancel()
				equal(t, "recovered", runtime.Info(ctx).Recovered(), false)
				return once(ctx, s)
			})
			g := f.on(store, runtime.WithCrashRecovery(runtime.FailOnCrash))
			expect(t, runtime.Abandoned, context.Canceled)(g.Run(ctx, thread, state{}))
			expect(t, runtime.Abandoned)(g.Get(t.Context(), thread))
			wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), thread, state{})), "A B C")
			f.wantCalls(t, calls{"A": 1, "B": map[bool]int{true: 1, false: 2}[returned == nil], "C": 1})
		}
	})
}

func TestStepLimit(t *testing.T) {
	store, ctx, limit := memory.New(), t.Context(), runtime.WithLimits(runtime.Limits{MaxSteps: 5})
	expect(t, runtime.Complete)(counting(5).on(store).Run(ctx, "exact", state{}, limit))

	f := counting(8)
	expect(t, runtime.Abandoned, errPowerCut)(f.on(crashingAfter(store, 3)).Run(ctx, "t", state{}, limit))
	res := expect(t, runtime.Failed, runtime.ErrStepLimit)(f.on(store).Resume(ctx, "t"))
	equal(t, "steps, across a crash", res.State.N, 5)
	expect(t, runtime.Complete)(f.on(store).Resume(ctx, "t"))

	res = expect(t, runtime.Failed, runtime.ErrStepLimit)(counting(2000).on(store).Run(ctx, "default", state{}))
	equal(t, "steps", res.State.N, 1000)
}

func TestSizeLimit(t *testing.T) {
	ctx := t.Context()
	g := abc(func(_ context.Context, s *state) error { s.Text = strings.Repeat("x", 2000); return nil }).
		inMemory(runtime.WithLimits(runtime.Limits{MaxCheckpointBytes: 1000}))
	expect(t, "", runtime.ErrTooLarge)(g.Run(ctx, "t", state{Text: strings.Repeat("x", 1000)}))
	wantTrail(t, expect(t, runtime.Failed, runtime.ErrTooLarge)(g.Run(ctx, "t", state{})), "A")
	expect(t, runtime.Complete)(g.Resume(ctx, "t", runtime.WithLimits(runtime.Limits{MaxCheckpointBytes: 3000})))

	// Patches add up to far more than the limit, while the state stays small.
	expect(t, runtime.Complete)(counting(500).inMemory(runtime.WithLimits(runtime.Limits{MaxCheckpointBytes: 300})).Run(ctx, "t", state{}))
}

func TestUnsaveableStateFailsItsNode(t *testing.T) {
	f := abc(func(_ context.Context, s *state) error {
		cycle := map[string]any{}
		cycle["self"], s.Extra = cycle, cycle
		return nil
	})
	for _, store := range []checkpoint.Store{checkpoint.Discard, memory.New()} {
		res, err := f.on(store).Run(t.Context(), "t", state{})
		wantTrail(t, expect(t, runtime.Failed, runtime.ErrEncode)(res, err), "A")
		wantText(t, err, "node B", "Extra")
	}
}

func TestBadPickFailsItsNode(t *testing.T) {
	f := newFlow("A").pick("A", "END", func(context.Context, *state) (string, error) { return "B", nil }).node("B", "END", nil)
	wantTrail(t, expect(t, runtime.Failed, runtime.ErrNodeNotFound)(f.inMemory().Run(t.Context(), "t", state{})), "")
}

func TestFailedRouteKeepsTheResult(t *testing.T) {
	broken := true
	f := newFlow("A").node("A", "B", nil, func(n *node) {
		n.Route = spec.RouteOne(func(s *state) string {
			if broken {
				panic("no route")
			}
			return map[int]string{1: "B"}[len(s.Trail)]
		})
	}).node("B", "END", nil)
	g := f.inMemory()
	expect(t, runtime.Failed, runtime.ErrPanic)(g.Run(t.Context(), "t", state{}))
	broken = false
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "A B")
	f.wantCalls(t, calls{"A": 1, "B": 1})
}

func TestNodeContext(t *testing.T) {
	type userKey struct{}
	var seen []runtime.NodeContext
	f := newFlow("A").pick("A", "A END", func(ctx context.Context, _ *state) (string, error) {
		equal[any](t, "the caller's value", ctx.Value(userKey{}), "mine")
		switch seen = append(seen, runtime.Info(ctx)); len(seen) {
		case 1:
			return "", runtime.Retryable(errBoom)
		case 2:
			return "A", nil
		}
		return "END", nil
	})
	g := f.inMemory(runtime.WithRetry(runtime.RetryPolicy{BaseDelay: 1}))
	expect(t, runtime.Complete)(g.Run(context.WithValue(t.Context(), userKey{}, "mine"), "t", state{}))

	metas, attemptIDs := history(t, g, "t"), map[string]bool{}
	for i, want := range []struct{ attempt, checkpoint int }{{0, 0}, {1, 0}, {0, 1}} {
		info, checkpoint := seen[i], metas[want.checkpoint].ID
		equal(t, "where", []any{info.ThreadID(), info.NodeName(), info.Attempt(), info.LastCheckpointID()}, []any{"t", "A", want.attempt, checkpoint})
		equal(t, "execution id", info.ExecutionID(), uuid.NewSHA1(uuid.NameSpaceOID, []byte("t:A:"+checkpoint)).String())
		equal(t, "attempt id's version", uuid.MustParse(info.AttemptID()).Version(), 4)
		attemptIDs[info.AttemptID()] = true
	}
	equal(t, "distinct attempt ids", len(attemptIDs), 3)
	equal(t, "outside a run", runtime.Info(t.Context()).ExecutionID(), "")
}

func TestCallsThatWaitReturnTheHoldersOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		f := abc(func(context.Context, *state) error { <-release; return errBoom })
		g := f.inMemory()
		var callers sync.WaitGroup
		wait := func(call func() (result, error)) {
			callers.Go(func() {
				if res, err := call(); res.Status != runtime.Failed || err == nil {
					t.Errorf("got %s and %v, want the holder's failure", res.Status, err)
				}
			})
			synctest.Wait()
		}
		wait(func() (result, error) { return g.Run(t.Context(), "t", state{}) })
		wait(func() (result, error) { return g.Run(t.Context(), "t", state{}) })
		wait(func() (result, error) { return g.Resume(t.Context(), "t") })
		expect(t, runtime.Running)(g.Get(t.Context(), "t"))
		close(release)
		callers.Wait()
		f.wantCalls(t, calls{"A": 1, "B": 1})
	})
}

func TestStorageGrowsWithWhatChanged(t *testing.T) {
	stored := func(f *flow, initial state) (size, snapshots int) {
		store := memory.New()
		g := f.on(store)
		res := expect(t, runtime.Complete)(g.Run(t.Context(), "t", initial))
		equal(t, "what was saved", expect(t, runtime.Complete)(g.Get(t.Context(), "t")), res)
		records, err := store.Read(t.Context(), "t", 1, 1000)
		must(t, err)
		for _, r := range records {
			if size += len(r.Data); r.Snapshot {
				snapshots++
			}
		}
		return size, snapshots
	}
	chat := newFlow("Say").pick("Say", "Say END", func(_ context.Context, s *state) (string, error) {
		if s.Results = append(s.Results, strings.Repeat("m", 1000)); len(s.Results) < 200 {
			return "Say", nil
		}
		return "END", nil
	})
	if size, snapshots := stored(chat, state{}); size > 250_000 || snapshots != 1 {
		t.Errorf("200 messages of 1 KB took %d bytes, with %d snapshots", size, snapshots)
	}
	if size, _ := stored(counting(900), state{Text: strings.Repeat("x", 1<<20)}); size > 1<<20+150_000 {
		t.Errorf("900 small steps on a 1 MB state took %d bytes", size)
	}
	if _, snapshots := stored(counting(900), state{}); snapshots < 3 || snapshots > 12 {
		t.Errorf("900 small steps on a small state took %d snapshots", snapshots)
	}
}

func TestPauses(t *testing.T) {
	ctx := t.Context()
	f := newFlow("A").
		node("A", "B", nil, policy(spec.Policy{PauseBefore: true})).
		pick("B", "A END", func(_ context.Context, s *state) (string, error) {
			return map[bool]string{true: "A", false: "END"}[len(s.Trail) < 4], nil
		})
	g := f.inMemory()
	wantTrail(t, expect(t, runtime.Interrupted)(g.Run(ctx, "t", state{})), "")
	wantTrail(t, expect(t, runtime.Interrupted)(g.Run(ctx, "t", state{})), "")
	for range 2 { // the repeat does nothing
		res := expect(t, runtime.Interrupted)(g.Resume(ctx, "t", runtime.WithRequestID("r")))
		wantTrail(t, res, "A B")
		equal(t, "next", res.Next, names("A"))
	}
	wantTrail(t, expect(t, runtime.Interrupted)(g.Resume(ctx, "t", runtime.WithInterruptAfter("A", "B"))), "A B A")
	res := expect(t, runtime.Interrupted)(g.Resume(ctx, "t")) // the call's interrupts were saved
	wantTrail(t, res, "A B A B")
	expect(t, runtime.Complete)(g.Resume(ctx, "t"))
}

func TestPassedPauseStaysPassed(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	f := abc(failing(1, errBoom))
	g := f.on(store, runtime.WithInterruptBefore("B"))
	expect(t, runtime.Interrupted)(g.Run(ctx, "t", state{}))
	expect(t, runtime.Failed, errBoom)(g.Resume(ctx, "t"))
	expect(t, runtime.Complete)(g.Resume(ctx, "t"))
}

func TestWhatANodeAssignsFromOutsideIsCopied(t *testing.T) {
	prompt, defaults := append(make([]string, 0, 8), "be kind"), map[string]int{}
	assign := func(_ context.Context, s *state) error { s.Results, s.Seen = prompt, defaults; return nil }
	f := newFlow("A").node("A", "B", assign).node("B", "C", assign). // the second changes no value
										node("C", "END", func(_ context.Context, s *state) error {
			s.Results[0] += "!"
			s.Results, s.Seen["n"] = append(s.Results, "mine"), 1
			return nil
		})
	for _, store := range []checkpoint.Store{checkpoint.Discard, memory.New()} {
		equal(t, "results", expect(t, runtime.Complete)(f.on(store).Run(t.Context(), "t", state{})).State.Results, []string{"be kind!", "mine"})
		equal(t, "the originals", []any{prompt[:2], defaults}, []any{[]string{"be kind", ""}, map[string]int{}})
	}
}

// A context that is never cancelled stays in its parent, which under Serve lives as long as the process.
func TestRunLeavesNothingInItsCallersContext(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var given context.Context
		g := add(newFlow("A Other").node("Other", "END", asking("ok")), "A", "END", func(ctx context.Context, _ *state) error {
			given = ctx //nolint:fatcontext // it is only looked at
			return nil
		}).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem()))
		wantError(t, given.Err(), context.Canceled)
	}, "branch") // which would run after the question
}
