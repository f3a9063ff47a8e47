package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// undoneBy gives the flow an oncancel node.
func (f *flow) undoneBy(name string, do work) *flow {
	f.onCancel = name
	return f.node(name, "END", do)
}

// listingUnfinished adds the unfinished work to the trail, with its finished calls and its steps.
func listingUnfinished(ctx context.Context, s *state) error {
	for _, u := range runtime.Info(ctx).Unfinished() {
		parts := append([]string{u.Node}, slices.Sorted(maps.Keys(u.Calls))...)
		for _, step := range u.Steps {
			parts = append(parts, step.Name+"/"+step.Key+"="+string(step.Result))
		}
		for _, step := range u.UnfinishedSteps {
			parts = append(parts, step.Name+"/"+step.Key+"?")
		}
		s.Trail = append(s.Trail, "("+strings.Join(parts, ":")+")")
	}
	return nil
}

// A diary has what was done, in order, whether or not it was saved.
type diary struct {
	mu      sync.Mutex
	entries []string
}

func (d *diary) writing(entry string) work {
	return func(context.Context, *state) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.entries = append(d.entries, entry)
		return nil
	}
}

func (d *diary) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(d.entries, " ")
}

// undoable returns a subgraph of one node, with an undo.
func undoable(name string, do, undo work) *graph {
	f := newFlow(name).node(name, "END", do).undoneBy("Undo"+name, undo)
	f.name = name
	return f.on(checkpoint.Discard)
}

func TestUndoRunsHoweverTheTurnWasCancelled(t *testing.T) {
	for name, way := range cancelWays {
		bubble(t, name, func(t *testing.T) {
			f := newFlow("A Slow").node("A", "Next", nil).node("Slow", "Next", way.unfinished).node("Next", "END", nil, join).undoneBy("Undo", listingUnfinished)
			g := f.inMemory()
			way.cancel(t, g, state{})
			if name != "running" {
				wantTrail(t, settled(t, g, runtime.Queued), "A")
				wantListed(t, g, runtime.Queued)
				wantError(t, errorOf(g.Continue(t.Context(), "t", nil)), runtime.ErrUnfinished)
				serve(t, g)
			}
			wantTrail(t, expect(t, runtime.Cancelled)(g.Wait(t.Context(), "t")), "A Undo (Slow)")
			must(t, g.Cancel(t.Context(), "t"))
			expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t"))
			f.wantCalls(t, calls{"A": 1, "Slow": 1, "Undo": 1})
		})
	}
}

func TestUndoBeginsOnceCancelledAttemptsHaveReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d diary
		stubborn := func(ctx context.Context, s *state) error {
			time.Sleep(time.Minute)
			return d.writing("charged")(ctx, s)
		}
		g := newFlow("A").node("A", "B", stubborn).node("B", "END", nil).undoneBy("Undo", inTurn(d.writing("refunded"), listingUnfinished)).inMemory()
		time.AfterFunc(time.Second, func() { must(t, g.Cancel(t.Context(), "t")) })
		wantTrail(t, expect(t, runtime.Cancelled)(g.Run(t.Context(), "t", state{})), "A Undo")
		equal(t, "order", d.String(), "charged refunded")
	})
}

func TestUnfinishedHasExecutionIDsAndFinishedCalls(t *testing.T) {
	var ids []string
	var unfinished []runtime.Unfinished
	body := func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
		if it.ID == "a" {
			return "done", nil
		}
		ids = append(ids, runtime.Info(ctx).ExecutionID())
		return "", inTurn(callingUnder("paid", subgraph("Pay", nil)), asking("ok"))(ctx, new(state))
	}
	g := newFlow("Each").each("Each", "END", true, 1, body).undoneBy("Undo", func(ctx context.Context, _ *state) error {
		unfinished = runtime.Info(ctx).Unfinished()
		return nil
	}).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{Items: itemsNamed("a b c<b")}))
	must(t, g.Cancel(t.Context(), "t"))
	equal(t, "results", expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t")).State.Results, names("done"))
	equal(t, "count", len(unfinished), 1)
	equal(t, "id", unfinished[0].ExecutionID, ids[0])
	wantText(t, errors.New(string(unfinished[0].Calls["paid"])), `"Trail":["Pay"]`)
}

func TestTurnThatNobodyTookUpHasNothingToUndo(t *testing.T) {
	f := chat().undoneBy("Undo", nil)
	g := f.inMemory()
	for _, begin := range []func() (result, error){
		func() (result, error) { return g.Run(t.Context(), "t", state{}, runtime.Detach()) },
		func() (result, error) { return g.Continue(t.Context(), "t", nil, runtime.Detach()) },
		func() (result, error) { return g.Send(t.Context(), "t", say("a"), runtime.Detach()) },
	} {
		expect(t, runtime.Queued)(begin())
		must(t, g.Cancel(t.Context(), "t"))
		expect(t, runtime.Cancelled)(g.Get(t.Context(), "t"))
	}
	f.wantCalls(t, calls{})
}

func TestOpenSubgraphsAreUndoneFirst(t *testing.T) {
	for name, way := range cancelWays {
		for kindName, add := range map[string]workKind{"node": (*flow).node, "item": asItem, "child": asChild, "subgraph": asSubgraph} {
			bubble(t, name+"/"+kindName, func(t *testing.T) {
				var d diary
				inner := undoable("Inner", inTurn(d.writing("inner"), way.unfinished), d.writing("undo-inner"))
				middle := undoable("Middle", callingUnder("i", inner), d.writing("undo-middle"))
				ended := undoable("Ended", d.writing("ended"), d.writing("undo-ended"))
				body := inTurn(callingUnder("e", ended), callingUnder("m", middle), d.writing("never"))
				g := add(newFlow("A"), "A", "END", body).undoneBy("Undo", d.writing("undo")).inMemory()
				way.cancel(t, g, oneItem())
				expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t"))
				equal(t, "order", d.String(), "ended inner undo-inner undo-middle undo")
			})
		}
	}
}

func TestSubgraphIsUndoneUnderARootWithNoUndo(t *testing.T) {
	var d diary
	sides := func(ctx context.Context, _ *state) error {
		var errs []error
		for _, key := range names("a b") {
			errs = append(errs, callingUnder(key, undoable("Sub", asking(key), d.writing("undo-"+key)))(ctx, new(state)))
		}
		return errors.Join(errs...)
	}
	f := newFlow("A Other").node("A", "Next", sides).node("Other", "Next", asking("other")).node("Next", "END", nil, join).hearing()
	g := f.inMemory()
	expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("one")))
	res := expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("two"), interrupt))
	wantTrail(t, res, "one two")
	equal(t, "undone", d.String(), "undo-a undo-b")
	f.wantCalls(t, calls{"A": 3, "Other": 2})
}

func TestUndoCanWaitAndIgnoresASecondCancel(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		f := newFlow("A").node("A", "END", asking("go")).hearing()
		f.onCancel = "Undo"
		g := add(f, "Undo", "END", asking("sure")).inMemory()
		first := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem()))
		must(t, g.Cancel(t.Context(), "t"))
		sure := questionUnder(t, expect(t, runtime.Yielded)(g.Resume(t.Context(), "t")), "sure")
		wantError(t, errorOf(g.ResumeWithInput(t.Context(), "t", first.Questions[0].ID, say("late"))), runtime.ErrNotAsked)
		must(t, g.Cancel(t.Context(), "t"))
		equal(t, "question", questionUnder(t, settled(t, g, runtime.Yielded), "sure").ID, sure.ID)
		expect(t, runtime.Cancelled)(g.ResumeWithInput(t.Context(), "t", sure.ID, say("yes")))
	})
}

func TestSubgraphsUndoCanWait(t *testing.T) {
	var d diary
	g := newFlow("A").node("A", "END", callingUnder("k", undoable("Sub", asking("go"), inTurn(asking("sure"), d.writing("inner"))))).
		undoneBy("Undo", d.writing("outer")).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	must(t, g.Cancel(t.Context(), "t"))
	res := expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
	equal(t, "questions", len(res.Questions), 1)
	expect(t, runtime.Cancelled)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, res, "sure").ID, say("yes")))
	equal(t, "order", d.String(), "inner outer")
}

func TestRunningUndoIsNotInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := chat().undoneBy("Undo", after(time.Minute, nil)).inMemory()
		serve(t, g)
		for _, text := range names("slow b c") {
			queue(t, g, text, interrupt)
			time.Sleep(10 * time.Second)
		}
		wantTrail(t, expect(t, runtime.Complete)(g.Wait(t.Context(), "t")), "slow Undo b c R")
	})
}

func TestFailedUndoIsResumedOrGivenUp(t *testing.T) {
	flows := map[string]func(undo work) *flow{
		"root": func(undo work) *flow { return newFlow("A").node("A", "END", asking("go")).undoneBy("Undo", undo) },
		"subgraph": func(undo work) *flow {
			return newFlow("A").node("A", "END", callingUnder("k", undoable("Sub", asking("go"), undo)), catch("Oops")).node("Oops", "END", nil)
		},
	}
	for name, build := range flows {
		for _, resumed := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/resumed=", resumed), func(t *testing.T) {
				var undos tally
				g := build(undos.of(failing(1, errBoom))).hearing().inMemory()
				expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
				must(t, g.Cancel(t.Context(), "t"))
				expect(t, runtime.Failed, errBoom)(g.Wake(t.Context(), "t"))
				wantTurn(t, expect(t, runtime.Failed, errBoom)(g.Send(t.Context(), "t", say("a"))), 2, 1)
				if resumed {
					wantTurn(t, expect(t, runtime.Yielded)(g.Resume(t.Context(), "t")), 2, 0)
					equal(t, "undos", undos.count(), 2)
				} else {
					must(t, g.Cancel(t.Context(), "t"))
					wantTrail(t, expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t")), "a")
					equal(t, "undos", undos.count(), 1)
				}
			})
		}
	}
}

func TestUndoThatItsCallerMissesFailsOnce(t *testing.T) {
	for keyAtResume, want := range map[string]string{"first": "inner outer", "other": "outer"} {
		var d diary
		key, inner := "first", undoable("Sub", asking("go"), d.writing("inner"))
		g := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error { return callingUnder(key, inner)(ctx, s) }).
			undoneBy("Undo", d.writing("outer")).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		must(t, g.Cancel(t.Context(), "t"))
		key = "other"
		wantText(t, expect(t, runtime.Failed, runtime.ErrConflict)(g.Resume(t.Context(), "t")).Err, `did not call "first"`)
		key = keyAtResume
		expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t"))
		equal(t, "undone", d.String(), want)
	}
}

func TestRootIsUndoneThoughASubgraphsUndoIsGivenUp(t *testing.T) {
	g := newFlow("A").node("A", "END", callingUnder("k", undoable("Sub", asking("go"), returning(errBoom)))).undoneBy("Undo", listingUnfinished).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	must(t, g.Cancel(t.Context(), "t"))
	expect(t, runtime.Failed, errBoom)(g.Resume(t.Context(), "t"))
	must(t, g.Cancel(t.Context(), "t"))
	wantTrail(t, expect(t, runtime.Cancelled)(g.Wake(t.Context(), "t")), "Undo (A)")
}

func TestCallersDeadlinesDoNotBindAnUndo(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var d diary
		inner := undoable("Sub", asking("go"), after(time.Hour, d.writing("undone")))
		g := add(newFlow("A"), "A", "END", within(time.Second, callingUnder("k", inner)), policy(spec.Policy{Timeout: time.Minute})).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem()))
		must(t, g.Cancel(t.Context(), "t"))
		expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t"))
		equal(t, "undone", d.String(), "undone")
	})
}

func TestSpentBudgetDoesNotStopAnUndo(t *testing.T) {
	inner := undoable("Sub", spending(2), spending(1))
	f := newFlow("A").node("A", "END", callingUnder("k", inner)).node("Undo", "More", spending(1)).node("More", "END", spending(1))
	f.onCancel = "Undo"
	g := f.inMemory(runtime.WithBudget(1))
	expect(t, runtime.Failed, runtime.ErrBudget)(g.Run(t.Context(), "t", state{}))
	must(t, g.Cancel(t.Context(), "t"))
	res := expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t"))
	wantTrail(t, res, "Undo More")
	equal(t, "cost", res.Usage.Cost, 5)
}

func TestUndoSurvivesACrashInAnyCommit(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		effects := map[string]string{}
		effect := func(ctx context.Context, _ *state) error {
			effects[runtime.Info(ctx).ExecutionID()] = runtime.Info(ctx).NodeName()
			return nil
		}
		g := newFlow("A").node("A", "B", nil).node("B", "END", callingUnder("k", undoable("Sub", asking("go"), effect))).
			undoneBy("Undo", inTurn(effect, listingUnfinished)).on(store)
		expect(t, runtime.Yielded)(recovering(t, g)(g.Run(t.Context(), "t", state{})))
		_ = g.Cancel(t.Context(), "t") // it is saved, even if it is not moved into the log
		wantTrail(t, expect(t, runtime.Cancelled)(recovering(t, g)(g.Resume(t.Context(), "t"))), "A Undo (B)")
		equal(t, "effects", slices.Sorted(maps.Values(effects)), names("Undo UndoSub"))
	})
}

func TestWorkThatCrashedIsUnfinished(t *testing.T) {
	store := memory.New()
	doomed, crash := crashIn(store)
	build := func(do work) *flow {
		return newFlow("A").node("A", "B", nil).node("B", "END", do).undoneBy("Undo", listingUnfinished)
	}
	wantError(t, errorOf(build(crash).on(doomed).Run(t.Context(), "t", state{})), errPowerCut)
	g := build(nil).on(store)
	must(t, g.Cancel(t.Context(), "t"))
	wantTrail(t, expect(t, runtime.Cancelled)(g.Wake(t.Context(), "t")), "A Undo (B)")
}

func TestDeployThatAddsOrRemovesAnUndo(t *testing.T) {
	plain := func() *flow { return newFlow("A").node("A", "END", asking("go")) }
	t.Run("removes", func(t *testing.T) {
		store := memory.New()
		g := plain().undoneBy("Undo", nil).on(store)
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		must(t, plain().on(store).Cancel(t.Context(), "t"))
		expect(t, runtime.Queued, runtime.ErrNodeNotFound)(plain().on(store).Wake(t.Context(), "t"))
		wantTrail(t, expect(t, runtime.Cancelled)(g.Wake(t.Context(), "t")), "Undo")
	})
	t.Run("adds", func(t *testing.T) {
		store := memory.New()
		expect(t, runtime.Yielded)(plain().on(store).Run(t.Context(), "t", state{}))
		g := plain().undoneBy("Undo", listingUnfinished).on(store)
		must(t, g.Cancel(t.Context(), "t"))
		expect(t, runtime.Queued, runtime.ErrNodeNotFound)(plain().on(store).Wake(t.Context(), "t"))
		wantTrail(t, expect(t, runtime.Cancelled)(g.Wake(t.Context(), "t")), "Undo (A)")
	})
}

// orElse returns work that does first, and second if that fails.
func orElse(first, second work) work {
	return func(ctx context.Context, s *state) error {
		err := first(ctx, s)
		if errors.Is(err, errBoom) {
			return second(ctx, s)
		}
		return err
	}
}

func TestFallbackIsUndoneAndNotWhatItReplaced(t *testing.T) {
	for name, fallback := range map[string]work{"waiting": asking("go"), "failed": returning(errBoom)} {
		t.Run(name, func(t *testing.T) {
			var d diary
			first := undoable("First", inTurn(d.writing("first"), returning(errBoom)), d.writing("undo-first"))
			second := undoable("Second", fallback, inTurn(d.writing("undo-second"), failing(1, errBoom)))
			g := newFlow("A").node("A", "END", orElse(callingUnder("1", first), callingUnder("2", second))).inMemory()
			_, _ = g.Run(t.Context(), "t", state{}) // it ends as the fallback does
			must(t, g.Cancel(t.Context(), "t"))
			expect(t, runtime.Failed, errBoom)(g.Wake(t.Context(), "t"))
			expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t"))
			equal(t, "order", d.String(), "first undo-second undo-second")
		})
	}
}

func TestSubgraphThatWaitedInAFailedOneIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d diary
		outer := newFlow("B C").node("B", "END", callingUnder("i", undoable("Inner", asking("go"), d.writing("inner")))).
			node("C", "END", after(time.Second, returning(errBoom))).undoneBy("Undo", d.writing("outer")).on(checkpoint.Discard)
		g := newFlow("A").node("A", "END", orElse(callingUnder("o", outer), asking("again"))).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		must(t, g.Cancel(t.Context(), "t"))
		expect(t, runtime.Cancelled)(g.Wake(t.Context(), "t"))
		equal(t, "order", d.String(), "inner outer")
	})
}

func TestUpdateThatChangesAnUndosArgumentIsNoticed(t *testing.T) {
	refund := func(ctx context.Context, s *state) error {
		return errorOf(runtime.Call(ctx, "k", subgraph("Refund", asking("sure")), state{N: s.N}))
	}
	g := newFlow("A").node("A", "END", asking("go")).undoneBy("Undo", refund).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	must(t, g.Cancel(t.Context(), "t"))
	expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
	edited(t, g, func(s *state) { s.N++ })
	expect(t, runtime.Failed, runtime.ErrConflict)(g.Resume(t.Context(), "t"))
}

func TestCancelDropsSignalsOnlyWithTheirTurn(t *testing.T) {
	t.Run("undo", func(t *testing.T) {
		g := newFlow("A").node("A", "END", asking("go")).undoneBy("Undo", awaitingPayment()).hearing().inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		must(t, g.Cancel(t.Context(), "t"))
		must(t, g.Signal(t.Context(), "t", "paid", amount{Cents: 5}))
		queue(t, g, "a", interrupt)
		wantTrail(t, expect(t, runtime.Yielded)(g.Wake(t.Context(), "t")), "Undo 5 a")
	})
	t.Run("waiting message", func(t *testing.T) {
		g := newFlow("A").node("A", "END", awaitingPayment()).hearing().inMemory()
		queue(t, g, "a")
		must(t, g.Signal(t.Context(), "t", "paid", amount{Cents: 5}))
		must(t, g.Cancel(t.Context(), "t"))
		expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("b")))
	})
}

func TestDetachedMessageBehindAFailureIsSavedWithNoError(t *testing.T) {
	g := chat().undoneBy("Undo", nil).inMemory()
	expect(t, runtime.Failed, errBoom)(g.Send(t.Context(), "t", say("fail")))
	for range 2 {
		res := queue(t, g, "a", runtime.WithRequestID("1"))
		wantTurn(t, res, 2, 1)
		wantError(t, res.Err, errBoom)
	}
}
