package postgres

import (
	"errors"
	"net/url"
	"strings"
	"testing"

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

// It could otherwise hold up every process of the earlier format, or take as long as the store is large.
func TestMigrationLocksNoThreads(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	layFormat1(t, url)
	tx, err := newPool(t, url).Begin(t.Context())
	ok(t, err)
	defer tx.Rollback(t.Context()) //nolint:errcheck // it wrote nothing
	ok(t, storetest.Err(tx.Exec(t.Context(), `LOCK takeln.takeln_threads, takeln.takeln_log, takeln.takeln_inbox, takeln.takeln_terms`)))
	mustOpen(t, url+"&lock_timeout=10s")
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
