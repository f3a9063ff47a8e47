package report

import (
	"cmp"
	"fmt"

	"github.com/takeln/takeln/internal/journal"
)

// A chronicler sorts the entries of a replay into steps.
type chronicler struct {
	window  Window
	present *Thread

	// seq and at are those of the last whole record.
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
	// unclaimed is what running attempts have spent.
	unclaimed map[journal.Addr]journal.Usage

	kept []Step
	// focusBase is the state to which the focus's patch applies.
	focus     *Step
	focusBase journal.Document
}

func (c *chronicler) record(t *journal.Thread) bool {
	if c.seq == 0 || t.Seq != c.seq+1 { // a jump means that the thread was pruned meanwhile
		*c = chronicler{
			window: c.window, present: c.present, seed: t.Root.Seed,
			editions: []journal.Edition{t.Root.Edition}, unclaimed: map[journal.Addr]journal.Usage{},
		}
		c.trail.begin()
		kind := Start
		if t.Seq > 1 {
			kind = Pruned
		}
		c.close(t, kind, t.Root.Checkpoint, nil)
	}
	c.seq, c.at = t.Seq, t.Time
	c.stamp()
	return t.Seq < c.present.view.Seq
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
	if kind == Wave || kind == Pending {
		for i := range t.Root.Wave {
			step.Nodes = append(step.Nodes, t.Root.Wave[i].Node)
		}
	}
	if c.focused(step.Number) {
		c.focusBase = t.Root.State
	}
	c.closed, c.open = append(c.closed, step), Step{Number: step.Number + 1}
}

// finish adds what has happened since the last checkpoint, if anything has or is due to.
func (c *chronicler) finish() {
	if v := c.present.view; len(c.present.Next)+len(c.open.Attempts)+len(c.open.Events) > 0 {
		c.close(&v.Thread, Pending, 0, nil)
		c.stamp()
	}
}

// entry sees t as it is just before e.
func (c *chronicler) entry(t *journal.Thread, e journal.Entry) {
	switch e := e.(type) {
	case *journal.Spent:
		c.open.spent.Add(e.Usage)
		if !e.Late {
			sum := c.unclaimed[e.Addr]
			sum.Add(e.Usage)
			c.unclaimed[e.Addr] = sum
		}
	case *journal.Attempted:
		c.attempted(t, e)
	case *journal.Advanced:
		if e.Scope == 0 {
			c.trail.advance(t, e)
			c.close(t, Wave, t.Seq+1, e.Patch)
			clear(c.unclaimed)
		}
	case *journal.Continued:
		c.trail.begin()
		c.close(t, Turn, t.Seq+1, e.Patch)
	case *journal.Edited:
		c.close(t, Update, t.Seq+1, e.Patch)
	case *journal.Rebased:
		if e.Scope == 0 {
			c.editions = append(c.editions, e.Edition)
			c.note(Event{Kind: "upgraded", Text: fmt.Sprintf("Taken up by changed code, at version %d", e.Version)})
		}
	case *journal.Resumed:
		clear(c.unclaimed)
		clear(c.trail.failing)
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
	journal.Succeeded: "succeeded", journal.Failed: "failed", journal.Waiting: "waiting", journal.CutShort: "stopped",
}

func (c *chronicler) attempted(t *journal.Thread, e *journal.Attempted) {
	a := Attempt{
		Node: e.Node, Item: e.Item, Number: e.Attempt + 1, Began: utc(e.Began), Duration: Seconds(e.Duration.Seconds()),
		Outcome: outcomes[e.Outcome], Error: e.Error, RetryAt: utc(e.RetryAt),
	}
	if scope := t.Scope(e.Scope); e.Scope != 0 && scope != nil {
		a.Subgraph = scope.Graph
	}
	if e.Outcome == journal.Skipped || e.Outcome == journal.Withheld {
		c.crashed(&a, e)
		return
	}
	if e.Child { // what a child spends is saved as its caller's
		if e.Scope == 0 {
			c.trail.visit(e.Node, e.Outcome == journal.Failed)
		}
	} else {
		a.Usage = newUsage(c.unclaimed[e.Addr])
		delete(c.unclaimed, e.Addr)
		if e.Scope == 0 && e.Outcome == journal.Failed && e.RetryAt == 0 {
			c.trail.failing[e.Task] = true
		}
	}
	c.open.Attempts = append(c.open.Attempts, a)
}

// crashed tells what became of work that a crash cut off. Nothing ran, so it is no attempt.
func (c *chronicler) crashed(a *Attempt, e *journal.Attempted) {
	kind, fate := "skipped", "was skipped"
	if e.Outcome == journal.Withheld {
		kind, fate = "withheld", "runs again only if resumed"
		if e.Scope == 0 {
			c.trail.failing[e.Task] = true
		}
	}
	c.note(Event{Kind: kind, At: a.Began, Text: a.Title() + " was cut off by a crash, and " + fate})
}
