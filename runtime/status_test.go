package runtime_test

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

// wantListed checks that thread "t" is listed under the status, and under no other.
func wantListed(t *testing.T, g *graph, status runtime.Status) {
	t.Helper()
	for _, s := range []runtime.Status{
		runtime.Running, runtime.Queued, runtime.Retrying, runtime.Abandoned, runtime.Yielded, runtime.Failed, runtime.Complete,
	} {
		page, err := g.List(t.Context(), checkpoint.Query{Statuses: []runtime.Status{s}})
		must(t, err)
		equal(t, fmt.Sprintf("a %s thread is listed as %s", status, s), len(page.Heads) == 1, s == status)
	}
}

func TestWorkThatWasHandedOverIsQueued(t *testing.T) {
	for name, handOver := range map[string]func(*testing.T, *graph, result){
		"a detached answer": func(t *testing.T, g *graph, res result) {
			expect(t, runtime.Queued)(g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, approval{}, runtime.Detach()))
		},
		"a signal":   func(t *testing.T, g *graph, _ result) { must(t, g.Signal(t.Context(), "t", "paid", amount{})) },
		"a due time": func(*testing.T, *graph, result) { time.Sleep(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				f := newFlow("Ask Await Sleep")
				add(f, "Ask", "END", asking("ok"))
				add(f, "Await", "END", awaitingPayment())
				g := add(f, "Sleep", "END", sleeping(time.Hour)).inMemory()
				expect(t, runtime.Queued)(g.Run(t.Context(), "t", oneItem(), runtime.Detach()))
				wantListed(t, g, runtime.Queued)
				res := expect(t, runtime.Yielded)(g.Wake(t.Context(), "t"))
				wantListed(t, g, runtime.Yielded)

				handOver(t, g, res)
				settled(t, g, runtime.Queued)
				wantListed(t, g, runtime.Queued)
				expect(t, runtime.Yielded)(g.Wake(t.Context(), "t"))
				wantListed(t, g, runtime.Yielded)
			})
		})
	}
}

func TestDetachedResumeAndTurnAreQueued(t *testing.T) {
	g, ctx := abc(failing(1, errBoom)).inMemory(), t.Context()
	expect(t, runtime.Failed, errBoom)(g.Run(ctx, "t", state{}))
	expect(t, runtime.Queued)(g.Resume(ctx, "t", runtime.Detach()))
	expect(t, runtime.Complete)(g.Wake(ctx, "t"))
	expect(t, runtime.Queued)(g.Continue(ctx, "t", nil, runtime.Detach()))
	expect(t, runtime.Complete)(g.Wake(ctx, "t"))
}

func TestOnlyADeathOrAnEndedContextAbandons(t *testing.T) {
	bubble(t, "drain", func(t *testing.T) {
		drain := make(chan struct{})
		g := abc(func(context.Context, *state) error { close(drain); return nil }).inMemory()
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.WithDrain(drain)))
		wantListed(t, g, runtime.Queued)
	})
	bubble(t, "context", func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		g := abc(untilCancelled).inMemory()
		expect(t, runtime.Abandoned, context.DeadlineExceeded)(g.Run(ctx, "t", state{}))
		settled(t, g, runtime.Abandoned)
		wantListed(t, g, runtime.Abandoned)
	})
	bubble(t, "death of the holder of a queued thread", func(t *testing.T) {
		store, f := memory.New(), abc(nil)
		expect(t, runtime.Queued)(f.on(store).Run(t.Context(), "t", state{}, runtime.Detach()))
		_, err := f.on(crashingAfter(store, 1)).Wake(t.Context(), "t")
		wantError(t, err, errPowerCut)
		settled(t, f.on(store), runtime.Abandoned)
		wantListed(t, f.on(store), runtime.Abandoned)
	})
}

func TestStoreIsGivenNoStatusThatItDoesNotKnow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := faultyStore{memory.New(), func(c checkpoint.Commit, apply func() error) error {
			if s := c.Summary.Status; s == runtime.Queued || s == runtime.Retrying {
				t.Errorf("it was given %s", s)
			}
			return apply()
		}}
		g := abc(inTurn(asking("ok"), limited(time.Hour))).on(store)
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
		head, err := store.Head(t.Context(), "t")
		must(t, err)
		equal(t, "the store's own status", head.Status, runtime.Abandoned)
		q := expect(t, runtime.Yielded)(g.Wake(t.Context(), "t")).Questions[0]
		expect(t, runtime.Queued)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}, runtime.Detach()))
		serve(t, g)
		settled(t, g, runtime.Retrying)
		time.Sleep(2 * time.Hour)
		settled(t, g, runtime.Complete)
	})
}

// limited returns work that asks once for a pause of d.
func limited(d time.Duration) work { return failing(1, runtime.RetryAfter(errBoom, d)) }

func isHeld(t *testing.T, store checkpoint.Store) bool {
	t.Helper()
	head, err := store.Head(t.Context(), "t")
	must(t, err)
	return head.Held
}

func TestRetryingSaysWhatComesAndWhen(t *testing.T) {
	inEachSavedKind(t, func(t *testing.T, add workKind) {
		var attempts []int
		store, began := memory.New(), time.Now()
		g := add(newFlow("A"), "A", "END", func(ctx context.Context, _ *state) error {
			attempts = append(attempts, runtime.Info(ctx).Attempt())
			return runtime.RetryAfter(fmt.Errorf("busy %d", len(attempts)), time.Hour)
		}).on(store)
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", oneItem(), runtime.Detach()))
		for attempt := 1; attempt <= 2; attempt++ {
			expect(t, runtime.Retrying)(g.Wake(t.Context(), "t"))
			res := expect(t, runtime.Retrying)(g.Wake(t.Context(), "t"))
			wantListed(t, g, runtime.Retrying)
			equal(t, "held", isHeld(t, store), false)
			equal(t, "retries", len(res.Retries), 1)
			retry := res.Retries[0]
			equal(t, "retry", []any{retry.Node[:1], retry.Attempt, retry.At, retry.Message}, []any{"A", attempt, res.WakeAt, fmt.Sprint("busy ", attempt)})
			equal(t, "hours", res.WakeAt.Sub(began).Round(time.Hour), time.Duration(attempt)*time.Hour)

			time.Sleep(time.Until(res.WakeAt))
			settled(t, g, runtime.Queued)
		}
		res, err := g.Wake(t.Context(), "t")
		wantText(t, err, "3 attempts", "busy 3")
		equal(t, "status, retries and attempts", []any{res.Status, len(res.Retries), attempts}, []any{runtime.Failed, 0, []int{0, 1, 2}})
	})
}

func TestServerKeepsTheLeaseOnlyForAShortPause(t *testing.T) {
	for name, c := range map[string]struct {
		add   workKind
		pause time.Duration
		held  bool
	}{
		"a node's short pause":     {(*flow).node, 800 * time.Millisecond, true},
		"a node's long pause":      {(*flow).node, 2 * time.Second, false},
		"an item's long pause":     {asItem, 2 * time.Second, false},
		"a child's long pause":     {asChild, time.Hour, true},
		"a branch's long pause":    {asBranch, 2 * time.Second, false},
		"a step's short pause":     {asStep, 50 * time.Second, true},
		"a step's long pause":      {asStep, time.Hour, false},
		"a subgraph's short pause": {asSubgraph, 50 * time.Second, true},
		"a subgraph's long pause":  {asSubgraph, time.Hour, false},
	} {
		bubble(t, name, func(t *testing.T) {
			var runs tally
			store := memory.New()
			g := c.add(newFlow("A"), "A", "END", runs.of(limited(c.pause))).on(store)
			expect(t, runtime.Queued)(g.Run(t.Context(), "t", oneItem(), runtime.Detach()))
			serve(t, g)
			time.Sleep(c.pause - time.Millisecond)
			equal(t, "held, and runs", []any{isHeld(t, store), runs.count()}, []any{c.held, 1})
			time.Sleep(c.pause)
			settled(t, g, runtime.Complete)
		})
	}
}

func TestDirectCallWaitsOutAPause(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		store, status := memory.New(), runtime.Retrying
		if kind := path.Base(t.Name()); kind == "child" || kind == "step" || kind == "subgraph" {
			status = runtime.Running // the caller's attempt has not ended
		}
		g := add(newFlow("A"), "A", "END", limited(time.Hour)).on(store)
		var watcher sync.WaitGroup
		defer watcher.Wait()
		watcher.Go(func() {
			time.Sleep(time.Minute)
			res, err := g.Get(t.Context(), "t")
			if err != nil || res.Status != status || len(res.Retries) != 1 || !isHeld(t, store) {
				t.Errorf("meanwhile it is %s, with %+v (%v)", res.Status, res.Retries, err)
			}
		})
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", oneItem()))
	})
}

func TestDirectCallTakesOverAPause(t *testing.T) {
	for name, call := range map[string]func(context.Context, *graph) (result, error){
		"Run":    func(ctx context.Context, g *graph) (result, error) { return g.Run(ctx, "t", state{}) },
		"Resume": func(ctx context.Context, g *graph) (result, error) { return g.Resume(ctx, "t") },
	} {
		bubble(t, name, func(t *testing.T) {
			g := abc(limited(time.Hour)).inMemory()
			expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
			due := expect(t, runtime.Retrying)(g.Wake(t.Context(), "t")).WakeAt
			expect(t, runtime.Complete)(call(t.Context(), g))
			equal(t, "how long after the pause it ended", time.Since(due).Round(time.Second), 0)
		})
	}
}

func TestPausingThreadsHoldNoPlace(t *testing.T) {
	inEachSavedKind(t, func(t *testing.T, add workKind) {
		g := add(newFlow("A"), "A", "END", func(ctx context.Context, _ *state) error {
			if runtime.Info(ctx).ThreadID() == "t" {
				return nil
			}
			return runtime.RetryAfter(errBoom, time.Hour)
		}).inMemory()
		serve(t, g)
		for i := range 64 {
			_, err := g.Run(t.Context(), fmt.Sprint("limited ", i), oneItem(), runtime.Detach())
			must(t, err)
		}
		time.Sleep(time.Second)
		_, err := g.Run(t.Context(), "t", oneItem(), runtime.Detach())
		must(t, err)
		time.Sleep(time.Minute + time.Second)
		settled(t, g, runtime.Complete)
	})
}

func TestRetryingThreadCanBeActedOnAtOnce(t *testing.T) {
	start := func(t *testing.T) (*graph, result) {
		g := newFlow("Fetch Ask").node("Ask", "END", asking("ok")).node("Fetch", "END", func(_ context.Context, s *state) error {
			if s.Text == "" {
				return runtime.RetryAfter(errBoom, time.Hour)
			}
			return nil
		}).inMemory()
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
		serve(t, g)
		return g, settled(t, g, runtime.Retrying)
	}
	bubble(t, "Update and answer", func(t *testing.T) {
		g, res := start(t)
		began := time.Now()
		_, err := g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, approval{}, runtime.Detach())
		must(t, err)
		equal(t, "next", settled(t, g, runtime.Retrying).Next, names("Fetch"))
		edited(t, g, func(s *state) { s.Text = "cached" })
		equal(t, "time taken", time.Since(began), 0)
		equal(t, "the pause", settled(t, g, runtime.Retrying).WakeAt, res.WakeAt)
		time.Sleep(2 * time.Hour)
		settled(t, g, runtime.Complete)
	})
	bubble(t, "Cancel", func(t *testing.T) {
		g, _ := start(t)
		must(t, g.Cancel(t.Context(), "t"))
		time.Sleep(2 * time.Hour)
		res := settled(t, g, runtime.Cancelled)
		equal(t, "retries, and whether it wakes", []any{len(res.Retries), res.WakeAt.IsZero()}, []any{0, true})
	})
}

func TestThreadWhoseSiblingRunsIsNotRetrying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlow("Fetch Slow").node("Fetch", "END", limited(time.Hour)).node("Slow", "END", after(time.Minute, nil))
		g := f.inMemory()
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
		serve(t, g)
		equal(t, "retries", len(settled(t, g, runtime.Running).Retries), 1)
		time.Sleep(2 * time.Minute)
		settled(t, g, runtime.Retrying)
		time.Sleep(time.Hour)
		settled(t, g, runtime.Complete)
		f.wantCalls(t, calls{"Fetch": 2, "Slow": 1})
	})
}

func TestPausingItemKeepsItsPlaceUnderTheLimitOnly(t *testing.T) {
	storm := func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
		if runtime.Info(ctx).Attempt() == 0 {
			return "", runtime.RetryAfter(errBoom, time.Hour)
		}
		return it.ID, nil
	}
	run := func(t *testing.T, limit int, opts ...runtime.Option) (*flow, *graph) {
		f := newFlow("Each").each("Each", "END", false, limit, storm)
		g := f.inMemory(opts...)
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{Items: itemsNamed("a b c d")}, runtime.Detach()))
		serve(t, g)
		time.Sleep(time.Minute)
		return f, g
	}
	bubble(t, "limit", func(t *testing.T) {
		f, g := run(t, 2)
		equal(t, "retries", len(settled(t, g, runtime.Retrying).Retries), 2)
		f.wantCalls(t, calls{"a": 1, "b": 1})
		time.Sleep(3 * time.Hour)
		equal(t, "results", settled(t, g, runtime.Complete).State.Results, names("a b c d"))
	})
	bubble(t, "MaxConcurrentNodes", func(t *testing.T) {
		_, g := run(t, 0, runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 2}))
		equal(t, "retries", len(settled(t, g, runtime.Retrying).Retries), 4)
	})
}

// A logText is a log that several goroutines may write to.
type logText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// defaultLog collects what is logged to slog.Default until the test ends.
func defaultLog(t *testing.T) *logText {
	log, earlier := new(logText), slog.Default()
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
	t.Cleanup(func() { slog.SetDefault(earlier) })
	return log
}

func TestServeLogsAFailureUnlessItHasALogOfItsOwn(t *testing.T) {
	for name, c := range map[string]struct {
		opt  runtime.Option
		want int
	}{"alone": {runtime.Options(), 1}, "observed": {new(eventLog).option(), 1}, "with a log": {new(logText).option(), 0}} {
		bubble(t, name, func(t *testing.T) {
			log, g := defaultLog(t), abc(returning(errBoom)).inMemory()
			expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
			serve(t, g, c.opt)
			settled(t, g, runtime.Failed)
			equal(t, "failures in the log", strings.Count(log.String(), "boom"), c.want)
		})
	}
}

// A vanishingStore deletes each thread just after it has been found due.
type vanishingStore struct {
	*memory.Store
	remove func(thread string)
}

func (s vanishingStore) Due(ctx context.Context, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	agenda, err := s.Store.Due(ctx, graphs, now, limit)
	for _, head := range agenda.Due {
		s.remove(head.Thread)
	}
	return agenda, err
}

func TestServeTakesADeletedThreadForNoFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events eventLog
		var once sync.Once
		store, f := memory.New(), abc(nil)
		g := f.on(store)
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
		serve(t, f.on(vanishingStore{store, func(thread string) {
			once.Do(func() { must(t, g.Delete(t.Context(), thread)) })
		}}), events.option())
		synctest.Wait()
		equal(t, "complaints", len(events.of(runtime.EventUnserved)), 0)

		_, err := g.Run(t.Context(), "t", state{N: 1}, runtime.Detach())
		must(t, err)
		time.Sleep(100 * time.Millisecond)
		settled(t, g, runtime.Complete)
	})
}
