package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// An Event is something other than an attempt that happened during a stage.
type Event struct {
	// Kind is asked, awaited, slept, gated, raced, won, answered, refused, unused, expired, signalled,
	// called, paused, resumed, recovered, skipped, withheld, overran, relisted, left, upgraded,
	// failed, queued, abandoned, cancelled, sent or declined.
	Kind string    `json:"kind"`
	At   time.Time `json:"at"`
	// Text says what happened, in a sentence.
	Text  string `json:"text"`
	Key   string `json:"key,omitempty"`
	Actor string `json:"actor,omitempty"`

	// stamped says that the record that holds the event has been read to its end.
	stamped bool
}

// event returns the zero Event for an entry that is not worth telling.
func event(t *journal.Thread, e journal.Entry) Event {
	keyOf := func(id journal.ID) string {
		if w := t.Wait(id); w != nil {
			return w.Key
		}
		return ""
	}
	switch e := e.(type) {
	case *journal.Opened:
		if !e.Racing || e.Kind == journal.Question { // the race tells of the others
			return opened(&e.Wait)
		}
	case *journal.Retimed:
		return raced(t, e)
	case *journal.Left:
		return left(e)
	case *journal.Dropped:
		if w := t.Wait(e.Wait); w != nil && w.Kind == journal.Question && w.Outcome == journal.Answered {
			return Event{Kind: "unused", Key: w.Key, Text: fmt.Sprintf("The answer to %q was set aside, as %s no longer asks just that", w.Key, w.Node)}
		}
	case *journal.Configured:
		if e.Actor != "" {
			return Event{Kind: "called", Actor: e.Actor, Text: "Called" + by(e.Actor)}
		}
	case *journal.Finished:
		if e.Handoff != nil {
			return opened(e.Handoff)
		}
	case *journal.Replied:
		key := keyOf(e.Question)
		if w := t.Wait(e.Question); w != nil && w.Outcome == journal.Lost {
			return Event{Kind: "unused", At: utc(e.At), Key: key, Actor: e.Actor, Text: fmt.Sprintf("The answer to %q%s was set aside, as something else came first", key, by(e.Actor))}
		}
		return Event{Kind: "answered", At: utc(e.At), Key: key, Actor: e.Actor, Text: fmt.Sprintf("%q was answered%s", key, by(e.Actor))}
	case *journal.Signalled:
		return Event{Kind: "signalled", At: utc(e.At), Key: e.Key, Actor: e.Actor, Text: fmt.Sprintf("Signal %q was sent%s", e.Key, by(e.Actor))}
	case *journal.Refused: // the reason may quote the value
		key := keyOf(e.Wait)
		return Event{Kind: "refused", Key: key, Text: fmt.Sprintf("What came for %q did not fit the node's type, and was dropped", key)}
	case *journal.Lapsed:
		if w := t.Wait(e.Wait); w != nil && w.Kind < journal.Sleep && w.Outcome != journal.Lost {
			return Event{Kind: "expired", Key: w.Key, Text: fmt.Sprintf("Nothing came for %q in time", w.Key)}
		}
	case *journal.Overran:
		return Event{Kind: "overran", Text: e.Node + " succeeded, but went over its budget"}
	case *journal.Listed:
		if !e.Ready && !slices.ContainsFunc(e.Items, func(item journal.ListedItem) bool { return item.Task != nil }) {
			return Event{Kind: "relisted", Text: "The items of " + e.Node.Name + " start afresh"}
		}
	case *journal.Cancelled:
		if text := cancelled(t); text != "" {
			return Event{Kind: "cancelled", At: utc(e.At), Actor: e.Actor, Text: text + by(e.Actor)}
		}
	case *journal.Superseded:
		return Event{Kind: "cancelled", Text: "Cancelled, to let the next message have its turn"}
	case *journal.Sent:
		text := fmt.Sprintf("The message of turn %d was sent%s", t.LastTurn()+1, by(e.Actor))
		if e.Interrupts && t.Cancellable() {
			text += ", and cancelled the turns before it"
		}
		return Event{Kind: "sent", At: utc(e.At), Actor: e.Actor, Text: text}
	case *journal.Declined:
		return Event{Kind: "declined", Text: fmt.Sprintf("Turn %d failed before it began: %s", t.Turn+1, e.Message)}
	case *journal.Stopped:
		switch {
		case t.Status == checkpoint.Cancelled:
		case overran(t, e.Fault):
			return Event{Kind: "failed", Text: "The run stopped, as " + e.Fault.Node + " had gone over its budget"}
		case e.Fault != nil && e.Fault.Node != "":
			return Event{Kind: "failed", Text: "The run stopped, as " + e.Fault.Node + " had failed"}
		case e.Fault != nil:
			return Event{Kind: "failed", Text: "The run failed: " + e.Fault.Message}
		case e.Status == checkpoint.Abandoned:
			return Event{Kind: "abandoned", Text: "Left for a later run"}
		case e.Parked:
			return Event{Kind: "queued", Text: "Gave up its place until a gate has room"}
		case e.Status == checkpoint.Queued:
			return Event{Kind: "queued", Text: "Handed over to a later run"}
		}
	}
	return Event{}
}

// cancelled says what a cancel does to t, if anything.
func cancelled(t *journal.Thread) string {
	switch r := reachOf(t); {
	case r.givesUp:
		return "The failed undo was given up"
	case r.turn:
		return "Cancelled"
	case r.messages > 0:
		return "The waiting messages were cancelled"
	case t.Status == checkpoint.Cancelled && t.Legacy:
		return "Cancelled"
	default:
		return ""
	}
}

// overran reports whether f is the fault of a node that succeeded beyond its budget.
func overran(t *journal.Thread, f *journal.Fault) bool {
	return f != nil && t.Overrun != nil && f.Node == t.Overrun.Node && f.Message == t.Overrun.Message
}

func opened(w *journal.Wait) Event {
	e := Event{At: utc(w.Since), Key: w.Key}
	switch w.Kind {
	case journal.Question:
		e.Kind, e.Text = "asked", fmt.Sprintf("%s asked %q", w.Node, w.Key)
	case journal.Await:
		e.Kind, e.Text = "awaited", fmt.Sprintf("%s awaited the signal %q", w.Node, w.Key)
	case journal.Gate:
		e.Kind, e.Text = "gated", fmt.Sprintf("%s had to wait at the gate %q", w.Node, w.Key)
	case journal.Interrupt:
		e.Kind, e.Text = "paused", "Paused"
		if w.Task.Kind == journal.Branch {
			e.Text = "The branch " + w.Task.Name + " paused"
		}
	case journal.Sleep:
		e.Kind, e.Text = "slept", fmt.Sprintf("%s began to sleep for %v", w.Node, Seconds(w.Deadline.Go().Sub(w.Since.Go()).Seconds()))
	}
	return e
}

func resumed(t *journal.Thread, e *journal.Resumed) Event {
	switch {
	case t.Status == checkpoint.Running:
		return Event{Kind: "recovered", Text: "Recovered after a crash"}
	case e.Asked && (t.Status == checkpoint.Failed || t.Status == checkpoint.Interrupted):
		return Event{Kind: "resumed", Text: "Resumed"}
	default:
		return Event{}
	}
}

func by(actor string) string {
	if actor == "" {
		return ""
	}
	return " by " + actor
}
