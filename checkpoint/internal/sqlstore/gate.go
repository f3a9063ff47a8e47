package sqlstore

import (
	"context"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
)

// gateQueries holds the text of the queries about gates.
type gateQueries struct{ one, all, lined, line, holders string }

func newGateQueries(d *Dialect, held string) gateQueries {
	tickets := d.Prefix + "tickets k"
	lined := func(gate string) string {
		return "(SELECT true FROM " + tickets + " WHERE k.gate = " + gate + " ORDER BY k.place LIMIT 1) IS NOT NULL"
	}
	all := `SELECT g.name, g.version, g.data, ` + lined("g.name") + `, ` + d.Now + ` FROM ` + d.Prefix + `gates g`
	return gateQueries{
		one: d.numbered(`SELECT x.name, coalesce(g.version, 0), g.data, ` + lined("#1") + `, ` + d.Now + `
			FROM (SELECT #1 AS name) x LEFT JOIN ` + d.Prefix + `gates g ON g.name = #1`),
		all:     all + ` ORDER BY g.name`,
		lined:   all + ` WHERE ` + lined("g.name") + ` ORDER BY g.name`,
		line:    d.numbered(`SELECT k.thread, k.place, k.data FROM ` + tickets + ` WHERE k.gate = #1 AND k.place >= #2 ORDER BY k.place LIMIT #3`),
		holders: d.numbered(`SELECT t.name, t.lease FROM ` + d.Texts("#1") + ` x ` + d.Each("WHERE t.name = x.value LIMIT 1") + ` WHERE ` + held),
	}
}

// Gate implements [checkpoint.Gatekeeper].
func (s *Store) Gate(ctx context.Context, name string) (checkpoint.Gate, error) {
	if err := contract.GateCall(ctx, name); err != nil {
		return checkpoint.Gate{}, err
	}
	gates, err := s.gates(ctx, s.sql.gates.one, name)
	if err != nil {
		return checkpoint.Gate{}, err
	}
	return gates[0], nil
}

// Gates implements [checkpoint.Gatekeeper].
func (s *Store) Gates(ctx context.Context, onlyLined bool) ([]checkpoint.Gate, error) {
	if onlyLined {
		return s.gates(ctx, s.sql.gates.lined)
	}
	return s.gates(ctx, s.sql.gates.all)
}

func (s *Store) gates(ctx context.Context, sql string, args ...any) ([]checkpoint.Gate, error) {
	var gates []checkpoint.Gate
	err := s.db.Query(ctx, Lookup, sql, args, func(row Row) error {
		var g checkpoint.Gate
		var now int64
		err := row.Scan(&g.Name, &g.Version, &g.Data, &g.Lined, &now)
		g.Now = time.UnixMicro(now).UTC()
		if now == 0 {
			g.Now = time.Now().UTC()
		}
		gates = append(gates, g)
		return err
	})
	return gates, err
}

// Line implements [checkpoint.Gatekeeper].
func (s *Store) Line(ctx context.Context, gate, from string, limit int) ([]checkpoint.Ticket, error) {
	if err := contract.GateCall(ctx, gate); err != nil {
		return nil, err
	}
	var line []checkpoint.Ticket
	err := s.db.Query(ctx, Walk, s.sql.gates.line, []any{gate, from, int64(max(limit, 0))}, func(row Row) error {
		var t checkpoint.Ticket
		err := row.Scan(&t.Thread, &t.Place, &t.Data)
		line = append(line, t)
		return err
	})
	return line, err
}

// SaveGate implements [checkpoint.Gatekeeper].
func (s *Store) SaveGate(ctx context.Context, g checkpoint.Gate, tickets []checkpoint.Ticket) error {
	if err := contract.GateCall(ctx, g.Name); err != nil {
		return err
	}
	saved, err := s.backend.SaveGate(ctx, &g, tickets)
	if err == nil && !saved {
		return checkpoint.ErrStale
	}
	return err
}

// Holders implements [checkpoint.Gatekeeper].
func (s *Store) Holders(ctx context.Context, threads []string) ([]int64, error) {
	held := map[string]int64{}
	err := s.db.Query(ctx, Lookup, s.sql.gates.holders, []any{encodeNames(threads)}, func(row Row) error {
		var thread string
		var token int64
		err := row.Scan(&thread, &token)
		held[thread] = token
		return err
	})
	numbers := make([]int64, len(threads))
	for i, thread := range threads {
		numbers[i] = held[thread]
	}
	return numbers, err
}

var _ checkpoint.Numbered = (*lease)(nil)

func (l *lease) Number() int64 { return l.token }
