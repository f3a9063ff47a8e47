package runtime_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/runtime"
)

// A turnstile is a graph whose threads each tell of their start, and then wait to be let go.
type turnstile struct {
	*graph
	t       *testing.T
	started chan string
	finish  chan struct{}
}

// newTurnstile has threads do first, if it is not nil, before they count as started.
func newTurnstile(t *testing.T, store checkpoint.Store, first work) *turnstile {
	ts := &turnstile{t: t, started: make(chan string), finish: make(chan struct{})}
	ts.graph = newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
		if first != nil {
			if err := first(ctx, s); err != nil {
				return err
			}
		}
		select {
		case ts.started <- runtime.Info(ctx).ThreadID():
		case <-ctx.Done():
		}
		select {
		case <-ts.finish:
		case <-ctx.Done():
		}
		return ctx.Err()
	}).on(store)
	return ts
}

// add makes n threads of a tenant, which are named tenant/0 and so on.
func (ts *turnstile) add(tenant string, n int, opts ...runtime.Option) {
	ts.t.Helper()
	for i := range n {
		_, err := ts.Run(ts.t.Context(), fmt.Sprint(tenant, "/", i), state{}, append(opts, runtime.WithTenant(tenant))...)
		must(ts.t, err)
	}
}

func (ts *turnstile) awaitStart() string {
	ts.t.Helper()
	select {
	case thread := <-ts.started:
		return thread
	case <-time.After(time.Minute):
		ts.t.Fatal("no thread started")
		return ""
	}
}

// pass lets n threads go, one at a time, and returns those that start in their places.
func (ts *turnstile) pass(n int) (started []string) {
	ts.t.Helper()
	for range n {
		ts.finish <- struct{}{}
		started = append(started, ts.awaitStart())
	}
	return started
}

func wantStarts(t *testing.T, got []string, want string) {
	t.Helper()
	if !slices.Equal(got, names(want)) {
		t.Fatalf("started %v, want %s", got, want)
	}
}

// withPriority is worker.WithPriority, without linking River.
func withPriority(n int) runtime.Option { return func(s *engine.Settings) { s.Share.Priority = n } }

// onEachClock is onEachStore with the memory store under synctest.
func onEachClock(t *testing.T, test func(*testing.T, checkpoint.Store)) {
	t.Run("memory", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, memory.New()) }) })
	t.Run("sqlite", func(t *testing.T) { test(t, openSQLite(t, filepath.Join(t.TempDir(), "threads.db"))) })
}

func TestServeGivesANewTenantTheNextPlace(t *testing.T) {
	onEachClock(t, func(t *testing.T, store checkpoint.Store) {
		ts := newTurnstile(t, store, nil)
		ts.add("big", 20, runtime.Detach())
		serve(t, ts.graph, runtime.WithMaxThreads(1))
		wantStarts(t, []string{ts.awaitStart()}, "big/0")
		ts.add("small", 2, runtime.Detach())
		wantStarts(t, ts.pass(5), "small/0 big/1 small/1 big/2 big/3")
		ts.add("", 2, runtime.Detach())
		wantStarts(t, ts.pass(4), "/0 big/4 /1 big/5")
	})
}

func TestServeGoesRoundManyTenants(t *testing.T) {
	onEachClock(t, func(t *testing.T, store checkpoint.Store) {
		const tenants = 12
		ts := newTurnstile(t, store, nil)
		for i := range tenants {
			ts.add(fmt.Sprint(i), 3, runtime.Detach())
		}
		serve(t, ts.graph, runtime.WithMaxThreads(3))
		started := append([]string{ts.awaitStart(), ts.awaitStart(), ts.awaitStart()}, ts.pass(3*tenants-3)...)
		for i, thread := range started {
			if !strings.HasSuffix(thread, fmt.Sprint("/", i/tenants)) {
				t.Fatalf("%s is out of turn in %v", thread, started)
			}
		}
	})
}

func TestServeHeedsPriorities(t *testing.T) {
	onEachClock(t, func(t *testing.T, store checkpoint.Store) {
		ts := newTurnstile(t, store, nil)
		ts.add("idle", 2, runtime.Detach(), withPriority(4))
		ts.add("usual", 3, runtime.Detach())
		serve(t, ts.graph, runtime.WithMaxThreads(1))
		wantStarts(t, []string{ts.awaitStart()}, "usual/0")
		ts.add("", 2, runtime.Detach(), withPriority(1))
		wantStarts(t, ts.pass(6), "/0 /1 usual/1 usual/2 idle/0 idle/1")
	})
}

func TestServeTakesSleepersAndSignalledThreadsInTurn(t *testing.T) {
	const nap = 50 * time.Millisecond
	onEachClock(t, func(t *testing.T, store checkpoint.Store) {
		ts := newTurnstile(t, store, func(ctx context.Context, s *state) error {
			if runtime.Info(ctx).ThreadID() == "signalled/0" {
				return awaitingPayment()(ctx, s)
			}
			return sleeping(nap)(ctx, s)
		})
		ts.add("big", 20)
		ts.add("signalled", 1)
		time.Sleep(nap)
		serve(t, ts.graph, runtime.WithMaxThreads(1))
		wantStarts(t, []string{ts.awaitStart()}, "big/0")
		ts.add("sleeper", 1)
		time.Sleep(nap)
		wantStarts(t, ts.pass(2), "sleeper/0 big/1")
		must(t, ts.Signal(t.Context(), "signalled/0", "paid", amount{Cents: 1}))
		wantStarts(t, ts.pass(2), "signalled/0 big/2")
	})
}

func TestThreadsThatCannotRunHereDoNotBlockTheirTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		sealed := newFlow("A").node("A", "END", nil).on(store, runtime.WithKeys(make([]byte, 32)))
		for i := range 5 {
			_, err := sealed.Run(t.Context(), fmt.Sprint("sealed/", i), state{}, runtime.Detach(), runtime.WithTenant("a"))
			must(t, err)
		}
		ts := newTurnstile(t, store, nil)
		ts.add("a", 1, runtime.Detach())
		ts.add("b", 50, runtime.Detach())
		var refusals atomic.Int64
		serve(t, ts.graph, runtime.WithMaxThreads(1), runtime.WithObserver(func(e runtime.Event) {
			if e.Kind == runtime.EventUnserved {
				refusals.Add(1)
			}
		}))
		// Each refusal uses up one of the tenant's turns.
		if started := append([]string{ts.awaitStart()}, ts.pass(6)...); !slices.Contains(started, "a/0") || refusals.Load() != 5 {
			t.Fatalf("started %v, after %d refusals", started, refusals.Load())
		}
	})
}

func TestListByTenant(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		ts := newTurnstile(t, store, nil)
		ts.add("a", 2, runtime.Detach())
		ts.add("b", 1, runtime.Detach())
		page, err := ts.List(t.Context(), checkpoint.Query{Tenant: "a"})
		must(t, err)
		if len(page.Heads) != 2 || page.Heads[0].Thread != "a/1" || page.Heads[0].Tenant != "a" {
			t.Fatalf("got %+v", page.Heads)
		}

		_, err = newTurnstile(t, struct{ checkpoint.Store }{store}, nil).List(t.Context(), checkpoint.Query{Tenant: "a"})
		wantError(t, err, runtime.ErrInvalidInput)
		wantText(t, err, "checkpoint.Sharer")
	})
}

func (s vanishingStore) DueInTurn(ctx context.Context, r checkpoint.Round) (checkpoint.Agenda, string, error) {
	agenda, err := s.Due(ctx, r.Graphs, r.Now, r.Limit)
	return agenda, "", err
}
