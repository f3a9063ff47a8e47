package postgres

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

// A client is a name under which sessions are told from all others.
type client struct {
	name  string
	admin *pgxpool.Pool
}

func (c client) url(server *pgtest.Server) string {
	return server.URL() + "&application_name=" + c.name
}

// stuck evaluates an expression for each of the client's sessions that waits for the standby, and counts them.
func (c client) stuck(t *testing.T, expression string) (n int) {
	t.Helper()
	ok(t, c.admin.QueryRow(t.Context(), `SELECT count(`+expression+`) FROM pg_stat_activity
		WHERE wait_event = 'SyncRep' AND application_name = $1`, c.name).Scan(&n))
	return n
}

// start begins a call, and waits until it has returned or waits for the standby.
func (c client) start(t *testing.T, call func() error) <-chan error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	storetest.Eventually(t, c.name+" had reached the server", func() bool { return len(result) > 0 || c.stuck(t, "pid") > 0 })
	return result
}

// A writeKind prepares a write to a thread. Its repeat is to return want, once the standby is back.
type writeKind struct {
	prepare func(t *testing.T, s *Store, thread string) func(context.Context) error
	want    error
}

func creating(c checkpoint.Commit) writeKind {
	return writeKind{prepare: func(_ *testing.T, s *Store, thread string) func(context.Context) error {
		return func(ctx context.Context) error { return storetest.Err(s.Create(ctx, thread, storetest.Graph, c, nil)) }
	}}
}

func holding(write func(context.Context, checkpoint.Lease) error) writeKind {
	return writeKind{prepare: func(t *testing.T, s *Store, thread string) func(context.Context) error {
		l := storetest.Create(t, s, thread, storetest.Step(1))
		return func(ctx context.Context) error { return write(ctx, l) }
	}}
}

func appending(c checkpoint.Commit) writeKind {
	return holding(func(ctx context.Context, l checkpoint.Lease) error { return l.Append(ctx, c) })
}

func resting(want error, write func(ctx context.Context, s *Store, thread string) error) writeKind {
	return writeKind{want: want, prepare: func(t *testing.T, s *Store, thread string) func(context.Context) error {
		storetest.Create(t, s, thread, storetest.Last(1, checkpoint.Yielded))
		return func(ctx context.Context) error { return write(ctx, s, thread) }
	}}
}

func TestNothingIsAcknowledgedWithoutTheStandby(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	standby, admin := server.Standby(t), newPool(t, server.URL())
	rewrite := checkpoint.Rewrite{Records: []checkpoint.Record{{Seq: 1, Snapshot: true, Data: []byte("new")}}, Was: storetest.Step(1).Records[0].Data}
	kinds := map[string]writeKind{
		"create":  creating(storetest.Step(1)),
		"detach":  creating(storetest.Last(1, checkpoint.Queued)),
		"step":    appending(storetest.Step(2)),
		"finish":  appending(storetest.Last(2, checkpoint.Complete)),
		"delete":  holding(func(ctx context.Context, l checkpoint.Lease) error { return l.Delete(ctx) }),
		"post":    resting(checkpoint.ErrStale, func(ctx context.Context, s *Store, thread string) error { return post(ctx, s, thread, "key") }),
		"rewrite": resting(checkpoint.ErrStale, func(ctx context.Context, s *Store, thread string) error { return s.Rewrite(ctx, thread, rewrite) }),
	}
	// Each of these leaves the write applied on the primary alone.
	interruptions := map[string]string{"timeout": "", "cut": "pg_terminate_backend(pid)", "cancel": "pg_cancel_backend(pid)"}

	type trial struct {
		client
		writeKind
		interruption string
		write        func(context.Context) error
		repeat       <-chan error
	}
	var trials []*trial
	for name, kind := range kinds {
		for how, interruption := range interruptions {
			c := client{name + "-" + how, admin}
			// The setting hides the warning that is all that Postgres says of a cancelled wait.
			s := mustOpen(t, c.url(server)+"&client_min_messages=error", WithSchema(c.name), WithLease(time.Hour))
			trials = append(trials, &trial{client: c, writeKind: kind, interruption: interruption, write: kind.prepare(t, s, "a")})
		}
	}

	ok(t, standby.Crash())
	defer standby.Boot() //nolint:errcheck // so that the stores can close if the test fails
	for _, tr := range trials {
		ctx, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		first := tr.start(t, func() error { return tr.write(ctx) })
		if tr.interruption == "" {
			giveUp()
		} else {
			tr.stuck(t, tr.interruption)
		}
		if err := <-first; !errors.Is(err, checkpoint.ErrUnavailable) {
			t.Errorf("%s: got %v at first", tr.name, err)
			continue
		}
		tr.repeat = tr.start(t, func() error { return retry(t, func() error { return tr.write(t.Context()) }) })
	}
	for _, tr := range trials {
		if len(tr.repeat) > 0 {
			t.Errorf("%s: the repeat gave %v without the standby", tr.name, <-tr.repeat)
			tr.repeat = nil
		}
	}
	ok(t, standby.Boot())
	for _, tr := range trials {
		if tr.repeat == nil {
			continue
		}
		if err := <-tr.repeat; !errors.Is(err, tr.want) {
			t.Errorf("%s: the repeat gave %v, want %v", tr.name, err, tr.want)
		}
	}
}

func TestCancelledWaitOnTheCallersPool(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	standby, c := server.Standby(t), client{"app", newPool(t, server.URL())}
	s := mustNew(t, newPool(t, c.url(server)), WithLease(time.Hour))
	l := storetest.Create(t, s, "a", storetest.Step(1))
	ok(t, standby.Crash())
	defer standby.Boot() //nolint:errcheck // so that the store can close

	result := c.start(t, func() error { return l.Append(t.Context(), storetest.Step(2)) })
	time.Sleep(longWrite)
	storetest.Eventually(t, "the call returned", func() bool {
		c.stuck(t, "pg_cancel_backend(pid)")
		return len(result) > 0
	})
	storetest.Is(t, <-result, checkpoint.ErrUnavailable)
}

// With NOTIFY in them, the second could not begin to commit until the first had finished.
func TestCallersCommitsDoNotQueue(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), pgtest.New(t)
	standby, c := server.Standby(t), client{"app", newPool(t, server.URL())}
	s := mustOpen(t, server.URL())
	storetest.Create(t, s, "old", storetest.Last(1, checkpoint.Yielded))
	txs := []pgx.Tx{begin(t, c.url(server)), begin(t, c.url(server)), begin(t, c.url(server))}
	for i, tx := range txs[1:] {
		storetest.Create(t, s.InTx(tx), fmt.Sprint(i), storetest.Last(1, checkpoint.Queued))
	}
	ok(t, post(ctx, s.InTx(txs[0]), "old", "key"))

	ok(t, standby.Crash())
	committed := make(chan error, len(txs))
	for _, tx := range txs {
		go func() { committed <- tx.Commit(ctx) }()
	}
	var queued int
	storetest.Eventually(t, "every commit was waiting", func() bool {
		ok(t, c.admin.QueryRow(ctx, `SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE NOT granted AND application_name = $1`, c.name).Scan(&queued))
		return queued > 0 || c.stuck(t, "pid") == len(txs)
	})
	if queued > 0 {
		t.Errorf("%d commits wait for another", queued)
	}
	ok(t, standby.Boot())
	for range txs {
		ok(t, <-committed)
	}
}
