package worker_test

import (
	"context"
	"log"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river/rivermigrate"

	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
)

// refuse ends the sessions of the database at a URL, and has it refuse new ones until admit is called.
func refuse(t *testing.T, database string) (admit func()) {
	t.Helper()
	server, err := pgtest.Shared()
	ok(t, err)
	u, err := url.Parse(database)
	ok(t, err)
	name := strings.TrimPrefix(u.Path, "/")
	ok(t, pgtest.Exec(server.URL(), "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false"))
	eventually(t, "its sessions have ended", func() bool {
		return pgtest.Exec(server.URL(), `DO $$ BEGIN
			ASSERT (SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = '`+name+`') = 0; END $$`) == nil
	})
	return func() { ok(t, pgtest.Exec(server.URL(), "ALTER DATABASE "+name+" ALLOW_CONNECTIONS true")) }
}

const outageLogged = "takeln cannot use its database"

// A thread's node ends while connections are refused.
func outlivesRefusals(t *testing.T, s *site, database string, serve func(*runtime.Graph[chores.Tally])) {
	inside, leave := make(chan struct{}), make(chan struct{})
	var visits atomic.Int32
	g := s.counter(func(context.Context) error {
		if visits.Add(1) == 1 {
			close(inside)
			<-leave
		}
		return nil
	})
	serve(g)
	start(t, g, "during", chores.Tally{Steps: 3})
	receive(t, inside)
	admit := refuse(t, database)
	close(leave)
	s.awaitLog(outageLogged)
	time.Sleep(time.Second) // so that more than the ended sessions fail
	admit()
	if await(t, g, "during", runtime.Complete); visits.Load() != 3 {
		t.Errorf("%d visits for 3 steps", visits.Load())
	}
	start(t, g, "after", chores.Tally{})
	await(t, g, "after", runtime.Complete)
}

func TestRunOutlivesRefusedConnections(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, s *site, database string) {
		outlivesRefusals(t, s, database, func(g *runtime.Graph[chores.Tally]) { work(s, g, nil) })
	})
}

func TestServeOutlivesRefusedConnections(t *testing.T) {
	s := newSite(t)
	defer log.SetOutput(log.Writer())
	log.SetOutput(&s.log) // where slog.Default writes
	outlivesRefusals(t, s, s.url, func(g *runtime.Graph[chores.Tally]) {
		background(t, func(ctx context.Context) error { return g.Serve(ctx) })
	})
}

func TestRunStartsWhileConnectionsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	admit := refuse(t, s.url)
	work(s, s.errand(nil), nil)
	s.awaitLog(outageLogged)
	admit()
	runErrand(s, "t")
}

func TestRunStartsRiverAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.migrateRiver(rivermigrate.DirectionUp, nil)
	proxy := pgtest.NewProxy(t, s.url)
	far := siteAt(t, proxy.URL())
	proxy.CutAfterCommit("river_queue")
	work(far, far.errand(nil), nil)
	far.awaitLog(outageLogged)
	runErrand(s, "t")
}
