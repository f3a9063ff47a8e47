// Package research is a graph with every kind of node, for takelnotel's tests and manual.
package research

import (
	"context"
	"errors"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

//go:generate go tool takelngen

// A Report is the state of both graphs.
type Report struct {
	Topic   string
	Queries []string
	Hits    []string
	Summary string
}

// An Approval answers whether to publish.
//
//takeln:input
type Approval struct{ OK bool }

// A Researcher searches and summarizes side by side, and then asks.
//
//takeln:graph state=Report start=Plan
type Researcher struct {
	// Lookup stands for a call to another service.
	Lookup func(ctx context.Context, query string) (string, error)
}

// Plan is a dynamic node.
//
//takeln:node next=Search,Summarize
func (r *Researcher) Plan(ctx context.Context, s *Report, run ResearcherRunner) error {
	return run.Widen(ctx, "once", s)
}

// Widen is its child.
//
//takeln:node child
func (r *Researcher) Widen(_ context.Context, s *Report) error {
	s.Queries = []string{s.Topic, s.Topic + " history"}
	return nil
}

// Search runs once for each query.
//
//takeln:node each=Queries into=Hits timeout=1m
func (r *Researcher) Search(ctx context.Context, _ *Report, query string) (string, error) {
	return r.Lookup(ctx, query)
}

// Summarize calls a subgraph.
//
//takeln:node
func (r *Researcher) Summarize(ctx context.Context, s *Report) error {
	written, err := runtime.Call(ctx, "write", NewWriterGraph(&Writer{}, checkpoint.Discard), Report{Topic: s.Topic})
	s.Summary = written.Summary
	return err
}

// Approve asks a person.
//
//takeln:node after=Search,Summarize next=END
func (r *Researcher) Approve(ctx context.Context, s *Report) error {
	_, err := runtime.Ask[Approval](ctx, "publish", s.Summary)
	return err
}

// A Writer is the subgraph.
//
//takeln:graph state=Report start=Write
type Writer struct{}

// Write pays for two attempts, as the first fails.
//
//takeln:node next=END backoff=1ms
func (w *Writer) Write(ctx context.Context, s *Report) error {
	if err := runtime.Spend(ctx, runtime.Usage{Cost: 0.25, TokensIn: 10, TokensOut: 4, Model: "small"}); err != nil {
		return err
	}
	if runtime.Info(ctx).Attempt() == 0 {
		return runtime.Retryable(errors.New("the model is busy"))
	}
	for _, token := range []string{"All about ", s.Topic} {
		runtime.Emit(ctx, token)
		s.Summary += token
	}
	return nil
}
