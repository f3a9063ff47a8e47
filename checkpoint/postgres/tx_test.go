package postgres

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

func TestInTx(t *testing.T) {
	t.Parallel()
	for name, route := range map[string]func(testing.TB, string) string{
		"direct": func(_ testing.TB, url string) string { return url }, "pooled": pgtest.Bouncer,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, pool := t.Context(), newPool(t, route(t, pgtest.URL(t)))
			s := mustNew(t, pool)
			var h storetest.Holder
			ok(t, storetest.Err(s.Create(ctx, "held", storetest.Graph, storetest.Step(1), &h)))
			calls := storetest.Watch(t, s)

			for _, commit := range []bool{false, true} {
				tx, err := pool.Begin(ctx)
				ok(t, err)
				defer tx.Rollback(ctx) //nolint:errcheck // only if the test fails
				v, first := s.InTx(tx), storetest.Last(1, checkpoint.Running)
				storetest.Create(t, v, "new", first)
				storetest.Is(t, storetest.Err(v.Create(ctx, "new", storetest.Graph, first, nil)), checkpoint.ErrExists)
				storetest.Is(t, storetest.Err(v.Create(ctx, "run", storetest.Graph, storetest.Step(1), nil)), errInTx)
				stamp := storetest.Head(t, v, "held").Stamp
				ok(t, v.Post(ctx, "held", stamp, "key", []byte("data")))
				storetest.Is(t, v.Post(ctx, "held", stamp, "key", nil), checkpoint.ErrStale)
				storetest.Is(t, v.Post(ctx, "nobody", stamp, "key", nil), checkpoint.ErrNotFound)
				if thread, err := v.Load(ctx, "held", checkpoint.Latest); err != nil || len(thread.Inbox) != 1 {
					t.Fatal("the view does not see its own message", err)
				}
				var settings string
				ok(t, tx.QueryRow(ctx, `SELECT current_setting('lock_timeout') || current_setting('enable_seqscan')`, unprepared).Scan(&settings))
				if settings != "0on" {
					t.Errorf("the view changed the transaction's settings to %q", settings)
				}
				storetest.Is(t, storetest.Err(s.Head(ctx, "new")), checkpoint.ErrNotFound)

				calls.Store(0)
				if commit {
					ok(t, tx.Commit(ctx))
				} else {
					ok(t, tx.Rollback(ctx))
				}
				storetest.Is(t, storetest.Err(v.Head(ctx, "held")), pgx.ErrTxClosed)
			}
			storetest.Head(t, s, "new")
			storetest.Eventually(t, "the watcher and the holder heard", func() bool { return calls.Load() > 0 && h.Mails.Load() > 0 })
		})
	}
}

func TestInTxKnowsQueued(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), newPool(t, pgtest.URL(t))
	s := mustNew(t, pool)
	tx, err := pool.Begin(ctx)
	ok(t, err)
	defer tx.Rollback(ctx) //nolint:errcheck // nothing is to be kept
	v := s.InTx(tx).(checkpoint.Queuer)
	storetest.Create(t, v, "detached", storetest.Last(1, checkpoint.Queued))
	storetest.Create(t, v, "asking", storetest.Last(1, checkpoint.Yielded))
	storetest.Create(t, v, "answered", storetest.Last(1, checkpoint.Yielded))
	ok(t, v.Post(ctx, "answered", storetest.Head(t, v, "answered").Stamp, "key", nil))
	page, err := v.List(ctx, checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Queued}})
	ok(t, err)
	agenda, err := v.Due(ctx, []string{storetest.Graph}, time.Now(), 10)
	if ok(t, err); len(page.Heads) != 2 || len(agenda.Due) != 2 {
		t.Errorf("%d threads are queued and %d due, want 2", len(page.Heads), len(agenda.Due))
	}
}

func TestOpenTransactionHoldsUpOnlyItsThreads(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	s := mustOpen(t, url)
	tx, err := newPool(t, url).Begin(ctx)
	ok(t, err)
	defer tx.Rollback(ctx) //nolint:errcheck // only if the test fails

	// Enough to block every lane and every connection.
	posted := lanes + int(s.db.pool.Config().MaxConns)
	stepped := make(chan error, posted)
	for i := range posted {
		id := fmt.Sprint("posted", i)
		l := storetest.Create(t, s, id, storetest.Step(1))
		ok(t, s.InTx(tx).Post(ctx, id, storetest.Head(t, s, id).Stamp, "key", nil))
		go func() { stepped <- l.Append(ctx, storetest.Last(2, checkpoint.Complete)) }()
	}
	storetest.Parallel(t, 4, 4, func(i int) error { return storetest.Thread(ctx, s, fmt.Sprint(i)) })
	ok(t, tx.Commit(ctx))
	for range posted {
		storetest.Is(t, <-stepped, checkpoint.ErrMail)
	}
}
