package thread

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/gate"
	"github.com/takeln/takeln/internal/journal"
)

// A Hold is a thread under this process's lease. Entries move its position at
// once, and reach the store with the next commit.
//
// The caller of any method holds the lock. [Hold.Commit] lets go of it while the
// store works, and so may the others while they wait for a commit to end.
type Hold struct {
	Thread *journal.Thread
	// Changed, if not nil, is called with the lock held when messages have moved the position or the hold has failed.
	Changed func()

	// mu is the lock, unless frozen says that its owner has put it down to wait for the store.
	mu     sync.Mutex
	frozen bool
	thawed sync.Cond

	store  Store
	saves  bool
	framer journal.Framer
	// caller bounds retries, and writes go under detached, which never ends.
	caller, detached context.Context
	// lease is nil once the hold has ended, and always if the thread is not saved.
	lease checkpoint.Lease
	// err, once set, is why nothing more can be added.
	err error

	// pooled is where the outbox's buffers came from, and index has the index fields as of the next commit.
	outbox
	pooled *outbox
	index  map[string]string
	// reindex says that the index has changed, and sealed that the last saved record is sealed.
	reindex, sealed bool
	// added counts the entries, needed is the last that must be saved before work goes on, and saved the last that is.
	added, needed, saved int
	// taken is the last message that has been added, and removed the last that a commit has taken.
	taken, removed int64

	// inUse says that a goroutine is using the lease without the lock. free is signalled when it has done.
	inUse bool
	free  sync.Cond
	// queued counts the goroutines in awaitLease.
	queued int
	// feed is nil until a node publishes.
	feed *feed
	// mail says that the store has told of a message since the inbox was read.
	mail atomic.Bool
}

var errReleased = errors.New("the run has ended")

// Lock takes the lock.
func (h *Hold) Lock() {
	for h.mu.Lock(); h.frozen; {
		h.thawed.Wait()
	}
}

// Unlock frees the lock.
func (h *Hold) Unlock() { h.mu.Unlock() }

// slowly calls f, which waits for the store, with the lock held. Others then wait on a
// condition and not on the mutex, under which the clock of testing/synctest would stand still.
func (h *Hold) slowly(f func() error) error {
	h.frozen = true
	h.mu.Unlock()
	defer func() {
		h.mu.Lock()
		h.frozen = false
		h.thawed.Broadcast()
	}()
	return f()
}

// Attach says which thread the hold is for. It comes before Create or Acquire.
func (h *Hold) Attach(ctx context.Context, s Store, id string) {
	h.store, h.caller, h.detached, h.free.L, h.thawed.L = s, ctx, ctx, h, &h.mu
	h.framer, h.saves = journal.NewFramer(id, s.Keys), s.Backend != checkpoint.Discard
	if !h.saves {
		return
	}
	h.pooled = emptyOutboxes.Get().(*outbox)
	h.outbox = *h.pooled
	if ctx.Done() != nil {
		h.detached = context.WithoutCancel(ctx)
	}
}

// Saves reports whether the thread is written to a store.
func (h *Hold) Saves() bool { return h.saves }

// Err returns why the hold takes no more entries, or nil.
func (h *Hold) Err() error { return h.err }

// Create saves t as a new thread. It keeps the lease if the thread is [checkpoint.Running].
func (h *Hold) Create(t *journal.Thread, index map[string]string) error {
	ctx, s := h.caller, h.store
	if !h.Saves() {
		h.Thread = t
		return nil
	}
	h.Thread, h.index, t.Time, t.Seq = t, index, journal.Now(), 0
	h.frames = h.framer.AppendSnapshot(slices.Grow(h.frames, len(t.Root.Scope.State.Base)+1024), t, 1)
	h.addRecord(h.frames, true)
	h.commit.Index, h.commit.Release = index, t.Status != checkpoint.Running
	h.prepare(nil)
	creating, tries := h.detached, 0
	if s.Route != nil {
		creating = s.Route(creating)
	}
	create := func() (err error) {
		tries++
		h.lease, err = s.Backend.Create(creating, t.ID, t.Root.Scope.Graph, h.commit, h)
		return err
	}
	err := h.slowly(func() error {
		err := retry(ctx, 0, create)
		if tries > 1 && errors.Is(err, checkpoint.ErrExists) {
			return h.reclaim()
		}
		return err
	})
	switch {
	case errors.Is(err, checkpoint.ErrExists):
		return fmt.Errorf("%w: %q", ErrThreadExists, t.ID)
	case err != nil:
		return storeError("creating", t.ID, err)
	case h.commit.Release:
		h.err = errReleased
	}
	h.sent()
	return nil
}

// reclaim goes on with a thread that an earlier try created, though its reply was lost. It
// returns [checkpoint.ErrExists] for anybody else's thread, and for one that somebody has moved on.
func (h *Hold) reclaim() error {
	ours := func() bool {
		v, err := h.store.Load(h.caller, h.Thread.ID)
		return err == nil && v.Root.Scope.Seed == h.Thread.Root.Scope.Seed && (h.commit.Release || v.Seq == 1)
	}
	if !ours() {
		return checkpoint.ErrExists
	}
	if h.commit.Release {
		return nil
	}
	if err := h.takeLease(true); err != nil {
		return err
	}
	if !ours() {
		h.lease.Release(h.detached)
		h.lease = nil
		return checkpoint.ErrExists
	}
	h.Mail()
	return nil
}

func (h *Hold) takeLease(wait bool) error {
	id := h.framer.Thread()
	for {
		err := retry(h.caller, 0, func() (err error) {
			h.lease, err = h.store.Backend.Acquire(h.detached, id, h)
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
		if err := h.store.AwaitFree(h.caller, id); err != nil {
			return err
		}
	}
}

// Acquire takes the thread's lease, reads its position and adds what is in its inbox. It
// writes nothing. If the thread has a living holder, it waits or else returns [checkpoint.ErrHeld].
func (h *Hold) Acquire(wait bool) error {
	ctx, s, id := h.caller, h.store, h.framer.Thread()
	var t *journal.Thread
	var stored checkpoint.Thread
	err := h.slowly(func() (err error) {
		if err = h.takeLease(wait); err == nil {
			known, giveBack := s.Cache.borrow(cacheKey{id: id, holder: true}, ctx.Done())
			giveBack(nil)
			t, stored, err = s.catchUp(ctx, id, &h.framer, known)
		}
		return err
	})
	if err == nil {
		h.Thread, h.index, h.sealed = t, stored.Head.Index, t.Sealed
		if t.Legacy {
			t.Upgrade()
			err = h.snapshot(true)
		}
	}
	var ticketed []string
	if err == nil {
		ticketed = t.Gates() // the head lists none once an update or a summons has made the thread due
		err = h.take(stored.Inbox)
		h.closeCancel()
	}
	if err != nil {
		h.Drop()
	} else if len(ticketed) > 0 {
		waited := t.Gates()
		h.withdrawFrom(slices.DeleteFunc(ticketed, func(name string) bool { return slices.Contains(waited, name) }))
	}
	return err
}

// LeaseNumber returns the number of the hold's lease, or zero if it has none.
func (h *Hold) LeaseNumber() int64 {
	if lease, ok := h.lease.(checkpoint.Numbered); ok {
		return lease.Number()
	}
	return 0
}

// withdrawFrom takes the thread out of the lines of gates at which it no longer waits.
func (h *Hold) withdrawFrom(gates []string) {
	store, keeps := h.store.Backend.(checkpoint.Gatekeeper)
	for i := 0; keeps && i < len(gates); i++ {
		// A ticket that stays goes when its turn comes.
		_ = h.slowly(func() error { return gate.Withdraw(h.caller, store, gates[i], h.framer.Thread(), h.LeaseNumber()) })
	}
}

// closeCancel ends a run that was cancelled, and whose own holder has died.
func (h *Hold) closeCancel() {
	if h.Thread.Closing {
		h.Add(&journal.Stopped{Status: checkpoint.Cancelled})
	}
}

// Keepable reports whether the hold has ended with a position that is the store's, and worth keeping.
func (h *Hold) Keepable() bool {
	return h.Thread != nil && h.saves && h.released() && h.store.Cache.wants(h.Thread)
}

// Keep gives a keepable position to the cache. The caller must then leave it alone.
func (h *Hold) Keep() { h.store.Cache.put(cacheKey{id: h.Thread.ID, holder: true}, h.Thread) }

// Mail implements [checkpoint.Holder]. Unlike the other methods, it and Lost take the lock themselves.
func (h *Hold) Mail() {
	if h.mail.Swap(true) {
		return
	}
	go func() {
		h.Lock()
		defer h.Unlock()
		h.awaitLease()
		if h.lease != nil && h.mail.Load() {
			h.withLease(func() error { return nil })
		}
	}()
}

// Lost implements [checkpoint.Holder].
func (h *Hold) Lost() {
	go func() {
		h.Lock()
		defer h.Unlock()
		h.fail(checkpoint.ErrLeaseLost)
	}()
}

// fail stops the hold because of the store.
func (h *Hold) fail(cause error) {
	if h.err != nil {
		return
	}
	h.err = cause
	if !errors.Is(cause, ErrCheckpoint) {
		h.err = fmt.Errorf("%w: saving thread %q: %w", ErrCheckpoint, h.framer.Thread(), cause)
	}
	h.free.Broadcast()
	if h.Changed != nil {
		h.Changed()
	}
}

func (h *Hold) inbox() ([]checkpoint.Message, error) {
	h.mail.Store(false)
	var inbox []checkpoint.Message
	err := retry(h.caller, grace, func() (err error) {
		inbox, err = h.lease.Inbox(h.detached)
		return err
	})
	return inbox, err
}

// take adds the messages that it has not added before. They stay in the inbox, and so are safe, until the next commit.
func (h *Hold) take(inbox []checkpoint.Message) error {
	for len(inbox) > 0 && inbox[0].ID <= h.taken {
		inbox = inbox[1:]
	}
	if len(inbox) == 0 {
		return nil
	}
	entries, err := openMessages(&h.framer, h.Thread, h.sealed, inbox)
	if err != nil {
		h.fail(err)
		return err
	}
	h.taken = inbox[len(inbox)-1].ID
	for _, e := range entries {
		h.Add(e)
	}
	if h.Changed != nil {
		h.Changed()
	}
	return h.err
}
