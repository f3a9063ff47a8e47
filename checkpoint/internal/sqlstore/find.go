package sqlstore

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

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
func (q *queries) distinct(table, column, first, where string) string {
	return table + `(value) AS (SELECT ` + first + ` UNION ALL SELECT (
		SELECT t.` + column + ` FROM ` + q.Prefix + `threads t WHERE t.` + column + ` > d.value` + where + `
		ORDER BY t.` + column + ` LIMIT 1) FROM ` + table + ` d WHERE d.value IS NOT NULL)`
}

// graphs defines a table of the given graph, or of every one if that is empty.
func (b *builder) graphs(only string) string {
	if only != "" {
		return "graphs(value) AS (" + rows(b, []string{only}) + ")"
	}
	return b.distinct("graphs", "graph", "(SELECT t.graph FROM "+b.Prefix+"threads t ORDER BY t.graph LIMIT 1)", "")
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
	return c.heads(c.ctx, Search, s.Now, with+`SELECT `+b.headColumns+` FROM `+from+order+limit, b.args)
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
	case search.ByField, search.ByTenant:
		wanted := term(s.Key, s.Index[s.Key])
		if s.Kind == search.ByTenant {
			wanted = tenantTerm(s.Tenant)
		}
		from = b.Prefix + "terms f"
		if filtered {
			// Given a plain join, Postgres may compare each term with every thread.
			from += " " + b.Each("WHERE t.id = f.thread LIMIT 1")
		}
		from += " WHERE f.term = " + b.arg(wanted) + " AND " + span("f.created", "f.thread") + filter
	case search.ByAsking:
		from = threads + " WHERE t.questions > 0 AND " + span("t.created", "t.id") + filter
	case search.ByPeriod:
		from = threads + " WHERE t.period >= " + b.arg(search.Period(s.After))
		if filtered {
			from += " AND " + span("t.created + 0", "t.id") + filter
		}
	case search.ByWoken:
		// The newest may be anywhere in these indexes, so only a count can stop early.
		each := limit
		if filtered {
			each = " LIMIT " + strconv.FormatInt(math.MaxInt64, 10)
		}
		with = "WITH RECURSIVE " + b.graphs(s.Graph) + ", " + b.free(Gathered, Dispatched) + " "
		from = "(SELECT id FROM (SELECT t.id FROM " + threads + " WHERE t.posted > t.taken ORDER BY t.owner" + each + ") mail" +
			" UNION ALL SELECT t.id FROM " + b.freeThreads(asleep+"<= "+b.arg(search.Micros(s.Now)), "t.wake", each) + ") woken"
		if filtered {
			from += " " + b.Each("WHERE t.id = woken.id LIMIT 1") + " WHERE " + span("t.created + 0", "t.id") + filter
		}
	case search.ByStatus:
		with = "WITH RECURSIVE " + b.graphs(s.Graph) + ", statuses(value) AS (" + rows(b, s.Stored) + ") "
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
	if f.Statuses != nil {
		and(b.reported(b.arg(search.Micros(f.Now))) + " IN " + list(b, f.Statuses, ", "))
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
	has := func(term int64) {
		and("(SELECT true FROM " + b.Prefix + "terms o WHERE o.thread = t.id AND o.term + 0 = " + b.arg(term) + ")")
	}
	for _, key := range slices.Sorted(maps.Keys(f.Index)) {
		has(term(key, f.Index[key]))
	}
	if f.Tenant != "" {
		has(tenantTerm(f.Tenant))
	}
	if f.Unindexed != "" {
		and(b.Lacks(b.arg(encodeText(f.Unindexed))))
	}
	return sql.String()
}
