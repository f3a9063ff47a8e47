package journal

import (
	"strconv"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// Transition starts an attempt, ends one that left no result, or withdraws a task.
type Transition struct {
	Task *Task
	To   State
}

func (*Transition) tag() tag { return tagTransition }

func (e *Transition) code(c *coder) {
	c.task(&e.Task)
	bounded(c, &e.To, Withdrawn)
}

func (e *Transition) apply(t *Thread) error {
	task := e.Task
	switch e.To {
	case Running:
		task.Crashed, task.Tried, task.Queued = false, true, 0
		task.markBegun()
		t.setState(task, Running)
	case Due, Waiting:
		t.setState(task, e.To)
		if task.Level().State == Withdrawn {
			t.withdraw(task)
		}
	case Withdrawn:
		t.withdraw(task)
		if task.Call != nil {
			task.Call.passedOver = task.State == Withdrawn
		}
	default:
		return errMalformed
	}
	return nil
}

// Spent charges a task and all above it. What an ended attempt spends is the root's.
type Spent struct {
	Task *Task
	Usage
}

func (*Spent) tag() tag { return tagSpent }

func (e *Spent) code(c *coder) {
	c.task(&e.Task)
	e.Usage.code(c)
}

func (e *Spent) apply(t *Thread) error {
	for task := e.Task; task != nil; task = task.Parent {
		task.Spent = task.Spent.Add(e.Cost)
	}
	t.Usage = addUsage(t.Usage, e.Usage)
	return nil
}

// Outcome says how an attempt ended.
type Outcome uint8

// The outcomes of an attempt.
const (
	Succeeded Outcome = iota
	Errored
	// Suspended means that the node came to a wait.
	Suspended
	// CutShort means that the run was stopping, so the attempt does not count.
	CutShort
	// Skipped means that the node crashed and its policy is to go on without it.
	Skipped
	// Withheld means that the node crashed and its policy is not to run it again unasked.
	Withheld
)

// Attempted records an attempt that has ended. The entry that moves its task follows.
type Attempted struct {
	Task     *Task
	Number   int
	Began    Time
	Duration time.Duration
	Outcome  Outcome
	Error    string
	// Failures is the task's count from now on.
	Failures int
}

func (*Attempted) tag() tag { return tagAttempted }

func (e *Attempted) code(c *coder) {
	c.task(&e.Task)
	number(c, &e.Number)
	number(c, &e.Began)
	number(c, &e.Duration)
	bounded(c, &e.Outcome, Withheld)
	text(c, &e.Error)
	number(c, &e.Failures)
}

func (e *Attempted) apply(t *Thread) error {
	e.Task.Failures, e.Task.CutShort = e.Failures, e.Outcome == CutShort
	failed := e.Number
	if e.Outcome == Errored {
		failed++
	}
	e.Task.Forgiven = max(failed-e.Failures, 0)
	if e.Outcome != Succeeded {
		t.void(e.Task)
	}
	t.noteCost(e.Task, e.Outcome == Succeeded)
	if e.Outcome == Suspended && e.Task.Kind != Child {
		t.Crashes = 0
	}
	return nil
}

// Finished says that a task is done. The last node of a wave has no Result: its
// changes are in the [Advanced] that follows in the same record.
type Finished struct {
	Task   *Task
	Result []byte
	Exit   *Exit
	// Handoff is a question that a node leaves for its successors.
	Handoff *Wait
}

func (*Finished) tag() tag { return tagFinished }

func (e *Finished) code(c *coder) {
	c.task(&e.Task)
	c.bytes(&e.Result)
	optional(c, &e.Exit, (*Exit).code)
	optional(c, &e.Handoff, (*Wait).code)
}

func (e *Finished) apply(t *Thread) error {
	task, exit := e.Task, e.Exit
	if task.Kind == Branch {
		exit = task.endBranch()
	}
	if task.Kind != Child { // a child will be called again, and must find its answers
		t.forget(task)
		t.Crashes = 0
		if t.Status == checkpoint.Cancelled {
			t.Root.Scope.Shown = nil
		}
	}
	if task.Kind == Node {
		task.markBegun()
		if e.Handoff != nil && task.Parent.State != Withdrawn {
			t.addWait(task.Parent, *e.Handoff)
		}
	}
	if task.State == Withdrawn { // an each node whose results were being gathered
		t.setState(task, Due)
	}
	task.Result, task.Exit = e.Result, exit
	if task.Scope == nil { // a graph or a branch ends with the state that it has
		task.Decoded = nil
	}
	t.setState(task, Done)
	return nil
}

// GaveUp says that a task has failed for good.
type GaveUp struct {
	Task *Task
	// Fault is nil for a group whose children have the faults.
	Fault *Fault
	// Halts says that its siblings are not to start.
	Halts bool
}

func (*GaveUp) tag() tag { return tagGaveUp }

func (e *GaveUp) code(c *coder) {
	c.task(&e.Task)
	optional(c, &e.Fault, (*Fault).code)
	c.flags(&e.Halts)
}

func (e *GaveUp) apply(t *Thread) error {
	if e.Task.State == Withdrawn {
		return nil
	}
	if group := e.Task.group(); group != nil {
		group.Halted = group.Halted || e.Halts
	}
	t.fail(e.Task, e.Fault)
	return nil
}

// Listed gives an each node its items, in order. Any that it had and that are not listed go.
type Listed struct {
	Node  *Task
	Items []ListedItem
	// Ready says that the items may run, at most Limit at once. Until then they only have their labels.
	Ready bool
	Limit int
}

// A ListedItem is an element of an each node's list.
type ListedItem struct {
	// Task is the item's if it has one already.
	Task *Task
	// Label is a new item's, if that is not its index.
	Label string
	// Needs are indexes into the same entry.
	Needs []int
}

// Label returns what stands for an item in its execution id.
func (task *Task) Label() string {
	if task.Key == "" {
		return strconv.Itoa(task.Place.Index)
	}
	return task.Key
}

func (*Listed) tag() tag { return tagListed }

func (e *Listed) code(c *coder) {
	c.task(&e.Node)
	list(c, &e.Items, func(item *ListedItem, c *coder) {
		c.optionalTask(&item.Task)
		text(c, &item.Label)
		c.indexes(&item.Needs, len(e.Items))
	})
	c.flags(&e.Ready)
	number(c, &e.Limit)
}

func (e *Listed) apply(t *Thread) error {
	node, kept := e.Node, map[*Task]bool{}
	if node.Kind != Node {
		return errMalformed
	}
	for _, item := range e.Items {
		if item.Task != nil {
			kept[item.Task] = true
			if item.Task.Parent != node || item.Task.Kind != Item {
				return errMalformed
			}
		}
	}
	for _, old := range node.Children {
		if !kept[old] {
			t.void(old)
			t.remove(old)
		}
	}
	halted := node.Group != nil && node.Group.Halted
	node.Children, node.Group, node.Decoded = make([]*Task, 0, len(e.Items)), nil, nil
	for index, item := range e.Items {
		task := item.Task
		if task == nil {
			task = t.addItem(node, item.Label)
		} else if node.Children = append(node.Children, task); task.Place.Index != index {
			task.Key, task.Place.Index = task.Label(), index
		}
		task.Place.Needs = item.Needs
	}
	linkNeeds(node.Children)
	if e.Ready {
		group := &Group{Limit: e.Limit, Halted: halted}
		for _, item := range node.Children {
			if item.State == Due && item.Place.unmet > 0 {
				t.setState(item, Waiting)
			} else if item.State == Waiting && item.Place.unmet == 0 && !item.Begun() && item.Pause() == nil {
				t.setState(item, Due)
			}
			group.tally(item, +1)
		}
		node.Group = group
		t.review(node)
	}
	return nil
}

func (t *Thread) addItem(node *Task, label string) *Task {
	parts := &struct {
		Task
		Place
	}{Place: Place{Index: len(node.Children)}}
	parts.Task = Task{Kind: Item, Name: node.Name, Key: label, Place: &parts.Place, Recovered: node.Recovered}
	return t.add(node, &parts.Task)
}
