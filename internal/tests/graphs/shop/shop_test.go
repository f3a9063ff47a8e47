package shop

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

// fakeBank holds a receipt for each key.
type fakeBank map[string]string

func (b fakeBank) Charge(key string, amount int) (string, error) {
	if b[key] == "" {
		b[key] = fmt.Sprintf("receipt %d for %d", len(b)+1, amount)
	}
	return b[key], nil
}

func TestChargeKeepsTheReceipt(t *testing.T) {
	shop, order := &Shop{Bank: fakeBank{}}, Order{Total: 30}
	if err := shop.Charge(t.Context(), &order); err != nil || order.Receipt == "" {
		t.Errorf("got %+v, %v", order, err)
	}
}

func TestApproveAsksFirst(t *testing.T) {
	ctx := graphtest.NewContext(t, graphtest.Answer("take", Approval{OK: true}))
	next, err := new(Shop).Approve(ctx, &Order{Total: 30})
	if err != nil || !slices.Contains(next, ShopNodeCharge) {
		t.Errorf("got %v, %v", next, err)
	}
	if asked := ctx.Questions()[0].Message; asked != "Take an order for 30?" {
		t.Errorf("it asked %q", asked)
	}
}

func TestUnansweredOrderLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewShopGraph(&Shop{}, memory.New())
		if _, err := g.Run(t.Context(), "order-1", Order{Total: 30}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(25 * time.Hour) // takes no real time
		res, err := g.Resume(t.Context(), "order-1")
		if err != nil || !slices.Contains(res.State.Log, "nobody answered") {
			t.Errorf("got %+v, %v", res.State, err)
		}
	})
}

func TestSurvivesEveryCrash(t *testing.T) {
	newWorld := func() graphtest.World[Order] {
		bank := fakeBank{}
		return graphtest.World[Order]{
			Graph: func(store checkpoint.Store) *runtime.Graph[Order] {
				return NewShopGraph(&Shop{Bank: bank}, store)
			},
			Effects: func() []string { return slices.Collect(maps.Values(bank)) },
		}
	}
	graphtest.Crash(t, Order{Total: 30, Items: []string{"rope", "lamp"}}, newWorld,
		graphtest.Answer("take", Approval{OK: true}),
		graphtest.Signal("delivered", Delivery{SignedBy: "the porter"}),
		graphtest.Wake("returns"),
	)
}

type closedBank struct{}

func (closedBank) Charge(string, int) (string, error) { return "", errors.New("the bank is closed") }

func TestSurvivesEveryCrashWhileRetrying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		graphtest.Crash(t, Order{Total: 30}, func() graphtest.World[Order] {
			return graphtest.World[Order]{Graph: func(store checkpoint.Store) *runtime.Graph[Order] {
				return NewShopGraph(&Shop{Bank: closedBank{}}, store)
			}}
		}, graphtest.Answer("take", Approval{OK: true}))
	})
}
