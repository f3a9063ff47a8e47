package testgraph

import (
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// StateSpec returns the generated description of [State], for graphs that a test puts together.
func StateSpec() *spec.State[State] { return takelnStateState }

// Items returns an each node, still without its body, that maps Items to Results.
func Items() *spec.Items[State, Item, string] {
	return &spec.Items[State, Item, string]{
		Field: "Items", FieldPointer: "/Items", Appends: true,
		Item: takelnItemCodec, Result: takelnStringCodec,
		From:    func(s *State) []Item { return s.Items },
		Pointer: "/Results", Results: func(s *State) []string { return s.Results },
		Into: func(s *State, results []string) { s.Results = append(s.Results, results...) },
	}
}

// Text returns the codec of a step's string argument or result.
func Text() *codec.Type[string] { return takelnStringCodec }
