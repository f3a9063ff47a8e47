package report

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// NodeStatus says where a node stands in the thread's current turn.
type NodeStatus string

// The statuses of a node.
const (
	Idle     NodeStatus = "idle"
	Due      NodeStatus = "due"
	Running  NodeStatus = "running"
	Retrying NodeStatus = "retrying"
	// Waiting is for an answer, a signal or a time, and Joining for other branches.
	Waiting   NodeStatus = "waiting"
	Joining   NodeStatus = "joining"
	Paused    NodeStatus = "paused"
	Done      NodeStatus = "done"
	Failed    NodeStatus = "failed"
	Cancelled NodeStatus = "cancelled"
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
	Taken  bool
}

// A trail is what a turn has done so far.
type trail struct {
	nodes map[string]tally
	// moves pairs each node with those that came due when it had run, and with no name if it has run at all.
	moves map[move]bool
	// reversed says that the turn has gone on from its oncancel nodes.
	reversed bool
}

type tally struct {
	visits int
	// failed says that the node's last visit ended in failure, and cancelled that it never ended.
	failed, cancelled bool
}

type move struct {
	from, to string
	caught   bool
}

func (tr *trail) begin() {
	*tr = trail{nodes: map[string]tally{}, moves: map[move]bool{}}
}

func (tr *trail) visit(node string, failed bool) {
	tr.nodes[node] = tally{visits: tr.nodes[node].visits + 1, failed: failed}
}

// reverse notes the wave that an undo takes the place of.
func (tr *trail) reverse(t *journal.Thread) {
	tr.reversed = true
	for _, task := range t.Root.Children {
		if task.State == journal.Done {
			tr.visit(task.Name, task.Exit.Get().Caught != nil)
		} else {
			tr.nodes[task.Name] = tally{visits: tr.nodes[task.Name].visits, cancelled: true}
		}
	}
}

// advance notes the end of t's wave. The choices of a route are not saved, but show in what comes due.
func (tr *trail) advance(t *journal.Thread, e *journal.Advanced) {
	for _, task := range t.Root.Children {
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
		n := Node{NodeDescription: d, Status: Idle, Visits: tr.nodes[d.Name].visits, OnCancel: slices.Contains(t.description.OnCancel, d.Name)}
		switch status, due := present[d.Name]; {
		case due:
			n.Status = status
		case tr.nodes[d.Name].failed:
			n.Status = Failed
		case tr.nodes[d.Name].cancelled:
			n.Status = Cancelled
		case n.Visits > 0:
			n.Status = Done
		}
		g.Nodes = append(g.Nodes, n)

		left := tr.moves[move{from: d.Name}]
		went := func(to string) bool { return tr.moves[move{from: d.Name, to: to}] }
		for _, to := range d.Next {
			taken := left && (!d.Chooses || went(to) || to == End && !slices.ContainsFunc(d.Next, went))
			g.Edges = append(g.Edges, Edge{From: d.Name, To: to, Chosen: d.Chooses, Taken: taken})
		}
		if d.Catch != "" {
			g.Edges = append(g.Edges, Edge{From: d.Name, To: d.Catch, Catch: true, Taken: tr.moves[move{from: d.Name, caught: true}]})
		}
	}
	return g
}

// presentStatuses covers the nodes that are due.
func (t *Thread) presentStatuses() map[string]NodeStatus {
	root := t.view.Root
	statuses := map[string]NodeStatus{}
	for _, held := range root.Scope.Held {
		if !t.withdrawn() {
			statuses[held.Node] = Joining
		}
	}
	for _, node := range root.Children {
		statuses[node.Name] = t.nodeStatus(node)
	}
	return statuses
}

// withdrawn reports whether the present wave belongs to a cancelled turn.
func (t *Thread) withdrawn() bool {
	return t.view.Status == checkpoint.Cancelled || t.view.Root.Scope.Phase == journal.Unwinding
}

func (t *Thread) nodeStatus(node *journal.Task) NodeStatus {
	switch {
	case node.State == journal.Failed || node.Exit.Get().Caught != nil:
		return Failed
	case node.State == journal.Done:
		return Done
	case t.view.Status == checkpoint.Cancelled, node.State == journal.Withdrawn:
		return Cancelled
	case t.Status == checkpoint.Interrupted:
		return Paused
	case len(slices.Collect(node.PausesBelow)) > 0:
		return Retrying
	case node.State == journal.Waiting, t.view.Root.State == journal.Waiting:
		return Waiting
	case t.Status != checkpoint.Running:
		return Due
	case node.Failures > 0:
		return Retrying
	default:
		return Running
	}
}
