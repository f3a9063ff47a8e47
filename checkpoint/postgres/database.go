package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/group"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

const (
	// patience bounds every request, since a connection can die without a word.
	patience = time.Minute
	// lanes lets one batch travel or sync while the server works on another.
	lanes = 2

	// byIndex leaves the planner no choice but to walk an index, even with statistics that are out of date.
	byIndex = `SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_sort', 'off', true), set_config('jit', 'off', true)`
	// oncePlanned has a lookup keep one plan, which must suit the tables once they have grown.
	oncePlanned = `SELECT set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)`
	// strictly undoes defaults under which a commit could be lost, or would often conflict, or
	// that hide the warning that [hearCancelledWaits] needs.
	strictly = `BEGIN ISOLATION LEVEL READ COMMITTED;
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
		SET LOCAL client_min_messages = warning`
)

// A database is the [sqlstore.Backend] of one schema.
type database struct {
	settings
	sql    statements
	owner  int64
	pool   *pgxpool.Pool
	aside  *pgxpool.Pool // one connection, for upkeep
	lax    bool          // the session's defaults call for strictly
	pooled bool          // PgBouncer or its like is in the way
	group  group.Group[*sqlstore.Commit]
	takes  group.Group[*sqlstore.Handover]
	lines  lines

	closed    atomic.Bool
	forgetful atomic.Bool               // something has dropped a prepared statement
	renewed   atomic.Pointer[time.Time] // when the last renewal that succeeded was sent

	news     chan struct{} // holds a token while other processes are yet to be told
	txs      *txWatch
	untold   *untold
	snapshot string // as Changed last saw it
	stop     context.CancelFunc
	running  sync.WaitGroup
}

type statements struct {
	commit, write, step, hand, take, post, rewrite, delete string
	renew, leave, confirm, ring, rings, ended              string
	look, rewriteChunks, expire, tell, saveGate, gather    string
}

func openDatabase(ctx context.Context, pool *pgxpool.Pool, s settings) (*database, error) {
	config := pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = 1, 0, 0
	config.ConnConfig.OnNotification = passToListener
	hearCancelledWaits(config)
	aside, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	db := &database{
		settings: s, owner: sqlstore.NewToken(), pool: pool, aside: aside,
		news: make(chan struct{}, 1), txs: newTxWatch(), untold: newUntold(),
	}
	db.sql = statements{
		commit: s.qualify(`SELECT takeln_commit2($1, $2, $3, $4::jsonb, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`),
		step:   s.qualify(`SELECT takeln_step2($1, $2, $3, $4, $5::jsonb, $6, $7, $8)`),
		write: s.qualify(`SELECT takeln_write($1, $2, $3, $4, $5::jsonb, $6, $7, $8,
			$9, $3 - 1, $10, $11, $12, CASE WHEN $13 THEN $14 END, $15, $16, $17, $18,
			nullif($19, '')::jsonb, $20, $21, $22, $23, nullif($24, ''), nullif($25, 0), nullif($26, 0))`),
		hand:    s.qualify(`SELECT * FROM takeln_hand($1, $2, $3, $4, $5)`),
		take:    s.qualify(`SELECT * FROM takeln_take($1, $2, $3, $4)`),
		post:    s.qualify(`SELECT takeln_post($1, $2, $3, $4)`),
		rewrite: s.qualify(`SELECT takeln_rewrite2($1, $2, $3, $4, $5, $6)`),
		delete:  s.qualify(`SELECT takeln_delete($1, $2)`),
		renew:   s.qualify(`SELECT takeln_renew($1, $2)`),
		leave:   s.qualify(`DELETE FROM takeln_owners WHERE id = $1 OR expires < now() - interval '1 day'`),
		confirm: `SELECT setval($1::regclass, nextval($1::regclass)) WHERE current_setting('synchronous_standby_names') <> ''`,
		ring:    `SELECT pg_notify($1, ''), nextval($2::regclass), set_config('synchronous_commit', 'off', true)`,
		rings:   s.qualify(`SELECT last_value + is_called::integer FROM takeln_bell`),
		ended:   `SELECT ARRAY(SELECT id FROM unnest($1) id WHERE pg_visible_in_snapshot(id::text::xid8, pg_current_snapshot()))`,

		look:          s.qualify(`SELECT * FROM takeln_look($1, $2, $3, $4, $5, $6)`),
		rewriteChunks: s.qualify(`SELECT takeln_rewrite_chunks($1, $2, $3, $4)`),
		expire:        s.qualify(`SELECT takeln_expire($1, $2)`),
		saveGate:      s.qualify(`SELECT takeln_save_gate($1, $2, $3, $4, $5, $6)`),
		gather:        s.qualify(`SELECT takeln_gather($1, $2, $3)`),
		tell:          `SELECT pg_notify($1, $2), set_config('synchronous_commit', 'off', true)`,
	}
	db.group = group.Group[*sqlstore.Commit]{Lanes: lanes, Batch: db.batch, Alone: db.alone}
	db.takes = group.Group[*sqlstore.Handover]{Lanes: 1, Batch: db.take} // one lane makes larger batches

	var cut bool
	err = aside.AcquireFunc(ctx, func(c *pgxpool.Conn) error {
		defer func() { cut = c.Conn().IsClosed() && ctx.Err() == nil }()
		if err := s.prepare(ctx, c.Conn()); err != nil {
			return err
		}
		if db.pooled, err = pooled(ctx, c.Conn()); err != nil {
			return err
		}
		return c.QueryRow(ctx, `SELECT current_setting('synchronous_commit') = 'off'
			OR current_setting('client_min_messages') = 'error'
			OR current_setting('default_transaction_isolation') <> 'read committed'`, unprepared).Scan(&db.lax)
	})
	if err != nil {
		aside.Close()
		// Unlike an open store, this one has no reason to think that its URL is right.
		if _, ok := errors.AsType[*pgconn.ConnectError](err); (ok || cut) && passingCode(err) {
			err = classify(err)
		}
		return nil, err
	}
	lifetime, stop := context.WithCancel(context.Background())
	db.stop = stop
	db.running.Go(func() { db.keepRinging(lifetime) })
	db.running.Go(func() { db.keepTelling(lifetime) })
	db.running.Go(func() { db.keepWatchingTxs(lifetime) })
	return db, nil
}

// Close gives up on a database that it cannot reach, where the leases run out by themselves.
func (db *database) Close() error {
	db.stop()
	db.running.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), db.upkeepPatience())
	defer cancel()
	held := db.renewed.Load() != nil
	if held {
		_ = db.write(ctx, db.aside, request{sql: db.sql.leave, args: []any{db.owner}})
	}
	if held || len(db.news) > 0 || len(db.txs.ids()) > 0 {
		_ = db.ring(ctx)
	}
	db.closed.Store(true)
	db.aside.Close()
	if db.ownPool {
		db.pool.Close()
	}
	return nil
}

// run sends r on a connection from pool. If ctx ends once r is on its way, the
// error wraps both ctx's and ErrUnavailable, for r may yet take effect.
func (db *database) run(ctx context.Context, pool *pgxpool.Pool, r request) error {
	if db.closed.Load() {
		return contract.ErrClosed
	}
	limit := patience
	if pool == db.aside {
		limit = db.upkeepPatience()
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := pool.Acquire(bounded)
	if err != nil {
		return cmp.Or(ctx.Err(), classify(timedOut(bounded, limit, err)))
	}
	defer conn.Release() // which ends a connection left in a failed transaction
	if r.impatient {
		r.before += ";" + db.lines.timeout() // only now, as many may have joined during the wait for a connection
	}
	err = r.send(bounded, conn.Conn())
	switch {
	case err == nil:
		return classify(replicated(conn.Conn().PgConn()))
	case ctx.Err() != nil:
		return sqlstore.Unavailable(ctx.Err())
	case sqlState(err) == readOnly:
		_ = conn.Conn().Close(bounded) // so that the next request looks for the new primary
	}
	return classify(timedOut(bounded, limit, err))
}

// timedOut keeps the store's own deadline from being taken for the caller's.
func timedOut(bounded context.Context, limit time.Duration, err error) error {
	if bounded.Err() != nil {
		return fmt.Errorf("no connection or no reply within %v", limit)
	}
	return err
}

func (db *database) write(ctx context.Context, pool *pgxpool.Pool, r request) error {
	if db.lax {
		r.before, r.after = strictly, "COMMIT"
	}
	sent := time.Now()
	if err := db.runPrepared(ctx, pool, r); err != nil {
		return err
	}
	if r.renews {
		db.renewed.Store(&sent)
	}
	// The store hears no warning on a caller's pool, so it cannot tell how a long wait ended.
	if pool == db.pool && !db.ownPool && time.Since(sent) >= longWrite {
		return db.confirm(ctx, db.aside)
	}
	return nil
}

// runPrepared is run for a statement whose text never varies.
func (db *database) runPrepared(ctx context.Context, pool *pgxpool.Pool, r request) error {
	r.named = !db.pooled && !db.forgetful.Load()
	err := db.run(ctx, pool, r)
	if r.named && sqlState(err) == noSuchStatement {
		db.forgetful.Store(true)
		return db.runPrepared(ctx, pool, r)
	}
	return err
}

func (db *database) Query(ctx context.Context, purpose sqlstore.Purpose, sql string, args []any, each func(sqlstore.Row) error) error {
	r := request{before: byIndex, sql: sql, args: args, each: each}
	var err error
	switch purpose {
	case sqlstore.Lookup:
		r.before = oncePlanned
		err = db.runPrepared(ctx, db.pool, r)
	case sqlstore.Walk:
		r.before = byIndex + `, set_config('plan_cache_mode', 'force_generic_plan', true)`
		err = db.runPrepared(ctx, db.pool, r)
	case sqlstore.Upkeep:
		err = db.run(ctx, db.aside, r)
	default:
		err = db.run(ctx, db.pool, r)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// beat is the time between heartbeats, so that a lease outlasts two that fail.
func (db *database) beat() time.Duration { return db.lease / 4 }

func (db *database) upkeepPatience() time.Duration { return max(db.beat(), 2*time.Second) }

func (db *database) Renew(ctx context.Context) error {
	return db.write(ctx, db.aside, request{sql: db.sql.renew, args: []any{db.owner, db.lease.Microseconds()}, renews: true})
}

// overdue reports whether no heartbeat is recent.
func (db *database) overdue() bool {
	last := db.renewed.Load()
	return last == nil || time.Since(*last) > db.lease/3
}

// asHolder fills in a write's first two arguments, the owner and a renewal.
// If the write keeps a lease and one is overdue, it renews too.
func (db *database) asHolder(keeps bool, r request) request {
	r.renews = keeps && db.overdue()
	r.args[0], r.args[1] = db.owner, int64(0)
	if r.renews {
		r.args[1] = db.lease.Microseconds()
	}
	return r
}
