package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/claims"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

var errDeclined = errors.New("declined")

// A checkout tries a card that is declined once, and then falls back to an invoice that awaits its payment.
type checkout struct {
	cards, invoices tally
	// twice is set if the card is tried once an invoice has been sent.
	twice bool
}

func (c *checkout) pay() work {
	declineOnce := failing(1, runtime.Fatal(fmt.Errorf("the bank says: %w", errDeclined)))
	card := subgraph("Charge", c.cards.of(func(ctx context.Context, s *state) error {
		c.twice = c.twice || c.invoices.count() > 0
		return declineOnce(ctx, s)
	}))
	invoice := newFlow("Send").node("Send", "Collect", c.invoices.of(nil)).node("Collect", "END", awaitingPayment()).on(checkpoint.Discard)
	return func(ctx context.Context, s *state) error {
		if err := callingUnder("card", card)(ctx, s); !errors.Is(err, errDeclined) {
			return err
		}
		return callingUnder("invoice", invoice)(ctx, s)
	}
}

func TestHandledFailureOfASubgraphIsSaved(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var c checkout
		g, ctx := add(newFlow("Pay"), "Pay", "END", c.pay()).inMemory(), t.Context()
		expect(t, runtime.Yielded)(g.Run(ctx, "t", oneItem()))
		edited(t, g, func(s *state) { s.Topic = "reminded" })
		expect(t, runtime.Yielded)(g.Resume(ctx, "t"))
		_, err := g.Prune(ctx, runtime.Retention{KeepLast: 1})
		must(t, err)

		serve(t, g)
		must(t, g.Signal(ctx, "t", "paid", amount{}))
		settled(t, g, runtime.Complete)
		equal(t, "cards and invoices", []int{c.cards.count(), c.invoices.count()}, []int{1, 1})
	})
}

func TestHandledFailureSurvivesACrash(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		var c checkout
		g, ctx := newFlow("Pay").node("Pay", "END", c.pay()).on(store), t.Context()
		res, err := recovering(t, g)(g.Run(ctx, "t", state{}))
		if must(t, err); res.Status == runtime.Yielded {
			must(t, g.Signal(ctx, "t", "paid", amount{Cents: 5}))
			wantTrail(t, expect(t, runtime.Complete)(recovering(t, g)(g.Wake(ctx, "t"))), "Pay Send Collect 5")
		}
		equal(t, "the card was tried after the invoice was sent", c.twice, false)
	})
}

func TestFailedCallGetsFreshAttemptsOnlyIfNothingHasBuiltOnIt(t *testing.T) {
	bubble(t, "nothing followed", func(t *testing.T) {
		var runs tally
		g := newFlow("A").node("A", "END", callingUnder("k", subgraph("Inner", runs.of(failing(1, errBoom))))).inMemory()
		expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", state{}))
		expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
		equal(t, "runs", runs.count(), 2)
	})
	bubble(t, "the caller is retried", func(t *testing.T) {
		var runs tally
		call := callingUnder("k", subgraph("Inner", runs.of(failing(1, errBoom))))
		g := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
			if call(ctx, s) != nil {
				return runtime.Retryable(errors.New("once more"))
			}
			return nil
		}).inMemory()
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
		equal(t, "runs", runs.count(), 2)
	})
	for name, failure := range map[string]error{"resumed": errBoom, "retried": runtime.Retryable(errBoom)} {
		bubble(t, "a fallback succeeded, and the caller is "+name, func(t *testing.T) {
			var c checkout
			g, ctx := newFlow("Pay").node("Pay", "END", inTurn(c.pay(), failing(1, failure))).inMemory(), t.Context()
			expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
			must(t, g.Signal(ctx, "t", "paid", amount{}))
			if _, err := g.Wake(ctx, "t"); name == "resumed" {
				wantError(t, err, errBoom)
			}
			wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "Pay Send Collect 0")
			equal(t, "cards", c.cards.count(), 1)
		})
	}
}

func TestSavedFailureIsTheSameFailure(t *testing.T) {
	inner := subgraph("Inner", returning(fmt.Errorf("charging: %w", errDeclined)))
	var seen []string
	g := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
		err := callingUnder("k", inner)(ctx, s)
		failure, _ := errors.AsType[*runtime.NodeError](err)
		seen = append(seen, fmt.Sprint(err, errors.Is(err, errDeclined), errors.Is(err, errBoom), failure != nil && failure.Node == "Inner"))
		return asking("next")(ctx, s)
	}).inMemory()
	q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{})).Questions[0]
	expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
	equal(t, "the failure after the wait", seen, []string{seen[0], seen[0]})
	equal(t, "it matches as it should", strings.HasSuffix(seen[0], "true false true"), true)
}

func TestOnlyResumeRetriesAFailure(t *testing.T) {
	for name, policy := range map[string]runtime.WaveFailure{"fail fast": runtime.FailFast, "continue": runtime.ContinueOnError} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				var runs tally
				f := newFlow("Fail Ask Await Sleep").node("Ask", "END", asking("ok")).
					node("Await", "END", awaitingPayment()).node("Sleep", "END", sleeping(time.Hour))
				add(f, "Fail", "END", after(time.Second, runs.of(failing(1, runtime.Fatal(errBoom)))))
				g, ctx := f.inMemory(runtime.WithWaveFailure(policy)), t.Context()
				q := expect(t, runtime.Failed, errBoom)(g.Run(ctx, "t", oneItem())).Questions[0]

				res, err := g.ResumeWithInput(ctx, "t", q.ID, approval{Note: "yes"})
				wantText(t, err, "boom")
				equal(t, "status", res.Status, runtime.Failed)
				equal(t, "the answered node has finished", strings.Contains(fmt.Sprint(res.Next), "Ask"), false)

				serve(t, g, new(logText).option())
				must(t, g.Signal(ctx, "t", "paid", amount{}))
				time.Sleep(2 * time.Hour)
				_, err = g.Run(ctx, "t", oneItem())
				wantText(t, err, "boom")
				wantText(t, settled(t, g, runtime.Failed).Err, "boom")
				equal(t, "runs before Resume", runs.count(), 1)

				expect(t, runtime.Complete)(g.Resume(ctx, "t"))
				equal(t, "runs", runs.count(), 2)
				equal(t, "runs of the answered node", f.calls["Ask"], 2)
			}, "branch") // which would run after the others
		})
	}
}

func TestAnswerToOneItemRetriesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlow("Each").each("Each", "END", false, 0, func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
			if it.ID == "ask" {
				return it.ID, asking("ok")(ctx, &state{})
			}
			return "", after(time.Second, returning(errBoom))(ctx, nil)
		})
		g := f.inMemory()
		q := expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", state{Items: itemsNamed("ask fail")})).Questions[0]
		res, err := g.ResumeWithInput(t.Context(), "t", q.ID, approval{})
		wantText(t, err, "boom")
		equal(t, "status", res.Status, runtime.Failed)
		f.wantCalls(t, calls{"ask": 2, "fail": 1})
	})
}

func TestCrashRetriesNoFailure(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		var runs tally
		saved := 0 // how often Fail had run when its sibling began its last step
		slow := newFlow("One").node("One", "Two", after(2*time.Second, nil)).node("Two", "END", func(context.Context, *state) error {
			saved = runs.count()
			return nil
		}).on(checkpoint.Discard)
		g := newFlow("Fail Slow").node("Fail", "END", after(time.Second, runs.of(returning(errBoom)))).
			node("Slow", "END", callingUnder("k", slow)).on(store, runtime.WithWaveFailure(runtime.ContinueOnError))
		res, err := recovering(t, g)(g.Run(t.Context(), "t", state{}))
		wantText(t, err, "boom")
		equal(t, "status", res.Status, runtime.Failed)
		equal(t, "runs", runs.count(), saved)
	})
}

// polling returns work that polls each minute, 48 times. fails says which of its calls fail.
func polling(fails func(call int) bool) work {
	var runs tally
	return runs.of(func(ctx context.Context, _ *state) error {
		if fails(runs.count()) {
			return runtime.Retryable(errBoom)
		}
		for range 48 {
			if err := runtime.Sleep(ctx, "poll", time.Minute); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestNewWaitStartsTheCountOfAttemptsAfresh(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		g := add(newFlow("Poll"), "Poll", "END", polling(func(call int) bool { return call%7 >= 5 })).inMemory()
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", oneItem(), runtime.Detach()))
		serve(t, g)
		time.Sleep(time.Hour)
		settled(t, g, runtime.Complete)
	})
}

func TestFailuresInARowStillEndAPoll(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		g := add(newFlow("Poll"), "Poll", "END", polling(func(call int) bool { return call >= 5 && call < 8 })).inMemory()
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", oneItem(), runtime.Detach()))
		serve(t, g, new(logText).option())
		time.Sleep(time.Hour)
		wantText(t, settled(t, g, runtime.Failed).Err, "3 attempts", "boom")
	})
}

func TestWaitThatIsOverDoesNotStartTheCountAfresh(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var failures tally
		g := add(newFlow("A"), "A", "END", inTurn(asking("ok"), failures.of(returning(runtime.Retryable(errBoom))))).inMemory()
		q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
		expect(t, runtime.Failed, errBoom)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
		equal(t, "failures", failures.count(), 3)
	})
}

func TestNodesErrorOutlivesAFailedCommit(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		broken := false
		store := faultyStore{memory.New(), func(_ checkpoint.Commit, apply func() error) error {
			if broken {
				return errPowerCut
			}
			return apply()
		}}
		_, err := add(newFlow("A"), "A", "END", func(context.Context, *state) error {
			broken = true
			return errBoom
		}).on(store).Run(t.Context(), "t", oneItem())
		wantError(t, err, errBoom, runtime.ErrCheckpoint, errPowerCut)
	})
}

func TestNodesErrorOutlivesAFailedRollback(t *testing.T) {
	t.Cleanup(func() { claims.Shattered.Store(false) })
	g := assessing(memory.New(), claimNode{Name: "A", Next: names("END"), Run: func(_ context.Context, c *claim) error {
		c.Seal.Text = "changed"
		claims.Shattered.Store(true)
		return errBoom
	}})
	wantError(t, errorOf(g.Run(t.Context(), "t", claim{Seal: claims.Seal{Text: "first"}})), errBoom)
}

func TestNodeErrorSaysOnlyWhatHappened(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		f := add(newFlow("A"), "A", "END", returning(errBoom))
		g := f.inMemory()
		_, live := g.Run(t.Context(), "t", oneItem())
		for _, err := range []error{live, settled(t, g, runtime.Failed).Err} {
			if wantText(t, err, "A", "boom"); strings.Contains(strings.ToLower(err.Error()), "retr") {
				t.Errorf("it gives advice: %v", err)
			}
		}
	})
}

func within(limit time.Duration, do work) work {
	return func(ctx context.Context, s *state) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return do(ctx, s)
	}
}

func TestCallThatItsCallerGivesUpOnStaysFailed(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var cards tally
		card := within(time.Minute, callingUnder("card", subgraph("Charge", cards.of(untilCancelled))))
		g := add(newFlow("Pay"), "Pay", "END", func(ctx context.Context, s *state) error {
			if err := card(ctx, s); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			return callingUnder("invoice", subgraph("Collect", awaitingPayment()))(ctx, s)
		}).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem()))
		must(t, g.Signal(t.Context(), "t", "paid", amount{}))
		expect(t, runtime.Complete)(g.Wake(t.Context(), "t"))
		equal(t, "cards", cards.count(), 1)
	})
}

func TestTimeoutThatCutsOffACallIsAFailureThoughAnotherWaits(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var first, second tally
		slow := newFlow("First").node("First", "Second", first.of(after(7*time.Second, returning(nil)))).
			node("Second", "END", second.of(func(ctx context.Context, s *state) error {
				if second.count() == 1 {
					return untilCancelled(ctx, s)
				}
				return nil
			})).on(checkpoint.Discard)
		g := add(newFlow("A"), "A", "END", inTurn(func(ctx context.Context, s *state) error {
			return errors.Join(callingUnder("ask", subgraph("Ask", asking("ok")))(ctx, s), callingUnder("slow", slow)(ctx, s))
		}), policy(spec.Policy{Timeout: 10 * time.Second})).inMemory()
		expect(t, runtime.Failed, context.DeadlineExceeded)(g.Run(t.Context(), "t", oneItem()))
		expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
		equal(t, "runs", []int{first.count(), second.count()}, []int{1, 2})
	})
}

func TestAttemptKeepsItsNumberAcrossAWait(t *testing.T) {
	inEachSavedKind(t, func(t *testing.T, add workKind) {
		g, ctx := add(newFlow("A"), "A", "END", func(ctx context.Context, s *state) error {
			if runtime.Info(ctx).Attempt() == 2 {
				return asking("go on")(ctx, s)
			}
			return runtime.Retryable(errBoom)
		}).inMemory(), t.Context()
		q := expect(t, runtime.Yielded)(g.Run(ctx, "t", oneItem())).Questions[0]
		_, err := g.Prune(ctx, runtime.Retention{KeepLast: 1})
		must(t, err)
		res := expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, approval{}))
		equal(t, "answers set aside", len(res.SetAside), 0)
	})
}

func TestFailureThatResumeKeepsSaysSo(t *testing.T) {
	charge, undo := callingUnder("charge", subgraph("Charge", failing(1, errDeclined))), callingUnder("undo", subgraph("Undo", nil))
	g := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
		return errors.Join(charge(ctx, s), undo(ctx, s))
	}).inMemory()
	wantText(t, errorOf(g.Run(t.Context(), "t", state{})), "declined", "Resume keeps it")
	wantText(t, errorOf(g.Resume(t.Context(), "t")), "declined", "Resume keeps it")
}

func TestCallHeedsWhatComesWhileItsWaitIsSaved(t *testing.T) {
	test := func(t *testing.T, meanwhile func(*graph) error, status runtime.Status, trail string) {
		var g *graph
		var awaits tally
		store := faultyStore{memory.New(), func(_ checkpoint.Commit, apply func() error) error {
			if awaits.n.CompareAndSwap(1, 2) {
				must(t, meanwhile(g))
			}
			return apply()
		}}
		inner := newFlow("Await").node("Await", "Then", awaits.of(awaitingPayment())).node("Then", "END", nil).on(checkpoint.Discard)
		g = newFlow("A").node("A", "END", callingUnder("k", inner)).on(store)
		wantTrail(t, expect(t, status)(g.Run(t.Context(), "t", state{})), trail)
	}
	bubble(t, "a signal", func(t *testing.T) {
		test(t, func(g *graph) error { return g.Signal(t.Context(), "t", "paid", amount{}) }, runtime.Complete, "A Await 0 Then")
	})
	bubble(t, "a cancel", func(t *testing.T) {
		test(t, func(g *graph) error {
			go func() { must(t, g.Cancel(t.Context(), "t")) }()
			synctest.Wait()
			return nil
		}, runtime.Cancelled, "")
	})
}
