package tour

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/runtime"
)

// Lists has an each node beside a plain one, and then a plan.
//
//takeln:graph state=State start=Map,Aside name=lists
type Lists struct {
	*World
	Inner *runtime.Graph[State]
}

// Map does what its item says.
//
//takeln:node each=Items into=Results limit=2 next=Solve
func (g *Lists) Map(ctx context.Context, s *State, item string) (string, error) {
	part := "(" + item + ")"
	switch item {
	case "ask":
		return g.ask(ctx, s, part)
	case "await":
		return g.await(ctx, s, part)
	case "retry":
		return item, g.flaky(ctx, s, part)
	}
	switch err := g.visit(ctx, s, part); {
	case err != nil:
		return "", err
	case item == "sleep":
		return item, runtime.Sleep(ctx, "nap", g.Delay)
	case item == "call":
		trail, err := call(ctx, s, "item", g.Inner)
		return strings.Join(trail, " "), err
	default:
		return strings.ToUpper(item), nil
	}
}

// Aside runs beside the items.
//
//takeln:node next=END
func (g *Lists) Aside(ctx context.Context, s *State) error { return g.step(ctx, s) }

// Solve runs a task, which is skipped after a crash.
//
//takeln:node each=Tasks id=ID needs=Needs append=Answers oncrash=skip next=END
func (g *Lists) Solve(ctx context.Context, s *State, task Task, needed []string) (string, error) {
	part := "(" + task.ID + ")"
	if task.ID == "ask" {
		return g.ask(ctx, s, part)
	}
	return task.ID + "<" + strings.Join(needed, ",") + ">", g.visit(ctx, s, part)
}

// Calls has children and subgraphs within each other.
//
//takeln:graph state=State start=Boss,Ship name=calls
type Calls struct {
	*World
	Inner, Outer *runtime.Graph[State]
}

// Boss calls one child twice with one key, and then another.
//
//takeln:node next=END
func (g *Calls) Boss(ctx context.Context, s *State, run CallsRunner) error {
	if err := g.step(ctx, s); err != nil {
		return err
	}
	for range 2 {
		if err := run.Count(ctx, "count", s); err != nil {
			return err
		}
	}
	return run.Deputy(ctx, "deputy", s)
}

// Count is a plain child.
//
//takeln:node child
func (g *Calls) Count(ctx context.Context, s *State) error {
	err := g.step(ctx, s)
	s.Round++
	return err
}

// Deputy is a child that asks, and then calls its own.
//
//takeln:node child
func (g *Calls) Deputy(ctx context.Context, s *State, run CallsRunner) error {
	word, err := g.ask(ctx, s, "")
	if s.Trail = append(s.Trail, word); err != nil {
		return err
	}
	return run.Clerk(ctx, "clerk", s)
}

// Clerk is a nested child that asks, and then calls a subgraph.
//
//takeln:node child
func (g *Calls) Clerk(ctx context.Context, s *State) error {
	word, err := g.ask(ctx, s, "")
	if err != nil {
		return err
	}
	trail, err := call(ctx, s, "clerk", g.Inner)
	s.Trail = append(append(s.Trail, word), trail...)
	return err
}

// Ship calls a subgraph that calls another.
//
//takeln:node next=END
func (g *Calls) Ship(ctx context.Context, s *State) error {
	if err := g.step(ctx, s); err != nil {
		return err
	}
	trail, err := call(ctx, s, "outer", g.Outer)
	s.Trail = append(s.Trail, trail...)
	return err
}

// Outer is a subgraph with a wave, items, retries, a pause and a subgraph of its own.
//
//takeln:graph state=State start=Wrap,Weigh name=outer
type Outer struct {
	*World
	Inner *runtime.Graph[State]
}

// Wrap asks about its second item.
//
//takeln:node each=Items into=Results
func (g *Outer) Wrap(ctx context.Context, s *State, item string) (string, error) {
	if item == "y" {
		return g.ask(ctx, s, "(y)")
	}
	return item, g.visit(ctx, s, "("+item+")")
}

// Weigh is retried.
//
//takeln:node
func (g *Outer) Weigh(ctx context.Context, s *State) error { return g.flaky(ctx, s, "") }

// Nest calls the innermost graph.
//
//takeln:node after=Wrap,Weigh next=END pause=before
func (g *Outer) Nest(ctx context.Context, s *State) error {
	if err := g.step(ctx, s); err != nil {
		return err
	}
	trail, err := call(ctx, s, "inner", g.Inner)
	s.Trail = append(s.Trail, trail...)
	return err
}

// Inner is a subgraph that takes a step, and then a signal.
//
//takeln:graph state=State start=Send name=inner
type Inner struct{ *World }

// Send is the step.
//
//takeln:node next=Collect
func (g *Inner) Send(ctx context.Context, s *State) error { return g.step(ctx, s) }

// Collect takes the signal.
//
//takeln:node next=END
func (g *Inner) Collect(ctx context.Context, s *State) error {
	_, err := g.await(ctx, s, "")
	s.Trail = append(s.Trail, "Collect")
	return err
}

// Fallback handles the failure of one subgraph by calling another.
//
//takeln:graph state=State start=Pay name=fallback
type Fallback struct{ Card, Invoice *runtime.Graph[State] }

// Pay sends an invoice if the card is declined.
//
//takeln:node next=END
func (g *Fallback) Pay(ctx context.Context, s *State) (err error) {
	if s.Trail, err = call(ctx, s, "card", g.Card); err != nil && !errors.Is(err, runtime.ErrWaiting) {
		s.Trail, err = call(ctx, s, "invoice", g.Invoice)
	}
	return err
}

// Card is a subgraph that fails.
//
//takeln:graph state=State start=Charge name=card
type Card struct{ *World }

// Charge is declined.
//
//takeln:node next=END
func (g *Card) Charge(ctx context.Context, s *State) error {
	return errors.Join(g.step(ctx, s), errDeclined)
}

// Rekeyed calls a subgraph under a key that an update can change.
//
//takeln:graph state=State start=Carry name=rekeyed
type Rekeyed struct{ Inner *runtime.Graph[State] }

// Carry takes its key from the note.
//
//takeln:node next=END
func (g *Rekeyed) Carry(ctx context.Context, s *State) (err error) {
	s.Trail, err = call(ctx, s, s.Note, g.Inner)
	return err
}

// Pair calls two subgraphs at once.
//
//takeln:graph state=State start=Both name=pair
type Pair struct{ Job *runtime.Graph[State] }

// Both lets the first error of either call cancel the other's context.
//
//takeln:node next=END
func (g *Pair) Both(ctx context.Context, s *State) error {
	group, ctx := errgroup.WithContext(ctx)
	var trails [2][]string
	for i, key := range []string{"a", "b"} {
		group.Go(func() (err error) {
			trails[i], err = call(ctx, s, key, g.Job)
			return err
		})
	}
	err := group.Wait()
	s.Trail = slices.Concat(trails[:]...)
	return err
}

// Job is a subgraph that asks, and then works.
//
//takeln:graph state=State start=Approve name=job
type Job struct{ *World }

// Approve asks.
//
//takeln:node next=Work
func (g *Job) Approve(ctx context.Context, s *State) error {
	_, err := g.ask(ctx, s, "")
	return err
}

// Work fails if its context has ended.
//
//takeln:node next=END
func (g *Job) Work(ctx context.Context, s *State) error {
	return errors.Join(g.step(ctx, s), ctx.Err())
}
