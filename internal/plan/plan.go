// Package plan decides which of a graph's due nodes run in the next wave.
// It is pure: nodes are numbers, in declaration order.
package plan

import "slices"

// A Node is what planning needs to know of one.
type Node struct {
	// Next lists every node that it can lead to, its catch included.
	Next []int
	Join bool
}

// A Graph knows how a graph's joins stand to each other.
type Graph struct {
	// feeders[k][n] says that n reaches join k without touching a node that
	// lies on every path from the start to k. It is nil unless k is a join.
	feeders [][]bool
	// awaited[k][n] says that join k waits while n is due.
	awaited [][]bool
}

// New analyses the graph that begins at start.
func New(start []int, nodes []Node) *Graph {
	g := &Graph{feeders: make([][]bool, len(nodes)), awaited: make([][]bool, len(nodes))}
	before := make([][]int, len(nodes))
	var joins []int
	for n, node := range nodes {
		for _, next := range node.Next {
			before[next] = append(before[next], n)
		}
		if node.Join {
			joins = append(joins, n)
		}
	}
	if len(joins) == 0 {
		return g
	}

	dominator := immediateDominators(start, nodes, before)
	dominates := make([]bool, len(nodes))
	for _, k := range joins {
		clear(dominates)
		for d := dominator[k]; d >= 0 && d < len(nodes); d = dominator[d] {
			dominates[d] = true
		}
		g.feeders[k] = reaching(k, before, func(n int) bool { return dominates[n] })
	}
	for _, k := range joins {
		g.awaited[k] = reaching(k, before, func(n int) bool { return g.follows(n, k) })
	}
	return g
}

// Feeds reports whether j and k are different joins, and j can reach k without
// touching a node that lies on every path from the start to k.
func (g *Graph) Feeds(j, k int) bool {
	return g.feeders[j] != nil && g.feeders[k] != nil && g.feeders[k][j]
}

// InBranchOf reports whether k is a join, and n can reach it without touching a
// node that lies on every path from the start to k.
func (g *Graph) InBranchOf(k, n int) bool { return g.feeders[k] != nil && g.feeders[k][n] }

// Expects reports whether join k expects a branch from n: n is in one of its
// branches, which goes on to k through one of next, n's ways out but for its catch.
func (g *Graph) Expects(k, n int, next []int) bool {
	return g.InBranchOf(k, n) && slices.ContainsFunc(next, func(m int) bool { return m == k || g.InBranchOf(k, m) })
}

// follows reports whether join j feeds join k, and k does not feed j.
func (g *Graph) follows(k, j int) bool { return g.Feeds(j, k) && !g.Feeds(k, j) }

// Awaits reports whether k is a join that waits while n is due.
func (g *Graph) Awaits(k, n int) bool { return g.awaited[k] != nil && g.awaited[k][n] }

// Waiting appends to dst the joins in due, which is sorted, that must sit out
// the next wave. If all would wait, the first declared runs.
func (g *Graph) Waiting(dst, due []int) []int {
	first := len(dst)
	for _, k := range due {
		if g.awaited[k] != nil && slices.ContainsFunc(due, func(n int) bool { return g.awaited[k][n] }) {
			dst = append(dst, k)
		}
	}
	if len(due) > 0 && len(dst)-first == len(due) {
		return slices.Delete(dst, first, first+1)
	}
	return dst
}

// reaching marks the other nodes that have a path to target on which no node is barred.
func reaching(target int, before [][]int, barred func(int) bool) []bool {
	seen := make([]bool, len(before))
	for queue := []int{target}; len(queue) > 0; queue = queue[1:] {
		for _, n := range before[queue[0]] {
			if !seen[n] && n != target && !barred(n) {
				seen[n] = true
				queue = append(queue, n)
			}
		}
	}
	return seen
}
