package report

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// NodeStatus says where a node, a step or a branch stands in the thread's current turn.
type NodeStatus string

// The statuses of a node.
const (
	Idle     NodeStatus = "idle"
	Due      NodeStatus = "due"
	Running  NodeStatus = "running"
	Retrying NodeStatus = "retrying"
	// Gated is for what waits at a gate, or has something below it that does.
	Gated NodeStatus = "gated"
	// Waiting is for an answer, a signal or a time, and Joining for other paths.
	Waiting   NodeStatus = "waiting"
	Joining   NodeStatus = "joining"
	Paused    NodeStatus = "paused"
	Done      NodeStatus = "done"
	Failed    NodeStatus = "failed"
	Cancelled NodeStatus = "cancelled"
	// Withdrawn is for what is in a branch that a catch has left, and for a step that its caller no longer comes to.
	Withdrawn NodeStatus = "withdrawn"
)

// presentStatuses covers the nodes that are due, and the steps that they are in.
func (t *Thread) presentStatuses() map[string]NodeStatus {
	root := t.view.Root
	statuses := map[string]NodeStatus{}
	for _, level := range append(branchesIn(root), root) {
		for _, held := range level.Scope.Held {
			if !t.cancelled() && !wasLeft(level) {
				statuses[held.Node] = Joining
			}
		}
	}
	for node := range root.Nodes {
		statuses[node.Name] = t.statusOf(node)
	}
	for task := range root.All {
		open := task.State < journal.Done || task.State == journal.Withdrawn && t.cancelled()
		if isStep(task) && open && task.Graph() == root {
			statuses[task.Name] = t.statusOf(task)
		}
	}
	return statuses
}

// cancelled reports whether the present wave belongs to a cancelled turn.
func (t *Thread) cancelled() bool {
	return t.view.Status == checkpoint.Cancelled || t.view.Root.Scope.Phase == journal.Unwinding
}

func (t *Thread) statusOf(task *journal.Task) NodeStatus {
	pauses := slices.Collect(task.PausesBelow)
	switch {
	case task.Left():
		return Withdrawn
	case task.State == journal.Failed || task.Exit.Get().Caught != nil:
		return Failed
	case task.State == journal.Done:
		return Done
	case wasLeft(task), task.State == journal.Withdrawn && !t.cancelled():
		return Withdrawn
	case t.view.Status == checkpoint.Cancelled, task.State == journal.Withdrawn:
		return Cancelled
	case paused(task):
		return Paused
	case slices.ContainsFunc(pauses, func(w *journal.Wait) bool { return w.Kind == journal.Backoff }):
		return Retrying
	case len(pauses) > 0:
		return Gated
	case task.State == journal.Waiting, task.Level().State == journal.Waiting, t.view.Root.State == journal.Waiting:
		return Waiting
	case t.Status != checkpoint.Running:
		return Due
	case task.Failures > 0:
		return Retrying
	default:
		return Running
	}
}

// wasLeft reports whether a task is, or is in, a branch that a catch has left.
func wasLeft(task *journal.Task) bool {
	return task != nil && (task.Left() || wasLeft(task.Parent))
}

// paused reports whether a task needs somebody to resume the thread. A pause in a branch holds up that branch alone.
func paused(task *journal.Task) bool {
	holdsUp := func(w *journal.Wait) bool { return w.Kind == journal.Interrupt && w.Outcome == journal.Open }
	for above := task; above != nil; above = above.Parent {
		if above.Scope != nil && slices.ContainsFunc(above.Waits, holdsUp) {
			return true
		}
	}
	for below := range task.All {
		if below.Scope != nil && slices.ContainsFunc(below.Waits, holdsUp) {
			return task.State == journal.Waiting
		}
	}
	return false
}
