package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// paying returns a flow whose one node does what plan makes of it. It has the steps Pay and Spare.
func paying(plan func(f *flow) work, changes ...func(*node)) *flow {
	f := newFlow("A").step("Pay", changes...).step("Spare")
	return f.node("A", "END", plan(f))
}

// underErrgroup returns work that does all under errgroup, each on a state of its own.
func underErrgroup(all ...work) work {
	return func(ctx context.Context, s *state) error {
		group, ctx := errgroup.WithContext(ctx)
		own := make([]state, len(all))
		for i, do := range all {
			own[i].Text = s.Text
			group.Go(func() error { return do(ctx, &own[i]) })
		}
		err := group.Wait()
		for _, o := range own {
			s.Trail = append(s.Trail, o.Trail...)
		}
		return err
	}
}

// fallingBack returns work that does second after any error of first.
func fallingBack(first, second work) work {
	return func(ctx context.Context, s *state) error {
		if first(ctx, s) == nil {
			return nil
		}
		return second(ctx, s)
	}
}

func ignoringContext(d time.Duration) work {
	return func(context.Context, *state) error {
		time.Sleep(d)
		return nil
	}
}

// answer gives thread "t" the answer "yes" to its question under key.
func answer(t *testing.T, g *graph, key string) (result, error) {
	t.Helper()
	res, err := g.Get(t.Context(), "t")
	must(t, err)
	return g.ResumeWithInput(t.Context(), "t", questionUnder(t, res, key).ID, approval{Note: "yes"})
}

func TestSavedStepNeverRunsAgain(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		f := newFlow("A").step("Pay")
		runs, returned := map[string]int{}, map[string]bool{}
		g := f.node("A", "END", func(ctx context.Context, s *state) error {
			for _, key := range names("a b a") {
				id, err := f.call(ctx, "Pay", key, "", func(ctx context.Context, _ string) (string, error) {
					id := runtime.Info(ctx).ExecutionID()
					equal(t, "its caller has had its result", returned[id], false)
					runs[id]++
					return id, nil
				})
				if err == nil && key == "b" {
					returned[id], err = true, asking("ok")(ctx, s)
				}
				if err != nil {
					return err
				}
				returned[id] = true
			}
			return nil
		}).on(store)
		expect(t, runtime.Yielded)(recovering(t, g)(g.Run(t.Context(), "t", state{})))
		expect(t, runtime.Complete)(recovering(t, g)(answer(t, g, "ok")))
		equal(t, "execution ids", len(runs), 3)
		equal(t, "at most the step in hand runs again", f.calls["Pay/a"]+f.calls["Pay/b"] <= 4, true)
	})
}

func TestCallerIsGivenNoFailureThatWasNotSaved(t *testing.T) {
	for _, kind := range names("step subgraph") {
		t.Run(kind, func(t *testing.T) {
			withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
				f, given := newFlow("A").step("Pay"), false
				decline := func(context.Context, *state) error {
					equal(t, "its caller has had its failure", given, false)
					return errDeclined
				}
				call := f.calling("Pay", "k", decline)
				if kind == "subgraph" {
					call = func(ctx context.Context, _ *state) error {
						_, err := runtime.Call(ctx, "k", newFlow("B").node("B", "END", decline).on(store), state{})
						return err
					}
				}
				g := f.node("A", "END", func(ctx context.Context, s *state) error {
					err := call(ctx, s)
					if !errors.Is(err, errDeclined) {
						return err
					}
					given = true
					return nil
				}).on(store)
				expect(t, runtime.Complete)(recovering(t, g)(g.Run(t.Context(), "t", state{})))
			})
		})
	}
}

func TestStepIsKeptAcrossItsCallersRetry(t *testing.T) {
	for name, store := range map[string]checkpoint.Store{"memory": memory.New(), "discard": checkpoint.Discard} {
		f := paying(func(f *flow) work { return inTurn(f.calling("Pay", "k", nil), limited(time.Millisecond)) })
		wantTrail(t, expect(t, runtime.Complete)(f.on(store).Run(t.Context(), name, state{Text: "!"})), "A k!")
		f.wantCalls(t, calls{"A": 2, "Pay/k": 1})
	}
}

func TestStepsFailureHasOneFormBothTimes(t *testing.T) {
	var seen []string
	f := paying(func(f *flow) work {
		return func(ctx context.Context, s *state) error {
			err := f.calling("Pay", "k", returning(fmt.Errorf("charging: %w: %w", errDeclined, &time.ParseError{})))(ctx, s)
			_, typed := errors.AsType[*time.ParseError](err)
			failure, _ := errors.AsType[*runtime.NodeError](err)
			seen = append(seen, fmt.Sprint(err, errors.Is(err, errDeclined), errors.Is(err, errBoom), typed, failure.Node))
			return asking("ok")(ctx, s)
		}
	})
	g := f.inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	expect(t, runtime.Complete)(answer(t, g, "ok"))
	equal(t, "after the wait", seen[1], seen[0])
	equal(t, seen[0], strings.Contains(seen[0], `step Pay("k") failed: charging`) && strings.HasSuffix(seen[0], "true false falsePay"), true)
	f.wantCalls(t, calls{"A": 2, "Pay/k": 1})
}

func TestFailedStepIsTriedAgainUnlessAnotherTookItsPlace(t *testing.T) {
	for name, c := range map[string]struct {
		fallback work
		trail    string
		pays     int
	}{
		"the fallback succeeded": {returning(nil), "A spare", 1},
		"the fallback failed":    {returning(errDeclined), "A main", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := paying(func(f *flow) work {
				return inTurn(orElse(f.calling("Pay", "main", failing(1, errBoom)), f.calling("Spare", "spare", c.fallback)), failing(2-c.pays, errBoom))
			})
			g := f.inMemory()
			wantText(t, errorOf(g.Run(t.Context(), "t", state{})), "failed")
			wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), c.trail)
			f.wantCalls(t, calls{"A": 2, "Pay/main": c.pays, "Spare/spare": 1})
		})
	}
}

func TestStepThatItsCallerGivesUpOnHasFailed(t *testing.T) {
	for name, slow := range map[string]work{"running": untilCancelled, "pausing": limited(time.Hour)} {
		bubble(t, name, func(t *testing.T) {
			f := paying(func(f *flow) work {
				return inTurn(fallingBack(within(time.Second, f.calling("Pay", "main", slow)), f.calling("Spare", "spare", nil)), asking("ok"))
			})
			g := f.inMemory()
			equal(t, "retries", len(expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{})).Retries), 0)
			wantTrail(t, expect(t, runtime.Complete)(answer(t, g, "ok")), "A spare yes")
			f.wantCalls(t, calls{"A": 2, "Pay/main": 1, "Spare/spare": 1})
		})
	}
}

func TestOneStepsWaitStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := paying(func(f *flow) work {
			return underErrgroup(f.calling("Pay", "a", asking("a")), f.calling("Pay", "b", asking("b")),
				f.calling("Pay", "slow", after(time.Minute, nil)), inTurn(ignoringContext(time.Second), f.calling("Pay", "late", nil)))
		})
		g := f.inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		expect(t, runtime.Yielded)(answer(t, g, "b"))
		f.wantCalls(t, calls{"A": 2, "Pay/a": 1, "Pay/b": 2, "Pay/slow": 1, "Pay/late": 1})
		wantTrail(t, expect(t, runtime.Complete)(answer(t, g, "a")), "A a b slow late")
	})
}

func TestTwoStepsAtOnceWithOneKeyConflict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlow("A").step("Pay").step("Spare")
		slow := func(name string) work { return f.calling(name, "k", after(time.Second, nil)) }
		g := f.node("A", "END", inTurn(underErrgroup(slow("Pay"), slow("Spare")), underErrgroup(slow("Pay"), after(time.Millisecond, slow("Pay")))), policy(spec.Policy{RetryAll: true})).inMemory()
		wantText(t, expect(t, runtime.Failed, runtime.ErrConflict)(g.Run(t.Context(), "t", state{})).Err, "Pay twice at once", `"k"`)
		f.wantCalls(t, calls{"A": 1, "Pay/k": 2, "Spare/k": 1})
	})
}

func TestUpdateThatChangesAFinishedStepsArgumentFailsOnce(t *testing.T) {
	f := paying(func(f *flow) work {
		return inTurn(f.calling("Pay", "k", nil), f.calling("Spare", "too", nil), awaitingPayment())
	})
	g, ctx := f.inMemory(), t.Context()
	expect(t, runtime.Yielded)(g.Run(ctx, "t", state{Text: "100"}))
	edited(t, g, func(s *state) { s.N++ })
	expect(t, runtime.Yielded)(g.Resume(ctx, "t"))

	edited(t, g, func(s *state) { s.Text = "50" })
	wantText(t, expect(t, runtime.Failed, runtime.ErrConflict)(g.Resume(ctx, "t")).Err, `Pay("k")`, "new key")
	expect(t, runtime.Yielded)(g.Resume(ctx, "t"))
	must(t, g.Signal(ctx, "t", "paid", amount{Cents: 7}))
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "A k100 too100 7")
	equal(t, "payments", f.calls["Pay/k"], 1)
}

func TestStepThatRunsAgainTakesAnUpdatedArgument(t *testing.T) {
	for name, first := range map[string]work{"failed": failing(1, errBoom), "waiting": asking("ok")} {
		t.Run(name, func(t *testing.T) {
			g := paying(func(f *flow) work { return inTurn(f.calling("Pay", "k", first), asking("then")) }).inMemory()
			_, _ = g.Run(t.Context(), "t", state{Text: "100"})
			edited(t, g, func(s *state) { s.Text = "50" })
			res := expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
			equal(t, "the question", res.Questions[0].Message, "OK? 50")
			for res.Status == runtime.Yielded {
				res, _ = answer(t, g, res.Questions[0].Key)
			}
			wantTrail(t, res, "A k50 yes")
		})
	}
}

func TestStepThatItsCallerNoLongerComesToIsWithdrawn(t *testing.T) {
	g := paying(func(f *flow) work {
		return func(ctx context.Context, s *state) error { return f.calling("Pay", s.Text, asking("ok"))(ctx, s) }
	}).inMemory()
	old := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{Text: "a"})).Questions[0]
	for _, text := range names("b a") {
		edited(t, g, func(s *state) { s.Text = text })
		res := expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
		equal(t, "questions", []any{len(res.Questions), res.Questions[0].Message}, []any{1, "OK? " + text})
		wantError(t, errorOf(g.ResumeWithInput(t.Context(), "t", old.ID, approval{})), runtime.ErrNotAsked)
	}
	wantTrail(t, expect(t, runtime.Complete)(answer(t, g, "ok")), "A aa")
}

func TestNoStepStartsOnceTheRunIsStopping(t *testing.T) {
	drain := make(chan struct{})
	for name, c := range map[string]struct {
		stop   func(ctx context.Context, g *graph) error
		option runtime.Option
		status runtime.Status
	}{
		"a cancel": {func(ctx context.Context, g *graph) error { return g.Cancel(ctx, "t") }, nil, runtime.Cancelled},
		"a drain":  {func(context.Context, *graph) error { close(drain); return nil }, runtime.WithDrain(drain), runtime.Queued},
		"a budget": {func(ctx context.Context, _ *graph) error { return spending(2)(ctx, nil) }, runtime.WithBudget(1), runtime.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			var g *graph
			f := paying(func(f *flow) work {
				stop := func(ctx context.Context, _ *state) error { return c.stop(ctx, g) }
				return inTurn(f.calling("Pay", "a", stop), fallingBack(f.calling("Pay", "b", nil), f.calling("Spare", "spare", nil)))
			})
			g = f.inMemory()
			res, _ := g.Run(t.Context(), "t", state{}, c.option)
			equal(t, "status", res.Status, c.status)
			f.wantCalls(t, calls{"A": 1, "Pay/a": 1})
			if c.status != runtime.Cancelled {
				wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t", runtime.WithBudget(9))), "A a b")
				f.wantCalls(t, calls{"A": 2, "Pay/a": 1, "Pay/b": 1})
			}
		})
	}
}

func TestDrainEndsAStepsPauseAndLetsItsSiblingsFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := paying(func(f *flow) work {
			return underErrgroup(f.calling("Pay", "a", limited(time.Hour)), f.calling("Pay", "b", after(time.Minute, nil)))
		})
		g, drain, began := f.inMemory(), make(chan struct{}), time.Now()
		time.AfterFunc(time.Second, func() { close(drain) })
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.WithDrain(drain)))
		equal(t, "time to drain", time.Since(began), time.Minute)
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "A a b")
		equal(t, "the pause was kept", time.Since(began) >= time.Hour, true)
		f.wantCalls(t, calls{"A": 2, "Pay/a": 2, "Pay/b": 1})
	})
}

func TestStepsResultMustBeSaveable(t *testing.T) {
	unencodable := func(ctx context.Context, _ *state) error {
		return errorOf(spec.CallStep(ctx, "Pay", "k", testgraph.StateSpec().Type, func(context.Context) (state, error) { return state{Extra: t.Name}, nil }))
	}
	g := paying(func(*flow) work { return unencodable }, policy(spec.Policy{RetryAll: true})).inMemory()
	wantText(t, expect(t, runtime.Failed, runtime.ErrEncode)(g.Run(t.Context(), "t", state{})).Err, `Pay("k") failed: its result cannot be saved`, "Extra")

	f := newFlow("A").step("Pay")
	g = f.node("A", "END", func(ctx context.Context, _ *state) error {
		return errorOf(f.call(ctx, "Pay", "k", strings.Repeat("x", 2000), nil))
	}).inMemory(runtime.WithLimits(runtime.Limits{MaxCheckpointBytes: 1000}))
	expect(t, runtime.Failed, runtime.ErrTooLarge)(g.Run(t.Context(), "t", state{}))
}

func TestSavedResultThatThisCodeCannotReadIsLeftForOtherCode(t *testing.T) {
	store := memory.New()
	f := paying(func(f *flow) work { return inTurn(f.calling("Pay", "k", nil), asking("ok")) })
	expect(t, runtime.Yielded)(f.on(store).Run(t.Context(), "t", state{}))
	other := paying(func(*flow) work {
		return func(ctx context.Context, _ *state) error {
			_, _ = spec.CallStep(ctx, "Pay", "k", testgraph.StateSpec().Type, nil) // ignoring the error must not get round it
			return nil
		}
	}).on(store)
	expect(t, runtime.Abandoned, runtime.ErrDecode)(answer(t, other, "ok"))
	wantTrail(t, expect(t, runtime.Complete)(f.on(store).Resume(t.Context(), "t")), "A k yes")
	equal(t, "payments", f.calls["Pay/k"], 1)
}

func TestRenamedStepKeepsItsOutcome(t *testing.T) {
	store := memory.New()
	expect(t, runtime.Yielded)(paying(func(f *flow) work { return inTurn(f.calling("Pay", "k", nil), asking("ok")) }).on(store).Run(t.Context(), "t", state{}))
	f := newFlow("A").step("Charge", func(n *node) { n.Was = names("Pay") })
	g := f.node("A", "END", inTurn(f.calling("Charge", "k", nil), asking("ok"))).on(store)
	expect(t, runtime.Complete)(answer(t, g, "ok"))
	f.wantCalls(t, calls{"A": 1})
}

func TestStepWithASecretResultNeedsKeys(t *testing.T) {
	f := paying(func(f *flow) work { return f.calling("Pay", "k", nil) }, func(n *node) { n.Step.Secrets = []string{""} })
	store := openSQLite(t, t.TempDir()+"/threads.db")
	wantText(t, errorOf(f.on(store).Run(t.Context(), "t", state{})), "the result of Pay", "WithKeys")
	expect(t, runtime.Complete)(f.on(store, runtime.WithKeys(make([]byte, 32))).Run(t.Context(), "t", state{}))
}

func TestWhatAStepPublishedOutlivesItsCallersReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var started []string
		g := paying(func(f *flow) work {
			return inTurn(f.calling("Pay", "k", publishing("paid", 0)), publishing("asking", 0), asking("ok"))
		}).inMemory(runtime.WithObserver(func(e runtime.Event) {
			mu.Lock()
			defer mu.Unlock()
			if e.Kind == runtime.EventNodeStart {
				started = append(started, fmt.Sprint(e.Node, ",", e.Step, ",", e.Key, ",", e.ParentID != ""))
			}
		}))
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		expect(t, runtime.Complete)(answer(t, g, "ok"))
		events := streamed(t, g, "t", "")
		equal(t, "on screen", onScreen(events), "paid asking")
		equal(t, "attempts", started, names("A,false,,false Pay,true,k,true A,false,,false"))
		for _, e := range events {
			equal(t, "whether "+e.Node+" is the step", e.Step && e.Key == "k", e.Node == "Pay")
		}
	})
}

func TestUndoKnowsFinishedStepsAndReachesSubgraphsInsideSteps(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		var undone tally
		inner := undoable("Book", asking("ok"), undone.of(nil))
		f := paying(func(f *flow) work {
			return inTurn(orElse(f.calling("Pay", "main", returning(errBoom)), f.calling("Spare", "spare", nil)),
				f.calling("Pay", "outer", inTurn(f.calling("Pay", "inner", nil), callingUnder("trip", inner))))
		}).undoneBy("Undo", listingUnfinished)
		g := f.on(store)
		expect(t, runtime.Yielded)(recovering(t, g)(g.Run(t.Context(), "t", state{Text: "!"})))
		before := f.calls["Pay/main"] + f.calls["Spare/spare"] + f.calls["Pay/inner"]
		_ = g.Cancel(t.Context(), "t") // it is saved, even if settling it crashes
		wantTrail(t, expect(t, runtime.Cancelled)(recovering(t, g)(g.Resume(t.Context(), "t"))), `Undo (A:Spare/spare="!":Pay/inner="!":Pay/main?:Pay/outer?)`)
		equal(t, "the subgraph was undone", undone.count() > 0, true)
		equal(t, "runs of steps with outcomes", f.calls["Pay/main"]+f.calls["Spare/spare"]+f.calls["Pay/inner"], before)
	})
}

func TestUndoKnowsTheStepThatACrashCutOff(t *testing.T) {
	store, dead := memory.New(), false
	dying := faultyStore{store, func(_ checkpoint.Commit, apply func() error) error {
		if dead {
			return errPowerCut
		}
		return apply()
	}}
	f := paying(func(f *flow) work {
		return f.calling("Pay", "k", func(context.Context, *state) error { dead = true; return nil })
	}).undoneBy("Undo", listingUnfinished)
	wantError(t, errorOf(f.on(dying).Run(t.Context(), "t", state{})), errPowerCut)
	must(t, f.on(store).Cancel(t.Context(), "t"))
	wantTrail(t, expect(t, runtime.Cancelled)(f.on(store).Resume(t.Context(), "t")), "Undo (A:Pay/k?)")
}

func TestSiblingUnderErrgroupIsNoFallback(t *testing.T) {
	for name, c := range map[string]struct{ begins, takes time.Duration }{
		"it begins while the failure is being saved": {1500 * time.Millisecond, 0},
		"it begins before the failure cancels it":    {2500 * time.Millisecond, time.Minute},
	} {
		bubble(t, name, func(t *testing.T) {
			slow := faultyStore{memory.New(), func(_ checkpoint.Commit, apply func() error) error {
				time.Sleep(time.Second)
				return apply()
			}}
			f := paying(func(f *flow) work {
				failure := f.calling("Pay", "a", after(time.Second, failing(1, errBoom)))
				return underErrgroup(func(ctx context.Context, s *state) error {
					defer time.Sleep(10 * time.Second)
					return failure(ctx, s)
				}, inTurn(ignoringContext(c.begins), f.calling("Pay", "b", ignoringContext(c.takes))))
			})
			g := f.on(slow)
			expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", state{}))
			expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
			f.wantCalls(t, calls{"A": 2, "Pay/a": 2, "Pay/b": 1})
		})
	}
}

func TestRunsOwnDeadlineIsNoFailureOfACallUnderErrgroup(t *testing.T) {
	for range 50 { // either of two timers could fire first
		synctest.Test(t, func(t *testing.T) {
			slow := after(time.Minute, nil)
			g := paying(func(f *flow) work {
				return underErrgroup(f.calling("Pay", "a", slow), callingUnder("b", subgraph("Inner", slow)))
			}).inMemory()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			expect(t, runtime.Abandoned, context.DeadlineExceeded)(g.Run(ctx, "t", state{}))
			expect(t, runtime.Complete)(g.Wake(t.Context(), "t"))
		})
	}
}

func TestStepIsNoFallbackForHavingBeenWithdrawnWithItsSubgraph(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := paying(func(f *flow) work {
			return underErrgroup(f.calling("Pay", "b", asking("b")), f.calling("Pay", "a", after(time.Second, failing(1, errBoom))))
		}).on(checkpoint.Discard)
		g := newFlow("C").node("C", "END", func(ctx context.Context, s *state) error {
			if s.Topic == "away" {
				return asking("away")(ctx, s)
			}
			return callingUnder("k", inner)(ctx, s)
		}).inMemory()
		res := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		for _, topic := range []string{"away", ""} {
			edited(t, g, func(s *state) { s.Topic = topic })
			res, _ = g.Resume(t.Context(), "t")
		}
		for i := 0; i < 4 && res.Status != runtime.Complete; i++ {
			if slices.ContainsFunc(res.Questions, func(q runtime.Question) bool { return q.Key == "b" }) {
				res, _ = answer(t, g, "b")
			} else {
				res, _ = g.Resume(t.Context(), "t")
			}
		}
		equal(t, "status", res.Status, runtime.Complete)
	})
}

func TestSecretArgumentHasADigestOnlyInASealedThread(t *testing.T) {
	for status, keys := range map[runtime.Status]runtime.Option{runtime.Yielded: nil, runtime.Failed: runtime.WithKeys(make([]byte, 32))} {
		g := paying(func(f *flow) work { return inTurn(f.calling("Pay", "k", nil), asking("ok")) }, func(n *node) { n.Step.SecretArguments = true }).
			on(openSQLite(t, t.TempDir()+"/threads.db"), keys)
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{Text: "1234"}))
		edited(t, g, func(s *state) { s.Text = "4321" })
		res, _ := g.Resume(t.Context(), "t")
		equal(t, "status", res.Status, status)
	}
}
