package engine

import (
	"fmt"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// begin gives a new graph's level its states, and returns initial as it is saved. It keeps initial.
func (l *level) begin(initial State) (encoded []byte, err error) {
	if l.r.hold.Saves() {
		if encoded, err = encode(initial, l.guards.MaxCheckpointBytes); err != nil {
			return nil, err
		}
	}
	l.states = &states{size: len(encoded)}
	l.r.transient = l.r.transient || l.graph.outline.Transient
	l.states.saved, err = initial.Import()
	return encoded, err
}

// A decoded graph is a saved one in this program's types.
type decoded struct {
	states *states
	// branches has the state that each finished node left.
	branches map[*journal.Task]State
	// relisted and migrated restate the items that an earlier version saved, and their results.
	relisted []*journal.Listed
	migrated []journal.Result
}

// decode gives the level the types of its saved task. It changes nothing that is saved, and refuses what has no place in this program.
func (l *level) decode() (err error) {
	l.r.transient = l.r.transient || l.graph.outline.Transient
	l.decoded, err = l.graph.decodeGraph(l.r.t, l.task)
	l.states = l.decoded.states
	return err
}

func (g *Graph) decodeGraph(t *journal.Thread, graph *journal.Task) (d decoded, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("thread %q: %w", t.ID, err)
		}
	}()
	if d.states, err = g.statesOf(graph); err != nil || graph == t.Root && t.Status == checkpoint.Complete {
		return d, err
	}
	if s := graph.Scope; s.Phase == journal.Unwinding && s.Owes && len(g.outline.OnCancel) == 0 {
		return d, fmt.Errorf("%w: its turn is to be undone, and this %s has no oncancel=; run code that has, even if that node does nothing", ErrNodeNotFound, g.Name())
	}
	for _, held := range graph.Scope.Held {
		if _, err := g.dueNode(held.Node); err != nil && !cancelled(t, graph) {
			return d, err
		}
	}
	for _, node := range graph.Children {
		if err := g.checkNode(node); err != nil && (!cancelled(t, graph) || node.LeadsToUndo()) {
			return d, err
		}
		if branch, err := g.branchOf(node, d.states.saved); err != nil {
			return d, err
		} else if branch != nil {
			put(&d.branches, node, branch)
		}
		if err := g.migrateItems(node, &d); err != nil {
			return d, fmt.Errorf("the items of %s: %w", node.Name, err)
		}
	}
	return d, nil
}

// current reports whether what was decoded for a graph is this program's.
func (g *Graph) current(graph *journal.Task) bool {
	kept, ok := graph.Decoded.(*states)
	return ok && graph.Scope.Hash == g.edition.Hash && g.program.Owns(kept.saved)
}

func (g *Graph) statesOf(graph *journal.Task) (*states, error) {
	if g.current(graph) {
		return graph.Decoded.(*states), nil
	}
	data, err := graph.Scope.State.JSON()
	if err != nil {
		return nil, err
	}
	saved, err := g.decode(data, graph.Scope.Version)
	if err != nil {
		return nil, err
	}
	return &states{saved: saved, size: len(data)}, nil
}

// branchOf returns the state that a node left, or nil if it is not done or has no changes to merge.
func (g *Graph) branchOf(node *journal.Task, saved State) (State, error) {
	if node.State != journal.Done || node.Exit.Get().Void {
		return nil, nil
	}
	if kept, ok := node.Decoded.(State); ok && g.current(node.Parent) {
		return kept, nil
	}
	if node.Result == nil {
		return saved.Clone()
	}
	scope := node.Parent.Scope
	data, err := scope.State.JSON()
	if err == nil {
		data, err = codec.Apply(data, node.Result)
	}
	var branch State
	if err == nil {
		branch, err = g.decode(data, scope.Version)
	}
	if err != nil {
		return nil, fmt.Errorf("the saved result of %s: %w", node.Name, err)
	}
	return branch, nil
}

func (g *Graph) dueNode(name string) (*node, error) {
	if n := g.byName[name]; n != nil && !n.Child {
		return n, nil
	}
	return nil, fmt.Errorf("%w: it is due to run %s, which %s does not have; if it was renamed, mark its successor //takeln:was %[2]s", ErrNodeNotFound, name, g.Name())
}

// checkNode refuses a saved node that this program cannot go on from.
func (g *Graph) checkNode(node *journal.Task) error {
	n, err := g.dueNode(node.Name)
	exit := node.Exit.Get()
	switch {
	case err != nil:
		return err
	case node.State != journal.Done:
		if len(node.Children) > 0 && (node.Children[0].Kind == journal.Item) != (n.Each != "") || node.Group != nil && n.Each == "" {
			return fmt.Errorf("%w: it has begun %s, which has since gained or lost its each=", codec.ErrDecode, node.Name)
		}
	case exit.Caught != nil && n.catch == nil, exit.Caught == nil && n.rules.Picks && len(exit.Picks) == 0:
		return fmt.Errorf("%w: it has a result of %s, whose way out has changed since", ErrNodeNotFound, node.Name)
	}
	for _, name := range exit.Picks {
		if _, err := g.dueNode(name); err != nil && name != spec.End {
			return err
		}
	}
	return nil
}

// rebase restates a decoded graph in this program's terms, if other code saved it, and keeps what was decoded with its tasks.
func (l *level) rebase() error {
	g, d := l.graph, l.decoded
	if l.task.Scope.Hash != g.edition.Hash {
		e := &journal.Rebased{Graph: l.task, Edition: g.edition, Results: d.migrated}
		if l.caller != nil {
			e.Edition = g.brief
		}
		var err error
		e.State, err = d.states.saved.Encode()
		for _, node := range l.task.Children {
			if branch := d.branches[node]; branch != nil && err == nil {
				res := journal.Result{Task: node}
				res.Value, err = d.states.saved.Patch(branch)
				e.Results = append(e.Results, res)
			}
		}
		if err != nil {
			return fmt.Errorf("thread %q: %w", l.r.t.ID, err)
		}
		for i := range g.nodes {
			for _, old := range g.nodes[i].rules.Was {
				if g.byName[old] == &g.nodes[i] {
					e.Renames = append(e.Renames, old, g.nodes[i].Name)
				}
			}
		}
		d.states.size = len(e.State)
		l.r.hold.Add(e)
		for _, relisted := range d.relisted {
			l.r.hold.Add(relisted)
		}
	}
	for _, node := range l.task.Children {
		if branch := d.branches[node]; branch != nil || l.task.Decoded != d.states {
			node.Decoded = branch
		}
	}
	l.task.Decoded, l.decoded = d.states, (decoded{})
	if l.caller == nil && l.task.Scope.Shown == nil {
		l.index(d.states.saved)
	}
	return nil
}

// restate prepares a decoded root to be written to.
func (l *level) restate() error {
	if err := l.rebase(); err != nil {
		return err
	}
	return l.show()
}
