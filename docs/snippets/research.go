// Package snippets holds the manual's Go, so that it is compiled and run.
package snippets

//go:generate go tool takelngen

import (
	"context"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// Report is the state of [Researcher].
type Report struct {
	Queries []string
	Pages   []string
	Tasks   []Task
	Answers []string
	Summary string
}

// A Task is one step of a plan.
type Task struct {
	ID    string
	After []string
}

// Researcher shows each way to run work that is known only at run time.
//
//takeln:graph state=Report start=Fetch
type Researcher struct {
	Search  func(ctx context.Context, query string) (string, error)
	Refunds *runtime.Graph[Refund]
}

// Fetch runs once for each query.
//
//takeln:node each=Queries into=Pages limit=8 retry=all next=Solve
func (r *Researcher) Fetch(ctx context.Context, _ *Report, query string) (string, error) {
	return r.Search(ctx, query)
}

// Solve runs a plan.
//
//takeln:node each=Tasks id=ID needs=After into=Answers next=Summarise
func (r *Researcher) Solve(_ context.Context, _ *Report, task Task, needed []string) (string, error) {
	return task.ID + "(" + strings.Join(needed, ", ") + ")", nil
}

// Summarise calls its child as often as it sees fit.
//
//takeln:node next=Repay
func (r *Researcher) Summarise(ctx context.Context, s *Report, run ResearcherRunner) error {
	s.Summary = strings.Join(s.Pages, " ")
	for len(s.Summary) > 10 {
		if err := run.Shorten(ctx, "pass", s); err != nil {
			return err
		}
	}
	return nil
}

// Shorten halves the summary.
//
//takeln:node child retry=all
func (r *Researcher) Shorten(_ context.Context, s *Report) error {
	s.Summary = s.Summary[:len(s.Summary)/2]
	return nil
}

// Repay runs another graph.
//
//takeln:node next=END
func (r *Researcher) Repay(ctx context.Context, s *Report) error {
	refund, err := runtime.Call(ctx, "deposit", r.Refunds, Refund{Cents: 500})
	s.Summary += " " + refund.Outcome
	return err
}
