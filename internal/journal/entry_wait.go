package journal

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// Opened begins a wait of its Task.
type Opened struct {
	Wait
	// Racing says that it stays closed until the [Retimed] that follows opens its whole race.
	Racing bool
}

func (*Opened) tag() tag { return tagOpened }

func (e *Opened) code(c *coder) {
	c.task(&e.Task)
	e.Wait.code(c)
	c.flags(&e.Racing)
}

func (e *Opened) apply(t *Thread) error {
	task := e.Task
	if task.Scope == nil && (task.Group != nil || e.Kind == Interrupt) {
		return errMalformed
	}
	w := e.Wait
	if e.Racing {
		w.Outcome = Lost
	}
	t.addWait(task, w)
	if e.Kind == Backoff {
		t.renewCalls(task)
		if task.Kind != Child {
			t.Crashes = 0
		}
	}
	if task.State == Withdrawn {
		t.withdraw(task)
	}
	t.review(task)
	return nil
}

// withWait applies an entry about one wait.
func (t *Thread) withWait(id ID, apply func(*Wait)) error {
	w := t.waits[id]
	if w == nil {
		return errGone
	}
	apply(w)
	return nil
}

// Dropped withdraws a wait that its node no longer comes to. An answer that it has is set aside.
type Dropped struct{ Wait ID }

func (*Dropped) tag() tag        { return tagDropped }
func (e *Dropped) code(c *coder) { codeID(&e.Wait, c) }

func (e *Dropped) apply(t *Thread) error { return t.withWait(e.Wait, t.discard) }

func (t *Thread) discard(w *Wait) {
	if w.Kind == Question && w.Outcome == Answered {
		t.SetAside = remember(t.SetAside, w.ID)
	}
	t.dropWait(w)
}

// Claimed says that a node has seen its signal, or its wait's expiry, which can then not be taken back.
type Claimed struct{ Wait ID }

func (*Claimed) tag() tag        { return tagClaimed }
func (e *Claimed) code(c *coder) { codeID(&e.Wait, c) }

func (e *Claimed) apply(t *Thread) error { return t.withWait(e.Wait, t.claim) }

// Lapsed says that a wait's deadline has passed.
type Lapsed struct{ Wait ID }

func (*Lapsed) tag() tag        { return tagLapsed }
func (e *Lapsed) code(c *coder) { codeID(&e.Wait, c) }

func (e *Lapsed) apply(t *Thread) error {
	return t.withWait(e.Wait, func(w *Wait) {
		if w.Race == 0 || w.Outcome == Open { // of several that lapse together, one wins
			t.endWait(w.soonest(), Expired, nil)
		}
	})
}

// Refused discards an answer or signal that the node could not decode. A
// question goes with its answer, while a wait for a signal goes on.
type Refused struct {
	Wait   ID
	Reason string
}

func (*Refused) tag() tag { return tagRefused }

func (e *Refused) code(c *coder) {
	codeID(&e.Wait, c)
	text(c, &e.Reason)
}

func (e *Refused) apply(t *Thread) error {
	return t.withWait(e.Wait, func(w *Wait) {
		if w.Kind == Await {
			t.retract(w)
			return
		}
		t.discard(w)
		t.receipts = slices.DeleteFunc(t.receipts, func(r receipt) bool { return r.question == e.Wait })
	})
}

// Replied is an answer to a question. It comes through the inbox.
type Replied struct {
	Question ID
	Value    []byte
	// Digest is the same for every spelling of the value.
	Digest Digest
	Actor  string
	At     Time
	// Guards are those of the call that answered. They come with the answer,
	// since another process may be the one to act on it.
	Guards Guards
}

func (*Replied) tag() tag { return tagReplied }

func (e *Replied) code(c *coder) {
	codeID(&e.Question, c)
	c.bytes(&e.Value)
	c.fixed(&e.Digest)
	text(c, &e.Actor)
	number(c, &e.At)
	e.Guards.code(c)
}

// apply sets the answer aside if its question was withdrawn while it was on its way.
func (e *Replied) apply(t *Thread) error {
	t.Guards.Override(&e.Guards)
	t.receipts = remember(t.receipts, receipt{e.Question, e.Digest})
	if w := t.waits[e.Question]; w == nil || w.Outcome == Lost {
		t.SetAside = remember(t.SetAside, e.Question)
	} else if w.Outcome != Answered {
		t.endWait(w, Answered, e.Value)
	}
	return nil
}

// Signalled queues a signal, which the first wait for its key takes. It comes through the inbox.
type Signalled struct {
	Signal
	// Nonce is the same for every repeat of a signal, and for no other.
	Nonce ID
}

func (*Signalled) tag() tag { return tagSignalled }

func (e *Signalled) code(c *coder) {
	e.Signal.code(c)
	codeID(&e.Nonce, c)
}

func (e *Signalled) apply(t *Thread) error {
	t.nonces = remember(t.nonces, e.Nonce)
	if t.Status != checkpoint.Cancelled || !t.Idle() {
		s := e.Signal
		s.number = t.tick()
		t.queueSignal(&s)
	}
	return nil
}
