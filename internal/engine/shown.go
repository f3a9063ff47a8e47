package engine

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// A wave's results join the state when it ends. Users see some of them sooner: those that an update has
// seen, and in a cancelled turn all, with the finished items and what branches have saved. The wave itself keeps them apart, so that
// it still merges by the rules if it goes on, here or in a fork.

// unshown reports whether there are such results, and tools have not been told what they make of the state.
func unshown(t *journal.Thread) bool {
	return t.Root.Scope.Shown == nil && slices.ContainsFunc(t.Root.Children, func(node *journal.Task) bool {
		return node.Exit.Get().Updated || cancelled(t, t.Root) && (node.State == journal.Done || node.Kind == journal.Branch || slices.ContainsFunc(node.Children, finishedItem))
	})
}

// cancelled reports whether a level's wave will never end.
func cancelled(t *journal.Thread, level *journal.Task) bool {
	return t.Status == checkpoint.Cancelled || level.Graph().Scope.Phase == journal.Unwinding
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
	results, err := g.earlyResults(graph, s, extentOf(t, graph, updatedResults))
	if err != nil || len(results) == 0 {
		return s.saved, err
	}
	return mergeWhatFits(s.saved, results)
}

// An extent says which of a wave's results are wanted before it ends.
type extent uint8

const (
	// updatedResults are those that an update has seen.
	updatedResults extent = iota
	// savedResults are those of all finished nodes, and what branches have saved.
	savedResults
	// lastResults adds the finished items, for a wave that will never end.
	lastResults
)

// extentOf returns the extent that is wanted of a graph's wave: usual, unless that is cancelled.
func extentOf(t *journal.Thread, graph *journal.Task, usual extent) extent {
	if cancelled(t, graph) {
		return lastResults
	}
	return usual
}

// within returns the extent that is wanted inside one of the wave's branches.
func (e extent) within(branch *journal.Task) extent {
	if branch.Left() {
		return lastResults
	}
	return e
}

// earlyResults returns results of a wave that has not ended.
func (g *Graph) earlyResults(level *journal.Task, s *states, wanted extent) (results []result, err error) {
	for _, node := range level.Children {
		res := result{task: node, node: g.byName[node.Name], exit: node.Exit}
		switch {
		case wanted == updatedResults && !node.Exit.Get().Updated:
		case node.Kind == journal.Branch:
			res, err = g.branchResult(node, s, wanted)
		case wanted == lastResults && node.State != journal.Done:
			res.state, err = g.partialResult(res, s)
		default:
			res.state, err = g.stateAfter(node, s.saved)
		}
		if err != nil {
			return nil, err
		}
		if res.state != nil {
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
	if gone := len(list.Children) - len(it.parsed); gone > 0 { // an update has shortened the list since the node was withdrawn
		it.batch.Reserve(len(list.Children))
		it.parsed = append(it.parsed, make([]bool, gone)...)
	}
	if open, ok := node.Decoded.(*items); ok && node.Group != nil && node.Group.Size() == 0 { // a thread that is not saved has its results only there
		it = open
	}
	state, err := s.saved.Clone()
	if err == nil {
		err = it.parseAll(list)
	}
	if err == nil {
		g.program.Collect(res.node.index, state, it.batch, func(i int) bool { return i < len(list.Children) && finishedItem(list.Children[i]) })
	}
	return state, err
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
