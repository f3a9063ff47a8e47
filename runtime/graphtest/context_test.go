package graphtest_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/shop"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

func TestCuesEndWaitsInOrder(t *testing.T) {
	ctx := graphtest.NewContext(t,
		graphtest.Answer("other", shop.Approval{}),
		graphtest.Answer("take", shop.Approval{OK: true}),
		graphtest.Expire("take"),
		graphtest.Answer("take", runtime.JSON([]byte(`{"OK": false}`))),
	)
	for i, want := range []struct {
		key string
		ok  bool
		err error
	}{{"take", true, nil}, {"take", false, runtime.ErrExpired}, {"take", false, nil}, {"other", false, nil}, {"take", false, runtime.ErrWaiting}} {
		got, err := runtime.Ask[shop.Approval](ctx, want.key, "Well?", runtime.Within(time.Hour))
		if got.OK != want.ok || !errors.Is(err, want.err) {
			t.Errorf("ask %d gave %v, %v; want %v, %v", i, got.OK, err, want.ok, want.err)
		}
	}
	if asked := ctx.Questions(); len(asked) != 5 || asked[3].Key != "other" || len(asked[0].Schema) == 0 {
		t.Errorf("the questions are %+v", asked)
	}
}

func TestSignalsAndSleeps(t *testing.T) {
	signals := []graphtest.Option{
		graphtest.Signal("delivered", shop.Approval{}), // not a Delivery, so passed over
		graphtest.Signal("delivered", shop.Delivery{SignedBy: "the porter"}),
	}
	if err := new(shop.Shop).Deliver(graphtest.NewContext(t, signals...), new(shop.Order)); !errors.Is(err, runtime.ErrWaiting) {
		t.Errorf("a sleep with no cue gave %v", err)
	}

	ctx, order := graphtest.NewContext(t, append(signals, graphtest.Wake("returns"))...), new(shop.Order)
	if err := new(shop.Shop).Deliver(ctx, order); err != nil || !slices.Equal(order.Log, []string{"signed by the porter"}) {
		t.Errorf("got %v, %v", order.Log, err)
	}
	if got := ctx.Sleeps(); !slices.Equal(got, []time.Duration{14 * 24 * time.Hour}) {
		t.Errorf("it slept %v", got)
	}

	ctx = graphtest.NewContext(t, graphtest.Expire("delivered"))
	if _, err := runtime.Await[shop.Delivery](ctx, "delivered", runtime.Within(time.Hour)); !errors.Is(err, runtime.ErrExpired) {
		t.Errorf("an expired await gave %v", err)
	}
}

func TestScene(t *testing.T) {
	failure := runtime.Failure{Node: "Charge", Message: "declined"}
	at := graphtest.At("order-1", shop.ShopNodeApologize)
	info := runtime.Info(graphtest.NewContext(t, at, graphtest.Attempt(2), graphtest.Recovered(),
		graphtest.Caught(failure), graphtest.ResumedInput(runtime.JSON([]byte("7")))))
	if info.ThreadID() != "order-1" || info.NodeName() != "Apologize" || info.Attempt() != 2 || !info.Recovered() ||
		*info.Failure() != failure || string(info.ResumedInput()) != "7" {
		t.Errorf("got %q %q %d %v %v %q", info.ThreadID(), info.NodeName(), info.Attempt(), info.Recovered(), info.Failure(), info.ResumedInput())
	}
	same, other := runtime.Info(graphtest.NewContext(t, at)), runtime.Info(graphtest.NewContext(t))
	if id := info.ExecutionID(); id != same.ExecutionID() || id == other.ExecutionID() {
		t.Errorf("the execution ids are %s, %s and, elsewhere, %s", id, same.ExecutionID(), other.ExecutionID())
	}
}

func TestRecordsSpendingAndEmitting(t *testing.T) {
	ctx := graphtest.NewContext(t, graphtest.Budget(1))
	for i := range 3 {
		runtime.Emit(ctx, i)
		if err := runtime.Spend(ctx, runtime.Usage{Cost: 0.1, TokensIn: 2, Model: "m"}); err != nil {
			t.Fatal(err)
		}
	}
	if got := ctx.Usage(); got != (runtime.Usage{Cost: 0.3, TokensIn: 6, Model: "m"}) {
		t.Errorf("it spent %+v", got)
	}
	if left, ok := runtime.Info(ctx).BudgetRemaining(); left != 0.7 || !ok {
		t.Errorf("%v is left", left)
	}
	if got := ctx.Emitted(); !slices.Equal(got, []any{0, 1, 2}) {
		t.Errorf("it emitted %v", got)
	}
}

func TestHeedsAYield(t *testing.T) {
	for _, mode := range []runtime.YieldMode{runtime.ReEntry, runtime.Handoff} {
		ctx := graphtest.NewContext(t)
		request := runtime.YieldRequest{Key: "size", Message: "How many?", Schema: []byte(`{"type": "integer"}`), Mode: mode}
		if err := ctx.Heed(runtime.Yield(request)); !errors.Is(err, runtime.ErrWaiting) {
			t.Errorf("got %v", err)
		}
		request.Schema = []byte(`{"type": "number of sorts"}`)
		if err := ctx.Heed(runtime.Yield(request)); err == nil || errors.Is(err, runtime.ErrWaiting) {
			t.Errorf("a bad schema gave %v", err)
		}
		if asked := ctx.Questions(); len(asked) != 1 || asked[0].Message != "How many?" {
			t.Errorf("it asked %+v", asked)
		}
	}
}

func TestSubgraphsShareTheScript(t *testing.T) {
	ctx := graphtest.NewContext(t, graphtest.Expire("take"))
	order, err := runtime.Call(ctx, "order", shop.NewShopGraph(&shop.Shop{}, checkpoint.Discard), shop.Order{})
	if err != nil || !slices.Equal(order.Log, []string{"nobody answered"}) || len(ctx.Questions()) != 1 {
		t.Errorf("got %+v, %v, after asking %+v", order, err, ctx.Questions())
	}
}

func TestMistakesInTheScript(t *testing.T) {
	for want, opt := range map[string]graphtest.Option{
		`"/OK": it is required`:     graphtest.Answer("take", runtime.JSON([]byte(`{}`))),
		"there is no such field":    graphtest.Answer("take", shop.Delivery{}),
		"the JSON ends too soon":    graphtest.Answer("take", runtime.JSON([]byte(`{`))),
		"it is nil":                 graphtest.Answer("take", nil),
		"it has no runtime.Within":  graphtest.Expire("take"),
		`Answer("tkae") was not`:    graphtest.Answer("tkae", shop.Approval{}),
		`Signal("take") was not`:    graphtest.Signal("take", shop.Approval{}),
		"-1 is not a budget":        graphtest.Budget(-1),
		"ResumedInput: invalid inp": graphtest.ResumedInput(runtime.JSON(nil)),
	} {
		t.Run(want, func(t *testing.T) {
			wantComplaint(t, func(tb testing.TB) {
				if _, err := runtime.Ask[shop.Approval](graphtest.NewContext(tb, opt), "take", "Well?"); !errors.Is(err, runtime.ErrWaiting) {
					t.Errorf("the question should stay open, but Ask gave %v", err)
				}
			}, want)
		})
	}
}
