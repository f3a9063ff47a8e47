package worker_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// patience is far longer than anything takes, so that a busy machine fails no test.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	if spec := os.Getenv(childVariable); spec != "" {
		if err := workAsChild(spec); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	pgtest.Main(m)
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](t testing.TB, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("gave up waiting on a channel")
	}
	return v
}

// A site is a database, as one process sees it.
type site struct {
	testing.TB
	url   string
	store *postgres.Store
	pool  *pgxpool.Pool
	log   logBook
}

// A logBook keeps what a site's workers have logged.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (s *site) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(io.MultiWriter(&s.log, s.Output()), nil))
}

func (s *site) awaitLog(text string) {
	s.Helper()
	eventually(s, "the log says "+text, func() bool {
		s.log.mu.Lock()
		defer s.log.mu.Unlock()
		return strings.Contains(s.log.text.String(), text)
	})
}

// eachRoute runs a test on a site that reaches its database directly, and on one behind PgBouncer.
func eachRoute(t *testing.T, test func(t *testing.T, s *site, database string)) {
	for name, reach := range map[string]func(testing.TB, string) string{
		"directly":          func(_ testing.TB, url string) string { return url },
		"through PgBouncer": pgtest.Bouncer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			database := pgtest.URL(t)
			test(t, siteAt(t, reach(t, database)), database)
		})
	}
}

func newSite(t testing.TB) *site { return siteAt(t, pgtest.URL(t)) }

func siteAt(t testing.TB, url string, opts ...postgres.Option) *site {
	t.Helper()
	store, err := postgres.Open(t.Context(), url, opts...)
	ok(t, err)
	t.Cleanup(func() { store.Close() })
	pool, err := pgxpool.New(t.Context(), url)
	ok(t, err)
	t.Cleanup(pool.Close)
	return &site{TB: t, url: url, store: store, pool: pool}
}

func (s *site) counter(visit chores.Hook) *runtime.Graph[chores.Tally] {
	return chores.NewCounterGraph(&chores.Counter{Visit: visit}, s.store)
}

func (s *site) gate(visit chores.Hook) *runtime.Graph[chores.Diary] {
	return chores.NewGateGraph(&chores.Gate{Visit: visit}, s.store)
}

func (s *site) errand(visit chores.Hook) *runtime.Graph[chores.Diary] {
	return chores.NewErrandGraph(&chores.Errand{Visit: visit}, s.store)
}

// count returns the number of rows in a table, which a WHERE clause may follow.
func (s *site) count(from string) (n int) {
	s.Helper()
	ok(s, s.pool.QueryRow(s.Context(), "SELECT count(*) FROM takeln."+from).Scan(&n))
	return n
}

func (s *site) exec(sql string) {
	s.Helper()
	_, err := s.pool.Exec(s.Context(), sql)
	ok(s, err)
}

// awaitCount waits for River's tables too.
func (s *site) awaitCount(from string, want int) {
	s.Helper()
	eventually(s, fmt.Sprintf("there are %d of %s", want, from), func() bool {
		var n int
		return s.pool.QueryRow(s.Context(), "SELECT count(*) FROM takeln."+from).Scan(&n) == nil && n == want
	})
}

func (s *site) newWorker(queues map[string]int) *worker.Worker {
	return worker.New(s.store, worker.Config{Queues: queues, Logger: s.logger()})
}

// background calls run until stop is called or the test ends. stop waits for it.
func background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// work runs a worker for one graph.
func work[S any](s *site, g *runtime.Graph[S], queues map[string]int) (stop func()) {
	w := s.newWorker(queues)
	worker.Register(w, g)
	return background(s, w.Run)
}

func start[S any](t testing.TB, g *runtime.Graph[S], thread string, initial S, opts ...runtime.Option) {
	t.Helper()
	_, err := g.Run(t.Context(), thread, initial, append(opts, runtime.Detach())...)
	ok(t, err)
}

func await[S any](t testing.TB, g *runtime.Graph[S], thread string, status runtime.Status) (res runtime.Result[S]) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s is %s", thread, status), func() bool {
		var err error
		res, err = g.Get(t.Context(), thread)
		ok(t, err)
		return res.Status == status
	})
	return res
}

// each calls do for 0 to n-1, 64 at once.
func each(t testing.TB, n int, do func(i int) error) {
	t.Helper()
	var all sync.WaitGroup
	for first := range 64 {
		all.Go(func() {
			for i := first; i < n && !t.Failed(); i += 64 {
				if err := do(i); err != nil {
					t.Error(err)
				}
			}
		})
	}
	if all.Wait(); t.Failed() {
		t.FailNow()
	}
}

func threadOf(ctx context.Context) string { return runtime.Info(ctx).ThreadID() }
