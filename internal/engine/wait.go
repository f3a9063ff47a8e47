package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// A Request is a node's wish to wait.
type Request struct {
	// Wait has the Kind, Key, Message, Schema, Data and Type.
	journal.Wait
	// DataType is that of the Data, if it has one.
	DataType *spec.InputType
	// Within, if not nil, is how long to wait.
	Within *time.Duration
	// Secret says that what is waited for has secret fields.
	Secret bool
	// Accept, if not nil, decodes the answer or signal. What it refuses is discarded.
	Accept func(value []byte) error
}

// Wait returns nil once the request is met, [ErrExpired] if it was not met in
// time, and otherwise suspends the attempt and returns [ErrWaiting].
func (a *Attempt) Wait(req Request) error {
	r := a.lock()
	defer r.hold.Unlock()
	if err := a.checkWait(&req.Wait); err != nil {
		return err
	}
	if req.Secret {
		if err := r.op.settings.checkSealed("the input that it waits for"); err != nil {
			return Fatal(err)
		}
	}
	req.Count = 1 + a.count(countKey{kind: req.Kind, key: req.Key})
	for {
		w, err := a.reach(&req)
		switch {
		case err != nil:
			return err
		case w.Outcome == journal.Open:
			return fmt.Errorf("%w for %q", ErrWaiting, req.Key)
		case w.Outcome == journal.Expired && req.Kind == journal.Sleep:
			return nil
		case w.Outcome == journal.Expired:
			return fmt.Errorf("%w: nothing came for %q in time", ErrExpired, req.Key)
		}
		value := w.Value
		r.unlocked(func() { err = req.Accept(value) })
		if err == nil {
			return nil
		}
		if a.usable() == nil {
			r.hold.Add(&journal.Refused{Wait: w.ID, Reason: errorText(err)})
		}
	}
}

func (a *Attempt) checkWait(w *journal.Wait) error {
	if err := thread.CheckLabel("key", w.Key); err != nil {
		return err
	}
	if w.Kind == journal.Await && w.Key == "" {
		return fmt.Errorf("%w: the key is empty, and no signal can have such a key", thread.ErrInvalidInput)
	}
	if size, limit := len(w.Message)+len(w.Data)+len(w.Schema), a.level.guards.MaxCheckpointBytes; size > limit {
		return fmt.Errorf("%w: the question has %d bytes, and MaxCheckpointBytes is %d", thread.ErrTooLarge, size, limit)
	}
	return nil
}

// reach returns the request's wait, having taken it as far as it can go. If it is still open, the attempt is suspended.
func (a *Attempt) reach(req *Request) (*journal.Wait, error) {
	r := a.level.r
	if err := a.usable(); err != nil {
		return nil, err
	}
	w := a.find(req)
	switch {
	case w == nil && a.unwinding:
		return nil, errUnwound
	case w == nil:
		w = a.open(req)
	case w.Edits < r.t.Edits && a.level.caller == nil && !w.Claimed && w.Outcome != journal.Answered && (w.Deadline != 0 || req.Within != nil):
		r.hold.Add(&journal.Retimed{Wait: w.ID, Deadline: req.deadline(w.Since)})
	}
	if r.script != nil && w.Outcome == journal.Open {
		if e := r.script(w); e != nil {
			r.hold.Add(e)
		}
	}
	if w.Outcome == journal.Open && w.Overdue(journal.Now()) {
		r.hold.Expire()
		r.hear()
	}
	if signalled := w.Signal != nil || r.t.Withholder(w) != nil; a.usable() == nil && (signalled || w.Outcome == journal.Expired && !w.Claimed) {
		// The claim is saved first, or after a crash the signal could go to another node.
		r.hold.Add(&journal.Claimed{Wait: w.ID})
		if signalled {
			r.commit()
		}
	}
	if err := a.usable(); err != nil {
		return nil, err
	}
	put(&a.owner().note().reached, w, w.Outcome == journal.Open)
	if w.Outcome == journal.Open {
		a.suspend()
		r.setAlarm()
	}
	return w, nil
}

// find returns the wait that an earlier attempt opened for req, or nil.
func (a *Attempt) find(req *Request) *journal.Wait {
	waits, n := a.task.Waits, a.note()
	for i := range waits {
		at := (n.cursor + i) % len(waits)
		w := waits[at]
		if w.Count != req.Count || w.Kind != req.Kind || w.Key != req.Key || w.Message != req.Message || !req.shows(w.Data) {
			continue
		}
		// A yield is not looked up by its answer: to yield again is to ask again. Nor
		// is a question left open once it would take other answers.
		if open := w.Outcome == journal.Open; !open && req.Count > 0 || open && (w.Kind != journal.Question || req.takesAnswersOf(w)) {
			n.cursor = at + 1
			return w
		}
	}
	return nil
}

// takesAnswersOf reports whether the request takes the same answers as w. A type that is no longer linked cannot be told from its successor.
func (req *Request) takesAnswersOf(w *journal.Wait) bool {
	return bytes.Equal(w.Schema, req.Schema) && (w.Type == req.Type || spec.FindInput(w.Type) == nil)
}

// shows reports whether saved is the request's data, perhaps as an earlier form of its type wrote it.
func (req *Request) shows(saved []byte) bool {
	if same := bytes.Equal(saved, req.Data); same || saved == nil || req.Data == nil {
		return same
	}
	if req.DataType == nil {
		return journal.Extends(req.Data, saved)
	}
	// An SDK may write members in any order, and read back less than it wrote.
	same := func(data []byte) bool { return journal.Extends(req.Data, data) && journal.Extends(data, req.Data) }
	restated, err := req.DataType.Restate(saved)
	return same(saved) || err == nil && same(restated)
}

func (req *Request) deadline(since journal.Time) journal.Time {
	if req.Within == nil {
		return 0
	}
	return since.Add(*req.Within)
}

func (a *Attempt) newWait(req *Request) journal.Wait {
	w := req.Wait
	w.ID, w.Task, w.Node, w.Since = uuid.New(), a.task, a.node.Name, journal.Now()
	w.Deadline = req.deadline(w.Since)
	return w
}

func (a *Attempt) open(req *Request) *journal.Wait {
	r, opened := a.level.r, &journal.Opened{Wait: a.newWait(req)}
	r.hold.Note(opened)
	a.announceQuestion(&opened.Wait)
	for x := a; x != nil && !opened.Instant(); x = cmp.Or(x.parent, x.level.caller) {
		x.note().progressed = true
	}
	return r.t.Wait(opened.ID)
}

// announceQuestion has observers told of w once it is saved, and so can be answered.
func (a *Attempt) announceQuestion(w *journal.Wait) {
	if r := a.level.r; w.Kind == journal.Question && r.events.observed() {
		e := a.event(EventQuestion)
		e.Data = w.Question()
		r.news = append(r.news, e)
		r.hold.Hurry()
	}
}

// suspend makes the attempt end by waiting.
func (a *Attempt) suspend() { a.note().suspended = true }

// waiting reports whether the attempt, or one that called it as a child, is to end by waiting.
func (a *Attempt) waiting() bool {
	return a.note().suspended || a.parent != nil && a.parent.waiting()
}

// tidy withdraws the waits and calls at and below task that the attempt of its node did not come to, and sets aside
// the answers that can no longer be used.
func (a *Attempt) tidy(task *journal.Task, finishing bool) {
	r, n := a.level.r, a.note()
	for _, w := range slices.Clone(task.Waits) {
		_, reached := n.reached[w]
		replaces := func(other *journal.Wait) bool {
			_, reached := n.reached[other]
			return reached && other.Kind == w.Kind && other.Key == w.Key && other.Count == w.Count
		}
		if !reached && (w.Outcome == journal.Open || w.Signal != nil || unusedAnswer(w) && (finishing || slices.ContainsFunc(task.Waits, replaces))) {
			r.hold.Add(&journal.Dropped{Wait: w.ID})
		}
	}
	for _, call := range task.Children {
		if call.Kind == journal.Child {
			a.tidy(call, finishing)
		} else if !n.called[call] && call.State != journal.Done {
			r.withdraw(call, finishing || call.State != journal.Failed)
		}
	}
}

// roused reports whether something that the attempt was left waiting for has come since.
func (a *Attempt) roused() bool {
	for w, leftOpen := range a.notes.reached {
		if leftOpen && w.Outcome != journal.Open {
			return true
		}
	}
	for call, waitedFor := range a.notes.called {
		if waitedFor && call.State == journal.Due {
			return true
		}
	}
	return false
}

func unusedAnswer(w *journal.Wait) bool {
	return w.Kind == journal.Question && w.Outcome == journal.Answered && w.Count > 0
}

// withdraw ends the waits of a subgraph that its caller does not wait for, and perhaps sets its answers aside.
func (r *runner) withdraw(subgraph *journal.Task, answersToo bool) {
	waiting := subgraph.State < journal.Done
	for task := range subgraph.All {
		for _, w := range slices.Clone(task.Waits) {
			waiting = waiting || w.Outcome == journal.Open || w.Signal != nil
			if answersToo && unusedAnswer(w) {
				r.hold.Add(&journal.Dropped{Wait: w.ID})
			}
		}
	}
	if waiting {
		r.setState(subgraph, journal.Withdrawn)
	}
}

// A yield is the error by which a node asks an untyped question.
type yield struct {
	wait    journal.Wait
	handoff bool
}

// Yield returns the error by which a node asks w.
func Yield(w journal.Wait, handoff bool) error { return &yield{w, handoff} }

func (y *yield) Error() string { return fmt.Sprintf("%v for %q", ErrWaiting, y.wait.Key) }
func (y *yield) Unwrap() error { return ErrWaiting }

// heed acts on a yield in the error that a node returned. A handoff counts as success.
func (a *Attempt) heed(returned error) (handoff *journal.Wait, err error) {
	y, ok := errors.AsType[*yield](returned)
	if !ok {
		return nil, returned
	}
	switch err := errors.Join(a.checkWait(&y.wait), input.CheckSchema(y.wait.Schema)); {
	case err != nil:
		return nil, Fatal(err)
	case !y.handoff:
		_, err := a.reach(&Request{Wait: y.wait})
		return nil, cmp.Or(err, returned)
	case a.task.Kind != journal.Node:
		return nil, Fatal(errors.New("an item or a child has no successors to hand an answer to; yield with ReEntry"))
	}
	return new(a.newWait(&Request{Wait: y.wait})), nil
}
