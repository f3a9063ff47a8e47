// Package refunds holds the graphs that the examples of package runtime run.
package refunds

//go:generate go tool takelngen

import (
	"context"
	"fmt"

	"github.com/takeln/takeln/runtime"
)

// A Refund is the state of a [Desk].
type Refund struct {
	Cents   int
	Outcome string
}

// A Decision is a manager's answer.
//
//takeln:input
type Decision struct{ OK bool }

// A Desk pays a refund of up to 5,000 cents at once, and asks about a larger one.
//
//takeln:graph state=Refund start=Approve
type Desk struct{}

// Approve decides whether to pay.
//
//takeln:node
func (*Desk) Approve(ctx context.Context, s *Refund) (DeskNode, error) {
	if s.Cents <= 5000 {
		return DeskNodePay, nil
	}
	decision, err := runtime.Ask[Decision](ctx, "approve", fmt.Sprintf("Refund %d cents?", s.Cents))
	if err != nil {
		return DeskNodeEnd, err
	}
	if !decision.OK {
		s.Outcome = "declined"
		return DeskNodeEnd, nil
	}
	return DeskNodePay, nil
}

// Pay stands in for a transfer.
//
//takeln:node next=END
func (*Desk) Pay(_ context.Context, s *Refund) error {
	s.Outcome = fmt.Sprintf("paid %d cents", s.Cents)
	return nil
}

// A Return is the state of a [Warehouse].
type Return struct {
	Cents          int
	Shelf, Outcome string
}

// A Parcel is the signal that the goods are back.
//
//takeln:input
type Parcel struct{ Shelf string }

// A Warehouse waits for returned goods, and then has them refunded.
//
//takeln:graph state=Return start=Receive
type Warehouse struct{ Refunds *runtime.Graph[Refund] }

// Receive waits for the parcel.
//
//takeln:node next=Repay
func (*Warehouse) Receive(ctx context.Context, s *Return) error {
	parcel, err := runtime.Await[Parcel](ctx, "parcel")
	s.Shelf = parcel.Shelf
	return err
}

// Repay runs the refund as a subgraph.
//
//takeln:node next=END
func (w *Warehouse) Repay(ctx context.Context, s *Return) error {
	refund, err := runtime.Call(ctx, "refund", w.Refunds, Refund{Cents: s.Cents})
	s.Outcome = refund.Outcome
	return err
}
