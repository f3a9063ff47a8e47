package sqlite

import (
	"cmp"
	"context"
	"fmt"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

func (db *database) Commit(ctx context.Context, c *sqlstore.Commit) error {
	if c.Last() >= maxSeq {
		return fmt.Errorf("a thread on SQLite holds fewer than %d records", maxSeq)
	}
	creating := c.ID == 0
	if creating && !c.Release {
		if err := db.presence.enter(); err != nil {
			return err
		}
	}
	return db.write(ctx, c.Size(), func(w *conn) (err error) {
		switch {
		case creating:
			c.Done, err = db.insertHead(w, c)
		case len(c.Records) == 0:
			c.Done, err = checkHead(w, c)
		default:
			c.Done, err = updateHead(w, c)
		}
		if err != nil || !c.Done {
			return err
		}
		return writeBody(w, c)
	})
}

func (db *database) insertHead(w *conn, c *sqlstore.Commit) (bool, error) {
	var owner, token int64
	if !c.Release {
		owner, token = db.presence.owner, c.Token
	}
	result, err := w.run(`
		INSERT INTO threads (name, graph, status, created, updated, ready, wake, questions, seq, stamp, owner, lease, summary, fields, share)
		VALUES (?1, ?2, ?3, ?4, ?4, iif(?13, ?4, NULL), ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?14)
		ON CONFLICT (name) DO NOTHING`,
		c.Thread, c.Graph, string(c.Status), c.Updated, wake(c), c.Questions, c.Last(), c.FirstStamp(),
		owner, token, c.Summary, cmp.Or(c.Fields, "{}"), c.Ready, c.Share)
	if err != nil {
		return false, err
	}
	if n, err := result.RowsAffected(); err != nil || n == 0 {
		return false, err
	}
	if c.ID, err = result.LastInsertId(); c.ID > maxID {
		return false, fmt.Errorf("a SQLite store numbers at most %d threads", int64(maxID))
	}
	return true, err
}

// updateHead learns of messages by first supposing that there are none. RETURNING would slow every step.
func updateHead(w *conn, c *sqlstore.Commit) (done bool, err error) {
	c.Mail = false
	if done, err = updateHeadIf(w, c); err != nil || done || c.Barrier {
		return done, err
	}
	c.Mail = true
	return updateHeadIf(w, c)
}

// updateHeadIf changes the head only if c.Mail is right.
func updateHeadIf(w *conn, c *sqlstore.Commit) (bool, error) {
	// SQLite rewrites the index entries of every column that is set, changed or not.
	if c.Step {
		n, err := w.exec(`UPDATE threads SET seq = ?4, updated = ?5, summary = ?6
			WHERE id = ?1 AND lease = ?2 AND seq = ?3 AND (posted > taken) = ?7`,
			c.ID, c.Token, c.After(), c.Last(), c.Updated, c.Summary, c.Mail)
		return n > 0, err
	}
	n, err := w.exec(`
		UPDATE threads SET seq = ?4, updated = ?5, summary = ?6, status = ?8, questions = ?9, wake = ?10,
			period = iif(?11 > created, ?11, NULL),
			fields = iif(?12 = '', fields, ?12),
			taken = max(taken, min(?13, posted)),
			ready = iif(?7 OR ?14, ?5, NULL),
			stamp = stamp + (?13 > 0 OR ?15),
			owner = iif(?16, 0, owner),
			lease = iif(?16, 0, lease)
		WHERE id = ?1 AND lease = ?2 AND seq = ?3 AND (posted > max(taken, ?13)) = ?7`,
		c.ID, c.Token, c.After(), c.Last(), c.Updated, c.Summary, c.Mail, string(c.Status), c.Questions, wake(c),
		c.Period, c.Fields, c.Taken, c.Ready, c.Barrier, c.Release)
	return n > 0, err
}

func wake(c *sqlstore.Commit) any {
	if !c.Sleeps {
		return nil
	}
	return c.Wake
}

// writeBody writes all of a commit but the thread's head.
func writeBody(w *conn, c *sqlstore.Commit) error {
	for _, r := range c.Records {
		if _, err := w.run(`INSERT INTO log VALUES (?, ?, ?, ?)`, place(c.ID, r.Seq), r.Snapshot, c.Mark, r.Data); err != nil {
			return err
		}
	}
	if err := writeChunks(w, c); err != nil {
		return err
	}
	if c.Taken > 0 {
		if _, err := w.run(`DELETE FROM inbox WHERE thread = ? AND id <= ?`, c.ID, c.Taken); err != nil {
			return err
		}
	}
	if c.Fields != "" {
		if _, err := w.run(`DELETE FROM terms WHERE thread = ?`, c.ID); err != nil {
			return err
		}
	}
	for _, term := range c.Terms {
		if _, err := w.run(`INSERT INTO terms SELECT id, ?, created FROM threads WHERE id = ?`, term, c.ID); err != nil {
			return err
		}
	}
	if c.Rings() {
		return ring(w)
	}
	return nil
}

func (db *database) Hand(ctx context.Context, h *sqlstore.Handover) error {
	var owner int64
	if h.To != 0 {
		if err := db.presence.enter(); err != nil {
			return err
		}
		owner = db.presence.owner
	}
	return db.write(ctx, 0, func(w *conn) (err error) {
		h.Done, err = w.get(`
			UPDATE threads SET owner = ?, lease = ?, ready = iif(ready IS NULL, NULL, updated)
			WHERE id = ? AND name = ? AND lease = ?
			RETURNING seq, coalesce(ready, wake) IS NOT NULL`,
			[]any{owner, h.To, h.ID, h.Thread, h.From}, &h.Seq, &h.Pending)
		if err != nil || !h.Rings() {
			return err
		}
		return ring(w)
	})
}

func (db *database) Gather(ctx context.Context, strays []sqlstore.Stray) error {
	return db.write(ctx, 256*len(strays), func(w *conn) error {
		for _, s := range strays {
			_, err := w.run(`UPDATE threads SET owner = ?, lease = 0 WHERE id = ? AND lease = ? AND seq = ?`, int64(sqlstore.Gathered), s.ID, s.Token, s.Seq)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (db *database) Post(ctx context.Context, thread string, stamp int64, key string, data []byte) (token int64, err error) {
	var refusal error
	err = db.write(ctx, len(data), func(w *conn) error {
		var id, posted, current int64
		found, err := w.get(`SELECT id, posted, stamp, lease FROM threads WHERE name = ?`, []any{thread}, &id, &posted, &current, &token)
		if refusal = checkpoint.ErrNotFound; err != nil || !found {
			return err
		}
		if refusal = checkpoint.ErrStale; current != stamp {
			return nil
		}
		n, err := w.exec(`INSERT INTO inbox VALUES (?, ?, ?, ?) ON CONFLICT (thread, key) DO NOTHING`, id, posted+1, []byte(key), data)
		if err != nil || n == 0 {
			return err
		}
		refusal = nil
		// A queued thread that is not ready was left at a gate.
		_, err = w.run(`
			UPDATE threads SET posted = posted + 1, ready = iif(? AND status = 'queued' AND ready IS NULL, 0, coalesce(nullif(ready, 0), updated))
			WHERE id = ?`, string(data) == checkpoint.Summons, id)
		if err != nil {
			return err
		}
		return ring(w)
	})
	return token, cmp.Or(err, refusal)
}

func (db *database) Rewrite(ctx context.Context, thread string, r *checkpoint.Rewrite) error {
	first, last := r.Records[0].Seq, r.Records[len(r.Records)-1].Seq
	var refusal error
	err := db.write(ctx, sqlstore.Size(r.Records), func(w *conn) error {
		var id, seq int64
		found, err := w.get(`SELECT id, seq FROM threads WHERE name = ?`, []any{thread}, &id, &seq)
		if refusal = checkpoint.ErrNotFound; err != nil || !found {
			return err
		}
		if refusal = checkpoint.ErrStale; last > seq {
			return nil
		}
		found, err = w.get(`SELECT 1 FROM log WHERE place = ? AND data = ?`, []any{place(id, first), r.Was}, new(int64))
		if err != nil || !found {
			return err
		}
		refusal = nil
		for _, record := range r.Records {
			if _, err := w.run(`UPDATE log SET snapshot = ?, data = ? WHERE place = ?`, record.Snapshot, record.Data, place(id, record.Seq)); err != nil {
				return err
			}
		}
		if !r.Trim {
			return nil
		}
		if _, err := w.run(`DELETE FROM chunks WHERE place BETWEEN ? AND ?`, place(id, 0), place(id, first-1)); err != nil {
			return err
		}
		return deleteRecords(w, id, first-1)
	})
	return cmp.Or(err, refusal)
}

func (db *database) Delete(ctx context.Context, id, token int64) (deleted bool, err error) {
	err = db.write(ctx, 0, func(w *conn) error {
		n, err := w.exec(`DELETE FROM threads WHERE id = ? AND lease = ?`, id, token)
		if deleted = n > 0; !deleted {
			return err
		}
		for _, sql := range []string{`DELETE FROM inbox WHERE thread = ?`, `DELETE FROM terms WHERE thread = ?`} {
			if _, err := w.run(sql, id); err != nil {
				return err
			}
		}
		return deleteRecords(w, id, maxSeq)
	})
	return deleted, err
}

func deleteRecords(w *conn, id, through int64) error {
	_, err := w.run(`DELETE FROM log WHERE place BETWEEN ? AND ?`, place(id, 0), place(id, through))
	return err
}
