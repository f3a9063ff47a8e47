package report

import (
	"cmp"
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// The two ends of a [Graph], which are not among its nodes.
const (
	Begin = ""
	End   = spec.End
)

// A Graph is a thread's graph, with the way that its current turn has taken.
type Graph struct {
	Nodes []Node
	Edges []Edge
}

// A Node is a node of a [Graph].
type Node struct {
	journal.NodeDescription
	Status NodeStatus
	// Visits counts the times that the node has run to its end.
	Visits int
	// OnCancel says that a cancelled turn goes on from it.
	OnCancel bool
}

// An Edge leads from one node to another.
type Edge struct {
	From, To string
	// Chosen marks an edge that a route or its node may or may not take, and Catch one for failure.
	Chosen, Catch bool
	// Cancel marks an edge from [Begin] to an oncancel node.
	Cancel bool
	// Branch marks an edge that begins a branch, and Call one to a step that the node has called.
	Branch, Call bool
	Taken        bool
}

// A trail is what a turn has done so far.
type trail struct {
	nodes map[string]tally
	// moves pairs each node with those that came due when it had run, and with no name if it has run at all.
	moves map[move]bool
	// calls pairs each step with what has called it.
	calls map[move]bool
	// reversed says that the turn has gone on from its oncancel nodes.
	reversed bool
}

type tally struct {
	visits int
	// last is what came of the node's last visit.
	last NodeStatus
}

type move struct {
	from, to string
	caught   bool
}

func (tr *trail) begin() {
	*tr = trail{nodes: map[string]tally{}, moves: map[move]bool{}, calls: map[move]bool{}}
}

func (tr *trail) visit(node string, failed bool) {
	last := Done
	if failed {
		last = Failed
	}
	tr.nodes[node] = tally{visits: tr.nodes[node].visits + 1, last: last}
}

// attempted notes the end of a child's or a step's attempt. Those of nodes count when their wave ends.
func (tr *trail) attempted(e *journal.Attempted) {
	task, failed := e.Task, e.Outcome == journal.Errored
	if isStep(task) {
		tr.calls[move{from: task.Parent.Name, to: task.Name}] = true
	}
	if task.Kind == journal.Child || isStep(task) && e.Outcome == journal.Succeeded {
		tr.visit(task.Name, failed)
	} else if isStep(task) && failed {
		tr.nodes[task.Name] = tally{visits: tr.nodes[task.Name].visits, last: Failed}
	}
}

// abandon notes a wave that will never end. status is what becomes of its unfinished nodes.
func (tr *trail) abandon(level *journal.Task, status NodeStatus) {
	for task := range level.Nodes {
		caught := task.Exit.Get().Caught != nil
		if task.State == journal.Done {
			tr.visit(task.Name, caught)
		} else {
			tr.nodes[task.Name] = tally{visits: tr.nodes[task.Name].visits, last: status}
		}
		if caught && status == Withdrawn {
			tr.moves[move{from: task.Name, caught: true}] = true
		}
	}
}

// reverse notes the wave that an undo takes the place of.
func (tr *trail) reverse(t *journal.Thread) {
	tr.reversed = true
	tr.abandon(t.Root, Cancelled)
}

// advance notes the end of a wave of the graph or of a branch. The choices of a route are not saved, but show in what comes due.
func (tr *trail) advance(e *journal.Advanced) {
	for _, task := range e.Level.Children {
		if task.Kind == journal.Branch { // it has a wave left only if a catch has cut that short
			tr.abandon(task, Withdrawn)
			continue
		}
		exit := task.Exit.Get()
		caught, arrivals := exit.Caught != nil, exit.Picks
		for _, a := range slices.Concat(e.Wave, e.Held) {
			if len(exit.Picks) == 0 {
				arrivals = append(arrivals, a.Node)
			}
		}
		tr.visit(task.Name, caught)
		if caught {
			tr.moves[move{from: task.Name, caught: true}] = true
			continue
		}
		tr.moves[move{from: task.Name}] = true
		for _, to := range arrivals {
			tr.moves[move{from: task.Name, to: to}] = true
		}
		if len(arrivals) == 0 {
			tr.moves[move{from: task.Name, to: End}] = true
		}
	}
}

func (tr *trail) graph(t *Thread) Graph {
	var g Graph
	for _, start := range t.description.Start {
		g.Edges = append(g.Edges, Edge{From: Begin, To: start, Taken: t.Turn > 0})
	}
	for _, undo := range t.description.OnCancel {
		g.Edges = append(g.Edges, Edge{From: Begin, To: undo, Cancel: true, Taken: tr.reversed || t.view.Root.Scope.Phase == journal.Undoing})
	}
	present := t.presentStatuses()
	for _, d := range t.description.Nodes {
		past := tr.nodes[d.Name]
		n := Node{
			NodeDescription: d, Status: cmp.Or(present[d.Name], past.last, Idle), Visits: past.visits,
			OnCancel: slices.Contains(t.description.OnCancel, d.Name),
		}
		g.Nodes = append(g.Nodes, n)

		ran := tr.moves[move{from: d.Name}]
		went := func(to string) bool { return tr.moves[move{from: d.Name, to: to}] }
		for _, to := range d.Next {
			taken := ran && (!d.Chooses || went(to) || to == End && !slices.ContainsFunc(d.Next, went))
			g.Edges = append(g.Edges, Edge{From: d.Name, To: to, Chosen: d.Chooses, Branch: d.Splits, Taken: taken})
		}
		if d.Catch != "" {
			g.Edges = append(g.Edges, Edge{From: d.Name, To: d.Catch, Catch: true, Taken: tr.moves[move{from: d.Name, caught: true}]})
		}
	}
	g.Edges = append(g.Edges, tr.callEdges(g.Nodes)...)
	return g
}

// callEdges leads from each caller to its steps. The description does not say who calls which.
func (tr *trail) callEdges(nodes []Node) (edges []Edge) {
	for _, step := range nodes {
		for i := 0; step.Step && i < len(nodes); i++ {
			if tr.calls[move{from: nodes[i].Name, to: step.Name}] {
				edges = append(edges, Edge{From: nodes[i].Name, To: step.Name, Call: true, Taken: true})
			}
		}
	}
	return edges
}
