package journal

import (
	"cmp"
	"slices"
)

// A Call is what a subgraph or a step has from its caller. Those two keep their outcomes, which a child does not.
type Call struct {
	// Key is the one that the caller gave.
	Key string
	// Argument stands for the arguments with which a step last ran, if they are known.
	Argument Digest
	// Edits is the thread's count of updates when the argument was last checked,
	// and Waived the digest of another argument that the caller has been told of.
	Edits  int
	Waived Digest
	// passedOver says that it is withdrawn because its caller did not come to it. To be called again is then a new beginning.
	passedOver bool
}

func (call *Call) code(c *coder) {
	text(c, &call.Key)
	c.digest(&call.Argument)
	number(c, &call.Edits)
	c.digest(&call.Waived)
	c.flags(&call.passedOver)
}

// Called begins a child, a step or a subgraph, or says that one is called again.
type Called struct {
	Caller *Task
	// ID is the execution id of a child or a step, or the id of a subgraph's call.
	ID string
	// Child or Step is the name of one that is about to run. Subgraph is set the first time that one is called.
	Child, Step string
	Subgraph    *Beginning
	// Key and Argument are as in [Call]. Waived, unless it is zero, stands for an argument that is to be ignored.
	Key              string
	Argument, Waived Digest
}

func (*Called) tag() tag { return tagCalled }

func (e *Called) code(c *coder) {
	c.task(&e.Caller)
	text(c, &e.ID)
	text(c, &e.Child)
	text(c, &e.Step)
	optional(c, &e.Subgraph, (*Beginning).code)
	text(c, &e.Key)
	c.digest(&e.Argument)
	c.digest(&e.Waived)
}

func (e *Called) apply(t *Thread) error {
	task := t.calls[e.ID]
	switch {
	case task == nil && e.Subgraph != nil:
		task = newGraph(e.ID, e.Subgraph)
		task.Call = &Call{Key: e.Key}
		t.setWave(t.add(e.Caller, task), &e.Subgraph.Lineup, nil)
	case task == nil && e.Step != "":
		task = t.add(e.Caller, &Task{Kind: Step, Key: e.ID, Call: &Call{Key: e.Key}})
	case task == nil && e.Child != "":
		task = t.add(e.Caller, &Task{Kind: Child, Key: e.ID})
	case task == nil || e.Caller.Under(task):
		return errGone
	case task.Parent != e.Caller: // format 1 does not say which child made a call
		t.countPause(task.Parent, -task.pauses)
		task.Parent.Children = slices.DeleteFunc(task.Parent.Children, func(other *Task) bool { return other == task })
		task.Parent, e.Caller.Children = e.Caller, append(e.Caller.Children, task)
		t.countPause(task.Parent, task.pauses)
	}
	if task.Kind == Child {
		if pause := task.Pause(); pause != nil {
			t.dropWait(pause)
		}
		task.Name, task.Failures, task.Forgiven, task.Spent = e.Child, 0, 0, Amount{}
		t.setState(task, Due)
		return nil
	}
	if task.Since == 0 || task.Call.passedOver {
		task.Since, task.Call.passedOver = t.tick(), false
	}
	task.Call.Edits, task.Call.Waived = t.Edits, cmp.Or(e.Waived, task.Call.Waived)
	if task.Kind == Step && e.Waived != (Digest{}) {
		t.waiveSteps(task)
	}
	if e.Step != "" {
		task.Name, task.Call.Argument = e.Step, e.Argument
	}
	if task.Kind == Step || task.Scope.Phase != Unwinding {
		t.reinstate(task)
	} else if task.State == Withdrawn {
		t.unwind(task)
	}
	return nil
}

// waiveSteps lets all the steps of a node and its items keep their outcomes, once one of them may.
func (t *Thread) waiveSteps(task *Task) {
	for task.Kind != Node {
		task = task.Parent
	}
	for below := range task.All {
		if below.Kind == Step {
			below.Call.Edits = t.Edits
		}
	}
}

// Told says that the caller of a subgraph or a step is being given its failure, for the first time. If Beside is set
// it says instead that the failure made the caller cancel that other call, which was therefore no fallback.
type Told struct{ Failed, Beside *Task }

func (*Told) tag() tag { return tagTold }

func (e *Told) code(c *coder) {
	c.task(&e.Failed)
	c.optionalTask(&e.Beside)
}

func (e *Told) apply(t *Thread) error {
	switch failure := e.Failed.Failure; {
	case failure == nil:
		return errMalformed
	case e.Beside == nil:
		failure.Told = t.tick()
	default:
		e.Beside.Since = min(e.Beside.Since, failure.Told-1)
	}
	return nil
}

// Call returns the child, step or subgraph with the given id, or nil.
func (t *Thread) Call(id string) *Task { return t.calls[id] }

// savedCalls yields the subgraphs and steps that the task has called, itself or through its children.
func (task *Task) savedCalls(yield func(*Task) bool) {
	for _, call := range task.Children {
		if call.Call != nil && !yield(call) {
			return
		}
		if call.Kind == Child {
			for inner := range call.savedCalls {
				if !yield(inner) {
					return
				}
			}
		}
	}
}

// callsBelow is savedCalls, with the calls that those steps have made in turn.
func (task *Task) callsBelow(yield func(*Task) bool) {
	for call := range task.savedCalls {
		if !yield(call) {
			return
		}
		for inner := range call.callsBelow {
			if !yield(inner) {
				return
			}
		}
	}
}

// renewCalls revives the failed calls of a caller that is to be tried again. One that unwinds tries only their undos.
func (t *Thread) renewCalls(caller *Task) {
	latest, unwinding := caller.latestCall(), caller.Graph().Scope.Phase == Unwinding
	for call := range caller.savedCalls {
		if call.State == Failed && (call.undoing() || !unwinding && !call.Failure.Precedes(latest)) {
			call.Since = 0
			t.revive(call)
		}
	}
}

// Precedes reports whether a call that began at since did so once its caller knew of the failure, and so may be its fallback.
func (f *Failure) Precedes(since int64) bool { return f.Told != 0 && f.Told <= since }

// Replaced yields the task's calls that stay failed for good, because what may be their fallback has succeeded or is under way.
func (task *Task) Replaced(yield func(*Task) bool) {
	latest := task.latestCall()
	for call := range task.savedCalls {
		if call.State == Failed && call.Failure.Precedes(latest) && !yield(call) {
			return
		}
	}
}

// latestCall returns when the task's owner last began a subgraph or a step that has succeeded or is under way.
func (task *Task) latestCall() (since int64) {
	for call := range task.Owner().savedCalls {
		if call.State != Failed && call.State != Withdrawn {
			since = max(since, call.Since)
		}
	}
	return since
}
