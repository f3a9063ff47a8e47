package model

// A nodeSet holds some of a graph's nodes. It never holds nil, which stands for END.
type nodeSet map[*Node]bool

// flood returns the nodes that are reached from the given ones, which are among them, on the edges that follow gives.
// It enters only nodes that admits accepts.
func flood(from []*Node, follow func(*Node) []*Node, admits func(*Node) bool) nodeSet {
	reached := nodeSet{}
	var queue []*Node
	for _, n := range from {
		reached[n], queue = true, append(queue, n)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, next := range follow(queue[0]) {
			if !reached[next] && admits(next) {
				reached[next], queue = true, append(queue, next)
			}
		}
	}
	return reached
}

func (s nodeSet) has(n *Node) bool { return s[n] }

// among returns those of the nodes that s holds, in their order.
func (s nodeSet) among(nodes []*Node) []*Node {
	var held []*Node
	for _, n := range nodes {
		if s[n] {
			held = append(held, n)
		}
	}
	return held
}

// onward returns the nodes that n can lead to when it succeeds.
func (n *Node) onward() []*Node { return Targets(n.Next...) }
