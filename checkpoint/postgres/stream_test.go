package postgres

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

// TestPublisher is the other process of [fromAnotherProcess].
func TestPublisher(t *testing.T) {
	var url string
	var n int
	if _, err := fmt.Sscan(os.Getenv("POSTGRES_TEST_PUBLISH"), &url, &n); err != nil {
		t.Skip("other tests run this one")
	}
	l, err := mustOpen(t, url).Acquire(t.Context(), "a", nil)
	ok(t, err)
	ok(t, storetest.Publish(t.Context(), l, n, 10*time.Millisecond))
}

// fromAnotherProcess follows n chunks, one every 10 ms, and returns their delays.
func fromAnotherProcess(t testing.TB, url string, n int) []time.Duration {
	s := mustOpen(t, url)
	storetest.Create(t, s, "a", storetest.Last(1, checkpoint.Yielded))
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestPublisher$")
	cmd.Env = append(os.Environ(), fmt.Sprint("POSTGRES_TEST_PUBLISH=", url, " ", n), "GORACE=atexit_sleep_ms=0")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	delays, received := make([]time.Duration, n), make(chan error, 1)
	go func() { received <- storetest.Receive(ctx, s, "a", delays) }()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	ok(t, <-received)
	return delays
}

func TestFollowAnotherProcess(t *testing.T) {
	t.Parallel()
	fromAnotherProcess(t, pgtest.URL(t), 10)
	fromAnotherProcess(t, pgtest.Bouncer(t, pgtest.URL(t)), 10)
}

// openThrough opens a store on the backend that wrap returns.
func openThrough(t *testing.T, url string, wrap func(sqlstore.Backend) sqlstore.Backend) *sqlstore.Store {
	s := settings{create: true}
	ok(t, s.apply(nil))
	db, err := openDatabase(t.Context(), newPool(t, url), s)
	ok(t, err)
	store := sqlstore.New(wrap(db), db.dialect(), db.owner, db.beat())
	t.Cleanup(func() { ok(t, store.Close()) })
	return store
}

func TestIdleFollowers(t *testing.T) {
	t.Parallel()
	url, counter := pgtest.URL(t), new(storetest.LookCounter)
	reader := openThrough(t, url, func(b sqlstore.Backend) sqlstore.Backend {
		counter.Backend = b
		return counter
	})
	storetest.IdleFollowers(t, mustOpen(t, url, WithLease(time.Minute)), reader, counter)
}

// An unpolled backend leaves its followers to notifications.
type unpolled struct{ sqlstore.Backend }

func (unpolled) Changed(ctx context.Context) (bool, error) {
	<-ctx.Done()
	return false, ctx.Err()
}

const listeners = ` FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'reader' AND query LIKE 'LISTEN%' AND state = 'idle'`

func TestNotificationsResumeAfterTheListenerIsKilled(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	pool, l := newPool(t, url), storetest.Create(t, mustOpen(t, url), "a", storetest.Step(1))
	reader := openThrough(t, url+"&application_name=reader", func(b sqlstore.Backend) sqlstore.Backend { return unpolled{b} })
	var killed int
	for n := range int64(2) {
		done, pid := storetest.Follow(t, reader, "a", n), 0
		storetest.Eventually(t, "the reader was listening", func() bool {
			return pool.QueryRow(ctx, `SELECT pid`+listeners).Scan(&pid) == nil && pid != killed
		})
		time.Sleep(20 * time.Millisecond)
		ok(t, l.Append(ctx, storetest.Chunks(n+1, n+1)))
		ok(t, <-done)
		ok(t, storetest.Err(pool.Exec(ctx, `SELECT pg_terminate_backend($1)`, pid)))
		killed = pid
	}
}

func TestFollowSurvivesAnOutage(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	proxy, pool := pgtest.NewProxy(t, url), newPool(t, url)
	l := storetest.Create(t, mustOpen(t, url), "a", storetest.Step(1))
	done := storetest.Follow(t, mustOpen(t, proxy.URL()+"&application_name=reader"), "a", 0)
	storetest.Eventually(t, "the reader was listening", func() bool { return pool.QueryRow(ctx, `SELECT 1`+listeners).Scan(new(int)) == nil })
	proxy.SetDown(true)
	ok(t, l.Append(ctx, storetest.Chunks(1, 1)))
	time.Sleep(150 * time.Millisecond)
	proxy.SetDown(false)
	ok(t, <-done)
}

func TestLostReplyToChunks(t *testing.T) {
	t.Parallel()
	ctx, proxy := t.Context(), pgtest.NewProxy(t, pgtest.URL(t))
	s := mustOpen(t, proxy.URL(), WithLease(time.Hour))
	l := storetest.Create(t, s, "a", storetest.Step(1))
	proxy.CutAfterCommit("takeln_commit")
	storetest.Is(t, l.Append(ctx, storetest.Chunks(1, 2)), checkpoint.ErrUnavailable)
	ok(t, l.Append(ctx, storetest.Chunks(1, 2)))
	tail, err := s.Tail(ctx, "a", checkpoint.Place{})
	if ok(t, err); len(tail.Chunks) != 2 {
		t.Errorf("got %d chunks", len(tail.Chunks))
	}
}

func TestExpiredChunksAreRemoved(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	pool, publisher := newPool(t, url), mustOpen(t, url)
	count := func() (n int) {
		ok(t, pool.QueryRow(ctx, `SELECT count(*) FROM takeln.takeln_chunks`).Scan(&n))
		return n
	}
	storetest.Published(t, publisher, "kept", 3, time.Now().Add(time.Hour))
	storetest.Published(t, publisher, "old", 2*expireChunks+1, time.Now().Add(time.Hour))
	ok(t, publisher.Close())
	ok(t, pgtest.Exec(url, `UPDATE takeln.takeln_chunks SET expires = 1 WHERE thread = 2`))

	reader, err := OpenExisting(ctx, url, WithLease(100*time.Millisecond))
	ok(t, err)
	defer reader.Close()
	ok(t, storetest.Err(reader.Tail(ctx, "old", checkpoint.Place{})))
	time.Sleep(200 * time.Millisecond)
	if n := count(); n != 2*expireChunks+4 {
		t.Fatalf("a store that only read left %d chunks", n)
	}
	next := mustOpen(t, url, WithLease(time.Hour))
	storetest.Eventually(t, "a new store had removed the old chunks", func() bool { return count() == 3 })
	ok(t, next.Close())
	storetest.Published(t, reader, "brief", 2, time.Now().Add(50*time.Millisecond))
	storetest.Eventually(t, "a store that had written had removed later ones", func() bool { return count() == 3 })
}

func TestMigrationSharesChunksAsTheLogIsShared(t *testing.T) {
	t.Parallel()
	admin, role := pgtest.New(t).Database(t), `"odd' %s role"`
	layFormat1(t, admin)
	ok(t, pgtest.Exec(admin, `CREATE ROLE `+role+` LOGIN PASSWORD 'hunter2'; GRANT USAGE ON SCHEMA takeln TO `+role+`;
		GRANT ALL ON ALL TABLES IN SCHEMA takeln TO `+role+`; GRANT ALL ON ALL SEQUENCES IN SCHEMA takeln TO `+role))
	app := edit(t, admin, func(u *url.URL) { u.User = url.UserPassword(role[1:len(role)-1], "hunter2") })
	mustOpen(t, admin)
	storetest.Published(t, mustOpen(t, app), "a", 1, time.Now())
	ok(t, pgtest.Exec(admin, `REVOKE DELETE ON takeln.takeln_chunks FROM `+role))
	wantError(t, storetest.Err(Open(t.Context(), app)), "lacks DELETE on takeln_chunks")
}

func BenchmarkFollow(b *testing.B) {
	storetest.ReportDelays(b, fromAnotherProcess(b, pgtest.URL(b), b.N))
}

func BenchmarkFollowBehindPgBouncer(b *testing.B) {
	storetest.ReportDelays(b, fromAnotherProcess(b, pgtest.Bouncer(b, pgtest.URL(b)), b.N))
}

func BenchmarkFollow64FlatOut(b *testing.B) {
	url := pgtest.URL(b)
	storetest.Fanout(b, mustOpen(b, url), mustOpen(b, url), 64, 0, 0)
}

func BenchmarkFollow2000(b *testing.B) {
	url := pgtest.URL(b)
	storetest.Fanout(b, mustOpen(b, url), mustOpen(b, url), 200, 1800, 20*time.Millisecond)
}

func BenchmarkLongStream(b *testing.B) { storetest.LongStream(b, mustOpen(b, pgtest.URL(b))) }
