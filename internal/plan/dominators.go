package plan

import "slices"

const unreached = -1

// immediateDominators returns, for each node, the last other node on every
// path to it. A root numbered len(nodes) stands before the start nodes.
// This is the iterative method of Cooper, Harvey and Kennedy.
func immediateDominators(start []int, nodes []Node, before [][]int) []int {
	root := len(nodes)
	order := postorder(start, nodes)
	rank := make([]int, root+1)
	for i, n := range order {
		rank[n] = i
	}
	rank[root] = len(order)

	dominator := slices.Repeat([]int{unreached}, root+1)
	dominator[root] = root
	for _, n := range start {
		dominator[n] = root
	}
	common := func(a, b int) int {
		for a != b {
			if rank[a] < rank[b] {
				a = dominator[a]
			} else {
				b = dominator[b]
			}
		}
		return a
	}
	for changed := true; changed; {
		changed = false
		for _, n := range slices.Backward(order) {
			d := dominator[n]
			for _, p := range before[n] {
				switch {
				case dominator[p] == unreached:
				case d == unreached:
					d = p
				default:
					d = common(d, p)
				}
			}
			changed = changed || d != dominator[n]
			dominator[n] = d
		}
	}
	return dominator
}

func postorder(start []int, nodes []Node) []int {
	var order []int
	seen := make([]bool, len(nodes))
	var visit func(targets []int)
	visit = func(targets []int) {
		for _, n := range targets {
			if !seen[n] {
				seen[n] = true
				visit(nodes[n].Next)
				order = append(order, n)
			}
		}
	}
	visit(start)
	return order
}
