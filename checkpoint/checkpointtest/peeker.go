package checkpointtest

import (
	"fmt"

	"github.com/takeln/takeln/checkpoint"
)

// peeker creates a thread, and skips the rule unless its lease is a Peeker.
func (t *trial) peeker(thread string) checkpoint.Peeker {
	t.Helper()
	l, ok := t.create(thread, step(1)).(checkpoint.Peeker)
	if !ok {
		t.Skip("the store's leases are not Peekers")
	}
	return l
}

// peek appends c, and checks what the lease has learnt.
func (t *trial) peek(when string, l checkpoint.Peeker, c checkpoint.Commit, want bool) {
	t.Helper()
	t.append(l, c)
	t.same("HasMail "+when, l.HasMail(), want)
}

var peekerRules = []rule{
	{"every kind of commit sees the messages that it leaves", func(t *trial) {
		l, seq := t.peeker("a"), int64(1)
		t.same("HasMail after Create", l.HasMail(), false)
		next := func() checkpoint.Commit {
			seq++
			return step(seq)
		}
		for kind, change := range map[string]func(*checkpoint.Commit){
			"a plain step":   func(*checkpoint.Commit) {},
			"two records":    func(c *checkpoint.Commit) { c.Records = append(c.Records, next().Records...) },
			"a new index":    func(c *checkpoint.Commit) { c.Index = map[string]string{"k": fmt.Sprint(seq)} },
			"a new question": func(c *checkpoint.Commit) { c.Summary.Questions = int(seq) },
		} {
			commit := func(taken int64) checkpoint.Commit {
				c := next()
				c.Summary.UpdatedAt, c.Taken = epoch, taken
				change(&c)
				return c
			}
			t.peek("with no message, after "+kind, l, commit(0), false)
			one := t.post("a", "one")
			t.peek("after "+kind, l, commit(0), true)
			t.peek("again after "+kind, l, commit(0), true)
			two := t.post("a", "two")
			t.peek("with one of two taken, after "+kind, l, commit(one), true)
			t.peek("with both taken, after "+kind, l, commit(two), false)
		}
	}},
	{"an acquired lease sees messages from before", func(t *trial) {
		t.append(t.peeker("a"), stop(2, checkpoint.Yielded))
		taken := t.post("a", "key")
		l, ok := t.acquire(t.Store, "a").(checkpoint.Peeker)
		t.same("the lease is a Peeker", ok, true)
		t.peek("after a step", l, step(3), true)
		release := stop(4, checkpoint.Complete)
		release.Taken = taken
		t.peek("after a release", l, release, false)
	}},
	{"a repeated commit sees a message that came before the repeat", func(t *trial) {
		l := t.peeker("a")
		t.peek("the first time", l, step(2), false)
		t.peek("with no message", l, step(2), false)
		t.post("a", "key")
		t.peek("the last time", l, step(2), true)
	}},
	{"concurrent commits each see their own thread's messages", func(t *trial) {
		leases := make([]checkpoint.Peeker, 32)
		for i := range leases {
			if leases[i] = t.peeker(fmt.Sprint(i)); i%3 == 0 {
				t.post(fmt.Sprint(i), "key")
			}
		}
		for seq := int64(2); seq <= 5; seq++ {
			for i, err := range together(len(leases), func(i int) error { return leases[i].Append(t.ctx, step(seq)) }) {
				t.ok(err)
				t.same(fmt.Sprint("HasMail of thread ", i), leases[i].HasMail(), i%3 == 0)
			}
		}
	}},
}
