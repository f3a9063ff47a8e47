package checkpointtest

import (
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

func (t *trial) due(now time.Time) checkpoint.Agenda {
	t.Helper()
	agenda, err := t.Peer.Due(t.ctx, []string{graph}, now, 10)
	t.ok(err)
	return agenda
}

func sleepUntil(seq int64, seconds int) checkpoint.Commit {
	c := stop(seq, checkpoint.Yielded)
	c.Summary.WakeAt = at(seconds)
	return c
}

var dueRules = []rule{
	{"Due finds free threads that are abandoned, have mail or should wake", func(t *trial) {
		t.create("abandoned", stop(1, checkpoint.Running))
		t.create("answered", stop(1, checkpoint.Yielded))
		t.post("answered", "key")
		t.create("woken", sleepUntil(1, 50))
		t.create("asleep", sleepUntil(1, 70))
		t.create("fast asleep", sleepUntil(1, 90))
		t.create("asking", stop(1, checkpoint.Yielded))
		t.create("complete", stop(1, checkpoint.Complete))
		t.create("held", step(1))
		t.post("held", "key")
		t.create("held asleep", sleepUntil(1, 10))
		t.acquire(t.Store, "held asleep")

		t.same("agenda", t.due(at(50)), checkpoint.Agenda{
			Due: []checkpoint.Head{t.head("abandoned"), t.head("answered"), t.head("woken")}, NextWake: at(70),
		})
		early := t.due(at(50).Add(-time.Nanosecond))
		t.same("just before a WakeAt", []any{names(early.Due), early.NextWake}, []any{[]string{"abandoned", "answered"}, at(50)})
		t.same("by a clock that is behind", names(t.due(at(-1000)).Due), []string{"abandoned", "answered"})
		t.same("NextWake after the last", t.due(at(90)).NextWake, time.Time{})
	}},
	{"Due gives the longest waits of the given graphs", func(t *trial) {
		for _, since := range []int{40, 10, 60, 30, 20, 50, 5} {
			c := sleepUntil(1, since)
			if since%20 == 0 {
				c = stop(1, checkpoint.Running)
				c.Summary.UpdatedAt = at(since)
			}
			t.ok(second(t.Store.Create(t.ctx, fmt.Sprint(since), fmt.Sprint("g", since%3), c, new(holder))))
		}
		for _, c := range []struct {
			graphs []string
			limit  int
			want   []int
		}{
			{[]string{"g0", "g1", "g2"}, 4, []int{5, 10, 20, 30}},
			{[]string{"g1", "g0", "g1", "unknown"}, 10, []int{10, 30, 40, 60}},
			{[]string{"g0"}, 0, nil},
			{nil, 10, nil},
		} {
			agenda, err := t.Peer.Due(t.ctx, c.graphs, at(100), c.limit)
			t.ok(err)
			t.same(fmt.Sprint(c.graphs), names(agenda.Due), c.want)
		}
	}},
	{"a thread is due once, and only until its work is done", func(t *trial) {
		due := func(when string, want ...string) {
			t.Helper()
			t.same(when, names(t.due(at(100)).Due), want)
		}
		t.create("a", sleepUntil(1, 10))
		taken := t.post("a", "key")
		due("with mail and a WakeAt", "a")
		l := t.acquire(t.Store, "a")
		due("while held")
		l.Release(t.ctx)
		due("released with its mail", "a")
		c := sleepUntil(2, 200)
		c.Taken = taken
		t.append(t.acquire(t.Store, "a"), c)
		due("asleep again")
		t.acquire(t.Store, "a").Release(t.ctx)
		t.same("NextWake", t.due(at(100)).NextWake, at(200))
		t.append(t.acquire(t.Store, "a"), step(3), stop(4, checkpoint.Complete))
		t.same("complete", t.due(at(1000)), checkpoint.Agenda{})
	}},
}
