package journal

import (
	"fmt"
	"slices"
)

// Kind says what a [Task] is.
type Kind uint8

// The kinds of task.
const (
	// Graph is the root or a subgraph. Its children are the nodes and branches of its wave.
	Graph Kind = iota
	// Node is one visit to a node. Its children are its items, or else its calls.
	Node
	// Item is one element of an each node's list.
	Item
	// Child is a call of a child node. It runs again whenever its caller does.
	Child
	// Step is a call of a step. It keeps its outcome until its caller is done.
	Step
	// Branch stands in a wave for all that follows its first node. Like a graph, it has a state and waves of its own.
	Branch
)

// State says where a [Task] stands.
type State uint8

// The states of a task.
const (
	Due State = iota
	Running
	Waiting
	Done
	Failed
	Withdrawn
	states
)

func (s State) String() string {
	return [states]string{"due", "running", "waiting", "done", "failed", "withdrawn"}[s]
}

// transitions says which states can follow each. docs/architecture.md draws it.
var transitions = [states][states]bool{
	Due:       {Running: true, Waiting: true, Done: true, Failed: true, Withdrawn: true},
	Running:   {Due: true, Waiting: true, Done: true, Failed: true, Withdrawn: true},
	Waiting:   {Due: true, Running: true, Failed: true, Withdrawn: true},
	Done:      {Due: true},
	Failed:    {Due: true},
	Withdrawn: {Due: true},
}

// A Task is a piece of work in a thread's tree. Only entries change it.
type Task struct {
	// ID is unique within the thread. Entries name a task by it.
	ID     int
	Parent *Task
	// Children are in the order of declaration, of the list, or of their first call.
	Children []*Task
	Kind     Kind
	State    State
	// Recovered says that the task was due or running when its holder died, Crashed that it
	// was running and has not started again, and CutShort that its last attempt was stopped.
	Recovered, Crashed, CutShort bool
	// Tried says that an attempt has started, and Published that it has published events which still count.
	Tried, Published bool
	// pauses counts those here and below, before retries and at gates.
	pauses int32

	// Name is that of the node or graph, or of a branch's first node.
	Name string
	// Key is the root's thread id, the id of a call or a branch, or an item's label if that is not its index.
	Key string
	// Since is the checkpoint at which a node or a branch became due. For a subgraph or a step it is the
	// thread's last task ID when it began, or zero if it is to begin again.
	Since int64

	// Queued is when it first paused at a gate, until it starts. It keeps that place if a permit comes that it cannot use.
	Queued Time

	// Failures counts the failed attempts since the task last came to a new wait,
	// and Forgiven those before that, which no longer count against its limit.
	Failures, Forgiven int
	// Spent is the cost of the task and of all below it.
	Spent Amount
	Waits []*Wait
	// Result is a finished node's patch, or the value of a finished item or step.
	Result []byte
	// Failure is set while the task is failed.
	Failure *Failure

	// Scope is a graph's or a branch's, Call a subgraph's or a step's, and Place an item's.
	// Via and Exit are a node's or a branch's, and nil if there is nothing to say.
	Scope *Scope
	Call  *Call
	Place *Place
	Via   *Via
	Exit  *Exit
	// Group is set for a task that runs no code of its own, and stands as its
	// children do: a graph, a branch, or an each node whose items are listed.
	Group *Group

	// Decoded is for a holder to keep the task's typed values in. It is not saved,
	// and an entry that outdates them clears it.
	Decoded any
}

// A Failure is the outcome of a failed task.
type Failure struct {
	// Fault is nil for a group that failed because its children did.
	Fault *Fault
	// At is the thread's last task ID at the time, which orders it with other failures.
	// Told is the same for when a call's caller first heard of it, or zero until then.
	At, Told int64
}

// A Place is an item's place in its list.
type Place struct {
	Index int
	// Needs has the indexes of the items that must be done first.
	Needs []int

	unmet int
	users []*Task
	// queued is the item's index among those that are due.
	queued int
}

// Owner returns the node, item or step that a child is part of, or else the task itself.
func (task *Task) Owner() *Task {
	for task.Kind == Child {
		task = task.Parent
	}
	return task
}

// Graph returns the graph that the task is, or belongs to.
func (task *Task) Graph() *Task {
	for task.Kind != Graph {
		task = task.Parent
	}
	return task
}

// Level returns the graph or branch that the task is, or in whose wave it runs.
func (task *Task) Level() *Task {
	for task.Scope == nil {
		task = task.Parent
	}
	return task
}

// markBegun notes that work has started in the task's wave, and so in those that its branch stands in.
func (task *Task) markBegun() {
	level := task.Level()
	for ; level.Kind == Branch; level = level.Parent {
		level.Scope.Begun = true
	}
	level.Scope.Begun = true
}

// Under reports whether the task is other, or lies below it.
func (task *Task) Under(other *Task) bool {
	for ; task != nil; task = task.Parent {
		if task == other {
			return true
		}
	}
	return false
}

// All yields the task and every one below it, parents first.
func (task *Task) All(yield func(*Task) bool) { task.walk(yield) }

func (task *Task) walk(yield func(*Task) bool) bool {
	if !yield(task) {
		return false
	}
	for _, child := range task.Children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// Begun reports whether anything is saved about the task that starting afresh would lose.
func (task *Task) Begun() bool {
	return task.State == Done || task.State == Running || task.Crashed || len(task.Children) > 0 ||
		len(task.Waits) > 0 && task.Waits[0].Kind != Gate
}

// setState is the one place where a task's state changes.
func (t *Thread) setState(task *Task, to State) {
	if task.State == to {
		return
	}
	if !transitions[task.State][to] {
		t.broken = fmt.Errorf("%w: %s is %v, and cannot become %v", errMalformed, task.Name, task.State, to)
		return
	}
	if task.State == Running && to != Done && task.Group == nil {
		t.void(task)
	}
	group := task.group()
	group.tally(task, -1)
	task.State = to
	group.tally(task, +1)
	if to != Failed {
		task.Failure = nil
	}
	if to == Done && task.Place != nil {
		for _, user := range task.Place.users {
			user.Place.unmet--
			if user.Place.unmet == 0 && user.State == Waiting {
				t.setState(user, Due)
			}
		}
	}
	if group != nil {
		t.review(task.Parent)
	}
}

// review brings an unfinished group's state into line with its children's.
func (t *Thread) review(task *Task) {
	switch {
	case task.Group == nil || task.State >= Done:
	case task.Group.count[Running] > 0:
		t.setState(task, Running)
	case task.Need() == Rest:
		t.setState(task, Waiting)
	default:
		t.setState(task, Due)
	}
}

// rouse makes a task due because a wait of its own has ended, and likewise all that wait for it.
// On a failed thread, an answer lets its task go on where a failure had halted the group.
func (t *Thread) rouse(task *Task, answered bool) {
	for ; task != nil; task = task.Parent {
		if task.Group == nil {
			if task.State == Waiting && task.Pause() == nil {
				t.setState(task, Due)
			}
		} else if task.State != Failed || task.Call == nil { // a subgraph's failure is its caller's to undo
			task.Group.Halted = task.Group.Halted && (!answered || t.Fault == nil)
			if task.State == Failed && !task.Group.Halted {
				t.setState(task, Due)
			}
			t.review(task)
		}
		if task.State != Due {
			return
		}
	}
}

// withdraw ends the task and all below it, with their open waits. What is done or
// failed stays so, and what is running is withdrawn when its attempt ends.
func (t *Thread) withdraw(task *Task) {
	if task.State == Due || task.State == Waiting || task.State == Running && task.Group != nil {
		t.setState(task, Withdrawn)
	}
	for _, w := range slices.Clone(task.Waits) {
		switch {
		case w.Outcome != Open && w.Signal == nil:
		case task.Scope != nil: // no node would open these again
			t.closeWait(w, Shelved)
		default:
			t.dropWait(w)
		}
	}
	for _, child := range task.Children {
		t.withdraw(child)
	}
}

// reinstate undoes the withdrawal of a subgraph or a step. The calls below it follow when they are made.
func (t *Thread) reinstate(task *Task) {
	for _, w := range task.Waits {
		if w.Outcome == Shelved {
			t.reopenWait(w)
		}
	}
	for _, child := range task.Children {
		if child.Kind == Node || child.Kind == Item || child.Kind == Branch && !child.Left() {
			t.reinstate(child)
		}
	}
	if task.State == Withdrawn {
		t.setState(task, Due)
		if task.Place != nil && task.Place.unmet > 0 {
			t.setState(task, Waiting)
		}
		t.review(task)
	}
}

// revive gives fresh attempts to what has failed at or below task. A failed call is
// left to renewCalls, since its caller may have handled the failure.
func (t *Thread) revive(task *Task) {
	failed := task.State == Failed
	switch {
	case task.Group != nil:
		task.Group.Halted = false
	case failed, task.State == Due && (task.CutShort || task.Crashed),
		task.Kind == Step && task.Graph().Scope.Phase == Unwinding: // an undo below it fails its caller, even while it waits for another
		t.renewCalls(task)
	}
	if task.Scope != nil {
		task.Scope.Steps = 0
	}
	for _, child := range task.Children {
		if child.State != Failed || child.Call == nil {
			t.revive(child)
		}
	}
	if failed {
		task.Failures, task.Forgiven, task.Crashed = 0, 0, false
		t.setState(task, Due)
	}
	t.review(task)
	if task.Call != nil && task.State == Due && task.Parent.State == Waiting {
		t.rouse(task.Parent, false)
	}
}

func (t *Thread) fail(task *Task, fault *Fault) {
	t.setState(task, Failed)
	task.Failure = &Failure{Fault: fault, At: t.tick()}
}

// tick returns a number that is higher than any task's ID so far.
func (t *Thread) tick() int64 {
	t.lastID++
	return int64(t.lastID)
}

// add makes a new task the last child of parent.
func (t *Thread) add(parent, task *Task) *Task {
	task.ID = int(t.tick())
	parent.Children = append(parent.Children, task)
	t.link(parent, task)
	return task
}

// link enters a task, which is among parent's children, in the indexes and counts.
func (t *Thread) link(parent, task *Task) {
	task.Parent = parent
	task.group().tally(task, +1)
	if t.tasks != nil {
		t.tasks[task.ID] = task
	}
	if task.Kind == Child || task.Call != nil {
		if t.calls == nil {
			t.calls = map[string]*Task{}
		}
		t.calls[task.Key] = task
	}
}

// forget drops what only an unfinished task needs: its waits and its children.
func (t *Thread) forget(task *Task) {
	for len(task.Waits) > 0 {
		t.dropWait(task.Waits[len(task.Waits)-1])
	}
	for _, child := range task.Children {
		t.remove(child)
	}
	task.Children = nil
	if task.Group != nil {
		*task.Group = Group{}
	}
}

// remove takes a task out of the indexes. The caller takes it out of its parent.
func (t *Thread) remove(task *Task) {
	t.forget(task)
	task.Result, task.Decoded = nil, nil
	if t.tasks != nil {
		delete(t.tasks, task.ID)
	}
	if task.Kind == Child || task.Call != nil {
		delete(t.calls, task.Key)
	}
}

// task returns the task with an ID, or nil. Only a replay needs the index.
func (t *Thread) task(id int) *Task {
	if t.tasks == nil {
		t.tasks = map[int]*Task{}
		for task := range t.Root.All {
			t.tasks[task.ID] = task
		}
	}
	return t.tasks[id]
}
