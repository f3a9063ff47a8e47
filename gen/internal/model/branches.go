package model

import (
	"maps"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
)

// findBranches works out which nodes belong to each branch, and the join that a split's branches share.
func (g *Graph) findBranches(diags *diag.List) {
	if g.Partial {
		return
	}
	f := &branchFinder{Graph: g, before: map[*Node][]*Node{}, seen: nodeSet{}, gathered: map[*Node]nodeSet{}}
	for _, n := range g.Nodes {
		for _, next := range n.Successors() {
			f.before[next] = append(f.before[next], n)
		}
	}
	// Splits that can never run, which package check reports, could each lie within the other.
	reachable := flood(g.entries(), (*Node).Successors, func(*Node) bool { return true })
	for _, n := range reachable.among(g.Nodes) {
		f.resolve(n)
	}
	if len(f.found) == 0 {
		return
	}
	*diags = append(*diags, f.found...)
	// No check can rely on branches that overlap.
	g.Partial = true
	for _, n := range g.Nodes {
		n.Branch, n.Branches, n.Rejoin = nil, nil, nil
	}
}

func (g *Graph) entries() []*Node { return Targets(slices.Concat(g.Start, g.OnCancel)...) }

type branchFinder struct {
	*Graph
	// before lists the nodes that lead to each one, by a catch too.
	before map[*Node][]*Node
	// seen holds the splits that are resolved, or being resolved.
	seen nodeSet
	// gathered caches gatherings.
	gathered map[*Node]nodeSet
	found    diag.List
}

// A split is a node with branches=, while they are worked out.
type split struct {
	*branchFinder
	node   *Node
	firsts []*Node
	// outside holds the nodes that can run without one of the branches having begun, or once they have merged.
	outside nodeSet
	// reached holds, by first node, all that a branch can lead to, and owned what only it can.
	reached, owned map[*Node]nodeSet
}

// resolve sets the Branches and Rejoin of n, if it splits, and the Branch of each node in them.
func (f *branchFinder) resolve(n *Node) {
	if !n.Splits || f.seen[n] {
		return
	}
	f.seen[n] = true
	s := &split{branchFinder: f, node: n, firsts: n.onward(), reached: map[*Node]nodeSet{}, owned: map[*Node]nodeSet{}}
	s.divide()
	// Nested splits come first, as a node's Branch is the innermost.
	for _, first := range s.firsts {
		for _, inner := range s.owned[first].among(f.Nodes) {
			f.resolve(inner)
		}
	}
	n.Rejoin = s.findJoin()
	if n.Rejoin != nil {
		s.exclude(flood([]*Node{n.Rejoin}, (*Node).Successors, s.isPast))
	}
	for _, first := range s.firsts {
		b := &Branch{Split: n, First: first, Nodes: s.members(first).among(f.Nodes)}
		for _, member := range b.Nodes {
			if member.Branch == nil {
				member.Branch = b
			}
		}
		n.Branches = append(n.Branches, b)
	}
	s.checkEdges()
}

// isPast reports whether a path that comes to n has not come back to the split or to the start of a branch.
func (s *split) isPast(n *Node) bool { return n != s.node && !slices.Contains(s.firsts, n) }

// divide finds what each branch reaches and owns.
func (s *split) divide() {
	reachers := map[*Node]int{}
	for _, first := range s.firsts {
		s.reached[first] = flood([]*Node{first}, (*Node).Successors, s.isPast)
		for n := range s.reached[first] {
			reachers[n]++
		}
	}
	for _, first := range s.firsts {
		s.owned[first] = maps.Clone(s.reached[first])
		maps.DeleteFunc(s.owned[first], func(n *Node, _ bool) bool { return reachers[n] > 1 })
	}
	entries := slices.DeleteFunc(s.entries(), func(n *Node) bool { return !s.isPast(n) })
	s.outside = nodeSet{}
	s.exclude(flood(append(entries, s.node), (*Node).Successors, s.isPast))
}

// exclude notes that the nodes lie outside the branches.
func (s *split) exclude(nodes nodeSet) {
	maps.Copy(s.outside, nodes)
	for _, owned := range s.owned {
		maps.DeleteFunc(owned, func(n *Node, _ bool) bool { return nodes[n] })
	}
}

// members returns the nodes of one branch. A catch's target is one of them if the branch owns
// it, and it leads on to the join or back to the branch's other nodes. Without a join, owning is enough.
func (s *split) members(first *Node) nodeSet {
	owned, join := s.owned[first], s.node.Rejoin
	if join == nil {
		return flood([]*Node{first}, (*Node).Successors, owned.has)
	}
	follow := func(n *Node) []*Node {
		next := n.onward()
		for _, nested := range n.Branches {
			next = append(next, nested.Nodes...)
		}
		return next
	}
	for members := flood([]*Node{first}, follow, owned.has); ; {
		leading := flood(append(members.among(s.Nodes), join), s.predecessors, func(n *Node) bool { return s.reached[first][n] && !s.outside[n] })
		grown := flood(leading.among(owned.among(s.Nodes)), follow, owned.has)
		if len(grown) == len(members) {
			return members
		}
		members = grown
	}
}

func (f *branchFinder) predecessors(n *Node) []*Node { return f.before[n] }

// leadsTo reports whether a path goes from one node to another, which may be nil, without starting the branches again.
func (s *split) leadsTo(from, to *Node) bool {
	return flood([]*Node{from}, (*Node).Successors, s.isPast)[to]
}
