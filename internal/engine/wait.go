package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	// Within, if not nil, is how long to wait, and Until when to stop.
	Within *time.Duration
	Until  *time.Time
	// Secret says that what is waited for has secret fields.
	Secret bool
	// Accept, if not nil, decodes the answer or signal. What it refuses is discarded.
	Accept func(value []byte) error
}

// Wait returns the index of the request that is met first, or with [ErrExpired] of one that was not met in
// time. Until there is one, it suspends the attempt and returns [ErrWaiting]. For any other error the index is -1.
func (a *Attempt) Wait(reqs ...Request) (first int, err error) {
	r := a.lock()
	defer r.hold.Unlock()
	for i := range reqs {
		if err := a.checkWait(&reqs[i].Wait); err != nil {
			return -1, err
		}
		if reqs[i].Secret {
			if err := r.op.settings.checkSealed("the input that it waits for"); err != nil {
				return -1, Fatal(err)
			}
		}
	}
	for i := range reqs {
		reqs[i].Count = 1 + a.count(countKey{kind: reqs[i].Kind, key: reqs[i].Key})
	}
	for {
		first, w, err := a.reach(reqs...)
		switch {
		case err != nil:
			return -1, err
		case w == nil:
			return -1, Waiting(reqs)
		case w.Outcome == journal.Expired && w.Kind == journal.Sleep:
			return first, nil
		case w.Outcome == journal.Expired:
			return first, fmt.Errorf("%w: nothing came for %q in time", ErrExpired, w.Key)
		}
		value := w.Value
		r.unlocked(func() { err = reqs[first].Accept(value) })
		if err == nil {
			return first, nil
		}
		if a.usable() == nil {
			r.hold.Add(&journal.Refused{Wait: w.ID, Reason: errorText(err)})
		}
	}
}

// Waiting returns the error of a node that waits for any of reqs.
func Waiting(reqs []Request) error {
	keys := make([]string, len(reqs))
	for i := range reqs {
		keys[i] = strconv.Quote(reqs[i].Key)
	}
	return fmt.Errorf("%w for %s", ErrWaiting, ListSome(keys, " or "))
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

// reach takes the requests' waits as far as they can go, and returns the one that has ended and its index.
// If none has, the attempt is suspended.
func (a *Attempt) reach(reqs ...Request) (first int, _ *journal.Wait, _ error) {
	r := a.level.r
	if err := a.usable(); err != nil {
		return 0, nil, err
	}
	waits, err := a.arm(reqs)
	if err != nil {
		return 0, nil, err
	}
	if r.script != nil {
		r.rehearse(waits)
	}
	if slices.ContainsFunc(waits, func(w *journal.Wait) bool { return w != nil && w.Outcome == journal.Open && w.Overdue(journal.Now()) }) {
		r.hold.Expire()
		r.hear()
	}
	if first = r.t.Deprived(waits); first < 0 {
		first = slices.IndexFunc(waits, hasEnded)
	}
	if first >= 0 && a.usable() == nil {
		a.claim(waits[first])
	}
	if err := a.usable(); err != nil {
		return 0, nil, err
	}
	for _, w := range waits {
		if w != nil { // even a loser may replace a question that was answered
			put(&a.owner().note().reached, w, first < 0)
		}
	}
	if first >= 0 {
		return first, waits[first], nil
	}
	a.suspend()
	r.setAlarm()
	return 0, nil, nil
}

func hasEnded(w *journal.Wait) bool {
	return w != nil && (w.Outcome == journal.Answered || w.Outcome == journal.Expired)
}

// arm returns the requests' waits. Unless one has ended, they are all open, in one race, and have the deadlines that an update asks for.
// Otherwise the others are nil, unless they have lost.
func (a *Attempt) arm(reqs []Request) ([]*journal.Wait, error) {
	r, waits := a.level.r, make([]*journal.Wait, len(reqs))
	outdated := func(i int) bool {
		w := waits[i]
		return w != nil && w.Edits < r.t.Edits && a.level.caller == nil && (w.Deadline != 0 || reqs[i].deadline(w.Since) != 0)
	}
	retime := false
	for i := range reqs {
		waits[i] = a.find(&reqs[i])
		retime = retime || outdated(i)
	}
	if i := slices.IndexFunc(waits, hasEnded); i >= 0 && (!retime || waits[i].Claimed || waits[i].Outcome == journal.Answered) {
		for j, w := range waits {
			if j != i && w != nil && w.Outcome != journal.Lost {
				waits[j] = nil
			}
		}
		return waits, nil
	}
	if a.unwinding && slices.Contains(waits, nil) {
		return nil, errUnwound
	}
	var opened []*journal.Wait
	var e journal.Retimed
	now, racing := journal.Now(), len(reqs) > 1
	for i := range reqs {
		if waits[i] == nil {
			waits[i] = a.open(&reqs[i], now, racing)
			opened = append(opened, waits[i])
		}
		w := waits[i]
		retime = retime || w.Outcome != journal.Open || w.Race != waits[0].Race || racing != (w.Race != 0)
		e.Waits = append(e.Waits, journal.Timing{Wait: w.ID, Deadline: w.Deadline})
		if outdated(i) {
			e.Waits[i].Deadline = reqs[i].deadline(w.Since)
		}
	}
	if retime && (racing || len(opened) == 0) {
		r.hold.Add(&e)
	}
	for _, w := range opened {
		if w.Outcome == journal.Open {
			a.announceQuestion(w)
		}
	}
	return waits, nil
}

// claim makes a signal, or a wait's expiry, the node's for good.
func (a *Attempt) claim(w *journal.Wait) {
	r := a.level.r
	if signalled := w.Signal != nil || r.t.Withholder(w) != nil; signalled || w.Outcome == journal.Expired && !w.Claimed {
		// The claim is saved first, or after a crash the signal could go to another node.
		r.hold.Add(&journal.Claimed{Wait: w.ID})
		if signalled {
			r.commit()
		}
	}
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
		if open := !hasEnded(w); !open && req.Count > 0 || open && (w.Kind != journal.Question || req.takesAnswersOf(w)) {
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
	switch {
	case req.Within != nil:
		return since.Add(*req.Within)
	case req.Until == nil:
		return 0
	case req.Until.Before(since.Go()):
		return journal.At(slices.MaxFunc([]time.Time{*req.Until, time.Unix(0, 0)}, time.Time.Compare))
	default: // the length of time is bounded, and the instant is not
		return since.Add(req.Until.Sub(since.Go()))
	}
}

func (a *Attempt) newWait(req *Request, now journal.Time) journal.Wait {
	w := req.Wait
	w.ID, w.Task, w.Node, w.Since = uuid.New(), a.task, a.node.Name, now
	w.Deadline = req.deadline(w.Since)
	return w
}

func (a *Attempt) open(req *Request, now journal.Time, racing bool) *journal.Wait {
	r, opened := a.level.r, &journal.Opened{Wait: a.newWait(req, now), Racing: racing}
	r.hold.Note(opened)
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

// waiting reports whether the attempt, or one that called it as a child or a step, is to end by waiting.
func (a *Attempt) waiting() bool {
	return a.note().suspended || a.parent != nil && a.parent.waiting()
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
		_, _, err := a.reach(Request{Wait: y.wait})
		return nil, cmp.Or(err, returned)
	case a.task.Kind != journal.Node:
		return nil, Fatal(errors.New("an item, a child or a step has no successors to hand an answer to; yield with ReEntry"))
	}
	return new(a.newWait(&Request{Wait: y.wait}, journal.Now())), nil
}
