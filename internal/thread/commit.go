package thread

import (
	"errors"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
)

// Commit returns once everything added so far is saved. Callers that overlap
// share a record. now is the time to put on it.
func (h *Hold) Commit(now journal.Time) error {
	if h.log == nil {
		return nil
	}
	return h.log.flush(now)
}

// flush waits for a commit that is under way, which may well carry the caller's
// entries. Queueing for the writing lock instead would let one caller commit
// again and again while the rest slept.
func (l *log) flush(now journal.Time) error {
	h := l.hold
	h.Lock()
	wanted := h.Seq
	if !l.draft.Empty() {
		wanted++
	}
	for l.flushing {
		if l.flushed.Wait(); l.saved >= wanted {
			h.Unlock()
			return nil
		}
	}
	l.flushing = true
	h.Unlock()

	l.writing.Lock()
	h.Lock()
	changed := l.commitPending(now)
	err := h.err
	if err == nil {
		l.saved = h.Seq
	}
	l.flushing = false
	l.flushed.Broadcast()
	h.Unlock()
	l.writing.Unlock()
	if changed {
		l.notify()
	}
	return err
}

// commitPending reports whether the listener has something to hear. The caller
// holds both locks, and the mutex is free while the store works.
func (l *log) commitPending(now journal.Time) (changed bool) {
	h := l.hold
	if h.err != nil || !l.pending() {
		return false
	}
	if l.framer.Seals() && !h.Sealed {
		// A message that was posted in the clear must not find the thread sealed.
		_ = l.barrier(false, nil) // an error stays with the hold
		return true
	}
	l.cut(now)
	h.Unlock()
	err := l.send()
	h.Lock()
	if err != nil {
		l.fail(err)
	}
	return err != nil
}

// pending reports whether there is anything to commit. The caller holds both locks.
func (l *log) pending() bool {
	return !l.draft.Empty() || l.taken > l.removed || len(l.commit.Records) > 0
}

// cut moves the draft into the commit, as a record. The caller holds both locks.
func (l *log) cut(now journal.Time) {
	t, c := &l.hold.Thread, &l.commit
	start := len(l.frames)
	l.frames = l.framer.AppendRecord(l.frames, t, &l.draft, now)
	c.Records = append(c.Records, checkpoint.Record{Seq: t.Seq, Data: l.frames[start:]})
	if l.snapshot != nil {
		t.Seq++
		t.Root.State = journal.Document{Base: l.snapshot}
		l.addSnapshot(l.framer.AppendSnapshot(nil, t))
		t.Root.State, l.snapshot = journal.Document{}, nil
	}
	c.Summary = t.Summary(c.Summary.Next)
	if l.taken > l.removed {
		c.Taken = l.taken
	}
	if l.index != nil {
		c.Index, l.index = l.index, nil
	}
}

func (l *log) addSnapshot(frame []byte) {
	t := &l.hold.Thread
	l.commit.Records = append(l.commit.Records, checkpoint.Record{Seq: t.Seq, Snapshot: true, Data: frame})
	t.Tail, t.SnapshotSize = 0, len(frame)
}

// send appends the commit. The caller holds the writing lock.
func (l *log) send() error {
	err := retry(l.caller, grace, func() error { return l.lease.Append(l.detached, l.commit) })
	if err == nil {
		l.sent()
	}
	return err
}

func (l *log) sent() {
	c := &l.commit
	l.removed = max(l.removed, c.Taken)
	c.Records, c.Index, c.Taken, c.Barrier, c.Release = c.Records[:0], nil, 0, false, false
	l.frames = l.frames[:0]
}

// errCarryOn says that a barrier was given up, because of a message that it found.
var errCarryOn = errors.New("carry on")

// barrier commits the draft together with every message posted before the
// commit lands. After adding such messages it calls carryOn, and if that is true
// it leaves everything to the next commit. The caller holds both locks, so that
// nobody acts on an entry that a message then overrides.
func (l *log) barrier(release bool, carryOn func() bool) error {
	h := l.hold
	for h.err == nil {
		l.cut(journal.Now())
		l.commit.Barrier, l.commit.Release = true, release
		err := l.send()
		if err == nil {
			h.Sealed = l.framer.Seals()
			return nil
		}
		l.commit.Barrier, l.commit.Release = false, false
		var inbox []checkpoint.Message
		if errors.Is(err, checkpoint.ErrMail) {
			inbox, err = l.inbox()
		}
		if err == nil {
			err = l.take(inbox)
		}
		if err != nil {
			l.fail(err)
		} else if carryOn != nil && carryOn() {
			return errCarryOn
		}
	}
	return h.err
}

func (h *Hold) lockAll() {
	if h.log != nil {
		h.log.writing.Lock()
	}
	h.Lock()
}

func (h *Hold) unlockAll() {
	h.Unlock()
	if h.log != nil {
		h.log.writing.Unlock()
	}
}

// Expire ends the waits whose time has come, unless an answer gets in first.
// If a running node asks on behalf of its own wait, mine is that wait.
func (h *Hold) Expire(mine *journal.Wait) error {
	h.lockAll()
	defer h.unlockAll()
	now, contested := journal.Now(), false
	var overdue []*journal.Wait
	for w := range h.Expiring {
		if w.Overdue(now) {
			overdue = append(overdue, w)
			contested = contested || w.Kind != journal.Sleep
		}
	}
	for _, w := range overdue {
		if err := h.Add(&journal.Lapsed{Wait: w.ID, Running: w == mine}); err != nil {
			return err
		}
	}
	if !contested || h.log == nil {
		return nil
	}
	return h.log.barrier(false, func() bool {
		for _, w := range overdue {
			if w.Outcome == journal.Expired && h.SignalFor(w) >= 0 { // it was in time after all
				_ = h.Add(&journal.Claimed{Wait: w.ID}) // an error stays with the hold
			}
		}
		return false
	})
}

// Stop records the end of a run and lets go of the thread. If the run was
// stopping to wait, and what it waits for has come, Stop keeps the thread and
// reports that the run should go on.
func (h *Hold) Stop(e *journal.Stopped) (goOn bool, err error) {
	h.lockAll()
	defer h.unlockAll()
	roused := func() bool {
		return e.Status == checkpoint.Yielded && h.Status != checkpoint.Cancelled && !h.Root.Blocked()
	}
	if h.err == nil && roused() {
		return true, nil
	}
	if err = h.Add(e); err == nil && h.log != nil {
		if err = h.log.barrier(true, roused); errors.Is(err, errCarryOn) {
			return true, h.Add(&journal.Resumed{})
		}
	}
	h.end(err == nil)
	return false, err
}

// Release saves whatever was added, and lets go of the thread.
func (h *Hold) Release() error { return h.release(false) }

// release writes a record even if there is nothing to save, if force is set.
func (h *Hold) release(force bool) error {
	h.lockAll()
	defer h.unlockAll()
	if h.log == nil || h.err == nil && !force && !h.log.pending() {
		h.end(false)
		return nil
	}
	err := h.log.barrier(true, nil)
	h.end(err == nil)
	return err
}

// Drop lets go of the thread without saving anything more. After [Hold.Stop]
// or [Hold.Release] it does nothing.
func (h *Hold) Drop() {
	h.lockAll()
	defer h.unlockAll()
	h.end(false)
}

// end closes the hold. The caller holds both locks.
func (h *Hold) end(released bool) {
	if h.err == nil {
		h.err = errReleased
	}
	if l := h.log; l != nil && l.lease != nil {
		if !released {
			l.lease.Release(l.detached)
		}
		l.lease = nil
	}
}
