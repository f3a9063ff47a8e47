package memory

import (
	"bytes"
	"context"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

// A lease is alive for as long as its thread points to it.
type lease struct {
	store  *Store
	thread *thread
	holder checkpoint.Holder
	number int64
	mail   bool // its last commit left a message in the inbox

	// A repeated commit is known by the last record or chunk that the lease wrote.
	last      checkpoint.Record
	lastChunk checkpoint.Chunk
}

var _ checkpoint.Peeker = (*lease)(nil)

func (l *lease) HasMail() bool { return l.mail }

func (l *lease) Append(ctx context.Context, c checkpoint.Commit) error {
	if err := contract.Commit(&c); err != nil {
		return err
	}
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if l.repeats(&c) {
		l.mail = !c.Release && len(l.thread.inbox) > 0
		return nil
	}
	if err := l.check(ctx); err != nil {
		return err
	}
	t := l.thread
	if contract.After(&c) != t.head.Seq {
		return contract.OutOfSequence(&c, t.head.Seq)
	}
	if (c.Barrier || c.Release) && len(t.inbox) > 0 && t.inbox[len(t.inbox)-1].ID > c.Taken {
		return checkpoint.ErrMail
	}
	l.apply(&c)
	return nil
}

func (l *lease) repeats(c *checkpoint.Commit) bool {
	if len(c.Records) == 0 {
		last := &c.Chunks[len(c.Chunks)-1]
		return last.Place == l.lastChunk.Place && bytes.Equal(last.Data, l.lastChunk.Data)
	}
	last := &c.Records[len(c.Records)-1]
	return last.Seq == l.last.Seq && bytes.Equal(last.Data, l.last.Data)
}

func (l *lease) apply(c *checkpoint.Commit) {
	s, t := l.store, l.thread
	s.publish(t, c)
	if len(c.Records) == 0 {
		l.lastChunk, l.mail = t.chunks[len(t.chunks)-1].Chunk, len(t.inbox) > 0
		return
	}
	for _, record := range c.Records {
		l.last = t.keep(record)
		t.log = append(t.log, l.last)
	}
	next, share := t.head.Next, t.head.Share
	next = append(next[:0], c.Summary.Next...)
	t.head.Summary = c.Summary
	t.head.Share = share // under which the catalog has it
	t.head.Next, t.head.Gates, t.head.Seq = next, clone(c.Summary.Gates), l.last.Seq
	t.head.WakeAt, t.head.UpdatedAt = c.Summary.WakeAt.UTC(), c.Summary.UpdatedAt.UTC()
	if c.Index != nil {
		s.catalog.setIndex(t, c.Index)
	}
	if c.Taken > 0 {
		t.inbox = slices.DeleteFunc(t.inbox, func(m checkpoint.Message) bool { return m.ID <= c.Taken })
	}
	l.mail = len(t.inbox) > 0
	if c.Taken > 0 || c.Barrier || c.Release {
		t.head.Stamp = s.next()
	}
	if c.Release {
		l.end()
	} else {
		s.catalog.file(t)
	}
}

func (l *lease) Inbox(ctx context.Context) ([]checkpoint.Message, error) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if err := l.check(ctx); err != nil {
		return nil, err
	}
	return clone(l.thread.inbox), nil
}

func (l *lease) Delete(ctx context.Context) error {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if err := l.check(ctx); err != nil {
		return err
	}
	l.thread.lease = nil
	l.store.catalog.remove(l.thread)
	delete(l.store.threads, l.thread.head.Thread)
	l.thread.wakeFollowers()
	return nil
}

func (l *lease) Release(context.Context) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if l.thread.lease == l && l.store.threads != nil {
		l.end()
	}
}

func (l *lease) end() {
	t := l.thread
	t.lease = nil
	l.store.catalog.file(t)
	if t.ready() || !t.head.WakeAt.IsZero() {
		l.store.bell.Ring()
	}
}

func (l *lease) check(ctx context.Context) error {
	switch {
	case l.store.threads == nil:
		return contract.ErrClosed
	case l.thread.lease != l:
		return checkpoint.ErrLeaseLost
	}
	return ctx.Err()
}
