package journal

import (
	"slices"
)

// A Scope is what a graph or a branch has besides its tasks: its state, and its place between waves.
type Scope struct {
	// Seed makes the scope's checkpoint ids its own.
	Seed ID
	Edition
	Initial Initial

	// State is the state before the wave.
	State Document
	// Shown, unless it is nil, is the patch that gives the state that users see.
	Shown []byte
	// Checkpoint numbers that state: by its record in the root, and by counting elsewhere.
	Checkpoint int64
	// Steps counts the waves since the last outside input.
	Steps int
	// Begun says that a node of the wave has started, and Passed that the wave's pause is over.
	Begun, Passed bool
	Ahead

	// Before is the last wave, and Behind what lay ahead of it. With them, routes can be decided again.
	Before []*Task
	Behind Ahead

	// Unfinished is what a cancel cut short, once the Phase is Undoing.
	Phase      Phase
	Unfinished []Unfinished
	// Owes says that an unwinding graph has an undo of its own, and Missed that its caller has failed for not coming to it.
	Owes, Missed bool

	// Writes lists what the nodes of a branch have assigned so far, as they name it.
	Writes []string
	// number is the subgraph's in format 1.
	number int
}

// Ahead is what one wave leaves for those after the next.
type Ahead struct {
	// Held are the joins that are due, but wait for other paths. A branch also holds its arrivals at nodes outside it.
	Held []Arrival
	// Detours names the nodes that failed into their catch while a join with oncatch=skip expected them.
	Detours []string
}

// A Lineup is a wave that has yet to begin, and what lies ahead of it.
type Lineup struct {
	Wave []Arrival
	Ahead
}

// An Arrival is a node that has been reached and has not run.
type Arrival struct {
	Node string
	// Since is the checkpoint at which it first became due, or zero for the present one.
	Since int64
	Via   *Via
	// Branch says that it begins a branch.
	Branch bool
}

// Via says how a node came to be due. It is not changed once made.
type Via struct {
	// Origin is the node's name when it became due, if it has been renamed since.
	Origin string
	// Cause is the failure that led here through catch=.
	Cause *Caught
	// Inputs are the handoffs whose answers the node gets, in the order of the nodes that made them.
	Inputs []ID
	// Detours names the failed nodes whose catch this path comes from.
	Detours []string
}

// Get returns what v points to, or else zero.
func (v *Via) Get() Via {
	if v == nil {
		return Via{}
	}
	return *v
}

// Caught is what a catch node is told.
type Caught struct{ Node, ExecutionID, Message string }

// An Exit says how a finished node or a branch left.
type Exit struct {
	// Picks are the successors that it chose.
	Picks []string
	// Caught is set if it failed, and goes on to its catch.
	Caught *Caught
	// Handoff is the question that it left for its successors.
	Handoff *ID
	// Void says that it has no changes to merge, not even of the fields that it always writes.
	Void bool
	// Updated says that an update has seen its changes, and Overridden which fields that edited.
	Updated    bool
	Overridden []string
	// Onward are a branch's arrivals at nodes outside it, and Detours those of its last [Ahead].
	Onward  []Arrival
	Detours []string
}

// Get returns what e points to, or else zero.
func (e *Exit) Get() Exit {
	if e == nil {
		return Exit{}
	}
	return *e
}

// A Beginning is what a graph starts from.
type Beginning struct {
	Seed ID
	Edition
	State []byte
	Lineup
}

// newGraph returns a graph's task, with no children yet.
func newGraph(key string, b *Beginning) *Task {
	parts := new(struct {
		Task
		Scope
		Group
	})
	parts.Task = Task{Kind: Graph, Name: b.Graph, Key: key, Scope: &parts.Scope, Group: &parts.Group}
	parts.Scope = Scope{
		Seed: b.Seed, Edition: b.Edition, State: Document{Base: b.State}, Checkpoint: 1,
		Initial: Initial{State: b.State, Version: b.Version, Hash: b.Hash},
	}
	return &parts.Task
}

// checkpoint moves a level's state by a patch.
func (t *Thread) checkpoint(level *Task, patch []byte) {
	s := level.Scope
	if len(patch) > 0 {
		s.State.Patches = append(slices.Grow(s.State.Patches, max(12-len(s.State.Patches), 1)), patch)
	}
	s.Checkpoint++
	if level == t.Root {
		s.Checkpoint = t.Seq + 1
	}
	level.Decoded, s.Shown = nil, nil
}

// setWave replaces a level's nodes with those of a lineup. It reuses the
// memory of spare, a wave that nothing refers to any more.
func (t *Thread) setWave(level *Task, l *Lineup, spare []*Task) {
	s := level.Scope
	for _, node := range level.Children {
		t.remove(node)
	}
	*level.Group, level.Children, s.Begun, s.Passed = Group{}, spare[:0], false, false
	dated := func(a Arrival) Arrival {
		if a.Since == 0 {
			a.Since = s.Checkpoint
		}
		return a
	}
	for i, a := range l.Wave {
		if a.Branch {
			t.addBranch(level, dated(a))
			continue
		}
		var node *Task
		if i < len(spare) {
			node = spare[i]
			*node = Task{}
		} else {
			node = new(Task)
		}
		node.Kind, node.Name, node.Since, node.Via = Node, a.Node, dated(a).Since, a.Via
		t.add(level, node)
	}
	s.Ahead = Ahead{Detours: l.Detours}
	for _, a := range l.Held {
		s.Held = append(s.Held, dated(a))
	}
	if level.State == Withdrawn {
		t.withdraw(level)
	}
	t.review(level)
}

// Path returns the keys of the calls that lead to a graph.
func (task *Task) Path() []string {
	if task.Parent == nil {
		return nil
	}
	return append(task.Parent.Graph().Path(), task.Call.Key)
}

// hearInput restarts the count of steps in every level from the task up.
func (task *Task) hearInput() {
	for ; task != nil; task = task.Parent {
		if task.Scope != nil {
			task.Scope.Steps = 0
		}
	}
}
