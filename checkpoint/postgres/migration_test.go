package postgres

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

// layFormat1 makes a store as format 1 did, with one abandoned thread.
func layFormat1(t *testing.T, url string) {
	t.Helper()
	s := settings{schema: "takeln"}
	ok(t, pgtest.Exec(url, s.qualify(`CREATE SCHEMA takeln;`+format1+`
		SELECT takeln_commit(1, 0, false, '[{"id": 0, "name": "old", "graph": "g", "status": "running", "seq": 1, "stamp": 1,
			"updated": 1, "questions": 0, "release": true, "summary": {}}]', '{1}', '{1}', '{1}', '{true}', '{data}')`)))
}

// layout returns the store's format, and how many functions it has.
func layout(t *testing.T, url string) (got [2]int64) {
	t.Helper()
	ok(t, newPool(t, url).QueryRow(t.Context(), `SELECT version, (SELECT count(*) FROM pg_proc WHERE pronamespace = 'takeln'::regnamespace)
		FROM takeln.takeln_format`).Scan(&got[0], &got[1]))
	return got
}

func TestConcurrentMigrations(t *testing.T) {
	t.Parallel()
	for _, pooled := range []bool{false, true} {
		direct := pgtest.URL(t)
		layFormat1(t, direct)
		url := direct
		if pooled {
			url = pgtest.Bouncer(t, direct)
		}
		storetest.Parallel(t, 8, 8, func(i int) error {
			open := Open
			if i%2 == 0 {
				open = OpenExisting
			}
			s, err := open(t.Context(), url)
			if err != nil {
				return err
			}
			return errors.Join(storetest.Thread(t.Context(), s, pgtest.Name()), s.Close())
		})
		if got := layout(t, direct)[0]; got != format {
			t.Errorf("the store has format %d", got)
		}
		storetest.Restored(t, mustOpen(t, url), "old")
	}
}

// A migration that queued for its lock would hold up every process of the earlier format.
func TestMigrationWaitsWithoutHoldingUpSteps(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	layFormat1(t, url)
	pool := newPool(t, url)
	long, err := pool.Begin(ctx)
	ok(t, err)
	defer long.Rollback(ctx) //nolint:errcheck // it wrote nothing
	ok(t, storetest.Err(long.Exec(ctx, `SELECT FROM takeln.takeln_threads`)))

	opened := make(chan error, 1)
	go func() {
		s, err := Open(ctx, url)
		if err == nil {
			err = s.Close()
		}
		opened <- err
	}()
	for queued := false; !queued && len(opened) == 0; {
		ok(t, pool.QueryRow(ctx, `SELECT count(*) > 0 FROM pg_locks WHERE relation = 'takeln.takeln_threads'::regclass AND NOT granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`).Scan(&queued))
	}
	ok(t, pgtest.Exec(url, `SET lock_timeout = '20s'; UPDATE takeln.takeln_threads SET updated = 2`))
	if got := layout(t, url)[0]; got != 1 {
		t.Errorf("beside a long transaction, the store got format %d", got)
	}
	ok(t, long.Rollback(ctx))
	ok(t, <-opened)
}

// A process of format 1 may go on creating threads, whose priority is only in a column.
func TestPrioritiesOfFormat1HoldInRounds(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	layFormat1(t, url)
	create := func(name, priority string) {
		ok(t, pgtest.Exec(url, `SELECT takeln.takeln_commit(1, 0, false, '[{"id": 0, "name": "`+name+`", "graph": "g", "status": "running",
			"seq": 1, "stamp": 1, "updated": 2, "questions": 0, "release": true, "summary": {}, "priority": `+priority+`}]',
			'{1}', '{1}', '{1}', '{true}', '{data}')`))
	}
	create("last", "4")
	create("usual", "2")
	s := mustOpen(t, url)
	create("first", "1")
	r := checkpoint.Round{Graphs: []string{"g"}, Now: time.Now(), Limit: 1}
	for _, want := range []string{"first", "old", "usual", "last"} {
		agenda, _, err := s.DueInTurn(t.Context(), r)
		if ok(t, err); len(agenda.Due) != 1 || agenda.Due[0].Thread != want {
			t.Fatalf("got %+v, want %s", agenda.Due, want)
		}
		r.Except = append(r.Except, want)
	}
}

func TestRefusedMigrationChangesNothing(t *testing.T) {
	t.Parallel()
	ctx, admin := t.Context(), pgtest.New(t).Database(t)
	layFormat1(t, admin)
	before := layout(t, admin)
	ok(t, pgtest.Exec(admin, `CREATE ROLE app LOGIN PASSWORD 'hunter2'; GRANT USAGE ON SCHEMA takeln TO app;
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA takeln TO app;
		GRANT SELECT, UPDATE ON ALL SEQUENCES IN SCHEMA takeln TO app`))
	app := edit(t, admin, func(u *url.URL) { u.User = url.UserPassword("app", "hunter2") })
	for _, url := range []string{app, admin + "&default_transaction_read_only=on"} {
		wantError(t, storetest.Err(Open(ctx, url)), "has format 1, and this connection may not migrate it")
		wantError(t, storetest.Err(OpenExisting(ctx, url)), "as the role that owns it")
	}

	// Only the migration's last statement fails.
	ok(t, pgtest.Exec(admin, `ALTER TABLE takeln.takeln_format ADD CONSTRAINT refused CHECK (version = 1)`))
	if _, err := Open(ctx, admin); err == nil || !strings.Contains(err.Error(), "refused") || layout(t, admin) != before {
		t.Errorf("got the error %v and the layout %v, which was %v", err, layout(t, admin), before)
	}
	ok(t, pgtest.Exec(admin, `ALTER TABLE takeln.takeln_format DROP CONSTRAINT refused`))

	mustOpen(t, admin)
	s := mustOpen(t, app)
	storetest.Restored(t, s, "old")
	storetest.Create(t, s, "new", storetest.Last(1, checkpoint.Queued))
}
