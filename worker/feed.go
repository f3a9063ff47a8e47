package worker

import (
	"cmp"
	"context"
	"fmt"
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

const (
	// batch is how many threads are queued in one transaction.
	batch = 500
	// auditInterval is the time between two looks for lost jobs, and auditPage
	// how many queued threads each one checks.
	auditInterval = time.Second
	auditPage     = 1000
	auditPatience = 10 * time.Second
	// overdue matches the running jobs that have had ample time to take their threads.
	overdue = `state = 'running' AND attempted_at < now() - interval '4 seconds'`
)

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
	if err := f.audit(ctx); err != nil { // which shows that River's tables are within reach
		return err
	}
	var auditing sync.WaitGroup
	defer auditing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	auditing.Go(func() { f.keepAuditing(ctx) })

	f.sweeper.Store, f.sweeper.Graphs = unqueued{w.store, d}, slices.Collect(maps.Keys(w.graphs))
	f.sweeper.Want = func() int { return batch }
	f.sweeper.Offer = func(due []checkpoint.Head) {
		queued, err := d.Enqueue(ctx, due, f.insert)
		f.report(ctx, err)
		if queued > 0 && len(due) == batch {
			f.sweeper.Poke()
		}
	}
	return f.sweeper.Run(ctx)
}

func (f *feeder) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		f.log.WarnContext(ctx, "takeln worker will try again", "error", err)
	}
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
	_, err = tx.Exec(ctx, `SELECT pg_notify(coalesce(nullif($1, ''), current_schema()) || '.river_insert',
		format('{"queue": "%s"}', queue)) FROM unnest($2::text[]) queue`, f.client.Schema(), slices.Collect(maps.Keys(queues)))
	return jobs, err
}

func (f *feeder) keepAuditing(ctx context.Context) {
	ticker := time.NewTicker(auditInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		f.report(ctx, f.audit(ctx))
		for _, g := range f.graphs {
			g.waker.Tidy()
		}
	}
}

// audit frees the threads that wait for a job that will never take them: one
// that was deleted, cancelled or discarded, or fetched by a machine that then
// died. Giving up a job that is alive after all costs only a second job.
func (f *feeder) audit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, auditPatience)
	defer cancel()
	awaited, err := f.dispatch.Jobs(ctx, f.audited, auditPage)
	if err != nil {
		return fmt.Errorf("list queued threads: %w", err)
	}
	f.audited = 0
	if len(awaited) == auditPage {
		f.audited = awaited[auditPage-1]
	}

	table := pgx.Identifier{"river_job"}
	if schema := f.client.Schema(); schema != "" {
		table = pgx.Identifier{schema, "river_job"}
	}
	// Jobs that were fetched lately are all checked each time, so that a dead
	// machine's threads do not wait for their page of a long queue.
	var lost []int64
	err = f.dispatch.Pool.QueryRow(ctx, fmt.Sprintf(`SELECT ARRAY(
		SELECT x FROM unnest($1::bigint[]) x
		WHERE (SELECT finalized_at IS NULL AND NOT (%[2]s) FROM %[1]s WHERE id = x) IS NOT TRUE
		UNION ALL SELECT id FROM %[1]s WHERE %[2]s AND kind LIKE 'takeln:%%' AND attempted_at > now() - interval '1 minute')`,
		table.Sanitize(), overdue), pgx.QueryExecModeExec, awaited).Scan(&lost)
	if err != nil {
		return fmt.Errorf("read River's jobs: %w", err)
	}
	if len(lost) == 0 {
		return nil
	}
	freed, err := f.dispatch.GiveUp(ctx, lost)
	if err != nil {
		return fmt.Errorf("give up lost jobs: %w", err)
	}
	if freed > 0 {
		f.sweeper.Poke()
	}
	return nil
}
