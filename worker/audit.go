package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
)

const (
	// auditInterval is the time between two looks for lost jobs, and auditPage
	// how many queued threads each one checks.
	auditInterval = time.Second
	auditPage     = 1000
	auditPatience = 10 * time.Second

	// River has no filter by time, and only the database's clock will do. A running job is overdue
	// once it has had ample time to take its thread, and a scheduled one if no leader has woken it.
	overdue = `(state = 'running' AND attempted_at < now() - interval '4 seconds'
		OR state = 'scheduled' AND scheduled_at < now() - interval '10 seconds')`
	fetchedLately = `attempted_at > now() - interval '15 seconds'`
)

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
	lost, err := f.lostJobs(ctx, awaited)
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

// lostJobs returns those of the awaited jobs that are lost. It adds any that were fetched lately
// and are overdue, so that a dead machine's threads do not wait for their page of a long queue.
func (f *feeder) lostJobs(ctx context.Context, awaited []int64) ([]int64, error) {
	lost, err := f.listJobs(ctx, river.NewJobListParams().Kinds(f.kinds()...).States(rivertype.JobStateRunning).Where(overdue).Where(fetchedLately))
	if err != nil || len(awaited) == 0 {
		return lost, err
	}
	alive, err := f.listJobs(ctx, river.NewJobListParams().IDs(awaited...).Where("finalized_at IS NULL AND NOT "+overdue))
	if err != nil {
		return nil, err
	}
	for _, id := range awaited {
		if _, found := slices.BinarySearch(alive, id); !found {
			lost = append(lost, id)
		}
	}
	return lost, nil
}

// listJobs returns ids in order. It does not use the client's pool, which may be busy with the application's work.
func (f *feeder) listJobs(ctx context.Context, params *river.JobListParams) (ids []int64, err error) {
	params = params.OrderBy(river.JobListOrderByID, river.SortOrderAsc).First(mostListed)
	err = pgx.BeginFunc(ctx, f.dispatch.Pool, func(tx pgx.Tx) error {
		list, err := f.client.JobListTx(ctx, tx, params)
		if err != nil {
			return err
		}
		for _, job := range list.Jobs {
			ids = append(ids, job.ID)
		}
		return nil
	})
	return ids, err
}
