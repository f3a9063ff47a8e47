package postgres

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

// An explainer notes how each query ran, apart from counts, which stop at a limit of their own.
type explainer struct {
	*database
	plan strings.Builder
}

func (e *explainer) Query(ctx context.Context, p sqlstore.Purpose, sql string, args []any, each func(sqlstore.Row) error) error {
	if p != sqlstore.Upkeep && !strings.Contains(sql, "count(*)") {
		err := e.database.Query(ctx, p, "EXPLAIN (ANALYZE, COSTS OFF) "+sql, args, func(r sqlstore.Row) error {
			var line string
			defer func() { e.plan.WriteString(line + "\n") }()
			return r.Scan(&line)
		})
		if err != nil {
			return err
		}
	}
	return e.database.Query(ctx, p, sql, args, each)
}

func TestReadsVisitFewRows(t *testing.T) {
	t.Parallel()
	readsVisitFewRows(t, func(s checkpoint.Store, offer storetest.Offer) { storetest.Fill(t, s, 3000, 1500, 200, offer) })
	readsVisitFewRows(t, func(s checkpoint.Store, offer storetest.Offer) { storetest.Tenants(t, s, 700, offer) })
	readsVisitFewRows(t, func(s checkpoint.Store, offer storetest.Offer) { storetest.Long(t, s, 3000, offer) })
}

func readsVisitFewRows(t *testing.T, fill func(checkpoint.Store, storetest.Offer)) {
	url, s := pgtest.URL(t), settings{create: true}
	ok(t, s.apply([]Option{WithLease(time.Hour)}))
	db, err := openDatabase(t.Context(), newPool(t, url), s)
	ok(t, err)
	e := &explainer{database: db}
	store := sqlstore.New(e, db.dialect(), db.owner, time.Hour)
	defer store.Close()

	reads := map[string]func(testing.TB){}
	fill(store, func(name string, read func(testing.TB)) { reads[name] = read })
	counts := regexp.MustCompile(`(?:rows=|loops=|Removed by .*: )(\d+)`)
	for _, statistics := range []string{"SELECT", "ANALYZE"} {
		ok(t, pgtest.Exec(url, statistics))
		for name, read := range reads {
			e.plan.Reset()
			read(t)
			for _, m := range counts.FindAllStringSubmatch(e.plan.String(), -1) {
				if n, _ := strconv.Atoi(m[1]); n > 500 {
					t.Errorf("%s, after %s:\n%s", name, statistics, &e.plan)
					break
				}
			}
		}
	}
}

func TestSizeOnDisk(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s, pool := mustOpen(t, url), newPool(t, url)
	size := func() (n int64) {
		ok(t, pool.QueryRow(t.Context(), `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
			WHERE relkind = 'r' AND relnamespace = 'takeln'::regnamespace`).Scan(&n))
		return n
	}
	before := size()
	written := storetest.Chat(t, s, 8)
	ratio := float64(size()-before) / float64(written)
	if t.Logf("threads take %.2f times their bytes", ratio); ratio > 1.7 {
		t.Fail()
	}
}
