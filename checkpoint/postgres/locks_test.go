package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/internal/storetest"
	"github.com/takeln/takeln/internal/tests/pgtest"
)

// begin opens a transaction that ends with the test at the latest.
func begin(t *testing.T, url string) pgx.Tx {
	t.Helper()
	tx, err := newPool(t, url).Begin(t.Context())
	ok(t, err)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // it may have ended
	return tx
}

// post signals a thread, whose row is then locked if s is inside a transaction.
func post(ctx context.Context, s checkpoint.Store, thread, key string) error {
	head, err := s.Head(ctx, thread)
	if err != nil {
		return err
	}
	return s.Post(ctx, thread, head.Stamp, key, nil)
}

func TestCallsThatWaitForARowLeaveThePoolFree(t *testing.T) {
	t.Parallel()
	const many = 24
	first, resting := storetest.Step(1), storetest.Last(1, checkpoint.Yielded)
	// Each case makes a thread that the transaction then posts to, and returns a call that must wait for it.
	type waiter func(t *testing.T, s *Store, thread string) func() error
	for name, c := range map[string]struct {
		threads, calls int
		waiter         waiter
	}{
		"posts to one thread": {1, 200, func(t *testing.T, s *Store, thread string) func() error {
			storetest.Create(t, s, thread, resting)
			return func() error { return post(t.Context(), s, thread, pgtest.Name()) }
		}},
		"posts to many": {200, 1, func(t *testing.T, s *Store, thread string) func() error {
			storetest.Create(t, s, thread, resting)
			return func() error { return post(t.Context(), s, thread, "other") }
		}},
		"acquire": {many, 1, func(t *testing.T, s *Store, thread string) func() error {
			storetest.Create(t, s, thread, resting)
			return func() error {
				return retry(t, func() error { return storetest.Err(s.Acquire(t.Context(), thread, nil)) })
			}
		}},
		"append": {many, 1, func(t *testing.T, s *Store, thread string) func() error {
			l := storetest.Create(t, s, thread, first)
			return func() error { return l.Append(t.Context(), storetest.Step(2)) }
		}},
		"rewrite": {many, 1, func(t *testing.T, s *Store, thread string) func() error {
			storetest.Create(t, s, thread, resting)
			r := checkpoint.Rewrite{Records: first.Records, Was: first.Records[0].Data}
			return func() error { return s.Rewrite(t.Context(), thread, r) }
		}},
		"delete": {many, 1, func(t *testing.T, s *Store, thread string) func() error {
			l := storetest.Create(t, s, thread, first)
			return func() error { return l.Delete(t.Context()) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := pgtest.URL(t)
			s, tx := mustOpen(t, url+"&pool_max_conns=4", WithLease(time.Hour)), begin(t, url)
			var calls []func() error
			for i := range c.threads {
				call := c.waiter(t, s, fmt.Sprint(i))
				ok(t, post(t.Context(), s.InTx(tx), fmt.Sprint(i), "key"))
				for range c.calls {
					calls = append(calls, call)
				}
			}
			var waiting sync.WaitGroup
			var returned atomic.Int64
			before := s.db.pool.Stat().AcquireCount()
			for _, call := range calls {
				waiting.Go(func() {
					if err := call(); err != nil {
						t.Error(err)
					}
					returned.Add(1)
				})
			}
			storetest.Eventually(t, "the calls had begun", func() bool { return s.db.pool.Stat().AcquireCount() >= before+4 })

			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			for i := range 3 {
				other := fmt.Sprint("other", i)
				if err := errors.Join(storetest.Thread(ctx, s, other), post(ctx, s, other, "key")); err != nil {
					t.Errorf("another thread: %v", err)
				}
			}
			if n := returned.Load(); n > 0 {
				t.Errorf("%d calls did not wait", n)
			}
			ok(t, tx.Commit(t.Context()))
			waiting.Wait()
		})
	}
}

func TestLockedThreadDelaysNoOtherRelease(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	proxy := pgtest.NewProxy(t, url)
	s, peer, tx := mustOpen(t, proxy.URL(), WithLease(time.Hour)), mustOpen(t, url), begin(t, url)
	leases := []checkpoint.Lease{storetest.Create(t, s, "locked", storetest.Step(1)), storetest.Create(t, s, "other", storetest.Step(1))}
	ok(t, post(ctx, peer.InTx(tx), "locked", "key"))
	proxy.SetDown(true)
	for _, l := range leases {
		l.Release(ctx)
	}
	proxy.SetDown(false)
	storetest.Eventually(t, "the other thread was free", func() bool { return !storetest.Head(t, peer, "other").Held })
	ok(t, tx.Commit(ctx))
	storetest.Eventually(t, "the locked thread was free", func() bool { return !storetest.Head(t, peer, "locked").Held })
}

// They would otherwise fill every page of it, and every place of whoever serves them.
func TestDuePassesOverLockedThreads(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), pgtest.URL(t)
	s, tx := mustOpen(t, url), begin(t, url)
	expect := func(when, want string) {
		t.Helper()
		agenda, err := s.Due(ctx, []string{storetest.Graph}, time.Now(), 1)
		if ok(t, err); len(agenda.Due) != 1 || agenda.Due[0].Thread != want {
			t.Errorf("%s: got %+v, want %s", when, agenda.Due, want)
		}
	}
	slept := storetest.Last(1, checkpoint.Yielded)
	slept.Summary.WakeAt = slept.Summary.UpdatedAt.Add(-time.Hour)
	storetest.Create(t, s, "slept", slept)
	storetest.Create(t, s, "queued", storetest.Last(1, checkpoint.Queued))
	storetest.Create(t, s, "other", storetest.Last(1, checkpoint.Queued))
	ok(t, errors.Join(post(ctx, s.InTx(tx), "slept", "key"), post(ctx, s.InTx(tx), "queued", "key")))
	expect("while the transaction is the newest", "other")
	ok(t, storetest.Thread(ctx, s, "later"))
	expect("once later ones have ended", "other")
	ok(t, tx.Rollback(ctx))
	expect("once it has ended", "slept")
}
