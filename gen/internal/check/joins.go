package check

import (
	"fmt"

	"github.com/takeln/takeln/gen/internal/model"
)

// meetings reports each node that parallel branches can both reach, and that does not say what should happen then.
func (c *checker) meetings() {
	reported := map[*model.Node]bool{}
	c.meetingsAfter(nil, model.Targets(c.Start...), reported)
	for _, n := range c.Nodes {
		for _, branches := range n.Outcomes() {
			c.meetingsAfter(n, branches, reported)
		}
	}
}

// meetingsAfter spreads out from all the branches of one fork at once. Each node
// belongs to the branch that gets there first, so that only the first meeting shows.
func (c *checker) meetingsAfter(fork *model.Node, branches []*model.Node, reported map[*model.Node]bool) {
	if len(branches) < 2 {
		return
	}
	type arrival struct{ branch, from, at *model.Node }
	var queue []arrival
	for _, n := range branches {
		queue = append(queue, arrival{n, fork, n})
	}
	first := map[*model.Node]arrival{}
	for ; len(queue) > 0; queue = queue[1:] {
		a := queue[0]
		earlier, met := first[a.at]
		switch {
		case a.at.JoinStated || a.at.Partial:
		case !met:
			first[a.at] = a
			// Coming back to the fork starts a new round, not more of this one.
			if a.at != fork {
				for _, next := range a.at.Successors() {
					queue = append(queue, arrival{a.branch, a.at, next})
				}
			}
		case earlier.branch != a.branch && !reported[a.at]:
			reported[a.at] = true
			c.errorf(a.at.Pos, "add join to wait for both and run once, or join=false to run in each wave in which one arrives",
				"parallel branches from %s both reach %s, from %s and from %s", describe(fork), a.at.Name, describe(earlier.from), describe(a.from))
		}
	}
}

func describe(n *model.Node) string {
	if n == nil {
		return "the start"
	}
	return n.Name
}

// mutualJoins warns of joins that would wait for each other.
func (c *checker) mutualJoins() {
	var joins []*model.Node
	for _, k := range c.Nodes {
		if !k.Join {
			continue
		}
		for _, j := range joins {
			if c.plan.Feeds(j.Index, k.Index) && c.plan.Feeds(k.Index, j.Index) {
				c.diags.Warn(k.Pos, fmt.Sprintf("the joins %s and %s feed each other; when both are due, %s runs first because it is declared first", j.Name, k.Name, j.Name),
					"check that this order is right, or make one of them join=false")
				break
			}
		}
		joins = append(joins, k)
	}
}
