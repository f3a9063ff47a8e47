package thread

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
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

// settleAt is how many messages a sender lets gather in the inbox of a thread that nobody holds.
// Every later sender reads them all.
const settleAt = 16

// A mailbox is what a sender sees of a thread: its position, and the messages that have yet to move it.
type mailbox struct {
	thread *journal.Thread
	head   checkpoint.Head
	// queued has only answers and signals. Once there is any other message, all have been applied to the position.
	queued []journal.Entry
	// size counts the messages in the inbox, and turns those that are for a turn. barred says that one is the [bar].
	size, turns int
	barred      bool
	// key is that of the message to post.
	key string
}

// open fills the mailbox from an inbox. It leaves the position that it had as it was.
func (m *mailbox) open(f *journal.Framer, inbox []checkpoint.Message) (err error) {
	m.size, m.barred = len(inbox), slices.ContainsFunc(inbox, isBar)
	if m.queued, err = openMessages(f, m.thread, m.thread.Sealed, inbox); err != nil {
		return err
	}
	m.turns = len(slices.Collect(queued[*journal.Sent](m)))
	if m.turns+len(slices.Collect(queued[*journal.Cancelled](m))) == 0 {
		return nil
	}
	return m.applyQueued()
}

// applyQueued moves a copy of the position by the messages.
func (m *mailbox) applyQueued() (err error) {
	m.thread, err = m.thread.Copy()
	for ; err == nil && len(m.queued) > 0; m.queued = m.queued[1:] {
		err = m.thread.Apply(m.queued[0])
	}
	return err
}

// queued yields the mailbox's messages of one type.
func queued[E journal.Entry](m *mailbox) iter.Seq[E] {
	return func(yield func(E) bool) {
		for _, entry := range m.queued {
			if e, ok := entry.(E); ok && !yield(e) {
				return
			}
		}
	}
}

// post shows the thread to compose, and posts the entry that it returns, if any. The store accepts
// the message only if what compose saw still holds; otherwise compose is asked again.
func (s Store) post(ctx context.Context, id, key string, compose func(*mailbox) (journal.Entry, error)) (posted bool, err error) {
	if err := checkpoint.CheckThreadID(id); err != nil {
		return false, err
	}
	for {
		m := &mailbox{key: key}
		message, err := s.draftMessage(ctx, id, m, compose)
		if err != nil {
			return false, err
		}
		if message == nil {
			return false, s.confirm(ctx, id, m.head.Stamp)
		}
		switch err = retry(ctx, 0, func() error { return s.Backend.Post(ctx, id, m.head.Stamp, m.key, message) }); {
		case err == nil:
			return true, nil
		case !errors.Is(err, checkpoint.ErrStale):
			return false, storeError("posting to", id, err)
		case ctx.Err() != nil:
			return false, ctx.Err()
		}
	}
}

// confirm returns once what has been read of a thread is durable. A sender may find its message there,
// left by a try that failed before a standby had it. A post with a wrong stamp writes nothing, yet waits for that.
func (s Store) confirm(ctx context.Context, id string, stamp int64) error {
	err := retry(ctx, 0, func() error { return s.Backend.Post(ctx, id, ^stamp, "", nil) })
	if err == nil || errors.Is(err, checkpoint.ErrStale) {
		return nil
	}
	return storeError("posting to", id, err)
}

func (s Store) draftMessage(ctx context.Context, id string, m *mailbox, compose func(*mailbox) (journal.Entry, error)) ([]byte, error) {
	f := journal.NewFramer(id, s.Keys)
	var keep *journal.Thread
	known, giveBack := s.Cache.borrow(cacheKey{id: id}, ctx.Done())
	defer func() { giveBack(keep) }()
	t, stored, err := s.catchUp(ctx, id, &f, known)
	if err != nil {
		return nil, err
	}
	if t.Legacy {
		t.Upgrade()
	} else {
		keep = t
	}
	m.thread, m.head = t, stored.Head
	if err := m.open(&f, stored.Inbox); err != nil {
		return nil, err
	}
	e, err := compose(m)
	if e == nil || err != nil {
		return nil, err
	}
	return f.Message(t, e), nil
}

// A Reply is an answer on its way to a thread.
type Reply struct {
	Question string
	Value    []byte
	// Type names the input type that the value was given as, if it was.
	Type   string
	Actor  string
	Guards journal.Guards
	// Check, if not nil, may refuse an answer that is otherwise fine. It does not change the thread.
	Check func(*journal.Thread) error
}

// Answer saves an answer to an open question. It runs nothing and waits for no
// holder. It returns what it saved, which is nil if the question already had this very answer.
func (s Store) Answer(ctx context.Context, id string, r Reply) (*journal.Replied, error) {
	question, malformed := uuid.Parse(r.Question)
	in, invalid := input.Parse(r.Value)
	var e *journal.Replied
	fresh, err := s.post(ctx, id, "answer "+question.String(), func(m *mailbox) (journal.Entry, error) {
		if w := m.thread.Wait(question); w != nil && w.Race != 0 && len(m.queued) > 0 { // one of them may have won its race
			if err := m.applyQueued(); err != nil {
				return nil, err
			}
		}
		t, w := m.thread, m.thread.Wait(question)
		if malformed != nil {
			return nil, m.notAsked(r.Question, "an answer needs a question's id, not its key")
		}
		if w != nil {
			invalid = input.Locate(invalid, w.Type, w.Schema)
		}
		if err := errors.Join(invalid, CheckLabel("actor", r.Actor)); err != nil {
			return nil, err
		}
		e = &journal.Replied{Question: question, Value: in.Text, Digest: in.Digest(), Actor: r.Actor, At: journal.Now(), Guards: r.Guards}
		answered, same := t.Answered(e)
		for earlier := range queued[*journal.Replied](m) {
			if earlier.Question == question {
				answered, same = true, earlier.Digest == e.Digest
			}
		}
		switch {
		case same:
			return nil, nil
		case answered:
			return nil, fmt.Errorf("%w: question %s of thread %q", ErrAnswered, question, id)
		case t.Finished(), t.OwesUndo():
			return nil, m.notAsked(r.Question, "the thread is "+string(t.Status))
		case w == nil || w.Kind != journal.Question || w.Outcome == journal.Shelved:
			return nil, m.notAsked(r.Question, "it was never asked here, or has been withdrawn since")
		case w.Outrun(e.At):
			return nil, m.notAsked(r.Question, "something else that its node waited for came first")
		case w.Outcome != journal.Open || w.Overdue(e.At):
			return nil, m.notAsked(r.Question, "it expired at "+w.Deadline.Go().Format(time.RFC3339))
		}
		if err := fit(in, r.Type, w); err != nil || r.Check == nil {
			return e, err
		}
		return e, r.Check(t)
	})
	if !fresh {
		return nil, err
	}
	return e, nil
}

// notAsked says why a question cannot be answered, and which can.
func (m *mailbox) notAsked(question, why string) error {
	const shown = 5
	var open []string
	for w := range m.thread.OpenWaits {
		if w.Kind == journal.Question && !w.Overdue(journal.Now()) && !w.Outrun(journal.Now()) {
			if len(open) == shown {
				open = append(open, "and more")
				break
			}
			open = append(open, fmt.Sprintf("%s (%.60q)", w.ID, w.Key))
		}
	}
	return fmt.Errorf("%w: %.60q of thread %q: %s; open questions: %s", ErrNotAsked, question, m.thread.ID, why, cmp.Or(strings.Join(open, ", "), "none"))
}

// fit checks a value, given as the named type, against what a wait wants. A type
// that this program does not have may have been renamed, so then the form decides.
func fit(in input.Value, given string, w *journal.Wait) error {
	if given != "" && given != w.Type && spec.FindInput(w.Type) != nil {
		return fmt.Errorf("%w: it is a %s, and %s began to wait for a %s under %.60q", ErrInvalidInput, path.Base(given), w.Node, path.Base(w.Type), w.Key)
	}
	return in.Fit(w.Type, w.Schema)
}

// A Signal is a value on its way to a thread.
type Signal struct {
	Key   string
	Value []byte
	// Type names the input type that the value was given as, if it was.
	Type  string
	Actor string
	// Request, if not empty, makes a repeat of the signal do nothing.
	Request string
}

// Signal queues a signal. If nodes await its key, it must suit one of them. It runs nothing and waits for no holder.
func (s Store) Signal(ctx context.Context, id string, sig Signal) error {
	if sig.Key == "" {
		return fmt.Errorf("%w: the signal's key is empty", ErrInvalidInput)
	}
	in, err := input.Parse(sig.Value)
	if err != nil && sig.Type != "" {
		err = input.Locate(err, sig.Type, nil)
	} else if sig.Type != "" {
		err = in.Fit(sig.Type, nil)
	}
	err = errors.Join(err, CheckLabel("signal's key", sig.Key), CheckLabel("actor", sig.Actor), CheckLabel("request id", sig.Request))
	if err != nil {
		return err
	}
	nonce := uuid.New()
	if sig.Request != "" {
		nonce = journal.Derive(strconv.Quote(sig.Key), sig.Request)
	}
	settle := false
	_, err = s.post(ctx, id, "signal "+nonce.String(), func(m *mailbox) (_ journal.Entry, err error) {
		e := &journal.Signalled{Signal: journal.Signal{Key: sig.Key, Value: in.Text, Actor: sig.Actor, At: journal.Now()}, Nonce: nonce}
		waits := m.thread.Awaiting(sig.Key)
		repeated, unread, takers := m.thread.Received(nonce), m.thread.Unread, len(waits)
		for earlier := range queued[*journal.Signalled](m) {
			repeated, unread = repeated || earlier.Nonce == nonce, unread+1
			if earlier.Key == sig.Key {
				takers--
			}
		}
		switch {
		case repeated:
			return nil, nil
		case m.thread.Idle():
			return nil, fmt.Errorf("%w: %q is %s, and takes no signals", ErrFinished, id, m.thread.Status)
		case takers > 0: // it is let in past the limit, or unwanted signals could jam the thread
			e.Type, err = takerType(in, sig.Type, waits)
		case unread >= maxSignals:
			return nil, fmt.Errorf("%w: thread %q has %d unread signals, which is the limit", ErrTooLarge, id, unread)
		}
		// A resting thread with messages is listed as queued, which this one would not be.
		settle = !m.head.Held && (m.size >= settleAt || takers <= 0 && !m.thread.Runnable())
		return e, err
	})
	if err == nil && settle {
		_ = s.Settle(ctx, id) // the signal is saved, and the thread's next holder takes it
	}
	return err
}

// takerType returns the type of a wait that the value fits.
func takerType(in input.Value, given string, waits []*journal.Wait) (name string, err error) {
	tried := map[string]bool{}
	for _, w := range waits {
		if !tried[w.Type] {
			if err = fit(in, given, w); err == nil {
				return w.Type, nil
			}
			tried[w.Type] = true
		}
	}
	return "", err
}

// Settle moves the inbox of a thread that nobody holds into its log, so that
// listings show what has arrived. It runs nothing.
func (s Store) Settle(ctx context.Context, id string) error {
	err := s.Holding(ctx, id, false, func(h *Hold) error {
		if !h.pending() {
			return nil
		}
		return h.Release()
	})
	if errors.Is(err, checkpoint.ErrHeld) {
		return nil
	}
	return err
}

// Holding calls do with the thread acquired and its lock held. What do has not saved is dropped.
func (s Store) Holding(ctx context.Context, id string, wait bool, do func(*Hold) error) error {
	h := new(Hold)
	h.Lock()
	defer h.Unlock()
	defer h.Drop()
	h.Attach(ctx, s, id)
	if err := h.Acquire(wait); err != nil {
		return err
	}
	err := do(h)
	h.Drop()
	if h.Keepable() {
		h.Keep()
	}
	return err
}
