package model

import "slices"

// findJoin returns the join that the branches share, or nil. That is one which two of them come to.
// Failing that, it is where one comes to a join that is not its own, while the others end at END.
func (s *split) findJoin() *Node {
	// What follows a catch counts only if nothing else leads to a join.
	for _, follow := range []func(*Node) []*Node{(*Node).onward, (*Node).Successors} {
		var lone []*Node
		for _, first := range s.firsts {
			path := flood([]*Node{first}, follow, s.owned[first].has)
			for _, join := range s.joinsAfter(path) {
				if !path[join] && s.isShared(join, first) {
					return join
				}
			}
			lone = append(lone, s.firstJoins(first, follow)...)
		}
		if len(lone) > 0 {
			return lone[0]
		}
	}
	return nil
}

// joinsAfter returns the joins that the nodes lead to when they succeed.
func (s *split) joinsAfter(nodes nodeSet) []*Node {
	var joins []*Node
	for _, n := range nodes.among(s.Nodes) {
		for _, next := range n.onward() {
			if next.Join && s.isPast(next) && !slices.Contains(joins, next) {
				joins = append(joins, next)
			}
		}
	}
	return joins
}

// isShared reports whether a branch other than first's has an edge to join.
func (s *split) isShared(join, first *Node) bool {
	return slices.ContainsFunc(s.firsts, func(other *Node) bool {
		return other != first && slices.ContainsFunc(s.before[join], s.owned[other].has)
	})
}

// firstJoins returns the joins that a branch comes to first, leaving out its own.
func (s *split) firstJoins(first *Node, follow func(*Node) []*Node) []*Node {
	path := flood([]*Node{first}, follow, func(n *Node) bool { return s.owned[first][n] && (!n.Join || s.ownsJoin(first, n)) })
	return slices.DeleteFunc(s.joinsAfter(path), path.has)
}

// ownsJoin reports whether a join that only one branch reaches is a node of that branch, and not the end of it.
func (s *split) ownsJoin(first, join *Node) bool {
	owned := s.owned[first]
	if join.Branch != nil && owned[join.Branch.Split] {
		return true
	}
	earlier := flood([]*Node{first}, (*Node).onward, func(n *Node) bool { return owned[n] && n != join })
	later := flood([]*Node{join}, (*Node).onward, func(n *Node) bool { return owned[n] })
	if slices.ContainsFunc(later.among(s.Nodes), earlier.has) {
		return true // it is part of a loop or a detour within the branch
	}
	// Only the end of a branch may be followed by a loop to the split, or by any other edge out that is not to a join.
	for n := range flood([]*Node{join}, (*Node).onward, func(n *Node) bool { return owned[n] && !n.Join }) {
		if slices.ContainsFunc(n.onward(), func(next *Node) bool { return next == s.node || s.outside[next] && !next.Join }) {
			return false
		}
	}
	return slices.ContainsFunc(owned.among(s.Nodes), func(fork *Node) bool { return s.gatherings(fork)[join] })
}

// gatherings returns the nodes at which paths meet that fork starts together.
func (f *branchFinder) gatherings(fork *Node) nodeSet {
	if known, ok := f.gathered[fork]; ok {
		return known
	}
	meetings := nodeSet{}
	f.gathered[fork] = meetings
	if fork.Splits {
		if fork.Rejoin != nil {
			meetings[fork.Rejoin] = true
		}
		return meetings
	}
	if len(fork.Next) < 2 || fork.Choice != nil && !fork.Choice.Many {
		return meetings
	}
	paths := map[*Node]int{fork: 1}
	for _, start := range fork.onward() {
		for n := range flood([]*Node{start}, (*Node).Successors, func(n *Node) bool { return n != fork }) {
			paths[n]++
		}
	}
	for n, count := range paths {
		if slices.ContainsFunc(f.before[n], func(from *Node) bool { return 0 < paths[from] && paths[from] < count }) {
			meetings[n] = true
		}
	}
	return meetings
}
