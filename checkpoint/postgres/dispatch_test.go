package postgres

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

func TestDispatchedThreadsStayQueued(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), mustOpen(t, pgtest.URL(t))
	d, err := s.Dispatch(ctx)
	ok(t, err)
	defer d.Pool.Close()
	leave := func(thread string, status checkpoint.Status, pause time.Duration) {
		c := storetest.Last(1, status)
		c.Summary.WakeAt = c.Summary.UpdatedAt.Add(pause)
		storetest.Create(t, s, thread, c)
	}
	leave("detached", checkpoint.Queued, time.Hour)
	leave("retried", checkpoint.Retrying, -time.Hour)
	leave("pausing", checkpoint.Retrying, time.Hour)
	leave("slept", checkpoint.Yielded, -time.Hour)
	leave("answered", checkpoint.Yielded, time.Hour)
	ok(t, s.Post(ctx, "answered", storetest.Head(t, s, "answered").Stamp, "key", nil))

	expect := func(when string, wantDue, wantQueued int) []checkpoint.Head {
		t.Helper()
		agenda, _, err := d.DueInTurn(ctx, checkpoint.Round{Graphs: []string{storetest.Graph}, Now: time.Now(), Limit: 10})
		ok(t, err)
		page, err := s.List(ctx, checkpoint.Query{Statuses: []checkpoint.Status{checkpoint.Queued}})
		if ok(t, err); len(agenda.Due) != wantDue || len(page.Heads) != wantQueued {
			t.Fatalf("%s: %d threads need a job and %d are queued, want %d and %d", when, len(agenda.Due), len(page.Heads), wantDue, wantQueued)
		}
		return agenda.Due
	}
	jobs := []int64{1, 2, 3, 4}
	_, err = d.Enqueue(ctx, expect("at first", 4, 4), func(context.Context, pgx.Tx, []Ticket) ([]int64, error) { return jobs, nil })
	ok(t, err)
	expect("with jobs", 0, 4)
	l, err := s.Acquire(ctx, "detached", nil)
	ok(t, err)
	expect("with one held", 0, 3)
	ok(t, l.Append(ctx, storetest.Last(2, checkpoint.Queued)))
	expect("with that one queued again", 1, 4)
	ok(t, storetest.Err(d.GiveUp(ctx, jobs)))
	expect("with the jobs given up", 4, 4)
}
