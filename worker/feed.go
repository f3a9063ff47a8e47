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

const (
	// batch is how many threads are queued in one transaction. A summoned thread or a new tenant
	// must wait for that, so for a while after a gate or a tenant was last seen, batches are small.
	batch, smallBatch = 500, 100
	smallFor          = time.Minute
)

// A feeder gives each due thread a job. Every worker has one, so there is no
// leader to wait for when a machine dies.
type feeder struct {
	*Worker
	dispatch *postgres.Dispatch
	client   *river.Client[pgx.Tx]
	sweeper  dispatch.Sweeper
	// jobTable and tenantTable are the names of River's table and of the store's, for SQL.
	jobTable, tenantTable string
	// audited is the job after which the next audit begins.
	audited int64
}

// unqueued is the store, whose rounds leave out the due threads that have a job.
type unqueued struct {
	checkpoint.Store
	dispatch *postgres.Dispatch
}

func (u unqueued) DueInTurn(ctx context.Context, r checkpoint.Round) (checkpoint.Agenda, string, error) {
	return u.dispatch.DueInTurn(ctx, r)
}

// feed queues due threads until ctx ends, or the store fails in a way that will not pass.
func (w *Worker) feed(ctx context.Context, d *postgres.Dispatch, client *river.Client[pgx.Tx]) error {
	f := &feeder{Worker: w, dispatch: d, client: client, jobTable: "river_job", tenantTable: qualify(d, "takeln_tenants")}
	if schema := client.Schema(); schema != "" {
		f.jobTable = pgx.Identifier{schema, "river_job"}.Sanitize()
	}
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
	var wakers []*dispatch.Waker
	for _, g := range w.graphs {
		wakers = append(wakers, g.waker)
	}
	f.sweeper.Log, f.sweeper.Tend = w.log, func(ctx context.Context) { dispatch.TendGates(ctx, wakers...) }
	outage := dispatch.Outage{Log: w.log}
	var size int
	var smallUntil time.Time
	f.sweeper.Want = func() (int, []string) {
		size = batch
		if time.Now().Before(smallUntil) {
			size = smallBatch
		}
		return size, nil
	}
	f.sweeper.Offer = func(due []checkpoint.Head) {
		if slices.ContainsFunc(due, func(h checkpoint.Head) bool { return h.Tenant != "" || len(h.Gates) > 0 }) {
			smallUntil = time.Now().Add(smallFor)
		}
		queued, err := d.Enqueue(ctx, due, f.insert)
		if err != nil {
			outage.Note(ctx, err)
		}
		if queued > 0 && len(due) == size {
			f.sweeper.Poke()
		}
	}
	return f.sweeper.Run(ctx)
}

// arrivals are the new jobs of one queue that River's own order does not suit.
type arrivals struct {
	tenanted []sharedJob
	summoned []int64
}

func (f *feeder) insert(ctx context.Context, tx pgx.Tx, tickets []postgres.Ticket) ([]int64, error) {
	params := make([]river.InsertManyParams, len(tickets))
	for i, t := range tickets {
		params[i] = river.InsertManyParams{
			Args:       wakeArgs{Thread: t.Thread, Tenant: t.Tenant, kind: f.graphs[t.Graph].kind},
			InsertOpts: &river.InsertOpts{Queue: cmp.Or(t.Queue, DefaultQueue), Priority: t.Rank(), MaxAttempts: 1},
		}
	}
	inserted, err := f.client.InsertManyTx(ctx, tx, params)
	if err != nil {
		return nil, err
	}
	jobs, queues := make([]int64, len(inserted)), map[string]arrivals{}
	for i, t := range tickets {
		job := inserted[i].Job
		a := queues[job.Queue]
		switch {
		case t.Summoned:
			a.summoned = append(a.summoned, job.ID)
		case t.Tenant != "":
			a.tenanted = append(a.tenanted, sharedJob{job.ID, checkpoint.Share{Tenant: t.Tenant, Priority: job.Priority}})
		}
		jobs[i], queues[job.Queue] = job.ID, a
	}
	names := slices.Sorted(maps.Keys(queues))
	shared, err := f.announce(ctx, tx, names)
	for i := 0; err == nil && i < len(names); i++ {
		err = f.arrange(ctx, tx, names[i], queues[names[i]], shared[i])
	}
	return jobs, err
}

// announce has workers told of new jobs in the queues. To save a round trip, it also reports which of them have tenants.
//
// River leaves out a notification that closely follows another, and the job
// then waits for a poll. Where it has sent this one, Postgres merges the two.
// River has no call that sends one, so a test holds it to this channel and payload.
func (f *feeder) announce(ctx context.Context, tx pgx.Tx, queues []string) (shared []bool, err error) {
	rows, _ := tx.Query(ctx, `SELECT `+f.hasTenants("q.name")+`,
		pg_notify(coalesce(nullif($1, ''), current_schema()) || '.river_insert', format('{"queue": "%s"}', q.name))
		FROM unnest($2::text[]) q(name)`, f.client.Schema(), queues)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (has bool, err error) {
		err = row.Scan(&has, nil)
		return has, err
	})
}

// arrange puts a queue's new jobs in their places.
func (f *feeder) arrange(ctx context.Context, tx pgx.Tx, queue string, a arrivals, shared bool) error {
	if len(a.summoned) > 0 {
		if err := f.hasten(ctx, tx, queue, a.summoned); err != nil {
			return err
		}
	}
	if !shared && len(a.tenanted) == 0 {
		return nil
	}
	if err := f.lockTimetable(ctx, tx, queue); err != nil {
		return err
	}
	return f.share(ctx, tx, queue, a.tenanted)
}

func (f *feeder) keepAuditing(ctx context.Context) {
	outage := dispatch.Outage{Log: f.log}
	for sleep(ctx, auditInterval) {
		if err := f.audit(ctx); err != nil {
			outage.Note(ctx, err)
		}
		if err := f.tendTimetables(ctx); err != nil {
			outage.Note(ctx, err)
		}
		for _, g := range f.graphs {
			g.waker.Tidy()
		}
	}
}
