package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/search"
)

// A Reader has the methods of a [checkpoint.Store] that only read.
type Reader struct {
	db  Querier
	sql *queries
}

// Through returns a reader of the tables of s that uses db.
func Through(s *Store, db Querier) Reader { return Reader{db, s.sql} }

// KnowsQueued implements [checkpoint.Queuer].
func (Reader) KnowsQueued() {}

// queries holds the text of the queries that never vary.
type queries struct {
	*Dialect
	held, headColumns                           string // of thread t
	head, load, read, state, inbox, owned, mail string
	chunkState, expired, due                    string
	gates                                       gateQueries
	shares                                      shareQueries
}

// Expiring is the condition that a chunk has an expiry, which a query must state to use the index of those.
const Expiring = "expires < 9223372036854775807"

func newQueries(d *Dialect) *queries {
	numbered := d.numbered
	threads, log, inbox := d.Prefix+"threads t", d.Prefix+"log l", d.Prefix+"inbox m"

	q := &queries{Dialect: d, held: "(t.owner <> 0 AND " + d.Alive("t.owner") + ")"}
	q.headColumns = `t.id, t.name, t.graph, t.status, t.created, t.updated,
		coalesce(t.wake, ` + strconv.FormatInt(time.Time{}.UnixMicro(), 10) + `), t.questions,
		CAST(t.summary AS text), CAST(t.fields AS text), t.stamp, t.posted > t.taken, t.seq, ` + q.held
	const noHead = `0, '', '', '', 0, 0, 0, 0, '', '', 0, false`

	q.head = numbered(`SELECT ` + q.headColumns + ` FROM ` + threads + ` WHERE t.name = #1`)
	// One statement, so that it sees one moment even in a caller's transaction.
	q.load = numbered(`
		WITH x(id, since) AS MATERIALIZED (
			SELECT t.id, coalesce((
				SELECT ` + d.Seq + ` FROM ` + log + ` WHERE ` + d.Between("t.id", "0", "#2") + ` AND l.snapshot
				ORDER BY ` + d.Key + ` DESC LIMIT 1), 0)
			FROM ` + threads + ` WHERE t.name = #1)
		SELECT ` + q.headColumns + `, 'head', CAST(NULL AS bytea), CAST(NULL AS bytea) FROM ` + threads + ` WHERE t.name = #1
		UNION ALL SELECT ` + noHead + `, ` + d.Seq + `, l.snapshot, 'record', NULL, l.data FROM ` + log + `
			WHERE ` + d.Between("(SELECT id FROM x)", "(SELECT since FROM x)", "#2") + `
		UNION ALL SELECT ` + noHead + `, m.id, false, 'message', m.key, m.data FROM ` + inbox + `
			WHERE m.thread = (SELECT id FROM x)`)
	q.read = numbered(`SELECT ` + d.Seq + `, l.snapshot, l.data FROM ` + log + `
		WHERE ` + d.Between("(SELECT t.id FROM "+threads+" WHERE t.name = #1)", "#2", strconv.FormatInt(d.MaxSeq, 10)) + `
		ORDER BY ` + d.Key + ` LIMIT #3`)
	state := func(marks, where string) string {
		return numbered(`SELECT t.id, t.seq, t.owner, t.lease, ` + q.held + `, t.posted > t.taken,
				coalesce((SELECT l.mark FROM ` + marks + ` WHERE ` + d.Between("t.id", "#2", "#2") + where + `), 0)
			FROM ` + threads + ` WHERE t.name = #1`)
	}
	q.state, q.chunkState = state(log, ""), state(d.Prefix+"chunks l", " AND l.number = #3")
	q.expired = numbered(`SELECT 1 FROM ` + d.Prefix + `chunks WHERE ` + Expiring + ` AND expires <= #1 LIMIT 1`)
	q.inbox = numbered(`SELECT coalesce(m.id, 0), m.key, m.data FROM ` + threads + `
		LEFT JOIN ` + inbox + ` ON m.thread = t.id WHERE t.id = #1 AND t.lease = #2 ORDER BY m.id`)
	q.owned = numbered(`SELECT t.id, t.name, t.lease FROM ` + threads + ` WHERE t.owner = #1 AND t.owner <> 0`)
	q.mail = numbered(`SELECT t.lease, t.posted FROM ` + threads + ` WHERE t.owner = #1 AND t.posted > t.taken`)
	q.due = q.oldest("0", q.takable(), Gathered, Dispatched) // format 1 has no shares
	q.gates, q.shares = newGateQueries(d, q.held), q.newShareQueries()
	return q
}

// A headRow receives headColumns.
type headRow struct {
	id, created, updated, wake, questions, stamp, seq int64
	name, graph, status, summary, fields              string
	mail, held                                        bool
}

func (h *headRow) dest() []any {
	return []any{
		&h.id, &h.name, &h.graph, &h.status, &h.created, &h.updated, &h.wake, &h.questions,
		&h.summary, &h.fields, &h.stamp, &h.mail, &h.seq, &h.held,
	}
}

func (h *headRow) decode(now time.Time) (checkpoint.Head, error) {
	head := checkpoint.Head{
		Summary: checkpoint.Summary{
			Status: checkpoint.Status(h.status), Questions: int(h.questions),
			WakeAt: time.UnixMicro(h.wake).UTC(), UpdatedAt: time.UnixMicro(h.updated).UTC(),
		},
		Thread: h.name, Graph: h.graph, CreatedAt: time.UnixMicro(h.created).UTC(),
		Seq: h.seq, Stamp: h.stamp, Held: h.held,
	}
	head.Status = contract.Reported(head.Status, h.held, contract.Woken(h.mail, head.WakeAt, now))
	err := decodeSummary(h.summary, &head.Summary)
	if err == nil {
		head.Index, err = decodeIndex(h.fields)
	}
	if err != nil {
		return head, fmt.Errorf("the head of thread %q is damaged: %w", h.name, err)
	}
	return head, nil
}

// reported is [contract.Reported] as an expression, for thread t.
func (q *queries) reported(now string) string {
	return `CASE WHEN ` + q.held + ` THEN CASE t.status WHEN 'queued' THEN 'running' ELSE t.status END
		WHEN t.status = 'running' THEN 'abandoned'
		WHEN t.status IN ('yielded', 'retrying', 'complete', 'cancelled') AND (t.posted > t.taken OR t.wake <= ` + now + `) THEN 'queued'
		ELSE t.status END`
}

// heads runs a query for headColumns, and reports their statuses as of now.
func (r Reader) heads(ctx context.Context, purpose Purpose, now time.Time, sql string, args []any) ([]search.Hit, error) {
	var hits []search.Hit
	var h headRow
	dest := h.dest()
	err := r.db.Query(ctx, purpose, sql, args, func(row Row) error {
		if err := row.Scan(dest...); err != nil {
			return err
		}
		head, err := h.decode(now)
		hits = append(hits, search.Hit{Place: search.Place{Time: h.created, ID: h.id}, Head: head})
		return err
	})
	return hits, err
}

// Head implements [checkpoint.Store].
func (r Reader) Head(ctx context.Context, thread string) (checkpoint.Head, error) {
	if err := contract.Call(ctx, thread); err != nil {
		return checkpoint.Head{}, err
	}
	hits, err := r.heads(ctx, Lookup, time.Now(), r.sql.head, []any{thread})
	if err != nil || len(hits) == 0 {
		return checkpoint.Head{}, cmp.Or(err, checkpoint.ErrNotFound)
	}
	return hits[0].Head, nil
}

// Load implements [checkpoint.Store].
func (r Reader) Load(ctx context.Context, thread string, upTo int64) (checkpoint.Thread, error) {
	var t checkpoint.Thread
	if err := contract.Call(ctx, thread); err != nil {
		return t, err
	}
	var h headRow
	var part string
	var key, data []byte
	dest := append(h.dest(), &part, &key, &data)
	err := r.db.Query(ctx, Lookup, r.sql.load, []any{thread, r.clamp(upTo)}, func(row Row) error {
		err := row.Scan(dest...)
		// Records and messages borrow the head's last two columns.
		switch number, snapshot := h.seq, h.held; {
		case err != nil:
		case part == "head":
			t.Head, err = h.decode(time.Now())
		case part == "record":
			t.Records = append(t.Records, checkpoint.Record{Seq: number, Snapshot: snapshot, Data: data})
		default:
			t.Inbox = append(t.Inbox, checkpoint.Message{ID: number, Key: string(key), Data: data})
		}
		return err
	})
	if err != nil || t.Head.Thread == "" {
		return checkpoint.Thread{}, cmp.Or(err, checkpoint.ErrNotFound)
	}
	slices.SortFunc(t.Records, func(a, b checkpoint.Record) int { return cmp.Compare(a.Seq, b.Seq) })
	slices.SortFunc(t.Inbox, func(a, b checkpoint.Message) int { return cmp.Compare(a.ID, b.ID) })
	return t, nil
}

// Read implements [checkpoint.Store].
func (r Reader) Read(ctx context.Context, thread string, from int64, limit int) ([]checkpoint.Record, error) {
	if err := contract.Call(ctx, thread); err != nil {
		return nil, err
	}
	var records []checkpoint.Record
	err := r.db.Query(ctx, Search, r.sql.read, []any{thread, r.clamp(from), int64(max(limit, 0))}, func(row Row) error {
		var record checkpoint.Record
		err := row.Scan(&record.Seq, &record.Snapshot, &record.Data)
		records = append(records, record)
		return err
	})
	if err == nil && len(records) == 0 {
		_, err = r.Head(ctx, thread)
	}
	if err != nil {
		return nil, err
	}
	return records, nil
}

func (r Reader) clamp(seq int64) int64 { return max(0, min(seq, r.sql.MaxSeq)) }

// A state is what decides who may write to a thread.
type state struct {
	id, seq, owner, token int64
	held, mail            bool
	mark                  int64 // of the record or chunk that was asked about, or zero
}

func (r Reader) state(ctx context.Context, thread string, seq int64) (state, error) {
	return r.queryState(ctx, r.sql.state, thread, r.clamp(seq))
}

// stateAfter returns the state of c's thread, with the mark that shows whether c was applied.
func (r Reader) stateAfter(ctx context.Context, c *Commit) (state, error) {
	if len(c.Records) == 0 {
		return r.queryState(ctx, r.sql.chunkState, c.Thread, r.clamp(c.Last()), c.Chunks[len(c.Chunks)-1].Chunk)
	}
	return r.state(ctx, c.Thread, c.Last())
}

func (r Reader) queryState(ctx context.Context, sql string, args ...any) (state, error) {
	var s state
	err := r.db.Query(ctx, Lookup, sql, args, func(row Row) error {
		return row.Scan(&s.id, &s.seq, &s.owner, &s.token, &s.held, &s.mail, &s.mark)
	})
	if err == nil && s.id == 0 {
		err = checkpoint.ErrNotFound
	}
	return s, err
}
