package runtime_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// carrier returns work that calls inner under whatever key holds when it runs.
func carrier(key *string, inner *graph) work {
	return func(ctx context.Context, s *state) error { return callingUnder(*key, inner)(ctx, s) }
}

// rekey changes what carrier calls, as an update of its state would, and resumes the thread.
func rekey(t *testing.T, g *graph, key *string, to string) result {
	t.Helper()
	*key = to
	edited(t, g, func(s *state) { s.Topic = to })
	return expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
}

func TestSignalReachesTheSubgraphThatIsStillCalled(t *testing.T) {
	for depth := range 3 {
		t.Run(fmt.Sprint("depth ", depth), func(t *testing.T) {
			inEachRootKind(t, func(t *testing.T, add workKind) {
				key, inner := "ups", subgraph("Wait", awaitingPayment(runtime.Within(time.Hour)))
				for range depth {
					inner = subgraph("Pass", callingUnder("on", inner))
				}
				g := add(newFlow("Ship"), "Ship", "END", carrier(&key, inner)).inMemory()
				expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem()))
				time.Sleep(time.Minute)
				equal(t, "the deadline", time.Until(rekey(t, g, &key, "dhl").WakeAt), time.Hour)

				serve(t, g)
				must(t, g.Signal(t.Context(), "t", "paid", amount{}))
				settled(t, g, runtime.Complete)
			})
		})
	}
}

func TestWhatIsNoLongerCalledWaitsForNothing(t *testing.T) {
	// Under the key "ups" it waits in every way, and under any other for one answer.
	waits := newFlow("Ask Await Sleep").node("Ask", "END", asking("old")).
		node("Await", "END", awaitingPayment(runtime.Within(time.Hour))).node("Sleep", "END", sleeping(time.Minute))
	inEachRootKind(t, func(t *testing.T, add workKind) {
		key, old := "ups", waits.on(checkpoint.Discard)
		g := add(newFlow("Ship"), "Ship", "Then", func(ctx context.Context, s *state) error {
			if key == "ups" {
				return callingUnder(key, old)(ctx, s)
			}
			return asking("new")(ctx, s)
		}).node("Then", "END", awaitingPayment()).inMemory()
		withdrawn := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]

		res := rekey(t, g, &key, "none")
		equal(t, "questions, and whether it has a deadline", []any{len(res.Questions), res.WakeAt.IsZero()}, []any{1, true})
		_, err := g.ResumeWithInput(t.Context(), "t", withdrawn.ID, approval{})
		wantError(t, err, runtime.ErrNotAsked)
		must(t, g.Signal(t.Context(), "t", "paid", amount{}))
		expect(t, runtime.Yielded)(g.Get(t.Context(), "t"))
		expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, res, "new").ID, approval{}))
	})
}

func TestSubgraphThatIsCalledAgainGoesOnFromItsSavedSteps(t *testing.T) {
	inEachRootKind(t, func(t *testing.T, add workKind) {
		key, inner := "ups", newFlow("Label").node("Label", "Wait", nil).node("Wait", "END", awaitingPayment())
		g := add(newFlow("Ship"), "Ship", "END", carrier(&key, inner.on(checkpoint.Discard))).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem()))
		rekey(t, g, &key, "dhl")
		rekey(t, g, &key, "ups")
		must(t, g.Signal(t.Context(), "t", "paid", amount{}))
		expect(t, runtime.Complete)(g.Wake(t.Context(), "t"))
		equal(t, "labels", inner.calls["Label"], 2)
	})
}

func TestSubgraphsOwnCallIsWithdrawnWhenItChangesItsMind(t *testing.T) {
	key, inner := "ups", subgraph("Wait", awaitingPayment())
	g := asSubgraph(newFlow("Ship"), "Ship", "END", func(ctx context.Context, s *state) error {
		_ = asking("carrier")(ctx, s) // the call begins either way
		return carrier(&key, inner)(ctx, s)
	}).inMemory()
	q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{})).Questions[0]
	key = "dhl"
	expect(t, runtime.Yielded)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
	must(t, g.Signal(t.Context(), "t", "paid", amount{}))
	expect(t, runtime.Complete)(g.Wake(t.Context(), "t"))
}

func TestChildThatIsNoLongerCalledTakesNoSignal(t *testing.T) {
	g := newFlow("Ship").node("Ship", "END", func(ctx context.Context, s *state) error {
		return spec.CallChild(ctx, "Wait", s.Topic, s, nil)
	}).node("Wait", "", awaitingPayment(), child).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{Topic: "ups"}))
	rekey(t, g, new(string), "dhl")
	must(t, g.Signal(t.Context(), "t", "paid", amount{Cents: 5}))
	wantTrail(t, expect(t, runtime.Complete)(g.Wake(t.Context(), "t")), "Ship Wait 5")
}

// sideBySide returns work that calls a subgraph for each key under errgroup.WithContext.
// Each gets ready, asks under its key, works while its context lasts, and is counted in done.
func sideBySide(done *tally, keys ...string) work {
	return func(ctx context.Context, _ *state) error {
		group, ctx := errgroup.WithContext(ctx)
		for i, key := range keys {
			job := newFlow("Ready").node("Ready", "Ask", after(time.Duration(i)*time.Second, nil)).
				node("Ask", "Work", asking(key)).node("Work", "END", after(time.Second, done.of(nil)))
			group.Go(func() error { return callingUnder(key, job.on(checkpoint.Discard))(ctx, &state{}) })
		}
		return group.Wait()
	}
}

func TestCallsUnderAnErrgroupAllAskAndEachGoesOn(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var done tally
		g := add(newFlow("All"), "All", "END", sideBySide(&done, "a", "b", "c")).inMemory()
		asked := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem()))
		equal(t, "questions", len(asked.Questions), 3)
		for i, key := range names("b a") {
			res := expect(t, runtime.Yielded)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, asked, key).ID, approval{}))
			equal(t, "finished jobs, and open questions", []int{done.count(), len(res.Questions)}, []int{i + 1, 2 - i})
		}
		expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, asked, "c").ID, approval{}))
		equal(t, "finished jobs", done.count(), 3)
	})
}

func TestCallsUnderAnErrgroupSurviveACrash(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		var done tally
		g := newFlow("All").node("All", "END", sideBySide(&done, "a", "b")).on(store)
		asked := expect(t, runtime.Yielded)(recovering(t, g)(g.Run(t.Context(), "t", state{})))
		expect(t, runtime.Yielded)(recovering(t, g)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, asked, "a").ID, approval{})))
		equal(t, "the answered job has finished", done.count() > 0, true)
		expect(t, runtime.Complete)(recovering(t, g)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, asked, "b").ID, approval{})))
	})
}

func TestFailureUnderAnErrgroupStillStopsTheOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("Both").node("Both", "END", func(ctx context.Context, _ *state) error {
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { return callingUnder("a", subgraph("Hang", untilCancelled))(ctx, &state{}) })
			group.Go(func() error {
				return callingUnder("b", subgraph("Fail", after(time.Second, returning(errBoom))))(ctx, &state{})
			})
			return group.Wait()
		}).inMemory()
		expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", state{}))
	})
}

// refunding returns work that calls, under the state's text, a subgraph that asks and then pays the state's N.
func refunding(paid *[]int) work {
	refund := subgraph("Refund", inTurn(asking("ok"), func(_ context.Context, s *state) error {
		*paid = append(*paid, s.N)
		return nil
	}))
	return func(ctx context.Context, s *state) error {
		_, err := runtime.Call(ctx, "refund"+s.Text, refund, state{N: s.N})
		return err
	}
}

func TestCallWhoseArgumentAnUpdateChangedFailsOnce(t *testing.T) {
	for name, add := range map[string]workKind{"node": (*flow).node, "item": asItem, "child": asChild} {
		start := func(t *testing.T, paid *[]int) (*graph, runtime.Question) {
			f := add(newFlow("A"), "A", "END", refunding(paid), policy(spec.Policy{RetryAll: true})).node("Caught", "END", nil)
			f.nodes[0].Catch = "Caught"
			g, initial := f.inMemory(), oneItem()
			initial.N = 100
			return g, expect(t, runtime.Yielded)(g.Run(t.Context(), "t", initial)).Questions[0]
		}
		bubble(t, name+", then resumed", func(t *testing.T) {
			var paid []int
			g, q := start(t, &paid)
			edited(t, g, func(s *state) { s.N = 50 })
			_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 1})
			must(t, err)
			wantText(t, expect(t, runtime.Failed, runtime.ErrConflict)(g.Resume(t.Context(), "t")).Err, `"refund"`)
			equal(t, "the question", expect(t, runtime.Yielded)(g.Resume(t.Context(), "t")).Questions[0].ID, q.ID)
			expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
			equal(t, "paid", paid, []int{100})
		})
		bubble(t, name+", then answered", func(t *testing.T) {
			var paid []int
			g, q := start(t, &paid)
			edited(t, g, func(s *state) { s.N = 50 })
			expect(t, runtime.Failed, runtime.ErrConflict)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
			equal(t, "paid", paid, nil)

			edited(t, g, func(s *state) { s.Text = " anew" })
			q = expect(t, runtime.Yielded)(g.Resume(t.Context(), "t")).Questions[0]
			expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
			equal(t, "paid under a new key", paid, []int{50})
		})
		bubble(t, name+", with another field edited", func(t *testing.T) {
			var paid []int
			g, q := start(t, &paid)
			edited(t, g, func(s *state) { s.Topic = "seen" })
			expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
			equal(t, "paid", paid, []int{100})
		})
	}
}

func TestArgumentThatDiffersWithoutAnUpdateIsNoConflict(t *testing.T) {
	var paid []int
	refund, runs := refunding(&paid), 0
	g := newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error {
		runs++
		return refund(ctx, &state{N: runs})
	}).inMemory()
	q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{})).Questions[0]
	expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
	equal(t, "paid", paid, []int{1})
}
