package postgres

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") || errors.Is(err, checkpoint.ErrUnavailable) {
		t.Errorf("got %v, want a lasting error with %q and no password", err, want)
	}
}

func edit(t *testing.T, raw string, change func(*url.URL)) string {
	u, err := url.Parse(raw)
	ok(t, err)
	change(u)
	return u.String()
}

func TestParseURL(t *testing.T) {
	for url, want := range map[string]string{
		" \n":                                       "empty",
		"mysql://u:hunter2@db/app":                  "does not begin",
		"hunter2":                                   "not valid",
		"postgres://u:a@hunter2@db/app":             "@ out of place",
		"postgres://u:12/hunter2@db/app":            "@ out of place",
		"postgres://u:12?hunter2@db/app":            "@ out of place",
		"postgres://u:hunter2%zz@db/app":            "percent-encode",
		"postgres://u:hunter2/app":                  "not valid",
		"postgres://u:hunter2@db:port/app":          "not valid",
		"postgres://u:hunter2@db/app?sslmode=maybe": "TLS",
		"host=db password='hunter2":                 "not valid",
	} {
		t.Run(want, func(t *testing.T) { wantError(t, storetest.Err(parseURL(url)), want) })
	}
	for _, url := range []string{
		" postgres://u:p%40ss@db/app\r\n", "postgresql://db:5432/app?user=u@corp&password=p@ss", "host=db dbname=app password=p@ss",
	} {
		config, err := parseURL(url)
		if ok(t, err); config.ConnConfig.Password != "p@ss" || config.ConnConfig.Database != "app" {
			t.Errorf("%q was misread", url)
		}
	}
}

func TestOpenErrors(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	admin := pgtest.New(t).Database(t)
	open := func(url string, opts ...Option) error { return storetest.Err(Open(ctx, url, opts...)) }
	ok(t, pgtest.Exec(admin, `CREATE ROLE app LOGIN PASSWORD 'hunter2'`))
	app := edit(t, admin, func(u *url.URL) { u.User = url.UserPassword("app", "hunter2") })

	wantError(t, open(edit(t, app, func(u *url.URL) { u.User = url.UserPassword("app", "hunter3") })), "password authentication failed")
	wantError(t, open(edit(t, app, func(u *url.URL) { u.Path = "/missing" })), `"missing" does not exist`)
	wantError(t, open(app, WithSchema(strings.Repeat("x", 64))), "schema name")
	wantError(t, open(app, WithLease(8)), "shorter than")
	wantError(t, open(app), "permission denied for database")
	storetest.Is(t, storetest.Err(OpenExisting(ctx, admin)), fs.ErrNotExist)
	storetest.Is(t, storetest.Err(OpenExisting(ctx, admin)), fs.ErrNotExist)

	storetest.Create(t, mustOpen(t, admin), "a", storetest.Step(1))
	wantError(t, open(app), "permission denied for schema")
	ok(t, pgtest.Exec(admin, `GRANT USAGE ON SCHEMA takeln TO app; GRANT SELECT ON ALL TABLES IN SCHEMA takeln TO app`))
	wantError(t, open(app), "the role lacks")
	reader, err := OpenExisting(ctx, app)
	ok(t, err)
	storetest.Head(t, reader, "a")
	ok(t, reader.Close())

	ok(t, pgtest.Exec(admin, `GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA takeln TO app;
		GRANT SELECT, UPDATE ON ALL SEQUENCES IN SCHEMA takeln TO app; CREATE SCHEMA own AUTHORIZATION app`))
	ok(t, pgtest.Exec(admin, `REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA takeln FROM PUBLIC`))
	wantError(t, open(app), "the role lacks EXECUTE on takeln_")
	ok(t, pgtest.Exec(admin, `GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA takeln TO app`))
	ok(t, storetest.Thread(ctx, mustOpen(t, app), "b"))
	ok(t, storetest.Thread(ctx, mustOpen(t, app, WithSchema("own")), "b"))
	wantError(t, open(app+"&default_transaction_read_only=on"), "read-only")

	ok(t, pgtest.Exec(admin, `UPDATE takeln.takeln_format SET version = 99`))
	wantError(t, open(admin), "format 99")

	proxy := pgtest.NewProxy(t, app)
	proxy.SetDown(true)
	storetest.Is(t, open(proxy.URL()), checkpoint.ErrUnavailable)
}

func TestRenamedSchemaIsRefused(t *testing.T) {
	url := pgtest.URL(t)
	ok(t, mustOpen(t, url).Close())
	_, err := newPool(t, url).Exec(t.Context(), "ALTER SCHEMA takeln RENAME TO before")
	ok(t, err)
	mustOpen(t, url)
	wantError(t, storetest.Err(OpenExisting(t.Context(), url, WithSchema("before"))), "rename it back")
}

func TestConcurrentStartUp(t *testing.T) {
	t.Parallel()
	direct := pgtest.URL(t)
	for schema, url := range map[string]string{`Odd "takeln_"; name'?`: direct, "public": pgtest.Bouncer(t, direct)} {
		storetest.Parallel(t, 8, 8, func(int) error {
			s, err := Open(t.Context(), url, WithSchema(schema))
			if err != nil {
				return err
			}
			defer s.Close()
			return errors.Join(storetest.Thread(t.Context(), s, pgtest.Name()), s.db.ring(t.Context()))
		})
	}
}

func TestCallersPool(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	for name, change := range map[string]func(*pgxpool.Config){
		"simple protocol": func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol },
		"one connection":  func(c *pgxpool.Config) { c.MaxConns = 1 },
		"serializable":    func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams["default_transaction_isolation"] = "serializable" },
		"discarding": func(c *pgxpool.Config) {
			c.AfterRelease = func(conn *pgx.Conn) bool { return storetest.Err(conn.Exec(context.Background(), "DISCARD ALL")) == nil }
		},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := pgxpool.ParseConfig(url)
			ok(t, err)
			change(config)
			pool, err := pgxpool.NewWithConfig(t.Context(), config)
			ok(t, err)
			defer pool.Close()
			s := mustNew(t, pool)
			storetest.Parallel(t, 8, 16, func(int) error { return storetest.Thread(t.Context(), s, pgtest.Name()) })
			ok(t, s.Close())
			ok(t, pool.Ping(t.Context()))
		})
	}
}

func TestCommitsAreSynchronousWhateverTheDefault(t *testing.T) {
	t.Parallel()
	url := edit(t, pgtest.URL(t), func(u *url.URL) { u.RawQuery += "&synchronous_commit=off" })
	s := mustOpen(t, url)
	ok(t, pgtest.Exec(url, `ALTER TABLE takeln.takeln_log ADD CHECK (current_setting('synchronous_commit') = 'on')`))
	ok(t, storetest.Thread(t.Context(), s, "a"))
}

func TestCloseFreesThreadsAndTellsWatchers(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s, peer := mustOpen(t, url, WithLease(time.Hour)), mustOpen(t, url)
	storetest.Create(t, s, "a", storetest.Step(1))
	calls := storetest.Watch(t, peer)
	ok(t, s.Close())
	storetest.Eventually(t, "the watcher heard", func() bool { return calls.Load() > 0 })
	ok(t, storetest.Err(peer.Acquire(t.Context(), "a", nil)))
}

func TestBackupOfAStoreInUse(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t) // of the same version as the tools
	url, restored := server.Database(t), server.Database(t)
	storetest.Create(t, mustOpen(t, url, WithLease(200*time.Millisecond)), "a", storetest.Step(1))
	run := func(input []byte, tool string, args ...string) []byte {
		path, err := pgtest.Binary(tool)
		ok(t, err)
		cmd := exec.CommandContext(t.Context(), path, args...)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
		output, err := cmd.Output()
		ok(t, err)
		return output
	}
	run(run(nil, "pg_dump", "--schema=takeln", url), "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", restored)
	storetest.Restored(t, mustOpen(t, restored), "a")
}
