package snippets

import (
	"context"
	"errors"
	"time"

	"github.com/takeln/takeln/runtime"
)

// Refund is the state of [Desk].
type Refund struct {
	Cents   int
	Outcome string
}

// Decision is a manager's answer.
//
//takeln:input
type Decision struct {
	// OK pays the refund.
	OK   bool
	Note string `json:",omitempty"`
}

// Settlement is the bank's signal.
//
//takeln:input
type Settlement struct{ Reference string }

// Desk shows each way to wait.
//
//takeln:graph state=Refund start=Approve
type Desk struct {
	Transfer func(ctx context.Context, idempotencyKey string, cents int) error
}

// Approve gives a manager three days.
//
//takeln:node
func (d *Desk) Approve(ctx context.Context, s *Refund) (DeskNode, error) {
	decision, err := runtime.Ask[Decision](ctx, "approve", "Refund this order?", runtime.Within(72*time.Hour))
	switch {
	case errors.Is(err, runtime.ErrExpired):
		s.Outcome = "expired"
		return DeskNodeEnd, nil
	case err != nil || !decision.OK:
		return DeskNodeEnd, err
	}
	return DeskNodePay, nil
}

// Pay is safe to repeat, because the bank knows its key.
//
//takeln:node next=Settle retry=all attempts=5 backoff=1s,1m timeout=30s catch=Apologise
func (d *Desk) Pay(ctx context.Context, s *Refund) error {
	return d.Transfer(ctx, runtime.Info(ctx).ExecutionID(), s.Cents)
}

// Apologise runs if the payment fails for good.
//
//takeln:node next=END
func (d *Desk) Apologise(ctx context.Context, s *Refund) error {
	s.Outcome = "failed: " + runtime.Info(ctx).Failure().Message
	return nil
}

// Settle waits for the bank, and then for a day more.
//
//takeln:node next=END
func (d *Desk) Settle(ctx context.Context, s *Refund) error {
	settled, err := runtime.Await[Settlement](ctx, "settled")
	if err != nil {
		return err
	}
	s.Outcome = settled.Reference
	return runtime.Sleep(ctx, "cool-off", 24*time.Hour)
}
