package checkpointtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

func owned(c checkpoint.Commit, tenant string) checkpoint.Commit {
	c.Summary.Tenant = tenant
	return c
}

// queue leaves n threads due, named after their tenant, and numbered in order of their waits from since.
func (t *trial) queue(share checkpoint.Share, since, n int) {
	t.Helper()
	for _, err := range together(n, func(i int) error {
		c := stop(1, checkpoint.Running)
		c.Summary.Share, c.Summary.UpdatedAt = share, at(since+i)
		return second(t.Store.Create(t.ctx, fmt.Sprint(share.Tenant, "/", since+i), graph, c, new(holder)))
	}) {
		t.ok(err)
	}
}

// A taker takes what each round gives it.
type taker struct {
	*trial
	checkpoint.Round
}

func (t *trial) taker() *taker {
	return &taker{t, checkpoint.Round{Graphs: []string{graph}, Now: at(1000)}}
}

// take plays a round for each of the limits.
func (t *taker) take(limits ...int) (taken []checkpoint.Head) {
	t.Helper()
	for _, t.Limit = range limits {
		agenda, cursor, err := t.Peer.(checkpoint.Sharer).DueInTurn(t.ctx, t.Round)
		t.ok(err)
		for _, head := range agenda.Due {
			t.same("a head", head, t.head(head.Thread))
			t.acquire(t.Peer, head.Thread)
		}
		taken, t.Cursor = append(taken, agenda.Due...), cursor
	}
	return taken
}

// inTurn checks that there are n threads, and that they go round so many tenants in one order, each tenant's oldest first.
func (t *trial) inTurn(taken []checkpoint.Head, tenants, n int) {
	t.Helper()
	got, seen := names(taken), map[string]bool{}
	t.same(fmt.Sprint("the number of threads in ", got), len(taken), n)
	for i, head := range taken {
		seen[head.Tenant] = true
		if i >= tenants && (head.Tenant != taken[i-tenants].Tenant || head.UpdatedAt.Before(taken[i-tenants].UpdatedAt)) {
			t.Fatalf("%q is out of turn in %q", head.Thread, got)
		}
	}
	t.same(fmt.Sprint("the number of tenants in ", got), len(seen), tenants)
}

func (t *trial) listTenant(q checkpoint.Query) []string {
	t.Helper()
	page, err := t.Peer.List(t.ctx, q)
	t.ok(err)
	return names(page.Heads)
}

var sharerRules = []rule{
	{"a tenant's threads are listed, whatever becomes of their index fields", func(t *trial) {
		odd := `it's "b", 门`
		indexed := func(c checkpoint.Commit, index map[string]string) checkpoint.Commit {
			c.Index = index
			return c
		}
		a := t.create("a", owned(step(1), odd))
		t.create("b", indexed(owned(stop(1, checkpoint.Failed), odd), map[string]string{"k": "v"}))
		t.create("other", indexed(owned(step(1), "other"), map[string]string{"k": "v", "tenant": odd}))
		t.create("nobody's", step(1))
		for i, index := range []map[string]string{nil, {"k": "w"}, {}} {
			t.append(a, indexed(owned(step(int64(i+2)), odd), index))
			t.same("the threads", t.listTenant(checkpoint.Query{Tenant: odd}), []string{"b", "a"})
			t.same("the head", []any{t.head("a").Tenant, t.head("a").Index}, []any{odd, index})
		}
		t.same("by field too", t.listTenant(checkpoint.Query{Tenant: odd, Index: map[string]string{"k": "v"}}), []string{"b"})
		t.same("by status too", t.listTenant(checkpoint.Query{Tenant: odd, Statuses: []checkpoint.Status{checkpoint.Running}}), []string{"a"})
		t.same("those of no known tenant", t.listTenant(checkpoint.Query{Tenant: "\x00\xff"}), []string{})
		t.ok(a.Delete(t.ctx))
		t.create("a", step(1))
		t.same("after a deletion", t.listTenant(checkpoint.Query{Tenant: odd}), []string{"b"})
	}},
	{"a thread is not created with a share that none can have", func(t *trial) {
		for _, share := range []checkpoint.Share{{Tenant: "a\nb"}, {Tenant: strings.Repeat("a", 513)}, {Priority: 5}, {Priority: -1}} {
			c := step(1)
			c.Summary.Share = share
			t.refused(fmt.Sprint(share), second(t.Store.Create(t.ctx, "a", graph, c, new(holder))))
		}
	}},
	{"without shares, rounds give what Due does", func(t *trial) {
		t.queue(checkpoint.Share{}, 1, 2)
		t.queue(checkpoint.Share{}, 4, 2)
		t.create("woken", sleepUntil(1, 3))
		t.create("asleep", sleepUntil(1, 2000))
		k := t.taker()
		for _, k.Limit = range []int{0, 1, 3, 5, 10} {
			got, _, err := t.Peer.(checkpoint.Sharer).DueInTurn(t.ctx, k.Round)
			t.ok(err)
			want, err := t.Peer.Due(t.ctx, k.Graphs, k.Now, k.Limit)
			t.ok(err)
			t.same("the agenda", got, want)
		}
	}},
	{"tenants take turns, and threads with none take one between them", func(t *trial) {
		for i, tenant := range []string{"a", "", "b", "c", "d"} {
			t.queue(checkpoint.Share{Tenant: tenant}, 10*i, 6)
		}
		k := t.taker()
		t.inTurn(k.take(1, 1, 2, 7, 3, 1, 11, 100), 5, 30)
	}},
	{"a round is filled, though some tenants run out", func(t *trial) {
		t.queue(checkpoint.Share{Tenant: "big"}, 1, 12)
		t.queue(checkpoint.Share{Tenant: "a"}, 20, 1)
		t.queue(checkpoint.Share{Tenant: "b"}, 20, 1)
		taken := t.taker().take(9)
		t.inTurn(taken[:3], 3, 3)
		t.inTurn(taken[3:], 1, 6)
	}},
	{"a newcomer gets the next place, however it and the backlog became due", func(t *trial) {
		answered := func(thread, tenant string, _ int) {
			t.create(thread, owned(stop(1, checkpoint.Yielded), tenant))
			t.post(thread, "key")
		}
		woken := func(thread, tenant string, since int) { t.create(thread, owned(sleepUntil(1, since), tenant)) }
		for i := range 5 {
			answered(fmt.Sprint("answered/", i), "big", i)
			woken(fmt.Sprint("woken/", i), "big", i)
		}
		k := t.taker()
		for i, arrive := range []func(string, string, int){answered, woken, woken} {
			t.same("the tenant before", k.take(1)[0].Tenant, "big")
			thread := fmt.Sprint("new/", i)
			arrive(thread, []string{"small", "small", ""}[i], 500)
			t.same("the next thread", names(k.take(1)), []string{thread})
		}
	}},
	{"the threads of a dead holder take turns", func(t *trial) {
		if t.Stall == nil {
			t.Skip("holders cannot die")
		}
		for i := range 6 {
			t.create(fmt.Sprint("big/", i), owned(step(1), "big"))
		}
		k := t.taker()
		k.Limit = 2
		var due []checkpoint.Head
		t.stalled(t.create("small", owned(step(1), "small")), "its threads were due", func() bool {
			agenda, _, err := t.Peer.(checkpoint.Sharer).DueInTurn(t.ctx, k.Round)
			t.ok(err)
			due = agenda.Due
			return slices.Contains(names(due), "small")
		})
		t.inTurn(due, 2, 2)
	}},
	{"a round leaves sleepers as they were to other calls, and to a clock that is behind", func(t *trial) {
		for i := range 4 {
			t.create(fmt.Sprint(i), owned(sleepUntil(1, 10*(i+1)), []string{"a", "b"}[i%2]))
		}
		before, k := t.due(at(25)), t.taker()
		k.Limit = 1
		_, _, err := t.Peer.(checkpoint.Sharer).DueInTurn(t.ctx, k.Round)
		t.ok(err)
		t.same("the agenda", t.due(at(25)), before)
		k.Now = at(25)
		t.inTurn(k.take(1, 1, 1), 2, 2)
	}},
	{"ranks go in order, and each has its own turns", func(t *trial) {
		t.queue(checkpoint.Share{Tenant: "a", Priority: 4}, 1, 2)
		t.queue(checkpoint.Share{Tenant: "a"}, 10, 2)
		t.queue(checkpoint.Share{Tenant: "a", Priority: 2}, 12, 2)
		t.queue(checkpoint.Share{Tenant: "b"}, 20, 4)
		k := t.taker()
		var usual []checkpoint.Head
		for i := range 6 {
			t.queue(checkpoint.Share{Priority: 1}, 100+i, 1)
			taken := k.take(2)
			t.same("the first thread", taken[0].Thread, fmt.Sprint("/", 100+i))
			usual = append(usual, taken[1])
		}
		rest := k.take(3, 3)
		t.inTurn(append(usual, rest[:2]...), 2, 8)
		t.same("the last threads", names(rest[2:]), []string{"a/1", "a/2"})
	}},
	{"threads that are left out hold up neither their tenant nor their rank", func(t *trial) {
		t.queue(checkpoint.Share{Tenant: "a"}, 1, 8)
		t.queue(checkpoint.Share{Tenant: "b"}, 10, 8)
		t.queue(checkpoint.Share{Tenant: "c", Priority: 1}, 20, 1)
		k := t.taker()
		k.Except = []string{"a/1", "a/2", "a/3", "a/4", "a/5", "c/20", "unknown"}
		taken := k.take(1, 1, 2)
		t.inTurn(taken, 2, 4)
		t.same("the threads", slices.Sorted(slices.Values(names(taken))), []string{"a/6", "a/7", "b/10", "b/11"})
	}},
	{"a tenant has one turn among all the graphs of a round", func(t *trial) {
		for i := range 12 {
			c := owned(stop(1, checkpoint.Running), []string{"a", "a", "b"}[i/4])
			c.Summary.UpdatedAt = at(i)
			t.ok(second(t.Store.Create(t.ctx, fmt.Sprint(i), fmt.Sprint("g", i%2), c, new(holder))))
		}
		t.queue(checkpoint.Share{Tenant: "of another graph"}, 1, 1)
		k := t.taker()
		k.Graphs = []string{"g0", "g1", "g0"}
		t.inTurn(k.take(1, 4, 3), 2, 8)
	}},
	{"summoned threads go first, but leave others every second place", func(t *trial) {
		if _, ok := t.Store.(checkpoint.Gatekeeper); !ok {
			t.Skip("the store keeps no gates")
		}
		t.queue(checkpoint.Share{Priority: 1}, 1, 8)
		t.create("woken", wakeAt(stop(1, checkpoint.Yielded), at(-1).Truncate(time.Second)))
		for i := range 8 {
			thread := fmt.Sprint("summoned/", i)
			t.create(thread, owned(atGates(1, "g"), "a"))
			t.summon(thread)
		}
		initials := each(t.taker().take(1, 1, 1, 1, 4, 3, 3, 3), func(h checkpoint.Head) string { return h.Thread[:1] })
		t.same("summoned (s), urgent (/) and woken (w) threads", strings.Join(initials, ""), "s/s/"+"ss//"+"ss/"+"ss/"+"//w")
	}},
	{"a thread at a gate takes its turn unless a summons is its only message", func(t *trial) {
		if _, ok := t.Store.(checkpoint.Gatekeeper); !ok {
			t.Skip("the store keeps no gates")
		}
		t.queue(checkpoint.Share{Priority: 1}, 1, 1)
		for _, thread := range []string{"before", "after", "other", "summoned"} {
			t.create(thread, atGates(1, "g"))
		}
		t.post("before", "key")
		t.post("other", "key")
		for _, thread := range []string{"before", "after", "summoned"} {
			t.summon(thread)
		}
		t.post("after", "key")
		initials := each(t.taker().take(5), func(h checkpoint.Head) string { return h.Thread[:1] })
		t.same("the summoned thread (s), the urgent one (/) and the rest", strings.Join(initials, ""), "s/bao")
	}},
}
