package worker_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// A turnstile has threads each tell of their start, and then wait to be let go.
type turnstile struct {
	*site
	started chan string
	finish  chan struct{}
	made    map[string]int
}

func newTurnstile(s *site) *turnstile {
	return &turnstile{site: s, started: make(chan string), finish: make(chan struct{}), made: map[string]int{}}
}

func (ts *turnstile) visit(ctx context.Context) error {
	select {
	case ts.started <- threadOf(ctx):
	case <-ts.Context().Done():
	}
	select {
	case <-ts.finish:
	case <-ts.Context().Done():
	}
	return nil
}

// add queues n more threads of a tenant, which are named tenant/0 and so on.
func (ts *turnstile) add(tenant string, n int, opts ...runtime.Option) {
	ts.Helper()
	for range n {
		start(ts, ts.counter(nil), fmt.Sprint(tenant, "/", ts.made[tenant]), chores.Tally{}, append(opts, runtime.WithTenant(tenant))...)
		ts.made[tenant]++
	}
}

// awaitJobs waits until each thread that has work to do is running, or has a job.
func (ts *turnstile) awaitJobs() {
	ts.Helper()
	ts.awaitCount("takeln_threads WHERE owner IN (0, -2) AND ready IS NOT NULL", 0)
}

// queue is add, but lets each thread get its job before the next is made, since two feeders could swap them.
func (ts *turnstile) queue(tenant string, n int, opts ...runtime.Option) {
	ts.Helper()
	for range n {
		ts.add(tenant, 1, opts...)
		ts.awaitJobs()
	}
}

// pass lets n threads go, one at a time, and returns those that start in their places.
func (ts *turnstile) pass(n int) (started []string) {
	ts.Helper()
	for range n {
		ts.finish <- struct{}{}
		started = append(started, receive(ts, ts.started))
	}
	return started
}

func (ts *turnstile) expect(want string) {
	ts.Helper()
	if got := ts.pass(len(strings.Fields(want))); !slices.Equal(got, strings.Fields(want)) {
		ts.Fatalf("started %v, want %s", got, want)
	}
}

// work runs a worker with one place, and waits until a thread has that.
func (ts *turnstile) work() {
	work(ts.site, ts.counter(ts.visit), map[string]int{worker.DefaultQueue: 1})
	receive(ts, ts.started)
}

func tenantsOf(threads []string) map[string]int {
	counts := map[string]int{}
	for _, thread := range threads {
		tenant, _, _ := strings.Cut(thread, "/")
		counts[tenant]++
	}
	return counts
}

func TestWorkerTakesTenantsInTurn(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, s *site, _ string) {
		ts := newTurnstile(s)
		ts.add("big", 20)
		ts.work()
		peer := siteAt(t, s.url) // a second feeder
		work(peer, peer.counter(nil), idle)
		ts.queue("small", 3)
		ts.expect("small/0 big/1 small/1 big/2 small/2 big/3 big/4")
		ts.queue("", 2)
		ts.expect("/0 big/5 /1 big/6")
		ts.queue("idle", 1, worker.WithPriority(3))
		ts.queue("urgent", 2, worker.WithPriority(1))
		ts.expect("urgent/0 urgent/1 big/7")

		// A tenant that always has just one thread gets no more than its turn.
		ts.queue("small", 1)
		for i := range 3 {
			ts.expect(fmt.Sprint("small/", 3+i))
			ts.queue("small", 1)
			ts.expect(fmt.Sprint("big/", 8+i))
		}
	})
}

func TestWorkerGoesRoundManyTenants(t *testing.T) {
	t.Parallel()
	const tenants = 10
	ts := newTurnstile(newSite(t))
	ts.add("first", 1)
	ts.work()
	for i := range tenants {
		ts.add(fmt.Sprint(i), 3)
	}
	ts.awaitJobs()
	for round := range 3 {
		if started := ts.pass(tenants); len(tenantsOf(started)) != tenants {
			t.Fatalf("round %d was %v", round, started)
		}
	}
}

func TestJobsHaveRealTimesWhileNoTenantHasAny(t *testing.T) {
	t.Parallel()
	const moved = "river_job WHERE state = 'available' AND scheduled_at < now() - interval '1 day'"
	ts := newTurnstile(newSite(t))
	ts.add("", 6)
	ts.work()
	ts.awaitJobs()
	if n := ts.count(moved) + ts.count("takeln_tenants"); n != 0 {
		t.Fatalf("with no tenant, %d jobs were moved or noted", n)
	}
	ts.add("a", 2)
	ts.awaitJobs()
	ts.expect("a/0 /1 a/1 /2 /3 /4 /5")
	ts.awaitCount("takeln_tenants", 0)
	ts.add("", 1)
	ts.awaitJobs()
	if n := ts.count(moved); n != 0 {
		t.Fatalf("once the tenant had gone, %d jobs were moved", n)
	}
}

func TestSnoozedJobRejoinsItsTenant(t *testing.T) {
	t.Parallel()
	ts := newTurnstile(newSite(t))
	ts.add("big", 10)
	ts.work()
	ts.add("small", 1)
	ts.awaitJobs()
	ts.exec("UPDATE takeln.river_job SET scheduled_at = now() WHERE args->>'tenant' = 'small'")
	ts.awaitCount("river_job WHERE scheduled_at > now() - interval '1 day'", 0)
	if started := ts.pass(2); !slices.Contains(started, "small/0") {
		t.Fatalf("started %v", started)
	}
}

// summon leaves n threads in the store as a gate does, and then summons each.
func (ts *turnstile) summon(n int) {
	ts.Helper()
	for range n {
		thread := fmt.Sprint("summoned/", ts.made["summoned"])
		ts.made["summoned"]++
		ok(ts, pgx.BeginFunc(ts.Context(), ts.pool, func(tx pgx.Tx) error {
			start(ts, ts.counter(nil), thread, chores.Tally{}, worker.InTx(tx), worker.WithPriority(4))
			_, err := tx.Exec(ts.Context(), `UPDATE takeln.takeln_threads SET ready = NULL WHERE name = $1`, thread)
			return err
		}))
		saved, err := ts.store.Load(ts.Context(), thread, 0)
		ok(ts, err)
		ok(ts, ts.store.Post(ts.Context(), thread, saved.Head.Stamp, "", []byte(checkpoint.Summons)))
		ts.awaitJobs()
	}
}

func TestSummonedThreadsGoFirstAndStarveNobody(t *testing.T) {
	t.Parallel()
	for _, tenant := range []string{"", "big"} {
		ts := newTurnstile(newSite(t))
		ts.add(tenant, 8)
		ts.work()
		ts.awaitJobs()
		ts.summon(3)
		ts.expect(strings.ReplaceAll("summoned/0 */1 summoned/1 */2 summoned/2 */3 */4", "*", tenant))
	}
}

func TestTenantOfAThreadStartedInATransaction(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g := s.counter(nil)
	ok(t, pgx.BeginFunc(t.Context(), s.pool, func(tx pgx.Tx) error {
		start(t, g, "t", chores.Tally{}, worker.InTx(tx), runtime.WithTenant("acme"), worker.WithPriority(3))
		return nil
	}))
	page, err := g.List(t.Context(), checkpoint.Query{Tenant: "acme"})
	if ok(t, err); len(page.Heads) != 1 || s.count("takeln_threads WHERE share IS NOT NULL AND priority = 3") != 1 {
		t.Fatalf("got %+v", page.Heads)
	}
}

func TestServersOnPostgresTakeTenantsInTurn(t *testing.T) {
	t.Parallel()
	ts := newTurnstile(newSite(t))
	ts.add("big", 30)
	for range 3 {
		g := siteAt(t, ts.url).counter(ts.visit)
		background(t, func(ctx context.Context) error { return g.Serve(ctx, runtime.WithMaxThreads(1)) })
		receive(t, ts.started)
	}
	ts.add("small", 1)
	ts.expect("small/0")
	ts.add("small", 20)
	// Each server alternates, so each may be one ahead.
	if counts := tenantsOf(ts.pass(20)); counts["big"] < 8 || counts["small"] < 8 {
		t.Fatalf("started %v", counts)
	}
}

func TestThreadsOfADeadHolderTakeTurns(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]func(*turnstile){
		"Serve": func(ts *turnstile) {
			background(ts, func(ctx context.Context) error { return ts.counter(ts.visit).Serve(ctx, runtime.WithMaxThreads(1)) })
		},
		"worker": func(ts *turnstile) { work(ts.site, ts.counter(ts.visit), map[string]int{worker.DefaultQueue: 1}) },
	} {
		t.Run(name, func(t *testing.T) {
			ts := newTurnstile(newSite(t))
			ts.add("big", 20)
			ts.add("small", 2)
			dead := siteAt(t, ts.url, postgres.WithLease(time.Hour))
			for tenant, n := range ts.made {
				for i := range n {
					_, err := dead.store.Acquire(t.Context(), fmt.Sprint(tenant, "/", i), nil)
					ok(t, err)
				}
			}
			ts.exec("DELETE FROM takeln.takeln_owners")
			run(ts)
			if started := append([]string{receive(t, ts.started)}, ts.pass(3)...); tenantsOf(started)["small"] != 2 {
				t.Fatalf("started %v", started)
			}
		})
	}
}
