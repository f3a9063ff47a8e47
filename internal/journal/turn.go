package journal

import (
	"slices"

	"github.com/takeln/takeln/checkpoint"
)

// A PendingTurn is one that has been sent its message, and has not begun. Copies of a thread share it, so it never changes.
type PendingTurn struct {
	Message []byte
	// Nonce is the same for every repeat of the send, and for no other.
	Nonce ID
	// Guards hold from when the turn begins. They have no budget.
	Guards Guards
	// Cancelled says that its message is to be heard, but that no node is to run.
	Cancelled bool
}

func (p *PendingTurn) code(c *coder) {
	c.bytes(&p.Message)
	codeID(&p.Nonce, c)
	p.Guards.code(c)
	c.flags(&p.Cancelled)
}

// A SentTurn outlives a turn that a message began, for its sender and for repeats of the send.
type SentTurn struct {
	nonce ID
	Turn  int
	// Began is the record in which the turn began, and Rested that in which it last came to rest, with Status. Each is zero until then.
	Began, Rested int64
	Status        checkpoint.Status
}

// NewSentThread returns a thread whose first turn is pending.
func NewSentThread(id string, b *Beginning, first *Sent) *Thread {
	t := NewThread(id, b, Configured{Actor: first.Actor})
	t.Status, t.Turn = checkpoint.Complete, 0
	t.addPending(first.PendingTurn)
	t.setState(t.Root, Done)
	return t
}

// Finished reports whether the thread's turn is over.
func (t *Thread) Finished() bool {
	return t.Status == checkpoint.Complete || t.Status == checkpoint.Cancelled && !t.OwesUndo()
}

// Idle reports whether the thread's turn is over, and no other is pending.
func (t *Thread) Idle() bool { return t.Finished() && len(t.Pending) == 0 }

// LastTurn returns the number of the last turn that has begun or is pending.
func (t *Thread) LastTurn() int { return t.Turn + len(t.Pending) }

// NextTurn returns the pending turn that may begin now, or nil.
func (t *Thread) NextTurn() *PendingTurn {
	if len(t.Pending) == 0 || t.wantsRun() || t.OwesUndo() || !t.Root.Scope.makesWay(t.Status, t.Overspent) {
		return nil
	}
	return t.Pending[0]
}

// makesWay reports whether a turn that has stopped with status lets the next begin. A failed
// one does, unless its work is to be undone, or the next would fail in the same way.
func (s *Scope) makesWay(status checkpoint.Status, overspent bool) bool {
	if status == checkpoint.Failed {
		return !overspent && !s.Undoes && s.Phase == Forward
	}
	return status == checkpoint.Complete || status == checkpoint.Cancelled
}

// HandsOver reports whether a run that has stopped leaves work for another: an undo, or a turn.
func (t *Thread) HandsOver() bool { return t.OwesUndo() || t.NextTurn() != nil }

// Rested returns the status with which the present turn is at rest, and its fault. The status is empty if it is not.
func (t *Thread) Rested() (checkpoint.Status, *Fault) {
	switch {
	case t.Declined != nil:
		return checkpoint.Failed, t.Declined
	case t.Closing, t.OwesUndo(), t.Status == checkpoint.Retrying, t.Status == checkpoint.Queued, t.wantsRun():
		return "", nil
	default:
		return t.Status, t.Fault
	}
}

// rest notes that the turn may have come to rest.
func (t *Thread) rest() {
	status, fault := t.Rested()
	if status == "" {
		return
	}
	t.LastRest = t.Seq + 1
	if last := len(t.sent) - 1; last >= 0 && t.sent[last].Turn == t.Turn {
		t.sent[last].Rested, t.sent[last].Status = t.LastRest, status
	}
	if t.Witness != nil {
		t.Witness.Rested(status, fault)
	}
}

// Sent returns the turn of the message with a nonce, or else zero.
func (t *Thread) Sent(nonce ID) SentTurn {
	if i := slices.IndexFunc(t.Pending, func(p *PendingTurn) bool { return p.Nonce == nonce }); i >= 0 {
		return SentTurn{Turn: t.Turn + i + 1}
	}
	for _, s := range slices.Backward(t.sent) {
		if s.nonce == nonce {
			return s
		}
	}
	return SentTurn{}
}

// beginTurn counts a turn in. If it is the first that is pending, it returns that.
func (t *Thread) beginTurn(pending bool) (p PendingTurn, err error) {
	if pending != (len(t.Pending) > 0) {
		return p, errGone
	}
	t.Turn++
	t.TurnStart, t.Declined = t.Seq+1, nil
	if pending {
		p, t.Pending = *t.Pending[0], t.Pending[1:]
		if len(t.Pending) == 0 {
			t.Pending = nil // lets go of the messages
		}
		t.sent = remember(t.sent, SentTurn{nonce: p.Nonce, Turn: t.Turn, Began: t.TurnStart})
	}
	return p, nil
}

// Sent adds a pending turn. It comes through the inbox.
type Sent struct {
	PendingTurn
	At    Time
	Actor string
	// Interrupts says that it first cancels every turn before it. Undoes is then as for [Cancelled].
	Interrupts, Undoes bool
}

func (*Sent) tag() tag { return tagSent }

func (e *Sent) code(c *coder) {
	e.PendingTurn.code(c)
	number(c, &e.At)
	text(c, &e.Actor)
	c.flags(&e.Interrupts, &e.Undoes)
}

func (e *Sent) apply(t *Thread) error { //nolint:unparam // as every entry's
	if e.Interrupts {
		t.cancelAll(e.Undoes)
	}
	t.addPending(e.PendingTurn)
	return nil
}

// addPending gives the thread the message's budget at once, since a spent one would keep its turn from beginning.
func (t *Thread) addPending(p PendingTurn) {
	if budget := p.Guards.Budget; budget != nil {
		t.Guards.Budget, t.Overspent, p.Guards.Budget = budget, t.Overspent && t.Root.Spent.Exceeds(*budget), nil
	}
	t.Pending = append(t.Pending, &p)
}

// Continued begins a new turn.
type Continued struct {
	Patch []byte
	Lineup
	// Pending says that it is the first that is pending, and Detached that its holder is not going to run it.
	Pending, Detached bool
}

func (*Continued) tag() tag { return tagContinued }

func (e *Continued) code(c *coder) {
	c.bytes(&e.Patch)
	e.Lineup.code(c)
	c.flags(&e.Pending, &e.Detached)
}

func (e *Continued) apply(t *Thread) error {
	turn, err := t.beginTurn(e.Pending)
	if err != nil {
		return err
	}
	t.Guards.Override(&turn.Guards)
	t.restart(t.Root, e.Patch, &e.Lineup)
	t.Root.Scope.Phase, t.Root.Scope.Unfinished = Forward, nil
	t.Status, t.Fault, t.Edited, t.Untouched = checkpoint.Running, nil, false, e.Detached
	t.Crashes, t.Overrun, t.SetAside = 0, nil, nil
	if turn.Cancelled {
		t.Status = checkpoint.Cancelled
		t.withdraw(t.Root)
		t.rest()
	}
	return nil
}

// restart has a graph go on from a lineup that no wave led to.
func (t *Thread) restart(graph *Task, patch []byte, l *Lineup) {
	t.forget(graph)
	t.setState(graph, Due)
	t.checkpoint(graph, patch)
	t.setWave(graph, l, nil)
	graph.Scope.Before, graph.Scope.Behind, graph.Scope.Steps = nil, Ahead{}, 0
}

// Declined ends the first pending turn, whose turn method has failed. It changes nothing else.
type Declined struct{ Fault }

func (*Declined) tag() tag { return tagDeclined }

func (e *Declined) apply(t *Thread) error {
	if _, err := t.beginTurn(true); err != nil {
		return err
	}
	t.Declined = new(e.Fault)
	t.rest()
	return nil
}

func (t *Thread) codeTurns(c *coder) {
	number(c, &t.Turn)
	number(c, &t.TurnStart)
	number(c, &t.LastRest)
	number(c, &t.Retention)
	c.flags(&t.Untouched, &t.Closing, &t.Overspent)
	optional(c, &t.Declined, (*Fault).code)
	pointers(c, &t.Pending, (*PendingTurn).code)
	list(c, &t.sent, func(s *SentTurn, c *coder) {
		codeID(&s.nonce, c)
		number(c, &s.Turn)
		number(c, &s.Began)
		number(c, &s.Rested)
		text(c, &s.Status)
	})
}
