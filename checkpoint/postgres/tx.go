package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

var errInTx = errors.New("a thread cannot be run or changed inside the caller's transaction, only started detached or sent a message")

// InTx returns a view of the store inside tx, a transaction on the same
// database, so that a thread is started or posted to if and only if tx commits.
//
// The view reads threads, posts to them, and creates those whose first commit
// releases them. It gives no lease. Refusals such as [checkpoint.ErrExists] and
// [checkpoint.ErrStale] leave tx usable. No error is [checkpoint.ErrUnavailable],
// since only the caller can try its transaction again.
//
// A thread that was posted to cannot be written to or found due until tx ends;
// no other thread waits. Keep the store open until then, as it is the store that
// tells other processes. Like tx, the view is for one goroutine at a time.
func (s *Store) InTx(tx pgx.Tx) checkpoint.Store {
	v := &view{store: s, tx: tx}
	v.Reader = sqlstore.Through(s.core, v)
	return v
}

type view struct {
	sqlstore.Reader
	store *Store
	tx    pgx.Tx
}

var (
	_ checkpoint.Queuer = (*view)(nil)
	_ checkpoint.Sharer = (*view)(nil)
)

func txError(err error) error { return fmt.Errorf("use the caller's transaction: %w", err) }

// Query changes no setting of the planner, as it would last for the rest of the transaction.
func (v *view) Query(ctx context.Context, _ sqlstore.Purpose, sql string, args []any, each func(sqlstore.Row) error) error {
	// An ended Tx still gives out its connection, which may be in another's hands by now.
	if _, err := v.tx.Exec(ctx, ";"); err != nil {
		return txError(err)
	}
	return (&request{sql: sql, args: args, each: each}).send(ctx, v.tx.Conn())
}

// write sends r, and has other processes told when the transaction ends.
func (v *view) write(ctx context.Context, r request) error {
	var id int64
	if err := v.tx.QueryRow(ctx, `SELECT pg_current_xact_id()::text::bigint`, unprepared).Scan(&id); err != nil {
		return txError(err)
	}
	v.store.db.txs.add(id)
	return r.send(ctx, v.tx.Conn())
}

func (v *view) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, _ checkpoint.Holder) (checkpoint.Lease, error) {
	if err := contract.Create(ctx, thread, graph, &first); err != nil {
		return nil, err
	}
	if !first.Release {
		return nil, errInTx
	}
	c := sqlstore.FirstCommit(&first, thread, graph, sqlstore.NewToken())
	route(ctx, c)
	var outcomes []int64
	err := v.write(ctx, v.store.db.commitRequest([]*sqlstore.Commit{c}, true, &outcomes))
	if err == nil && outcomes[0] == 0 {
		err = checkpoint.ErrExists
	}
	return nil, err
}

func (v *view) Post(ctx context.Context, thread string, stamp int64, key string, data []byte) error {
	if err := contract.Call(ctx, thread); err != nil {
		return err
	}
	var result int64
	err := v.write(ctx, v.store.db.postRequest(thread, stamp, key, data, &result))
	return cmp.Or(err, refusal(result))
}

func (v *view) Acquire(context.Context, string, checkpoint.Holder) (checkpoint.Lease, error) {
	return nil, errInTx
}

func (v *view) Rewrite(context.Context, string, checkpoint.Rewrite) error { return errInTx }

func (v *view) DueInTurn(context.Context, checkpoint.Round) (checkpoint.Agenda, string, error) {
	return checkpoint.Agenda{}, "", errInTx
}

func (v *view) Watch(ctx context.Context, changed func()) error { return v.store.Watch(ctx, changed) }

func (v *view) Durable() bool { return true }
