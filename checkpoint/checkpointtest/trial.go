package checkpointtest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

const (
	graph = "shop.Refund"
	// patience is how long a store has to do something by itself, on a busy machine.
	patience = 30 * time.Second
)

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 678901000, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

// A trial is one rule being checked. Its helpers write through Store and read through Peer.
type trial struct {
	*testing.T
	Subject
	ctx context.Context
}

type holder struct{ mail, lost atomic.Int64 }

func (h *holder) Mail() { h.mail.Add(1) }
func (h *holder) Lost() { h.lost.Add(1) }

func record(seq int64) checkpoint.Record {
	return checkpoint.Record{Seq: seq, Snapshot: seq == 1, Data: fmt.Appendf(nil, "record %d", seq)}
}

// step returns a commit that goes on running.
func step(seq int64) checkpoint.Commit {
	return checkpoint.Commit{
		Records: []checkpoint.Record{record(seq)},
		Summary: checkpoint.Summary{Status: checkpoint.Running, UpdatedAt: at(int(seq)), Next: []string{"Pay"}},
	}
}

// stop returns a commit that releases the lease.
func stop(seq int64, status checkpoint.Status) checkpoint.Commit {
	c := step(seq)
	c.Summary.Status, c.Release = status, true
	return c
}

func (t *trial) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func (t *trial) is(what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

// refused wants an error that the runtime will not retry.
func (t *trial) refused(what string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, checkpoint.ErrUnavailable) || errors.Is(err, checkpoint.ErrMail) {
		t.Fatalf("%s: got error %v, want a refusal", what, err)
	}
}

// same compares values as they print, so an empty slice or map is as good as nil.
func (t *trial) same(what string, got, want any) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, g, w)
	}
}

func (t *trial) eventually(what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v until %s", patience, what)
		}
	}
}

func (t *trial) create(thread string, c checkpoint.Commit) checkpoint.Lease {
	t.Helper()
	l, err := t.Store.Create(t.ctx, thread, graph, c, new(holder))
	t.ok(err)
	return l
}

func (t *trial) acquire(s checkpoint.Store, thread string) checkpoint.Lease {
	t.Helper()
	l, err := s.Acquire(t.ctx, thread, new(holder))
	t.ok(err)
	return l
}

func (t *trial) append(l checkpoint.Lease, commits ...checkpoint.Commit) {
	t.Helper()
	for _, c := range commits {
		t.ok(l.Append(t.ctx, c))
	}
}

func (t *trial) head(thread string) checkpoint.Head {
	t.Helper()
	h, err := t.Peer.Head(t.ctx, thread)
	t.ok(err)
	return h
}

func (t *trial) load(thread string, upTo int64) checkpoint.Thread {
	t.Helper()
	th, err := t.Peer.Load(t.ctx, thread, upTo)
	t.ok(err)
	return th
}

func (t *trial) read(thread string, from int64, limit int) []checkpoint.Record {
	t.Helper()
	records, err := t.Peer.Read(t.ctx, thread, from, limit)
	t.ok(err)
	return records
}

// post posts through Peer, and returns the message's ID.
func (t *trial) post(thread, key string) int64 {
	t.Helper()
	t.ok(t.Peer.Post(t.ctx, thread, t.head(thread).Stamp, key, []byte("for "+key)))
	inbox := t.load(thread, checkpoint.Latest).Inbox
	if len(inbox) == 0 {
		t.Fatal("the inbox is empty after a Post")
	}
	return inbox[len(inbox)-1].ID
}

func (t *trial) summon(thread string) {
	t.Helper()
	t.ok(t.Peer.Post(t.ctx, thread, t.head(thread).Stamp, "summons", []byte(checkpoint.Summons)))
}

func seqs(records []checkpoint.Record) []int64 {
	return each(records, func(r checkpoint.Record) int64 { return r.Seq })
}

func keys(inbox []checkpoint.Message) []string {
	return each(inbox, func(m checkpoint.Message) string { return m.Key })
}

func names(heads []checkpoint.Head) []string {
	return each(heads, func(h checkpoint.Head) string { return h.Thread })
}

func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func second[T any](_ T, err error) error { return err }
