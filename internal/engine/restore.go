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

// A decoded level is a saved one in this program's types.
type decoded struct {
	states *states
	// after has the state that each finished node left.
	after    map[*journal.Task]State
	branches map[*journal.Task]decoded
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
	return g.decodeWave(graph, d.states, cancelled(t, graph))
}

// decodeWave decodes what a level has saved besides its state. withdrawn says that none of it is to run, but for an undo.
func (g *Graph) decodeWave(level *journal.Task, s *states, withdrawn bool) (d decoded, err error) {
	d.states = s
	for _, held := range level.Scope.Held {
		if _, err := g.dueNode(held.Node); err != nil && !withdrawn {
			return d, err
		}
	}
	for _, node := range level.Children {
		if err := g.checkNode(node); err != nil && (!withdrawn || node.LeadsToUndo()) {
			return d, err
		}
		if node.Kind == journal.Branch {
			err = g.decodeBranch(node, &d, withdrawn)
		} else {
			err = g.decodeNode(node, &d)
		}
		if err != nil {
			return d, err
		}
	}
	return d, nil
}

func (g *Graph) decodeNode(node *journal.Task, d *decoded) error {
	state, err := g.stateAfter(node, d.states.saved)
	if err != nil {
		return err
	}
	if state != nil {
		put(&d.after, node, state)
	}
	if err := g.migrateItems(node, d); err != nil {
		return fmt.Errorf("the items of %s: %w", node.Name, err)
	}
	return nil
}

func (g *Graph) decodeBranch(branch *journal.Task, d *decoded, withdrawn bool) error {
	s, err := g.statesWithin(branch, d.states)
	if err != nil {
		return fmt.Errorf("the state of the branch %s: %w", branch.Name, err)
	}
	inner, err := g.decodeWave(branch, s, withdrawn || branch.Left())
	put(&d.branches, branch, inner)
	return err
}

// current reports whether what was decoded for a level is this program's.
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

// stateAfter returns the state that a node left, or nil if it is not done or has no changes to merge.
func (g *Graph) stateAfter(node *journal.Task, saved State) (State, error) {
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
	var state State
	if err == nil {
		state, err = g.decode(data, scope.Version)
	}
	if err != nil {
		return nil, fmt.Errorf("the saved result of %s: %w", node.Name, err)
	}
	return state, nil
}

func (g *Graph) dueNode(name string) (*node, error) {
	if n := g.byName[name]; n != nil && !n.called() {
		return n, nil
	}
	return nil, fmt.Errorf("%w: it is due to run %s, which %s does not have; if it was renamed, mark its successor //takeln:was %[2]s", ErrNodeNotFound, name, g.Name())
}

// checkNode refuses a saved node or branch that this program cannot go on from.
func (g *Graph) checkNode(node *journal.Task) error {
	n, err := g.dueNode(node.Name)
	exit := node.Exit.Get()
	switch {
	case err != nil:
		return err
	case node.Kind == journal.Branch:
		if exit.Caught != nil && (g.byName[exit.Caught.Node] == nil || g.byName[exit.Caught.Node].Catch == "") {
			return fmt.Errorf("%w: it has a failure of %s, which no longer has a catch", ErrNodeNotFound, exit.Caught.Node)
		}
	case node.State != journal.Done:
		if len(node.Children) > 0 && (node.Children[0].Kind == journal.Item) != (n.Each != "") || node.Group != nil && n.Each == "" {
			return fmt.Errorf("%w: it has begun %s, which has since gained or lost its each=", codec.ErrDecode, node.Name)
		}
	case exit.Caught != nil && n.Catch == "", exit.Caught == nil && n.rules.Picks && len(exit.Picks) == 0:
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
	if err := l.rebaseWave(l.task, l.decoded); err != nil {
		return fmt.Errorf("thread %q: %w", l.r.t.ID, err)
	}
	l.decoded = decoded{}
	if l.isRoot() && l.task.Scope.Shown == nil {
		l.index(l.states.saved)
	}
	return nil
}

// rebaseWave is rebase for the graph's own task, or that of a branch in it.
func (l *level) rebaseWave(level *journal.Task, d decoded) error {
	if level.Scope.Hash != l.graph.edition.Hash {
		e, err := l.restatement(level, d)
		if err != nil {
			return err
		}
		d.states.size = len(e.State)
		l.r.hold.Add(e)
		for _, relisted := range d.relisted {
			l.r.hold.Add(relisted)
		}
	}
	for _, node := range level.Children {
		if node.Kind == journal.Branch {
			if err := l.rebaseWave(node, d.branches[node]); err != nil {
				return err
			}
		} else if state := d.after[node]; state != nil || level.Decoded != d.states {
			node.Decoded = state
		}
	}
	level.Decoded = d.states
	return nil
}

// restatement returns the entry that gives a level this program's edition.
func (l *level) restatement(level *journal.Task, d decoded) (e *journal.Rebased, err error) {
	g := l.graph
	e = &journal.Rebased{Level: level, Edition: g.edition, Results: d.migrated}
	if l.caller != nil {
		e.Edition = g.brief
	}
	e.State, err = d.states.saved.Encode()
	for _, node := range level.Children {
		if state := d.after[node]; state != nil && err == nil {
			res := journal.Result{Task: node}
			res.Value, err = d.states.saved.Patch(state)
			e.Results = append(e.Results, res)
		}
	}
	for i := range g.nodes {
		for _, old := range g.nodes[i].rules.Was {
			if g.byName[old] == &g.nodes[i] {
				e.Renames = append(e.Renames, old, g.nodes[i].Name)
			}
		}
	}
	return e, err
}

// restate prepares a decoded root to be written to.
func (l *level) restate() error {
	if err := l.rebase(); err != nil {
		return err
	}
	return l.show()
}
