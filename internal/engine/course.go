package engine

import (
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/plan"
)

// A course is the graph, or one of its branches, as it runs from some of its nodes. Where it starts decides which joins wait for what.
type course struct {
	*Graph
	plan *plan.Graph
	// first is the wave that it begins with.
	first lineup
	// expectedBy lists the joins with oncatch=skip that do not run if a node fails into its catch.
	expectedBy map[*node][]*node

	// The rest is a branch's. members is by node index, and has those of the branches inside it too.
	members []bool
	// split is the node that it follows, and join the one at which it meets the others, if any.
	split, join *node
	// writes lists all that its nodes may assign.
	writes []string
}

// chart works out the graph's courses.
func (g *Graph) chart() {
	g.forward, g.undo = g.newCourse(g.lookUp(g.outline.Start), nil), g.newCourse(g.lookUp(g.outline.OnCancel), nil)
	g.noBranch = g.newCourse(nil, make([]bool, len(g.nodes)))
	for i := range g.nodes {
		if n := &g.nodes[i]; n.Splits && n.Branch == "" {
			g.chartBranches(n, g.forward, g.undo)
		}
	}
}

// chartBranches gives a course to each branch of split, and to those inside them. outer are the courses that split is on.
func (g *Graph) chartBranches(split *node, outer ...*course) {
	for _, first := range split.next {
		members := make([]bool, len(g.nodes))
		for i := range g.nodes {
			members[i] = g.inBranch(&g.nodes[i], first)
		}
		c := g.newCourse([]*node{first}, members)
		c.split, c.join, first.begins = split, g.byName[split.Rejoin], c
		for i := range g.nodes {
			if !members[i] {
				continue
			}
			n := &g.nodes[i]
			c.writes = union(c.writes, n.rules.Writes)
			for _, around := range outer {
				for _, join := range around.expectedBy[n] {
					if !c.has(join) {
						put(&c.expectedBy, n, union(c.expectedBy[n], []*node{join}))
					}
				}
			}
		}
		for i := range g.nodes {
			if n := &g.nodes[i]; n.Splits && n.Branch == first.Name {
				g.chartBranches(n, c)
			}
		}
	}
}

// inBranch reports whether n is in the branch that begins with first, or in one inside that.
func (g *Graph) inBranch(n, first *node) bool {
	for n != nil && n.Branch != "" {
		if n.Branch == first.Name {
			return true
		}
		n = g.byName[n.Branch].split
	}
	return false
}

// newCourse keeps to the given members, unless that is nil.
func (g *Graph) newCourse(start []*node, members []bool) *course {
	c := &course{Graph: g, members: members}
	planned := make([]plan.Node, len(g.nodes))
	for i := range g.nodes {
		if n := &g.nodes[i]; c.has(n) {
			next := slices.DeleteFunc(g.lookUp(append(slices.Clip(n.Next), n.Catch)), func(target *node) bool { return !c.has(target) })
			planned[i] = plan.Node{Next: indexes(next), Join: n.Join}
		}
	}
	c.plan = plan.New(indexes(start), planned)
	for k := range g.nodes {
		for i := 0; g.nodes[k].rules.SkipOnCatch && i < len(g.nodes); i++ {
			if n := &g.nodes[i]; n.Catch != "" && c.plan.Expects(k, i, indexes(n.next)) {
				put(&c.expectedBy, n, append(c.expectedBy[n], &g.nodes[k]))
			}
		}
	}
	for _, n := range start {
		c.first.add(n, journal.Arrival{})
	}
	c.holdBack(&c.first)
	return c
}

func (c *course) has(n *node) bool { return c.members == nil || c.members[n.index] }

// leavesFor reports whether a catch that leads from a branch to target, or if that is nil to END, leaves the branches.
func (c *course) leavesFor(target *node) bool {
	if target == nil {
		return c.join != nil
	}
	return c.split != nil && !c.has(target) && target != c.join
}

// branchCourse returns the course of a saved branch. One that this code no longer has apart from the others ends with its present wave.
func (g *Graph) branchCourse(branch *journal.Task) *course {
	if first := g.byName[branch.Name]; first != nil && first.begins != nil {
		return first.begins
	}
	c := g.successorOf(branch)
	for other := range branch.Graph().All {
		if other.Kind == journal.Branch && other != branch && g.successorOf(other) == c {
			return g.noBranch
		}
	}
	return c
}

// successorOf returns the course that a saved branch's first node is on now, or else the nodes that are due in it.
func (g *Graph) successorOf(branch *journal.Task) *course {
	for _, task := range append([]*journal.Task{branch}, branch.Children...) {
		if n := g.byName[task.Name]; n != nil && n.Branch != "" && (task == branch || task.Kind == journal.Node) {
			return g.byName[n.Branch].begins
		}
	}
	return g.noBranch
}

// course is the undo's only while the graph has one. Code that has lost its oncancel= still runs what was due.
func (l *level) course() *course {
	switch {
	case l.outer != nil:
		return l.graph.branchCourse(l.task)
	case l.task.Scope.Phase == journal.Undoing && len(l.graph.outline.OnCancel) > 0:
		return l.graph.undo
	default:
		return l.graph.forward
	}
}
