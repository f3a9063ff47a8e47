package check

import (
	"fmt"
	"go/token"
	"slices"

	"github.com/takeln/takeln/gen/internal/model"
)

// meetings reports each node that parallel paths can both reach, and that does not say what should happen then.
func (c *checker) meetings() {
	reported := map[*model.Node]bool{}
	examine := func(f fork) {
		if len(f.paths) < 2 {
			return
		}
		f.spread(func(arrival) bool { return false }, reported, c.diags.Add)
		// A join inside one path does not wait for the others, so what follows it can still run twice.
		f.spread(func(a arrival) bool {
			return !slices.ContainsFunc(f.paths, func(other *model.Node) bool { return other != a.path && f.entry.plan.Awaits(a.at.Index, other.Index) })
		}, reported, c.diags.Warn)
	}
	for _, e := range c.entries {
		examine(fork{e, nil, e.first})
		for _, n := range e.nodes {
			if n.Splits { // its branches meet only at their join
				continue
			}
			for _, paths := range n.Outcomes() {
				examine(fork{e, n, paths})
			}
		}
	}
}

// A fork is a node, or the entry itself if nil, and the nodes that it makes due together.
type fork struct {
	entry *entry
	node  *model.Node
	paths []*model.Node
}

// An arrival is one path of a fork getting to a node.
type arrival struct{ path, from, at *model.Node }

// spread follows all the paths at once, past only the joins that passes allows. Each
// node belongs to the path that gets there first, so only the first meeting is reported.
func (f fork) spread(passes func(arrival) bool, reported map[*model.Node]bool, report func(pos token.Position, message, fix string)) {
	var queue []arrival
	for _, n := range f.paths {
		queue = append(queue, arrival{n, f.node, n})
	}
	first := map[*model.Node]arrival{}
	for ; len(queue) > 0; queue = queue[1:] {
		a, n := queue[0], queue[0].at
		if f.node != nil && f.node.Branch != nil && !f.node.Branch.Holds(n) {
			continue // a branch ends only once
		}
		stated := n.JoinStated || n.Partial
		if earlier, met := first[n]; met {
			if earlier.path != a.path && !stated && !reported[n] {
				reported[n] = true
				report(n.Pos, fmt.Sprintf("parallel paths from %s both reach %s, from %s and from %s", f.describe(f.node), n.Name, f.describe(earlier.from), f.describe(a.from)),
					"add join to wait for both and run once, or join=false to run in each wave in which one arrives")
			}
			continue
		}
		first[n] = a
		if n.Splits && n.Branches == nil {
			continue // a mistake has been reported that keeps its branches from being known
		}
		// Coming back to the fork starts a new round, not more of this one.
		if n != f.node && (!stated || n.Join && passes(a)) {
			for _, next := range n.Successors() {
				queue = append(queue, arrival{a.path, n, next})
			}
		}
	}
}

func (f fork) describe(n *model.Node) string {
	if n == nil {
		return f.entry.name
	}
	return n.Name
}

// mutualJoins warns of joins that would wait for each other.
func (c *checker) mutualJoins() {
	warned := map[*model.Node]bool{}
	for _, e := range c.entries {
		var joins []*model.Node
		for _, k := range e.nodes {
			if !k.Join {
				continue
			}
			for _, j := range joins {
				if !warned[k] && j.Branch == k.Branch && e.plan.Feeds(j.Index, k.Index) && e.plan.Feeds(k.Index, j.Index) {
					warned[k] = true
					c.diags.Warn(k.Pos, fmt.Sprintf("the joins %s and %s feed each other; when both are due, %s runs first because it is declared first", j.Name, k.Name, j.Name),
						"check that this order is right, or make one of them join=false")
				}
			}
			joins = append(joins, k)
		}
	}
}
