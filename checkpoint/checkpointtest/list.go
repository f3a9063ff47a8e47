package checkpointtest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// list returns the threads of every page.
func (t *trial) list(q checkpoint.Query) []string {
	t.Helper()
	var all []string
	for {
		page, err := t.Peer.List(t.ctx, q)
		t.ok(err)
		if q.Limit > 0 && (len(page.Heads) > q.Limit || page.Next != "" && len(page.Heads) < q.Limit) {
			t.Fatalf("a page of %d threads has the limit %d", len(page.Heads), q.Limit)
		}
		all = append(all, names(page.Heads)...)
		if q.Cursor = page.Next; q.Cursor == "" {
			return all
		}
	}
}

var listRules = []rule{
	{"List gives whole heads, last created first", func(t *trial) {
		first := step(1)
		first.Index = map[string]string{"k": "v"}
		l := t.create("a", first)
		t.create("b", stop(1, checkpoint.Running))
		t.append(l, step(2))
		page, err := t.Peer.List(t.ctx, checkpoint.Query{Limit: 2})
		t.ok(err)
		t.same("page", page, checkpoint.Page{Heads: []checkpoint.Head{t.head("b"), t.head("a")}})
	}},
	{"a page holds 100 threads by default and 1,000 at most", func(t *trial) {
		for _, err := range together(1001, func(i int) error {
			return second(t.Store.Create(t.ctx, fmt.Sprint(i), graph, stop(1, checkpoint.Complete), new(holder)))
		}) {
			t.ok(err)
		}
		for limit, want := range map[int]int{0: 100, 5000: 1000} {
			page, err := t.Peer.List(t.ctx, checkpoint.Query{Limit: limit})
			t.ok(err)
			t.same("threads", len(page.Heads), want)
		}
		t.same("threads in all", len(slices.Compact(slices.Sorted(slices.Values(t.list(checkpoint.Query{}))))), 1001)
	}},
	{"paging neither skips nor repeats a thread that moves on", func(t *trial) {
		a, _, c := t.create("a", step(1)), t.create("b", step(1)), t.create("c", step(1))
		page, err := t.Peer.List(t.ctx, checkpoint.Query{Limit: 1})
		t.ok(err)
		t.append(a, stop(2, checkpoint.Complete))
		t.ok(c.Delete(t.ctx))
		t.same("the rest", t.list(checkpoint.Query{Cursor: page.Next}), []string{"b", "a"})
	}},
	{"List refuses a bad cursor or limit, and finds nothing for odd names", func(t *trial) {
		t.create("a", step(1))
		t.refused("cursor", second(t.Peer.List(t.ctx, checkpoint.Query{Cursor: "' OR 1 --"})))
		t.refused("limit", second(t.Peer.List(t.ctx, checkpoint.Query{Limit: -1})))
		for _, odd := range []string{"\x00", "\xff", "%", "' OR ''='"} {
			t.same("by graph", t.list(checkpoint.Query{Graph: odd}), []string{})
			t.same("by status", t.list(checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Status(odd)}}), []string{})
		}
	}},
	{"index fields hold any text", func(t *trial) {
		long := strings.Repeat("long", 1<<14)
		values := []string{
			"", " ", "a", "A", "a\x00", "a\x00b", "\xff", "\xfe", "\ufffd", `"a"`, `"a\x00"`, `\u0000`, `"`, `\`, "%", "1", "1.0",
			"null", "日本\u2028🙂", "\x7f\n", long, long + "er",
		}
		index := func(value string) map[string]string { return map[string]string{"k": value, "key " + value: "v"} }
		for i, value := range values {
			c := stop(1, checkpoint.Complete)
			c.Index = index(value)
			t.create(fmt.Sprint(i), c)
		}
		t.create("no fields", step(1))
		for i, value := range values {
			if got := t.head(fmt.Sprint(i)).Index; !maps.Equal(got, index(value)) {
				t.Fatalf("%.40q came back as %.40q", value, got)
			}
			for k, v := range index(value) {
				t.same(fmt.Sprintf("List by %.40q", value), t.list(checkpoint.Query{Index: map[string]string{k: v}}), []int{i})
			}
		}
	}},
	{"a nil Index keeps the fields, and any other replaces them", func(t *trial) {
		l := t.create("a", step(1))
		var want map[string]string
		for i, index := range []map[string]string{{"k": "v", "j": "w"}, nil, {"k": "x"}, {"k": "x"}, {}, {"k": "v"}} {
			c := step(int64(i + 2))
			if c.Index = index; index != nil {
				want = index
			}
			t.append(l, c)
			t.same("Index", t.head("a").Index, want)
			t.same("found by k=v", len(t.list(checkpoint.Query{Index: map[string]string{"k": "v"}})) == 1, want["k"] == "v")
		}
	}},
	{"Unindexed hides no thread that lacks the field", func(t *trial) {
		c := step(1)
		c.Index = map[string]string{"other": "k"}
		t.create("a", c)
		t.create("b", step(1))
		t.same("threads", t.list(checkpoint.Query{Unindexed: "k"}), []string{"b", "a"})
	}},
	{"List agrees with Head on random queries", func(t *trial) {
		r := rand.New(rand.NewPCG(1, 2))
		heads := t.populate(r)
		for range 250 {
			t.agrees(randomQuery(r, heads), heads)
		}
	}},
}

// agrees checks that q lists just those of heads, which are in order of creation, that match it.
func (t *trial) agrees(q checkpoint.Query, heads []checkpoint.Head) {
	t.Helper()
	var want []string
	for _, h := range slices.Backward(heads) {
		if matches(&q, &h) {
			want = append(want, h.Thread)
		}
	}
	t.same(fmt.Sprintf("%+v", q), t.list(q), want)
}

var statuses = []checkpoint.Status{
	checkpoint.Running, checkpoint.Complete, checkpoint.Yielded, checkpoint.Interrupted,
	checkpoint.Failed, checkpoint.Cancelled, checkpoint.Abandoned,
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// populate makes threads of every sort, and returns their heads in order of creation.
func (t *trial) populate(r *rand.Rand) []checkpoint.Head {
	heads := make([]checkpoint.Head, 70)
	for i := range heads {
		id, c := fmt.Sprint("t", i), step(1)
		c.Summary.UpdatedAt = at(i / 2 * 3)
		l, err := t.Store.Create(t.ctx, id, pick(r, "a.A", "b.B", "c.C"), c, new(holder))
		t.ok(err)
		for seq := int64(2); seq <= 3; seq++ {
			c.Records = []checkpoint.Record{record(seq)}
			c.Summary.UpdatedAt = c.Summary.UpdatedAt.Add(pick(r, 0, time.Microsecond, time.Second, time.Minute))
			if r.IntN(3) > 0 {
				c.Summary.Status, c.Summary.Questions = pick(r, statuses[:6]...), pick(r, 0, 0, 1, 2)
				c.Index = map[string]string{"tier": pick(r, "gold", "tin"), "shop": pick(r, "1", "2", "3")}
			}
			c.Release = seq == 3 && r.IntN(2) == 0
			t.append(l, c)
		}
		heads[i] = t.head(id)
	}
	return heads
}

func randomQuery(r *rand.Rand, heads []checkpoint.Head) checkpoint.Query {
	moment := func() time.Time {
		if r.IntN(2) == 0 {
			return time.Time{}
		}
		return pick(r, heads...).UpdatedAt.Add(pick(r, -time.Nanosecond, 0, time.Nanosecond, time.Second))
	}
	q := checkpoint.Query{
		Graph: pick(r, "", "", "a.A", "b.B"), Asking: r.IntN(4) == 0, Limit: pick(r, 4, 15, 0),
		UpdatedBefore: moment(), UpdatedAfter: moment(), CreatedBefore: moment(),
		Index: pick(r, nil, nil, map[string]string{"tier": "gold"}, map[string]string{"tier": "tin", "shop": "2"}),
	}
	for range pick(r, 0, 0, 1, 3) {
		q.Statuses = append(q.Statuses, pick(r, statuses...))
	}
	return q
}

func matches(q *checkpoint.Query, h *checkpoint.Head) bool {
	for key, value := range q.Index {
		if h.Index[key] != value {
			return false
		}
	}
	return (q.Graph == "" || h.Graph == q.Graph) &&
		(len(q.Statuses) == 0 || slices.Contains(q.Statuses, h.Status)) &&
		(!q.Asking || h.Questions > 0) &&
		(q.CreatedBefore.IsZero() || h.CreatedAt.Before(q.CreatedBefore)) &&
		(q.UpdatedBefore.IsZero() || h.UpdatedAt.Before(q.UpdatedBefore)) &&
		(q.UpdatedAfter.IsZero() || h.UpdatedAt.After(q.UpdatedAfter))
}
