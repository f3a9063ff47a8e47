// Package model turns a package's directives into graphs. It resolves names
// and signatures; whether the resulting graph makes sense is for package check.
package model

import (
	"go/token"
	"go/types"
	"slices"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
	"github.com/takeln/takeln/gen/internal/shape"
	"github.com/takeln/takeln/runtime/spec"
)

// A Package is all that one output file is made from.
// If its diagnostics hold an error, any part of it may be missing.
type Package struct {
	*load.Package
	Graphs []*Graph
	// Inputs and Events are in declaration order. A type may be in both.
	Inputs, Events []Marked
}

// Marked is a type marked //takeln:input or //takeln:event.
type Marked struct {
	Name  *types.TypeName
	Shape *shape.Type
}

// A Graph is a struct marked //takeln:graph.
type Graph struct {
	Type *types.TypeName
	// Pos is where the directive is.
	Pos token.Position
	// Name is stored with each thread.
	Name    string
	Version int
	State   *shape.Type
	Start   []Edge
	// OnCancel leads to the nodes that a cancelled turn goes on from.
	OnCancel []Edge
	// Turn is nil if the graph takes no messages.
	Turn *Turn
	// Nodes are in declaration order.
	Nodes []*Node
	// Migrations lead to State, oldest first.
	Migrations []Migration
	// Signals names the input types that can be awaited under a key, where that is sure.
	Signals map[string][]string
	// Partial is set if a mistake hid some edges, so that their absence proves nothing.
	Partial bool
	// MissingSources is set if it is not even known which nodes those edges leave.
	MissingSources bool
}

// A Turn is a method marked //takeln:turn.
type Turn struct {
	Method *types.Func
	// Pos is where the directive is.
	Pos token.Position
	// Message is the type of the second parameter.
	Message types.Type
	// Shape is how the package that defines the message saves it. Code cannot be emitted from it.
	Shape *shape.Type
}

// A Node is a method marked //takeln:node or //takeln:step.
type Node struct {
	// Index is the node's place in its graph's Nodes.
	Index  int
	Name   string
	Method *types.Func
	// Pos is where the directive is.
	Pos token.Position
	Was []string

	// Next holds the fixed edges, or what Choice may choose.
	Next   []Edge
	Choice *Choice
	Catch  *Edge
	// Splits is set for branches=. Next then leads to the first nodes of Branches, and Rejoin is the join that they share, if any.
	Splits   bool
	Branches []*Branch
	Rejoin   *Node
	// Branch is the innermost one that the node belongs to, or nil.
	Branch *Branch
	// Join is set for a join, and JoinStated also for join=false.
	Join, JoinStated bool
	// SkipOnCatch is set for oncatch=skip, and OnCatchStated also for oncatch=run.
	SkipOnCatch, OnCatchStated bool
	Child, Dynamic             bool
	Each                       *Each
	Step                       *Step
	Policy                     spec.Policy
	// Gate is the field of the graph that gate= names, or nil.
	Gate *Field

	// Writes are the changes to the state that show in the node's code.
	Writes []analysis.Write
	// Assigns is what the node assigns whenever it succeeds, for spec.Node.Writes.
	Assigns []string
	Calls   analysis.Calls
	// Partial is set if a mistake hid some of the node's edges.
	Partial bool
}

// An Edge leads to a node, or to END if To is nil.
type Edge struct {
	To  *Node
	Pos token.Position
}

// Target returns the name of what the edge leads to.
func (e Edge) Target() string {
	if e.To == nil {
		return naming.End
	}
	return e.To.Name
}

// A Choice is how a node's successors are decided at run time.
type Choice struct {
	// Route is nil if the node picks for itself.
	Route *types.Func
	// Many is set if the result is a list.
	Many bool
	// Together lists the sets of nodes that one result can hold.
	Together [][]*Node
}

// Each describes a node that runs once for each item of a field.
type Each struct {
	// From and Into are fields of the state.
	From, Into Field
	// Append is set if results are added to Into instead of replacing it.
	Append       bool
	Limit        int
	Item, Result *shape.Type
	// ID and Needs are fields of the item, in a plan.
	ID, Needs *Field
}

// A Step describes a method marked //takeln:step.
type Step struct {
	// Arguments are its parameters after the context, without the runner.
	Arguments []Argument
	// Result is nil if it returns only an error.
	Result *shape.Type
}

// An Argument is a parameter of a step.
type Argument struct {
	*types.Var
	// Shape is nil if its type cannot be saved.
	Shape *shape.Type
}

// A Branch is one of those that a node's branches= starts.
type Branch struct {
	Split, First *Node
	// Nodes are in declaration order, and include those of nested branches.
	Nodes []*Node
}

// Holds reports whether n is in b or in a branch nested in it. Either may be nil.
func (b *Branch) Holds(n *Node) bool {
	for n != nil && n.Branch != nil {
		if n.Branch == b {
			return true
		}
		n = n.Branch.Split
	}
	return false
}

// A Field is a field that a directive names.
type Field struct {
	// Text is the selector as written, and Path the same with embedded fields spelt out.
	Text string
	Path []string
	Type types.Type
	Pos  token.Position
	// Indirect is set if it lies behind a pointer.
	Indirect bool
}

// A Migration is a function marked //takeln:migrate.
type Migration struct {
	From int
	Func *types.Func
	Old  *shape.Type
	Pos  token.Position
}

// Called reports whether n runs inside the node that calls it, and so has no edges.
func (n *Node) Called() bool { return n.Child || n.Step != nil }

// Noun returns what a message calls n.
func (n *Node) Noun() string {
	switch {
	case n.Child:
		return "child"
	case n.Step != nil:
		return "step"
	}
	return "node"
}

// Outcomes returns each set of nodes that can become due when n ends.
func (n *Node) Outcomes() [][]*Node {
	var outcomes [][]*Node
	if n.Choice == nil {
		outcomes = append(outcomes, Targets(n.Next...))
	} else {
		outcomes = append(outcomes, n.Choice.Together...)
		for _, e := range n.Next {
			outcomes = append(outcomes, Targets(e))
		}
	}
	if n.Catch != nil {
		outcomes = append(outcomes, Targets(*n.Catch))
	}
	return outcomes
}

// Successors returns every node that n can lead to.
func (n *Node) Successors() []*Node {
	nodes := Targets(n.Next...)
	if n.Catch != nil {
		nodes = append(nodes, Targets(*n.Catch)...)
	}
	return nodes
}

// Targets returns the nodes that the edges lead to, without END.
func Targets(edges ...Edge) []*Node {
	var nodes []*Node
	for _, e := range edges {
		if e.To != nil {
			nodes = append(nodes, e.To)
		}
	}
	return nodes
}

// Callees returns the children and steps that n is seen to call, in the order of their names.
func (g *Graph) Callees(n *Node) []*Node {
	var callees []*Node
	for _, name := range n.Calls.Children {
		if i := slices.IndexFunc(g.Nodes, func(other *Node) bool { return other.Name == name }); i >= 0 {
			callees = append(callees, g.Nodes[i])
		}
	}
	return callees
}

// HasRunner reports whether the graph needs a runner type.
func (g *Graph) HasRunner() bool {
	for _, n := range g.Nodes {
		if n.Called() || n.Dynamic {
			return true
		}
	}
	return false
}
