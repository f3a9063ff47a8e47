package report

import (
	"cmp"
	"fmt"

	"github.com/takeln/takeln/internal/journal"
)

// A chronicler is the one fold of a thread's history. It sorts the entries of a replay into stages and checkpoints.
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
	editions []edition
	trail    trail
	umpire   umpire

	// open is the stage that is being gathered. closed are those of the record
	// being read, which wait for its time.
	open   Stage
	closed []Stage
	// unclaimed is what running attempts have spent, by the ID of their task.
	unclaimed map[int]journal.Usage
	// callers are the attempts that have run steps and have not ended, likewise.
	callers map[int]*Attempt

	kept []Stage
	// focusBase is the state to which the focus's patch applies.
	focus     *Stage
	focusBase journal.Document
}

// An edition is code that has run the thread, with the pairs of an old node name and a new one that it brought.
type edition struct {
	journal.Edition
	renames []string
}

func (c *chronicler) record(t *journal.Thread) bool {
	c.noteVerdicts()
	if c.seq == 0 || t.Seq != c.seq+1 { // a jump means that the thread was pruned meanwhile
		*c = chronicler{
			window: c.window, present: c.present, through: c.through, checkpoints: c.checkpoints, seed: t.Root.Scope.Seed,
			editions: []edition{{Edition: t.Root.Scope.Edition}}, umpire: umpire{told: map[int64]bool{}},
			unclaimed: map[int]journal.Usage{}, callers: map[int]*Attempt{},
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

// stamp gives the last record's time to what has none, and files the closed stages.
func (c *chronicler) stamp() {
	now := utc(c.at)
	date := func(events []Event) {
		for i := len(events) - 1; i >= 0 && !events[i].stamped; i-- {
			events[i].At, events[i].stamped = cmp.Or(events[i].At, now), true
		}
	}
	date(c.open.Events)
	for _, stage := range c.closed {
		stage.At = now
		date(stage.Events)
		if c.focused(stage.Number) {
			c.focus = new(stage)
		}
		if stage.Number <= c.window.Through && c.window.Count > 0 {
			c.kept = append(c.kept[max(0, len(c.kept)+1-c.window.Count):], stage)
		}
	}
	c.closed = c.closed[:0]
}

func (c *chronicler) focused(number int) bool {
	focus := c.window.Focus
	return focus != nil && (*focus == number || *focus == Newest)
}

// close ends the open stage. t has the state to which patch applies.
func (c *chronicler) close(t *journal.Thread, kind StageKind, record int64, patch []byte) {
	c.fileCallers()
	stage := c.open
	stage.Kind, stage.record, stage.patch, stage.edition = kind, record, patch, len(c.editions)-1
	stage.Turn, stage.Undo = t.Turn, kind == Undo
	if kind == Turn {
		stage.Turn++
	}
	if kind == Wave || kind == Pending {
		stage.Undo = t.Root.Scope.Phase == journal.Undoing && len(t.Root.Children) > 0
		stage.include(t.Root)
	}
	if c.focused(stage.Number) {
		c.focusBase = t.Root.Scope.State
	}
	c.closed, c.open = append(c.closed, stage), Stage{Number: stage.Number + 1}
}

// finish adds what has happened since the last checkpoint, if anything has or is due to.
func (c *chronicler) finish() {
	v := c.present.view
	for _, e := range v.Arrived { // a message may stay in the inbox until the thread next runs
		if c.last.Legacy || c.seq != v.Seq {
			break
		}
		c.note(event(c.last, e))
		c.umpire.watch(c.last, e)
		if c.last.Apply(e) != nil {
			break
		}
		c.noteVerdicts()
	}
	c.fileCallers()
	if len(c.present.Next)+len(c.open.Attempts)+len(c.open.Events) > 0 {
		c.close(v.Thread, Pending, 0, nil)
		c.stamp()
	}
}

// entry sees t as it is just before e.
func (c *chronicler) entry(t *journal.Thread, e journal.Entry) {
	c.noteVerdicts()
	c.umpire.watch(t, e)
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
	case *journal.Finished:
		if isStep(e.Task) {
			c.stepFinished(t, e)
		}
		c.note(event(t, e))
	case *journal.Advanced:
		c.advanced(t, e)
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
		if e.Level == t.Root {
			c.close(t, Update, t.Seq+1, e.Patch)
		}
	case *journal.Rebased:
		if e.Level == t.Root {
			c.editions = append(c.editions, edition{e.Edition, e.Renames})
			c.note(Event{Kind: "upgraded", Text: fmt.Sprintf("Taken up by changed code, at version %d", e.Version)})
		}
	case *journal.Resumed:
		c.fileCallers()
		clear(c.unclaimed)
		c.note(resumed(t, e))
	default:
		c.note(event(t, e))
	}
}

// advanced ends a stage only with a wave of the thread's own. All those of a branch lie within one.
func (c *chronicler) advanced(t *journal.Thread, e *journal.Advanced) {
	if e.Level.Graph() != t.Root {
		return
	}
	c.trail.advance(e)
	if e.Level != t.Root {
		c.open.include(e.Level)
		return
	}
	c.close(t, Wave, t.Seq+1, e.Patch)
	clear(c.unclaimed)
	clear(c.umpire.told)
}

func (c *chronicler) noteVerdicts() { c.open.Events = append(c.open.Events, c.umpire.verdicts()...) }

func (c *chronicler) note(e Event) {
	if e.Kind != "" {
		c.open.Events = append(c.open.Events, e)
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
