package check

import (
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/internal/plan"
)

// An entry is a way into a graph: start= or oncancel=. No two run at the same time.
type entry struct {
	// name is what a message calls it.
	name  string
	first []*model.Node
	// nodes are those that are checked as part of it, in declaration order.
	nodes []*model.Node
	// plan is the entry's own, as what a join waits for depends on where the run began.
	plan *plan.Graph
}

func entriesOf(g *model.Graph) []*entry {
	planned := make([]plan.Node, len(g.Nodes))
	for i, n := range g.Nodes {
		planned[i] = plan.Node{Next: indexes(n.Successors()), Join: n.Join}
	}
	newEntry := func(name string, edges []model.Edge) (*entry, []bool) {
		first, reached := model.Targets(edges...), make([]bool, len(g.Nodes))
		reach(reached, first...)
		return &entry{name: name, first: first, plan: plan.New(indexes(first), planned)}, reached
	}
	start, forward := newEntry("the start", g.Start)
	cancel, undoing := newEntry("oncancel=", g.OnCancel)
	for i, n := range g.Nodes {
		// A node that nothing leads to may have other mistakes too.
		if forward[i] || !undoing[i] {
			start.nodes = append(start.nodes, n)
		}
		if undoing[i] {
			cancel.nodes = append(cancel.nodes, n)
		}
	}
	return []*entry{start, cancel}
}

// reach marks the given nodes and all that follow them.
func reach(reached []bool, queue ...*model.Node) {
	for ; len(queue) > 0; queue = queue[1:] {
		if n := queue[0]; !reached[n.Index] {
			reached[n.Index], queue = true, append(queue, n.Successors()...)
		}
	}
}
