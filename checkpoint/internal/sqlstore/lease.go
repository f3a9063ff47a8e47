package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/bell"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

// releasePatience is how long Release tries before it leaves the job to the audit.
const releasePatience = 2 * time.Second

type lease struct {
	store  *Store
	thread string
	token  int64
	holder checkpoint.Holder

	// settled says that the database has the token, unless the lease was taken over.
	settled atomic.Bool
	// told is the last message that deliverMail has announced.
	told int64

	// The rest is for the holder's calls, which come one at a time.
	id       int64
	ended    bool
	deleting bool   // a Delete may have been applied
	streams  bool   // a commit has had chunks or an expiry
	mail     bool   // the last commit left a message in the inbox
	filing   Filing // as last written, or zero if that is not known
	fields   string // likewise
}

var _ checkpoint.Peeker = (*lease)(nil)

func (l *lease) HasMail() bool { return l.mail }

// take acquires the thread, and returns the number of its last record.
func (l *lease) take(ctx context.Context) (int64, error) {
	s := l.store
	if taker, ok := s.backend.(Taker); ok {
		h := Handover{Thread: l.thread, To: l.token}
		if err := taker.Take(ctx, &h); err != nil || h.Done {
			l.id = h.ID
			return h.Seq, err
		}
	}
	for {
		st, err := s.state(ctx, l.thread, 0)
		if err != nil {
			return 0, err
		}
		// A token of this owner that it does not know was left by a fault.
		if st.held && (st.owner != s.owner || s.lease(st.token) != nil) {
			return 0, checkpoint.ErrHeld
		}
		h := Handover{ID: st.id, Thread: l.thread, From: st.token, To: l.token}
		if err := s.hand(ctx, &h); err != nil || h.Done {
			l.id = st.id
			return h.Seq, err
		}
	}
}

// adopt ends a repeated Create that found the thread there. It succeeds if the
// earlier call made the thread and, unless c releases it, nobody has used it since.
func (l *lease) adopt(ctx context.Context, c *Commit) error {
	st, err := l.store.state(ctx, l.thread, c.Last())
	if err == nil && st.mark != c.Mark {
		return checkpoint.ErrExists
	}
	if err == nil && !c.Release {
		if st.seq, err = l.take(ctx); err == nil && st.seq != c.Last() {
			l.Release(ctx)
			return checkpoint.ErrExists
		}
	}
	if errors.Is(err, checkpoint.ErrHeld) || errors.Is(err, checkpoint.ErrNotFound) {
		return checkpoint.ErrExists
	}
	c.ID, c.Done, c.Mail = st.id, err == nil, st.mail
	return err
}

func (l *lease) Append(ctx context.Context, commit checkpoint.Commit) error {
	if err := cmp.Or(ctx.Err(), contract.Commit(&commit)); err != nil {
		return err
	}
	c := NewCommit(&commit, l.thread, l.token)
	l.streams = l.streams || len(c.Chunks) > 0 || c.Expires != contract.Never
	c.ID, c.Streams = l.id, l.streams
	if c.Fields == l.fields {
		c.Fields, c.Terms = "", nil
	}
	c.Step = c.Filing == l.filing && c.Fields == "" && c.Taken == 0 && !c.Barrier

	var err error
	if c.Release {
		l.settled.Store(false)
	}
	if !l.ended {
		err = l.store.backend.Commit(ctx, c)
	}
	if err == nil && !c.Done {
		err = l.explain(ctx, c, &commit)
	}
	switch {
	case err == nil:
		l.applied(c)
	case errors.Is(err, checkpoint.ErrUnavailable):
		l.filing, l.fields = Filing{}, ""
	case errors.Is(err, checkpoint.ErrLeaseLost):
		l.drop(nil)
	default:
		l.settled.Store(true)
	}
	return err
}

// explain says why c was refused, or returns nil if that is because it had been applied.
func (l *lease) explain(ctx context.Context, c *Commit, commit *checkpoint.Commit) error {
	st, err := l.store.stateAfter(ctx, c)
	switch {
	case errors.Is(err, checkpoint.ErrNotFound):
		return checkpoint.ErrLeaseLost
	case err != nil:
		return err
	case st.mark == c.Mark && (st.seq == c.Last() || st.token != l.token):
		c.Done, c.Mail = true, st.mail && !c.Release
		return nil
	case st.token != l.token || l.ended:
		return checkpoint.ErrLeaseLost
	case st.seq != c.After():
		return contract.OutOfSequence(commit, st.seq)
	}
	return checkpoint.ErrMail
}

func (l *lease) applied(c *Commit) {
	l.id, l.mail = c.ID, c.Mail
	if len(c.Records) > 0 {
		l.filing, l.fields = c.Filing, cmp.Or(c.Fields, l.fields)
	}
	if l.store.followers.count.Load() > 0 {
		Wake(l.store, c.Topics())
	}
	Sweep(l.store)
	if !c.Release {
		l.settled.Store(true)
		return
	}
	l.drop(nil)
	if c.Rings() {
		l.store.bell.Ring()
	}
}

func (l *lease) Inbox(ctx context.Context) ([]checkpoint.Message, error) {
	if l.ended {
		return nil, checkpoint.ErrLeaseLost
	}
	var inbox []checkpoint.Message
	outcome := checkpoint.ErrLeaseLost
	err := l.store.db.Query(ctx, Lookup, l.store.sql.inbox, []any{l.id, l.token}, func(row Row) error {
		var m checkpoint.Message
		var key []byte
		outcome = row.Scan(&m.ID, &key, &m.Data)
		if m.Key = string(key); m.ID > 0 {
			inbox = append(inbox, m)
		}
		return outcome
	})
	if err := cmp.Or(err, outcome); err != nil {
		return nil, err
	}
	return inbox, nil
}

func (l *lease) Delete(ctx context.Context) error {
	if l.ended {
		return checkpoint.ErrLeaseLost
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	l.settled.Store(false)
	deleted, err := l.store.backend.Delete(ctx, l.id, l.token)
	if err == nil && !deleted && l.deleting {
		_, err = l.store.state(ctx, l.thread, 0)
		if errors.Is(err, checkpoint.ErrNotFound) {
			deleted, err = true, nil
		}
	}
	if err != nil {
		l.deleting = true
		return err
	}
	if l.drop(nil); !deleted {
		return checkpoint.ErrLeaseLost
	}
	return nil
}

func (l *lease) Release(ctx context.Context) {
	if l.ended {
		return
	}
	l.settled.Store(false)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releasePatience)
	defer cancel()
	if err := l.store.hand(ctx, &Handover{ID: l.id, Thread: l.thread, From: l.token}); err != nil {
		l.drop(checkpoint.ErrUnavailable)
		return
	}
	l.drop(nil)
}

// drop forgets the lease. After a fault the database may still have its token,
// which is now litter for the audit to clear.
func (l *lease) drop(cause error) {
	s := l.store
	l.ended = true
	s.mu.Lock()
	delete(s.leases, l.token)
	s.lastHeld = time.Now()
	s.mu.Unlock()
	if errors.Is(cause, checkpoint.ErrUnavailable) {
		bell.Nudge(s.litter)
	}
}
