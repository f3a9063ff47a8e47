package runtime_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/takeln/takeln/runtime"
)

func TestStepIsRetriedOnItsWayToAnUndo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var undone tally
		trip, flaky := callingUnder("trip", undoable("Book", asking("ok"), undone.of(nil))), failing(0, nil)
		g := paying(func(f *flow) work {
			return fallingBack(f.calling("Pay", "main", func(ctx context.Context, s *state) error { return inTurn(flaky, trip)(ctx, s) }), failing(0, nil))
		}).inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		flaky = failing(1, runtime.Retryable(errBoom))
		must(t, g.Cancel(t.Context(), "t"))
		expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t"))
		equal(t, "undos", undone.count(), 1)
	})
}

func TestUndoKnowsEachSubgraphThatStepsCalledUnderOneKey(t *testing.T) {
	trip := callingUnder("trip", undoable("Book", failing(0, nil), failing(0, nil)))
	g := paying(func(f *flow) work {
		booking := inTurn(trip, asking("ok"))
		return inTurn(trip, fallingBack(f.calling("Pay", "rome", booking), f.calling("Spare", "rome", booking)))
	}).undoneBy("Undo", listingUnfinished).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	must(t, g.Cancel(t.Context(), "t"))
	wantTrail(t, expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t")), "Undo (A:Pay/rome/trip:Spare/rome/trip:trip:Pay/rome?:Spare/rome?)")
}

func TestResumeRetriesAnUndoBelowAStepThatWaitsForAnother(t *testing.T) {
	var undos tally
	hotel := callingUnder("hotel", undoable("Hotel", asking("room"), asking("sure")))
	flight := callingUnder("flight", undoable("Flight", asking("seat"), undos.of(failing(1, errBoom))))
	g := paying(func(f *flow) work {
		return f.calling("Pay", "k", func(ctx context.Context, s *state) error {
			_ = flight(ctx, s)
			return hotel(ctx, s)
		})
	}).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	must(t, g.Cancel(t.Context(), "t"))
	expect(t, runtime.Failed, errBoom)(g.Wake(t.Context(), "t"))
	res := expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
	equal(t, "undos", undos.count(), 2)
	expect(t, runtime.Cancelled)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, res, "sure").ID, say("yes")))
}
