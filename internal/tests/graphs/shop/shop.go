// Package shop is a small, sound graph for graphtest's tests and manual.
package shop

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/takeln/takeln/runtime"
)

//go:generate go tool takelngen

// An Order is the graph's state.
type Order struct {
	Total   int
	Receipt string
	Items   []string
	Labels  []string
	Log     []string //takeln:merge append
}

// An Approval answers whether to take an order.
//
//takeln:input
type Approval struct{ OK bool }

// A Delivery is the signal that an order has arrived.
//
//takeln:input
type Delivery struct{ SignedBy string }

// A Bank takes payments. It acts once for each key.
type Bank interface {
	Charge(key string, amount int) (receipt string, err error)
}

// A Shop approves, charges, packs and follows up an order.
//
//takeln:graph state=Order start=Approve
type Shop struct{ Bank Bank }

// Approve gives a person a day to take the order.
//
//takeln:node
func (s *Shop) Approve(ctx context.Context, o *Order) ([]ShopNode, error) {
	message := fmt.Sprintf("Take an order for %d?", o.Total)
	approval, err := runtime.Ask[Approval](ctx, "take", message, runtime.Within(24*time.Hour))
	if errors.Is(err, runtime.ErrExpired) {
		o.Log = append(o.Log, "nobody answered")
		return nil, nil
	}
	if err != nil || !approval.OK {
		return nil, err
	}
	return []ShopNode{ShopNodeCharge, ShopNodePack}, nil
}

// Charge takes the payment.
//
//takeln:node retry=all catch=Apologize
func (s *Shop) Charge(ctx context.Context, o *Order) error {
	receipt, err := s.Bank.Charge(runtime.Info(ctx).ExecutionID(), o.Total)
	if err != nil {
		return err
	}
	o.Receipt = receipt
	runtime.Emit(ctx, "charged")
	return runtime.Spend(ctx, runtime.Usage{Cost: 0.1})
}

// Pack labels each item.
//
//takeln:node each=Items into=Labels
func (s *Shop) Pack(_ context.Context, _ *Order, item string) (string, error) {
	return "1 × " + item, nil
}

// Apologize notes why the payment failed.
//
//takeln:node next=END
func (s *Shop) Apologize(ctx context.Context, o *Order) error {
	o.Log = append(o.Log, "not paid: "+runtime.Info(ctx).Failure().Message)
	return nil
}

// Deliver waits for the carrier, and then for the time in which the order may be returned.
//
//takeln:node after=Charge,Pack oncatch=skip next=END pause=before
func (s *Shop) Deliver(ctx context.Context, o *Order) error {
	delivery, err := runtime.Await[Delivery](ctx, "delivered")
	if err != nil {
		return err
	}
	o.Log = append(o.Log, "signed by "+delivery.SignedBy)
	return runtime.Sleep(ctx, "returns", 14*24*time.Hour)
}
