package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/contract"
	"github.com/takeln/takeln/checkpoint/internal/group"
	"github.com/takeln/takeln/checkpoint/internal/sqlstore"
)

func (db *database) Commit(ctx context.Context, c *sqlstore.Commit) error {
	route(ctx, c)
	err := db.group.Commit(ctx, c, c.Size())
	if err == nil && !c.Done {
		err = db.confirm(ctx, db.pool)
	}
	// A commit whose reply was lost is refused when it is repeated, so a fault is announced too.
	if err == nil && c.Rings() || c.Release && errors.Is(err, checkpoint.ErrUnavailable) {
		db.announce()
	}
	if err == nil && c.Done && c.Streams {
		db.untold.add(c.Topics())
	}
	return err
}

// batch waits only briefly for a lock. A thread that some long transaction has
// posted to then waits alone, and holds up no other.
func (db *database) batch(ctx context.Context, commits []*sqlstore.Commit) error {
	// Batches that take their locks in one order cannot deadlock.
	slices.SortFunc(commits, func(a, b *sqlstore.Commit) int { return cmp.Compare(a.Thread, b.Thread) })
	err := db.commit(ctx, commits)
	if blocked(err) || len(commits) > 1 && sqlState(err) != "" && !errors.Is(err, checkpoint.ErrUnavailable) {
		return group.ErrSplit
	}
	return err
}

// alone sends a commit whose batch was split.
func (db *database) alone(ctx context.Context, c *sqlstore.Commit) error {
	var outcomes []int64
	r := db.commitRequest([]*sqlstore.Commit{c}, true, &outcomes)
	if err := db.inLine(ctx, c.Thread, patience, db.asHolder(!c.Release, r)); err != nil {
		return err
	}
	setOutcome(c, outcomes[0])
	return nil
}

func (db *database) commit(ctx context.Context, commits []*sqlstore.Commit) error {
	keeps := slices.ContainsFunc(commits, func(c *sqlstore.Commit) bool { return !c.Release })
	if c := commits[0]; len(commits) == 1 && oneRecord(c) && (!keeps || !db.overdue()) {
		return db.commitOne(ctx, c)
	}
	var outcomes []int64
	if err := db.write(ctx, db.pool, db.asHolder(keeps, db.commitRequest(commits, false, &outcomes))); err != nil {
		return err
	}
	for i, c := range commits {
		setOutcome(c, outcomes[i])
	}
	return nil
}

// oneRecord reports whether c has one record, and nothing to do with chunks.
func oneRecord(c *sqlstore.Commit) bool {
	return len(c.Records) == 1 && len(c.Chunks) == 0 && c.Expires == contract.Never
}

// commitOne spares a commit of one record the JSON and arrays of a batch, which are slow to unpack.
func (db *database) commitOne(ctx context.Context, c *sqlstore.Commit) error {
	var outcome int64
	record := &c.Records[0]
	r := request{
		sql: db.sql.step, args: []any{c.ID, c.Token, record.Seq, c.Updated, c.Summary, c.Mark, record.Snapshot, record.Data},
		each: into(&outcome),
	}
	if !c.Step {
		r.sql = db.sql.write
		r.args = append(r.args, db.owner, string(c.Status), c.Questions, c.Period, c.Sleeps, c.Wake, c.Taken, c.Ready, c.Barrier, c.Release,
			c.Fields, c.Terms, c.Thread, c.Graph, c.FirstStamp(), c.Queue, c.Priority, c.Share)
	}
	if err := db.write(ctx, db.pool, r); err != nil {
		return err
	}
	setOutcome(c, outcome)
	return nil
}

// setOutcome reads a result of the functions in format2.sql.
func setOutcome(c *sqlstore.Commit, outcome int64) {
	if c.Done = outcome != 0; c.Done {
		c.ID, c.Mail = max(outcome, -outcome), outcome < 0
	}
}

// commitRequest leaves the wait for locks to the transaction's own settings if it is patient.
func (db *database) commitRequest(commits []*sqlstore.Commit, patient bool, outcomes *[]int64) request {
	n := len(commits)
	positions, seqs, marks := make([]int64, 0, n), make([]int64, 0, n), make([]int64, 0, n)
	snapshots, payloads := make([]bool, 0, n), make([][]byte, 0, n)
	heads := make([]byte, 0, 256*n)
	var chunks chunkColumns
	var chunkPositions, chunkMarks, expiries []int64
	for i, c := range commits {
		heads = appendHead(append(heads, ','), c)
		for _, r := range c.Records {
			positions, seqs, marks = append(positions, int64(i+1)), append(seqs, r.Seq), append(marks, c.Mark)
			snapshots, payloads = append(snapshots, r.Snapshot), append(payloads, notNull(r.Data))
		}
		for _, chunk := range c.Chunks {
			chunkPositions, chunkMarks = append(chunkPositions, int64(i+1)), append(chunkMarks, c.Mark)
			chunks.add(chunk)
		}
		if c.Expires != contract.Never {
			expiries = append(expiries, int64(i+1), c.Expires)
		}
	}
	heads[0] = '['
	return request{
		sql: db.sql.commit,
		args: []any{
			int64(0), int64(0), patient, string(append(heads, ']')), positions, seqs, marks, snapshots, payloads,
			chunkPositions, chunks.seqs, chunks.numbers, chunkMarks, chunks.payloads, expiries,
		},
		each: into(outcomes),
	}
}

// appendHead appends c's changes to the head, as the JSON that takeln_commit2 reads.
func appendHead(b []byte, c *sqlstore.Commit) []byte {
	key := func(name string) []byte { return append(append(append(b, `,"`...), name...), `":`...) }
	number := func(name string, n int64) { b = strconv.AppendInt(key(name), n, 10) }

	b = strconv.AppendInt(append(b, `{"id":`...), c.ID, 10)
	number("token", c.Token)
	number("after", c.After())
	number("seq", c.Last())
	if len(c.Records) == 0 {
		return append(b, '}')
	}
	b = append(key("summary"), c.Summary...)
	number("updated", c.Updated)
	if c.Step {
		return append(b, '}')
	}
	b = appendName(key("status"), string(c.Status))
	number("questions", c.Questions)
	number("period", c.Period)
	number("taken", c.Taken)
	b = strconv.AppendBool(key("ready"), c.Ready)
	b = strconv.AppendBool(key("barrier"), c.Barrier)
	b = strconv.AppendBool(key("release"), c.Release)
	if c.Sleeps {
		number("wake", c.Wake)
	}
	if c.Fields != "" {
		b = append(key("fields"), c.Fields...)
		b = append(key("terms"), '[')
		for i, term := range c.Terms {
			if i > 0 {
				b = append(b, ',')
			}
			b = strconv.AppendInt(b, term, 10)
		}
		b = append(b, ']')
	}
	if c.ID == 0 {
		b = appendName(key("name"), c.Thread)
		b = appendName(key("graph"), c.Graph)
		number("stamp", c.FirstStamp())
		if c.Queue != "" {
			b = appendName(key("queue"), c.Queue)
		}
		if c.Priority != 0 {
			number("priority", c.Priority)
		}
		if c.Share != 0 {
			number("share", c.Share)
		}
	}
	return append(b, '}')
}

// appendName appends, as a JSON string, a name that has been checked to hold no control character.
func appendName(b []byte, name string) []byte {
	b = append(b, '"')
	for _, c := range []byte(name) {
		if c == '"' || c == '\\' {
			b = append(b, '\\')
		}
		b = append(b, c)
	}
	return append(b, '"')
}

// handPatience is short, as the runtime heeds its caller's context only between tries to acquire a thread.
const handPatience = time.Second

func (db *database) Hand(ctx context.Context, h *sqlstore.Handover) error {
	err := db.inLine(ctx, h.Thread, handPatience, db.asHolder(h.To != 0, request{
		sql: db.sql.hand, args: []any{nil, nil, h.ID, h.From, h.To},
		each: func(r sqlstore.Row) error {
			h.Done = true
			return r.Scan(&h.Seq, &h.Pending)
		},
	}))
	if err == nil && h.Rings() {
		db.announce()
	}
	return err
}

func (db *database) Take(ctx context.Context, h *sqlstore.Handover) error {
	return db.takes.Commit(ctx, h, len(h.Thread))
}

func (db *database) take(ctx context.Context, batch []*sqlstore.Handover) error {
	names, tokens := make([]string, len(batch)), make([]int64, len(batch))
	for i, h := range batch {
		names[i], tokens[i] = h.Thread, h.To
	}
	return db.write(ctx, db.pool, db.asHolder(true, request{
		sql: db.sql.take, args: []any{nil, nil, names, tokens},
		each: func(r sqlstore.Row) error {
			var place, id, seq int64
			err := r.Scan(&place, &id, &seq)
			batch[place].Done, batch[place].ID, batch[place].Seq = err == nil, id, seq
			return err
		},
	}))
}

func (db *database) Gather(ctx context.Context, strays []sqlstore.Stray) error {
	ids, tokens, seqs := make([]int64, len(strays)), make([]int64, len(strays)), make([]int64, len(strays))
	for i, s := range strays {
		ids[i], tokens[i], seqs[i] = s.ID, s.Token, s.Seq
	}
	return db.write(ctx, db.pool, request{sql: db.sql.gather, args: []any{ids, tokens, seqs}})
}

// refusal translates the negative results of takeln_post and the functions that rewrite.
func refusal(result int64) error {
	switch result {
	case -1:
		return checkpoint.ErrNotFound
	case -2:
		return checkpoint.ErrStale
	}
	return nil
}

func (db *database) postRequest(thread string, stamp int64, key string, data []byte, result *int64) request {
	return request{sql: db.sql.post, args: []any{thread, stamp, []byte(key), data}, each: into(result)}
}

func (db *database) Post(ctx context.Context, thread string, stamp int64, key string, data []byte) (token int64, err error) {
	err = db.inLine(ctx, thread, patience, db.postRequest(thread, stamp, key, data, &token))
	if err == nil && token < 0 {
		return 0, cmp.Or(db.confirm(ctx, db.pool), refusal(token))
	}
	if err == nil || errors.Is(err, checkpoint.ErrUnavailable) {
		db.announce()
	}
	return token, err
}

func (db *database) Rewrite(ctx context.Context, thread string, r *checkpoint.Rewrite) error {
	snapshots, payloads := make([]bool, len(r.Records)), make([][]byte, len(r.Records))
	for i, record := range r.Records {
		snapshots[i], payloads[i] = record.Snapshot, notNull(record.Data)
	}
	return db.rewrite(ctx, thread, db.sql.rewrite, thread, r.Records[0].Seq, r.Was, r.Trim, snapshots, payloads)
}

func (db *database) rewrite(ctx context.Context, thread, sql string, args ...any) error {
	var result int64
	err := db.inLine(ctx, thread, patience, request{sql: sql, args: args, each: into(&result)})
	if err == nil && result < 0 {
		return cmp.Or(db.confirm(ctx, db.pool), refusal(result))
	}
	return err
}

func (db *database) Delete(ctx context.Context, id, token int64) (deleted bool, err error) {
	err = db.inLine(ctx, strconv.FormatInt(id, 10), patience, request{sql: db.sql.delete, args: []any{id, token}, each: into(&deleted)})
	if err == nil && !deleted {
		err = db.confirm(ctx, db.pool)
	}
	return deleted, err
}
