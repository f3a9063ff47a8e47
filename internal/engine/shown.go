package engine

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// A wave's results join the state when it ends. Users see some of them sooner: those that an update has
// seen, and in a cancelled turn all, with the finished items. The wave itself keeps them apart, so that
// it still merges by the rules if it goes on, here or in a fork.

// unshown reports whether there are such results, and tools have not been told what they make of the state.
func unshown(t *journal.Thread) bool {
	return t.Root.Scope.Shown == nil && slices.ContainsFunc(t.Root.Children, func(node *journal.Task) bool {
		return node.Exit.Get().Updated || cancelled(t, t.Root) && (node.State == journal.Done || slices.ContainsFunc(node.Children, finishedItem))
	})
}

// cancelled reports whether a graph's wave will never end.
func cancelled(t *journal.Thread, graph *journal.Task) bool {
	return t.Status == checkpoint.Cancelled || graph.Scope.Phase == journal.Unwinding
}

func finishedItem(task *journal.Task) bool {
	return task.Kind == journal.Item && task.State == journal.Done
}

// show saves, for tools and the index, the state that users see.
func (l *level) show() error {
	if !unshown(l.r.t) || !l.r.hold.Saves() {
		return nil
	}
	shown, err := l.graph.shown(l.r.t, l.task, l.states)
	if err != nil {
		return err
	}
	patch, err := l.states.saved.Patch(shown)
	if err == nil {
		l.r.hold.Add(&journal.Shown{Patch: patch})
		l.index(shown)
	}
	return err
}

// shown returns the state that users see, which may be s.saved itself.
func (g *Graph) shown(t *journal.Thread, graph *journal.Task, s *states) (State, error) {
	results, err := g.earlyResults(t, graph, s, false)
	if err != nil || len(results) == 0 {
		return s.saved, err
	}
	return mergeWhatFits(s.saved, results)
}

// earlyResults returns the results that users see before their wave ends, or will once an update has.
func (g *Graph) earlyResults(t *journal.Thread, graph *journal.Task, s *states, updating bool) (results []result, err error) {
	cancelled := cancelled(t, graph)
	for _, node := range graph.Children {
		res := result{task: node, node: g.byName[node.Name], exit: node.Exit}
		if cancelled && node.State != journal.Done {
			res.branch, err = g.partialResult(res, s)
		} else if cancelled || updating || node.Exit.Get().Updated {
			res.branch, err = g.branchOf(node, s.saved)
		}
		if err != nil {
			return nil, err
		}
		if res.branch != nil {
			results = append(results, res)
		}
	}
	return results, nil
}

// partialResult returns the state with an each node's finished items, or nil if there are none.
func (g *Graph) partialResult(res result, s *states) (State, error) {
	node := res.task
	if res.node == nil || res.node.Each == "" || !slices.ContainsFunc(node.Children, finishedItem) {
		return nil, nil
	}
	d := decoded{states: s}
	if err := g.migrateItems(node, &d); err != nil {
		return nil, err
	}
	it, list := g.itemsOf(res.node, s.saved), &journal.Task{Name: node.Name, Children: followed(node, &d)}
	branch, err := s.saved.Clone()
	if err == nil {
		err = it.parseAll(list)
	}
	if err == nil {
		g.program.Collect(res.node.index, branch, it.batch, func(i int) bool { return i < len(list.Children) && finishedItem(list.Children[i]) })
	}
	return branch, err
}

// followed returns a node's items as they are once d's migration of them is saved.
func followed(node *journal.Task, d *decoded) []*journal.Task {
	if len(d.relisted) == 0 {
		return node.Children
	}
	results := map[*journal.Task][]byte{}
	for _, res := range d.migrated {
		results[res.Task] = res.Value
	}
	var list []*journal.Task
	for _, item := range d.relisted[0].Items {
		stand := new(journal.Task)
		if item.Task != nil {
			stand = &journal.Task{Kind: journal.Item, State: item.Task.State, Result: results[item.Task]}
		}
		list = append(list, stand)
	}
	return list
}
