package runtime_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// reviewing routes from Review to Publish if the text is approved, and otherwise to Revise.
func reviewing(start string, publish work) *flow {
	return newFlow(start).node("Review", "Publish Revise", nil, func(n *node) {
		n.Route = spec.RouteOne(func(s *state) string {
			if s.Text == "approved" {
				return "Publish"
			}
			return "Revise"
		})
	}).node("Publish", "END", publish).node("Revise", "END", nil)
}

func withdrawApproval(s *state) { s.Text = "rejected" }

func TestUpdateDecidesARouteAgain(t *testing.T) {
	for name, pause := range map[string]runtime.Option{
		"after its node": runtime.WithInterruptAfter("Review"), "before its target": runtime.WithInterruptBefore("Publish"),
	} {
		t.Run(name, func(t *testing.T) {
			f := reviewing("Review", nil)
			g, ctx := f.inMemory(pause), t.Context()
			expect(t, runtime.Interrupted)(g.Run(ctx, "t", state{Text: "approved"}))
			for _, text := range names("rejected approved rejected") {
				_, err := g.Prune(ctx, runtime.Retention{KeepLast: 1})
				must(t, err)
				edited(t, g, func(s *state) { s.Text = text })
				want := map[string]string{"approved": "Publish", "rejected": "Revise"}[text]
				equal(t, "next", expect(t, runtime.Interrupted)(g.Get(ctx, "t")).Next, names(want))
			}
			wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "Review Revise")
			f.wantCalls(t, calls{"Review": 1, "Revise": 1})
		})
	}
}

func TestUpdateDecidesAForksRouteAgain(t *testing.T) {
	g, ctx := reviewing("Review", nil).inMemory(), t.Context()
	expect(t, runtime.Complete)(g.Run(ctx, "original", state{Text: "approved"}))
	must(t, g.Fork(ctx, "original", history(t, g, "original")[1].ID, "t"))
	edited(t, g, withdrawApproval)
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "Review Revise")
}

func TestUpdateDecidesADrainedThreadsRouteAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		drain := make(chan struct{})
		g := reviewing("Review Drain", nil).node("Drain", "END", after(time.Second, func(context.Context, *state) error {
			close(drain)
			return nil
		})).inMemory()
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{Text: "approved"}, runtime.WithDrain(drain)))
		edited(t, g, withdrawApproval)
		wantTrail(t, expect(t, runtime.Complete)(g.Wake(t.Context(), "t")), "Review Drain Revise")
	})
}

func TestRouteThatIsDecidedAgainKeepsTheOtherDueNodes(t *testing.T) {
	g := reviewing("Review Aside Choose", nil).node("Aside", "Fixed", nil).
		pick("Choose", "Picked Revise", func(_ context.Context, s *state) (string, error) {
			if s.Text == "approved" {
				return "Picked", nil
			}
			return "", nil
		}).node("Fixed", "END", nil).node("Picked", "END", nil).inMemory(runtime.WithInterruptAfter("Review"))
	expect(t, runtime.Interrupted)(g.Run(t.Context(), "t", state{Text: "approved"}))
	edited(t, g, withdrawApproval)
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "Review Aside Choose Revise Fixed Picked")
}

func TestRouteStandsOnceItsTargetHasStarted(t *testing.T) {
	for status, publish := range map[runtime.Status]work{runtime.Yielded: awaitingPayment(), runtime.Failed: failing(1, errBoom)} {
		f := reviewing("Review", publish)
		g, ctx := f.inMemory(), t.Context()
		res, _ := g.Run(ctx, "t", state{Text: "approved"})
		equal(t, "status", res.Status, status)
		edited(t, g, withdrawApproval)
		must(t, g.Signal(ctx, "t", "paid", amount{}))
		expect(t, runtime.Complete)(g.Resume(ctx, "t"))
		f.wantCalls(t, calls{"Review": 1, "Publish": 2})
	}
}

func TestUpdateChangesHowLongAWaitLasts(t *testing.T) {
	for name, wait := range map[string]func(time.Duration) work{
		"sleep":    sleeping,
		"question": func(d time.Duration) work { return asking("ok", runtime.Within(d)) },
		"signal":   func(d time.Duration) work { return awaitingPayment(runtime.Within(d)) },
	} {
		for change, minutes := range map[string]time.Duration{"longer": 30, "shorter": 3, "over already": 1} {
			t.Run(name+", "+change, func(t *testing.T) {
				inEachRootKind(t, func(t *testing.T, add workKind) {
					length, began, ended := 7*time.Minute, time.Now(), time.Time{}
					g := add(newFlow("Wait"), "Wait", "Charge", func(ctx context.Context, s *state) error {
						_ = wait(length)(ctx, s) // it is suspended whatever it returns
						return nil
					}).node("Charge", "END", func(context.Context, *state) error {
						ended = time.Now()
						return nil
					}).inMemory()
					asked := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions

					time.Sleep(2 * time.Minute)
					length = minutes * time.Minute
					edited(t, g, func(s *state) { s.N = int(minutes) })
					serve(t, g)
					if minutes > 2 {
						res := settled(t, g, runtime.Yielded)
						equal(t, "the deadline", res.WakeAt.Sub(began), length)
						for i, q := range res.Questions {
							equal(t, "the question", []any{q.ID, q.ExpiresAt.Sub(began)}, []any{asked[i].ID, length})
						}
					}
					time.Sleep(40 * time.Minute)
					settled(t, g, runtime.Complete)
					equal(t, "how long it waited", ended.Sub(began).Round(time.Second), max(length, 2*time.Minute))
				})
			})
		}
	}
}

func TestExtendedSleepDoesNotEndAtItsOldTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		g := newFlow("Wait").node("Wait", "END", func(ctx context.Context, s *state) error {
			return sleeping(time.Duration(s.N)*time.Minute)(ctx, s)
		}).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{N: 7}))
		edited(t, g, func(s *state) { s.N = 30 })
		time.Sleep(8 * time.Minute)
		equal(t, "the deadline", expect(t, runtime.Yielded)(g.Wake(t.Context(), "t")).WakeAt.Sub(began), 30*time.Minute)
	})
}

func TestWaitKeepsItsLengthWithoutAnUpdate(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		began, length := time.Now(), time.Hour
		g := add(newFlow("Wait"), "Wait", "END", func(ctx context.Context, s *state) error {
			_ = asking("ok")(ctx, s) // the sleep begins either way
			return sleeping(length)(ctx, s)
		}).inMemory()
		q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
		length = time.Minute // as time.Until would give
		res := expect(t, runtime.Yielded)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
		equal(t, "the deadline", res.WakeAt.Sub(began), time.Hour)
	})
}
