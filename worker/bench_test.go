package worker_test

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// A stopwatch times an idle worker, from the call that answers to the start of
// the node after the one that asked. The answers go through a store of their
// own, and so reach the worker only by way of the database.
type stopwatch struct {
	*site
	asker  *runtime.Graph[chores.Diary]
	passed chan time.Time
	asked  int
}

func newStopwatch(b *testing.B) *stopwatch {
	s := newSite(b)
	w := &stopwatch{site: s, asker: siteAt(b, s.url).gate(nil), passed: make(chan time.Time, 1)}
	timed := s.newWorker(nil)
	worker.Register(timed, s.errand(nil))
	worker.Register(timed, s.gate(func(context.Context) error {
		w.passed <- time.Now()
		return nil
	}))
	background(b, timed.Run)
	w.median(5) // the worker has now started
	return w
}

// median returns the median of n timings, in milliseconds.
func (w *stopwatch) median(n int) float64 {
	times := make([]time.Duration, n)
	for i := range times {
		w.asked++
		id := fmt.Sprint("timed-", w.asked)
		res, err := w.asker.Run(w.Context(), id, chores.Diary{})
		ok(w, err)
		time.Sleep(30 * time.Millisecond) // for everything to fall idle
		began := time.Now()
		_, err = w.asker.ResumeWithInput(w.Context(), id, res.Questions[0].ID, chores.Word{}, runtime.Detach())
		ok(w, err)
		times[i] = receive(w, w.passed).Sub(began)
	}
	slices.Sort(times)
	return times[n/2].Seconds() * 1000
}

func BenchmarkAnswerToNextNode(b *testing.B) {
	w := newStopwatch(b)
	for b.Loop() {
		b.ReportMetric(w.median(101), "median-ms")
	}
	b.ReportMetric(0, "ns/op")
}

// Half of the waiting threads sleep for a day, and half have asked a question.
func BenchmarkHundredThousandWaiting(b *testing.B) {
	for b.Loop() {
		w := newStopwatch(b)
		b.ReportMetric(w.median(101), "median-ms-with-none")
		before := liveHeap()

		filler := siteAt(b, w.url)
		graphs := []*runtime.Graph[chores.Diary]{filler.gate(nil), filler.errand(nil)}
		each(b, 100_000, func(i int) error {
			_, err := graphs[i%2].Run(b.Context(), fmt.Sprint(i), chores.Diary{Nap: 24 * time.Hour})
			return err
		})
		ok(b, filler.store.Close())
		b.ReportMetric(w.median(101), "median-ms")
		b.ReportMetric((liveHeap()-before)/100_000, "heap-B/thread")
	}
	b.ReportMetric(0, "ns/op")
}

func liveHeap() float64 {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.GC() // the second empties pools
	goruntime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// 64 callers run threads directly, or start them for a worker, whose time includes that.
func BenchmarkStepsAgainstDirectRun(b *testing.B) {
	b.Run("default worker", func(b *testing.B) { stepsAgainstDirectRun(b, nil) })
	b.Run("worker of 64", func(b *testing.B) { stepsAgainstDirectRun(b, map[string]int{worker.DefaultQueue: 64}) })
}

// Rounds alternate, so that a busy machine slows both ways alike.
func stepsAgainstDirectRun(b *testing.B, queues map[string]int) {
	const threads, steps = 1000, 20
	direct, queued := newSite(b), newSite(b)
	ended := make(chan struct{}, threads)
	observe := runtime.WithObserver(func(e runtime.Event) {
		if e.Kind == runtime.EventRunEnd && e.Status == runtime.Complete {
			ended <- struct{}{}
		}
	})
	here := chores.NewCounterGraph(&chores.Counter{}, direct.store, observe)
	there := chores.NewCounterGraph(&chores.Counter{}, queued.store, observe)
	work(queued, there, queues)

	rounds := 0
	round := func(g *runtime.Graph[chores.Tally], opts ...runtime.Option) time.Duration {
		rounds++
		began := time.Now()
		each(b, threads, func(i int) error {
			_, err := g.Run(b.Context(), fmt.Sprint(rounds, "-", i), chores.Tally{Steps: steps}, opts...)
			return err
		})
		for range threads {
			receive(b, ended)
		}
		return time.Since(began)
	}
	round(here)
	round(there, runtime.Detach())
	var directly, byWorker time.Duration
	for b.Loop() {
		directly += round(here)
		byWorker += round(there, runtime.Detach())
	}
	total := float64(b.N * threads * steps)
	b.ReportMetric(total/directly.Seconds(), "direct-steps/s")
	b.ReportMetric(total/byWorker.Seconds(), "worker-steps/s")
	b.ReportMetric(100*directly.Seconds()/byWorker.Seconds(), "%-of-direct")
	b.ReportMetric(0, "ns/op")
}

// With default settings, from killing a worker inside a node to that node's start on another.
func BenchmarkTakeover(b *testing.B) {
	for b.Loop() {
		s := newSite(b)
		kill := child{URL: s.url, Pace: time.Hour}.spawn(b)
		moved := make(chan time.Time, 1)
		g := s.errand(func(context.Context) error {
			moved <- time.Now()
			return nil
		})
		start(b, g, "t", chores.Diary{})
		await(b, g, "t", runtime.Running)
		work(s, g, nil)
		time.Sleep(200 * time.Millisecond)
		kill()
		killed := time.Now()
		b.ReportMetric(receive(b, moved).Sub(killed).Seconds(), "s")
	}
	b.ReportMetric(0, "ns/op")
}
