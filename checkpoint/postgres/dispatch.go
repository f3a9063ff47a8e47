package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// A Dispatch is for package worker, and changes with it. Programs have no use for one.
//
// It remembers which due threads have a job in a queue. Such a thread has the
// owner [sqlstore.Dispatched] until somebody takes it or its job is given up.
type Dispatch struct {
	// Pool is apart from the store's, so that a queue cannot hold up steps. It
	// works with plain pgx calls, even if Pooled says that a pooler is in the way.
	Pool   *pgxpool.Pool
	Pooled bool
	Schema string

	store *Store
}

type queueKey struct{}

// InQueue is for package worker. It returns a context under which the threads that a store creates get the queue.
func InQueue(ctx context.Context, queue string) context.Context {
	return context.WithValue(ctx, queueKey{}, queue)
}

func route(ctx context.Context, c *sqlstore.Commit) {
	if c.ID == 0 {
		c.Queue, _ = ctx.Value(queueKey{}).(string)
	}
}

// A Ticket is a due thread that needs a job.
type Ticket struct {
	Thread, Graph string
	// Queue is empty if none was chosen.
	Queue string
	checkpoint.Share
	// Summoned says that the thread was left at a gate, and its only message is a [checkpoint.Summons].
	Summoned bool
}

// Dispatch is for package worker. The caller closes the result's pool.
func (s *Store) Dispatch(ctx context.Context) (*Dispatch, error) {
	config := s.db.pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = 4, 0, 0
	if s.db.pooled {
		config.ConnConfig.DefaultQueryExecMode = unprepared
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return &Dispatch{Pool: pool, Pooled: s.db.pooled, Schema: s.db.schema, store: s}, nil
}

// MayPass reports whether an error from the pool is a fault that may pass.
func (*Dispatch) MayPass(err error) bool { return mayPass(err) }

// DueInTurn is [Store.DueInTurn] without the threads that have a job.
func (d *Dispatch) DueInTurn(ctx context.Context, r checkpoint.Round) (checkpoint.Agenda, string, error) {
	return sqlstore.Undispatched(ctx, d.store.core, r)
}

// beginBriefly begins a transaction whose locks do not outlast a process that
// stalls. A crash of the server may lose it, which leaves its threads as they were.
const beginBriefly = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s';
	SET LOCAL synchronous_commit = off; SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off`

// Briefly calls do in a transaction that a crash may lose, and that ends if this process stalls.
func (d *Dispatch) Briefly(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return pgx.BeginTxFunc(ctx, d.Pool, pgx.TxOptions{BeginQuery: beginBriefly}, func(tx pgx.Tx) error { return do(ctx, tx) })
}

// Enqueue has insert make a job for each thread that is still as due says, and
// returns how many there were. insert returns the jobs' ids in order. Threads
// that another transaction has locked are left out, so nobody waits and no
// thread gets two jobs.
func (d *Dispatch) Enqueue(ctx context.Context, due []checkpoint.Head, insert func(context.Context, pgx.Tx, []Ticket) ([]int64, error)) (int, error) {
	db := d.store.db
	names, seqs := make([]string, len(due)), make([]int64, len(due))
	for i := range due {
		names[i], seqs[i] = due[i].Thread, due[i].Seq
	}
	var ids []int64
	err := d.Briefly(ctx, func(ctx context.Context, tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, db.qualify(`
			SELECT x.n - 1, t.* FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY x(name, seq, n) CROSS JOIN LATERAL (
				SELECT t.id, coalesce(t.queue, ''), coalesce(t.priority, 0), coalesce(t.ready = 0, false) FROM takeln_threads t
				WHERE t.name = x.name AND t.seq = x.seq AND (t.owner + 0 IN (0, -2) OR t.owner > 0 AND NOT `)+db.dialect().Alive("t.owner")+`)
				FOR NO KEY UPDATE SKIP LOCKED) t`, names, seqs)
		tickets, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (t Ticket, err error) {
			var i, id int64
			err = row.Scan(&i, &id, &t.Queue, &t.Priority, &t.Summoned) // a thread of format 1 has no priority in its head
			t.Thread, t.Graph, t.Tenant, ids = due[i].Thread, due[i].Graph, due[i].Tenant, append(ids, id)
			return t, err
		})
		if err != nil || len(tickets) == 0 {
			return err
		}
		jobs, err := insert(ctx, tx, tickets)
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, db.qualify(`UPDATE takeln_threads t SET owner = -1, lease = 0,
			job = ($2::bigint[])[array_position($1::bigint[], t.id)] WHERE t.id = ANY($1)`), ids, jobs)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("queue due threads: %w", err)
	}
	return len(ids), nil
}

// Jobs returns, in order, at most limit of the jobs after the given one that threads are waiting for.
func (d *Dispatch) Jobs(ctx context.Context, after int64, limit int) (jobs []int64, err error) {
	err = d.store.db.Query(ctx, sqlstore.Search, d.store.db.qualify(`
		SELECT ARRAY(SELECT job FROM takeln_threads WHERE owner = -1 AND job > $1 ORDER BY job LIMIT $2)`),
		[]any{after, int64(limit)}, into(&jobs))
	return jobs, err
}

// GiveUp has the threads that wait for these jobs stop waiting, and returns how many there were.
func (d *Dispatch) GiveUp(ctx context.Context, jobs []int64) (n int64, err error) {
	err = d.Briefly(ctx, func(ctx context.Context, tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, d.store.db.qualify(`UPDATE takeln_threads SET owner = 0 WHERE id = ANY(ARRAY(
			SELECT id FROM takeln_threads WHERE owner = -1 AND job = ANY($1::bigint[]) FOR NO KEY UPDATE SKIP LOCKED))`), jobs)
		n = tag.RowsAffected()
		return err
	})
	return n, err
}
