package postgres

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

// retry repeats a call as the runtime would.
func retry(t *testing.T, call func() error) (err error) {
	t.Helper()
	storetest.Eventually(t, "the store was available", func() bool {
		err = call()
		return !errors.Is(err, checkpoint.ErrUnavailable)
	})
	return err
}

func TestLostReplies(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	s, peer := mustOpen(t, proxy.URL(), WithLease(time.Hour)), mustOpen(t, url)
	twice := func(statement string, call func() error) {
		t.Helper()
		proxy.CutAfterCommit(statement)
		storetest.Is(t, call(), checkpoint.ErrUnavailable)
		proxy.CutAfterCommit(statement)
		storetest.Is(t, call(), checkpoint.ErrUnavailable)
		ok(t, call())
	}
	var l checkpoint.Lease
	create := func(thread string, c checkpoint.Commit) func() error {
		return func() (err error) {
			l, err = s.Create(ctx, thread, storetest.Graph, c, nil)
			return err
		}
	}
	twice("takeln_write", create("detached", storetest.Last(1, checkpoint.Running)))
	twice("takeln_commit", create("a", storetest.Step(1)))
	storetest.Is(t, storetest.Err(s.Create(ctx, "a", storetest.Graph, storetest.Step(1), nil)), checkpoint.ErrExists)
	twice("takeln_write", func() error { return l.Append(ctx, storetest.Last(2, checkpoint.Yielded)) })

	acquire := func(thread string) {
		proxy.CutAfterCommit("takeln_take")
		storetest.Is(t, storetest.Err(s.Acquire(ctx, thread, nil)), checkpoint.ErrUnavailable)
	}
	acquire("a")
	l, err := s.Acquire(ctx, "a", nil)
	ok(t, err)
	ok(t, l.Append(ctx, storetest.Step(3)))
	proxy.CutAfterCommit("takeln_step")
	step := storetest.Step(4)
	storetest.Is(t, l.Append(ctx, step), checkpoint.ErrUnavailable)
	if seq := storetest.Head(t, peer, "a").Seq; seq != 4 {
		t.Fatalf("the cut came before the commit: the thread is at %d", seq)
	}
	ok(t, l.Append(ctx, step))
	twice("takeln_delete", func() error { return l.Delete(ctx) })

	// A caller that gives up leaves no thread stuck.
	acquire("detached")
	proxy.CutAfterCommit("takeln_write")
	storetest.Is(t, create("b", storetest.Step(1))(), checkpoint.ErrUnavailable)
	storetest.Eventually(t, "both threads were free", func() bool {
		return !storetest.Head(t, peer, "b").Held && !storetest.Head(t, peer, "detached").Held
	})
}

func TestRepeatAfterALostReplySeesMail(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	s, peer := mustOpen(t, proxy.URL(), WithLease(time.Hour)), mustOpen(t, url)
	var l checkpoint.Lease
	repeat := func(statement, thread string, call func() error) {
		t.Helper()
		proxy.CutAfterCommit(statement)
		storetest.Is(t, call(), checkpoint.ErrUnavailable)
		ok(t, peer.Post(ctx, thread, storetest.Head(t, peer, thread).Stamp, "key", nil))
		if ok(t, call()); !l.(checkpoint.Peeker).HasMail() {
			t.Errorf("a repeat of %s missed the message", statement)
		}
	}
	repeat("takeln_commit", "a", func() (err error) {
		l, err = s.Create(ctx, "a", storetest.Graph, storetest.Step(1), nil)
		return err
	})
	first, step := storetest.Step(1), storetest.Step(2)
	step.Summary = first.Summary
	l = storetest.Create(t, s, "b", first)
	repeat("takeln_step", "b", func() error { return l.Append(ctx, step) })
}

func TestLostReplyToATakeover(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	s, dead := mustOpen(t, proxy.URL(), WithLease(time.Hour)), mustOpen(t, url)
	storetest.Create(t, dead, "a", storetest.Step(1))
	ok(t, dead.Close())
	proxy.CutAfterCommit("takeln_hand")
	storetest.Is(t, storetest.Err(s.Acquire(ctx, "a", nil)), checkpoint.ErrUnavailable)
	l, err := s.Acquire(ctx, "a", nil)
	ok(t, err)
	ok(t, l.Append(ctx, storetest.Step(2)))
}

func TestConnectionLostWhileOpening(t *testing.T) {
	t.Parallel()
	proxy := pgtest.NewProxy(t, pgtest.URL(t))
	for _, statement := range []string{"takeln_format", "pg_backend_pid", "default_transaction_isolation"} {
		proxy.CutAfterCommit(statement)
		storetest.Is(t, storetest.Err(Open(t.Context(), proxy.URL())), checkpoint.ErrUnavailable)
	}
	mustOpen(t, proxy.URL())
}

func TestRepeatedCreateDoesNotClaimAnothersThread(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	s, first := mustOpen(t, proxy.URL()), storetest.Last(1, checkpoint.Running)
	create := func() error { return storetest.Err(s.Create(t.Context(), "a", storetest.Graph, first, nil)) }
	proxy.SetDown(true)
	storetest.Is(t, create(), checkpoint.ErrUnavailable)
	storetest.Create(t, mustOpen(t, url), "a", first)
	proxy.SetDown(false)
	storetest.Is(t, retry(t, create), checkpoint.ErrExists)
}

func TestOutage(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	s, peer := mustOpen(t, proxy.URL(), WithLease(400*time.Millisecond)), mustOpen(t, url)
	var h storetest.Holder
	taken, err := s.Create(ctx, "taken", storetest.Graph, storetest.Step(1), &h)
	ok(t, err)
	kept, released := storetest.Create(t, s, "kept", storetest.Step(1)), storetest.Create(t, s, "released", storetest.Step(1))

	proxy.SetDown(true)
	released.Release(ctx)
	storetest.Is(t, storetest.Err(s.Head(ctx, "kept")), checkpoint.ErrUnavailable)
	storetest.Eventually(t, "the lease ran out", func() bool { return storetest.Err(peer.Acquire(ctx, "taken", nil)) == nil })
	proxy.SetDown(false)

	storetest.Eventually(t, "the holder heard Lost", func() bool { return h.Losses.Load() > 0 })
	storetest.Is(t, retry(t, func() error { return taken.Append(ctx, storetest.Step(2)) }), checkpoint.ErrLeaseLost)
	ok(t, retry(t, func() error { return kept.Append(ctx, storetest.Step(2)) }))
	storetest.Eventually(t, "only the released thread was free", func() bool {
		return !storetest.Head(t, peer, "released").Held && storetest.Head(t, peer, "kept").Held
	})
}

func TestHeartbeatIgnoresABusyPool(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	pool := newPool(t, url)
	s, watcher := mustNew(t, pool, WithLease(time.Second)), newPool(t, url)
	storetest.Create(t, s, "a", storetest.Step(1))
	for range pool.Config().MaxConns {
		conn, err := pool.Acquire(t.Context())
		ok(t, err)
		defer conn.Release()
	}
	seen := map[time.Time]bool{}
	storetest.Eventually(t, "the lease was renewed thrice", func() bool {
		var expires time.Time
		ok(t, watcher.QueryRow(t.Context(), `SELECT expires FROM takeln.takeln_owners`).Scan(&expires))
		seen[expires] = true
		return len(seen) > 3
	})
}

func TestServerCrash(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), pgtest.New(t)
	s, peer := mustOpen(t, server.URL()), mustOpen(t, server.URL())
	calls := storetest.Watch(t, peer)
	const threads, steps = 8, 40
	storetest.Parallel(t, threads, threads, func(i int) error {
		var l checkpoint.Lease
		err := retry(t, func() (err error) {
			l, err = s.Create(ctx, fmt.Sprint(i), storetest.Graph, storetest.Step(1), nil)
			return err
		})
		for seq := int64(2); seq <= steps && err == nil; seq++ {
			if i == 0 && seq == steps/2 {
				err = server.Restart()
			}
			err = errors.Join(err, retry(t, func() error { return l.Append(ctx, storetest.Step(seq)) }))
		}
		return err
	})
	for i := range threads {
		var thread checkpoint.Thread
		ok(t, retry(t, func() (err error) {
			thread, err = s.Load(ctx, fmt.Sprint(i), checkpoint.Latest)
			return err
		}))
		if len(thread.Records) != steps {
			t.Errorf("thread %d has %d records", i, len(thread.Records))
		}
	}
	storetest.Eventually(t, "the watcher was listening again", func() bool { return calls.Load() > 0 })
	before := calls.Load()
	ok(t, retry(t, func() error {
		return storetest.Err(s.Create(ctx, "detached", storetest.Graph, storetest.Last(1, checkpoint.Running), nil))
	}))
	storetest.Eventually(t, "the watcher heard news", func() bool { return calls.Load() > before })
}

func TestOneBadCommit(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	s := mustOpen(t, url)
	ok(t, pgtest.Exec(url, `ALTER TABLE takeln.takeln_threads ADD CONSTRAINT refused CHECK (name NOT LIKE 'bad%')`))
	storetest.OneBadCommit(t, s)
}
