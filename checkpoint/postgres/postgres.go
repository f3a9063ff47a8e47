// Package postgres keeps threads in PostgreSQL, for any number of machines.
//
// Concurrent threads share transactions, and each takes one round trip. Leases
// run on the database's clock. The store keeps no state in a session, so it
// works behind PgBouncer in transaction mode with no setting.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// A Store is a [checkpoint.Store] in one schema of a PostgreSQL database.
type Store struct {
	*core
	db *database
}

type core = sqlstore.Store

var (
	_ checkpoint.Gatekeeper = (*Store)(nil)
	_ checkpoint.Sharer     = (*Store)(nil)
	_ checkpoint.Streamer   = (*Store)(nil)
)

// An Option changes how a store is opened.
type Option func(*settings)

type settings struct {
	schema string
	lease  time.Duration
	// create allows tables to be made, and ownPool has Close close the pool.
	create, ownPool bool
}

// WithSchema names the schema that holds the store's tables. The default is "takeln".
func WithSchema(name string) Option { return func(s *settings) { s.schema = name } }

// WithLease sets how long this process keeps its threads after the database
// last heard from it. The default is 8 seconds, and the least is 100 milliseconds.
// A longer lease rides out longer stalls, and delays recovery from a crash.
func WithLease(d time.Duration) Option { return func(s *settings) { s.lease = d } }

func (s *settings) apply(opts []Option) error {
	s.schema, s.lease = "takeln", 8*time.Second
	for _, opt := range opts {
		opt(s)
	}
	odd := func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError || r == '$' || r == '#' }
	if s.schema == "" || len(s.schema) > 63 || strings.ContainsFunc(s.schema, odd) {
		return fmt.Errorf("schema name %.70q is not 1 to 63 bytes of printable text without $ or #", s.schema)
	}
	if s.lease < 100*time.Millisecond {
		return fmt.Errorf("a lease of %v is shorter than 100ms", s.lease)
	}
	return nil
}

// Open connects to the database at url, which is a URL or a list of
// keyword=value pairs as pgxpool reads them, and makes the store's tables if
// they are missing. It migrates a store in an earlier format, which earlier
// versions of takeln then refuse to open. Its errors never hold the password.
//
// Open does not wait for a database that refuses connections. Once the store is
// open, such a refusal is [checkpoint.ErrUnavailable], whatever its cause.
//
// ctx bounds only the opening.
func Open(ctx context.Context, url string, opts ...Option) (*Store, error) {
	return dial(ctx, url, settings{create: true, ownPool: true}, opts)
}

// OpenExisting is like [Open], but makes no store, and needs only the right to read
// one in the current format. If there is none, its error wraps [io/fs.ErrNotExist].
// It removes expired chunks only from its first commit on.
func OpenExisting(ctx context.Context, url string, opts ...Option) (*Store, error) {
	return dial(ctx, url, settings{ownPool: true}, opts)
}

// New is like [Open], but uses the caller's pool, which [Store.Close] leaves
// open. So that a busy pool cannot cost it its leases, the store also makes up
// to two connections of its own, with the pool's configuration.
func New(ctx context.Context, pool *pgxpool.Pool, opts ...Option) (*Store, error) {
	if pool == nil {
		return nil, openError(errors.New("the pool is nil"))
	}
	return open(ctx, pool, settings{create: true}, opts)
}

func dial(ctx context.Context, url string, s settings, opts []Option) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, openError(err)
	}
	hearCancelledWaits(config)
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, openError(err)
	}
	store, err := open(ctx, pool, s, opts)
	if err != nil {
		pool.Close()
	}
	return store, err
}

func open(ctx context.Context, pool *pgxpool.Pool, s settings, opts []Option) (*Store, error) {
	if err := s.apply(opts); err != nil {
		return nil, openError(err)
	}
	db, err := openDatabase(ctx, pool, s)
	if err != nil {
		return nil, openError(err)
	}
	store := &Store{sqlstore.New(db, db.dialect(), db.owner, db.beat()), db}
	if s.create {
		sqlstore.Sweep(store.core)
	}
	return store, nil
}

func openError(err error) error { return fmt.Errorf("open Postgres store: %w", err) }

// Close frees the threads that the store holds and ends its connections. Later calls fail.
func (s *Store) Close() error { return s.core.Close() }
