package model

import (
	"fmt"
	"go/types"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/naming"
)

func typesOf(tuple *types.Tuple) []types.Type {
	var list []types.Type
	for v := range tuple.Variables() {
		list = append(list, v.Type())
	}
	return list
}

// generated returns the type that the stand-in for the output declares under a name.
func (g *graphBuilder) generated(name func(graph string) string) types.Type {
	if obj := g.pkg.Types.Scope().Lookup(name(g.Type.Name())); obj != nil {
		return obj.Type()
	}
	return types.Typ[types.Invalid]
}

// takesRunner reports whether the last parameter is the graph's runner.
func (g *graphBuilder) takesRunner(sig *types.Signature) bool {
	count := sig.Params().Len()
	return count > 0 && types.Identical(sig.Params().At(count-1).Type(), g.generated(naming.Runner))
}

// choiceOf returns the choice that a result of type t makes, or nil if t holds no nodes.
func (g *graphBuilder) choiceOf(t types.Type) *Choice {
	switch nodeType := g.generated(naming.NodeType); {
	case types.Identical(t, nodeType):
		return &Choice{}
	case types.Identical(t, types.NewSlice(nodeType)):
		return &Choice{Many: true}
	}
	return nil
}

// stateFault says what is wrong with t as the state parameter, or returns "".
func (g *graphBuilder) stateFault(t types.Type) string {
	switch {
	case g.state == nil || types.Identical(t, types.NewPointer(g.state)):
		return ""
	case types.Identical(t, g.state):
		return "takes its state by value"
	}
	return fmt.Sprintf("takes %s, but the state of %s is %s", g.pkg.spell(t), g.Type.Name(), g.pkg.spell(g.state))
}

// stateParam writes the state parameter for a fix.
func (g *graphBuilder) stateParam() string {
	if g.state == nil {
		return "s *State"
	}
	return "s *" + g.pkg.spell(g.state)
}

// leadingFault says what is wrong with the two parameters that every node has, or returns "".
func (g *graphBuilder) leadingFault(sig *types.Signature) string {
	params := typesOf(sig.Params())
	switch {
	case len(params) == 0 || !analysis.IsContext(params[0]):
		return "does not take a context.Context first"
	case len(params) == 1:
		return "does not take the state"
	case sig.Variadic():
		return "is variadic"
	}
	return g.stateFault(params[1])
}

// readSignature learns from a node's signature whether it picks and whether it is dynamic.
func (g *graphBuilder) readSignature(n *Node, d *directive.Directive) {
	if g.pkg.ReportSignature(n.Method) {
		n.Partial = true
		return
	}
	if d.Has("each") {
		g.readEach(n, d)
		return
	}
	sig, graph := n.Method.Signature(), g.Type.Name()
	params, results := typesOf(sig.Params()), typesOf(sig.Results())
	n.Dynamic = len(params) == 3 && g.takesRunner(sig)
	if len(results) > 0 {
		n.Choice = g.choiceOf(results[0])
	}

	wantParams, wantResults, wantCount := "ctx context.Context, "+g.stateParam(), "error", 1
	if n.Dynamic {
		wantParams += ", run " + naming.Runner(graph)
	}
	if n.Choice != nil && !n.Child {
		wantResults, wantCount = "("+g.pkg.spell(results[0])+", error)", 2
	}
	fault, otherwise := g.leadingFault(sig), ""
	switch {
	case fault != "":
	case len(params) > 2 && !n.Dynamic:
		fault, otherwise = "takes more than a context and the state", "; an item needs each=, and a dynamic node takes a "+naming.Runner(graph)
	case n.Child && n.Choice != nil:
		fault, n.Choice = "is a child, so it cannot pick a successor", nil
	case len(results) == 0 || !analysis.IsError(results[len(results)-1]):
		fault = "does not return an error"
	case len(results) != wantCount:
		fault, otherwise = "returns "+g.pkg.spell(results[0]), "; change the state in place, or return a "+naming.NodeType(graph)+" to pick the next node"
		n.Partial = true
	default:
		return
	}
	g.pkg.errorf(g.pkg.Position(n.Method), fmt.Sprintf("declare it as %s(%s) %s%s", n.Name, wantParams, wantResults, otherwise), "the node %s %s", n.Name, fault)
}

// readRoute returns the choice that a route makes, or nil if its result holds no nodes.
func (g *graphBuilder) readRoute(route *types.Func) *Choice {
	if g.pkg.ReportSignature(route) {
		return nil
	}
	params, results := typesOf(route.Signature().Params()), typesOf(route.Signature().Results())
	nodeType := naming.NodeType(g.Type.Name())
	var choice *Choice
	if len(results) > 0 {
		choice = g.choiceOf(results[0])
	}
	var fault string
	switch {
	case len(params) != 1:
		fault = "must take just the state"
	case choice == nil || len(results) != 1:
		fault = "must return just a " + nodeType + " or a []" + nodeType
	default:
		fault = g.stateFault(params[0])
	}
	if fault != "" {
		g.pkg.errorf(g.pkg.Position(route), fmt.Sprintf("declare it as %s(%s) %s; work that needs a context or can fail belongs in a node", route.Name(), g.stateParam(), nodeType), "the route %s %s", route.Name(), fault)
	}
	if choice != nil {
		choice.Route = route
	}
	return choice
}
