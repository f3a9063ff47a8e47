package sqlstore

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// A builder collects the arguments of a query as its text is put together.
type builder struct {
	*queries
	args []any
}

func (b *builder) arg(v any) string {
	b.args = append(b.args, v)
	return b.Param + strconv.Itoa(len(b.args))
}

func list[T ~string](b *builder, values []T, separator string) string {
	params := make([]string, len(values))
	for i, v := range values {
		params[i] = b.arg(string(v))
	}
	return "(" + strings.Join(params, separator) + ")"
}

func rows[T ~string](b *builder, values []T) string { return "VALUES " + list(b, values, "), (") }

// distinct defines a table of first and each greater value of a column that
// leads an index. It hops from one to the next, and ends with a NULL.
func (b *builder) distinct(table, column, first, where string) string {
	return table + `(value) AS (SELECT ` + first + ` UNION ALL SELECT (
		SELECT t.` + column + ` FROM ` + b.Prefix + `threads t WHERE t.` + column + ` > d.value` + where + `
		ORDER BY t.` + column + ` LIMIT 1) FROM ` + table + ` d WHERE d.value IS NOT NULL)`
}

// List implements [checkpoint.Store].
func (r Reader) List(ctx context.Context, q checkpoint.Query) (checkpoint.Page, error) {
	return search.List(catalog{r, ctx}, &q)
}

// A catalog is the indexes, for the length of one call.
type catalog struct {
	Reader
	ctx context.Context
}

func (c catalog) Count(s search.Scan, most int) (int, error) {
	b := &builder{queries: c.sql}
	limit := " LIMIT " + b.arg(int64(most))
	with, from, _ := b.scan(s, false, limit)
	var n int64
	err := c.db.Query(c.ctx, Search, with+`SELECT count(*) FROM (SELECT 1 FROM `+from+limit+`) x`, b.args,
		func(row Row) error { return row.Scan(&n) })
	return int(n), err
}

func (c catalog) Find(s search.Scan, most int) ([]search.Hit, error) {
	b := &builder{queries: c.sql}
	limit := " LIMIT " + b.arg(int64(most))
	with, from, order := b.scan(s, true, limit)
	return c.heads(c.ctx, Search, with+`SELECT `+b.headColumns+` FROM `+from+order+limit, b.args)
}

// scan returns the clauses of a query over the index that s names. If it is not
// filtered, it visits every entry in the span.
func (b *builder) scan(s search.Scan, filtered bool, limit string) (with, from, order string) {
	threads, filter := b.Prefix+"threads t", ""
	if filtered {
		filter = b.filter(s.Filter)
	}
	span := func(created, id string) string {
		order = " ORDER BY " + created + " DESC, " + id + " DESC"
		return created + " >= " + b.arg(s.From) +
			" AND (" + created + ", " + id + ") < (" + b.arg(s.Until.Time) + ", " + b.arg(s.Until.ID) + ")"
	}
	switch s.Kind {
	case search.ByField:
		from = b.Prefix + "terms f"
		if filtered {
			from += " CROSS JOIN " + threads
			filter += " AND t.id = f.thread"
		}
		from += " WHERE f.term = " + b.arg(term(s.Key, s.Index[s.Key])) + " AND " + span("f.created", "f.thread") + filter
	case search.ByAsking:
		from = threads + " WHERE t.questions > 0 AND " + span("t.created", "t.id") + filter
	case search.ByPeriod:
		from = threads + " WHERE t.period >= " + b.arg(search.Period(s.After))
		if filtered {
			from += " AND " + span("t.created + 0", "t.id") + filter
		}
	case search.ByStatus:
		graphs := b.distinct("graphs", "graph", "(SELECT t.graph FROM "+threads+" ORDER BY t.graph LIMIT 1)", "")
		if s.Graph != "" {
			graphs = "graphs(value) AS (" + rows(b, []string{s.Graph}) + ")"
		}
		with = "WITH RECURSIVE " + graphs + ", statuses(value) AS (" + rows(b, s.Stored) + ") "
		where := "WHERE t.graph = g.value AND t.status = s.value AND " + span("t.created", "t.id") + filter
		from = "graphs g CROSS JOIN statuses s " + b.Each(where+order+limit)
	}
	return with, from, order
}

// filter returns f as conditions on thread t. Adding nothing to a column keeps
// the database from preferring its index to the one that was chosen.
func (b *builder) filter(f *search.Filter) string {
	var sql strings.Builder
	and := func(condition string) { sql.WriteString(" AND " + condition) }
	if f.Graph != "" {
		and("t.graph || '' = " + b.arg(f.Graph))
	}
	if len(f.Stored) < len(contract.Statuses) {
		and("t.status || '' IN " + list(b, f.Stored, ", "))
	}
	if f.Running && !f.Abandoned {
		and("(t.status <> 'running' OR " + b.held + ")")
	} else if f.Abandoned && !f.Running {
		and("(t.status <> 'running' OR NOT " + b.held + ")")
	}
	if f.Asking {
		and("t.questions + 0 > 0")
	}
	if f.After != math.MinInt64 {
		and("t.updated > " + b.arg(f.After))
	}
	if f.Before != math.MaxInt64 {
		and("t.updated < " + b.arg(f.Before))
	}
	for _, key := range slices.Sorted(maps.Keys(f.Index)) {
		and("(SELECT true FROM " + b.Prefix + "terms o WHERE o.thread = t.id AND o.term + 0 = " + b.arg(term(key, f.Index[key])) + ")")
	}
	return sql.String()
}

// Due implements [checkpoint.Store].
func (r Reader) Due(ctx context.Context, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	return r.due(ctx, true, graphs, now, limit)
}

// Queued is the owner of a due thread that has a job in a queue. It never lives,
// so anybody may take the thread, and that ends its being queued.
const Queued = -1

// Unqueued is [Store.Due] without the threads of [Queued], whose number adds nothing to its cost.
func Unqueued(ctx context.Context, s *Store, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	return s.due(ctx, false, graphs, now, limit)
}

func (r Reader) due(ctx context.Context, queuedToo bool, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	graphs = slices.Compact(slices.Sorted(slices.Values(graphs)))
	graphs = slices.DeleteFunc(graphs, func(g string) bool { return !contract.ValidGraph(g) })
	if len(graphs) == 0 {
		return checkpoint.Agenda{}, ctx.Err()
	}
	b := &builder{queries: r.sql}
	at, most := b.arg(search.Micros(now)), b.arg(int64(max(limit, 0)))
	free := func(since, where, limit string) string {
		return `SELECT ` + b.headColumns + `, ` + since + ` AS since, t.id AS tie FROM free p ` +
			b.Each(`WHERE t.owner = p.owner AND t.graph = p.graph AND `+where+` ORDER BY `+since+`, t.id LIMIT `+limit)
	}
	queued := ""
	if queuedToo {
		queued = " UNION ALL SELECT " + strconv.Itoa(Queued)
	}
	const asleep = "t.ready IS NULL AND t.wake IS NOT NULL AND t.wake "
	sql := `WITH RECURSIVE ` + b.distinct("owners", "owner", "CAST(0 AS bigint)", " AND t.owner <> 0") + `,
		graphs(value) AS (` + rows(b, graphs) + `),
		free(owner, graph) AS MATERIALIZED (
			SELECT o.value, g.value FROM (SELECT value FROM owners` + queued + `) o CROSS JOIN graphs g
			WHERE o.value <= 0 OR o.value > 0 AND NOT ` + b.Alive("o.value") + `)
		SELECT *, true FROM (` + free("t.ready", "t.ready IS NOT NULL", most) + `
			UNION ALL ` + free("t.wake", asleep+"<= "+at, most) + ` ORDER BY since, tie LIMIT ` + most + `) due
		UNION ALL SELECT *, false FROM (` + free("t.wake", asleep+"> "+at, "1") + ` ORDER BY since LIMIT 1) later
		ORDER BY since, tie`

	var agenda checkpoint.Agenda
	var h headRow
	var due bool
	dest := append(h.dest(), new(int64), new(int64), &due)
	err := r.db.Query(ctx, Search, sql, b.args, func(row Row) error {
		if err := row.Scan(dest...); err != nil {
			return err
		}
		head, err := h.decode()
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
