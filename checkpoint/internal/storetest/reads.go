package storetest

import (
	"slices"
	"strconv"
	"testing"

	"github.com/takeln/takeln/checkpoint"
)

// Unindexed checks that s heeds [checkpoint.Query.Unindexed], and does so before it cuts a page.
func Unindexed(t *testing.T, s checkpoint.Store) {
	fields := []string{"k", "K", "k.j", "$.k", `"k"`, `k"`, `\`, "k\x00", "\xff", "日本", "0"}
	var all []string
	for i, field := range fields {
		c := Last(1, checkpoint.Complete)
		c.Index = map[string]string{field: "", "next": fields[(i+1)%len(fields)]}
		Create(t, s, strconv.Itoa(i), c)
		all = append(all, strconv.Itoa(i))
	}
	Create(t, s, "bare", Last(1, checkpoint.Complete))
	expect := func(field string, want ...string) {
		t.Helper()
		page, err := s.List(t.Context(), checkpoint.Query{Unindexed: field, Limit: len(want)})
		OK(t, err)
		var got []string
		for _, head := range slices.Backward(page.Heads) {
			got = append(got, head.Thread)
		}
		if !slices.Equal(got, want) || page.Next != "" {
			t.Errorf("without %q: got %v and the cursor %q, want %v", field, got, page.Next, want)
		}
	}
	expect("next", "bare")
	for i, field := range fields {
		expect(field, slices.Concat(all[:i], all[i+1:], []string{"bare"})...)
	}
}

// ClearIndex checks that an empty Index removes a thread's fields, and the entries that terms counts.
func ClearIndex(t *testing.T, s checkpoint.Store, terms func() int) {
	first, clearing := Step(1), Step(2)
	first.Index, clearing.Index = map[string]string{"k": "v", "j": "w"}, map[string]string{}
	l := Create(t, s, "a", first)
	before := terms()
	OK(t, l.Append(t.Context(), clearing))
	if index, after := Head(t, s, "a").Index, terms(); len(index) > 0 || before != 2 || after != 0 {
		t.Errorf("the index is %v, and its %d terms became %d", index, before, after)
	}
}

// Long makes a thread with a message, and n records of which only the first is a snapshot. It then offers
// each read that must not cost more as a log grows, and returns the thread's lease.
func Long(t testing.TB, s checkpoint.Store, n int64, offer Offer) checkpoint.Lease {
	c := Step(1)
	for seq := int64(2); seq <= n; seq++ {
		c.Records = append(c.Records, Step(seq).Records...)
	}
	l := Create(t, s, "long", c)
	OK(t, s.Post(t.Context(), "long", Head(t, s, "long").Stamp, "key", data))
	offer("Load/head", func(t testing.TB) {
		got, err := s.Load(t.Context(), "long", 0)
		if OK(t, err); got.Head.Seq < n || len(got.Inbox) == 0 || len(got.Records) > 0 {
			t.Fatalf("got a head at %d, %d messages and %d records", got.Head.Seq, len(got.Inbox), len(got.Records))
		}
	})
	for name, from := range map[string]int64{"Read/start": 2, "Read/end": n - 2} {
		offer(name, func(t testing.TB) {
			got, err := s.Read(t.Context(), "long", from, 3)
			if OK(t, err); len(got) != 3 || got[0].Seq != from {
				t.Fatalf("got %+v, want 3 records from %d", got, from)
			}
		})
	}
	return l
}

// LogLength times the calls of a turn on a short log and on a long one.
func LogLength(b *testing.B, open func(*testing.B) checkpoint.Store) {
	for _, n := range []int64{100, 100_000} {
		b.Run(strconv.FormatInt(n, 10), func(b *testing.B) {
			ctx, s := b.Context(), open(b)
			Long(b, s, n, runAsBenchmark(b)).Release(ctx)
			b.Run("Acquire+Append+Post", func(b *testing.B) {
				for seq := Head(b, s, "long").Seq + 1; b.Loop(); seq++ {
					l, err := s.Acquire(ctx, "long", nil)
					OK(b, err)
					c := Last(seq, checkpoint.Yielded)
					c.Taken = checkpoint.Latest
					OK(b, l.Append(ctx, c))
					OK(b, s.Post(ctx, "long", Head(b, s, "long").Stamp, "key", data))
				}
			})
		})
	}
}

func runAsBenchmark(b *testing.B) Offer {
	return func(name string, read func(testing.TB)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read(b)
			}
		})
	}
}
