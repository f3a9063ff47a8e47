package tour

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

// Waves has uneven branches that join, a loop, a catch, a pause and the strict crash policies.
//
//takeln:graph state=State start=Split name=waves
type Waves struct{ *World }

// Split begins a round.
//
//takeln:node next=Short,Check,Flaky
func (g *Waves) Split(ctx context.Context, s *State) error { return g.step(ctx, s) }

// Short reaches the join first.
//
//takeln:node next=Meet budget=2
func (g *Waves) Short(ctx context.Context, s *State) error {
	s.Total += 10
	return g.step(ctx, s)
}

// Check picks Fix once.
//
//takeln:node
func (g *Waves) Check(ctx context.Context, s *State) (WavesNode, error) {
	s.Total++
	if s.Fixed {
		return WavesNodeMeet, g.step(ctx, s)
	}
	return WavesNodeFix, g.step(ctx, s)
}

// Fix keeps the join waiting.
//
//takeln:node next=Meet
func (g *Waves) Fix(ctx context.Context, s *State) error {
	s.Fixed = true
	return g.step(ctx, s)
}

// Flaky is retried in the first round.
//
//takeln:node next=Meet
func (g *Waves) Flaky(ctx context.Context, s *State) error {
	if s.Round > 0 {
		return g.step(ctx, s)
	}
	return g.flaky(ctx, s, "")
}

// Meet ends a round.
//
//takeln:node join
func (g *Waves) Meet(ctx context.Context, s *State) error {
	err := g.step(ctx, s)
	s.Round++
	return err
}

// Again goes round twice.
//
//takeln:route from=Meet
func (*Waves) Again(s *State) []WavesNode {
	if s.Round < 2 {
		return []WavesNode{WavesNodeSplit}
	}
	return []WavesNode{WavesNodeRisky, WavesNodeCareless}
}

// Risky always fails.
//
//takeln:node next=END catch=Mend
func (g *Waves) Risky(ctx context.Context, s *State) error {
	if err := g.step(ctx, s); err != nil {
		return err
	}
	return errDeclined
}

// Careless is skipped after a crash.
//
//takeln:node next=END oncrash=skip
func (g *Waves) Careless(ctx context.Context, s *State) error { return g.step(ctx, s) }

// Mend tells the world what failed.
//
//takeln:node next=Careful pause=after
func (g *Waves) Mend(ctx context.Context, s *State) error {
	failure := runtime.Info(ctx).Failure()
	s.Trail = append(s.Trail, failure.Node+" was "+failure.Message)
	if err := g.Visit(ctx, place(ctx, s, "(cause)"), failure.ExecutionID); err != nil {
		return err
	}
	return g.step(ctx, s)
}

// Careful fails the thread after a crash.
//
//takeln:node next=END oncrash=fail
func (g *Waves) Careful(ctx context.Context, s *State) error { return g.step(ctx, s) }
