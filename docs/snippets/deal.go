package snippets

import (
	"context"
	"errors"
	"time"

	"github.com/takeln/takeln/runtime"
)

// Deal is the state of [Broker].
type Deal struct {
	Customer string
	Clauses  []string
	Contract string
	Score    int
	Signed   string
}

// Broker drafts a contract and checks the customer's credit, neither waiting for the other.
//
//takeln:graph state=Deal start=Open
type Broker struct {
	Model  func(ctx context.Context, prompt string) (string, error)
	Bureau func(ctx context.Context, customer string) (score int, ready bool, err error)
	Mail   func(ctx context.Context, key, text string) error
	// Refunds runs threads of its own.
	Refunds *runtime.Graph[Refund]
}

// Open splits the work.
//
//takeln:node branches=Draft,CheckCredit
func (b *Broker) Open(context.Context, *Deal) error { return nil }

// Draft pays once for each clause.
//
//takeln:node next=Review
func (b *Broker) Draft(ctx context.Context, s *Deal, run BrokerRunner) error {
	for _, clause := range s.Clauses {
		text, err := run.Write(ctx, clause, "Write a clause on "+clause)
		if err != nil {
			return err
		}
		s.Contract += text
	}
	return nil
}

// Write calls the model.
//
//takeln:step retry=all timeout=30s
func (b *Broker) Write(ctx context.Context, prompt string) (string, error) {
	return b.Model(ctx, prompt)
}

// Review asks a lawyer, and reminds them each day.
//
//takeln:node next=Sign
func (b *Broker) Review(ctx context.Context, s *Deal, run BrokerRunner) error {
	_, err := runtime.Ask[Decision](ctx, "review", s.Contract)
	for errors.Is(err, runtime.ErrWaiting) && runtime.Sleep(ctx, "remind", 24*time.Hour) == nil {
		_ = run.Remind(ctx, "remind") // the question stays open even if this fails
	}
	return err
}

// Remind sends one reminder.
//
//takeln:step retry=all
func (b *Broker) Remind(ctx context.Context) error {
	return b.Mail(ctx, runtime.Info(ctx).ExecutionID(), "A contract is waiting for you.")
}

// CheckCredit polls the bureau.
//
//takeln:node
func (b *Broker) CheckCredit(ctx context.Context, s *Deal) (BrokerNode, error) {
	if err := runtime.Sleep(ctx, "poll", time.Hour); err != nil {
		return "", err
	}
	score, ready, err := b.Bureau(ctx, s.Customer)
	if !ready {
		return BrokerNodeCheckCredit, err
	}
	s.Score = score
	return BrokerNodeSign, err
}

// Sign runs once both branches have arrived.
//
//takeln:node join next=Thank
func (b *Broker) Sign(ctx context.Context, s *Deal) error {
	var decision Decision
	var paid Settlement
	key, err := runtime.First(ctx,
		runtime.Asking(&decision, "sign", "Sign it?"),
		runtime.Awaiting(&paid, "deposit"),
		runtime.Sleeping("late", 72*time.Hour))
	s.Signed = key
	return err
}

// Thank starts a thread that outlives this one.
//
//takeln:node next=END
func (b *Broker) Thank(ctx context.Context, _ *Deal) error {
	id := "rebate/" + runtime.Info(ctx).ExecutionID()
	_, err := b.Refunds.Run(ctx, id, Refund{Cents: 500}, runtime.Detach())
	return err
}
