package journal

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// A Phase says how far a graph has come in undoing its work.
type Phase uint8

// The phases of a graph.
const (
	Forward Phase = iota
	// Unwinding means that it is cancelled, and runs only the nodes that lead to subgraphs with work to undo.
	Unwinding
	// Undoing means that it has gone on from its oncancel nodes.
	Undoing
)

// Unfinished is work that a cancel cut short.
type Unfinished struct {
	Node, ExecutionID string
	// Calls are the subgraphs and steps that it had seen to their end.
	Calls []FinishedCall
	// Steps are those that had started, and did not succeed.
	Steps []UnfinishedStep
}

// An UnfinishedStep is documented by its twin in package runtime.
type UnfinishedStep struct{ Name, Key, ExecutionID string }

// A FinishedCall is a subgraph with its final state, or a step with its result.
type FinishedCall struct {
	// Step is empty for a subgraph.
	Step, Key, ID string
	Result        []byte
}

func (u *Unfinished) code(c *coder) {
	text(c, &u.Node)
	text(c, &u.ExecutionID)
	list(c, &u.Calls, func(call *FinishedCall, c *coder) {
		text(c, &call.Step)
		text(c, &call.Key)
		text(c, &call.ID)
		c.bytes(&call.Result)
	})
	list(c, &u.Steps, func(step *UnfinishedStep, c *coder) {
		text(c, &step.Name)
		text(c, &step.Key)
		text(c, &step.ExecutionID)
	})
}

// unfinished describes a node or an item that a cancel has cut short.
func (task *Task) unfinished() (Unfinished, error) {
	u := Unfinished{Node: task.Name, ExecutionID: task.ExecutionID()}
	for call := range task.callsBelow {
		finished := FinishedCall{Step: call.Name, Key: call.Call.Key, ID: call.Key, Result: call.Result}
		switch {
		case call.State != Done && call.Kind == Step && call.Tried:
			u.Steps = append(u.Steps, UnfinishedStep{call.Name, call.Call.Key, call.Key})
			continue
		case call.State != Done, call.Kind == Graph && call.Scope.Phase != Forward:
			continue
		case call.Kind == Graph:
			state, err := call.Scope.State.JSON()
			if err != nil {
				return u, err
			}
			finished.Step, finished.Result = "", state
			// A key is its caller's own, and two steps may use the same.
			for caller := call.Parent; caller != task; caller = caller.Parent {
				if caller.Kind == Step {
					finished.Key = caller.Name + "/" + caller.Call.Key + "/" + finished.Key
				}
			}
		}
		u.Calls = append(u.Calls, finished)
	}
	return u, nil
}

// OwesUndo reports whether the turn is cancelled, and has yet to begin undoing its work.
func (t *Thread) OwesUndo() bool {
	return t.Status == checkpoint.Cancelled && t.Root.Scope.Phase == Unwinding
}

// Cancellable reports whether a cancel would change the thread.
func (t *Thread) Cancellable() bool {
	last := len(t.Pending) - 1
	return last >= 0 && !t.Pending[last].Cancelled || t.turnCancellable()
}

// turnCancellable is false for an undo, unless that has failed.
func (t *Thread) turnCancellable() bool {
	return t.Status == checkpoint.Failed || t.Status != checkpoint.Complete && t.Status != checkpoint.Cancelled && t.Root.Scope.Phase == Forward
}

// Cancelled ends the turn for good, and those that are pending. It comes through the inbox.
type Cancelled struct {
	At Time
	Configured
	// Undoes says that the canceller's graph has oncancel nodes, which the code that last ran the thread may not.
	Undoes bool
}

func (*Cancelled) tag() tag { return tagCancelled }

func (e *Cancelled) code(c *coder) {
	number(c, &e.At)
	if c.format > 1 {
		e.Configured.code(c)
		c.flags(&e.Undoes)
	}
}

func (e *Cancelled) apply(t *Thread) error {
	t.cancelAll(e.Undoes)
	return e.Configured.apply(t)
}

// Superseded cancels a failed turn, to let the next begin.
type Superseded struct{}

func (*Superseded) tag() tag    { return tagSuperseded }
func (*Superseded) code(*coder) {}

func (*Superseded) apply(t *Thread) error { //nolint:unparam // as every entry's
	sent := t.sent
	t.sent = nil // its sender is to hear of the failure
	t.cancelTurn(false)
	t.sent = sent
	return nil
}

// cancelAll drops the unread signals with the turns that it ends, unless an undo goes on that may await them.
func (t *Thread) cancelAll(undoes bool) {
	dropsSignals := t.turnCancellable() || t.Finished() && t.Cancellable()
	t.Pending = slices.Clone(t.Pending)
	for i, p := range t.Pending {
		t.Pending[i] = &PendingTurn{Message: p.Message, Nonce: p.Nonce, Guards: p.Guards, Cancelled: true}
	}
	t.cancelTurn(undoes)
	if dropsSignals {
		t.channels, t.Unread = nil, 0
	}
}

func (t *Thread) cancelTurn(undoes bool) {
	root := t.Root
	switch {
	case !t.turnCancellable():
		return
	case root.Scope.Phase != Forward:
		t.giveUpUndo()
	case !t.Untouched:
		root.markUnwinding(undoes)
	}
	t.Closing = t.Status == checkpoint.Running && !t.Legacy
	t.Status, t.Fault, root.Scope.Shown = checkpoint.Cancelled, nil, nil
	if root.State == Failed {
		t.setState(root, Due)
	}
	t.withdraw(root)
	t.rest()
}

// giveUpUndo ends an undo that has failed. If that was among the subgraphs', the root's own is still to run.
func (t *Thread) giveUpUndo() {
	below := false
	for task := range t.Root.All {
		if task != t.Root && task.undoing() {
			task.Scope.Phase, below = Forward, true
		}
	}
	if s := t.Root.Scope; !below || s.Phase != Unwinding || !s.Owes {
		s.Phase = Forward
	}
}

// undoing reports whether the task is a graph that has yet to finish undoing its work.
func (task *Task) undoing() bool {
	return task.Kind == Graph && task.Scope.Phase != Forward && task.State != Done
}

// closeCancel notes that the attempts of a cancelled turn have returned, or died with their holder.
func (t *Thread) closeCancel() {
	t.withdrawRunning()
	t.Closing = false
	t.rest()
}

// withdrawRunning ends the attempts that were withdrawn while they ran, and whose ends will never be saved.
func (t *Thread) withdrawRunning() {
	for task := range t.Root.All {
		if task.State == Running {
			t.setState(task, Withdrawn)
		}
	}
}

// markUnwinding marks the open graphs at and below the task that have oncancel nodes, and those around them.
// It reports whether there are any. undoes says that the task itself has some, whatever its edition says.
func (task *Task) markUnwinding(undoes bool) (marked bool) {
	if task.Call != nil && (task.Kind == Step && len(task.Children) == 0 || !task.open()) {
		return false
	}
	for _, child := range task.Children {
		marked = child.markUnwinding(false) || marked
	}
	if s := task.Scope; task.Kind == Graph && (marked || undoes || s.Undoes) {
		s.Phase, s.Owes, marked = Unwinding, undoes || s.Undoes, true
	}
	return marked
}

// open reports whether a subgraph or a step has begun and not ended. One that has failed is open until its caller
// goes on to another: it must then fail again when the caller unwinds, or that would not come to the other.
func (task *Task) open() bool {
	if task.State != Failed {
		return task.State != Done
	}
	for call := range task.Parent.Owner().savedCalls {
		if task.Failure.Precedes(call.Since) {
			return false
		}
	}
	return true
}

// Undos yields the subgraphs that the task has called, itself or through others, and that have yet to finish undoing their work.
func (task *Task) Undos(yield func(*Task) bool) {
	for call := range task.callsBelow {
		if call.undoing() && !yield(call) {
			return
		}
	}
}

// LeadsToUndo reports whether a graph below the task has yet to finish undoing its work.
func (task *Task) LeadsToUndo() bool {
	for below := range task.All {
		if below.undoing() {
			return true
		}
	}
	return false
}

// unwind makes due what leads from the task to a marked graph, and reports whether anything does. Only
// the node that called a subgraph has its code, so that node must run again. The rest is withdrawn.
func (t *Thread) unwind(task *Task) (leads bool) {
	switch {
	case task.Kind == Graph && task.Scope.Phase != Unwinding:
		return task.Scope.Phase == Undoing && task.State != Done
	case task.Kind == Graph:
		leads, task.Scope.Begun = true, true
	case task.State == Done && task.Kind != Child:
		return false
	}
	for _, child := range task.Children {
		leads = t.unwind(child) || leads
	}
	if task.Kind == Child || task.Kind == Step && !leads {
		return leads
	}
	if task.Kind == Branch {
		task.Scope.Begun = true
	}
	if task.Group != nil {
		task.Group.Halted = false
	}
	task.Failures, task.Crashed = 0, false
	t.setState(task, Due)
	if !leads {
		t.setState(task, Withdrawn)
	}
	t.review(task)
	return leads
}

// Missed says that an unwinding node did not come to a subgraph with work to undo.
type Missed struct{ Graph *Task }

func (*Missed) tag() tag        { return tagMissed }
func (e *Missed) code(c *coder) { c.graph(&e.Graph) }

func (e *Missed) apply(*Thread) error { //nolint:unparam // as every entry's
	e.Graph.Scope.Missed = true
	return nil
}

// Reversed ends a graph's unwinding. Its patch adds the work that had finished, and its lineup has the oncancel nodes.
type Reversed struct {
	Graph *Task
	Patch []byte
	Lineup
}

func (*Reversed) tag() tag { return tagReversed }

func (e *Reversed) code(c *coder) {
	c.graph(&e.Graph)
	c.bytes(&e.Patch)
	e.Lineup.code(c)
}

func (e *Reversed) apply(t *Thread) error {
	s := e.Graph.Scope
	s.Phase = Undoing
	for node := range e.Graph.Nodes {
		work := []*Task{node}
		if len(node.Children) > 0 && node.Children[0].Kind == Item {
			work = node.Children
		}
		for _, task := range work {
			if task.State == Done || !task.Tried && !task.Begun() {
				continue
			}
			u, err := task.unfinished()
			if err != nil {
				return err
			}
			s.Unfinished = append(s.Unfinished, u)
		}
	}
	t.restart(e.Graph, e.Patch, &e.Lineup)
	t.Crashes = 0
	return nil
}
