package check

import (
	"fmt"
	"go/token"
	"maps"
	"slices"

	"github.com/takeln/takeln/gen/internal/model"
)

// meetings reports each node that parallel branches can both reach, and that does not say what should happen then.
func (c *checker) meetings() {
	reported := map[*model.Node]bool{}
	examine := func(f fork) {
		if len(f.branches) < 2 {
			return
		}
		report := func(add func(pos token.Position, message, fix string)) func(first, second arrival) {
			return func(first, second arrival) {
				if n := first.at; !reported[n] {
					reported[n] = true
					add(n.Pos, fmt.Sprintf("parallel branches from %s both reach %s, from %s and from %s", describe(f.node), n.Name, describe(first.from), describe(second.from)),
						"add join to wait for both and run once, or join=false to run in each wave in which one arrives")
				}
			}
		}
		// A join inside one branch does not wait for the others, so what follows it can still run twice.
		if lone := f.spread(nil, report(c.diags.Add)); lone {
			f.spread(f.privateNodes(), report(c.diags.Warn))
		}
	}
	examine(fork{nil, model.Targets(c.Start...)})
	for _, n := range c.Nodes {
		for _, branches := range n.Outcomes() {
			examine(fork{n, branches})
		}
	}
}

// A fork is a node, or the start if nil, and the nodes that it makes due together.
type fork struct {
	node     *model.Node
	branches []*model.Node
}

// An arrival is one branch of a fork getting to a node.
type arrival struct{ branch, from, at *model.Node }

// walk visits arrivals nearest first, and goes on from those that visit approves.
// It ends on coming back to the fork, which starts a new round.
func (f fork) walk(visit func(arrival) bool) {
	var queue []arrival
	for _, n := range f.branches {
		queue = append(queue, arrival{n, f.node, n})
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if a := queue[0]; visit(a) && a.at != f.node {
			for _, next := range a.at.Successors() {
				queue = append(queue, arrival{a.branch, a.at, next})
			}
		}
	}
}

// spread gives each node to the branch that gets there first, so that meet sees only
// where branches first come together. It stops at joins, except those in through,
// and reports whether one of them was reached by a single branch.
func (f fork) spread(through map[*model.Node]bool, meet func(first, second arrival)) (lone bool) {
	first, joins := map[*model.Node]arrival{}, map[*model.Node]bool{}
	f.walk(func(a arrival) bool {
		earlier, met := first[a.at]
		stated := a.at.JoinStated || a.at.Partial
		switch {
		case !met:
			first[a.at], joins[a.at] = a, a.at.Join
			return !stated || a.at.Join && through[a.at]
		case earlier.branch != a.branch:
			if joins[a.at] = false; !stated {
				meet(earlier, a)
			}
		}
		return false
	})
	return slices.Contains(slices.Collect(maps.Values(joins)), true)
}

// privateNodes marks the nodes that only one branch can reach.
func (f fork) privateNodes() map[*model.Node]bool {
	owner, private := map[*model.Node]*model.Node{}, map[*model.Node]bool{}
	f.walk(func(a arrival) bool {
		if owner[a.at] == nil {
			owner[a.at], private[a.at] = a.branch, true
			return true
		}
		second := private[a.at] && owner[a.at] != a.branch
		private[a.at] = private[a.at] && !second
		return second
	})
	return private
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
