package postgres

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/checkpointtest"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

var ok = storetest.OK

func TestMain(m *testing.M) { pgtest.Main(m) }

func mustOpen(t testing.TB, url string, opts ...Option) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, opts...)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

func newPool(t testing.TB, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), url)
	ok(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func mustNew(t testing.TB, pool *pgxpool.Pool, opts ...Option) *Store {
	t.Helper()
	s, err := New(t.Context(), pool, opts...)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return s
}

// runContract gives each rule a schema of its own, and a pool with pgx's default settings.
func runContract(t *testing.T, url string) {
	pool := newPool(t, url)
	checkpointtest.Run(t, func(t *testing.T) checkpointtest.Subject {
		schema := WithSchema(pgtest.Name())
		s := mustNew(t, pool, schema)
		stall := func() {
			ok(t, storetest.Err(pool.Exec(t.Context(), s.db.qualify(`UPDATE takeln_owners SET expires = now() WHERE id = $1`), unprepared, s.db.owner)))
		}
		return checkpointtest.Subject{Store: s, Peer: mustNew(t, pool, schema), Stall: stall}
	})
}

func TestContract(t *testing.T) {
	t.Parallel()
	runContract(t, pgtest.URL(t))
}

func TestContractBehindPgBouncer(t *testing.T) {
	t.Parallel()
	runContract(t, pgtest.Bouncer(t, pgtest.URL(t)))
}

func TestUnindexed(t *testing.T) { storetest.Unindexed(t, mustOpen(t, pgtest.URL(t))) }

func TestClearIndex(t *testing.T) {
	pool := newPool(t, pgtest.URL(t))
	storetest.ClearIndex(t, mustNew(t, pool), func() (n int) {
		ok(t, pool.QueryRow(t.Context(), `SELECT count(*) FROM takeln.takeln_terms`).Scan(&n))
		return n
	})
}

func TestClose(t *testing.T) { storetest.Close(t, mustOpen(t, pgtest.URL(t))) }

func BenchmarkThread(b *testing.B) {
	url := pgtest.URL(b)
	ok(b, pgtest.Exec(url, `CREATE TABLE bare (id bigserial PRIMARY KEY, data bytea)`))
	pool := newPool(b, url)
	storetest.Beside(b, mustOpen(b, url), func(data []byte) error {
		return storetest.Err(pool.Exec(b.Context(), `INSERT INTO bare (data) VALUES ($1)`, data))
	})
}

func Benchmark64Threads(b *testing.B) { storetest.Threads(b, mustOpen(b, pgtest.URL(b)), 64) }

func BenchmarkWake(b *testing.B) {
	url := pgtest.URL(b)
	storetest.Wake(b, mustOpen(b, url), mustOpen(b, url))
}

func BenchmarkWakeBehindPgBouncer(b *testing.B) {
	url := pgtest.Bouncer(b, pgtest.URL(b))
	storetest.Wake(b, mustOpen(b, url), mustOpen(b, url))
}

func BenchmarkLogLength(b *testing.B) {
	storetest.LogLength(b, func(b *testing.B) checkpoint.Store { return mustOpen(b, pgtest.URL(b)) })
}

func BenchmarkCrowd(b *testing.B) {
	storetest.Crowd(b, mustOpen(b, pgtest.URL(b), WithLease(time.Minute)))
}
