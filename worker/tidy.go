package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/dispatch"
)

// River's leader looks after every job in its tables. It discards the stuck ones whose kind it
// does not know, deletes finished ones by its own rules, and enqueues only its own periodic jobs.
// An application may bring its own River to the same tables at any time, so the client of
// [Worker.Run] never leads, and each worker clears away takeln's jobs itself.

const (
	tidyInterval = 30 * time.Second
	tidyPatience = time.Minute
	// bloat is by how many bytes the index of jobs' arguments may outgrow their table.
	bloat = 16 << 20
)

// A janitor does for takeln's jobs what River's leader would.
type janitor struct {
	*Worker
	dispatch *postgres.Dispatch
	client   *river.Client[pgx.Tx]
	warned   bool
}

func (j *janitor) keepTidying(ctx context.Context) {
	outage := dispatch.Outage{Log: j.log}
	for {
		if err := j.tidy(ctx); err != nil {
			outage.Note(ctx, fmt.Errorf("clear away old jobs: %w", err))
		}
		if !sleep(ctx, tidyInterval) {
			return
		}
	}
}

func (j *janitor) tidy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tidyPatience)
	defer cancel()
	shared, err := hasOthersJobs(ctx, j.dispatch)
	if err != nil {
		return err
	}
	if shared && !j.warned {
		j.warned = true
		j.log.WarnContext(ctx, "takeln worker shares River's tables with another program, and leaves its jobs alone; "+
			"to share its client too, use Worker.AddTo in place of Worker.Run", "schema", j.dispatch.Schema)
	}
	if err := errors.Join(j.deleteFinished(ctx), j.deleteStuck(ctx)); err != nil || shared {
		return err
	}
	return j.shrinkIndex(ctx)
}

func (j *janitor) deleteFinished(ctx context.Context) error {
	params := river.NewJobDeleteManyParams().First(mostListed).
		States(rivertype.JobStateCompleted, rivertype.JobStateCancelled, rivertype.JobStateDiscarded).
		Where(ourJob).Where(`finalized_at < now() - interval '1 minute'`)
	for {
		deleted, err := j.client.JobDeleteMany(ctx, params)
		if err != nil || len(deleted.Jobs) < mostListed {
			return err
		}
	}
}

// deleteStuck removes the jobs of dead machines. River has no call that deletes a running job.
func (j *janitor) deleteStuck(ctx context.Context) error {
	_, err := j.dispatch.Pool.Exec(ctx, `DELETE FROM `+qualify(j.dispatch, "river_job")+`
		WHERE state IN ('running', 'scheduled') AND attempted_at < now() - make_interval(secs => $1) AND `+ourJob,
		(longestJob + time.Hour).Seconds())
	return err
}

// shrinkIndex rebuilds the index of jobs' arguments, which otherwise keeps every thread id that it
// has seen. The table is small by then, so that is quick. Only the table's owner can do it.
func (j *janitor) shrinkIndex(ctx context.Context) error {
	index := qualify(j.dispatch, "river_job_args_index")
	var bloated bool
	err := j.dispatch.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indrelid
		WHERE i.indexrelid = to_regclass($1) AND pg_has_role(c.relowner, 'USAGE')
			AND pg_relation_size(i.indexrelid) > pg_relation_size(c.oid) + $2)`, index, bloat).Scan(&bloated)
	if err != nil || !bloated {
		return err
	}
	_, err = j.dispatch.Pool.Exec(ctx, `SET LOCAL lock_timeout = '100ms'; REINDEX INDEX `+index)
	return err
}
