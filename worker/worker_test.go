package worker_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph/before"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph/migrated"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// runErrand takes a thread through every kind of wait, and runs no node itself.
func runErrand(s *site, thread string) {
	g := s.errand(func(context.Context) error { return errors.New("a node ran outside the workers") })
	start(s, g, thread, chores.Diary{Nap: 20 * time.Millisecond})
	for _, text := range []string{"one", "over"} {
		ok(s, g.Signal(s.Context(), thread, "word", chores.Word{Text: text}))
	}
	var res runtime.Result[chores.Diary]
	eventually(s, "it asks", func() bool {
		res = await(s, g, thread, runtime.Yielded)
		return len(res.Questions) > 0
	})
	_, err := g.ResumeWithInput(s.Context(), thread, res.Questions[0].ID, chores.Word{Text: "yes"}, runtime.Detach())
	ok(s, err)
	got := await(s, g, thread, runtime.Complete).State.Entries
	if want := []string{"slept", "one", "over", "yes", "expired"}; !slices.Equal(got, want) {
		s.Errorf("got %q, want %q", got, want)
	}
}

func TestWorkersStartTogether(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, first *site, _ string) {
		var sites []*site
		for range 6 { // more than PgBouncer has connections
			sites = append(sites, siteAt(t, first.url))
		}
		for _, s := range sites {
			work(s, s.errand(nil), nil)
		}
		runErrand(first, "t")
	})
}

type greeting struct{}

func (greeting) Kind() string { return "greeting" }

func TestOwnRiverClient(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	driver := riverpgxv5.New(s.pool)
	greeted := make(chan struct{})
	config := greeter(func() error {
		close(greeted)
		return nil
	})
	w := s.newWorker(nil)
	worker.Register(w, s.errand(nil))
	ok(t, w.AddTo(config))
	client, err := river.NewClient(driver, config)
	ok(t, err)

	early := s.newWorker(nil)
	worker.Register(early, s.errand(nil))
	ok(t, early.AddTo(&river.Config{}))
	if err := early.RunWith(t.Context(), client); err == nil || !strings.Contains(err.Error(), "river_job") {
		t.Errorf("without River's tables: %v", err)
	}

	migrator, err := rivermigrate.New(driver, nil)
	ok(t, err)
	_, err = migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	ok(t, err)
	ok(t, client.Start(context.Background()))
	t.Cleanup(func() { ok(t, client.Stop(context.Background())) })
	background(t, func(ctx context.Context) error { return w.RunWith(ctx, client) })

	runErrand(s, "t")
	_, err = client.Insert(t.Context(), greeting{}, nil)
	ok(t, err)
	receive(t, greeted)
}

func TestOneJobRunsManySteps(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g := s.counter(nil)
	work(s, g, nil)
	start(t, g, "t", chores.Tally{Steps: 50})
	await(t, g, "t", runtime.Complete)
	if n := s.count("river_job"); n > 2 { // a job that is slow to start gets a second
		t.Errorf("it took %d jobs", n)
	}
}

func TestFailedThreadIsNotRetried(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var visits atomic.Int32
	g := s.counter(func(context.Context) error {
		if visits.Add(1) == 1 {
			return errors.New("out of stock")
		}
		return nil
	})
	work(s, g, nil)
	start(t, g, "t", chores.Tally{})
	await(t, g, "t", runtime.Failed)
	s.awaitCount("river_job WHERE state <> 'completed'", 0)
	if visits.Load() != 1 {
		t.Errorf("the node ran %d times", visits.Load())
	}
	_, err := g.Resume(t.Context(), "t", runtime.Detach())
	ok(t, err)
	await(t, g, "t", runtime.Complete)
}

func TestShutdownDrainsAndHandsOver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	inside, leave := make(chan struct{}), make(chan struct{})
	var visits atomic.Int32
	stop := work(s, s.counter(func(ctx context.Context) error {
		if visits.Add(1) == 1 {
			close(inside)
			<-leave
		}
		time.Sleep(time.Millisecond)
		return ctx.Err()
	}), nil)
	g := s.counter(func(context.Context) error {
		visits.Add(1)
		return nil
	})
	const steps = 500
	start(t, g, "t", chores.Tally{Steps: steps})
	receive(t, inside)

	stopped := make(chan struct{})
	go func() {
		stop()
		close(stopped)
	}()
	select {
	case <-stopped:
		t.Error("Run returned while a node ran")
	case <-time.After(200 * time.Millisecond):
	}
	close(leave)
	receive(t, stopped)
	if res, err := g.Get(t.Context(), "t"); err != nil || res.Status != runtime.Queued || res.State.Done != int(visits.Load()) {
		t.Fatalf("after %d visits: %+v, %v", visits.Load(), res, err)
	}
	work(s, g, nil)
	if await(t, g, "t", runtime.Complete); visits.Load() != steps {
		t.Errorf("%d visits for %d steps", visits.Load(), steps)
	}
}

func TestUnknownGraphWaitsForItsWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	gate, counter := s.gate(nil), s.counter(nil)
	work(s, gate, map[string]int{"elsewhere": 1}) // it queues the thread, and cannot fetch it
	work(s, counter, nil)
	start(t, gate, "g", chores.Diary{})
	s.awaitCount("river_job", 1)
	start(t, counter, "c", chores.Tally{})
	await(t, counter, "c", runtime.Complete)
	if s.count("river_job WHERE args->>'thread' = 'g' AND attempt = 0") != 1 {
		t.Error("the job was fetched by a worker without its graph")
	}
	work(s, gate, nil)
	await(t, gate, "g", runtime.Yielded)
}

func TestNewerThreadWaitsForNewerCode(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	pass := func(context.Context) error { return nil }
	var refusals atomic.Int32
	older := before.NewShopGraph(&before.Shop{Visit: pass}, s.store, runtime.WithObserver(func(e runtime.Event) {
		if e.Kind == runtime.EventUnserved {
			refusals.Add(1)
		}
	}))
	newer := migrated.NewShopGraph(&migrated.Shop{Visit: pass}, s.store)
	began := time.Now()
	work(s, older, nil)
	start(t, newer, "t", migrated.Order{})
	eventually(t, "it is refused twice", func() bool { return refusals.Load() >= 2 })
	if jobs, took := s.count("river_job"), time.Since(began); took < time.Second || jobs > 2+int(took.Seconds()) {
		t.Errorf("%d refusals and %d jobs in %v", refusals.Load(), jobs, took)
	}
	work(s, newer, nil)
	await(t, newer, "t", runtime.Complete)
}

func TestBadSetUp(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	with := func(queues map[string]int, graphs ...*runtime.Graph[chores.Tally]) *worker.Worker {
		w := s.newWorker(queues)
		for _, g := range graphs {
			worker.Register(w, g)
		}
		return w
	}
	g := s.counter(nil)
	used := with(nil, g)
	ok(t, used.AddTo(&river.Config{}))
	for want, w := range map[string]*worker.Worker{
		"the store is nil":          worker.New(nil, worker.Config{}),
		"no graph is registered":    with(nil),
		"a graph is nil":            with(nil, nil),
		"registered twice":          with(nil, g, g),
		"not on the worker's store": with(nil, chores.NewCounterGraph(&chores.Counter{}, memory.New())),
		"WithKeys":                  with(nil, chores.NewCounterGraph(&chores.Counter{}, s.store, runtime.WithKeys([]byte("short")))),
		`queue "Mail"`:              with(map[string]int{"Mail": 1}, g),
		"cannot run 0 threads":      with(map[string]int{"mail": 0}, g),
		"called before":             used,
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		if err := w.Run(ctx); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		cancel()
	}
}

func TestOnlyThisPackageLinksRiver(t *testing.T) {
	t.Parallel()
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../runtime/...", "../checkpoint/...").Output()
	ok(t, err)
	if strings.Contains(string(linked), "riverqueue") || !strings.Contains(string(linked), "pgx") {
		t.Errorf("the runtime and the stores link:\n%s", linked)
	}
}
