package thread

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
)

const (
	// maxSignals is how many unread signals a thread keeps.
	maxSignals = 1000
	// maxLabel bounds keys, request ids and actors' names, in bytes.
	maxLabel = 512
)

// CheckLabel refuses a key, request id or name that is too long.
func CheckLabel(what, label string) error {
	if len(label) > maxLabel {
		return fmt.Errorf("%w: the %s has %d bytes, and the limit is %d", ErrInvalidInput, what, len(label), maxLabel)
	}
	return nil
}

// post shows the thread to compose, and posts the entry that it returns, if
// any. The store accepts the message only if the view still holds; otherwise
// compose gets a new one. The view that post returns includes the message.
func (s Store) post(ctx context.Context, id, key string, compose func(*View) (journal.Entry, error)) (v *View, posted bool, err error) {
	for {
		if v, err = s.Load(ctx, id); err != nil {
			return nil, false, err
		}
		e, err := compose(v)
		if e == nil || err != nil {
			return v, false, err
		}
		message := v.framer.Message(&v.Thread, e)
		err = retry(ctx, 0, func() error { return s.Backend.Post(ctx, id, v.Head.Stamp, key, message) })
		switch {
		case err == nil:
			return v, true, v.arrive(e)
		case !errors.Is(err, checkpoint.ErrStale):
			return v, false, storeError("posting to", id, err)
		case ctx.Err() != nil:
			return v, false, ctx.Err()
		}
	}
}

// A Reply is an answer on its way to a thread.
type Reply struct {
	Question string
	Value    []byte
	Actor    string
	Guards   journal.Guards
	// Check, if not nil, may refuse an answer that is otherwise fine.
	Check func(*View) error
}

// Answer saves an answer to an open question. It runs nothing and waits for no
// holder. fresh is false if the question already had this very answer. The
// view is nil only if the thread could not be read.
func (s Store) Answer(ctx context.Context, id string, r Reply) (v *View, fresh bool, err error) {
	question, malformed := uuid.Parse(r.Question)
	in, invalid := input.Parse(r.Value)
	return s.post(ctx, id, "answer "+question.String(), func(v *View) (journal.Entry, error) {
		notAsked := fmt.Errorf("%w: thread %q has no open question %.60q", ErrNotAsked, id, r.Question)
		if malformed != nil {
			return nil, notAsked
		}
		if err := errors.Join(invalid, CheckLabel("actor", r.Actor)); err != nil {
			return nil, err
		}
		e := &journal.Replied{Question: question, Value: in.Text, Digest: in.Digest(), Actor: r.Actor, At: journal.Now(), Guards: r.Guards}
		if answered, same := v.Answered(e); same {
			return nil, nil
		} else if answered {
			return nil, fmt.Errorf("%w: question %s of thread %q", ErrAnswered, question, id)
		}
		w := v.Wait(question)
		if w == nil || w.Kind != journal.Question || v.Finished() {
			return nil, notAsked
		}
		if w.Outcome != journal.Open || w.Overdue(e.At) {
			return nil, fmt.Errorf("%w: it expired at %s", notAsked, w.Deadline.Go().Format(time.RFC3339))
		}
		if err := in.Fit(w.Type, w.Schema); err != nil {
			return nil, err
		}
		if r.Check != nil {
			return e, r.Check(v)
		}
		return e, nil
	})
}

// A Signal is a value on its way to a thread.
type Signal struct {
	Key   string
	Value []byte
	Actor string
	// Request, if not empty, makes a repeat of the signal do nothing.
	Request string
}

// Signal queues a signal. It runs nothing and waits for no holder.
func (s Store) Signal(ctx context.Context, id string, sig Signal) error {
	if sig.Key == "" {
		return fmt.Errorf("%w: the signal's key is empty", ErrInvalidInput)
	}
	in, err := input.Parse(sig.Value)
	err = errors.Join(err, CheckLabel("signal's key", sig.Key), CheckLabel("actor", sig.Actor), CheckLabel("request id", sig.Request))
	if err != nil {
		return err
	}
	e := &journal.Signalled{Signal: journal.Signal{Key: sig.Key, Value: in.Text, Actor: sig.Actor}, Nonce: uuid.New()}
	if sig.Request != "" {
		e.Nonce = journal.Derive(strconv.Quote(sig.Key), sig.Request)
	}
	_, _, err = s.post(ctx, id, "signal "+e.Nonce.String(), func(v *View) (journal.Entry, error) {
		switch {
		case v.Received(e):
			return nil, nil
		case v.Finished():
			return nil, fmt.Errorf("%w: %q is %s, and takes no signals", ErrFinished, id, v.Status)
		case len(v.Signals) >= maxSignals && !v.starvedOf(sig.Key):
			return nil, fmt.Errorf("%w: thread %q has %d unread signals, which is the limit", ErrTooLarge, id, len(v.Signals))
		}
		e.At = journal.Now()
		return e, nil
	})
	return err
}

// starvedOf reports whether a node waits for a signal with key, and none is
// queued. Such a signal is let in past the limit, or unwanted ones could jam the thread.
func (v *View) starvedOf(key string) bool {
	for w := range v.OpenWaits {
		if w.Kind == journal.Await && w.Key == key && v.SignalFor(w) < 0 {
			return true
		}
	}
	return false
}

// Cancel ends a thread's turn. It does nothing to one that has finished, and
// does not wait for a holder, which hears of it through the inbox.
func (s Store) Cancel(ctx context.Context, id string) error {
	v, _, err := s.post(ctx, id, "cancel", func(v *View) (journal.Entry, error) {
		if v.Finished() {
			return nil, nil
		}
		return &journal.Cancelled{At: journal.Now()}, nil
	})
	if err != nil || !v.mail {
		return err
	}
	return s.Settle(ctx, id)
}

// Settle moves the inbox of a thread that nobody holds into its log, so that
// listings show what has arrived. It runs nothing.
func (s Store) Settle(ctx context.Context, id string) error {
	var h Hold
	switch err := h.Acquire(ctx, s, id, false); {
	case errors.Is(err, checkpoint.ErrHeld):
		return nil
	case err != nil:
		return err
	}
	return h.Release()
}
