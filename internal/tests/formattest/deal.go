package formattest

import (
	"context"
	"errors"
	"time"

	"github.com/takeln/takeln/runtime"
)

// A Deal is the state of a [Broker].
type Deal struct {
	Notes []string //takeln:merge append
}

// A Broker drafts and checks in two branches, and starts again if the check is refused.
//
//takeln:graph state=Deal start=Open name=broker
type Broker struct {
	// Paid is told of each step that runs.
	Paid func(clause string)
}

// Open splits the work.
//
//takeln:node branches=Draft,Check
func (*Broker) Open(context.Context, *Deal) error { return nil }

// Draft has a step that succeeds, one that fails, and a race.
//
//takeln:node next=Close
func (*Broker) Draft(ctx context.Context, d *Deal, run BrokerRunner) error {
	text, _ := run.Write(ctx, "price", "price")
	_, failure := run.Write(ctx, "term", "")
	var a Approval
	var p Payment
	key, err := runtime.First(ctx, runtime.Asking(&a, "draft", "Will it do?"), runtime.Awaiting(&p, "deposit"), runtime.Sleeping("late", 200*365*24*time.Hour))
	if errors.Is(failure, errNoClause) {
		d.Notes = append(d.Notes, text, key)
	}
	return err
}

var errNoClause = errors.New("there is no such clause")

// Write fails for an empty clause.
//
//takeln:step
func (b *Broker) Write(_ context.Context, clause string) (string, error) {
	if b.Paid(clause); clause == "" {
		return "", errNoClause
	}
	return "on " + clause, nil
}

// Check leaves a note.
//
//takeln:node next=Decide
func (*Broker) Check(_ context.Context, d *Deal) error {
	d.Notes = append(d.Notes, "checked")
	return nil
}

// Decide fails if nobody stands behind the answer.
//
//takeln:node next=Close catch=Open
func (*Broker) Decide(ctx context.Context, _ *Deal) error {
	a, err := runtime.Ask[Approval](ctx, "credit", "Is it good?")
	if err == nil && a.By == "" {
		return errors.New("it was refused")
	}
	return err
}

// Close joins the branches.
//
//takeln:node join next=END
func (*Broker) Close(context.Context, *Deal) error { return nil }
