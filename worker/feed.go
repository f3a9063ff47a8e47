package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/dispatch"
)

// batch is how many threads are queued in one transaction.
const batch = 500

// A feeder gives each due thread a job. Every worker has one, so there is no
// leader to wait for when a machine dies.
type feeder struct {
	*Worker
	dispatch *postgres.Dispatch
	client   *river.Client[pgx.Tx]
	sweeper  dispatch.Sweeper
	// audited is the job after which the next audit begins.
	audited int64
}

// unqueued is the store without the due threads that have a job.
type unqueued struct {
	checkpoint.Store
	dispatch *postgres.Dispatch
}

func (u unqueued) Due(ctx context.Context, graphs []string, now time.Time, limit int) (checkpoint.Agenda, error) {
	return u.dispatch.Due(ctx, graphs, now, limit)
}

// feed queues due threads until ctx ends, or the store fails in a way that will not pass.
func (w *Worker) feed(ctx context.Context, d *postgres.Dispatch, client *river.Client[pgx.Tx]) error {
	f := &feeder{Worker: w, dispatch: d, client: client}
	// The first audit shows that River's tables are within reach.
	if err := w.retry(ctx, d, func() error { return f.audit(ctx) }); err != nil {
		return err
	}
	var auditing sync.WaitGroup
	defer auditing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	auditing.Go(func() { f.keepAuditing(ctx) })

	f.sweeper.Store, f.sweeper.Graphs = unqueued{w.store, d}, slices.Collect(maps.Keys(w.graphs))
	f.sweeper.Log = w.log
	outage := dispatch.Outage{Log: w.log}
	f.sweeper.Want = func() int { return batch }
	f.sweeper.Offer = func(due []checkpoint.Head) {
		queued, err := d.Enqueue(ctx, due, f.insert)
		if err != nil {
			outage.Note(ctx, err)
		}
		if queued > 0 && len(due) == batch {
			f.sweeper.Poke()
		}
	}
	return f.sweeper.Run(ctx)
}

func (f *feeder) insert(ctx context.Context, tx pgx.Tx, tickets []postgres.Ticket) ([]int64, error) {
	params, queues := make([]river.InsertManyParams, len(tickets)), map[string]bool{}
	for i, t := range tickets {
		opts := &river.InsertOpts{Queue: cmp.Or(t.Queue, DefaultQueue), Priority: cmp.Or(t.Priority, DefaultPriority), MaxAttempts: 1}
		params[i] = river.InsertManyParams{Args: wakeArgs{Thread: t.Thread, kind: f.graphs[t.Graph].kind}, InsertOpts: opts}
		queues[opts.Queue] = true
	}
	inserted, err := f.client.InsertManyTx(ctx, tx, params)
	if err != nil {
		return nil, err
	}
	jobs := make([]int64, len(inserted))
	for i, result := range inserted {
		jobs[i] = result.Job.ID
	}
	// River leaves out a notification that closely follows another, and the job
	// then waits for a poll. Where it has sent this one, Postgres merges the two.
	// River has no call that sends one, so a test holds it to this channel and payload.
	_, err = tx.Exec(ctx, `SELECT pg_notify(coalesce(nullif($1, ''), current_schema()) || '.river_insert',
		format('{"queue": "%s"}', queue)) FROM unnest($2::text[]) queue`, f.client.Schema(), slices.Collect(maps.Keys(queues)))
	return jobs, err
}

func (f *feeder) keepAuditing(ctx context.Context) {
	outage := dispatch.Outage{Log: f.log}
	for sleep(ctx, auditInterval) {
		if err := f.audit(ctx); err != nil {
			outage.Note(ctx, err)
		}
		for _, g := range f.graphs {
			g.waker.Tidy()
		}
	}
}
