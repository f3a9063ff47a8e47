package journal

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// Configured saves what a call was given, for whoever runs the thread next.
type Configured struct {
	Guards Guards
	// Request is remembered, so that a repeat of the call does nothing.
	Request string
	Actor   string
}

func (*Configured) tag() tag { return tagConfigured }

func (e *Configured) code(c *coder) {
	e.Guards.code(c)
	text(c, &e.Request)
	text(c, &e.Actor)
}

func (e *Configured) apply(t *Thread) error {
	t.configure(e)
	return nil
}

func (t *Thread) configure(e *Configured) {
	t.Guards.Override(&e.Guards)
	if e.Request != "" {
		t.requests = remember(t.requests, e.Request)
	}
}

// Resumed says that a holder is about to run the thread.
type Resumed struct {
	// Asked says that somebody called Resume, which passes a pause or retries a failure.
	Asked bool
}

func (*Resumed) tag() tag        { return tagResumed }
func (e *Resumed) code(c *coder) { c.flags(&e.Asked) }

func (e *Resumed) apply(t *Thread) error {
	if t.Closing { // a cancel came while the holder was getting ready
		t.closeCancel()
	}
	switch {
	case t.Status == checkpoint.Cancelled && !t.OwesUndo():
		return nil
	case t.OwesUndo():
		t.Crashes, t.Overrun = 0, nil
		t.unwind(t.Root)
	case t.Crashed():
		t.Crashes++
		t.recover()
	case t.Status == checkpoint.Running: // its holder may have died while the nodes of left branches were ending
		t.withdrawRunning()
	case t.Status == checkpoint.Failed && e.Asked:
		t.Crashes, t.Overrun = 0, nil
		t.revive(t.Root)
	case t.Status == checkpoint.Interrupted && e.Asked:
		for _, w := range slices.Collect(t.OpenWaits) {
			if w.Kind == Interrupt {
				w.Task.Scope.Passed = w.Key != forked
				t.endWait(w, Answered, nil)
			}
		}
	}
	if t.Edited {
		t.reconsider(t.Root)
	}
	t.Status, t.Fault, t.Edited, t.Untouched = checkpoint.Running, nil, false, false
	return nil
}

// reconsider rouses the waiting work below a task that can see an update, as what it waits for may no longer be what it would.
func (t *Thread) reconsider(task *Task) {
	for _, child := range task.Children {
		if child.Kind == Graph {
			continue
		}
		if child.Group == nil && child.State == Waiting && child.Begun() && child.Kind != Child {
			t.rouse(child, false)
		}
		t.reconsider(child)
	}
}

// recover marks the work that a crash cut off, and makes it due again.
func (t *Thread) recover() {
	for task := range t.Root.All {
		task.Recovered = task.Recovered || task.State == Due || task.State == Running
		if task.Kind == Child && task.Pause() != nil { // it begins afresh with its caller
			t.dropWait(task.Pause())
		}
		if task.State == Running && task.Group == nil {
			task.Crashed = task.Kind != Child
			t.setState(task, Due)
		}
	}
}

// Stopped ends a run.
type Stopped struct {
	Status checkpoint.Status
	Fault  *Fault
	// Overspent says that the thread is past its own budget, and Parked that it is left with a ticket at each of its gates.
	Overspent, Parked bool
}

func (*Stopped) tag() tag { return tagStopped }

func (e *Stopped) code(c *coder) {
	text(c, &e.Status)
	optional(c, &e.Fault, (*Fault).code)
	if c.format > 1 {
		c.flags(&e.Overspent, &e.Parked)
	}
}

func (e *Stopped) apply(t *Thread) error {
	t.LastStop = t.Seq + 1
	if t.Status == checkpoint.Cancelled {
		if t.Closing {
			t.closeCancel()
		}
		return nil
	}
	t.Status, t.Fault, t.Overspent, t.parked = e.Status, e.Fault, e.Overspent, e.Parked
	if e.Status == checkpoint.Failed && t.Root.State < Done { // by a budget, or by crashes
		t.fail(t.Root, e.Fault)
	}
	t.rest()
	return nil
}

// Overran says that a node has succeeded beyond its own budget, so that nothing
// new may start until somebody resumes the thread.
type Overran struct{ Fault }

func (*Overran) tag() tag { return tagOverran }

func (e *Overran) apply(t *Thread) error {
	t.Overrun = new(e.Fault)
	return nil
}
