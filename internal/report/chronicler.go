package report

import (
	"cmp"
	"fmt"

	"github.com/takeln/takeln/internal/journal"
)

// A chronicler is the one fold of a thread's history. It sorts the entries of a replay into steps and checkpoints.
type chronicler struct {
	window  Window
	present *Thread
	// through is the last record to read.
	through     int64
	checkpoints checkpoints

	// last is the position that the replay moves. seq and at are those of its last whole record.
	last *journal.Thread
	seq  int64
	at   journal.Time
	seed journal.ID
	// editions lists the code that has run the thread, oldest first.
	editions []journal.Edition
	trail    trail

	// open is the step that is being gathered. closed are those of the record
	// being read, which wait for its time.
	open   Step
	closed []Step
	// unclaimed is what running attempts have spent, by the ID of their task.
	unclaimed map[int]journal.Usage

	kept []Step
	// focusBase is the state to which the focus's patch applies.
	focus     *Step
	focusBase journal.Document
}

func (c *chronicler) record(t *journal.Thread) bool {
	if c.seq == 0 || t.Seq != c.seq+1 { // a jump means that the thread was pruned meanwhile
		*c = chronicler{
			window: c.window, present: c.present, through: c.through, checkpoints: c.checkpoints, seed: t.Root.Scope.Seed,
			editions: []journal.Edition{t.Root.Scope.Edition}, unclaimed: map[int]journal.Usage{},
		}
		c.trail.begin()
		kind := Start
		if t.Seq > 1 {
			kind = Pruned
		}
		c.close(t, kind, t.Root.Scope.Checkpoint, nil)
		c.closed[0].Events = append(c.closed[0].Events, began(t)...)
	}
	c.last, c.seq, c.at = t, t.Seq, t.Time
	c.stamp()
	c.checkpoints.record(t)
	return t.Seq < c.through
}

// stamp gives the last record's time to what has none, and files the closed steps.
func (c *chronicler) stamp() {
	now := utc(c.at)
	date := func(events []Event) {
		for i := len(events) - 1; i >= 0 && !events[i].stamped; i-- {
			events[i].At, events[i].stamped = cmp.Or(events[i].At, now), true
		}
	}
	date(c.open.Events)
	for _, step := range c.closed {
		step.At = now
		date(step.Events)
		if c.focused(step.Number) {
			c.focus = new(step)
		}
		if step.Number <= c.window.Through && c.window.Count > 0 {
			c.kept = append(c.kept[max(0, len(c.kept)+1-c.window.Count):], step)
		}
	}
	c.closed = c.closed[:0]
}

func (c *chronicler) focused(number int) bool {
	focus := c.window.Focus
	return focus != nil && (*focus == number || *focus == Newest)
}

// close ends the open step. t has the state to which patch applies.
func (c *chronicler) close(t *journal.Thread, kind StepKind, record int64, patch []byte) {
	step := c.open
	step.Kind, step.record, step.patch, step.edition = kind, record, patch, len(c.editions)-1
	step.Turn, step.Undo = t.Turn, kind == Undo
	if kind == Turn {
		step.Turn++
	}
	if kind == Wave || kind == Pending {
		step.Undo = t.Root.Scope.Phase == journal.Undoing && len(t.Root.Children) > 0
		for _, node := range t.Root.Children {
			step.Nodes = append(step.Nodes, node.Name)
		}
	}
	if c.focused(step.Number) {
		c.focusBase = t.Root.Scope.State
	}
	c.closed, c.open = append(c.closed, step), Step{Number: step.Number + 1}
}

// finish adds what has happened since the last checkpoint, if anything has or is due to.
func (c *chronicler) finish() {
	v := c.present.view
	for _, e := range v.Arrived { // a message may stay in the inbox until the thread next runs
		if c.last.Legacy || c.seq != v.Seq {
			break
		}
		c.note(event(c.last, e))
		if c.last.Apply(e) != nil {
			break
		}
	}
	if len(c.present.Next)+len(c.open.Attempts)+len(c.open.Events) > 0 {
		c.close(v.Thread, Pending, 0, nil)
		c.stamp()
	}
}

// entry sees t as it is just before e.
func (c *chronicler) entry(t *journal.Thread, e journal.Entry) {
	c.checkpoints.entry(t, e)
	switch e := e.(type) {
	case *journal.Spent:
		c.open.spent.Add(e.Usage)
		id := e.Task.Owner().ID
		sum := c.unclaimed[id]
		sum.Add(e.Usage)
		c.unclaimed[id] = sum
	case *journal.Opened:
		if e.Kind == journal.Backoff {
			c.retried(&e.Wait)
		}
		c.note(event(t, e))
	case *journal.Attempted:
		c.attempted(t, e)
	case *journal.Advanced:
		if e.Graph == t.Root {
			c.trail.advance(t, e)
			c.close(t, Wave, t.Seq+1, e.Patch)
			clear(c.unclaimed)
		}
	case *journal.Continued:
		c.trail.begin()
		if len(t.Pending) > 0 && t.Pending[0].Cancelled {
			c.note(Event{Kind: "cancelled", Text: fmt.Sprintf("Turn %d was cancelled while its message waited, so no node ran", t.Turn+1)})
		}
		c.close(t, Turn, t.Seq+1, e.Patch)
	case *journal.Reversed:
		if e.Graph == t.Root {
			c.trail.reverse(t)
			c.close(t, Undo, t.Seq+1, e.Patch)
		}
	case *journal.Edited:
		c.close(t, Update, t.Seq+1, e.Patch)
	case *journal.Rebased:
		if e.Graph == t.Root {
			c.editions = append(c.editions, e.Edition)
			c.note(Event{Kind: "upgraded", Text: fmt.Sprintf("Taken up by changed code, at version %d", e.Version)})
		}
	case *journal.Resumed:
		clear(c.unclaimed)
		c.note(resumed(t, e))
	default:
		c.note(event(t, e))
	}
}

func (c *chronicler) note(e Event) {
	if e.Kind != "" {
		c.open.Events = append(c.open.Events, e)
	}
}

var outcomes = map[journal.Outcome]string{
	journal.Succeeded: "succeeded", journal.Errored: "failed", journal.Suspended: "waiting", journal.CutShort: "stopped",
}

func (c *chronicler) attempted(t *journal.Thread, e *journal.Attempted) {
	task, graph := e.Task, e.Task.Graph()
	a := Attempt{
		Node: task.Name, Number: e.Number + 1, Began: utc(e.Began), Duration: Seconds(e.Duration.Seconds()),
		Outcome: outcomes[e.Outcome], Error: e.Error, task: task.ID,
	}
	if place := task.Owner().Place; place != nil {
		a.Item = place.Index + 1
	}
	if graph != t.Root {
		a.Subgraph = graph.Name
	}
	switch {
	case e.Outcome == journal.Skipped: // nothing ran, so it is no attempt
		c.note(Event{Kind: "skipped", At: a.Began, Text: a.Title() + " was cut off by a crash, and was skipped"})
		return
	case e.Outcome == journal.Withheld:
		c.note(Event{Kind: "withheld", At: a.Began, Text: a.Title() + " was cut off by a crash, and runs again only if resumed"})
		return
	case task.Kind != journal.Child: // what a child spends is shown as its caller's
		a.Usage = newUsage(c.unclaimed[task.ID])
		delete(c.unclaimed, task.ID)
	case graph == t.Root:
		c.trail.visit(task.Name, e.Outcome == journal.Errored)
	}
	c.open.Attempts = append(c.open.Attempts, a)
}

// retried gives the last attempt of a task the time of its next.
func (c *chronicler) retried(pause *journal.Wait) {
	for i := len(c.open.Attempts) - 1; i >= 0; i-- {
		if a := &c.open.Attempts[i]; a.task == pause.Task.ID {
			a.RetryAt = utc(pause.Deadline)
			return
		}
	}
}

// began says who began the thread, if t is its first position and that is known.
func began(t *journal.Thread) []Event {
	if t.Seq == 1 && t.Turn == 0 && len(t.Pending) > 0 {
		return []Event{{Kind: "sent", Actor: t.Actor, Text: "The message of turn 1 was sent" + by(t.Actor)}}
	}
	if t.Seq > 1 || t.Actor == "" {
		return nil
	}
	return []Event{{Kind: "called", Actor: t.Actor, Text: "Called" + by(t.Actor)}}
}
