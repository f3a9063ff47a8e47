package check

import (
	"fmt"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/model"
)

// A loss is a way for a join to miss a path: a node fails, and its catch need not come back.
type loss struct {
	join, failed *model.Node
	// arriving marks the nodes, the join among them, from which another path can still get to the join.
	arriving []bool
}

// lostPaths reports each join that could run after a loss, and does not say whether it should.
func (c *checker) lostPaths() {
	if c.Partial {
		return
	}
	reported := map[*model.Node]bool{}
	for _, e := range c.entries {
		c.lostPathsFrom(e, reported)
	}
}

func (c *checker) lostPathsFrom(e *entry, reported map[*model.Node]bool) {
	losses := c.losses(e)
	if len(losses) == 0 {
		return
	}
	// A branch can suffer the losses of all its nodes.
	pooled := map[*model.Branch][]loss{}
	for _, n := range e.nodes {
		for b := n.Branch; b != nil; b = b.Split.Branch {
			pooled[b] = append(pooled[b], losses[n.Index]...)
		}
	}
	c.waves(e, func(within *model.Branch, wave, waiting []int) {
		for _, i := range wave {
			n, possible := c.Nodes[i], losses[i]
			if n.Branch != within {
				possible = pooled[n.Branch]
			}
			for _, l := range possible {
				if reported[l.join] || leaves(l.failed, within) {
					continue
				}
				running := func(other int) bool {
					withdrawn := n.Branch != within && isSibling(c.Nodes[other].Branch, n.Branch) && leaves(l.failed, n.Branch)
					return l.arriving[other] && other != l.join.Index && other != i && !withdrawn
				}
				held := func(other int) bool { return l.arriving[other] }
				if slices.ContainsFunc(wave, running) || slices.ContainsFunc(waiting, held) {
					reported[l.join] = true
					c.reportLoss(l)
				}
			}
		}
	})
}

// leaves reports whether the catch of n leaves b, which holds n or is nil, and so withdraws the branches of b's split.
func leaves(n *model.Node, b *model.Branch) bool {
	if b == nil || n.Catch == nil {
		return false
	}
	if to := n.Catch.To; to != nil {
		return to != b.Split.Rejoin && !b.Holds(to)
	}
	// END leaves each split that has a join, up to the first that has none.
	for inner := n.Branch; inner != nil && inner.Split.Rejoin != nil; inner = inner.Split.Branch {
		if inner == b {
			return true
		}
	}
	return false
}

func isSibling(a, b *model.Branch) bool { return a != nil && a.Split == b.Split }

func (c *checker) reportLoss(l loss) {
	join := l.join.Name
	c.errorf(l.join.Pos, fmt.Sprintf("add oncatch=skip to leave %s out when that happens, or oncatch=run to run it with the paths that arrive", join),
		"%s could run although %s has failed: from its catch=%s (at %s) the run may end without coming to %[1]s, while another path arrives there",
		join, l.failed.Name, l.failed.Catch.Target(), diag.At(l.failed.Catch.Pos))
}

// losses returns those of the joins that have no oncatch=, by the index of the node that fails.
func (c *checker) losses(e *entry) map[int][]loss {
	losses := map[int][]loss{}
	for _, failed := range e.nodes {
		if failed.Catch == nil {
			continue
		}
		for _, join := range e.nodes {
			withdrawn := join.Branch.Holds(failed) && leaves(failed, join.Branch)
			if join.OnCatchStated || withdrawn || !e.expects(join, failed) {
				continue
			}
			if to := failed.Catch.To; to == nil || c.ending(join, failed)[to.Index] {
				losses[failed.Index] = append(losses[failed.Index], loss{join, failed, c.arriving(e, join, failed)})
			}
		}
	}
	return losses
}

func (e *entry) expects(join, n *model.Node) bool {
	return join.Join && e.plan.Expects(join.Index, n.Index, indexes(model.Targets(n.Next...)))
}

// arriving marks the nodes on join's paths that get to it without failed, or a join that is skipped when that fails.
func (c *checker) arriving(e *entry, join, failed *model.Node) []bool {
	arriving := make([]bool, len(c.Nodes))
	arriving[join.Index] = true
	before := map[*model.Node][]*model.Node{}
	for _, n := range e.nodes {
		skipped := n.SkipOnCatch && e.expects(n, failed)
		if e.plan.InBranchOf(join.Index, n.Index) && n != failed && !skipped {
			for _, next := range n.Successors() {
				before[next] = append(before[next], n)
			}
		}
	}
	for queue := []*model.Node{join}; len(queue) > 0; queue = queue[1:] {
		for _, n := range before[queue[0]] {
			if !arriving[n.Index] {
				arriving[n.Index], queue = true, append(queue, n)
			}
		}
	}
	return arriving
}
