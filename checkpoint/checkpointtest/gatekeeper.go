package checkpointtest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

func (t *trial) keepers() (store, peer checkpoint.Gatekeeper) {
	return t.Store.(checkpoint.Gatekeeper), t.Peer.(checkpoint.Gatekeeper)
}

func (t *trial) gate(name string) checkpoint.Gate {
	t.Helper()
	_, peer := t.keepers()
	g, err := peer.Gate(t.ctx, name)
	t.ok(err)
	return g
}

func (t *trial) saveTickets(gate string, tickets ...checkpoint.Ticket) {
	t.Helper()
	store, _ := t.keepers()
	g := t.gate(gate)
	g.Data = []byte{1}
	t.ok(store.SaveGate(t.ctx, g, tickets))
}

// line returns the threads of a stretch of a gate's line.
func (t *trial) line(gate, from string, limit int) []string {
	t.Helper()
	_, peer := t.keepers()
	line, err := peer.Line(t.ctx, gate, from, limit)
	t.ok(err)
	return each(line, func(k checkpoint.Ticket) string { return k.Thread })
}

func (t *trial) holders(threads ...string) []int64 {
	t.Helper()
	_, peer := t.keepers()
	numbers, err := peer.Holders(t.ctx, threads)
	t.ok(err)
	return numbers
}

func (t *trial) dueNow() []string {
	t.Helper()
	agenda, err := t.Peer.Due(t.ctx, []string{graph}, time.Now(), 10)
	t.ok(err)
	return names(agenda.Due)
}

func ticket(thread, place string) checkpoint.Ticket {
	return checkpoint.Ticket{Thread: thread, Place: place, Data: []byte(thread)}
}

// atGates returns a commit that leaves its thread at gates.
func atGates(seq int64, gates ...string) checkpoint.Commit {
	c := stop(seq, checkpoint.Queued)
	c.Summary.Gates = gates
	return c
}

var gatekeeperRules = []rule{
	{"a gate is saved only by one who has seen its last version", func(t *trial) {
		store, peer := t.keepers()
		name := `a "gate", 门`
		g := t.gate(name)
		t.same("a new gate", []any{g.Name, g.Version, len(g.Data), g.Lined}, []any{name, int64(0), 0, false})
		t.same("its clock is near ours", time.Since(g.Now).Abs() < time.Minute, true)
		for version := range int64(3) {
			g.Version, g.Data = version, []byte{0, byte(version), 255}
			t.ok(store.SaveGate(t.ctx, g, nil))
			t.is("a stale save", peer.SaveGate(t.ctx, checkpoint.Gate{Name: name, Version: version}, []checkpoint.Ticket{ticket("a", "1")}), checkpoint.ErrStale)
			saved := t.gate(name)
			t.same("the gate", []any{saved.Version, saved.Data, saved.Lined}, []any{version + 1, g.Data, false})
		}
		t.is("a later version of no gate", store.SaveGate(t.ctx, checkpoint.Gate{Name: "other", Version: 1}, nil), checkpoint.ErrStale)
		t.refused("no name", store.SaveGate(t.ctx, checkpoint.Gate{}, nil))
	}},
	{"of those who save one version at once, one succeeds", func(t *trial) {
		store, peer := t.keepers()
		for version := range int64(5) {
			errs := together(8, func(i int) error {
				g := checkpoint.Gate{Name: "g", Version: version, Data: []byte{byte(i)}}
				return []checkpoint.Gatekeeper{store, peer}[i%2].SaveGate(t.ctx, g, []checkpoint.Ticket{ticket(fmt.Sprint(version, i), fmt.Sprint(version, i))})
			})
			winner := slices.Index(errs, nil)
			t.same("the saves that were not stale", len(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, checkpoint.ErrStale) })), 1)
			t.same("the data", t.gate("g").Data, []byte{byte(winner)})
			t.same("the new tickets", t.line("g", fmt.Sprint(version), 10), []string{fmt.Sprint(version, winner)})
		}
	}},
	{"a line is in the order of its places' bytes, with one ticket for a thread", func(t *trial) {
		t.saveTickets("g", ticket("a", "é"), ticket("b", "a b"), ticket("c", "B"), ticket("d", "a"), ticket("e", "ab"))
		t.saveTickets("h", ticket("a", "0"))
		t.same("the line", t.line("g", "", 10), []string{"c", "d", "b", "e", "a"})
		t.same("a stretch of it", t.line("g", "a b", 2), []string{"b", "e"})
		t.saveTickets("g", ticket("c", "z"), ticket("b", ""), ticket("unknown", ""), checkpoint.Ticket{Thread: "d", Place: "a", Data: []byte{0}})
		t.same("the line after changes", t.line("g", "", 10), []string{"d", "e", "c", "a"})
		t.same("another gate's", t.line("h", "", 10), []string{"a"})
		store, _ := t.keepers()
		first, err := store.Line(t.ctx, "g", "", 1)
		t.ok(err)
		t.same("the first ticket", first, []checkpoint.Ticket{{Thread: "d", Place: "a", Data: []byte{0}}})
	}},
	{"Gates lists all gates, or those with tickets", func(t *trial) {
		t.saveTickets("c", ticket("x", "1"))
		t.saveTickets("b", ticket("x", "1"))
		t.saveTickets("a", ticket("x", "1"))
		t.saveTickets("b", ticket("x", ""))
		_, peer := t.keepers()
		for onlyLined, want := range map[bool][]string{false: {"a 1 true", "b 2 false", "c 1 true"}, true: {"a 1 true", "c 1 true"}} {
			gates, err := peer.Gates(t.ctx, onlyLined)
			t.ok(err)
			t.same("the gates", each(gates, func(g checkpoint.Gate) string { return fmt.Sprint(g.Name, " ", g.Version, " ", g.Lined) }), want)
		}
	}},
	{"Holders gives the numbers of living leases", func(t *trial) {
		odd := `it's "b", 门`
		a, b := t.create("a", step(1)).(checkpoint.Numbered), t.create(odd, step(1)).(checkpoint.Numbered)
		t.same("the numbers", t.holders(odd, "unknown", "a"), []int64{b.Number(), 0, a.Number()})
		t.append(a, stop(2, checkpoint.Yielded))
		t.same("that of a free thread", t.holders("a"), []int64{0})
		again := t.acquire(t.Peer, "a").(checkpoint.Numbered)
		t.same("that of its next lease", t.holders("a"), []int64{again.Number()})
		t.same("it is new, and positive", again.Number() != a.Number() && again.Number() > 0, true)
		t.stalled(b, "it had no number", func() bool { return t.holders(odd)[0] == 0 })
	}},
	{"a thread at a gate is queued, and is not due until it has a message; a summons puts it first", func(t *trial) {
		t.create("older", stop(1, checkpoint.Queued))
		t.append(t.create("a", step(1)), atGates(2, "g", `"h"`))
		head := t.head("a")
		t.same("its head", []any{head.Status, head.Gates}, []any{checkpoint.Queued, []string{"g", `"h"`}})
		page, err := t.Peer.List(t.ctx, checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Queued}})
		t.ok(err)
		t.same("the queued threads", len(page.Heads), 2)
		t.acquire(t.Peer, "a").Release(t.ctx)
		t.same("the due threads", t.dueNow(), []string{"older"})
		t.summon("a")
		t.same("the due threads after a summons", t.dueNow(), []string{"a", "older"})
	}},
	{"a thread at a gate is due at its WakeAt", func(t *trial) {
		t.append(t.create("soon", step(1)), wakeAt(atGates(2, "g"), time.Now().Add(-time.Hour).Truncate(time.Second)))
		t.append(t.create("later", step(1)), wakeAt(atGates(2, "g"), future))
		t.same("the due threads", t.dueNow(), []string{"soon"})
	}},
}
