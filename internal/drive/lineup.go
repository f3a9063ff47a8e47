package drive

import (
	"cmp"
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/plan"
)

// A lineup turns the nodes that branches arrive at into the next wave.
type lineup[S any] struct {
	// nodes and due match. Once settled they are the wave, in declaration order.
	nodes []*node[S]
	due   []journal.Due
	// held are the joins that wait.
	held []journal.Due

	numbers, waiting []int
}

func (l *lineup[S]) reset() {
	l.nodes, l.due, l.held = l.nodes[:0], l.due[:0], l.held[:0]
}

// add notes an arrival at n. Several count as one, and the earliest has the say.
func (l *lineup[S]) add(n *node[S], d journal.Due) {
	d.Node = n.Name
	if last := len(l.nodes) - 1; last < 0 || l.nodes[last].index < n.index {
		l.nodes, l.due = append(l.nodes, n), append(l.due, d)
		return
	}
	i, found := slices.BinarySearchFunc(l.nodes, n, func(a, b *node[S]) int { return a.index - b.index })
	if !found {
		l.nodes, l.due = slices.Insert(l.nodes, i, n), slices.Insert(l.due, i, d)
		return
	}
	first := &l.due[i]
	first.Cause, first.Input = cmp.Or(first.Cause, d.Cause), first.Input.Join(d.Input)
}

// settle moves the joins that must wait to held.
func (l *lineup[S]) settle(p *plan.Graph) {
	if len(l.nodes) < 2 || !slices.ContainsFunc(l.nodes, func(n *node[S]) bool { return n.Join }) {
		return
	}
	l.numbers = l.numbers[:0]
	for _, n := range l.nodes {
		l.numbers = append(l.numbers, n.index)
	}
	l.waiting = p.Waiting(l.waiting[:0], l.numbers)
	kept := 0
	for i, n := range l.nodes {
		if len(l.held) < len(l.waiting) && l.waiting[len(l.held)] == n.index {
			l.held = append(l.held, l.due[i])
			continue
		}
		l.nodes[kept], l.due[kept] = n, l.due[i]
		kept++
	}
	l.nodes, l.due = l.nodes[:kept], l.due[:kept]
}
