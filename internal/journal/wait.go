package journal

import (
	"bytes"
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// WaitKind says what a [Wait] is for.
type WaitKind uint8

// The kinds of wait.
const (
	Question WaitKind = iota
	Await
	Sleep
)

// WaitOutcome says how a [Wait] ended.
type WaitOutcome uint8

// The outcomes of a wait.
const (
	Open WaitOutcome = iota
	Answered
	Expired
)

// A Wait is a node's wait for an answer, a signal or a time.
type Wait struct {
	ID   ID
	Kind WaitKind
	// Node is who waits. Child is its execution id if it is a dynamic node's child.
	Node, Child string
	// Key and Count, its number among the attempt's waits with that key, find
	// the wait when the node runs again. A yield has no Count.
	Key   string
	Count int

	Message      string
	Schema, Data []byte
	// Type names the input type that an answer must decode as, if any.
	Type string

	Since, Deadline Time

	Outcome WaitOutcome
	Value   []byte

	scope *Scope
	// work is nil for a handoff.
	work *Work
}

// Repeats reports whether w asks just what earlier did.
func (w *Wait) Repeats(earlier *Wait) bool {
	return w.Count == earlier.Count && w.Kind == earlier.Kind && w.Key == earlier.Key &&
		w.Child == earlier.Child && w.Message == earlier.Message && bytes.Equal(w.Data, earlier.Data)
}

// Question returns a question as users see it.
func (w *Wait) Question() checkpoint.Question {
	return checkpoint.Question{
		ID: w.ID.String(), Key: w.Key, Node: w.Node, Message: w.Message,
		Schema: bytes.Clone(w.Schema), Data: bytes.Clone(w.Data),
		AskedAt: w.Since.Go(), ExpiresAt: w.Deadline.Go(),
	}
}

// Overdue reports whether the wait's deadline has come.
func (w *Wait) Overdue(now Time) bool { return w.Deadline != 0 && w.Deadline <= now }

func (w *Wait) code(c *coder) {
	c.fixed((*[16]byte)(&w.ID))
	number(c, &w.Kind)
	text(c, &w.Node)
	text(c, &w.Child)
	text(c, &w.Key)
	number(c, &w.Count)
	text(c, &w.Message)
	c.bytes(&w.Schema)
	c.bytes(&w.Data)
	text(c, &w.Type)
	number(c, &w.Since)
	number(c, &w.Deadline)
	number(c, &w.Outcome)
	c.bytes(&w.Value)
}

// A Signal is a value sent to a thread under a key.
type Signal struct {
	Key   string
	Value []byte
	Actor string
	At    Time
}

func (s *Signal) code(c *coder) {
	text(c, &s.Key)
	c.bytes(&s.Value)
	text(c, &s.Actor)
	number(c, &s.At)
}

// Wait returns the wait with the given id, or nil.
func (t *Thread) Wait(id ID) *Wait { return t.waits[id] }

// SignalFor returns the index of the signal that w would take, or -1. One that
// came after the deadline is left for a later wait.
func (t *Thread) SignalFor(w *Wait) int {
	if w.Kind != Await {
		return -1
	}
	return slices.IndexFunc(t.Signals, func(s Signal) bool {
		return s.Key == w.Key && (w.Deadline == 0 || s.At <= max(w.Deadline, w.Since))
	})
}

// offerSignals rouses one wait for each queued signal that any could take.
func (t *Thread) offerSignals() {
	if t.unheard = false; len(t.Signals) == 0 || len(t.waits) == 0 {
		return
	}
	queued := map[string]int{}
	for _, s := range t.Signals {
		queued[s.Key]++
	}
	for w := range t.OpenWaits {
		if queued[w.Key] > 0 && t.SignalFor(w) >= 0 {
			queued[w.Key]--
			w.rouse()
		}
	}
}

// OpenWaits yields the waits that have not ended, in the order of the nodes
// and items that wait.
func (t *Thread) OpenWaits(yield func(*Wait) bool) {
	if len(t.waits) == 0 || t.Finished() {
		return
	}
	offer := func(waits []*Wait) bool {
		return !slices.ContainsFunc(waits, func(w *Wait) bool { return w.Outcome == Open && !yield(w) })
	}
	for s := range t.Root.all {
		if !offer(s.Handoffs) {
			return
		}
		for w := range s.works {
			if !offer(w.Waits) {
				return
			}
		}
	}
}

// Questions returns the open questions.
func (t *Thread) Questions() []checkpoint.Question {
	if t.questions == 0 {
		return nil
	}
	var open []checkpoint.Question
	for w := range t.OpenWaits {
		if w.Kind == Question {
			open = append(open, w.Question())
		}
	}
	return open
}

// Expiring yields the open waits that only their deadline or an answer can end.
func (t *Thread) Expiring(yield func(*Wait) bool) {
	for w := range t.OpenWaits {
		if w.Deadline != 0 && t.SignalFor(w) < 0 && !yield(w) {
			return
		}
	}
}

// NextDeadline returns when the first open wait expires, or zero.
func (t *Thread) NextDeadline() Time {
	if len(t.waits) == 0 {
		return 0
	}
	var next Time
	for w := range t.Expiring {
		if next == 0 || w.Deadline < next {
			next = w.Deadline
		}
	}
	return next
}

func (t *Thread) addWait(w *Wait) {
	if t.waits == nil {
		t.waits = map[ID]*Wait{}
	}
	t.waits[w.ID] = w
	if w.Kind == Question && w.Outcome == Open {
		t.questions++
	}
}

func (t *Thread) dropWait(w *Wait) {
	delete(t.waits, w.ID)
	t.unheard = t.unheard || w.Kind == Await && w.Outcome == Open
	if w.Kind == Question && w.Outcome == Open {
		t.questions--
	}
}

// dropWaits removes those of waits that match, and returns the rest.
func (t *Thread) dropWaits(waits []*Wait, match func(*Wait) bool) []*Wait {
	return slices.DeleteFunc(waits, func(w *Wait) bool {
		if !match(w) {
			return false
		}
		t.dropWait(w)
		return true
	})
}

func (t *Thread) endWait(w *Wait, outcome WaitOutcome, value []byte) {
	if w.Kind == Question && w.Outcome == Open {
		t.questions--
	}
	w.Outcome, w.Value = outcome, value
	if w.Deadline == 0 || w.Deadline > w.Since { // a wait of no length must not hide a runaway loop
		w.scope.hearInput()
	}
}

// rouse marks whatever w holds up as worth running again.
func (w *Wait) rouse() {
	if w.work != nil {
		w.work.rouse()
	} else {
		w.scope.caller.rouse()
	}
}
