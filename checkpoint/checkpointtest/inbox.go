package checkpointtest

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// hears checks that each act adds to the calls of a watcher.
func (t *trial) hears(calls *atomic.Int64, acts map[string]func()) {
	t.Helper()
	for what, do := range acts {
		time.Sleep(60 * time.Millisecond) // or a late call for what came before could pass for this one
		before := calls.Load()
		do()
		t.eventually("Watch heard of "+what, func() bool { return calls.Load() > before })
	}
}

var inboxRules = []rule{
	{"messages keep their order and their bytes", func(t *trial) {
		l := t.create("a", step(1))
		stamp := t.head("a").Stamp
		want := []string{"z", "", "a\x00\xff", "a"}
		for _, key := range want {
			t.ok(t.Peer.Post(t.ctx, "a", stamp, key, []byte(key)))
		}
		inbox, err := l.Inbox(t.ctx)
		t.ok(err)
		t.same("Inbox beside Load", inbox, t.load("a", checkpoint.Latest).Inbox)
		t.same("keys", keys(inbox), want)
		var last int64
		for _, m := range inbox {
			if t.same("data", string(m.Data), m.Key); m.ID <= last {
				t.Fatalf("message %d follows %d", m.ID, last)
			}
			last = m.ID
		}
	}},
	{"the first message with a key wins", func(t *trial) {
		t.create("a", stop(1, checkpoint.Yielded))
		stamp := t.head("a").Stamp
		t.oneWins(checkpoint.ErrStale, func(s checkpoint.Store) error { return s.Post(t.ctx, "a", stamp, "answer", nil) })
	}},
	{"Taken removes messages, whose IDs are not used again", func(t *trial) {
		l := t.create("a", step(1))
		one, two := t.post("a", "one"), t.post("a", "two")
		c := step(2)
		c.Taken = one
		t.append(l, c)
		t.same("inbox", keys(t.load("a", checkpoint.Latest).Inbox), []string{"two"})
		c = step(3)
		c.Taken = two + 1000
		t.append(l, c)
		if again := t.post("a", "one"); again <= two {
			t.Fatalf("message %d follows %d", again, two)
		}
		t.is("a release", l.Append(t.ctx, stop(4, checkpoint.Complete)), checkpoint.ErrMail)
	}},
	{"the stamp changes when messages are taken and at barriers", func(t *trial) {
		l := t.create("a", step(1))
		taking, barrier := step(2), step(3)
		taking.Taken, barrier.Barrier = t.post("a", "key"), true
		for _, c := range []checkpoint.Commit{taking, barrier, stop(4, checkpoint.Complete)} {
			stamp := t.head("a").Stamp
			t.append(l, c)
			t.is("Post with the stamp from before", t.Peer.Post(t.ctx, "a", stamp, "key", nil), checkpoint.ErrStale)
		}
	}},
	{"a plain step leaves the stamp alone", func(t *trial) {
		l := t.create("a", step(1))
		stamp := t.head("a").Stamp
		t.append(l, step(2), step(3))
		t.ok(t.Peer.Post(t.ctx, "a", stamp, "key", nil))
	}},
	{"unread mail stops a barrier, which then changes nothing", func(t *trial) {
		l := t.create("a", step(1))
		one, two := t.post("a", "one"), t.post("a", "two")
		before := t.load("a", checkpoint.Latest)
		barrier, release := step(2), stop(2, checkpoint.Complete)
		barrier.Barrier = true
		for _, c := range []checkpoint.Commit{barrier, release} {
			c.Taken, c.Index = one, map[string]string{"k": "v"}
			t.is("Append", l.Append(t.ctx, c), checkpoint.ErrMail)
			t.same("thread", t.load("a", checkpoint.Latest), before)
		}
		release.Taken = two
		t.append(l, release)
	}},
	{"of a Post and a barrier that race, one fails", func(t *trial) {
		for round := range 30 {
			id := fmt.Sprint(round)
			l := t.create(id, step(1))
			stamp := t.head(id).Stamp
			errs := together(2, func(i int) error {
				if i == round%2 {
					return l.Append(t.ctx, stop(2, checkpoint.Complete))
				}
				return t.Peer.Post(t.ctx, id, stamp, "key", nil)
			})
			appended, posted := errs[round%2], errs[1-round%2]
			if (appended != nil || !errors.Is(posted, checkpoint.ErrStale)) && (posted != nil || !errors.Is(appended, checkpoint.ErrMail)) {
				t.Fatalf("Append gave %v, and Post gave %v", appended, posted)
			}
		}
	}},
	{"the holder hears of each message", func(t *trial) {
		var h holder
		_, err := t.Store.Create(t.ctx, "a", graph, step(1), &h)
		t.ok(err)
		for i, s := range []checkpoint.Store{t.Peer, t.Peer, t.Store} {
			before := h.mail.Load()
			t.ok(s.Post(t.ctx, "a", t.head("a").Stamp, fmt.Sprint(i), nil))
			t.eventually("Mail was called", func() bool { return h.mail.Load() > before })
		}
	}},
	{"Watch hears of messages and of threads that are let go", func(t *trial) {
		ctx, cancel := context.WithCancel(t.ctx)
		defer cancel()
		var calls atomic.Int64
		done := make(chan error, 1)
		go func() { done <- t.Peer.Watch(ctx, func() { calls.Add(1) }) }()

		posted, released, sleeping := t.create("posted", step(1)), t.create("released", step(1)), t.create("sleeping", step(1))
		defer posted.Release(t.ctx)
		sleep := stop(2, checkpoint.Yielded)
		sleep.Summary.WakeAt = at(100)
		t.hears(&calls, map[string]func(){
			"a message":      func() { t.ok(t.Store.Post(t.ctx, "posted", t.head("posted").Stamp, "key", nil)) },
			"a Release":      func() { released.Release(t.ctx) },
			"a WakeAt":       func() { t.append(sleeping, sleep) },
			"a detached run": func() { t.create("detached", stop(1, checkpoint.Running)) },
		})
		cancel()
		t.is("Watch", <-done, context.Canceled)
	}},
}
