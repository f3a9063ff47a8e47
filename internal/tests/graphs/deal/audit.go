package deal

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

// An Auditor has branches inside a branch, a step inside a step, and items that call steps.
//
//takeln:graph state=Deal start=Begin name=auditor
type Auditor struct{}

// Begin splits.
//
//takeln:node branches=Books,Stock
func (*Auditor) Begin(context.Context, *Deal) error { return nil }

// Books splits again.
//
//takeln:node branches=Sales,Costs
func (*Auditor) Books(_ context.Context, d *Deal) error {
	d.Total = 100
	return nil
}

// Sales ends at once.
//
//takeln:node next=END
func (*Auditor) Sales(_ context.Context, d *Deal) error {
	d.Total += 20
	return nil
}

// Costs waits to be resumed.
//
//takeln:node next=END pause=before
func (*Auditor) Costs(context.Context, *Deal) error { return nil }

// Stock counts each part.
//
//takeln:node each=Parts into=Quotes next=END
func (*Auditor) Stock(ctx context.Context, _ *Deal, part string, run AuditorRunner) (Quote, error) {
	return Quote{Part: part}, run.Count(ctx, part)
}

// Count weighs a part, and has that signed.
//
//takeln:step
func (*Auditor) Count(ctx context.Context, run AuditorRunner) error {
	if _, err := run.Weigh(ctx, "net"); err != nil {
		return err
	}
	_, err := runtime.Ask[Signature](ctx, "counted", "Is the count right?")
	return err
}

// Weigh has a cost.
//
//takeln:step
func (*Auditor) Weigh(ctx context.Context) (int, error) {
	return 7, runtime.Spend(ctx, runtime.Usage{Cost: 0.5})
}
