package check

import (
	"fmt"
	"go/types"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/shape"
)

func (c *checker) eachWrites() {
	for _, n := range c.Nodes {
		if n.Each == nil {
			continue
		}
		for _, w := range n.Writes {
			if parts := c.State.Writes(w.Path); len(parts) > 0 {
				c.errorf(w.Pos, "return the value as part of the item's result, and change the state in a later node",
					"%s writes %s%s, but the items of an each= node share the state and may only read it", n.Name, parts[0].Field, through(n, w))
			}
		}
	}
}

// A claim is a node's write to a part of the state that has no merge rule.
type claim struct {
	node  *model.Node
	part  shape.Write
	write load.Write
}

// claimsOf returns n's first write to each part without a rule.
func (c *checker) claimsOf(n *model.Node) []claim {
	writes := n.Writes
	if n.Each != nil {
		writes = nil
		if into := n.Each.Into; into.Path != nil {
			writes = []load.Write{{Path: into.Path, Pos: into.Pos, In: n.Name}}
		}
	}
	var claims []claim
	claimed := map[string]bool{}
	for _, w := range writes {
		for _, part := range c.State.Writes(w.Path) {
			if !part.Ruled && !claimed[part.Field] {
				claimed[part.Field], claims = true, append(claims, claim{n, part, w})
			}
		}
	}
	return claims
}

// conflicts reports each node that writes what an earlier node of the same wave does.
func (c *checker) conflicts() {
	claims := make([][]claim, len(c.Nodes))
	for i, n := range c.Nodes {
		claims[i] = c.claimsOf(n)
	}
	reported := map[*claim]bool{}
	c.waves(func(wave []int) {
		owners := map[string]*claim{}
		for _, n := range wave {
			for i := range claims[n] {
				second := &claims[n][i]
				if first := owners[second.part.Field]; first == nil {
					owners[second.part.Field] = second
				} else if !reported[second] {
					reported[second] = true
					c.reportConflict(first, second)
				}
			}
		}
	})
}

func (c *checker) reportConflict(first, second *claim) {
	field := second.part.Var
	c.errorf(second.write.Pos,
		fmt.Sprintf("put //takeln:merge %s on %s (declared at %s), or have each node write a field of its own", rulesFor(field.Type()), field.Name(), diag.At(c.pkg.Position(field))),
		"%s writes %s%s, and so does %s%s (at %s), which can run in the same wave",
		second.node.Name, second.part.Field, through(second.node, second.write), first.node.Name, through(first.node, first.write), diag.At(first.write.Pos))
}

// through names the helper that holds a write, if the node itself does not.
func through(n *model.Node, w load.Write) string {
	if w.In == n.Name {
		return ""
	}
	return " through " + w.In
}

// rulesFor lists the rules that suit a field, the likeliest first.
func rulesFor(t types.Type) string {
	switch t := t.Underlying().(type) {
	case *types.Slice:
		return "append (or last or func=F)"
	case *types.Map:
		return "keys (or last or func=F)"
	case *types.Basic:
		if t.Info()&(types.IsInteger|types.IsFloat) != 0 {
			return "sum (or min, max, last or func=F)"
		}
	}
	return "last (or func=F)"
}
