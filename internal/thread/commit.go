package thread

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

const largestPooled = 64 << 10

// An outbox is what the next commit will carry.
type outbox struct {
	draft  journal.Draft
	commit checkpoint.Commit
	frames []byte
}

// emptyOutboxes spares a short run most of its allocations.
var emptyOutboxes = sync.Pool{New: func() any { return new(outbox) }}

// Note moves the position by e, which the caller may then reuse. It is saved with whatever is next.
// A hold that has failed still moves, so that its run can wind down, but saves nothing more.
func (h *Hold) Note(e journal.Entry) {
	if h.err == errReleased { //nolint:errorlint // never wrapped
		return // the position may be another run's by now
	}
	if err := h.Thread.Apply(e); err != nil {
		h.fail(err)
	} else if h.Saves() {
		h.draft.Add(e)
		h.added++
	}
}

// Add is [Hold.Note] for an entry that the next [Hold.Commit] must save.
func (h *Hold) Add(e journal.Entry) {
	h.Note(e)
	h.Hurry()
}

// Hurry makes the next [Hold.Commit] save all that has been noted.
func (h *Hold) Hurry() { h.needed = h.added }

// Unsaved reports whether [Hold.Commit] has anything to do.
func (h *Hold) Unsaved() bool { return h.err == nil && h.saved < h.needed }

// BeginCheckpoint comes before an entry that makes a checkpoint of the root, or begins a turn. Each needs
// a record of its own, in which no earlier turn has come to rest.
func (h *Hold) BeginCheckpoint() {
	unrecorded := func() bool { return max(h.Thread.Root.Scope.Checkpoint, h.Thread.LastRest) > h.Thread.Seq }
	if unrecorded() && !h.Saves() {
		h.Thread.Seq++
	} else if unrecorded() {
		h.awaitLease()
		if unrecorded() && h.err == nil {
			h.cut(journal.Now())
		}
	}
}

// Index returns the thread's index fields.
func (h *Hold) Index() map[string]string { return h.index }

// SetIndex makes the next commit replace the index fields, if they differ.
func (h *Hold) SetIndex(index map[string]string) {
	if h.Saves() && !maps.Equal(index, h.index) {
		h.index, h.reindex = index, true
		if index == nil {
			h.index = map[string]string{}
		}
	}
}

// Commit returns once all that has been added is saved, and the messages that were
// posted before that have been added in turn. Callers that overlap share a record.
func (h *Hold) Commit() error {
	for wanted := h.needed; h.err == nil && h.saved < wanted; {
		if h.inUse {
			h.free.Wait()
		} else {
			h.save()
		}
	}
	return h.err
}

// save makes one commit of all that has been noted. Nobody is using the lease.
func (h *Hold) save() {
	if h.framer.Seals() && !h.sealed { // a message in the clear must not find the thread sealed
		h.barrier(false)
		return
	}
	upTo := h.added
	h.cut(journal.Now())
	h.prepare(nil)
	h.withLease(func() error {
		err := h.send()
		if peeker, ok := h.lease.(checkpoint.Peeker); err == nil && (!ok || peeker.HasMail()) {
			h.mail.Store(true)
		}
		return err
	})
	h.saved = upTo
}

// withLease calls use without the lock, and then takes any mail.
func (h *Hold) withLease(use func() error) {
	h.inUse = true
	h.Unlock()
	var inbox []checkpoint.Message
	err := use()
	if err == nil && h.mail.Load() {
		inbox, err = h.inbox()
	}
	h.Lock()
	h.inUse = false
	h.free.Broadcast()
	if err != nil {
		h.fail(err)
	} else {
		_ = h.take(inbox) // an error stays with the hold
	}
}

func (h *Hold) awaitLease() {
	if !h.inUse {
		return
	}
	h.queued++
	for h.inUse {
		h.free.Wait()
	}
	h.queued--
	h.free.Broadcast()
}

// pending reports whether the position is ahead of the store.
func (h *Hold) pending() bool {
	return h.added > h.saved || h.taken > h.removed || h.reindex || len(h.commit.Records) > 0
}

// cut turns the draft into a record of the next commit, with a snapshot after it if one is due.
func (h *Hold) cut(now journal.Time) {
	h.Thread.Time = now
	h.addRecord(h.frame(), false)
	h.draft.Truncate(0)
	if h.Thread.SnapshotMayPay() {
		if err := h.snapshot(false); err != nil {
			h.fail(err)
		}
	}
}

// frame returns the draft as the thread's next record.
func (h *Hold) frame() []byte {
	h.countChunks()
	start := len(h.frames)
	h.frames = h.framer.AppendRecord(h.frames, h.Thread, &h.draft)
	return h.frames[start:]
}

func (h *Hold) addRecord(frame []byte, snapshot bool) {
	r := checkpoint.Record{Seq: h.Thread.Seq + 1, Snapshot: snapshot, Data: frame}
	h.commit.Records = append(h.commit.Records, r)
	h.Thread.Pass(r)
}

// snapshot adds one to the next commit, if it is required or would make loading quicker. The draft is empty.
func (h *Hold) snapshot(required bool) error {
	t := h.Thread
	if err := t.Flatten(); err != nil {
		return unreadable(err)
	}
	if frame := h.framer.AppendSnapshot(nil, t, t.Seq+1); required || t.SnapshotPays(len(frame)) {
		h.addRecord(frame, true)
	}
	return nil
}

// prepare fills in all of the commit but its records.
func (h *Hold) prepare(stop *journal.Stopped) {
	c := &h.commit
	c.Summary = h.summary(stop)
	if h.taken > h.removed {
		c.Taken = h.taken
	}
	if t := h.Thread; t.Retention > 0 && t.EndsTurn(stop) {
		c.Expires = t.Time.Add(t.Retention).Go()
	}
	if h.reindex {
		c.Index, h.reindex = h.index, false
	}
}

// summary has no status that the store does not know.
func (h *Hold) summary(stop *journal.Stopped) checkpoint.Summary {
	s := h.Thread.Summary(h.commit.Summary.Next, stop)
	_, knows := h.store.Backend.(checkpoint.Queuer)
	held := !h.commit.Release
	if held && s.Gates != nil {
		s.Gates, s.WakeAt = nil, time.Time{}
	}
	switch {
	case s.Status == checkpoint.Queued && (held || !knows), s.Status == checkpoint.Retrying && held && !knows:
		s.Status = checkpoint.Running
	case s.Status == checkpoint.Retrying && !knows:
		s.Status = checkpoint.Yielded
	}
	return s
}

// send appends the commit. Its caller has the use of the lease.
func (h *Hold) send() error {
	err := h.append(&h.commit)
	if err == nil {
		h.sent()
	}
	return err
}

func (h *Hold) append(c *checkpoint.Commit) error {
	return retry(h.caller, grace, func() error { return h.lease.Append(h.detached, *c) })
}

func (h *Hold) sent() {
	c := &h.commit
	h.removed, h.sealed, h.frames = max(h.removed, c.Taken), h.framer.Seals(), h.frames[:0]
	*c = checkpoint.Commit{Records: c.Records[:0], Summary: c.Summary}
}

// barrier commits all that is pending and then last, unless the inbox has a message. In that case
// it adds the messages instead, and reports false. It keeps the lock throughout, and applies last
// only once it is saved, so that nobody acts on an entry that a message then overrides.
func (h *Hold) barrier(release bool, last ...journal.Entry) (saved bool) {
	t, c := h.Thread, &h.commit
	if len(last) == 0 && h.added == h.saved {
		h.cut(t.Time) // only the index or the seal changes, which does not make the thread younger
	} else if len(last) == 0 || t.SnapshotMayPay() {
		h.cut(journal.Now())
	}
	var stop *journal.Stopped
	var record checkpoint.Record
	size, records := h.draft.Len(), len(c.Records)
	if len(last) > 0 {
		for _, e := range last {
			h.draft.Add(e)
			stop, _ = e.(*journal.Stopped)
		}
		t.Time = journal.Now()
		record = checkpoint.Record{Seq: t.Seq + 1, Data: h.frame()}
		c.Records = append(c.Records, record)
	}
	c.Barrier, c.Release = true, release
	h.prepare(stop)
	err := h.err
	if err == nil {
		err = h.slowly(h.send)
	}
	if err != nil {
		h.draft.Truncate(size)
		c.Records, c.Barrier, c.Release, c.Expires = c.Records[:records], false, false, time.Time{}
		var inbox []checkpoint.Message
		if errors.Is(err, checkpoint.ErrMail) {
			err = h.slowly(func() (err error) {
				inbox, err = h.inbox()
				return err
			})
		}
		if err != nil {
			h.fail(err)
		}
		_ = h.take(inbox) // an error stays with the hold
		return false
	}
	for _, e := range last {
		if err := t.Apply(e); err != nil {
			h.fail(err)
		}
	}
	h.draft.Truncate(0)
	if len(last) > 0 {
		t.Pass(record)
	}
	h.saved = h.added
	if release {
		h.lease = nil
		h.Drop()
	}
	return true
}

// Expire ends the waits whose time has come, unless an answer or a signal gets in first.
func (h *Hold) Expire() {
	for h.err == nil && h.Thread.NextDeadline() != 0 {
		h.awaitLease()
		if h.err != nil {
			return // the run has ended meanwhile, and the position may be another's
		}
		overdue := h.Thread.Overdue(journal.Now())
		lapsed := make([]journal.Entry, len(overdue))
		for i, w := range overdue {
			lapsed[i] = &journal.Lapsed{Wait: w.ID}
		}
		contested := func(w *journal.Wait) bool {
			return w.Kind == journal.Question || w.Kind == journal.Await || w.Race != 0
		}
		if h.lease == nil || !slices.ContainsFunc(overdue, contested) {
			for _, e := range lapsed {
				h.Add(e)
			}
			return
		}
		if h.barrier(false, lapsed...) {
			h.added++ // the head still counts these waits as open
			return
		}
	}
}

// Stop ends a run and lets go of the thread. If a message has come meanwhile, it adds that
// instead and reports false, so that the caller can think again. So it does if the hold has failed.
func (h *Hold) Stop(e *journal.Stopped) (stopped bool) {
	if h.inUse {
		h.awaitLease()
		return false
	}
	if h.Saves() {
		return h.err == nil && h.barrier(true, e)
	}
	h.Note(e)
	h.Drop()
	return true
}

// Begin adds e, which begins a turn, and saves it so that no sender can take the turn's number for that of its own. If the
// turn is detached it lets go of the thread. It reports false if a message has come first, and the hold is then of no further use.
func (h *Hold) Begin(e *journal.Continued) bool {
	h.awaitLease()
	if h.err != nil || !h.Thread.Idle() {
		return false
	}
	h.Add(e)
	if e.Detached {
		return h.barrier(true, &journal.Stopped{Status: checkpoint.Queued})
	}
	return h.barrier(false)
}

// Release saves whatever was added, and lets go of the thread.
func (h *Hold) Release() error {
	for h.awaitLease(); h.err == nil && h.pending(); {
		h.closeCancel()
		if h.barrier(true) {
			return nil
		}
	}
	err := h.err
	h.Drop()
	return err
}

// Drop lets go of the thread without saving anything more. It does nothing to a hold that has ended.
func (h *Hold) Drop() {
	h.awaitLease()
	if h.err == nil {
		h.err = errReleased
	}
	if h.lease != nil {
		h.lease.Release(h.detached)
		h.lease = nil
	}
	if h.pooled != nil && h.released() && cap(h.frames) <= largestPooled {
		*h.pooled, h.outbox = h.outbox, outbox{}
		emptyOutboxes.Put(h.pooled)
		h.pooled = nil
	}
}

// released reports whether the hold has ended with all of its position saved.
func (h *Hold) released() bool { return h.err == errReleased && !h.pending() } //nolint:errorlint // never wrapped
