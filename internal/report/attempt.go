package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/takeln/takeln/internal/journal"
)

// Work says which node, item, child or step is meant.
type Work struct {
	Node string `json:"node"`
	// Subgraph is the graph that the node belongs to, unless that is the thread's own.
	Subgraph string `json:"subgraph,omitempty"`
	// Branch is the first node of the innermost branch of the thread's own graph that it runs in.
	Branch string `json:"branch,omitempty"`
	// Item counts an each node's items from 1.
	Item int `json:"item,omitempty"`
	// Caller is set for a step, and is the title of what called it with Key.
	Caller string `json:"caller,omitempty"`
	Key    string `json:"key,omitempty"`
}

func workOf(task *journal.Task) Work {
	w := Work{Node: task.Name, Branch: branchOf(task)}
	if graph := task.Graph(); graph.Parent != nil {
		w.Subgraph = graph.Name
	}
	if task.Kind == journal.Step {
		w.Caller, w.Key = workOf(task.Parent).Title(), task.Call.Key
	} else if place := task.Owner().Place; place != nil {
		w.Item = place.Index + 1
	}
	return w
}

// Title names the work for a person.
func (w Work) Title() string {
	if w.Caller != "" {
		return w.Caller + " › " + w.Label()
	}
	return w.Label()
}

// Label is the title of work that is shown under its caller.
func (w Work) Label() string {
	label := w.Node
	switch {
	case w.Caller != "":
		return fmt.Sprintf("%s(%q)", w.Node, w.Key)
	case w.Subgraph != "":
		label = w.Subgraph + " › " + label
	}
	if w.Item > 0 {
		label += fmt.Sprintf(" item %d", w.Item)
	}
	return label
}

// An Attempt is one try of a node, an item, a child or a step.
type Attempt struct {
	Work
	// Number counts from 1.
	Number   int       `json:"attempt"`
	Began    time.Time `json:"began"`
	Duration Seconds   `json:"seconds"`
	// Outcome is succeeded, failed, waiting or stopped. It is unfinished for an attempt
	// that is known only by its steps, since it is still running or its process died.
	Outcome string    `json:"outcome"`
	Error   string    `json:"error,omitempty"`
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Usage leaves out that of its steps.
	Usage Usage `json:"usage,omitzero"`
	// Result is what a step of the thread's own graph saved.
	Result json.RawMessage `json:"result,omitempty"`
	// Steps are the attempts of the steps that it ran. A call that got a saved outcome made none.
	Steps []Attempt `json:"steps,omitempty"`

	// task is the ID of its task, and caller that of a step's caller.
	task, caller int
	spent        journal.Usage
	saved        savedResult
}

// Title names the attempt for a person.
func (a *Attempt) Title() string { return a.Work.Title() + a.ordinal() }

// Label is the title of an attempt that is shown under its caller's.
func (a *Attempt) Label() string { return a.Work.Label() + a.ordinal() }

func (a *Attempt) ordinal() string {
	if a.Number > 1 || a.Failed() {
		return fmt.Sprintf(", attempt %d", a.Number)
	}
	return ""
}

// Failed reports whether that was the attempt's outcome.
func (a *Attempt) Failed() bool { return a.Outcome == "failed" }

// eachAttempt visits some attempts and those of their steps, callers first.
func eachAttempt(attempts []Attempt, visit func(*Attempt)) {
	for i := range attempts {
		visit(&attempts[i])
		eachAttempt(attempts[i].Steps, visit)
	}
}

var outcomes = map[journal.Outcome]string{
	journal.Succeeded: "succeeded", journal.Errored: "failed", journal.Suspended: "waiting", journal.CutShort: "stopped",
}

func (c *chronicler) attempted(t *journal.Thread, e *journal.Attempted) {
	task := e.Task
	a := Attempt{
		Work: workOf(task), Number: e.Number + 1, Began: utc(e.Began), Duration: Seconds(e.Duration.Seconds()),
		Outcome: outcomes[e.Outcome], Error: e.Error, task: task.ID,
	}
	switch {
	case e.Outcome == journal.Skipped: // nothing ran, so it is no attempt
		c.note(Event{Kind: "skipped", At: a.Began, Text: a.Title() + " was cut off by a crash, and was skipped"})
		return
	case e.Outcome == journal.Withheld:
		c.note(Event{Kind: "withheld", At: a.Began, Text: a.Title() + " was cut off by a crash, and runs again only if resumed"})
		return
	case task.Kind != journal.Child: // what a child spends is shown as its caller's
		a.spent = c.unclaimed[task.ID]
		a.Usage = newUsage(a.spent)
		delete(c.unclaimed, task.ID)
	}
	if task.Graph() == t.Root {
		c.trail.attempted(e)
	}
	if running := c.callers[task.ID]; running != nil {
		a.Steps = running.Steps
		delete(c.callers, task.ID)
	}
	if task.Kind == journal.Step {
		a.caller = c.admitCaller(task.Parent)
	}
	c.file(a)
}

// admitCaller stands in for the running attempt of a step's caller, and for those above it. It returns the caller's ID.
func (c *chronicler) admitCaller(task *journal.Task) int {
	if c.callers[task.ID] == nil {
		a := &Attempt{Work: workOf(task), Number: task.Forgiven + task.Failures + 1, Outcome: "unfinished", task: task.ID}
		if task.Kind == journal.Step {
			a.caller = c.admitCaller(task.Parent)
		}
		c.callers[task.ID] = a
	}
	return task.ID
}

// file puts an attempt under its caller's if it is a step's, and otherwise in the open stage.
func (c *chronicler) file(a Attempt) {
	if caller := c.callers[a.caller]; caller != nil {
		caller.Steps = append(caller.Steps, a)
	} else {
		c.open.Attempts = append(c.open.Attempts, a)
	}
}

// fileCallers files the attempts that have run steps and have not ended. Each spans its steps.
func (c *chronicler) fileCallers() {
	if len(c.callers) == 0 {
		return
	}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(c.callers))) { // a step's ID is higher than its caller's
		a := c.callers[id]
		delete(c.callers, id)
		a.Began = slices.MinFunc(a.Steps, byBeginning).Began
		for i := range a.Steps {
			a.Duration = max(a.Duration, Seconds(a.Steps[i].Began.Sub(a.Began).Seconds())+a.Steps[i].Duration)
		}
		a.spent = c.unclaimed[id]
		a.Usage = newUsage(a.spent)
		delete(c.unclaimed, id)
		c.file(*a)
	}
}

func byBeginning(a, b Attempt) int { return a.Began.Compare(b.Began) }

// lastAttempt returns the latest attempt of a task that has ended in the open stage, or nil.
func (c *chronicler) lastAttempt(task *journal.Task) *Attempt {
	attempts := c.open.Attempts
	if task.Kind == journal.Step && c.callers[task.Parent.ID] != nil {
		attempts = c.callers[task.Parent.ID].Steps
	}
	for i := len(attempts) - 1; i >= 0; i-- {
		if attempts[i].task == task.ID {
			return &attempts[i]
		}
	}
	return nil
}

// retried gives the last attempt of a task the time of its next.
func (c *chronicler) retried(pause *journal.Wait) {
	if a := c.lastAttempt(pause.Task); a != nil {
		a.RetryAt = utc(pause.Deadline)
	}
}
