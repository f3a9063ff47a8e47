package check

import (
	"cmp"
	"fmt"
	"go/types"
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
	write analysis.Write
}

// claimsOf returns n's likeliest write to each part without a rule.
func (c *checker) claimsOf(n *model.Node) []claim {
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
	var claims []claim
	claimed := map[string]bool{}
	for _, w := range slices.SortedStableFunc(slices.Values(writes), func(a, b analysis.Write) int { return cmp.Compare(a.Likelihood, b.Likelihood) }) {
		for _, part := range c.State.Writes(w.Path) {
			if w.Likelihood != analysis.RolledBack && !part.Ruled && !claimed[part.Field] {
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
	rivals := map[*claim]*claim{}
	compete := func(wave, _ []int) {
		owners := map[string]*claim{}
		for _, n := range wave {
			for i := range claims[n] {
				second := &claims[n][i]
				first := owners[second.part.Field]
				rivals[second], owners[second.part.Field] = likelier(rivals[second], first), likelier(first, second)
			}
		}
	}
	for _, e := range c.entries {
		c.waves(e, compete)
	}
	for n := range claims {
		for i := range claims[n] {
			if second := &claims[n][i]; rivals[second] != nil {
				c.reportConflict(rivals[second], second)
			}
		}
	}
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
	report(second.write.Pos, fmt.Sprintf("%s %s %s%s, and so %s %s%s (at %s), which can run in the same wave",
		second.node.Name, verb, second.part.Field, through(second.node, second.write), echo, first.node.Name, through(first.node, first.write), diag.At(first.write.Pos)), fix)
}

// through names the helper that holds a write, if the node itself does not.
func through(n *model.Node, w analysis.Write) string {
	if w.In == n.Name {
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
