package sqlite

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// streams is the part of a [sqlstore.Backend] that reads streams, on whatever connection it is lent.
type streams struct {
	lend func(context.Context, func(*conn) error) error
}

// tailQueries are the queries of a look at one format.
type tailQueries struct{ head, tail string }

const recordsAfter = `SELECT place, 0, snapshot, data FROM log WHERE place > ?1 AND place <= ?4`

var (
	withChunks = tailQueries{
		head: `SELECT id, seq, stamp, seq > ?2 OR EXISTS (
			SELECT 1 FROM chunks WHERE place = (t.id << ` + strconv.Itoa(seqBits) + `) + t.seq AND number > ?3 AND expires > ?4)
			FROM threads t WHERE name = ?1`,
		// SQLite merges the two indexes, so it reads no further than its caller does.
		tail: recordsAfter + ` UNION ALL SELECT place, number, false, data FROM chunks
			WHERE (place, number) > (?1, ?2) AND place <= ?4 AND expires > ?3 ORDER BY 1, 2`,
	}
	// Format 1 has no table of chunks, and a viewer does not migrate it.
	withoutChunks = tailQueries{
		head: `SELECT id, seq, stamp, seq > ?2 FROM threads WHERE name = ?1 AND ?4 NOTNULL`, // it must take as many arguments
		tail: recordsAfter + ` ORDER BY place`,
	}
)

var errTailFull = errors.New("the tail is full")

func (s streams) Look(ctx context.Context, looks []*sqlstore.Look, budget int) error {
	return s.lend(ctx, func(c *conn) error {
		if err := c.execAll("BEGIN"); err != nil {
			return err
		}
		defer c.execAll("ROLLBACK") //nolint:errcheck // it wrote nothing
		var version int64
		if _, err := c.get("PRAGMA user_version", nil, &version); err != nil {
			return err
		}
		q, left, now := withChunks, budget, time.Now().UnixMicro()
		if version == 1 {
			q = withoutChunks
		}
		for _, l := range looks {
			size, err := q.look(c, l, now, left > 0)
			if err != nil {
				return err
			}
			left -= size
		}
		return nil
	})
}

// look answers l, with a tail only if fill is set, and returns the tail's size.
func (q tailQueries) look(c *conn, l *sqlstore.Look, now int64, fill bool) (size int, err error) {
	*l = sqlstore.Look{Thread: l.Thread, After: l.After} // this may be a second try
	var id int64
	_, err = c.get(q.head, []any{l.Thread, l.After.Seq, l.After.Chunk, now}, &id, &l.Seq, &l.Stamp, &l.More)
	if err != nil || !l.More || !fill {
		return 0, err
	}
	err = c.query(q.tail, []any{nearest(id, l.After.Seq), l.After.Chunk, now, place(id, maxSeq)}, func(r sqlstore.Row) error {
		var p checkpoint.Place
		var snapshot bool
		var data []byte
		if err := r.Scan(&p.Seq, &p.Chunk, &snapshot, &data); err != nil {
			return err
		}
		p.Seq &= maxSeq
		l.Add(p, snapshot, data)
		if size += len(data); size >= contract.TailBytes {
			return errTailFull
		}
		return nil
	})
	if errors.Is(err, errTailFull) {
		return size, nil
	}
	return size, err
}

// Changed may report one write once for each connection, since each counts for itself.
func (s streams) Changed(ctx context.Context) (changed bool, err error) {
	err = s.lend(ctx, func(c *conn) error {
		was := c.dataVersion
		_, err := c.get("PRAGMA data_version", nil, &c.dataVersion)
		changed = changed || c.dataVersion != was
		return err
	})
	return changed, err
}
