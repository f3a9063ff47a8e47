package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

const (
	format = 1
	// setUpLock is the advisory lock under which tables are made.
	setUpLock = 0x74616b656c6e // "takeln"
)

//go:embed schema.sql
var schemaSQL string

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
		Seq: "l.seq", Key: "l.seq", MaxSeq: math.MaxInt64,
	}
}

// unprepared keeps pgx from naming statements, which a pooler would lose.
const unprepared = pgx.QueryExecModeExec

// prepare makes the tables if need be, and checks that this role and version can use them.
func (s *settings) prepare(ctx context.Context, conn *pgx.Conn) error {
	_, made, err := s.look(ctx, conn)
	switch {
	case err != nil || made:
	case s.create:
		err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(pgx.Tx) error { return s.lay(ctx, conn) })
		if err != nil {
			err = fmt.Errorf("make tables in schema %q: %w", s.schema, err)
		}
	default:
		err = fmt.Errorf("schema %q holds no store: %w", s.schema, fs.ErrNotExist)
	}
	if err != nil {
		return err
	}

	var version int
	if err := conn.QueryRow(ctx, s.qualify(`SELECT version FROM takeln_format`), unprepared).Scan(&version); err != nil {
		return fmt.Errorf("read the format of the store in schema %q: %w", s.schema, err)
	}
	if version != format {
		return fmt.Errorf("the store has format %d, and this version of takeln knows only format %d; upgrade takeln", version, format)
	}
	if s.create {
		return s.checkRights(ctx, conn)
	}
	return nil
}

// look reads the catalogue itself, since to_regclass may answer from a cache that is out of date.
func (s *settings) look(ctx context.Context, conn *pgx.Conn) (schema, tables bool, err error) {
	err = conn.QueryRow(ctx, `
		SELECT count(n.oid) > 0, count(c.oid) > 0 FROM pg_namespace n
		LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = 'takeln_format'
		WHERE n.nspname = $1`, unprepared, s.schema).Scan(&schema, &tables)
	return schema, tables, err
}

func (s *settings) lay(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d)`, int64(setUpLock))); err != nil {
		return err
	}
	schema, tables, err := s.look(ctx, conn)
	if err != nil || tables {
		return err
	}
	sql := s.qualify(schemaSQL + fmt.Sprintf(`INSERT INTO takeln_format VALUES (%d)`, format))
	// Even with IF NOT EXISTS, this needs a right that the schema's owner may lack.
	if !schema {
		sql = `CREATE SCHEMA ` + pgx.Identifier{s.schema}.Sanitize() + `;` + sql
	}
	_, err = conn.Exec(ctx, sql)
	return err
}

// checkRights finds at start-up what would otherwise fail in the middle of a thread.
func (s *settings) checkRights(ctx context.Context, conn *pgx.Conn) error {
	var readOnly bool
	var lacking string
	err := conn.QueryRow(ctx, `
		SELECT current_setting('transaction_read_only')::boolean, coalesce(min(p || ' on ' || c.relname), '')
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p
		WHERE n.nspname = $1 AND c.relname ~ '^takeln_(owners|threads|log|inbox|terms|bell)$'
			AND (c.relkind = 'r' OR p IN ('SELECT', 'UPDATE')) AND NOT has_table_privilege(c.oid, p)`,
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
