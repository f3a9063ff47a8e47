// Package spec is how generated code describes a graph to the runtime.
//
// It is for takelngen's output alone, and changes with the generator.
// Programs use package runtime.
package spec

import (
	"context"
	"time"

	"github.com/takeln/takeln/runtime/codec"
)

// End is the target that ends a path.
const End = "END"

// A Graph describes a workflow over the state S.
type Graph[S any] struct {
	// Name is stored with each thread.
	Name string
	// Version is the graph's version=N, or 1.
	Version int
	Start   []string
	// OnCancel lists the nodes that a cancelled turn goes on from, if it does.
	OnCancel []string
	// Turn is nil for a graph that takes no messages.
	Turn *Turn[S]
	// Nodes are in declaration order.
	Nodes []Node[S]
	State *State[S]
	// Signals names, for some keys, every input type that a node can await under
	// it. A key is left out unless the generator is sure of that.
	Signals map[string][]string
	// Migrate decodes a state that was saved at an earlier version. It is nil
	// for a graph without migrations.
	Migrate func(from int, data []byte, s *S) error
}

// State describes a state type. Graphs may share one.
type State[S any] struct {
	Type *codec.Type[S]
	// Shape is a hash that changes whenever the encoding of S does.
	Shape string
	// Merge folds one branch's changes, relative to base, into merged, which
	// began as a copy of base. It changes neither base nor branch, though
	// merged may come to share memory with branch.
	Merge func(m *Merge, merged, base, branch *S)
	// Secrets are the JSON Pointers of the secret fields. The token *
	// stands for any index or key.
	Secrets []string
	// Index returns the index fields as text. It is nil if there are none.
	Index func(s *S) map[string]string
	// Indexes lists the names of the index fields, sorted.
	Indexes []string
	// Transient says that S has transient fields, at any depth.
	Transient bool
}

// A Node describes one annotated method. Exactly one of Run, Pick, Each and Step is set.
type Node[S any] struct {
	Name string
	// Was lists the node's earlier names.
	Was []string

	Run  func(ctx context.Context, s *S) error
	Pick Picker[S]
	Each Each[S]
	Step *Step

	// Next lists the fixed edges, those from other nodes' after= included. If
	// the node has Pick or Route, it lists what they may choose.
	Next  []string
	Route Router[S]
	Catch string
	Join  bool
	// Splits marks a node with branches=. Next then has their first nodes, and Rejoin the join that they share, if any.
	Splits bool
	Rejoin string
	// Branch is the first node of the innermost branch that the node belongs to, if any.
	Branch string
	// SkipOnCatch marks a join with oncatch=skip.
	SkipOnCatch bool
	// Writes lists what the node assigns whenever it succeeds, as [Merge] names it:
	// fields with a merge rule, their constant keys (see [KeyOf]) and transient fields.
	Writes []string
	// Child marks a node that only dynamic nodes call.
	Child bool
	// Gate is nil for a node without gate=.
	Gate *GateField

	Policy
}

// NodeOf is met by the type of a graph's node constants.
type NodeOf interface {
	// TakelnGraph returns the graph's Name.
	TakelnGraph() string
}

// A Policy holds a node's overrides. A zero field leaves the graph's setting.
type Policy struct {
	RetryAll   bool
	Attempts   int
	Backoff    time.Duration
	MaxBackoff time.Duration
	Timeout    time.Duration
	Budget     float64
	OnCrash    OnCrash

	PauseBefore, PauseAfter bool
}

// OnCrash is the value of a node's oncrash=.
type OnCrash uint8

// The values of oncrash=.
const (
	CrashRerun OnCrash = iota + 1
	CrashSkip
	CrashFail
)
