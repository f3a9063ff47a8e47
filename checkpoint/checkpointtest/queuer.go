package checkpointtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// A Queuer compares WakeAt with the clock, so these are far from any day on which the suite runs.
var (
	past   = time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	future = time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)
)

var queuerStatuses = slices.Concat(statuses, []checkpoint.Status{checkpoint.Queued, checkpoint.Retrying})

func wakeAt(c checkpoint.Commit, at time.Time) checkpoint.Commit {
	c.Summary.WakeAt = at
	return c
}

// listedAs returns the statuses under which List finds a thread.
func (t *trial) listedAs(thread string) []checkpoint.Status {
	t.Helper()
	return slices.DeleteFunc(slices.Clone(queuerStatuses), func(s checkpoint.Status) bool {
		return !slices.Contains(t.list(checkpoint.Query{Statuses: []checkpoint.Status{s}}), thread)
	})
}

// reported checks what every call says of the last thread to be created.
func (t *trial) reported(thread string, want checkpoint.Status, due bool) {
	t.Helper()
	head := t.head(thread)
	t.same("the status of "+thread, head.Status, want)
	t.same("Load of "+thread, t.load(thread, 0).Head, head)
	t.same("the filters that find "+thread, t.listedAs(thread), []checkpoint.Status{want})
	page, err := t.Peer.List(t.ctx, checkpoint.Query{Limit: 1})
	t.ok(err)
	t.same("List of "+thread, page.Heads, []checkpoint.Head{head})

	agenda, err := t.Peer.Due(t.ctx, []string{graph}, time.Now(), 100)
	t.ok(err)
	i := slices.Index(names(agenda.Due), thread)
	if t.same(thread+" is due", i >= 0, due); due {
		t.same("Due of "+thread, agenda.Due[i], head)
	}
}

var queuerRules = []rule{
	{"a Queued thread is due, and Running while it is held", func(t *trial) {
		t.create("created", stop(1, checkpoint.Queued))
		t.reported("created", checkpoint.Queued, true)
		t.append(t.create("a", step(1)), wakeAt(stop(2, checkpoint.Queued), future))
		t.reported("a", checkpoint.Queued, true)
		l := t.acquire(t.Store, "a")
		t.reported("a", checkpoint.Running, false)
		l.Release(t.ctx)
		t.reported("a", checkpoint.Queued, true)
		l = t.acquire(t.Store, "a")
		t.append(l, step(3))
		l.Release(t.ctx)
		t.reported("a", checkpoint.Abandoned, true)
	}},
	{"messages and a past WakeAt make any thread due, and a waiting one Queued", func(t *trial) {
		for _, c := range []struct{ written, woken checkpoint.Status }{
			{checkpoint.Yielded, checkpoint.Queued},
			{checkpoint.Retrying, checkpoint.Queued},
			{checkpoint.Failed, checkpoint.Failed},
			{checkpoint.Interrupted, checkpoint.Interrupted},
		} {
			id := string(c.written) + " until later"
			t.create(id, wakeAt(stop(1, c.written), future))
			t.reported(id, c.written, false)
			taking := wakeAt(stop(2, c.written), future)
			taking.Taken = t.post(id, "key")
			t.reported(id, c.woken, true)
			l := t.acquire(t.Store, id)
			t.reported(id, c.written, false)
			t.append(l, taking)
			t.reported(id, c.written, false)

			id = string(c.written) + " until earlier"
			t.create(id, wakeAt(stop(1, c.written), past))
			t.reported(id, c.woken, true)
			t.acquire(t.Store, id)
			t.reported(id, c.written, false)
		}
		t.create("running", wakeAt(stop(1, checkpoint.Running), past))
		t.post("running", "key")
		t.reported("running", checkpoint.Abandoned, true)
	}},
	{"a finished thread is Queued while it has messages and no holder", func(t *trial) {
		for _, written := range []checkpoint.Status{checkpoint.Complete, checkpoint.Cancelled} {
			id := string(written)
			t.create(id, stop(1, written))
			t.reported(id, written, false)
			t.ok(t.Peer.Post(t.ctx, id, t.head(id).Stamp, "key", []byte{1}))
			t.reported(id, checkpoint.Queued, true)
			l := t.acquire(t.Store, id)
			t.reported(id, written, false)
			l.Release(t.ctx)
			t.reported(id, checkpoint.Queued, true)
			taking := stop(2, written)
			taking.Taken = t.load(id, 0).Inbox[0].ID
			t.append(t.acquire(t.Store, id), taking)
			t.reported(id, written, false)
		}
	}},
	{"a thread becomes Queued as time passes", func(t *trial) {
		soon := time.Now().Add(50 * time.Millisecond).Truncate(time.Microsecond)
		t.create("a", wakeAt(stop(1, checkpoint.Retrying), soon))
		t.eventually("it was Queued", func() bool { return t.head("a").Status == checkpoint.Queued })
		t.same("it was Queued early", time.Now().Before(soon), false)
		t.reported("a", checkpoint.Queued, true)
	}},
	{"a thread whose holder died while Retrying is due at its WakeAt", func(t *trial) {
		pause := wakeAt(step(2), future)
		pause.Summary.Status = checkpoint.Retrying
		l := t.create("a", step(1))
		t.append(l, pause)
		t.reported("a", checkpoint.Retrying, false)
		t.same("agenda while it is held", t.due(future), checkpoint.Agenda{})
		t.stalled(l, "it was free, Retrying, and due only at its WakeAt", func() bool {
			head, early := t.head("a"), t.due(future.Add(-time.Second))
			return !head.Held && head.Status == checkpoint.Retrying &&
				len(early.Due) == 0 && early.NextWake.Equal(future) && len(t.due(future).Due) == 1
		})
		t.post("a", "key")
		t.stalled(l, "a message made it Queued", func() bool {
			return t.head("a").Status == checkpoint.Queued && slices.Equal(t.listedAs("a"), []checkpoint.Status{checkpoint.Queued})
		})
	}},
	{"Watch hears of threads that are left Queued or Retrying", func(t *trial) {
		ctx, cancel := context.WithCancel(t.ctx)
		defer cancel()
		var calls atomic.Int64
		done := make(chan error, 1)
		go func() { done <- t.Peer.Watch(ctx, func() { calls.Add(1) }) }()
		drained, retrying := t.create("drained", step(1)), t.create("retrying", step(1))
		t.create("untouched", stop(1, checkpoint.Queued))
		untouched := t.acquire(t.Store, "untouched")
		t.hears(&calls, map[string]func(){
			"a detached run": func() { t.create("detached", stop(1, checkpoint.Queued)) },
			"a drain":        func() { t.append(drained, stop(2, checkpoint.Queued)) },
			"a pause":        func() { t.append(retrying, wakeAt(stop(2, checkpoint.Retrying), future)) },
			"a Release":      func() { untouched.Release(t.ctx) },
		})
		cancel()
		t.is("Watch", <-done, context.Canceled)
	}},
	{"List agrees with Head on random queries", func(t *trial) {
		r := rand.New(rand.NewPCG(3, 4))
		heads := t.populateWaiting(r)
		for range 150 {
			q := randomQuery(r, heads)
			q.Statuses = []checkpoint.Status{pick(r, queuerStatuses...), pick(r, checkpoint.Queued, checkpoint.Retrying)}
			t.agrees(q, heads)
		}
		// A store may look in another way once most threads only wait.
		for _, err := range together(1200, func(i int) error {
			c := wakeAt(stop(1, checkpoint.Yielded), future)
			c.Summary.UpdatedAt = at(i%2*1000 - 500)
			return second(t.Store.Create(t.ctx, fmt.Sprint(i), "a.A", c, new(holder)))
		}) {
			t.ok(err)
		}
		for range 60 {
			q := randomQuery(r, heads)
			q.Statuses = []checkpoint.Status{checkpoint.Queued, pick(r, checkpoint.Queued, checkpoint.Running, checkpoint.Failed)}
			t.agrees(q, heads)
		}
	}},
}

// populateWaiting is populate for a Queuer.
func (t *trial) populateWaiting(r *rand.Rand) []checkpoint.Head {
	heads := make([]checkpoint.Head, 70)
	for i := range heads {
		id, c := fmt.Sprint("t", i), step(1)
		c.Summary.UpdatedAt = at(i * 2)
		l, err := t.Store.Create(t.ctx, id, pick(r, "a.A", "b.B"), c, new(holder))
		t.ok(err)
		c = stop(2, pick(r, checkpoint.Yielded, checkpoint.Yielded, checkpoint.Retrying, checkpoint.Queued, checkpoint.Running, checkpoint.Failed))
		c.Summary.UpdatedAt, c.Summary.WakeAt = at(i*2+pick(r, 0, 60)), pick(r, time.Time{}, past, future)
		if r.IntN(4) == 0 {
			c.Summary.Status, c.Summary.WakeAt = pick(r, checkpoint.Complete, checkpoint.Cancelled), time.Time{}
		}
		c.Summary.Questions, c.Index = r.IntN(2), map[string]string{"tier": pick(r, "gold", "tin"), "shop": "2"}
		t.append(l, c)
		if r.IntN(3) == 0 {
			t.post(id, "key")
		}
		if r.IntN(4) == 0 {
			t.acquire(t.Store, id)
		}
		heads[i] = t.head(id)
	}
	return heads
}
