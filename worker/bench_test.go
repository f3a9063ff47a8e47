package worker_test

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/internal/tests/pgtest"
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

// Sixteen clients each insert a row in a transaction whose commit takes 20 ms, and also start a thread in it or do not.
// Rounds alternate, and a worker runs the threads meanwhile.
func BenchmarkInTxAgainstPlain(b *testing.B) {
	const clients, perClient = 16, 50
	url := pgtest.URL(b)
	ok(b, pgtest.Exec(url, `CREATE TABLE orders (id text PRIMARY KEY); DO $$ BEGIN
		EXECUTE format('ALTER DATABASE %I SET commit_delay = 20000', current_database());
		EXECUTE format('ALTER DATABASE %I SET commit_siblings = 0', current_database()); END $$`))
	app, far := siteAt(b, fmt.Sprint(url, "&pool_max_conns=", clients)), siteAt(b, url)
	var committed sync.Map
	waits := make(chan time.Duration, clients*perClient)
	work(far, far.counter(func(ctx context.Context) error {
		at, _ := committed.LoadAndDelete(threadOf(ctx))
		waits <- time.Since(at.(time.Time))
		return nil
	}), nil)
	g := app.counter(nil)

	round := func(inTx bool) time.Duration {
		began := time.Now()
		var all errgroup.Group
		all.SetLimit(clients)
		for range clients * perClient {
			all.Go(func() error {
				return pgx.BeginFunc(b.Context(), app.pool, func(tx pgx.Tx) error {
					id := pgtest.Name()
					_, err := tx.Exec(b.Context(), `INSERT INTO orders VALUES ($1)`, id)
					if err == nil && inTx {
						_, err = g.Run(b.Context(), id, chores.Tally{Steps: 1}, worker.InTx(tx))
						committed.Store(id, time.Now())
					}
					return err
				})
			})
		}
		ok(b, all.Wait())
		return time.Since(began)
	}
	var starts []time.Duration
	withThreads := func() time.Duration {
		took := round(true)
		for range clients * perClient {
			starts = append(starts, receive(b, waits))
		}
		app.awaitCount("takeln_threads WHERE status <> 'complete'", 0)
		return took
	}
	withThreads() // the worker has now started
	starts = nil
	var plain, inTx time.Duration
	for b.Loop() {
		plain += round(false)
		inTx += withThreads()
	}
	slices.Sort(starts)
	b.ReportMetric(float64(len(starts))/plain.Seconds(), "plain-tx/s")
	b.ReportMetric(float64(len(starts))/inTx.Seconds(), "InTx-tx/s")
	b.ReportMetric(100*plain.Seconds()/inTx.Seconds(), "%-of-plain")
	b.ReportMetric(starts[len(starts)/2].Seconds()*1000, "median-ms-to-start")
	b.ReportMetric(starts[len(starts)-1].Seconds()*1000, "most-ms-to-start")
	b.ReportMetric(0, "ns/op")
}
