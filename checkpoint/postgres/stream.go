package postgres

import (
	"cmp"
	"context"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// expireChunks is how many chunks one call of Expire removes at most.
const expireChunks = 1000

func (db *database) Look(ctx context.Context, looks []*sqlstore.Look, budget int) error {
	n := len(looks)
	names, seqs, numbers := make([]string, n), make([]int64, n), make([]int64, n)
	for i, l := range looks {
		names[i], seqs[i], numbers[i] = l.Thread, l.After.Seq, l.After.Chunk
	}
	var which, seq, number int64
	var flag bool
	var data []byte
	dest := []any{&which, &seq, &number, &flag, &data}
	err := db.runPrepared(ctx, db.pool, request{
		sql: db.sql.look, args: []any{names, seqs, numbers, time.Now().UnixMicro(), int64(contract.TailBytes), int64(budget)},
		each: func(r sqlstore.Row) error {
			if err := r.Scan(dest...); err != nil {
				return err
			}
			if l := looks[which]; l.Seq == 0 {
				l.Seq, l.Stamp, l.More = seq, number, flag
			} else {
				l.Add(checkpoint.Place{Seq: seq, Chunk: number}, flag, data)
			}
			return nil
		},
	})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// Changed compares snapshots, which differ once any transaction of the server has written and ended.
func (db *database) Changed(ctx context.Context) (bool, error) {
	was := db.snapshot
	err := db.run(ctx, db.aside, request{sql: `SELECT pg_current_snapshot()::text`, each: into(&db.snapshot)})
	return db.snapshot != was, err
}

// chunkColumns holds chunks as the arrays that the functions in format2.sql take.
type chunkColumns struct {
	seqs, numbers []int64
	payloads      [][]byte
}

func (cs *chunkColumns) add(c checkpoint.Chunk) {
	cs.seqs, cs.numbers, cs.payloads = append(cs.seqs, c.Seq), append(cs.numbers, c.Chunk), append(cs.payloads, notNull(c.Data))
}

func (db *database) RewriteChunks(ctx context.Context, thread string, chunks []checkpoint.Chunk) error {
	var cs chunkColumns
	for _, c := range chunks {
		cs.add(c)
	}
	return db.rewrite(ctx, thread, db.sql.rewriteChunks, thread, cs.seqs, cs.numbers, cs.payloads)
}

func (db *database) Expire(ctx context.Context, now int64) (removed bool, err error) {
	err = db.write(ctx, db.pool, request{sql: db.sql.expire, args: []any{now, int64(expireChunks)}, each: into(&removed)})
	return removed, err
}
