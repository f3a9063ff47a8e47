package sqlstore

import (
	"context"
	"strconv"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/fair"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// Waiting is the condition of the index of shares, which a query must state to use it: the thread is
// free and has work to do, or is [Gathered], and was not summoned. No other index can be taken to serve it.
const Waiting = "CASE owner WHEN 0 THEN ready WHEN -2 THEN coalesce(ready, wake) END <> 0"

const (
	// fewStrays are left where they are if no thread has a share, since gathering them takes a commit.
	fewStrays = 64
	// gatherBatch is how many are gathered in one commit, and mostGathered in one round.
	gatherBatch  = 2048
	mostGathered = 8 * gatherBatch
)

// A Stray is a due thread that is neither [Waiting] nor [Dispatched], as it was read.
type Stray struct{ ID, Token, Seq int64 }

// shareQueries holds the text of the queries of a round. All but strays take the threads to leave out as their fourth argument.
type shareQueries struct{ oldest, undispatched, strays, keys, fronts string }

func (q *queries) newShareQueries() shareQueries {
	const since = "coalesce(t.ready, t.wake)"
	key := q.Share
	wanted := q.takable() + ` AND t.name NOT IN (SELECT value FROM ` + q.Texts("#4") + ` x)`
	waiting := Waiting + ` AND t.graph = g.value AND (t.ready IS NOT NULL OR t.wake <= #2) AND `
	strays := func(where, since, limit string) string {
		return `SELECT t.id, t.lease, t.seq, ` + key + ` FROM ` + q.freeThreads(q.takable()+" AND "+where, since, limit)
	}
	keyed := func(comparison string) string {
		return `SELECT 0, 0, 0, ` + key + ` FROM graphs g ` + q.Each(`WHERE `+waiting+key+comparison+` ORDER BY `+key+` LIMIT 1`)
	}
	return shareQueries{
		oldest:       q.oldest(key, wanted, Gathered, Dispatched),
		undispatched: q.oldest(key, wanted, Gathered),
		// Rows with no id show that keys other than zero are waiting.
		strays: q.numbered(q.withGraphs() + q.free() + `
			SELECT * FROM (` + strays("p.owner > 0 AND t.ready IS NOT NULL", "t.ready", limited) + `
				UNION ALL ` + strays(asleep+"<= #2", "t.wake", limited) + `` + limited + `) strays
			UNION ALL ` + keyed(" < 0") + ` UNION ALL ` + keyed(" > 0")),
		keys: q.numbered(q.withGraphs() + `hops(value, found, n) AS (
				SELECT value, #5 - 1, 0 FROM graphs
				UNION ALL SELECT g.value, (SELECT ` + key + ` FROM ` + q.Prefix + `threads t
					WHERE ` + waiting + wanted + ` AND ` + key + ` > g.found AND ` + key + ` <= #6 ORDER BY ` + key + ` LIMIT 1), g.n + 1
				FROM hops g WHERE g.found IS NOT NULL AND g.n < #3)
			SELECT DISTINCT found FROM hops WHERE n > 0 AND found IS NOT NULL ORDER BY found` + limited),
		fronts: q.numbered(q.withGraphs() + `shares(value) AS MATERIALIZED (SELECT CAST(value AS bigint) FROM ` + q.Texts("#5") + ` x)
			SELECT ` + q.entryColumns(key, since, "true") + ` FROM graphs g CROSS JOIN shares s ` +
			q.Each(`WHERE `+waiting+wanted+` AND `+key+` = s.value ORDER BY `+since+`, t.id`+limited)),
	}
}

// DueInTurn implements [checkpoint.Sharer].
func (s *Store) DueInTurn(ctx context.Context, r checkpoint.Round) (checkpoint.Agenda, string, error) {
	return s.inTurn(ctx, &r, s.sql.shares.oldest)
}

// Undispatched is [Store.DueInTurn] without the threads of [Dispatched], whose number adds nothing to its cost.
func Undispatched(ctx context.Context, s *Store, r checkpoint.Round) (checkpoint.Agenda, string, error) {
	return s.inTurn(ctx, &r, s.sql.shares.undispatched)
}

func (s *Store) inTurn(ctx context.Context, r *checkpoint.Round, oldest string) (checkpoint.Agenda, string, error) {
	return fair.Due(&round{store: s, ctx: ctx, oldest: oldest, graphs: encodeGraphs(r.Graphs), now: search.Micros(r.Now)}, r)
}

// A round is the [fair.Catalog] of one call.
type round struct {
	store          *Store
	ctx            context.Context
	oldest, graphs string
	now            int64
	leftOut        []string
	except         string // leftOut, encoded
}

func (r *round) LeaveOut(threads []string) {
	r.leftOut = append(r.leftOut, threads...)
	r.except = encodeNames(r.leftOut)
}

func (r *round) Oldest(limit int) ([]fair.Entry, time.Time, error) {
	return r.store.entries(r.ctx, r.oldest, r.graphs, r.now, int64(limit), r.except)
}

func (r *round) Gather(force bool) (mixed bool, err error) {
	if sql := r.store.sql.AnyShare; sql != "" && !force {
		found := false
		err := r.store.db.Query(r.ctx, Walk, sql, nil, func(Row) error {
			found = true
			return nil
		})
		if err != nil || !found {
			return false, err
		}
	}
	for limit, gathered := fewStrays, 0; gathered < mostGathered; limit, gathered = gatherBatch, gathered+limit {
		var strays []Stray
		err := r.store.db.Query(r.ctx, Walk, r.store.sql.shares.strays, []any{r.graphs, r.now, int64(limit)}, func(row Row) error {
			var s Stray
			var key int64
			err := row.Scan(&s.ID, &s.Token, &s.Seq, &key)
			if mixed = mixed || key != 0; s.ID != 0 {
				strays = append(strays, s)
			}
			return err
		})
		last := len(strays) < limit
		if err != nil || len(strays) == 0 || len(strays) < fewStrays && !mixed && !force {
			return mixed, err
		}
		if err := r.store.backend.Gather(r.ctx, strays); err != nil || last {
			return mixed, err
		}
	}
	return mixed, nil
}

func (r *round) Keys(from, through fair.Key, limit int) (keys []fair.Key, err error) {
	args := []any{r.graphs, r.now, int64(limit), r.except, int64(from), int64(through)}
	err = r.store.db.Query(r.ctx, Walk, r.store.sql.shares.keys, args, func(row Row) error {
		var key int64
		err := row.Scan(&key)
		keys = append(keys, fair.Key(key))
		return err
	})
	return keys, err
}

func (r *round) Fronts(keys []fair.Key, depth int) ([]fair.Entry, error) {
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = strconv.FormatInt(int64(key), 10)
	}
	entries, _, err := r.store.entries(r.ctx, r.store.sql.shares.fronts, r.graphs, r.now, int64(depth), r.except, encodeNames(texts))
	return entries, err
}
