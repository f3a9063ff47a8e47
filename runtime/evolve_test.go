package runtime_test

import (
	"context"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	laterrelease "github.com/takeln/takeln/internal/tests/graphs/testgraph/after"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph/before"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph/migrated"
	"github.com/takeln/takeln/runtime"
)

// A packer lets Price through, and has the other node ask twice.
type packer struct{ ids map[string]bool }

func (p packer) visit(ctx context.Context) error {
	if runtime.Info(ctx).NodeName() == "Price" {
		return nil
	}
	p.ids[runtime.Info(ctx).ExecutionID()] = true
	_, err := runtime.Ask[approval](ctx, "box", "Box?")
	if err == nil {
		_, err = runtime.Ask[approval](ctx, "ship", "Ship?")
	}
	return err
}

// halfDone returns a thread of the first release in which Price has a saved result, and Pack asks.
func halfDone(t *testing.T, store checkpoint.Store) (old *runtime.Graph[before.Order], p packer, question string) {
	p = packer{map[string]bool{}}
	old = before.NewShopGraph(&before.Shop{Visit: p.visit}, store)
	res := expectOf[before.Order](t, runtime.Yielded)(old.Run(t.Context(), "t", before.Order{Buyer: "Acme", Coupon: "X"}))
	return old, p, res.Questions[0].ID
}

func TestThreadOutlivesRenames(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		old, p, question := halfDone(t, store)
		g, ctx, expect := laterrelease.NewShopGraph(&laterrelease.Shop{Visit: p.visit}, store), t.Context(), expectOf[laterrelease.Order]
		equal(t, "next", expect(t, runtime.Yielded)(g.Run(ctx, "t", laterrelease.Order{Customer: "Acme"})).Next, names("Wrap"))
		res := expect(t, runtime.Yielded)(g.ResumeWithInput(ctx, "t", question, approval{}))
		equal(t, "next", res.Next, names("Wrap"))

		// A process that still runs the old release meets the thread.
		seq := lastSeq(t, store, "t")
		_, err := old.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{})
		wantError(t, err, runtime.ErrDecode)
		wantText(t, err, "Customer")
		wantError(t, old.Update(ctx, "t", func(*before.Order) error { return nil }), runtime.ErrDecode)
		equal(t, "records", lastSeq(t, store, "t"), seq)

		done := expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{OK: true}))
		want := laterrelease.Order{Customer: "Acme", Dollars: 12, Packed: true}
		want.Parcel.Label = "Acme"
		equal(t, "order", done.State, want)
		equal(t, "read back", expect(t, runtime.Complete)(g.Get(ctx, "t")).State, want)
		equal(t, "execution ids", len(p.ids), 1)
		if metas := history(t, g, "t"); metas[0].GraphVersion == metas[1].GraphVersion {
			t.Error("the graph's version did not change")
		}
	})
}

func TestMigrationAppliesToSavedBranchResults(t *testing.T) {
	store, ctx, expect := memory.New(), t.Context(), expectOf[migrated.Order]
	old, p, question := halfDone(t, store)
	g := migrated.NewShopGraph(&migrated.Shop{Visit: p.visit}, store)
	res := expect(t, runtime.Yielded)(g.ResumeWithInput(ctx, "t", question, approval{}))
	_, err := old.Resume(ctx, "t")
	wantError(t, err, runtime.ErrDecode)
	wantText(t, err, "version 2")

	res = expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{}))
	equal(t, "order", res.State, migrated.Order{Buyer: "Acme", Cents: 1200, Packed: true})
	first := history(t, g, "t")[0]
	equal(t, "first checkpoint", expect(t, runtime.Yielded)(g.At(ctx, "t", first.ID)).State, migrated.Order{Buyer: "Acme"})
	expect(t, runtime.Complete)(g.Run(ctx, "t", migrated.Order{Buyer: "Acme"}))
}

func TestDueNodeThatIsGoneIsRefusedByName(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	expect(t, runtime.Failed, errBoom)(abc(failing(1, errBoom)).on(store).Run(ctx, "t", state{}))
	seq := lastSeq(t, store, "t")
	res, err := newFlow("A").node("A", "END", nil).on(store).Resume(ctx, "t")
	expect(t, runtime.Failed, runtime.ErrNodeNotFound)(res, err)
	wantText(t, err, "due to run B")
	equal(t, "records", lastSeq(t, store, "t"), seq)
	expect(t, runtime.Complete)(abc(nil).on(store).Resume(ctx, "t"))
}

func TestSubgraphThatDoesNotFitFailsNoThread(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	outer := func(inner *flow) *graph {
		return newFlow("Top").node("Top", "END", calling(inner.inMemory()), catch("Undo")).node("Undo", "END", nil).on(store)
	}
	g := outer(abc(asking("ok")))
	q := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{})).Questions[0]
	older := outer(newFlow("A").node("A", "END", nil))
	expect(t, runtime.Abandoned, runtime.ErrNodeNotFound)(older.ResumeWithInput(ctx, "t", q.ID, approval{Note: "yes"}))
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "Top A B yes C")
}

func TestFailedMigrationLeavesTheThread(t *testing.T) {
	store, visit := memory.New(), packer{map[string]bool{}}.visit
	expectOf[before.Order](t, runtime.Yielded)(before.NewShopGraph(&before.Shop{Visit: visit}, store).Run(t.Context(), "t", before.Order{Dollars: -1}))
	seq := lastSeq(t, store, "t")
	_, err := migrated.NewShopGraph(&migrated.Shop{Visit: visit}, store).Resume(t.Context(), "t")
	wantError(t, err, runtime.ErrDecode)
	wantText(t, err, "the price is negative")
	equal(t, "records", lastSeq(t, store, "t"), seq)
}

func TestMigrationAppliesToSavedItemResults(t *testing.T) {
	store, ctx, visits := memory.New(), t.Context(), ""
	visit := func(ctx context.Context, good string) (err error) {
		if visits += good + " "; good == "bb" {
			_, err = runtime.Ask[approval](ctx, "ok", "OK?")
		}
		return err
	}
	old := before.NewTillGraph(&before.Till{Visit: visit}, store)
	q := expectOf[before.Basket](t, runtime.Yielded)(old.Run(ctx, "t", before.Basket{Goods: names("a bb ccc")})).Questions[0]

	g := migrated.NewTillGraph(&migrated.Till{Visit: visit}, store)
	must(t, g.Update(ctx, "t", func(*migrated.Basket) error { return nil })) // so that what is migrated is read back
	res := expectOf[migrated.Basket](t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, approval{}))
	equal(t, "prices and visits", []any{res.State.Cents, visits}, []any{[]int{100, 200, 300}, "a bb ccc bb "})
}

func TestOpenQuestionTakesTodaysFormOfItsType(t *testing.T) {
	g, ctx, input := abc(asking("ok")).inMemory(), t.Context(), approval{}.TakelnInput()
	defer func(today string) { input.Schema = today }(input.Schema)
	today := input.Schema
	input.Schema = `{"properties":{"OK":true},"additionalProperties":false}`
	q := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{})).Questions[0]
	input.Schema = today
	wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, approval{Note: "new"})), "A B new C")
}
