package sqlite

import (
	"context"

	"github.com/takeln/takeln/checkpoint"
)

func (db *database) SaveGate(ctx context.Context, g *checkpoint.Gate, tickets []checkpoint.Ticket) (saved bool, err error) {
	err = db.write(ctx, len(g.Data), func(w *conn) error {
		sql := `UPDATE gates SET version = ?2 + 1, data = ?3 WHERE name = ?1 AND version = ?2`
		if g.Version == 0 {
			sql = `INSERT INTO gates VALUES (?1, ?2 + 1, ?3) ON CONFLICT DO NOTHING`
		}
		n, err := w.exec(sql, g.Name, g.Version, g.Data)
		saved = n > 0
		for i := 0; saved && err == nil && i < len(tickets); i++ {
			if t := &tickets[i]; t.Place == "" {
				_, err = w.run(`DELETE FROM tickets WHERE gate = ? AND thread = ?`, g.Name, t.Thread)
			} else {
				_, err = w.run(`REPLACE INTO tickets VALUES (?, ?, ?, ?)`, g.Name, t.Place, t.Thread, t.Data)
			}
		}
		return err
	})
	return saved, err
}
