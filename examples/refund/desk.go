package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/takeln/takeln/runtime"
)

//go:generate go tool takelngen

// A Refund is the graph's state.
type Refund struct {
	Account string `takeln:"index"`
	Cents   int
	// Hold names the money that is set aside for this refund.
	Hold string
	// Orders has the idempotency keys of the hold and the payment, once each is known to be made.
	Orders  []string
	Outcome string
}

// A Decision is a person's answer.
//
//takeln:input
type Decision struct{ Approved bool }

// A Settlement is the news that the provider's webhook brings.
//
//takeln:input
type Settlement struct{ Arrived bool }

// A Desk refunds money as a saga: once it is set aside, it is either paid or released.
//
//takeln:graph state=Refund start=Reserve oncancel=Undo name=refund
type Desk struct {
	Bank *Bank
	// Deadline is how long an approval may take.
	Deadline time.Duration
}

// Reserve sets the money aside.
//
//takeln:node next=Approve timeout=10s
func (d *Desk) Reserve(ctx context.Context, r *Refund) (err error) {
	r.Hold, err = d.Bank.Post(ctx, "/holds", Order{Cents: r.Cents})
	r.Orders = append(r.Orders, runtime.Info(ctx).ExecutionID())
	return err
}

// Approve waits for a person, but not for ever.
//
//takeln:node
func (d *Desk) Approve(ctx context.Context, r *Refund) (DeskNode, error) {
	message := fmt.Sprintf("Refund %d cents to %s?", r.Cents, r.Account)
	decision, err := runtime.Ask[Decision](ctx, "approve", message, runtime.Within(d.Deadline))
	switch {
	case errors.Is(err, runtime.ErrExpired):
		r.Outcome = "nobody approved it in time"
		return DeskNodeRelease, nil
	case err != nil:
		return DeskNodeApprove, err
	case !decision.Approved:
		r.Outcome = "it was turned down"
		return DeskNodeRelease, nil
	}
	return DeskNodePay, nil
}

// Pay orders the payment. However often it runs, the provider pays once.
//
//takeln:node next=Settle catch=Release timeout=10s attempts=8 backoff=100ms,10s
func (d *Desk) Pay(ctx context.Context, r *Refund) error {
	_, err := d.Bank.Post(ctx, "/payments", Order{Hold: r.Hold, Account: r.Account, Reference: runtime.Info(ctx).ThreadID()})
	r.Orders = append(r.Orders, runtime.Info(ctx).ExecutionID())
	return err
}

// Settle waits for the webhook. If that came while Pay was still running, it is here already.
//
//takeln:node next=END catch=Release
func (*Desk) Settle(ctx context.Context, r *Refund) error {
	settlement, err := runtime.Await[Settlement](ctx, "settled")
	if err != nil {
		return err
	}
	if !settlement.Arrived {
		return errors.New("the payment came back")
	}
	r.Outcome = "paid"
	return nil
}

// Release undoes Reserve. If Pay went through though every reply was lost, the
// provider refuses, and the thread fails for a person to look at.
//
//takeln:node next=END timeout=10s attempts=8
func (d *Desk) Release(ctx context.Context, r *Refund) error {
	if failure := runtime.Info(ctx).Failure(); failure != nil {
		r.Outcome = failure.Node + " failed: " + failure.Message
	}
	r.Outcome = "released, as " + r.Outcome
	_, err := d.Bank.Post(ctx, "/releases", Order{Hold: r.Hold})
	return err
}

// Undo runs once a refund is cancelled, and reverses its orders, the last first.
// The state has those of the nodes that finished. A node that was cut short left
// nothing there, though its order may have gone through, so that one is known by
// its execution id.
//
//takeln:node next=END timeout=10s attempts=8
func (d *Desk) Undo(ctx context.Context, r *Refund) error {
	for _, work := range runtime.Info(ctx).Unfinished() {
		if node := DeskNode(work.Node); node == DeskNodeReserve || node == DeskNodePay {
			r.Orders = append(r.Orders, work.ExecutionID)
		}
	}
	for _, key := range slices.Backward(r.Orders) {
		if err := d.Bank.Reverse(ctx, key); err != nil {
			return err
		}
	}
	r.Orders, r.Outcome = nil, "cancelled, and every order was reversed"
	return nil
}
