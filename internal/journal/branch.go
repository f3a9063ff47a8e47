package journal

import (
	"cmp"
	"slices"
)

// addBranch gives a wave the branch that begins with a. It starts from the state before that wave.
func (t *Thread) addBranch(level *Task, a Arrival) {
	s := level.Scope
	id := Derive(level.Key, "branch", cmp.Or(a.Via.Get().Origin, a.Node), CheckpointID(s.Seed, a.Since).String())
	branch := newGraph(id.String(), &Beginning{Seed: id, Edition: s.Edition})
	branch.Kind, branch.Name, branch.Since, branch.Via = Branch, a.Node, a.Since, a.Via
	branch.Scope.State = Document{outer: &s.State}
	t.setWave(t.add(level, branch), &Lineup{Wave: []Arrival{{Node: a.Node, Via: a.Via}}}, nil)
}

// detachBranches comes before a change to the state that a level's branches began from.
func (task *Task) detachBranches() {
	for _, child := range task.Children {
		if child.Kind == Branch {
			child.Scope.State = child.Scope.State.detached()
		}
	}
}

// Unchanged reports whether a branch still has the state that it began with.
func (task *Task) Unchanged() bool { return task.Scope.Checkpoint == 1 }

// endBranch returns the exit of a branch in which nothing more is due. The answers that it
// hands off go to the level above, where the nodes that get them are.
func (task *Task) endBranch() *Exit {
	exit := &Exit{Detours: task.Scope.Detours}
	for _, a := range task.Scope.Held {
		a.Since = 0 // it becomes due in the level above
		if a.Via != nil {
			a.Via = &Via{Cause: a.Via.Cause, Inputs: a.Via.Inputs, Detours: a.Via.Detours}
		}
		exit.Onward = append(exit.Onward, a)
	}
	for _, w := range task.Waits {
		w.Task = task.Parent
	}
	task.Parent.Waits, task.Waits = append(task.Parent.Waits, task.Waits...), nil
	return exit
}

// Left says that a catch has taken the thread out of some branches, which are withdrawn for good.
type Left struct {
	// Branches begins with the one in which the node failed.
	Branches []*Task
	Caught   Caught
}

func (*Left) tag() tag { return tagLeft }

func (e *Left) code(c *coder) {
	list(c, &e.Branches, func(branch **Task, c *coder) { c.task(branch) })
	e.Caught.code(c)
}

func (e *Left) apply(t *Thread) error {
	for i, branch := range e.Branches {
		if branch.Kind != Branch {
			return errMalformed
		}
		exit := new(Exit)
		if i == 0 {
			exit.Caught = new(e.Caught)
		}
		t.leave(branch, exit)
	}
	return nil
}

// leave withdraws a branch for good, even one that has ended or failed.
func (t *Thread) leave(branch *Task, exit *Exit) {
	if branch.State >= Done {
		t.setState(branch, Due)
	}
	branch.Exit = exit
	if group := branch.group(); group.count[Failed] == 0 {
		group.Halted = false
	}
	t.withdraw(branch)
}

// Left reports whether the task is a branch that a catch has taken the thread out of.
func (task *Task) Left() bool {
	return task.Kind == Branch && task.State == Withdrawn && task.Exit != nil
}

// Nodes yields the nodes of a level's wave, and those of the branches in it.
func (task *Task) Nodes(yield func(*Task) bool) { task.walkNodes(yield) }

func (task *Task) walkNodes(yield func(*Task) bool) bool {
	if task.Kind == Node {
		return yield(task)
	}
	return !slices.ContainsFunc(task.Children, func(child *Task) bool { return !child.walkNodes(yield) })
}

// BranchName returns the first node of the innermost branch that the task is in, or nothing.
func (task *Task) BranchName() string {
	if level := task.Level(); level.Kind == Branch {
		return level.Name
	}
	return ""
}
