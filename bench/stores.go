package main

import (
	"database/sql"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

// A store is one of takeln's, with default settings.
type store struct {
	checkpoint.Store
	// size returns the bytes in use: a database's pages, or the memory store's records.
	size func() int64
}

// A storeKind opens an empty store.
type storeKind func(*lab) store

func discard(*lab) store { return store{checkpoint.Discard, func() int64 { return 0 }} }

func inMemory(l *lab) store {
	s := memory.New()
	l.closeLater(s.Close)
	return store{s, func() (total int64) {
		for q := (checkpoint.Query{}); ; {
			page := must(s.List(l.ctx, q))
			for _, head := range page.Heads {
				for _, record := range must(s.Read(l.ctx, head.Thread, 1, int(head.Seq))) {
					total += int64(len(record.Data))
				}
			}
			if q.Cursor = page.Next; q.Cursor == "" {
				return total
			}
		}
	}}
}

func onSQLite(l *lab) store { return l.openSQLite(l.tempFile()) }

// openSQLite needs no check of its own: Open fails unless it reads back WAL and synchronous=FULL.
func (l *lab) openSQLite(path string) store {
	s := must(sqlite.Open(l.ctx, path))
	l.closeLater(s.Close)
	db := l.openSQL("sqlite3", path, "mode=ro")
	return store{s, func() int64 { return l.sqliteSize(db) }}
}

func (l *lab) openSQL(driver, path, options string) *sql.DB {
	db := must(sql.Open(driver, (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String()))
	l.closeLater(db.Close)
	return db
}

func (l *lab) sqliteSize(db *sql.DB) (size int64) {
	check(db.QueryRowContext(l.ctx, `SELECT (page_count - freelist_count) * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size))
	return size
}

// A syncMode is a value of SQLite's PRAGMA synchronous.
type syncMode int

const (
	syncNormal syncMode = 1
	syncFull   syncMode = 2
)

// expectSync checks every connection of a pool, since the setting is each one's own.
func (l *lab) expectSync(db *sql.DB, want syncMode) {
	for range db.Stats().MaxOpenConnections {
		conn := must(db.Conn(l.ctx))
		defer conn.Close()
		var journal string
		var mode syncMode
		check(conn.QueryRowContext(l.ctx, "SELECT * FROM pragma_journal_mode, pragma_synchronous").Scan(&journal, &mode))
		expect("journal_mode", journal, "wal")
		expect("synchronous", mode, want)
	}
}

func onPostgres(l *lab) store {
	db := l.newDatabase()
	s := must(postgres.Open(l.ctx, db.url))
	l.closeLater(s.Close)
	return store{s, db.size}
}

// A database is an empty one on the throwaway Postgres, and is known to sync each commit.
type database struct {
	url  string
	conn *pgx.Conn
	size func() int64
}

func (l *lab) newDatabase() database {
	server := fixture(l, "postgres", func(l *lab) *pgtest.Server {
		server := must(pgtest.Start())
		l.cleanup(server.Close)
		return server
	})
	address, drop, err := server.CreateDatabase()
	check(err)
	l.closeLater(drop)
	conn := must(pgx.Connect(l.ctx, address))
	l.closeLater(func() error { return conn.Close(l.ctx) })
	show := func(setting string) (value string) {
		check(conn.QueryRow(l.ctx, "SELECT current_setting($1)", setting).Scan(&value))
		return value
	}
	expect("fsync", show("fsync"), "on")
	expect("synchronous_commit", show("synchronous_commit"), "on")
	l.postgresVersion, _, _ = strings.Cut(show("server_version"), " ")
	return database{address, conn, func() (size int64) {
		check(conn.QueryRow(l.ctx, "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables").Scan(&size))
		return size
	}}
}

// An inserter opens a database, and returns the least that it can do to save a
// step: one prepared, synced insert into a table with no index to keep.
type inserter func(*lab) func(data []byte)

func sqliteInsert(l *lab) func([]byte) {
	db := l.openSQL("sqlite3", l.tempFile(), "_journal_mode=WAL&_synchronous=FULL")
	db.SetMaxOpenConns(1)
	must(db.Exec("CREATE TABLE log (data BLOB)"))
	l.expectSync(db, syncFull)
	insert := must(db.Prepare("INSERT INTO log VALUES (?)"))
	l.closeLater(insert.Close)
	// A new WAL is slower to sync until it has reached its full length, so fill it once.
	must(insert.Exec(make([]byte, l.size(5<<20))))
	return func(data []byte) { expect("rows", must(must(insert.Exec(data)).RowsAffected()), 1) }
}

func postgresInsert(l *lab) func([]byte) {
	conn := l.newDatabase().conn
	must(conn.Exec(l.ctx, "CREATE TABLE log (data bytea)"))
	return func(data []byte) {
		expect("rows", must(conn.Exec(l.ctx, "INSERT INTO log VALUES ($1)", data)).RowsAffected(), 1)
	}
}
