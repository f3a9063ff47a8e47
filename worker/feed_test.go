package worker_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// idle has a worker queue threads and fetch none.
var idle = map[string]int{"idle": 1}

func TestLostJobsAreReplaced(t *testing.T) {
	t.Parallel()
	eachRoute(t, lostJobsAreReplaced)
}

func lostJobsAreReplaced(t *testing.T, far *site, database string) {
	s, g := siteAt(t, database), far.counter(nil)
	work(far, g, idle)
	losses := map[string]string{
		"deleted":   "DELETE FROM takeln.river_job",
		"cancelled": "UPDATE takeln.river_job SET state = 'cancelled', finalized_at = now()",
		"fetched":   "UPDATE takeln.river_job SET state = 'running', attempted_at = now() - interval '3s'",
		"forgotten": "UPDATE takeln.river_job SET state = 'running', attempted_at = now() - interval '1h'",
		"snoozed":   "UPDATE takeln.river_job SET state = 'scheduled', scheduled_at = now() - interval '1h'",
	}
	for thread := range losses {
		start(t, g, thread, chores.Tally{})
	}
	s.awaitCount("river_job", len(losses))
	for thread, lose := range losses {
		s.exec(lose + " WHERE args->>'thread' = '" + thread + "'")
	}
	work(far, g, nil)
	for thread := range losses {
		await(t, g, thread, runtime.Complete)
	}
}

func TestQueuedThreadIsFreeToOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g := s.counter(nil)
	work(s, g, idle)
	for _, thread := range []string{"deleted", "served"} {
		start(t, g, thread, chores.Tally{Steps: 3})
	}
	s.awaitCount("river_job", 2)
	await(t, g, "served", runtime.Queued)
	ok(t, g.Delete(t.Context(), "deleted"))
	stop := background(t, func(ctx context.Context) error { return g.Serve(ctx) })
	await(t, g, "served", runtime.Complete)
	stop()

	work(s, s.counter(func(context.Context) error {
		t.Error("a job with nothing to do ran a node")
		return nil
	}), nil)
	s.awaitCount("river_job WHERE state = 'completed'", 2)
}

func TestBacklogHidesNothingAndIsQueuedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g := s.counter(nil)
	const backlog = 1200 // more than a sweep or an audit takes at once
	each(t, backlog, func(i int) error {
		_, err := g.Run(t.Context(), fmt.Sprint(i), chores.Tally{}, runtime.Detach(), worker.WithQueue("unattended"))
		return err
	})
	for range 3 {
		peer := siteAt(t, s.url)
		work(peer, peer.counter(nil), nil)
	}
	start(t, g, "newer", chores.Tally{})
	await(t, g, "newer", runtime.Complete)
	s.awaitCount("river_job WHERE queue = 'unattended'", backlog)

	var last int
	ok(t, s.pool.QueryRow(t.Context(), `DELETE FROM takeln.river_job
		WHERE id = (SELECT max(id) FROM takeln.river_job WHERE queue = 'unattended') RETURNING id`).Scan(&last))
	s.awaitCount(fmt.Sprintf("river_job WHERE queue = 'unattended' AND id > %d", last), 1)
	if n := s.count("river_job WHERE queue = 'unattended'"); n != backlog {
		t.Errorf("%d jobs for %d threads", n, backlog)
	}
}

// Each signal is sent as the one before is being noted, and so lands on a job that is finishing.
func TestSignalsThatRaceWithTheEndOfAJob(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	noted := make(chan struct{}, 1)
	work(s, s.errand(func(context.Context) error {
		noted <- struct{}{}
		return nil
	}), nil)
	g := siteAt(t, s.url).errand(nil)
	start(t, g, "t", chores.Diary{})
	for i := range 60 {
		receive(t, noted)
		time.Sleep(time.Duration(i) * 50 * time.Microsecond)
		ok(t, g.Signal(t.Context(), "t", "word", chores.Word{}))
	}
	receive(t, noted)
}

func TestQueueAndPriorityHoldForLaterWakeUps(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var mu sync.Mutex
	var order []string
	g := s.gate(func(ctx context.Context) error {
		mu.Lock()
		defer mu.Unlock()
		order = append(order, threadOf(ctx))
		return nil
	})
	work(s, g, idle)
	mail := chores.NewGateGraph(&chores.Gate{}, s.store, worker.WithQueue("mail"))
	for _, thread := range []struct {
		id       string
		priority runtime.Option
	}{{"last", worker.WithPriority(4)}, {"plain", nil}, {"first", worker.WithPriority(1)}} {
		res, err := mail.Run(t.Context(), thread.id, chores.Diary{}, thread.priority)
		ok(t, err)
		_, err = g.ResumeWithInput(t.Context(), thread.id, res.Questions[0].ID, chores.Word{}, runtime.Detach())
		ok(t, err)
	}
	s.awaitCount("river_job WHERE queue = 'mail'", 3)
	stop := work(s, g, map[string]int{"mail": 1})
	s.awaitCount("takeln_threads WHERE status = 'complete'", 3)
	stop()
	if want := []string{"first", "plain", "last"}; !slices.Equal(order, want) {
		t.Errorf("got %q, want %q", order, want)
	}
}

func TestWorkerOutlivesItsDatabase(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	proxy := pgtest.NewProxy(t, s.url)
	far := siteAt(t, proxy.URL())
	work(far, far.errand(nil), nil)
	runErrand(s, "before")

	proxy.SetDown(true)
	start(t, s.errand(nil), "during", chores.Diary{})
	time.Sleep(1200 * time.Millisecond) // so that sweeps and an audit fail
	proxy.SetDown(false)
	await(t, s.errand(nil), "during", runtime.Yielded)
	runErrand(s, "after")
}
