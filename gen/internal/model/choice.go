package model

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
)

// A candidate is one mention of a node that a choice may return.
type candidate struct {
	node *Node
	arms []analysis.Arm
}

// readChoice returns what a route or a picking node may choose, and whether that is all of it.
func (g *graphBuilder) readChoice(c *Choice, fn *types.Func, d *directive.Directive) (edges []Edge, complete bool) {
	picks := g.pkg.bodies.Picks(fn, g.generated(naming.NodeType))
	complete = true
	var candidates []candidate
	add := func(key string, v directive.Value, arms []analysis.Arm, counts bool) {
		e, ok := g.edge(fn.Name(), key, v, true)
		if complete = complete && ok; ok {
			edges = append(edges, e)
		}
		if e.To != nil && counts {
			candidates = append(candidates, candidate{e.To, arms})
		}
	}
	stated := map[string]bool{}
	for _, v := range d.List("to") {
		stated[v.Text] = true
		add("to", v, nil, picks.Unknown != "")
	}
	for _, m := range picks.Mentions {
		// to= narrows what a shared helper or table offers.
		if m.Own || stated[m.Node] || !d.Has("to") {
			add("", directive.Value{Text: m.Node, Pos: m.Pos}, m.Arms, true)
		}
	}
	if c.Many {
		budget := maxSplits
		c.Together = together(candidates, &budget)
	}

	const fix = "list every node that it may return in its directive, as in to=A,B,END"
	misspelt := slices.ContainsFunc(g.pkg.Undefined(), func(u load.Undefined) bool { return strings.HasPrefix(u.Name, naming.NodeType(g.Type.Name())) })
	switch {
	case d.Garbled || misspelt || d.Has("to") && len(stated) == 0:
		return edges, false
	case d.Has("to"):
	case picks.Unknown != "":
		g.pkg.errorf(picks.UnknownPos, fix, "cannot tell which nodes %s may return, because that depends on %s", fn.Name(), picks.Unknown)
		return edges, false
	case len(picks.Mentions) == 0:
		g.pkg.errorf(g.pkg.Position(fn), "return constants such as "+naming.Constant(g.Type.Name(), naming.End)+", or "+fix, "%s chooses the next node, but mentions none", fn.Name())
		return edges, false
	}
	return edges, complete
}

// maxSplits bounds the work on a function with many independent choices. Sets
// past it go unchecked, which leaves their conflicts to the runtime.
const maxSplits = 256

// together returns the sets of two or more nodes that are left once one arm of each choice is taken.
func together(candidates []candidate, budget *int) [][]*Node {
	choice, contested := contestedChoice(candidates)
	if !contested {
		var set []*Node
		for _, c := range candidates {
			set = append(set, c.node)
		}
		slices.SortFunc(set, func(a, b *Node) int { return a.Index - b.Index })
		if set = slices.Compact(set); len(set) < 2 {
			return nil
		}
		return [][]*Node{set}
	}
	if *budget--; *budget < 0 {
		return nil
	}
	var always []candidate
	var order []token.Pos
	byArm := map[token.Pos][]candidate{}
	for _, c := range candidates {
		i := slices.IndexFunc(c.arms, func(a analysis.Arm) bool { return a.Choice == choice })
		if i < 0 {
			always = append(always, c)
			continue
		}
		taken := c.arms[i].Taken
		if byArm[taken] == nil {
			order = append(order, taken)
		}
		byArm[taken] = append(byArm[taken], c)
	}
	var sets [][]*Node
	for _, taken := range order {
		sets = append(sets, together(append(byArm[taken], always...), budget)...)
	}
	return sets
}

// contestedChoice finds a choice that has candidates in two of its arms.
func contestedChoice(candidates []candidate) (token.Pos, bool) {
	taken := map[token.Pos]token.Pos{}
	for _, c := range candidates {
		for _, arm := range c.arms {
			if other, seen := taken[arm.Choice]; seen && other != arm.Taken {
				return arm.Choice, true
			}
			taken[arm.Choice] = arm.Taken
		}
	}
	return token.NoPos, false
}
