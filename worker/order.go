package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
)

// River fetches a queue's jobs by priority, then scheduled_at, then id, and knows no tenants.
// So the feeder orders jobs by giving them times in the past, from one of three eras:
//
//   - Before 1970 is the head of the queue, for threads that were summoned from a gate.
//   - From 1970 to 2000 time is virtual, as in start-time fair queueing: each job comes one
//     quantum after its tenant's last. A queue uses this era while any tenant has jobs in it.
//   - Later times are real.
//
// River makes a job wait for its leader if it is inserted with a time, so times are set afterwards.

const (
	isVirtual = `j.scheduled_at >= '1970-01-01Z' AND j.scheduled_at < '2000-01-01Z'`
	isReal    = `j.scheduled_at >= '2000-01-01Z' AND j.scheduled_at <= statement_timestamp()`
	// isTenant is the condition that row t is for neither the threads that have no tenant nor the newcomers.
	isTenant = `t.tenant >= ' '`

	// quantum is in microseconds, like all virtual times. Newcomers take one microsecond each, so
	// however many come, every other tenant gets a place after so many of them.
	quantum = 1000
	// newcomers stands for all tenants that had no job in the queue. No tenant has such a name.
	newcomers = "\t"
	// mostAdopted is how many jobs of a priority are moved from real to virtual time in one transaction.
	mostAdopted = 250
)

// A sharedJob is one that needs a virtual time. Its priority is never zero.
type sharedJob struct {
	ID int64
	checkpoint.Share
}

// A timetable is what is known of the virtual times of a queue.
type timetable struct {
	// front has, for each priority, the time of the next job to be fetched, or one beyond all that were given.
	front map[int]int64
	last  map[checkpoint.Share]int64
}

// next returns the time of c's next job.
func (t *timetable) next(c checkpoint.Share) int64 {
	last, known := t.last[c]
	time, front := last+quantum, t.front[c.Priority]
	if !known || time < front {
		all := checkpoint.Share{Tenant: newcomers, Priority: c.Priority}
		time = max(front-quantum/2, t.last[all]+1)
		t.last[all] = time
	}
	t.last[c] = time
	return time
}

// available is a query's FROM and WHERE for the jobs j that wait in the queue $1.
func (f *feeder) available() string {
	return ` FROM ` + f.jobTable + ` j WHERE j.state = 'available' AND j.queue = $1 AND `
}

// front is an expression for the first virtual time at priority p among jobs of some kinds.
func (f *feeder) front(kinds string) string {
	return `(SELECT (extract(epoch FROM j.scheduled_at) * 1000000)::bigint` + f.available() +
		`j.priority = p AND ` + isVirtual + ` AND ` + kinds + ` ORDER BY j.scheduled_at LIMIT 1)`
}

// hasTenants is the condition that a queue uses virtual time.
func (f *feeder) hasTenants(queue string) string {
	return `(SELECT true FROM ` + f.tenantTable + ` t WHERE t.queue = ` + queue + ` AND ` + isTenant + ` LIMIT 1) IS NOT NULL`
}

// lockTimetable makes other feeders wait until tx ends. Queues must be locked in order of name.
func (f *feeder) lockTimetable(ctx context.Context, tx pgx.Tx, queue string) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, f.tenantTable+queue)
	return err
}

// share gives virtual times to new jobs of a queue whose timetable is locked. It also adopts some that
// have real times: they have no tenant, were there before the first tenant came, or have snoozed.
func (f *feeder) share(ctx context.Context, tx pgx.Tx, queue string, jobs []sharedJob) error {
	rows, _ := tx.Query(ctx, `SELECT j.* FROM generate_series(1, 4) p CROSS JOIN LATERAL (
		SELECT j.id, coalesce(j.args->>'tenant', ''), j.priority`+f.available()+`j.priority = p AND `+isReal+`
			AND j.kind = ANY($2::text[]) AND j.id <> ALL($3::bigint[])
		ORDER BY j.scheduled_at, j.id LIMIT $4::integer FOR UPDATE SKIP LOCKED) j`, queue, f.kinds(), idsOf(jobs), mostAdopted)
	jobs, err := pgx.AppendRows(jobs, rows, pgx.RowToStructByPos[sharedJob])
	if err != nil || len(jobs) == 0 {
		return err
	}
	table, err := f.readTimetable(ctx, tx, queue, jobs)
	if err != nil {
		return err
	}
	times := make([]int64, len(jobs))
	for i, job := range jobs {
		times[i] = table.next(job.Share)
	}
	shares := slices.Collect(maps.Keys(table.last))
	priorities, tenants := columns(shares)
	lasts := make([]int64, len(shares))
	for i, c := range shares {
		lasts[i] = table.last[c]
	}
	_, err = tx.Exec(ctx, `WITH timed AS (
			UPDATE `+f.jobTable+` SET scheduled_at = 'epoch'::timestamptz + ($3::bigint[])[array_position($2::bigint[], id)] * interval '1 microsecond'
			WHERE id = ANY($2))
		INSERT INTO `+f.tenantTable+` SELECT $1::text, * FROM unnest($4::bigint[], $5::text[], $6::bigint[])
		ON CONFLICT (queue, priority, tenant) DO UPDATE SET last = excluded.last`, queue, idsOf(jobs), times, priorities, tenants, lasts)
	return err
}

func (f *feeder) readTimetable(ctx context.Context, tx pgx.Tx, queue string, jobs []sharedJob) (*timetable, error) {
	wanted := map[checkpoint.Share]bool{}
	for _, job := range jobs {
		wanted[job.Share], wanted[checkpoint.Share{Tenant: newcomers, Priority: job.Priority}] = true, true
	}
	priorities, tenants := columns(slices.Collect(maps.Keys(wanted)))
	rows, _ := tx.Query(ctx, `
		SELECT p, NULL, coalesce(`+f.front(`j.kind = ANY($2::text[])`)+`,
			coalesce((SELECT t.last FROM `+f.tenantTable+` t WHERE t.queue = $1 AND t.priority = p ORDER BY t.last DESC LIMIT 1), 0) + 2 * $5::bigint)
		FROM generate_series(1, 4) p WHERE p = ANY($3::bigint[])
		UNION ALL SELECT x.priority, x.tenant, t.last FROM unnest($3::bigint[], $4::text[]) x(priority, tenant) CROSS JOIN LATERAL (
			SELECT t.last FROM `+f.tenantTable+` t WHERE t.queue = $1 AND t.priority = x.priority AND t.tenant >= x.tenant AND t.tenant <= x.tenant
			ORDER BY t.tenant LIMIT 1) t`, queue, f.kinds(), priorities, tenants, quantum)
	table := &timetable{front: map[int]int64{}, last: map[checkpoint.Share]int64{}}
	var priority int
	var tenant *string
	var time int64
	_, err := pgx.ForEachRow(rows, []any{&priority, &tenant, &time}, func() error {
		if tenant == nil {
			table.front[priority] = time
		} else {
			table.last[checkpoint.Share{Tenant: *tenant, Priority: priority}] = time
		}
		return nil
	})
	return table, err
}

func idsOf(jobs []sharedJob) []int64 {
	ids := make([]int64, len(jobs))
	for i, job := range jobs {
		ids[i] = job.ID
	}
	return ids
}

func columns(shares []checkpoint.Share) (priorities []int64, tenants []string) {
	for _, c := range shares {
		priorities, tenants = append(priorities, int64(c.Priority)), append(tenants, c.Tenant)
	}
	return priorities, tenants
}

// hasten moves new jobs of summoned threads to the head of a queue. As many
// of the next other jobs follow them there, so that no flood of summonses starves those.
func (f *feeder) hasten(ctx context.Context, tx pgx.Tx, queue string, summoned []int64) error {
	_, err := tx.Exec(ctx, `UPDATE `+f.jobTable+` SET priority = 1,
		scheduled_at = statement_timestamp() - interval '200 years' + (id <> ALL($3::bigint[]))::integer * interval '1 microsecond'
		WHERE id = ANY($3 || ARRAY(
			SELECT j.id`+f.available()+`j.scheduled_at >= '1970-01-01Z' AND j.scheduled_at <= statement_timestamp()
				AND j.kind = ANY($2::text[]) AND j.id <> ALL($3)
			ORDER BY j.priority, j.scheduled_at, j.id LIMIT cardinality($3) FOR UPDATE SKIP LOCKED))`, queue, f.kinds(), summoned)
	return err
}

// tendTimetables forgets the tenants whose jobs have all been fetched, and adopts jobs where tenants remain.
func (f *feeder) tendTimetables(ctx context.Context) error {
	for queue := ""; ; {
		err := f.dispatch.Briefly(ctx, func(ctx context.Context, tx pgx.Tx) error {
			err := tx.QueryRow(ctx, `SELECT coalesce(min(queue), '') FROM `+f.tenantTable+` WHERE queue > $1`, queue).Scan(&queue)
			if err != nil || queue == "" {
				return err
			}
			return f.tendTimetable(ctx, tx, queue)
		})
		if err != nil {
			return fmt.Errorf("look after the tenants' turns: %w", err)
		}
		if queue == "" {
			return nil
		}
	}
}

func (f *feeder) tendTimetable(ctx context.Context, tx pgx.Tx, queue string) error {
	if err := f.lockTimetable(ctx, tx, queue); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `DELETE FROM `+f.tenantTable+` WHERE ctid = ANY(ARRAY(
		SELECT t.ctid FROM generate_series(1, 4) p CROSS JOIN LATERAL (
			SELECT t.ctid FROM `+f.tenantTable+` t WHERE t.queue = $1 AND t.priority = p
				AND t.last < coalesce(`+f.front(ourJob)+` - $2::bigint, 9223372036854775807) ORDER BY t.last) t))`, queue, quantum)
	if err != nil {
		return err
	}
	var remain bool
	if err := tx.QueryRow(ctx, `SELECT `+f.hasTenants("$1"), queue).Scan(&remain); err != nil || !remain {
		return err
	}
	return f.share(ctx, tx, queue, nil)
}
