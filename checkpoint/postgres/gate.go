package postgres

import (
	"context"

	"github.com/takeln/takeln/checkpoint"
)

func (db *database) SaveGate(ctx context.Context, g *checkpoint.Gate, tickets []checkpoint.Ticket) (saved bool, err error) {
	threads, places, payloads := make([]string, len(tickets)), make([]string, len(tickets)), make([][]byte, len(tickets))
	for i, t := range tickets {
		threads[i], places[i], payloads[i] = t.Thread, t.Place, notNull(t.Data)
	}
	err = db.write(ctx, db.pool, request{sql: db.sql.saveGate, args: []any{g.Name, g.Version, g.Data, threads, places, payloads}, each: into(&saved)})
	if err == nil && !saved {
		err = db.confirm(ctx, db.pool)
	}
	return saved, err
}
