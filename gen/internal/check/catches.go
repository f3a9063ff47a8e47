package check

import (
	"fmt"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/model"
)

// A loss is a way for a join to miss a branch: a node fails, and its catch need not come back.
type loss struct {
	join, failed *model.Node
	// arriving marks the nodes, the join among them, from which another branch can still get to the join.
	arriving []bool
}

// lostBranches reports each join that could run after a loss, and does not say whether it should.
func (c *checker) lostBranches() {
	if c.Partial {
		return
	}
	reported := map[*model.Node]bool{}
	for _, e := range c.entries {
		c.lostBranchesFrom(e, reported)
	}
}

func (c *checker) lostBranchesFrom(e *entry, reported map[*model.Node]bool) {
	losses := c.losses(e)
	if len(losses) == 0 {
		return
	}
	c.waves(e, func(wave, waiting []int) {
		for _, n := range wave {
			for _, l := range losses[n] {
				running := func(other int) bool { return l.arriving[other] && other != l.join.Index }
				held := func(other int) bool { return l.arriving[other] }
				if !reported[l.join] && (slices.ContainsFunc(wave, running) || slices.ContainsFunc(waiting, held)) {
					reported[l.join] = true
					c.reportLoss(l)
				}
			}
		}
	})
}

func (c *checker) reportLoss(l loss) {
	join := l.join.Name
	c.errorf(l.join.Pos, fmt.Sprintf("add oncatch=skip to leave %s out when that happens, or oncatch=run to run it with the branches that arrive", join),
		"%s could run although %s has failed: from its catch=%s (at %s) the run may end without coming to %[1]s, while another branch arrives there",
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
			if join.OnCatchStated || !e.expects(join, failed) {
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

// arriving marks the nodes in join's branches that get to it without failed, or a join that is skipped when that fails.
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
