// Package faulty has a graph whose nodes do as a test says, so that the test can plant mistakes.
package faulty

import (
	"context"
	"time"
)

//go:generate go tool takelngen

// State is the graph's state.
type State struct {
	Values map[string]string //takeln:merge keys
	Times  []time.Time       //takeln:merge append
	Secret string            `takeln:"secret"`
}

// Diamond runs First, then Left and Right together, then Last.
//
//takeln:graph state=State start=First
type Diamond struct {
	// Steps holds what each node does, by name.
	Steps map[DiamondNode]func(context.Context, *State) error
}

func (d *Diamond) step(ctx context.Context, node string, s *State) error {
	if step := d.Steps[DiamondNode(node)]; step != nil {
		return step(ctx, s)
	}
	return nil
}

// First starts the graph.
//
//takeln:node next=Left,Right
func (d *Diamond) First(ctx context.Context, s *State) error { return d.step(ctx, "First", s) }

// Left is one branch.
//
//takeln:node
func (d *Diamond) Left(ctx context.Context, s *State) error { return d.step(ctx, "Left", s) }

// Right is the other.
//
//takeln:node
func (d *Diamond) Right(ctx context.Context, s *State) error { return d.step(ctx, "Right", s) }

// Last joins the branches.
//
//takeln:node after=Left,Right next=END
func (d *Diamond) Last(ctx context.Context, s *State) error { return d.step(ctx, "Last", s) }
