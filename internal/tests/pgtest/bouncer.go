package pgtest

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Bouncer starts a PgBouncer in transaction mode before the database at a URL,
// and returns the URL that leads through it. It stops when the test ends.
func Bouncer(t testing.TB, database string) string {
	t.Helper()
	program, err := lookPath("pgbouncer", "/usr/sbin/pgbouncer")
	if err != nil {
		need(t, fmt.Errorf("PgBouncer is %w: run apt-get install pgbouncer or brew install pgbouncer", ErrMissing))
	}
	target, err := pgconn.ParseConfig(database)
	need(t, err)
	box, err := newSandbox()
	need(t, err)
	t.Cleanup(box.close)

	quote := func(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` }
	need(t, box.writeFile("users", quote(target.User)+" "+quote(target.Password)+"\n"))
	var through string
	need(t, onFreePort(func(port int) error {
		err := box.writeFile("pgbouncer.ini", fmt.Sprintf(`[databases]
* = host=%s port=%d

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
default_pool_size = 4
max_client_conn = 500
server_round_robin = 1
server_login_retry = 1
`, target.Host, target.Port, port))
		if err != nil {
			return err
		}
		through = redirect(target, loopback(port))
		d, err := box.start(through, "KILL", program, "pgbouncer.ini")
		t.Cleanup(d.stop)
		return err
	}))
	return through
}

// redirect returns the URL of target's database at another address, without TLS.
func redirect(target *pgconn.Config, address string) string {
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword(target.User, target.Password),
		Host: address, Path: "/" + target.Database, RawQuery: "sslmode=disable",
	}
	return u.String()
}
