package schedule_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/faulty"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
)

type (
	state = faulty.State
	cron  = schedule.Cron[state]
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newGraph(store checkpoint.Store, first func(context.Context, *state) error, opts ...runtime.Option) *runtime.Graph[state] {
	return faulty.NewDiamondGraph(&faulty.Diamond{Steps: map[faulty.DiamondNode]func(context.Context, *state) error{faulty.DiamondNodeFirst: first}}, store, opts...)
}

func stateAt(at time.Time) state { return state{Times: []time.Time{at}} }

// job is a schedule with that name.
func job(spec string) cron { return cron{Name: "job", Spec: spec, Initial: stateAt} }

// A world is a store and a server in a synctest bubble, whose clock begins on Saturday, 1 January 2000, at midnight.
type world struct {
	*testing.T
	store checkpoint.Store
	g     *runtime.Graph[state]
	// work, if not nil, is what each run does.
	work func(context.Context, *state) error

	mu  sync.Mutex
	ran []string
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, store: memory.New()}
		w.g = w.graphOn(w.store)
		test(w)
	})
}

func (w *world) graphOn(store checkpoint.Store, opts ...runtime.Option) *runtime.Graph[state] {
	return newGraph(store, func(ctx context.Context, s *state) error {
		w.mu.Lock()
		w.ran = append(w.ran, s.Times[0].UTC().Format("15:04")+"@"+time.Now().UTC().Format("15:04"))
		w.mu.Unlock()
		if w.work == nil {
			return nil
		}
		return w.work(ctx, s)
	}, opts...)
}

// background runs a loop until it is stopped or the test ends.
func (w *world) background(loop func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := loop(ctx); err != nil || ctx.Err() == nil {
			w.Errorf("the loop ended with %v", err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	w.Cleanup(stop)
	synctest.Wait()
	return stop
}

func (w *world) serve() { w.background(func(ctx context.Context) error { return w.g.Serve(ctx) }) }

// run stands for a process that runs the schedule.
func (w *world) run(c cron, opts ...runtime.Option) (stop func()) {
	return w.background(func(ctx context.Context) error { return schedule.Run(ctx, w.store, w.g, c, opts...) })
}

// runOn is run for a process with its own view of the store.
func (w *world) runOn(store checkpoint.Store, c cron) {
	w.background(func(ctx context.Context) error { return schedule.Run(ctx, store, w.graphOn(store), c) })
}

// until lets time pass up to a time of the first day, such as "2h30m".
func (w *world) until(offset string) {
	d, err := time.ParseDuration(offset)
	ok(w, err)
	time.Sleep(time.Until(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Add(d)))
	synctest.Wait()
}

// wantRuns checks all the runs so far, each as its time and, if that is another, when it ran: "01:00 02:00@02:30".
func (w *world) wantRuns(want string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	for _, run := range w.ran {
		got = append(got, strings.TrimSuffix(run, "@"+run[:5]))
	}
	if strings.Join(got, " ") != want {
		w.Errorf("the runs are %q, want %q", strings.Join(got, " "), want)
	}
}

func (w *world) shown() report.Schedule {
	w.Helper()
	found, err := report.Store{Threads: thread.Store{Backend: w.store}}.Schedules(w.Context())
	if err != nil || len(found) != 1 {
		w.Fatalf("the schedules are %+v, %v", found, err)
	}
	return found[0]
}

// wantShown checks what the tools show: the status, and the skips from the oldest on.
func (w *world) wantShown(status report.ScheduleStatus, skips ...string) {
	w.Helper()
	s := w.shown()
	var got []string
	for _, skip := range slices.Backward(s.Skipped) {
		got = append(got, skip.First.Format("15:04")+"-"+skip.Last.Format("15:04")+" "+string(skip.Reason))
	}
	if s.Status != status || !slices.Equal(got, skips) {
		w.Errorf("it is shown as %s with %q, want %s with %q", s.Status, got, status, skips)
	}
}

// threads returns the ids of the graph's threads, oldest first.
func (w *world) threads() (ids []string) {
	page, err := w.store.List(w.Context(), checkpoint.Query{Graph: w.g.Name(), Limit: 1000})
	ok(w, err)
	for _, head := range slices.Backward(page.Heads) {
		ids = append(ids, head.Thread)
	}
	return ids
}

func takes(d time.Duration) func(context.Context, *state) error {
	return func(ctx context.Context, _ *state) error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return ctx.Err()
	}
}
