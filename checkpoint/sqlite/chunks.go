package sqlite

import (
	"cmp"
	"context"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

// One call of Expire removes at most this many chunks, and little more than this many bytes.
const (
	expireChunks = 1000
	expireBytes  = 8 << 20
)

// checkHead stands in for updateHead in a commit of chunks alone.
func checkHead(w *conn, c *sqlstore.Commit) (bool, error) {
	return w.get(`SELECT posted > taken FROM threads WHERE id = ? AND lease = ? AND seq = ?`, []any{c.ID, c.Token, c.Last()}, &c.Mail)
}

func writeChunks(w *conn, c *sqlstore.Commit) error {
	for _, chunk := range c.Chunks {
		// A commit of chunks alone leaves no trace in the head that would refuse its repeat.
		_, err := w.run(`INSERT INTO chunks VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			place(c.ID, chunk.Seq), chunk.Chunk, c.Mark, contract.Never, chunk.Data)
		if err != nil {
			return err
		}
	}
	if c.Expires == contract.Never {
		return nil
	}
	// The chunks that have no expiry are those after the last that has one.
	from, number, end := place(c.ID, 0), int64(0), place(c.ID, maxSeq)
	_, err := w.get(`SELECT place, number FROM chunks WHERE place BETWEEN ? AND ? AND expires <> ?
		ORDER BY place DESC, number DESC LIMIT 1`, []any{from, end, contract.Never}, &from, &number)
	if err != nil {
		return err
	}
	_, err = w.run(`UPDATE chunks SET expires = ? WHERE (place, number) > (?, ?) AND place <= ?`, c.Expires, from, number, end)
	return err
}

func (db *database) RewriteChunks(ctx context.Context, thread string, chunks []checkpoint.Chunk) error {
	var refusal error
	err := db.write(ctx, sqlstore.ChunkSize(chunks), func(w *conn) error {
		var id int64
		found, err := w.get(`SELECT id FROM threads WHERE name = ?`, []any{thread}, &id)
		if err != nil || !found {
			refusal = checkpoint.ErrNotFound
			return err
		}
		refusal = nil
		for _, c := range chunks {
			if _, err := w.run(`UPDATE chunks SET data = ? WHERE place = ? AND number = ?`, c.Data, nearest(id, c.Seq), c.Chunk); err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(err, refusal)
}

func (db *database) Expire(ctx context.Context, now int64) (removed bool, err error) {
	err = db.write(ctx, 0, func(w *conn) error {
		n, err := w.exec(`DELETE FROM chunks WHERE rowid IN (
			SELECT id FROM (SELECT id, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS earlier FROM (
				SELECT rowid AS id, length(data) AS size FROM chunks WHERE `+sqlstore.Expiring+` AND expires <= ? LIMIT ?))
			WHERE earlier < ?)`, now, int64(expireChunks), int64(expireBytes))
		removed = n > 0
		return err
	})
	return removed, err
}
