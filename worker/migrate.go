package worker

import (
	"context"
	"errors"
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
	// mark is an empty table, which says that a worker made River's tables beside it.
	mark = "takeln_river"
)

var errNotOurs = errors.New("they need a migration, which could break another program that uses them; " +
	"migrate them yourself, or use Worker.AddTo with that program's River client in place of Worker.Run")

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
	// An error may come of another's migration. If not, it comes again from Migrate.
	current := func() bool {
		tables, err := migrator.Validate(ctx, nil)
		return err == nil && tables.OK
	}
	for !current() {
		var locked bool
		err := pgx.BeginFunc(ctx, d.Pool, func(tx pgx.Tx) error {
			err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1)`, int64(migrationLock)).Scan(&locked)
			if err != nil || !locked {
				return err
			}
			if tables, err := migrator.Validate(ctx, nil); err != nil || tables.OK {
				return err
			}
			if err := claim(ctx, d); err != nil {
				return err
			}
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
			return err
		})
		if err != nil || locked {
			return err
		}
		if !sleep(ctx, migrationRetry) {
			return ctx.Err()
		}
	}
	return nil
}

// claim returns nil if River's tables are the worker's to change. If there are none, it leaves
// the mark before they are made, so that a migration that is cut short can be finished.
func claim(ctx context.Context, d *postgres.Dispatch) error {
	var marked, begun, jobs bool
	err := d.Pool.QueryRow(ctx, `SELECT bool_or(c.relname = $2), bool_or(c.relname = 'river_migration'), bool_or(c.relname = 'river_job')
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1`, d.Schema, mark).Scan(&marked, &begun, &jobs)
	switch {
	case err != nil:
		return err
	case !marked && (begun || jobs):
		return errNotOurs
	case !marked:
		_, err = d.Pool.Exec(ctx, `CREATE TABLE `+qualify(d, mark)+` ()`)
		return err
	case !jobs:
		return nil
	}
	shared, err := hasOthersJobs(ctx, d)
	if shared {
		return errNotOurs
	}
	return err
}

// hasOthersJobs reports whether another program uses River's tables. River's
// own calls cannot ask that of tables that need a migration.
func hasOthersJobs(ctx context.Context, d *postgres.Dispatch) (found bool, err error) {
	err = d.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+qualify(d, "river_job")+` WHERE NOT `+ourJob+`)`).Scan(&found)
	return found, err
}

// qualify returns the full name of something in the store's schema.
func qualify(d *postgres.Dispatch, name string) string {
	return pgx.Identifier{d.Schema, name}.Sanitize()
}
