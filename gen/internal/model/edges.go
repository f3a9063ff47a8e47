package model

import (
	"fmt"
	"go/token"
	"go/types"
	"strings"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
	"github.com/takeln/takeln/runtime/spec"
)

// link resolves every name of a node, once all the nodes are known.
func (g *graphBuilder) link() {
	g.readFormerNames()
	g.Start = g.linkEntry("start")
	if g.directive.Has("oncancel") {
		g.OnCancel = g.linkEntry("oncancel")
	}
	for _, n := range g.Nodes {
		g.linkOwn(n, g.decls[n.Index].Directive)
	}
	for _, route := range g.routes {
		g.linkRoute(route)
	}
	for _, n := range g.Nodes {
		g.linkAfter(n, g.decls[n.Index].Directive)
	}
	for _, n := range g.Nodes {
		n.Next = distinct(n.Next)
		g.Partial = g.Partial || n.Partial
	}
	g.Partial = g.Partial || g.MissingSources
	g.reportUndefinedConstants()
}

// linkEntry reads a key of the graph that lists the nodes of a first wave.
func (g *graphBuilder) linkEntry(key string) []Edge {
	g.Partial = g.Partial || g.directive.Garbled || len(g.directive.List(key)) == 0
	var edges []Edge
	for _, v := range g.directive.List(key) {
		if e, ok := g.edge(g.Type.Name(), key, v, false); ok {
			edges = append(edges, e)
		}
	}
	g.reportRepeats(g.Type.Name(), key, g.directive)
	return distinct(edges)
}

// linkOwn reads the edges that a node's own directive and body give it.
func (g *graphBuilder) linkOwn(n *Node, d *directive.Directive) {
	if n.Called() {
		return
	}
	key := "next"
	if d.Has("branches") {
		key, n.Splits = "branches", true
		g.checkBranchList(n, d)
	}
	g.reportRepeats(n.Name, key, d)
	if v := d.Value("catch"); v.Text != "" {
		if e, ok := g.edge(n.Name, "catch", v, true); ok {
			n.Catch = &e
		}
	}
	n.Partial = n.Partial || d.Has(key) && len(d.List(key)) == 0
	for _, v := range d.List(key) {
		e, ok := g.edge(n.Name, key, v, !n.Splits)
		if n.Partial = n.Partial || !ok; ok {
			n.Next = append(n.Next, e)
		}
	}
	switch {
	case n.Choice == nil && d.Has("to") && !n.Partial:
		g.pkg.errorf(d.At("to"), "use next= for fixed edges, or return a "+naming.NodeType(g.Type.Name()), "%s has to=, but does not pick its successor", n.Name)
		n.Partial = true
	case n.Choice == nil:
	case n.Splits:
		g.pkg.errorf(d.At(key), "pick in one node, and put branches= on a node that it picks", "%s has two ways out: it has branches=, and it picks its successor", n.Name)
		n.Partial = true
	case d.Has("next"):
		g.pkg.errorf(d.At("next"), "remove next=; to= lists what a node may pick", "%s has two ways out: it has next=, and it picks its successor", n.Name)
		n.Partial = true
	default:
		var complete bool
		n.Next, complete = g.readChoice(n.Choice, n.Method, d)
		n.Partial = n.Partial || !complete
	}
	if n.Choice != nil && n.Policy.OnCrash == spec.CrashSkip {
		g.pkg.errorf(d.At("oncrash"), "use oncrash=rerun or oncrash=fail, or move the choice to a //takeln:route", "%s picks its successor, so with oncrash=skip nothing would say where to go", n.Name)
	}
}

// checkBranchList reports what is wrong with a branches= whatever nodes it names.
func (g *graphBuilder) checkBranchList(n *Node, d *directive.Directive) {
	switch list := d.List("branches"); {
	case d.Has("next"):
		g.pkg.errorf(d.At("next"), "keep one; what follows the branches is the join that they lead to", "%s has two ways out: it has branches=, and it has next=", n.Name)
		n.Partial = true
	case len(list) == 1 && !d.Garbled:
		g.pkg.errorf(list[0].Pos, "name two or more, or use next="+list[0].Text, "%s has only one branch", n.Name)
		n.Partial = true
	}
}

func (g *graphBuilder) linkRoute(route load.Decl) {
	method, d := route.Object.(*types.Func), route.Directive
	choice := g.readRoute(method)
	var edges []Edge
	complete := false
	if choice != nil {
		edges, complete = g.readChoice(choice, method, d)
	}
	g.MissingSources = g.MissingSources || d.Garbled || len(d.List("from")) == 0
	for _, v := range d.List("from") {
		from, ok := g.edge("the route "+method.Name(), "from", v, false)
		if !ok {
			g.MissingSources = true
			continue
		}
		n := from.To
		if other := g.wayOut(n); other != "" {
			g.pkg.errorf(v.Pos, "keep one of them", "%s has two ways out: %s, and the route %s leads from it", n.Name, other, method.Name())
			n.Partial = true
			continue
		}
		n.Choice, n.Next, n.Partial = choice, edges, n.Partial || !complete
	}
}

// wayOut describes the way out that n has so far, or returns "".
func (g *graphBuilder) wayOut(n *Node) string {
	switch {
	case n.Choice != nil && n.Choice.Route != nil:
		return fmt.Sprintf("it has the route %s (at %s)", n.Choice.Route.Name(), diag.At(g.pkg.Position(n.Choice.Route)))
	case n.Choice != nil:
		return fmt.Sprintf("it picks its successor (at %s)", diag.At(g.pkg.Position(n.Method)))
	case n.Splits:
		return fmt.Sprintf("it has branches= (at %s)", diag.At(g.decls[n.Index].Directive.At("branches")))
	case len(n.Next) > 0:
		return fmt.Sprintf("it has next= (at %s)", diag.At(n.Next[0].Pos))
	}
	return ""
}

func (g *graphBuilder) linkAfter(n *Node, d *directive.Directive) {
	if n.Called() {
		return
	}
	g.reportRepeats(n.Name, "after", d)
	g.MissingSources = g.MissingSources || d.Has("after") && (d.Garbled || len(d.List("after")) == 0)
	for _, v := range d.List("after") {
		from, ok := g.edge(n.Name, "after", v, false)
		switch {
		case !ok:
			g.MissingSources = true
		case from.To.Choice != nil:
			g.pkg.errorf(v.Pos, fmt.Sprintf("remove %s from after=, and have it choose %s; write join if after= is then empty", from.To.Name, n.Name),
				"%s has two ways out: %s, and %s is after it", from.To.Name, g.wayOut(from.To), n.Name)
			g.Partial = true
		case from.To.Splits:
			g.pkg.errorf(v.Pos, fmt.Sprintf("name the last node of each branch in after=, in place of %s", from.To.Name),
				"%s has two ways out: %s, and %s is after it", from.To.Name, g.wayOut(from.To), n.Name)
			g.MissingSources = true
		default:
			from.To.Next = append(from.To.Next, Edge{To: n, Pos: v.Pos})
		}
	}
}

// edge resolves the name in owner's key=name. If the name is a plain slip, it
// reports that and goes on with the node that was meant.
func (g *graphBuilder) edge(owner, key string, v directive.Value, mayEnd bool) (Edge, bool) {
	name, graph := v.Text, g.Type.Name()
	said := fmt.Sprintf("%s has %s=%s", owner, key, name)
	if key == "" {
		said = owner + " can return " + name
	}
	if g.byName[name] == nil && name != naming.End {
		var fix string
		name, fix = g.guess(name, key, mayEnd)
		g.pkg.errorf(v.Pos, fix, "%s, but %s has no node %s", said, graph, v.Text)
	}
	switch n := g.byName[name]; {
	case name == naming.End && mayEnd:
		return Edge{Pos: v.Pos}, true
	case name == naming.End && key == "branches":
		g.pkg.errorf(v.Pos, "remove END; a branch has at least one node, which may have next=END", "%s, but END is not a node", said)
	case name == naming.End:
		g.pkg.errorf(v.Pos, "name a node", "%s, but END is not a node", said)
	case n != nil && n.Child:
		g.pkg.errorf(v.Pos, "call it through a "+naming.Runner(graph)+", or remove its child", "%s, but %s is a child, which has no edges", said, name)
	case n != nil && n.Step != nil:
		g.pkg.errorf(v.Pos, fmt.Sprintf("name a node that takes run %s and calls run.%s", naming.Runner(graph), name), "%s, but %s is a step, which has no edges", said, name)
	case n != nil:
		return Edge{To: n, Pos: v.Pos}, true
	}
	g.Partial = true
	return Edge{}, false
}

// guess returns the node that an unknown name is a slip for, if any, and the fix.
func (g *graphBuilder) guess(name, key string, mayEnd bool) (meant, fix string) {
	if key != "" {
		key += "="
	}
	if method := g.method(name); method != nil {
		if analysis.Receiver(method) != g.Type {
			return "", g.promotedFix(method, directive.Node)
		}
		if g.Turn != nil && g.Turn.Method == method {
			return "", "name a node; " + name + " is the turn method, which runs before the graph starts"
		}
		return "", fmt.Sprintf("put //takeln:node above the method %s (declared at %s)", name, diag.At(g.pkg.Position(method)))
	}
	bare := strings.Trim(strings.TrimPrefix(name, naming.NodeType(g.Type.Name())), "_")
	if mayEnd && strings.EqualFold(bare, naming.End) {
		return naming.End, "use " + key + naming.End
	}
	if meant = diag.Closest(bare, g.names); meant != "" {
		return meant, fmt.Sprintf("use %s%s (declared at %s)", key, meant, diag.At(g.pkg.Position(g.byName[meant].Method)))
	}
	if len(g.names) == 0 {
		return "", "declare a method " + name + " with //takeln:node above it"
	}
	return "", "declare it, or use " + diag.Either(g.names)
}

func (g *graphBuilder) reportRepeats(owner, key string, d *directive.Directive) {
	seen := map[string]bool{}
	for _, v := range d.List(key) {
		if seen[v.Text] {
			g.pkg.errorf(v.Pos, "name it once; each= runs a node once for each item", "%s has %s twice in %s=", owner, v.Text, key)
		}
		seen[v.Text] = true
	}
}

// reportUndefinedConstants finds mentions of node constants that the output will not hold.
func (g *graphBuilder) reportUndefinedConstants() {
	graph := g.Type.Name()
	for _, use := range g.pkg.Undefined() {
		name, ok := strings.CutPrefix(use.Name, naming.NodeType(graph))
		if !ok || !token.IsIdentifier(name) {
			continue
		}
		meant, fix := g.guess(name, "", true)
		if meant != "" {
			fix = "did you mean " + naming.Constant(graph, meant) + "?"
		}
		g.pkg.errorf(use.Pos, fix, "%s is undefined, because %s has no node %s", use.Name, graph, name)
		g.Partial = true
	}
}

func distinct(edges []Edge) []Edge {
	var kept []Edge
	seen := map[*Node]bool{}
	for _, e := range edges {
		if !seen[e.To] {
			seen[e.To], kept = true, append(kept, e)
		}
	}
	return kept
}
