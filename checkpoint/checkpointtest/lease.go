package checkpointtest

import (
	"context"
	"errors"

	"github.com/takeln/takeln/checkpoint"
)

// ended checks that a lease can do nothing to thread "a", whose next record is seq.
func (t *trial) ended(l checkpoint.Lease, seq int64) {
	t.Helper()
	before := t.load("a", checkpoint.Latest)
	late := step(seq)
	late.Records[0].Data = []byte("late")
	t.is("Append", l.Append(t.ctx, late), checkpoint.ErrLeaseLost)
	t.is("Inbox", second(l.Inbox(t.ctx)), checkpoint.ErrLeaseLost)
	t.is("Delete", l.Delete(t.ctx), checkpoint.ErrLeaseLost)
	l.Release(t.ctx)
	t.same("thread", t.load("a", checkpoint.Latest), before)
}

// oneWins races calls through both stores, and wants all but one to lose with the given error.
func (t *trial) oneWins(lost error, call func(checkpoint.Store) error) {
	t.Helper()
	stores, winners := []checkpoint.Store{t.Store, t.Peer}, 0
	for _, err := range together(12, func(i int) error { return call(stores[i%2]) }) {
		if err == nil {
			winners++
		} else {
			t.is("a loser", err, lost)
		}
	}
	t.same("winners", winners, 1)
}

var leaseRules = []rule{
	{"a held thread is ErrHeld", func(t *trial) {
		t.create("a", step(1))
		for _, s := range []checkpoint.Store{t.Store, t.Peer} {
			t.is("Acquire", second(s.Acquire(t.ctx, "a", new(holder))), checkpoint.ErrHeld)
		}
		t.same("status", t.head("a").Status, checkpoint.Running)
	}},
	{"a Create that releases gives no lease", func(t *trial) {
		if l := t.create("a", stop(1, checkpoint.Running)); l != nil {
			t.Fatalf("got the lease %v", l)
		}
		t.same("status", t.head("a").Status, checkpoint.Abandoned)
		t.append(t.acquire(t.Peer, "a"), step(2))
		t.same("status", t.head("a").Status, checkpoint.Running)
	}},
	{"a commit that releases ends the lease", func(t *trial) {
		l := t.create("a", step(1))
		t.append(l, stop(2, checkpoint.Failed))
		t.same("Held", t.head("a").Held, false)
		t.ended(l, 3)
		t.acquire(t.Store, "a")
		t.ended(l, 3)
	}},
	{"Release frees a thread despite mail and an ended context", func(t *trial) {
		l := t.create("a", step(1))
		t.post("a", "key")
		ctx, cancel := context.WithCancel(t.ctx)
		cancel()
		l.Release(ctx)
		t.same("status", t.head("a").Status, checkpoint.Abandoned)
		next := t.acquire(t.Peer, "a")
		t.ended(l, 2)
		t.append(next, step(2))
	}},
	{"a repeated commit is applied once", func(t *trial) {
		l := t.create("a", step(1))
		c := step(2)
		c.Records, c.Barrier = append(c.Records, record(3)), true
		t.append(l, c)
		t.post("a", "later")
		before := t.load("a", checkpoint.Latest)
		t.append(l, c)
		t.same("thread", t.load("a", checkpoint.Latest), before)
		t.append(l, step(4))
	}},
	{"a repeated release succeeds after the thread has moved on", func(t *trial) {
		l := t.create("a", step(1))
		t.append(l, stop(2, checkpoint.Yielded))
		t.append(t.acquire(t.Peer, "a"), step(3))
		resealed := checkpoint.Record{Seq: 2, Data: []byte("resealed")}
		t.ok(t.Peer.Rewrite(t.ctx, "a", checkpoint.Rewrite{Records: []checkpoint.Record{resealed}, Was: record(2).Data}))
		before := t.load("a", checkpoint.Latest)
		t.append(l, stop(2, checkpoint.Yielded))
		t.same("thread", t.load("a", checkpoint.Latest), before)
	}},
	{"of concurrent Creates one wins", func(t *trial) {
		t.oneWins(checkpoint.ErrExists, func(s checkpoint.Store) error {
			return second(s.Create(t.ctx, "a", graph, step(1), new(holder)))
		})
	}},
	{"of concurrent Acquires one wins", func(t *trial) {
		t.create("a", stop(1, checkpoint.Running))
		t.oneWins(checkpoint.ErrHeld, func(s checkpoint.Store) error { return second(s.Acquire(t.ctx, "a", new(holder))) })
	}},
	{"Delete leaves nothing of a thread", func(t *trial) {
		t.create("b", step(1))
		first := step(1)
		first.Index = map[string]string{"k": "v"}
		l := t.create("a", first)
		t.append(l, step(2))
		t.post("a", "key")
		stamp := t.head("a").Stamp
		t.ok(l.Delete(t.ctx))
		t.is("Head", second(t.Peer.Head(t.ctx, "a")), checkpoint.ErrNotFound)
		t.same("List", t.list(checkpoint.Query{}), []string{"b"})

		t.create("a", step(1))
		th := t.load("a", checkpoint.Latest)
		t.same("records, messages and fields of its namesake", []int{len(th.Records), len(th.Inbox), len(th.Head.Index)}, []int{1, 0, 0})
		t.same("List by its old field", t.list(checkpoint.Query{Index: first.Index}), []string{})
		t.is("Post with its old stamp", t.Peer.Post(t.ctx, "a", stamp, "key", nil), checkpoint.ErrStale)
		t.ended(l, 2)
	}},
}

// stalled waits until something holds of a thread whose holder, with lease l, is out of the way.
func (t *trial) stalled(l checkpoint.Lease, what string, holds func() bool) {
	t.Helper()
	t.eventually(what, func() bool {
		if t.Stall != nil {
			t.Stall()
		} else {
			l.Release(t.ctx)
		}
		return holds()
	})
}

func (t *trial) takeOver(l checkpoint.Lease) (next checkpoint.Lease) {
	t.Helper()
	t.stalled(l, "the thread could be acquired", func() bool {
		var err error
		if next, err = t.Peer.Acquire(t.ctx, "a", new(holder)); !errors.Is(err, checkpoint.ErrHeld) {
			t.ok(err)
		}
		return err == nil
	})
	return next
}

var takeoverRules = []rule{
	{"a dead holder's thread is abandoned and due", func(t *trial) {
		l := t.create("a", step(1))
		t.stalled(l, "Head, List and Due all found it abandoned", func() bool {
			head := t.head("a")
			return head.Status == checkpoint.Abandoned && !head.Held &&
				len(t.list(checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Abandoned}})) == 1 &&
				len(t.list(checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Running}})) == 0 &&
				len(t.due(at(0)).Due) == 1
		})
	}},
	{"a former holder can write nothing", func(t *trial) {
		// Each method must be fenced by itself, so each comes first once.
		l := t.create("a", step(1))
		t.append(l, step(2))
		next := t.takeOver(l)
		t.ended(l, 3)
		t.append(next, step(3), stop(4, checkpoint.Running))
		for _, try := range []func(checkpoint.Lease){
			func(l checkpoint.Lease) {
				t.is("Append", l.Append(t.ctx, stop(5, checkpoint.Complete)), checkpoint.ErrLeaseLost)
			},
			func(l checkpoint.Lease) { t.is("Delete", l.Delete(t.ctx), checkpoint.ErrLeaseLost) },
			func(l checkpoint.Lease) { l.Release(t.ctx) },
		} {
			l := t.acquire(t.Store, "a")
			next := t.takeOver(l)
			try(l)
			t.ok(second(next.Inbox(t.ctx)))
			t.same("Seq", t.head("a").Seq, 4)
			next.Release(t.ctx)
		}
	}},
	{"a former holder cannot claim its successor's commit", func(t *trial) {
		l := t.create("a", step(1))
		t.append(t.takeOver(l), step(2))
		t.is("the same commit", l.Append(t.ctx, step(2)), checkpoint.ErrLeaseLost)
	}},
	{"only a holder that is taken over hears Lost", func(t *trial) {
		var taken, released holder
		l, err := t.Store.Create(t.ctx, "b", graph, step(1), &released)
		t.ok(err)
		t.append(l, stop(2, checkpoint.Complete))
		l, err = t.Store.Create(t.ctx, "a", graph, step(1), &taken)
		t.ok(err)
		if t.takeOver(l); t.Stall != nil {
			t.eventually("Lost was called", func() bool { return taken.lost.Load() > 0 })
		}
		t.same("calls of Lost after a release", released.lost.Load(), 0)
	}},
}
