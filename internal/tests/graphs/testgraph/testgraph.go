// Package testgraph holds the generated types that the runtime's tests build their graphs on.
package testgraph

//go:generate go tool takelngen

import "context"

// State has a field for each thing that the tests do.
type State struct {
	N     int
	Text  string
	Topic string         `takeln:"index"`
	Trail []string       //takeln:merge append
	Total int            //takeln:merge sum
	Seen  map[string]int //takeln:merge keys
	Prev  map[string]int
	Extra any

	Items   []Item
	Results []string //takeln:merge append
}

// An Item is an each node's item, or a plan's task.
type Item struct {
	ID    string
	Needs []string
}

// Approval is an answer.
//
//takeln:input
type Approval struct {
	OK   bool
	Note string `json:",omitempty"`
}

// Amount is a signal.
//
//takeln:input
type Amount struct{ Cents int32 }

// Loop writes, maps its items and reviews until N is 3. Each node first calls Visit.
//
//takeln:graph state=State start=Write
type Loop struct {
	Visit func(ctx context.Context)
}

// Write begins a round.
//
//takeln:node next=Shout
func (l *Loop) Write(ctx context.Context, s *State) error {
	l.Visit(ctx)
	s.N++
	s.Text += "draft "
	s.Trail = append(s.Trail, "Write")
	return nil
}

// Shout maps an item.
//
//takeln:node each=Items append=Results limit=1 next=Review
func (l *Loop) Shout(ctx context.Context, s *State, item Item) (string, error) {
	l.Visit(ctx)
	return s.Text + item.ID + "!", nil
}

// Review ends a round.
//
//takeln:node
func (l *Loop) Review(ctx context.Context, s *State) (LoopNode, error) {
	l.Visit(ctx)
	s.Trail = append(s.Trail, "Review")
	if s.N < 3 {
		return LoopNodeWrite, nil
	}
	return LoopNodeEnd, nil
}

// Card is a state, and an input, with a secret.
//
//takeln:input
type Card struct {
	Holder string `takeln:"index"`
	Number string `takeln:"secret"`
	Paid   bool
}

// Checkout asks before it pays.
//
//takeln:graph state=Card start=Pay
type Checkout struct {
	Confirm func(ctx context.Context) error
}

// Pay pays once it is confirmed.
//
//takeln:node next=END
func (c *Checkout) Pay(ctx context.Context, s *Card) error {
	s.Paid = true
	return c.Confirm(ctx)
}
