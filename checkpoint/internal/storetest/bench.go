package storetest

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

var crowd = flag.Int("crowd", 100_000, "how many finished threads BenchmarkCrowd makes")

// Parallel shares the numbers below n among workers.
func Parallel(t testing.TB, workers, n int, do func(i int) error) {
	t.Helper()
	var taken atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
				if err := do(i); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	if wg.Wait(); t.Failed() {
		t.FailNow()
	}
}

// Thread runs a thread of ten steps.
func Thread(ctx context.Context, s checkpoint.Store, id string) error {
	c := Step(1)
	l, err := s.Create(ctx, id, Graph, c, new(Holder))
	for seq := int64(2); seq <= 11 && err == nil; seq++ {
		c.Records[0].Seq, c.Records[0].Snapshot = seq, false
		if seq == 11 {
			c.Summary.Status, c.Release = checkpoint.Complete, true
		}
		err = l.Append(ctx, c)
	}
	return err
}

// Threads times threads of ten steps, with so many at once.
func Threads(b *testing.B, s checkpoint.Store, workers int) {
	b.ReportAllocs()
	b.ResetTimer()
	Parallel(b, workers, b.N, func(i int) error { return Thread(b.Context(), s, strconv.Itoa(i)) })
	b.ReportMetric(float64(10*b.N)/b.Elapsed().Seconds(), "steps/s")
}

// Beside times a thread of ten steps against ten calls of insert, by turns, and reports the ratio of their medians.
func Beside(b *testing.B, s checkpoint.Store, insert func(data []byte) error) {
	var ours, theirs []time.Duration
	for i := 0; b.Loop(); i++ {
		start := time.Now()
		OK(b, Thread(b.Context(), s, strconv.Itoa(i)))
		middle := time.Now()
		for range 10 {
			OK(b, insert(data))
		}
		ours, theirs = append(ours, middle.Sub(start)), append(theirs, time.Since(middle))
	}
	b.ReportMetric(median(ours)/10, "µs/step")
	b.ReportMetric(median(theirs)/10, "µs/insert")
	b.ReportMetric(median(ours)/median(theirs), "ratio")
}

func median(times []time.Duration) (micros float64) {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1e6
}

// Wake times how long a message posted through one store takes to reach a watcher of another.
func Wake(b *testing.B, poster, watcher checkpoint.Store) {
	heard := make(chan time.Time, 1000)
	go watcher.Watch(b.Context(), func() { heard <- time.Now() }) //nolint:errcheck // it ends with the benchmark
	Create(b, poster, "a", Last(1, checkpoint.Yielded))
	stamp := Head(b, poster, "a").Stamp
	var waits []time.Duration
	for i := 0; b.Loop(); i++ {
		time.Sleep(time.Duration(50+i*7%23) * time.Millisecond)
		for len(heard) > 0 {
			<-heard
		}
		start := time.Now()
		OK(b, poster.Post(b.Context(), "a", stamp, strconv.Itoa(i), data))
		waits = append(waits, (<-heard).Sub(start))
	}
	b.ReportMetric(median(waits)/1000, "ms/wake")
}

var dawn = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Crowd times reads among many finished threads, one a second, and a few
// thousand that are waiting or held. The rare ones are the oldest.
func Crowd(b *testing.B, s checkpoint.Store) {
	const waiting, held = 10_000, 3_000
	total := *crowd + waiting + held
	second := func(i int) time.Time { return dawn.Add(time.Duration(i) * time.Second) }
	Parallel(b, 256, total, func(i int) error {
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
		return Err(s.Create(b.Context(), strconv.Itoa(i), graph, c, new(Holder)))
	})

	run := func(name string, want int, call func(context.Context) (int, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if got, err := call(b.Context()); err != nil || got != want {
					b.Fatal(fmt.Sprint("got ", got, ", want ", want), err)
				}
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
