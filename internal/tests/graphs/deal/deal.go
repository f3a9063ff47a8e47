// Package deal has a graph with steps, a race and branches, for the tests of the tools.
package deal

//go:generate go tool takelngen

import (
	"context"
	"time"

	"github.com/takeln/takeln/runtime"
)

// A Deal is the state of a [Broker].
type Deal struct {
	// Parts are what to get quotes for, and Patience is how long the customer has to sign.
	Parts    []string
	Patience time.Duration

	Quotes []Quote
	Total  int
	Ending string
	Rating string
	Report string `takeln:"secret"`
	Closed bool
}

// A Quote is a supplier's price for a part.
type Quote struct {
	Part  string
	Price int
	Token string `takeln:"secret"`
}

// Signature is the customer's answer.
//
//takeln:input
type Signature struct{ Name string }

// Retraction says that the customer has gone elsewhere.
//
//takeln:input
type Retraction struct{ Reason string }

// A Broker draws a contract up and has it signed, while it checks the customer's credit.
//
//takeln:graph state=Deal start=Open name=broker
type Broker struct {
	// Secret goes into every secret field.
	Secret string
	// Work, if not nil, is called as each node and step begins, and may fail it.
	Work func(ctx context.Context, node BrokerNode) error
}

func (b *Broker) work(ctx context.Context, node BrokerNode, cost float64) error {
	if err := runtime.Spend(ctx, runtime.Usage{Cost: cost}); err != nil || b.Work == nil {
		return err
	}
	return b.Work(ctx, node)
}

// Open begins both branches.
//
//takeln:node branches=Draft,Credit
func (b *Broker) Open(ctx context.Context, _ *Deal) error { return b.work(ctx, BrokerNodeOpen, 0) }

// Draft gets a quote for each part.
//
//takeln:node next=Sign
func (b *Broker) Draft(ctx context.Context, d *Deal, run BrokerRunner) error {
	for _, part := range d.Parts {
		quote, err := run.Price(ctx, part, part)
		if err != nil {
			return err
		}
		d.Quotes, d.Total = append(d.Quotes, quote), d.Total+quote.Price
	}
	return b.work(ctx, BrokerNodeDraft, 1)
}

// Price asks a supplier.
//
//takeln:step backoff=1ms
func (b *Broker) Price(ctx context.Context, part string) (Quote, error) {
	return Quote{Part: part, Price: 10 * len(part), Token: b.Secret}, b.work(ctx, BrokerNodePrice, 0.25)
}

// Sign waits for the customer.
//
//takeln:node
func (b *Broker) Sign(ctx context.Context, d *Deal) (err error) {
	d.Ending, err = runtime.First(ctx,
		runtime.Asking(new(Signature), "sign", "Will you sign?"),
		runtime.Awaiting(new(Retraction), "retracted"),
		runtime.Sleeping("late", d.Patience))
	return err
}

// Credit fetches the customer's record.
//
//takeln:node next=Rate
func (b *Broker) Credit(ctx context.Context, d *Deal) error {
	d.Report = b.Secret
	return b.work(ctx, BrokerNodeCredit, 2)
}

// Rate judges the record. Its failure leaves both branches.
//
//takeln:node catch=Decline
func (b *Broker) Rate(ctx context.Context, d *Deal) error {
	d.Rating = "AA"
	return b.work(ctx, BrokerNodeRate, 0)
}

// Close is where the branches meet.
//
//takeln:node after=Sign,Rate next=END
func (b *Broker) Close(ctx context.Context, d *Deal) error {
	d.Closed = d.Ending == "sign"
	return b.work(ctx, BrokerNodeClose, 0)
}

// Decline turns the customer down.
//
//takeln:node next=END
func (b *Broker) Decline(ctx context.Context, _ *Deal) error {
	return b.work(ctx, BrokerNodeDecline, 0)
}
