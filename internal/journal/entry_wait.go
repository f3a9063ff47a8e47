package journal

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// Opened begins a wait.
type Opened struct {
	Addr
	Wait
}

func (*Opened) tag() tag { return tagOpened }

func (e *Opened) code(c *coder) {
	e.Addr.code(c)
	e.Wait.code(c)
}

func (e *Opened) apply(t *Thread) error {
	w := t.Work(e.Addr)
	if w == nil {
		return ErrGone
	}
	wait := e.Wait
	wait.scope, wait.work = w.scope, w
	w.Waits = append(w.Waits, &wait)
	t.addWait(&wait)
	return nil
}

// Suspended says that work can go no further for now. It lists the open waits
// that the node came to and the scopes that it called. Its other waits, and the
// questions of its other calls, are withdrawn.
type Suspended struct {
	Addr
	Waits []ID
	Calls []int
}

func (*Suspended) tag() tag { return tagSuspended }

func (e *Suspended) code(c *coder) {
	e.Addr.code(c)
	list(c, &e.Waits, codeID)
	list(c, &e.Calls, func(id *int, c *coder) { number(c, id) })
}

func (e *Suspended) apply(t *Thread) error {
	w := t.Work(e.Addr)
	if w == nil {
		return ErrGone
	}
	w.Waits = t.dropWaits(w.Waits, func(wait *Wait) bool {
		return wait.Outcome == Open && !slices.Contains(e.Waits, wait.ID)
	})
	calls := slices.Sorted(slices.Values(e.Calls))
	for _, child := range w.calls {
		if _, called := slices.BinarySearch(calls, child.ID); called {
			continue
		}
		for inner := range child.allWorks { // it asks again, if it is ever called again
			inner.Waits = t.dropWaits(inner.Waits, func(wait *Wait) bool { return wait.Kind == Question && wait.Outcome == Open })
			inner.Suspended = false
		}
	}
	w.Started, w.Suspended = false, !w.Roused
	t.Crashes = 0
	return nil
}

// Replied is an answer to a question. It comes through the inbox.
type Replied struct {
	Question ID
	Value    []byte
	// Digest is the same for every spelling of the value.
	Digest [16]byte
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

// apply overrides an expiry: the two meet only when the answer was accepted
// first, and the expiry's commit found it in the inbox.
func (e *Replied) apply(t *Thread) error {
	if e.Guards != (Guards{}) {
		t.Guards.Override(&e.Guards)
		t.Reguarded = true
	}
	t.receipts = remember(t.receipts, receipt{e.Question, e.Digest})
	if w := t.waits[e.Question]; w != nil && w.Outcome != Answered {
		t.endWait(w, Answered, e.Value)
		w.rouse()
	}
	return nil
}

// Lapsed says that a wait's deadline has passed.
type Lapsed struct {
	Wait ID
	// Running says that the node that waits noticed, and so needs no waking.
	Running bool
}

func (*Lapsed) tag() tag { return tagLapsed }

func (e *Lapsed) code(c *coder) {
	codeID(&e.Wait, c)
	c.flags(&e.Running)
}

func (e *Lapsed) apply(t *Thread) error {
	w := t.waits[e.Wait]
	if w == nil {
		return ErrGone
	}
	t.endWait(w, Expired, nil)
	if !e.Running {
		w.rouse()
	}
	return nil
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
	w := t.waits[e.Wait]
	if w == nil || w.work == nil {
		return ErrGone
	}
	if w.Kind == Await {
		w.Outcome, w.Value = Open, nil
		return nil
	}
	w.work.Waits = t.dropWaits(w.work.Waits, func(other *Wait) bool { return other == w })
	t.receipts = slices.DeleteFunc(t.receipts, func(r receipt) bool { return r.question == e.Wait })
	return nil
}

// Signalled queues a signal. It comes through the inbox.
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
	if t.Status == checkpoint.Cancelled {
		return nil
	}
	t.Signals = append(t.Signals, e.Signal)
	t.offerSignals()
	return nil
}

// Claimed gives a wait the first signal that it can take.
type Claimed struct{ Wait ID }

func (*Claimed) tag() tag        { return tagClaimed }
func (e *Claimed) code(c *coder) { codeID(&e.Wait, c) }

func (e *Claimed) apply(t *Thread) error {
	w := t.waits[e.Wait]
	if w == nil {
		return ErrGone
	}
	i := t.SignalFor(w)
	if i < 0 {
		return ErrGone
	}
	t.endWait(w, Answered, t.Signals[i].Value)
	t.Signals = slices.Delete(t.Signals, i, i+1)
	return nil
}
