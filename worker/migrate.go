package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/takeln/takeln/checkpoint/postgres"
)

const (
	// migrationLock is the advisory lock under which River's tables are changed.
	migrationLock  = 0x74616b656c6e52 // "takelnR"
	migrationRetry = 100 * time.Millisecond
)

// migrate brings River's tables up to date, and only reads them if they are.
//
// River's migrations can neither race nor share one transaction, so the lock is
// held by a transaction beside them. Nobody queues for it: behind a pooler, those
// who did could take every connection and leave its holder none to migrate on.
func migrate(ctx context.Context, d *postgres.Dispatch, log *slog.Logger) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(d.Pool), &rivermigrate.Config{Schema: d.Schema, Logger: log})
	if err != nil {
		return err
	}
	for {
		// An error may come of another's migration. If not, it comes again under the lock.
		if tables, err := migrator.Validate(ctx, nil); err == nil && tables.OK {
			return nil
		}
		var locked bool
		err := pgx.BeginFunc(ctx, d.Pool, func(tx pgx.Tx) error {
			err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1)`, int64(migrationLock)).Scan(&locked)
			if err == nil && locked {
				_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
			}
			return err
		})
		if err != nil || locked {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(migrationRetry):
		}
	}
}
