package drive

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
)

// A Request is a node's wish to wait.
type Request struct {
	// Wait has the Kind, Key, Message, Schema, Data and Type.
	journal.Wait
	// Within, if not nil, is how long to wait.
	Within *time.Duration
	// Secret says that what is waited for has secret fields.
	Secret bool
	// Accept, if not nil, decodes the answer or signal. What it refuses is discarded.
	Accept func(value []byte) error
}

// Wait returns nil once the request is met, [ErrExpired] if it was not met in
// time, and otherwise suspends the attempt and returns [ErrWaiting].
func (a *attempt) Wait(r Request) error {
	if err := a.checkWait(&r.Wait); err != nil {
		return err
	}
	s := a.lane.session
	if r.Secret {
		if err := s.settings.CheckSealed("the input that it waits for"); err != nil {
			return Fatal(err)
		}
	}
	s.Lock()
	r.Count = 1 + a.count(countKey{kind: r.Kind, key: r.Key})
	s.Unlock()
	for {
		w, err := a.look(&r)
		switch {
		case err != nil:
			return err
		case w.Outcome == journal.Open:
			return fmt.Errorf("%w for %q", ErrWaiting, r.Key)
		case w.Outcome == journal.Expired && r.Kind == journal.Sleep:
			return nil
		case w.Outcome == journal.Expired:
			return fmt.Errorf("%w: nothing came for %q in time", ErrExpired, r.Key)
		}
		refusal := r.Accept(w.Value)
		if refusal == nil {
			return nil
		}
		if err := s.add(&journal.Refused{Wait: w.ID, Reason: errorText(refusal)}); err != nil {
			return err
		}
	}
}

func (a *attempt) checkWait(w *journal.Wait) error {
	if err := thread.CheckLabel("key", w.Key); err != nil {
		return err
	}
	if w.Kind == journal.Await && w.Key == "" {
		return fmt.Errorf("%w: the key is empty, and no signal can have such a key", thread.ErrInvalidInput)
	}
	if size, limit := len(w.Message)+len(w.Data)+len(w.Schema), a.lane.limits().MaxCheckpointBytes; size > limit {
		return fmt.Errorf("%w: the question has %d bytes, and MaxCheckpointBytes is %d", thread.ErrTooLarge, size, limit)
	}
	return nil
}

// look returns a copy of the request's wait, having taken it as far as it can
// go. If it is still open, the attempt is suspended.
func (a *attempt) look(r *Request) (journal.Wait, error) {
	s := a.lane.session
	s.Lock()
	defer s.Unlock()
	w, err := a.find(r)
	if err == nil && s.script != nil && w.Outcome == journal.Open {
		if e := s.script(w); e != nil {
			err = s.Add(e)
		}
	}
	for err == nil && w.Outcome == journal.Open {
		switch {
		case s.SignalFor(w) >= 0:
			// The claim is saved first, or after a crash the signal could go to another node.
			if err = s.Add(&journal.Claimed{Wait: w.ID}); err == nil {
				err = s.unlocked(func() error { return s.commit(s.clock()) })
			}
		case w.Overdue(journal.Now()) && !s.Finished():
			err = s.unlocked(func() error { return s.Expire(w) })
			if err == nil {
				err = a.usable()
			}
			if err == nil && s.Wait(w.ID) == nil {
				err = errOver
			}
		default:
			a.suspend(w)
			return *w, nil
		}
	}
	if err != nil {
		return journal.Wait{}, err
	}
	return *w, nil
}

// unlocked runs f without the mutex, which the caller holds.
func (s *session) unlocked(f func() error) error {
	s.Unlock()
	defer s.Lock()
	return f()
}

// find returns the wait that an earlier attempt opened for r, or opens one. The caller holds the mutex.
func (a *attempt) find(r *Request) (*journal.Wait, error) {
	if err := a.usable(); err != nil {
		return nil, err
	}
	r.Child = a.childID()
	for _, w := range slices.Backward(a.work.Waits) {
		if !r.Repeats(w) {
			continue
		}
		// A yield is not looked up by its answer: to yield again is to ask again. Nor
		// is a question left open once it would take other answers.
		if open := w.Outcome == journal.Open; !open && r.Count > 0 || open && (w.Kind != journal.Question || bytes.Equal(w.Schema, r.Schema)) {
			return w, nil
		}
	}
	s := a.lane.session
	opened := &journal.Opened{Addr: a.addr(), Wait: a.newWait(r)}
	if err := s.Add(opened); err != nil {
		return nil, err
	}
	w := s.Wait(opened.ID)
	a.announceQuestion(w)
	return w, nil
}

func (a *attempt) newWait(r *Request) journal.Wait {
	w := r.Wait
	w.ID, w.Node, w.Since = uuid.New(), a.rules.name, journal.Now()
	if r.Within != nil {
		if w.Deadline = w.Since; *r.Within > 0 {
			w.Deadline = journal.After(*r.Within)
		}
	}
	return w
}

// announceQuestion has observers told of w once it is saved, and so can be
// answered. The caller holds the mutex.
func (a *attempt) announceQuestion(w *journal.Wait) {
	if s := a.lane.session; w.Kind == journal.Question && s.observed() {
		e := a.event(EventQuestion)
		e.Data = w.Question()
		s.news = append(s.news, e)
	}
}

// suspend makes the attempt, and those that called it as a child, end by
// waiting. w is nil if it is a subgraph that waits. The caller holds the mutex.
func (a *attempt) suspend(w *journal.Wait) {
	for x := a; x != nil; x = x.parent {
		x.note().suspended = true
	}
	if w != nil {
		top := a.top().notes
		top.waits = append(top.waits, w.ID)
		a.lane.setAlarm(w.Deadline)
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

// Heed is for a rehearsal, where no execution sees what the node returns. It
// opens the question of a yield in returned, and passes any other error on.
func (a *attempt) Heed(returned error) error {
	handoff, err := a.heed(returned)
	if handoff == nil {
		return err
	}
	_, err = a.look(&Request{Wait: handoff.wait})
	return cmp.Or(err, returned)
}

// heed acts on a yield in the error that a node returned. A handoff counts as success.
func (a *attempt) heed(returned error) (handoff *yield, err error) {
	y, ok := errors.AsType[*yield](returned)
	if !ok {
		return nil, returned
	}
	if err := errors.Join(a.checkWait(&y.wait), input.CheckSchema(y.wait.Schema)); err != nil {
		return nil, Fatal(err)
	}
	if !y.handoff {
		if _, err := a.look(&Request{Wait: y.wait}); err != nil {
			return nil, err
		}
		return nil, returned
	}
	if a.item > 0 || a.parent != nil {
		return nil, Fatal(errors.New("an item or a child has no successors to hand an answer to; yield with ReEntry"))
	}
	asked := *y
	asked.wait = a.newWait(&Request{Wait: y.wait})
	return &asked, nil
}
