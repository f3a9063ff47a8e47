package storetest

import (
	"context"
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

var crowd = flag.Int("crowd", 100_000, "how many finished threads BenchmarkCrowd makes")

var dawn = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Crowd times the reads of [Fill].
func Crowd(b *testing.B, s checkpoint.Store) {
	Fill(b, s, *crowd, 10_000, 3_000, func(name string, read func(testing.TB)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read(b)
			}
		})
	})
}

// Fill makes many threads, one a second, of which the rare sorts are the oldest.
// It then offers each read that must stay quick among them.
func Fill(t testing.TB, s checkpoint.Store, finished, waiting, held int, offer func(name string, read func(testing.TB))) {
	total := finished + waiting + held
	second := func(i int) time.Time { return dawn.Add(time.Duration(i) * time.Second) }
	Parallel(t, 256, total, func(i int) error {
		graph, c := Graph, Last(1, checkpoint.Complete)
		c.Summary.UpdatedAt = second(i)
		c.Index = map[string]string{"tenant": "big", "order": strconv.Itoa(i)}
		switch {
		case i < 5:
			graph = "rare.Graph"
		case i < 10:
			c.Summary.Status = checkpoint.Failed
		case i < 15:
			c.Summary.Status = checkpoint.Running
		case i < 20:
			c.Summary.Status, c.Summary.Questions = checkpoint.Yielded, 1
		case i < waiting:
			c.Summary.Status, c.Summary.WakeAt = checkpoint.Yielded, second(2*total+i)
		case i < waiting+held:
			c.Summary.Status, c.Release = checkpoint.Running, false
		}
		return Err(s.Create(t.Context(), strconv.Itoa(i), graph, c, new(Holder)))
	})

	run := func(name string, want int, call func(context.Context) (int, error)) {
		offer(name, func(t testing.TB) {
			if got, err := call(t.Context()); err != nil || got != want {
				t.Fatalf("%s: got %d and the error %v, want %d", name, got, err, want)
			}
		})
	}
	run("Head", 1, func(ctx context.Context) (int, error) {
		h, err := s.Head(ctx, "777")
		return int(h.Seq), err
	})
	run("Load", 1, func(ctx context.Context) (int, error) {
		t, err := s.Load(ctx, "777", checkpoint.Latest)
		return len(t.Records), err
	})
	for name, c := range map[string]struct{ now, want int }{"Due": {total, 5}, "Due/backlog": {4 * total, 16}} {
		run(name, c.want, func(ctx context.Context) (int, error) {
			agenda, err := s.Due(ctx, []string{Graph, "rare.Graph"}, second(c.now), 16)
			return len(agenda.Due), err
		})
	}
	only := func(s checkpoint.Status) []checkpoint.Status { return []checkpoint.Status{s} }
	big := map[string]string{"tenant": "big"}
	for _, c := range []struct {
		name string
		want int
		checkpoint.Query
	}{
		{"all", 100, checkpoint.Query{}},
		{"graph", 5, checkpoint.Query{Graph: "rare.Graph"}},
		{"failed", 5, checkpoint.Query{Statuses: only(checkpoint.Failed)}},
		{"abandoned", 5, checkpoint.Query{Statuses: only(checkpoint.Abandoned)}},
		{"asking", 5, checkpoint.Query{Asking: true, Graph: Graph}},
		{"old", 50, checkpoint.Query{UpdatedBefore: second(50)}},
		{"recent", 50, checkpoint.Query{UpdatedAfter: second(total - 51)}},
		{"common-field", 100, checkpoint.Query{Index: big}},
		{"common-field+complete", 100, checkpoint.Query{Index: big, Statuses: only(checkpoint.Complete)}},
		{"common-field+failed", 5, checkpoint.Query{Index: big, Statuses: only(checkpoint.Failed)}},
		{"two-fields", 1, checkpoint.Query{Index: map[string]string{"tenant": "big", "order": "7"}}},
	} {
		run("List/"+c.name, c.want, func(ctx context.Context) (int, error) {
			page, err := s.List(ctx, c.Query)
			return len(page.Heads), err
		})
	}
}
