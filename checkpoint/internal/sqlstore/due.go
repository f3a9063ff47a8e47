package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/fair"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// These owners never live, so anybody may take their threads, which are then theirs no longer.
const (
	// Dispatched is the owner of a due thread that has a job in a worker's queue.
	Dispatched = -1
	// Gathered is the owner of a thread that was found due by the clock or by its holder's death, and is [Waiting].
	Gathered = -2
)

// asleep is the condition that only its WakeAt can make thread t due. A comparison completes it.
const asleep = "t.ready IS NULL AND t.wake IS NOT NULL AND t.wake "

// limited ends a query with its limit. Given a bare parameter there, SQLite would plan the query anew each time.
const limited = " LIMIT #3 + 0"

// free defines a table that pairs each of graphs with nobody, with each holder that has died, and with more owners.
func (q *queries) free(more ...int) string {
	owners := []string{"SELECT value FROM owners"}
	for _, owner := range more {
		owners = append(owners, "SELECT "+strconv.Itoa(owner))
	}
	return q.distinct("owners", "owner", "CAST(0 AS bigint)", " AND t.owner <> 0") + `,
		free(owner, graph) AS MATERIALIZED (
			SELECT o.value, g.value FROM (` + strings.Join(owners, " UNION ALL ") + `) o CROSS JOIN graphs g
			WHERE o.value <= 0 OR o.value > 0 AND NOT ` + q.Alive("o.value") + `)`
}

// freeThreads joins each row of free to its first threads t, in order of the column since.
func (q *queries) freeThreads(where, since, limit string) string {
	return `free p ` + q.Each(`WHERE t.owner = p.owner AND t.graph = p.graph AND `+where+` ORDER BY `+since+`, t.id`+limit)
}

// Each query about due threads begins with withGraphs, and takes the graphs, the time and a limit.
func (q *queries) withGraphs() string {
	return `WITH RECURSIVE graphs(value) AS MATERIALIZED (SELECT value FROM ` + q.Texts("#1") + ` x), `
}

// takable is the condition that thread t can be taken just now. Others must not crowd it out.
func (q *queries) takable() string { return cmp.Or(q.Unlocked, "true") }

// entryColumns are those of thread t that [Reader.entries] reads.
func (q *queries) entryColumns(key, since, due string) string {
	return q.headColumns + `, ` + key + `, ` + since + ` AS since, t.id AS tie, ` + due
}

// oldest returns a query for the threads that have waited longest and meet a condition, and for the next to wake.
func (q *queries) oldest(key, condition string, owners ...int) string {
	entries := func(due, where, since, limit string) string {
		return `SELECT ` + q.entryColumns(key, since, due) + ` FROM ` + q.freeThreads(where, since, limit)
	}
	return q.numbered(q.withGraphs() + q.free(owners...) + `
		SELECT * FROM (` + entries("true", condition+" AND t.ready IS NOT NULL", "t.ready", limited) + `
			UNION ALL ` + entries("true", condition+" AND "+asleep+"<= #2", "t.wake", limited) + ` ORDER BY since, tie` + limited + `) due
		UNION ALL SELECT * FROM (` + entries("false", asleep+"> #2", "t.wake", " LIMIT 1") + ` ORDER BY since LIMIT 1) later
		ORDER BY since, tie`)
}

// encodeGraphs returns the first argument of a query about due threads.
func encodeGraphs(graphs []string) string {
	return encodeNames(slices.Compact(slices.Sorted(slices.Values(graphs))))
}

// Due implements [checkpoint.Store].
func (r Reader) Due(ctx context.Context, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	due, nextWake, err := r.entries(ctx, r.sql.due, encodeGraphs(graphs), search.Micros(now), int64(max(limit, 0)))
	return fair.Agenda(due, nextWake), err
}

// entries runs a query for entryColumns. A row that is not due gives nextWake.
func (r Reader) entries(ctx context.Context, sql string, args ...any) (due []fair.Entry, nextWake time.Time, err error) {
	var h headRow
	var key int64
	var place search.Place
	var isDue bool
	dest := append(h.dest(), &key, &place.Time, &place.ID, &isDue)
	err = r.db.Query(ctx, Walk, sql, args, func(row Row) error {
		if err := row.Scan(dest...); err != nil {
			return err
		}
		head, err := h.decode(time.Now())
		if isDue {
			due = append(due, fair.Entry{Key: fair.Key(key), Place: place, Head: head})
		} else {
			nextWake = head.WakeAt
		}
		return err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return due, nextWake, nil
}
