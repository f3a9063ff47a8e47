package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// Dispatched is the owner of a due thread that has a job in a worker's queue. It
// never lives, so anybody may take the thread, which then no longer waits for the job.
const Dispatched = -1

// asleep is the condition that only its WakeAt can make thread t due. A comparison completes it.
const asleep = "t.ready IS NULL AND t.wake IS NOT NULL AND t.wake "

// free defines a table that pairs each of graphs with each owner that does not live, nobody included.
func (b *builder) free(dispatchedToo bool) string {
	dispatched := ""
	if dispatchedToo {
		dispatched = " UNION ALL SELECT " + strconv.Itoa(Dispatched)
	}
	return b.distinct("owners", "owner", "CAST(0 AS bigint)", " AND t.owner <> 0") + `,
		free(owner, graph) AS MATERIALIZED (
			SELECT o.value, g.value FROM (SELECT value FROM owners` + dispatched + `) o CROSS JOIN graphs g
			WHERE o.value <= 0 OR o.value > 0 AND NOT ` + b.Alive("o.value") + `)`
}

// freeThreads joins each row of free to its first threads t, in order of the column since.
func (b *builder) freeThreads(where, since, limit string) string {
	return `free p ` + b.Each(`WHERE t.owner = p.owner AND t.graph = p.graph AND `+where+` ORDER BY `+since+`, t.id`+limit)
}

// Due implements [checkpoint.Store].
func (r Reader) Due(ctx context.Context, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	return r.due(ctx, true, graphs, now, limit)
}

// Undispatched is [Store.Due] without the threads of [Dispatched], whose number adds nothing to its cost.
func Undispatched(ctx context.Context, s *Store, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	return s.due(ctx, false, graphs, now, limit)
}

func (r Reader) due(ctx context.Context, dispatchedToo bool, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	graphs = slices.Compact(slices.Sorted(slices.Values(graphs)))
	graphs = slices.DeleteFunc(graphs, func(g string) bool { return !contract.ValidGraph(g) })
	if len(graphs) == 0 {
		return checkpoint.Agenda{}, ctx.Err()
	}
	b := &builder{queries: r.sql}
	at, most := b.arg(search.Micros(now)), " LIMIT "+b.arg(int64(max(limit, 0)))
	heads := func(where, since, limit string) string {
		return `SELECT ` + b.headColumns + `, ` + since + ` AS since, t.id AS tie FROM ` + b.freeThreads(where, since, limit)
	}
	// Threads that cannot be taken just now must not crowd out those that can.
	unlocked := cmp.Or(b.Unlocked, "true") + " AND "
	sql := `WITH RECURSIVE graphs(value) AS (` + rows(b, graphs) + `), ` + b.free(dispatchedToo) + `
		SELECT *, true FROM (` + heads(unlocked+"t.ready IS NOT NULL", "t.ready", most) + `
			UNION ALL ` + heads(unlocked+asleep+"<= "+at, "t.wake", most) + ` ORDER BY since, tie` + most + `) due
		UNION ALL SELECT *, false FROM (` + heads(asleep+"> "+at, "t.wake", " LIMIT 1") + ` ORDER BY since LIMIT 1) later
		ORDER BY since, tie`

	var agenda checkpoint.Agenda
	var h headRow
	var due bool
	dest := append(h.dest(), new(int64), new(int64), &due)
	err := r.db.Query(ctx, Search, sql, b.args, func(row Row) error {
		if err := row.Scan(dest...); err != nil {
			return err
		}
		head, err := h.decode(time.Now())
		if due {
			agenda.Due = append(agenda.Due, head)
		} else {
			agenda.NextWake = head.WakeAt
		}
		return err
	})
	if err != nil {
		return checkpoint.Agenda{}, err
	}
	return agenda, nil
}
