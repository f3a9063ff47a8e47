// Package states is compiled with generated code for each type whose name ends in State.
package states

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	wire "github.com/takeln/takeln/runtime/codec"
	plan "github.com/takeln/takeln/runtime/spec"
)

// These take names that generated code would like for itself.
type (
	codec struct{}
	spec  struct{}
	v     struct{ N int }
	b     []v
)

func copy() {}
func max()  {}

// A state is a *spec.State, and its codec with the type hidden.
type state struct {
	spec        any
	zero        func() any
	encode      func(v any) ([]byte, error)
	parse       func(data []byte, v any) error
	patch       func(old, now any) ([]byte, error)
	adopt       func(old, now any, verdict error) ([]byte, error)
	assign      func(dst, src any) error
	same        func(a, b any) bool
	unshare     func(v any, o *wire.Owner) *wire.Owner
	mergeOfLone func(merged, base, branch any)
}

var states []state

func register[S any](s *plan.State[S]) {
	states = append(states, state{
		spec:   s,
		zero:   func() any { return new(S) },
		encode: func(v any) ([]byte, error) { return s.Type.Append(nil, v.(*S)) },
		parse:  func(data []byte, v any) error { return s.Type.Parse(data, v.(*S)) },
		patch:  func(old, now any) ([]byte, error) { return s.Type.AppendPatch(nil, old.(*S), now.(*S)) },
		adopt: func(old, now any, verdict error) ([]byte, error) {
			return s.Type.Adopt(nil, old.(*S), now.(*S), func([]byte) error { return verdict })
		},
		assign:      func(dst, src any) error { return s.Type.Assign(dst.(*S), src.(*S)) },
		same:        func(a, b any) bool { return s.Type.Same(a.(*S), b.(*S)) },
		unshare:     func(v any, o *wire.Owner) *wire.Owner { return s.Type.Unshare(v.(*S), o) },
		mergeOfLone: func(merged, base, branch any) { s.Merge(new(plan.Merge), merged.(*S), base.(*S), branch.(*S)) },
	})
}

func stateOf[S any]() *plan.State[S] {
	for _, s := range states {
		if found, ok := s.spec.(*plan.State[S]); ok {
			return found
		}
	}
	return nil
}

type (
	Word     string
	Score    float64
	Stamp    time.Time
	Blob     []byte
	Anything any
	Tree     map[string]Tree
	Point    struct{ X, Y int8 }

	Box[T any] struct{ Value T }

	Chain struct {
		Label string
		Next  *Chain
	}

	Base struct {
		ID   string
		Tags []string `json:"tags,omitempty"`
	}
	Extra struct {
		ID int
		*Deep
	}
	Deep   struct{ Far []int }
	Sparse struct {
		Maybe int `json:",omitempty"`
	}
)

//takeln:oneof Dot,*Group,Label
type Figure interface{ figure() }

type (
	Dot   struct{ At Point }
	Group struct{ Parts []Figure }
	Label []string
)

func (Dot) figure()    {}
func (*Group) figure() {}
func (Label) figure()  {}

// Level has text marshalers.
type Level int16

func (l Level) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "L%d", l), nil }

func (l *Level) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "L%d", (*int16)(l))
	return err
}

// Set has JSON marshalers, and memory that only they can copy.
type Set struct{ has map[int]bool }

func (s Set) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Sorted(maps.Keys(s.has))) }

func (s *Set) UnmarshalJSON(data []byte) error {
	var items []int
	err := json.Unmarshal(data, &items)
	for _, n := range items {
		s.add(n)
	}
	return err
}

func (s *Set) add(n int) {
	if s.has == nil {
		s.has = map[int]bool{}
	}
	s.has[n] = true
}
