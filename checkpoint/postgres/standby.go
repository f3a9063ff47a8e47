package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Postgres commits on the primary first, and then waits for a synchronous standby.
// If that wait is cut short the commit stays, for all to see, though a failover
// would lose it. So neither a reply nor finding the write there proves it safe.

const (
	// longWrite is how long a write must take for somebody to see it waiting, and cancel it.
	longWrite = 500 * time.Millisecond
	// waitCancelled is the key under which a connection notes that its last commit did not wait.
	waitCancelled = "takeln: wait cancelled"
)

var errUnreplicated = errors.New("the wait for the synchronous standby was cancelled")

// hearCancelledWaits is for a pool that the store makes. Postgres reports such a commit as a success, with a warning.
func hearCancelledWaits(config *pgxpool.Config) {
	next := config.ConnConfig.OnNotice
	config.ConnConfig.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Routine == "SyncRepWaitForLSN" {
			conn.CustomData()[waitCancelled] = true
		}
		if next != nil {
			next(conn, notice)
		}
	}
}

// replicated returns an error if the request that has just succeeded on conn did not wait for the standby.
func replicated(conn *pgconn.PgConn) error {
	if conn.CustomData()[waitCancelled] == nil {
		return nil
	}
	delete(conn.CustomData(), waitCancelled)
	return errUnreplicated
}

// confirm returns once the synchronous standby, if there is one, has all that could be read
// before the call. Only a commit that has written waits for it, and setval always writes.
//
// It follows every write that was refused, which may be a repeat whose caller takes the refusal for success.
func (db *database) confirm(ctx context.Context, pool *pgxpool.Pool) error {
	return db.write(ctx, pool, request{sql: db.sql.confirm, args: []any{db.qualify("takeln_bell")}})
}
