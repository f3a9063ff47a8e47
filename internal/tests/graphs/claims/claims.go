// Package claims holds a state with every merge rule, and input types that are easy to mistake.
package claims

//go:generate go tool takelngen

import (
	"context"
	"errors"
	"sync/atomic"
)

// A Claim has a field for each way to merge.
type Claim struct {
	Max    int            //takeln:merge max
	Min    int            //takeln:merge min
	Last   int            //takeln:merge last
	Sum    int            //takeln:merge sum
	Custom int            //takeln:merge func=larger
	List   []string       //takeln:merge append
	Map    map[string]int //takeln:merge keys
	Plain  int
	Note   string
	Cache  *int `takeln:"transient"`
	Seal   Seal
}

// A Seal is copied through its marshalers, and so cannot be while [Shattered] is set.
type Seal struct{ Text string }

// Shattered makes every [Seal] fail to unmarshal.
var Shattered atomic.Bool

// MarshalText implements [encoding.TextMarshaler].
func (s Seal) MarshalText() ([]byte, error) { return []byte(s.Text), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Seal) UnmarshalText(text []byte) error {
	if Shattered.Load() {
		return errors.New("shattered")
	}
	s.Text = string(text)
	return nil
}

func larger(_, merged, branch int) (int, error) { return max(merged, branch), nil }

// Desk is the graph for which the state's code is generated.
//
//takeln:graph state=Claim start=File
type Desk struct{}

// File does nothing.
//
//takeln:node next=END
func (*Desk) File(context.Context, *Claim) error { return nil }

// A Grade is one of its constants.
type Grade string

// The grades.
const (
	Minor Grade = "minor"
	Major Grade = "major"
)

// A Rating has values that compile, and that its schema refuses.
//
//takeln:input
type Rating struct{ Grade Grade }

// A Consent has the shape of testgraph.Approval.
//
//takeln:input
type Consent struct {
	OK   bool
	Note string `json:",omitempty"`
}

// A Fee has the shape of testgraph.Amount.
//
//takeln:input
type Fee struct{ Cents int32 }

// A Quote is what testgraph.Amount might grow into.
//
//takeln:input
type Quote struct {
	Currency string
	Cents    int32
	Lines    []string
	Buyer    struct{ Name string }
}

// Pins has secrets in the keys of a map.
//
//takeln:input
type Pins struct {
	ByCard map[string]int8 `takeln:"secret"`
}
