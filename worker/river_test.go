package worker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// migrateRiver runs River's own migrations in the schema "takeln".
func (s *site) migrateRiver(direction rivermigrate.Direction, opts *rivermigrate.MigrateOpts) {
	s.Helper()
	migrator, err := rivermigrate.New(riverpgxv5.New(s.pool), &rivermigrate.Config{Schema: "takeln"})
	ok(s, err)
	_, err = migrator.Migrate(s.Context(), direction, opts)
	ok(s, err)
}

// startRiver starts a client of the application's, whose tables are in the schema "takeln".
func (s *site) startRiver(config *river.Config) *river.Client[pgx.Tx] {
	s.Helper()
	config.Schema, config.Logger, config.TestOnly = "takeln", s.logger(), true
	client, err := river.NewClient(riverpgxv5.New(s.pool), config)
	ok(s, err)
	ok(s, client.Start(context.Background()))
	s.Cleanup(func() { ok(s, client.Stop(context.Background())) })
	return client
}

// greeter returns the configuration of a client that works on greetings.
func greeter(greet func() error) *river.Config {
	config := &river.Config{Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 1}}}
	river.AddWorker(config.Workers, river.WorkFunc(func(context.Context, *river.Job[greeting]) error { return greet() }))
	return config
}

// leaveOldJobs adds a job that was completed an hour ago, and one whose machine died two days ago.
func (s *site) leaveOldJobs(kind string) {
	s.Helper()
	s.exec(`INSERT INTO takeln.river_job (kind, args, max_attempts, attempt, state, attempted_at, finalized_at) VALUES
		('` + kind + `', '{}', 5, 1, 'completed', now() - interval '1 hour', now() - interval '1 hour'),
		('` + kind + `', '{}', 5, 1, 'running', now() - interval '2 days', NULL)`)
}

func TestRunBesideTheApplicationsRiver(t *testing.T) {
	t.Parallel()
	for name, makeTables := range map[string]func(*site){
		// These tables are also just as the first release's worker left them.
		"which came first": func(s *site) { s.migrateRiver(rivermigrate.DirectionUp, nil) },
		"which came later": func(s *site) {
			work(s, s.errand(nil), nil)
			runErrand(s, "early")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			makeTables(s)
			s.leaveOldJobs("greeting")
			s.leaveOldJobs("takeln:retired")
			work(s, s.errand(nil), nil)
			runErrand(s, "t")
			if s.count("river_leader") > 0 {
				t.Fatal("a worker leads")
			}
			s.awaitCount("river_job WHERE kind = 'takeln:retired'", 0)
			s.awaitLog("Worker.AddTo")
			if n := s.count("river_job WHERE kind = 'greeting' AND state IN ('completed', 'running')"); n != 2 {
				t.Fatalf("%d of the application's 2 jobs are as they were", n)
			}

			config := greeter(func() error { return nil })
			config.PeriodicJobs = []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(time.Hour),
				func() (river.JobArgs, *river.InsertOpts) { return greeting{}, &river.InsertOpts{Priority: 3} }, &river.PeriodicJobOpts{RunOnStart: true})}
			s.startRiver(config)
			s.awaitCount("river_job WHERE kind = 'greeting' AND priority = 3 AND state = 'completed'", 1)
			s.awaitCount("river_job WHERE kind = 'greeting' AND errors IS NOT NULL AND state <> 'discarded'", 1) // it was rescued
			runErrand(s, "beside")
		})
	}
}

func TestRunMigratesOnlyItsOwnTables(t *testing.T) {
	t.Parallel()
	older := func(s *site) { s.migrateRiver(rivermigrate.DirectionDown, &rivermigrate.MigrateOpts{MaxSteps: 2}) }
	made := func(s *site) {
		stop := work(s, s.errand(nil), nil)
		runErrand(s, "early")
		stop()
	}
	t.Run("its own", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		made(s)
		versions := s.count("river_migration")
		older(s)
		work(s, s.errand(nil), nil)
		runErrand(s, "t")
		s.awaitCount("river_migration", versions)
	})
	for name, makeTables := range map[string]func(*site){
		"the application's": func(s *site) { s.migrateRiver(rivermigrate.DirectionUp, nil) },
		"its own, which the application uses": func(s *site) {
			made(s)
			s.leaveOldJobs("greeting")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			makeTables(s)
			older(s)
			versions := s.count("river_migration")
			if err := runBriefly(s); !strings.Contains(fmt.Sprint(err), "Worker.AddTo") || s.count("river_migration") != versions {
				t.Errorf("got %v, and %d migrations where there were %d", err, s.count("river_migration"), versions)
			}
		})
	}
}

// runBriefly runs a worker that is expected to refuse.
func runBriefly(s *site) error {
	ctx, cancel := context.WithTimeout(s.Context(), 20*time.Second)
	defer cancel()
	w := s.newWorker(nil)
	worker.Register(w, s.errand(nil))
	return w.Run(ctx)
}

func TestRunShrinksTheIndexOfArguments(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.migrateRiver(rivermigrate.DirectionUp, nil)
	s.exec(`INSERT INTO takeln.river_job (kind, max_attempts, args)
		SELECT 'takeln:retired', 1, jsonb_agg(lpad(n::text, 120)) FROM generate_series(1, 120000) n;
		DELETE FROM takeln.river_job`)
	bloated := fmt.Sprint("takeln_format WHERE pg_relation_size('takeln.river_job_args_index') > ", worker.Bloat+1<<20)
	if s.count(bloated) == 0 {
		t.Fatal("the index is small already")
	}
	work(s, s.errand(nil), nil)
	s.awaitCount(bloated, 0)
}

func TestSchemaNames(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	for _, schema := range []string{"Mixed_Case", "user", strings.Repeat("x", 46)} {
		s := siteAt(t, url, postgres.WithSchema(schema))
		work(s, s.errand(nil), nil)
		runErrand(s, "t")
	}
	siteAt(t, url).migrateRiver(rivermigrate.DirectionUp, nil)
	for _, schema := range []string{"2027_flows", "my-flows", strings.Repeat("x", 47)} {
		s := siteAt(t, url, postgres.WithSchema(schema))
		if err := fmt.Sprint(runBriefly(s)); !strings.Contains(err, schema) || !strings.Contains(err, "Worker.AddTo") {
			t.Errorf("got %s", err)
		}
		// The remedy works.
		w, config := s.newWorker(nil), new(river.Config)
		worker.Register(w, s.errand(nil))
		ok(t, w.AddTo(config))
		client := s.startRiver(config)
		stop := background(t, func(ctx context.Context) error { return w.RunWith(ctx, client) })
		runErrand(s, "t")
		stop()
		ok(t, client.Stop(t.Context()))
	}
}

// Here River neither polls nor sends more than one notification of its own, so only the worker's can wake it.
func TestRiverHearsTheWorkersNotification(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.migrateRiver(rivermigrate.DirectionUp, nil)
	g, w := s.counter(nil), s.newWorker(nil)
	worker.Register(w, g)
	config := &river.Config{FetchCooldown: time.Hour, FetchPollInterval: time.Hour, LeaderElectionDisabled: true}
	ok(t, w.AddTo(config))
	client := s.startRiver(config)
	background(t, func(ctx context.Context) error { return w.RunWith(ctx, client) })
	for i := range 5 {
		start(t, g, fmt.Sprint(i), chores.Tally{})
		await(t, g, fmt.Sprint(i), runtime.Complete)
	}
}

func TestRiverNeedsNoLeaderToEndASnooze(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.migrateRiver(rivermigrate.DirectionUp, nil)
	config := greeter(func() error { return river.JobSnooze(worker.LongestSnooze) })
	config.LeaderElectionDisabled = true
	_, err := s.startRiver(config).Insert(t.Context(), greeting{}, nil)
	ok(t, err)
	s.awaitCount("river_job WHERE attempted_at IS NOT NULL AND state = 'available'", 1)
}
