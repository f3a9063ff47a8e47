package thread

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// A thread keeps at most so many pending turns, and so many bytes of their messages.
const (
	maxPending      = 1000
	maxPendingBytes = 16 << 20
)

// firstTurnKey is that of the first message for a turn in an inbox. Each later one has its turn's
// number. So of two senders who have seen the same thread, only one gets to post.
const firstTurnKey = "turn"

// A Receipt says what became of a message for a turn.
type Receipt struct {
	// Turn is its turn's number, and Pending how many turns had then not begun.
	Turn, Pending int
	// Fresh is false if the thread had the message before.
	Fresh bool
}

// Send adds a pending turn to a thread. It runs nothing and waits for no holder.
// If refuseBusy is set, the thread must be idle.
func (s Store) Send(ctx context.Context, id string, e *journal.Sent, refuseBusy bool) (r Receipt, err error) {
	settle := false
	compose := func(m *mailbox) (journal.Entry, error) {
		t := m.thread
		if turn := t.Sent(e.Nonce).Turn; turn > 0 {
			r.Turn, r.Pending = turn, len(t.Pending)
			return nil, nil
		}
		size := len(e.Message)
		for _, p := range t.Pending {
			size += len(p.Message)
		}
		switch {
		case m.barred:
			return nil, errBarred
		case refuseBusy && !t.Idle():
			return nil, Unfinished(t, m.head.Held)
		case len(t.Pending) >= maxPending || size > maxPendingBytes:
			return nil, fmt.Errorf("%w: thread %q has %d messages waiting, and the limit is %d, or %d MiB", ErrTooLarge, id, len(t.Pending), maxPending, maxPendingBytes>>20)
		}
		r = Receipt{Turn: t.LastTurn() + 1, Pending: len(t.Pending) + 1, Fresh: true}
		if m.key = firstTurnKey; m.turns > 0 {
			m.key += " " + strconv.Itoa(r.Turn)
		}
		// A resting thread with messages is listed as queued, which one that waits for a person would not be.
		settle = !m.head.Held && (m.size >= settleAt || e.Interrupts || !t.Finished() && !t.Runnable())
		return e, nil
	}
	for {
		_, err = s.post(ctx, id, "", compose)
		if !errors.Is(err, errBarred) {
			break
		}
		err = s.lift(ctx, id)
		if err != nil {
			break
		}
	}
	if err == nil && settle {
		_ = s.Settle(ctx, id) // the message is saved, and the thread's next holder takes it
	}
	return r, err
}

// Unfinished returns the error of a call that needs t to be idle.
func Unfinished(t *journal.Thread, held bool) error {
	return fmt.Errorf("%w: %q is %s; finish or Cancel its turn first", ErrUnfinished, t.ID, t.Standing(held, journal.Now()))
}

var errBarred = errors.New("the thread is about to be deleted")

// bar is a message that is no frame. It takes the first turn's key, so that no sender is told that
// a message is saved just before its thread is deleted. The next holder drops it.
var bar = []byte{0}

func isBar(m checkpoint.Message) bool { return bytes.Equal(m.Data, bar) }

// lift returns once a barred thread has been deleted, or has had another holder. A caller that can
// take no lease, as inside a transaction, gives whoever serves the thread some time to do that.
func (s Store) lift(ctx context.Context, id string) error {
	err := s.AwaitFree(ctx, id)
	if err != nil {
		return err
	}
	refusal := s.Settle(ctx, id)
	if refusal == nil {
		return nil
	}
	for deadline := time.Now().Add(grace); ctx.Err() == nil && time.Now().Before(deadline); {
		stored, err := s.Backend.Load(ctx, id, 0)
		if errors.Is(err, checkpoint.ErrNotFound) || err == nil && !slices.ContainsFunc(stored.Inbox, isBar) {
			return nil
		}
		time.Sleep(longestPoll)
	}
	return refusal
}

// barSenders reports whether a finished thread, which the caller holds, has no message and will now be sent none.
func (s Store) barSenders(ctx context.Context, head *checkpoint.Head) (bool, error) {
	id := head.Thread
	err := retry(ctx, 0, func() error { return s.Backend.Post(ctx, id, head.Stamp, firstTurnKey, bar) })
	if err != nil && !errors.Is(err, checkpoint.ErrStale) {
		return false, storeError("deleting", id, err)
	}
	return err == nil, nil
}

// Cancel saves the end of a thread's turn and of those that are pending, unless they are over
// already. It does not wait for a holder, which hears of it through the inbox.
func (s Store) Cancel(ctx context.Context, id string, e journal.Cancelled) error {
	_, err := s.post(ctx, id, "", func(m *mailbox) (journal.Entry, error) {
		// A request is remembered even if it ends nothing, or its repeat could end a later turn.
		if m.thread.Requested(e.Request) || e.Request == "" && !m.thread.Cancellable() {
			return nil, nil
		}
		m.key, e.At = "cancel "+journal.NewSeed().String(), journal.Now()
		if e.Request != "" { // of two repeats that have seen the same thread, only one gets to post
			m.key = "cancel " + journal.Derive("cancel", e.Request).String()
		}
		return &e, nil
	})
	return err
}
