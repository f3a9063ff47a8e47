// Package storetest holds what the tests and benchmarks of our own stores
// share, beyond the contract that checkpointtest checks.
package storetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

// Graph is the graph of the threads that this package makes.
const Graph = "shop.Refund"

var (
	data = bytes.Repeat([]byte("patch..."), 10)
	next = []string{"Pay"}
)

// Step returns a commit of one 80-byte record that goes on running.
func Step(seq int64) checkpoint.Commit {
	return checkpoint.Commit{
		Records: []checkpoint.Record{{Seq: seq, Snapshot: seq == 1, Data: data}},
		Summary: checkpoint.Summary{
			Status: checkpoint.Running, UpdatedAt: time.Now().Truncate(time.Microsecond), Next: next, GraphVersion: "9f86d081884c7d65",
		},
	}
}

// Last returns a commit that releases the lease.
func Last(seq int64, status checkpoint.Status) checkpoint.Commit {
	c := Step(seq)
	c.Summary.Status, c.Release = status, true
	return c
}

// A Holder counts what it hears.
type Holder struct{ Mails, Losses atomic.Int64 }

// Mail implements [checkpoint.Holder].
func (h *Holder) Mail() { h.Mails.Add(1) }

// Lost implements [checkpoint.Holder].
func (h *Holder) Lost() { h.Losses.Add(1) }

// OK ends the test if there is an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Is ends the test unless err wraps want.
func Is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// Err drops a call's result.
func Err[T any](_ T, err error) error { return err }

// Create makes a thread.
func Create(t testing.TB, s checkpoint.Store, thread string, c checkpoint.Commit) checkpoint.Lease {
	t.Helper()
	l, err := s.Create(t.Context(), thread, Graph, c, new(Holder))
	OK(t, err)
	return l
}

// Head returns a thread's head.
func Head(t testing.TB, s checkpoint.Store, thread string) checkpoint.Head {
	t.Helper()
	h, err := s.Head(t.Context(), thread)
	OK(t, err)
	return h
}

// Eventually waits until something holds, and returns how long that took.
func Eventually(t testing.TB, what string, holds func() bool) time.Duration {
	t.Helper()
	start := time.Now()
	for !holds() {
		if time.Since(start) > time.Minute {
			t.Fatalf("waited a minute until %s", what)
		}
		time.Sleep(time.Millisecond)
	}
	return time.Since(start)
}

// A Closer is any of our stores.
type Closer interface {
	checkpoint.Streamer
	Close() error
}

// Close checks that closing s ends Watch and Follow, and gives later calls an error that is not retried.
func Close(t *testing.T, s Closer) {
	ctx := t.Context()
	l := Create(t, s, "held", Step(1))
	watching := make(chan error)
	go func() { watching <- s.Watch(ctx, func() {}) }()
	following := Follow(t, s, "held", 0)
	time.Sleep(10 * time.Millisecond)
	OK(t, s.Close())
	OK(t, s.Close())
	for call, err := range map[string]error{
		"Watch":   <-watching,
		"Follow":  <-following,
		"Create":  Err(s.Create(ctx, "new", Graph, Step(1), new(Holder))),
		"Acquire": Err(s.Acquire(ctx, "held", new(Holder))),
		"Load":    Err(s.Load(ctx, "held", checkpoint.Latest)),
		"Post":    s.Post(ctx, "held", 0, "key", nil),
		"List":    Err(s.List(ctx, checkpoint.Query{})),
		"Due":     Err(s.Due(ctx, []string{Graph}, time.Now(), 1)),
		"Append":  l.Append(ctx, Step(2)),
	} {
		if !errors.Is(err, contract.ErrClosed) || errors.Is(err, checkpoint.ErrUnavailable) {
			t.Errorf("%s on a closed store: %v", call, err)
		}
	}
	l.Release(ctx)
}

// OneBadCommit checks that threads which share commits with others named "bad…"
// succeed, although the caller has made the database refuse those.
func OneBadCommit(t *testing.T, s checkpoint.Store) {
	Parallel(t, 32, 128, func(i int) error {
		if i%4 > 0 {
			return Thread(t.Context(), s, fmt.Sprint("good", i))
		}
		if err := Thread(t.Context(), s, fmt.Sprint("bad", i)); err == nil || !strings.Contains(err.Error(), "refused") {
			return fmt.Errorf("a bad thread gave %w", err)
		}
		return nil
	})
	page, err := s.List(t.Context(), checkpoint.Query{Limit: 1000})
	if OK(t, err); len(page.Heads) != 96 {
		t.Fatalf("the store has %d threads, want 96", len(page.Heads))
	}
}

// Chat writes threads side by side, each with 200 records of 1.1 KB, and returns the bytes of all.
func Chat(t *testing.T, s checkpoint.Store, threads int) int64 {
	Parallel(t, threads, threads, func(i int) error {
		l, err := s.Create(t.Context(), fmt.Sprint("chat", i), Graph, Step(1), new(Holder))
		for seq := int64(2); seq <= 201 && err == nil; seq++ {
			c := Step(seq)
			c.Records[0].Data = make([]byte, 1100)
			rand.Read(c.Records[0].Data)
			err = l.Append(t.Context(), c)
		}
		return err
	})
	return int64(threads) * 200 * 1100
}

// Watch counts the calls of a watcher, from when it has settled until the test ends.
func Watch(t *testing.T, s checkpoint.Store) *atomic.Int64 {
	var calls atomic.Int64
	go s.Watch(t.Context(), func() { calls.Add(1) }) //nolint:errcheck // it ends with the test
	// One call comes at once, and one when the store has begun to listen.
	Eventually(t, "the watcher was called", func() bool { return calls.Load() > 0 })
	time.Sleep(200 * time.Millisecond)
	calls.Store(0)
	return &calls
}

// Restored checks that a thread, which was held at its first record when s was backed up, can go on.
func Restored(t *testing.T, s checkpoint.Store, thread string) {
	Eventually(t, "the thread was abandoned", func() bool { return Head(t, s, thread).Status == checkpoint.Abandoned })
	l, err := s.Acquire(t.Context(), thread, new(Holder))
	OK(t, err)
	OK(t, l.Append(t.Context(), Last(2, checkpoint.Complete)))
	OK(t, Thread(t.Context(), s, "after "+thread))
}
