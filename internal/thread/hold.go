package thread

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// A Hold is a thread under this process's lease. Entries move its position at
// once, and reach the store with the next commit.
type Hold struct {
	// Mutex guards Thread. Methods say whether their caller holds it.
	sync.Mutex
	journal.Thread

	// err, once set, is why nothing more can be added.
	err error
	// log is nil if the thread is not saved.
	log *log
}

// A log is the way from a [Hold] to its store.
type log struct {
	hold   *Hold
	store  Store
	framer journal.Framer
	// caller bounds retries, and writes go under detached, which never ends.
	caller, detached context.Context

	// The hold's mutex guards what the next commit will carry.
	draft    journal.Draft
	snapshot []byte
	index    map[string]string
	taken    int64
	// It also guards whether a commit is under way, and the last record that one saved.
	flushing bool
	flushed  sync.Cond
	saved    int64

	// writing is held while the lease is in use, and guards the commit that is
	// being sent. It is taken before the hold's mutex.
	writing sync.Mutex
	lease   checkpoint.Lease
	commit  checkpoint.Commit
	frames  []byte
	// removed is the last message that a commit has taken.
	removed int64

	listener atomic.Pointer[Listener]
	mail     atomic.Bool
}

// A Listener is told, with no lock held, that the position was moved from
// outside the run or that the hold has failed.
type Listener interface{ Changed() }

var errReleased = errors.New("the run has ended")

func (h *Hold) attach(ctx context.Context, s Store, id string) *log {
	h.log = &log{hold: h, store: s, framer: journal.NewFramer(id, s.Keys), caller: ctx, detached: ctx}
	h.log.flushed.L = &h.Mutex
	if ctx.Done() != nil {
		h.log.detached = context.WithoutCancel(ctx)
	}
	return h.log
}

// Create saves h.Thread, which the caller has filled in, as a new thread. It
// keeps the lease if the thread is [checkpoint.Running].
func (h *Hold) Create(ctx context.Context, s Store, index map[string]string) error {
	h.Seq, h.Live = 1, true
	if s.Backend == checkpoint.Discard {
		return nil
	}
	l := h.attach(ctx, s, h.ID)
	h.Sealed = l.framer.Seals()
	l.frames = l.framer.AppendSnapshot(make([]byte, 0, 512+len(h.Initial)), &h.Thread)
	h.SnapshotSize, h.Root.State = len(l.frames), journal.Document{}
	l.commit = checkpoint.Commit{
		Records: []checkpoint.Record{{Seq: 1, Snapshot: true, Data: l.frames}},
		Summary: h.Summary(nil),
		Index:   index,
		Release: h.Status != checkpoint.Running,
	}
	tries := 0
	err := retry(ctx, 0, func() (err error) {
		tries++
		l.lease, err = s.Backend.Create(l.detached, h.ID, h.Root.Graph, l.commit, l)
		return err
	})
	if tries > 1 && errors.Is(err, checkpoint.ErrExists) {
		err = l.adopt(ctx)
	}
	switch {
	case errors.Is(err, checkpoint.ErrExists):
		return fmt.Errorf("%w: %q", ErrThreadExists, h.ID)
	case err != nil:
		return storeError("creating", h.ID, err)
	case l.commit.Release:
		h.err = errReleased
	}
	l.sent()
	return nil
}

// adopt goes on with a thread that an earlier try created, though its reply
// was lost. It returns [checkpoint.ErrExists] for anybody else's thread, and
// for one that somebody has moved on.
func (l *log) adopt(ctx context.Context) error {
	id := l.hold.ID
	ours := func() bool {
		v, err := l.store.Load(ctx, id)
		return err == nil && v.Root.Seed == l.hold.Root.Seed && (l.commit.Release || v.Seq == 1)
	}
	if !ours() {
		return checkpoint.ErrExists
	}
	if l.commit.Release {
		return nil
	}
	if err := l.acquire(ctx, id, true); err != nil {
		return err
	}
	if !ours() {
		l.lease.Release(l.detached)
		return checkpoint.ErrExists
	}
	l.mail.Store(true)
	return nil
}

func (l *log) acquire(ctx context.Context, id string, wait bool) error {
	for {
		err := retry(ctx, 0, func() (err error) {
			l.lease, err = l.store.Backend.Acquire(l.detached, id, l)
			return err
		})
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, checkpoint.ErrHeld):
			return storeError("taking", id, err)
		case !wait:
			return checkpoint.ErrHeld
		}
		if err := l.store.AwaitFree(ctx, id); err != nil {
			return err
		}
	}
}

// Acquire takes the thread's lease, reads the thread into h and adds what is
// in its inbox. It writes no record. If the thread has a living holder, it
// waits or else returns [checkpoint.ErrHeld].
func (h *Hold) Acquire(ctx context.Context, s Store, id string, wait bool) error {
	l := h.attach(ctx, s, id)
	if err := l.acquire(ctx, id, wait); err != nil {
		return err
	}
	h.Lock()
	stored, err := s.fold(ctx, id, checkpoint.Latest, &l.framer, &h.Thread)
	if err == nil {
		l.snapshotMidWave()
		h.Live = true
		err = l.take(stored.Inbox)
	}
	h.Unlock()
	if err != nil {
		h.Drop()
	}
	return err
}

// snapshotMidWave begins the next commit with a snapshot, if the thread has been
// in one wave for long: a subgraph may loop for ever within it. Only a position
// that has just been read has all the documents and results for that.
func (l *log) snapshotMidWave() {
	t := &l.hold.Thread
	if !t.SnapshotMayPay() || !t.Root.Begun() || t.Flatten() != nil {
		return
	}
	t.Seq++
	if frame := l.framer.AppendSnapshot(nil, t); t.SnapshotPays(len(frame)) {
		l.addSnapshot(frame)
	} else {
		t.Seq--
	}
}

// Saves reports whether the thread is written to a store.
func (h *Hold) Saves() bool { return h.log != nil }

// Err returns why the hold takes no more entries, or nil. The caller holds the mutex.
func (h *Hold) Err() error { return h.err }

// Add moves the position by e, which the caller may then reuse. The caller holds the mutex.
func (h *Hold) Add(e journal.Entry) error {
	if h.err != nil {
		return h.err
	}
	if err := h.Apply(e); err != nil {
		return err
	}
	if h.log == nil {
		h.Seq++
	} else {
		h.log.draft.Add(e)
	}
	return nil
}

// SetIndex makes the next commit replace the index fields. The caller holds the mutex.
func (h *Hold) SetIndex(index map[string]string) { h.log.index = index }

// Snapshot makes the next commit end with a snapshot, in which the root has the
// given state. No work may begin before that commit. The caller holds the mutex.
func (h *Hold) Snapshot(state []byte) { h.log.snapshot = state }

// Listen has messages added as they arrive, and tells listener of them.
func (h *Hold) Listen(listener *Listener) {
	if l := h.log; l != nil {
		l.listener.Store(listener)
		if l.mail.Load() {
			go l.receive()
		}
	}
}

// Mail implements [checkpoint.Holder].
func (l *log) Mail() {
	if !l.mail.Swap(true) && l.listener.Load() != nil {
		go l.receive()
	}
}

// Lost implements [checkpoint.Holder].
func (l *log) Lost() {
	go func() {
		l.hold.Lock()
		l.fail(checkpoint.ErrLeaseLost)
		l.hold.Unlock()
		l.notify()
	}()
}

func (l *log) notify() {
	if listener := l.listener.Load(); listener != nil {
		(*listener).Changed()
	}
}

// fail stops the hold because of the store. The caller holds the mutex.
func (l *log) fail(cause error) {
	h := l.hold
	switch {
	case h.err != nil:
	case errors.Is(cause, ErrCheckpoint):
		h.err = cause
	default:
		h.err = fmt.Errorf("%w: saving thread %q: %w", ErrCheckpoint, h.ID, cause)
	}
}

// receive adds the inbox's messages to a running thread.
func (l *log) receive() {
	h := l.hold
	l.writing.Lock()
	l.mail.Store(false)
	if l.lease == nil {
		l.writing.Unlock()
		return
	}
	inbox, err := l.inbox()
	h.Lock()
	if err == nil {
		err = l.take(inbox)
	}
	if err != nil && l.caller.Err() == nil {
		l.fail(err)
	}
	h.Unlock()
	l.writing.Unlock()
	l.notify()
}

func (l *log) inbox() ([]checkpoint.Message, error) {
	return fetch(l.caller, func() ([]checkpoint.Message, error) { return l.lease.Inbox(l.detached) })
}

// take adds the messages that it has not added before. They stay in the inbox,
// and so are safe, until the next commit. The caller holds the mutex.
func (l *log) take(inbox []checkpoint.Message) error {
	for len(inbox) > 0 && inbox[0].ID <= l.taken {
		inbox = inbox[1:]
	}
	if len(inbox) == 0 {
		return nil
	}
	l.taken = inbox[len(inbox)-1].ID
	err := deliver(&l.framer, &l.hold.Thread, inbox, l.hold.Add)
	if err != nil {
		l.fail(err)
	}
	return err
}
