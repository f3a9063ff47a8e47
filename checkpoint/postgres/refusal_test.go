package postgres

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

func TestRefusedConnectionsPassOnceTheStoreIsOpen(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	for code, c := range map[string]struct{ refuse, admit string }{
		"55000": {`ALTER DATABASE app ALLOW_CONNECTIONS false`, `ALTER DATABASE app ALLOW_CONNECTIONS true`},
		"28000": {`ALTER ROLE app NOLOGIN`, `ALTER ROLE app LOGIN`},
		"28P01": {`ALTER ROLE app PASSWORD 'other'`, `ALTER ROLE app PASSWORD 'hunter2'`},
		"3D000": {`ALTER DATABASE app RENAME TO app_away`, `ALTER DATABASE app_away RENAME TO app`},
		"42501": {`REVOKE CONNECT ON DATABASE app FROM PUBLIC, app`, `GRANT CONNECT ON DATABASE app TO app`},
		"53300": {`ALTER ROLE app CONNECTION LIMIT 0`, `ALTER ROLE app CONNECTION LIMIT -1`},
	} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			ctx, name := t.Context(), pgtest.Name()
			exec := func(sql string) error { return pgtest.Exec(server.URL(), strings.ReplaceAll(sql, " app", " "+name)) }
			ok(t, exec(`CREATE ROLE app LOGIN PASSWORD 'hunter2'`))
			ok(t, exec(`CREATE DATABASE app OWNER app`))
			app := edit(t, server.URL(), func(u *url.URL) { u.User, u.Path = url.UserPassword(name, "hunter2"), "/"+name })
			proxy := pgtest.NewProxy(t, app)
			s := mustOpen(t, proxy.URL(), WithLease(time.Hour))
			l, step := storetest.Create(t, s, "a", storetest.Step(1)), storetest.Step(2)

			proxy.SetDown(true)
			ok(t, exec(c.refuse))
			proxy.SetDown(false)
			for _, call := range []func() error{
				func() error { return l.Append(ctx, step) },
				func() error { return storetest.Err(s.Due(ctx, []string{storetest.Graph}, time.Now(), 1)) },
			} {
				storetest.Eventually(t, "the call was refused", func() bool {
					err := call()
					storetest.Is(t, err, checkpoint.ErrUnavailable)
					return sqlState(err) == code
				})
			}
			if _, err := Open(ctx, app); sqlState(err) != code {
				t.Errorf("Open gave %v", err)
			}
			ok(t, exec(c.admit))
			ok(t, retry(t, func() error { return l.Append(ctx, step) }))
		})
	}
}

// A pooler lets a client in, and reports its own trouble with the server in reply to a query.
func TestErrorsThatPass(t *testing.T) {
	for _, c := range []struct {
		err    pgconn.PgError
		passes bool
	}{
		{pgconn.PgError{Code: "XX000", Severity: "FATAL", Message: "from a pooler"}, true},
		{pgconn.PgError{Code: "XX000", Severity: "ERROR", Message: "from a pooler"}, true},
		{pgconn.PgError{Code: "28000", SeverityUnlocalized: "FATAL", Routine: "InitializeSessionUserId", Message: "passed on by a pooler"}, true},
		{pgconn.PgError{Code: "XX000", SeverityUnlocalized: "ERROR", Routine: "toast_fetch_datum", Message: "damage"}, false},
		{pgconn.PgError{Code: "42P01", SeverityUnlocalized: "ERROR", Routine: "parserOpenTable", Message: "no table"}, false},
	} {
		if got := mayPass(&c.err); got != c.passes {
			t.Errorf("%v: got %v", &c.err, got)
		}
	}
}
