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

// dawn is far off, so that no WakeAt after it passes by the clock.
var dawn = time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)

// An Offer is given a read that checks its own result, to time it or to look at its plan.
type Offer func(name string, read func(testing.TB))

// Crowd times the reads of [Fill], and one that must visit every thread.
func Crowd(b *testing.B, s checkpoint.Store) {
	Fill(b, s, *crowd, 10_000, 3_000, runAsBenchmark(b))
	runAsBenchmark(b)("List/unindexed", func(t testing.TB) {
		page, err := s.List(t.Context(), checkpoint.Query{Graph: Graph, Unindexed: "tenant"})
		if OK(t, err); len(page.Heads) > 0 {
			t.Fatalf("%d threads lack the field", len(page.Heads))
		}
	})
}

// Fill makes many threads, one a second, of which the rare sorts are the oldest.
// It then offers each read that must stay quick among them.
func Fill(t testing.TB, s checkpoint.Store, finished, waiting, held int, offer Offer) {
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
		case i < 22:
			c.Summary.Status = checkpoint.Queued
		case i < 24:
			c.Summary.Status, c.Summary.WakeAt = checkpoint.Yielded, time.Unix(1, 0)
		case i < 26:
			c.Summary.Status, c.Summary.WakeAt = checkpoint.Retrying, second(2*total)
		case i < waiting:
			c.Summary.Status, c.Summary.WakeAt = checkpoint.Yielded, second(2*total+i)
		case i < waiting+held:
			c.Summary.Status, c.Release = checkpoint.Running, false
		}
		return Err(s.Create(t.Context(), strconv.Itoa(i), graph, c, new(Holder)))
	})

	for _, thread := range []string{"26", strconv.Itoa(waiting + held)} { // one yielded, and one complete
		OK(t, s.Post(t.Context(), thread, Head(t, s, thread).Stamp, "key", nil))
	}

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
	for name, c := range map[string]struct{ now, want int }{"Due": {total, 11}, "Due/backlog": {4 * total, 16}} {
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
		{"queued", 6, checkpoint.Query{Statuses: only(checkpoint.Queued)}},
		{"queued+failed", 11, checkpoint.Query{Graph: Graph, Statuses: []checkpoint.Status{checkpoint.Queued, checkpoint.Failed}}},
		{"retrying", 2, checkpoint.Query{Statuses: only(checkpoint.Retrying)}},
		{"yielded", min(100, waiting-22), checkpoint.Query{Statuses: only(checkpoint.Yielded)}},
		{"asking", 5, checkpoint.Query{Asking: true, Graph: Graph}},
		{"old", 50, checkpoint.Query{UpdatedBefore: second(50)}},
		{"recent", 50, checkpoint.Query{UpdatedAfter: second(total - 51)}},
		{"common-field", 100, checkpoint.Query{Index: big}},
		{"common-field+complete", 100, checkpoint.Query{Index: big, Statuses: only(checkpoint.Complete)}},
		{"common-field+failed", 5, checkpoint.Query{Index: big, Statuses: only(checkpoint.Failed)}},
		{"common-field+queued", 6, checkpoint.Query{Index: big, Statuses: only(checkpoint.Queued)}},
		{"two-fields", 1, checkpoint.Query{Index: map[string]string{"tenant": "big", "order": "7"}}},
	} {
		run("List/"+c.name, c.want, func(ctx context.Context) (int, error) {
			page, err := s.List(ctx, c.Query)
			return len(page.Heads), err
		})
	}
}
