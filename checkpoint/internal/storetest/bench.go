package storetest

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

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
