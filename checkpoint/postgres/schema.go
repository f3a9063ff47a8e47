package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

var (
	//go:embed format1.sql
	format1 string
	//go:embed format2.sql
	format2 string
	//go:embed format2_chunks.sql
	format2Chunks string
	//go:embed format2_gates.sql
	format2Gates string
	//go:embed format2_tenants.sql
	format2Tenants string
	//go:embed format2_rights.sql
	format2Rights string
	//go:embed format2_threads.sql
	format2Threads string
)

// migrations[n] takes a store from format n to n+1, and an empty schema has format 0. One
// that is released never changes. Each must be quick on a large store, and leave the
// tables and functions fit for processes of the format before, which may have them open.
var migrations = [...]string{format1, format2 + format2Chunks + format2Gates + format2Tenants + format2Rights + format2Threads}

const (
	// format is the one that this version writes.
	format = int64(len(migrations))
	// migrationLock is the advisory lock under which tables are made or changed.
	migrationLock = 0x74616b656c6e // "takeln"
	// migrationPause follows a migration that gave up waiting for a lock.
	migrationPause = 250 * time.Millisecond
)

// qualify puts the store's schema before each of its names in sql.
func (s *settings) qualify(sql string) string {
	return strings.ReplaceAll(sql, "takeln_", pgx.Identifier{s.schema}.Sanitize()+".takeln_")
}

func (s *settings) dialect() *sqlstore.Dialect {
	prefix := s.qualify("takeln_")
	return &sqlstore.Dialect{
		Prefix: prefix,
		Param:  "$",
		Alive: func(owner string) string {
			return "EXISTS (SELECT FROM " + prefix + "owners w WHERE w.id = " + owner + " AND w.expires > clock_timestamp())"
		},
		Each: func(rest string) string {
			return "CROSS JOIN LATERAL (SELECT * FROM " + prefix + "threads t " + rest + ") t"
		},
		Between: func(thread, first, last string) string {
			return "l.thread = " + thread + " AND l.seq >= " + first + " AND l.seq <= " + last
		},
		Lacks:    func(key string) string { return "NOT t.fields ? " + key },
		Texts:    func(array string) string { return "jsonb_array_elements_text(CAST(" + array + " AS jsonb))" },
		Share:    "coalesce(t.share, (t.priority - 2) << 60, 0)",
		Now:      "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)",
		Unlocked: unlocked,
		Seq:      "l.seq", Key: "l.seq", MaxSeq: math.MaxInt64,
	}
}

// unprepared keeps pgx from naming statements, which a pooler would lose.
const unprepared = pgx.QueryExecModeExec

// prepare brings the tables to the current format, and checks that this role can use them.
func (s *settings) prepare(ctx context.Context, conn *pgx.Conn) error {
	_, version, err := s.inspect(ctx, conn)
	switch {
	case err != nil:
		return err
	case version == 0 && !s.create:
		return fmt.Errorf("schema %q holds no store: %w", s.schema, fs.ErrNotExist)
	case version < format:
		if err := s.migrateWhenFree(ctx, conn); err != nil {
			return s.migrationError(version, err)
		}
	}
	if s.create {
		return s.checkRights(ctx, conn)
	}
	return nil
}

// inspect reports whether the schema exists, and returns the format of its store, or zero if it has none.
func (s *settings) inspect(ctx context.Context, conn *pgx.Conn) (schema bool, version int64, err error) {
	// This reads the catalogue itself, since to_regclass may answer from a cache that is out of date.
	var tables, renamed bool
	err = conn.QueryRow(ctx, `
		SELECT count(n.oid) > 0, count(c.oid) > 0, count(f.oid) > 0 FROM pg_namespace n
		LEFT JOIN pg_proc f ON f.pronamespace = n.oid AND f.proname = 'takeln_post' AND strpos(f.prosrc, $2) = 0
		LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = 'takeln_format'
		WHERE n.nspname = $1`, unprepared, s.schema, " "+s.qualify("takeln_threads")).Scan(&schema, &tables, &renamed)
	if err != nil || !tables {
		return schema, 0, err
	}
	if renamed {
		return false, 0, fmt.Errorf("the store in schema %q was made in a schema of another name, to which its functions would still write; rename it back", s.schema)
	}
	if err := conn.QueryRow(ctx, s.qualify(`SELECT version FROM takeln_format`), unprepared).Scan(&version); err != nil {
		return false, 0, fmt.Errorf("read the format of the store in schema %q: %w", s.schema, err)
	}
	return schema, version, sqlstore.CheckFormat(version, format)
}

// migrateWhenFree tries again, for a while, if another transaction is using the threads.
func (s *settings) migrateWhenFree(ctx context.Context, conn *pgx.Conn) error {
	for start := time.Now(); ; {
		err := pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(pgx.Tx) error { return s.migrate(ctx, conn) })
		if !blocked(err) {
			return err
		}
		if time.Since(start) > patience || !sqlstore.Sleep(ctx, migrationPause) {
			return errors.Join(fmt.Errorf("a long transaction, such as a dump, is using its threads; try again once that has ended: %w", err), ctx.Err())
		}
	}
}

// migrate reads the format again, once no other process can change it. It runs in a transaction.
func (s *settings) migrate(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d)`, int64(migrationLock))); err != nil {
		return err
	}
	schema, version, err := s.inspect(ctx, conn)
	if err != nil || version == format {
		return err
	}
	sql := s.qualify(strings.Join(migrations[version:], "") + fmt.Sprintf(`UPDATE takeln_format SET version = %d`, format))
	// Even with IF NOT EXISTS, this needs a right that the schema's owner may lack.
	if !schema {
		sql = `CREATE SCHEMA ` + pgx.Identifier{s.schema}.Sanitize() + `;` + sql
	}
	_, err = conn.Exec(ctx, sql)
	return err
}

func (s *settings) migrationError(from int64, err error) error {
	if from == 0 {
		return fmt.Errorf("make tables in schema %q: %w", s.schema, err)
	}
	if code := sqlState(err); code == permissionDenied || code == readOnly {
		return fmt.Errorf("the store in schema %q has format %d, and this connection may not migrate it to format %d; "+
			"open it once on the primary, as the role that owns it: %w", s.schema, from, format, err)
	}
	return fmt.Errorf("migrate the store in schema %q from format %d to %d: %w", s.schema, from, format, err)
}

// checkRights finds at start-up what would otherwise fail in the middle of a thread.
func (s *settings) checkRights(ctx context.Context, conn *pgx.Conn) error {
	var readOnly bool
	var lacking string
	err := conn.QueryRow(ctx, `
		SELECT current_setting('transaction_read_only')::boolean, coalesce((
			SELECT min(p || ' on ' || c.relname) FROM pg_class c, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p
			WHERE c.relnamespace = n.oid AND c.relname ~ '^takeln_(owners|threads|log|chunks|inbox|terms|gates|tickets|tenants|bell)$'
				AND (c.relkind = 'r' OR p IN ('SELECT', 'UPDATE')) AND NOT has_table_privilege(c.oid, p)
		), (
			SELECT min('EXECUTE on ' || f.proname) FROM pg_proc f
			WHERE f.pronamespace = n.oid
				AND f.proname ~ '^takeln_(commit2|step2|write|hand|take|post|rewrite|rewrite2|rewrite_chunks|delete|renew|look|set_expiry|expire|save_gate|gather)$'
				AND NOT has_function_privilege(f.oid, 'EXECUTE')
		), '') FROM pg_namespace n WHERE n.nspname = $1`,
		unprepared, s.schema).Scan(&readOnly, &lacking)
	switch {
	case err != nil:
		return err
	case readOnly:
		return errors.New("the connection is read-only; connect to the primary")
	case lacking != "":
		return fmt.Errorf("permission denied: the role lacks %s in schema %q", lacking, s.schema)
	}
	return nil
}
