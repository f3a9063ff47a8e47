package check

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"slices"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/shape"
)

func (c *checker) eachWrites() {
	for _, n := range c.Nodes {
		if n.Each == nil {
			continue
		}
		for _, w := range n.Writes {
			if parts := c.State.Writes(w.Path); len(parts) > 0 && w.Step == "" {
				c.errorf(w.Pos, "return the value as part of the item's result, and change the state in a later node",
					"%s writes %s%s, but the items of an each= node share the state and may only read it", n.Name, parts[0].Field, through(n.Name, w))
			}
		}
	}
}

// A claim is a node's write to a part of the state that has no merge rule.
type claim struct {
	node  *model.Node
	part  shape.Write
	write analysis.Write
}

// claimsOf returns n's likeliest write to each part without a rule.
func (c *checker) claimsOf(n *model.Node) []*claim {
	writes := n.Writes
	if n.Each != nil {
		writes = nil
		if into := n.Each.Into; into.Path != nil {
			writes = []analysis.Write{{Path: into.Path, Pos: into.Pos, In: n.Name}}
			if n.Each.Append {
				writes[0].Rule = "append"
			}
		}
	}
	var claims []*claim
	claimed := map[string]bool{}
	for _, w := range slices.SortedStableFunc(slices.Values(writes), func(a, b analysis.Write) int { return cmp.Compare(a.Likelihood, b.Likelihood) }) {
		for _, part := range c.State.Writes(w.Path) {
			if w.Likelihood != analysis.RolledBack && w.Step == "" && !part.Ruled && !claimed[part.Field] {
				claimed[part.Field], claims = true, append(claims, &claim{n, part, w})
			}
		}
	}
	return claims
}

// conflicts reports each node that writes what an earlier node of the same wave does. A branch writes what any of its nodes does.
func (c *checker) conflicts() {
	claims := map[*model.Node][]*claim{}
	for _, n := range c.Nodes {
		claims[n] = c.claimsOf(n)
	}
	pooled := map[*model.Branch][]*claim{}
	for _, n := range c.Nodes {
		for _, b := range n.Branches {
			pooled[b] = pool(b, claims)
		}
	}
	rivals := map[*claim]*claim{}
	compete := func(within *model.Branch, wave, _ []int) {
		owners := map[string]*claim{}
		for _, i := range wave {
			n := c.Nodes[i]
			made := claims[n]
			if n.Branch != within {
				made = pooled[n.Branch]
			}
			for _, second := range made {
				first := owners[second.part.Field]
				rivals[second], owners[second.part.Field] = likelier(rivals[second], first), likelier(first, second)
			}
		}
	}
	for _, e := range c.entries {
		c.waves(e, compete)
	}
	for _, n := range c.Nodes {
		for _, second := range claims[n] {
			if rivals[second] != nil {
				c.reportConflict(rivals[second], second)
			}
		}
	}
}

// pool returns the likeliest claim of a branch's nodes to each part.
func pool(b *model.Branch, claims map[*model.Node][]*claim) []*claim {
	likeliest := map[string]*claim{}
	for _, n := range b.Nodes {
		for _, c := range claims[n] {
			likeliest[c.part.Field] = likelier(likeliest[c.part.Field], c)
		}
	}
	return slices.Collect(maps.Values(likeliest))
}

// likelier returns a, unless b is more likely to be written. Either may be nil.
func likelier(a, b *claim) *claim {
	if a == nil || b != nil && b.write.Likelihood < a.write.Likelihood {
		return b
	}
	return a
}

// collides reports whether c always happens, so that other conflicts whenever its
// line runs. A helper's line may never run for the node that calls it.
func (c *claim) collides(other *claim) bool {
	return c.write.Likelihood == analysis.Plain && (other.write.Likelihood == analysis.Plain || other.write.In == other.node.Name)
}

// reportConflict only warns if a condition may keep the writes apart.
func (c *checker) reportConflict(first, second *claim) {
	field, suggested := second.part.Var, ""
	if first.write.Rule == second.write.Rule {
		suggested = first.write.Rule
	}
	fix := fmt.Sprintf("put //takeln:merge %s on %s (declared at %s), or have each node write a field of its own", rulesFor(field.Type(), suggested), field.Name(), diag.At(c.pkg.Position(field)))
	report, verb, echo := c.diags.Add, "writes", "does"
	if !first.collides(second) && !second.collides(first) {
		report, verb, echo, fix = c.diags.Warn, "may write", "may", "if both can happen in one run, "+fix
	}
	report(second.write.Pos, fmt.Sprintf("%s %s %s%s, and so %s %s%s (at %s), %s",
		second.node.Name, verb, second.part.Field, through(second.node.Name, second.write), echo, first.node.Name, through(first.node.Name, first.write), diag.At(first.write.Pos), overlap(first.node, second.node)), fix)
}

// overlap says, of the first of two nodes, why its changes are merged with those of the second.
func overlap(first, second *model.Node) string {
	one, other := apart(first, second), apart(second, first)
	switch {
	case one != nil && other != nil && one.Split == other.Split:
		return "which is in another branch of " + one.Split.Name
	case one != nil:
		return "which runs beside it in a branch of " + one.Split.Name
	case other != nil:
		return "which can run beside the branches of " + other.Split.Name
	}
	return "which can run in the same wave"
}

// apart returns the outermost branch that holds n and not other, or nil.
func apart(n, other *model.Node) (outermost *model.Branch) {
	for b := n.Branch; b != nil && !b.Holds(other); b = b.Split.Branch {
		outermost = b
	}
	return outermost
}

// through names the helper that holds a write, if the node itself does not.
func through(node string, w analysis.Write) string {
	if w.In == node {
		return ""
	}
	return " through " + w.In
}

// rulesFor lists the rules that suit a field, first of all the one that its writes suggest.
func rulesFor(t types.Type, suggested string) string {
	rules := []string{"last"}
	switch t := t.Underlying().(type) {
	case *types.Slice:
		rules = []string{"last", "append"}
	case *types.Map:
		rules = []string{"keys", "last"}
	case *types.Basic:
		if t.Info()&(types.IsInteger|types.IsFloat) != 0 {
			rules = []string{"last", "min", "max", "sum"}
		}
	}
	i := max(0, slices.Index(rules, suggested))
	return fmt.Sprintf("%s (or %s)", rules[i], diag.Either(slices.Concat(rules[:i], rules[i+1:], []string{"func=F"})))
}
