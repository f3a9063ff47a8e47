package worker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/reception"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// twice does the same in a transaction that is rolled back, and then in one that commits.
func (d *desk) twice(do func(inTx runtime.Option, wish string)) {
	d.Helper()
	tx := d.begin()
	do(worker.InTx(tx), "lost")
	ok(d, tx.Rollback(d.Context()))
	tx = d.begin()
	do(worker.InTx(tx), "kept")
	ok(d, tx.Commit(d.Context()))
}

// sendInTx has a test for each state that a thread may be in. Each has a thread of its own.
var sendInTx = map[string]func(d *desk, thread string){
	"new": func(d *desk, thread string) {
		d.twice(func(inTx runtime.Option, wish string) {
			res := d.send(thread, wish, 1, inTx)
			if res.Status != runtime.Queued || res.Pending != 1 {
				d.Errorf("it is %s with %d pending", res.Status, res.Pending)
			}
			if _, err := d.Get(d.Context(), thread); !errors.Is(err, runtime.ErrNoThread) {
				d.Errorf("before the commit: %v", err)
			}
		})
		d.rests(thread, runtime.Complete, "kept done")
	},
	"idle": func(d *desk, thread string) {
		d.send(thread, "a", 1)
		d.rests(thread, runtime.Complete, "a done")
		d.twice(func(inTx runtime.Option, wish string) {
			d.send(thread, wish, 2, inTx)
			time.Sleep(100 * time.Millisecond)
			d.rests(thread, runtime.Complete, "a done")
		})
		d.rests(thread, runtime.Complete, "a done kept done")
	},
	"busy": func(d *desk, thread string) {
		d.send(thread, "hold", 1)
		receive(d, d.held)
		d.twice(func(inTx runtime.Option, wish string) {
			d.send(thread, wish, 2, inTx)
			if wish == "kept" { // the turn is to end while the transaction is open
				d.release <- struct{}{}
				time.Sleep(100 * time.Millisecond)
			}
		})
		d.rests(thread, runtime.Complete, "hold done kept done")
	},
	"asking": func(d *desk, thread string) {
		d.send(thread, "ask", 1)
		question := await(d, d.Graph, thread, runtime.Yielded).Questions[0].ID
		d.twice(func(inTx runtime.Option, wish string) { d.send(thread, wish, 2, inTx) })
		d.rests(thread, runtime.Yielded, "ask")
		d.awaitCount(fmt.Sprintf("takeln_threads WHERE name = '%s' AND status = 'yielded' AND posted = taken", thread), 1)
		_, err := d.ResumeWithInput(d.Context(), thread, question, reception.Wish{}, runtime.Detach())
		ok(d, err)
		d.rests(thread, runtime.Complete, "ask done kept done")
	},
	"several sends": func(d *desk, thread string) {
		log := ""
		for _, first := range []int{1, 21} {
			d.twice(func(inTx runtime.Option, wish string) {
				for i := range 20 { // more than a sender lets gather in an inbox
					d.send(thread, wish, first+i, inTx)
				}
			})
			log += strings.Repeat(" kept done", 20)
			d.rests(thread, runtime.Complete, log[1:])
		}
	},
	"repeated request": func(d *desk, thread string) {
		for range 2 {
			d.twice(func(inTx runtime.Option, _ string) {
				d.send(thread, "a", 1, inTx, runtime.WithRequestID("1"))
				d.send(thread, "a", 1, inTx, runtime.WithRequestID("1"), interrupt)
			})
			d.rests(thread, runtime.Complete, "a done")
		}
	},
	"reject": func(d *desk, thread string) {
		refused := func(inTx runtime.Option) {
			res, err := d.try(thread, "refused", inTx, reject)
			if !errors.Is(err, runtime.ErrUnfinished) || res.Turn != 0 {
				d.Errorf("got turn %d and %v", res.Turn, err)
			}
		}
		d.twice(func(inTx runtime.Option, _ string) {
			d.send(thread, "hold", 1, inTx, reject)
			refused(inTx)
		})
		receive(d, d.held)
		d.twice(func(inTx runtime.Option, _ string) { refused(inTx) })
		d.release <- struct{}{}
		d.rests(thread, runtime.Complete, "hold done")
	},
	"interrupt": func(d *desk, thread string) {
		d.send(thread, "hold", 1)
		receive(d, d.held)
		d.twice(func(inTx runtime.Option, wish string) {
			await(d, d.Graph, thread, runtime.Running)
			d.send(thread, wish, 2, inTx, interrupt)
		})
		d.rests(thread, runtime.Complete, "hold undone kept done")
	},
	"interrupt of a failure": func(d *desk, thread string) {
		d.send(thread, "fail", 1)
		d.rests(thread, runtime.Failed, "fail")
		d.twice(func(inTx runtime.Option, wish string) { d.send(thread, wish, 2, inTx, interrupt) })
		d.rests(thread, runtime.Complete, "fail undone kept done")
	},
	"cancel": func(d *desk, thread string) {
		d.send(thread, "ask", 1)
		d.twice(func(inTx runtime.Option, _ string) {
			d.rests(thread, runtime.Yielded, "ask")
			ok(d, d.Cancel(d.Context(), thread, inTx))
		})
		d.rests(thread, runtime.Cancelled, "ask undone")
	},
}

func TestSendInTx(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, s *site, _ string) {
		d := s.staffed()
		for name, test := range sendInTx {
			t.Run(name, func(t *testing.T) {
				test(&desk{d.Graph, &site{TB: t, store: s.store, pool: s.pool}, d.held, d.release}, name)
			})
		}
	})
}

func (s *site) awaitBlocked(tx pgx.Tx) {
	s.Helper()
	eventually(s, "a transaction waits for another", func() (waits bool) {
		ok(s, s.pool.QueryRow(s.Context(), `SELECT cardinality(pg_blocking_pids($1)) > 0`, tx.Conn().PgConn().PID()).Scan(&waits))
		return waits
	})
}

// The repeat has read the thread before the cancel is saved, and posts after the next message is.
func TestRepeatedCancelThatRacesItselfActsOnce(t *testing.T) {
	t.Parallel()
	s, ctx, request := newSite(t), t.Context(), runtime.WithRequestID("stop")
	d := s.desk()
	d.send("t", "a", 1)
	first, second := s.begin(), s.begin()
	ok(t, d.Cancel(ctx, "t", request, worker.InTx(first)))
	repeated := make(chan error, 1)
	go func() { repeated <- d.Cancel(ctx, "t", request, worker.InTx(second)) }()
	s.awaitBlocked(second)
	d.send("t", "b", 2, worker.InTx(first))
	ok(t, first.Commit(ctx))
	ok(t, receive(t, repeated))
	ok(t, second.Commit(ctx))
	s.staffed().rests("t", runtime.Complete, "a b done")
}

func TestSendInTxChoosesANewThreadsQueue(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := s.desk()
	work(s, d.Graph, map[string]int{"mail": 1})
	d.twice(func(inTx runtime.Option, wish string) { d.send("t", wish, 1, inTx, worker.WithQueue("mail")) })
	d.send("t", "b", 2)
	d.rests("t", runtime.Complete, "kept done b done")
}

// The second waits for the first to end, and only then learns its turn.
func TestSendsInTwoTransactions(t *testing.T) {
	t.Parallel()
	d, ctx := newSite(t).staffed(), t.Context()
	for _, exists := range []bool{false, true} {
		for _, commits := range []bool{false, true} {
			for _, rejects := range []bool{false, true} {
				thread, log := fmt.Sprint(exists, commits, rejects), []string{}
				if exists {
					d.send(thread, "a", 1)
					d.rests(thread, runtime.Complete, "a done")
					log = append(log, "a done")
				}
				first, second := d.begin(), d.begin()
				d.send(thread, "hold", len(log)+1, worker.InTx(first))
				var res runtime.Result[reception.Stay]
				sent := make(chan error, 1)
				go func() {
					opts := []runtime.Option{worker.InTx(second)}
					if rejects {
						opts = append(opts, reject)
					}
					var err error
					res, err = d.try(thread, "b", opts...)
					sent <- err
				}()
				d.awaitBlocked(second)
				if commits {
					ok(t, first.Commit(ctx))
					log = append(log, "hold done")
				} else {
					ok(t, first.Rollback(ctx))
				}
				err := receive(t, sent)
				switch {
				case commits && rejects && errors.Is(err, runtime.ErrUnfinished):
				case commits && rejects, err != nil, res.Turn != len(log)+1:
					t.Fatalf("%s: the second has turn %d: %v", thread, res.Turn, err)
				default:
					log = append(log, "b done")
				}
				ok(t, second.Commit(ctx))
				if commits {
					receive(t, d.held)
					d.release <- struct{}{}
				}
				d.rests(thread, runtime.Complete, strings.Join(log, " "))
			}
		}
	}
}

// Above READ COMMITTED a transaction cannot see what has been saved since it began, so it must be told to start again.
func TestSendsInTransactionsAtEachIsolationLevel(t *testing.T) {
	t.Parallel()
	d := newSite(t).staffed()
	for _, level := range []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable} {
		const senders, messages = 3, 5
		thread, log := string(level), make([]string, senders*messages)
		send := func(wish string) (turn int, err error) {
			err = pgx.BeginTxFunc(t.Context(), d.pool, pgx.TxOptions{IsoLevel: level}, func(tx pgx.Tx) error {
				res, err := d.try(thread, wish, worker.InTx(tx))
				turn = res.Turn
				return err
			})
			return turn, err
		}
		var all sync.WaitGroup
		for i := range senders {
			all.Go(func() {
				for n := 0; n < messages; {
					wish := fmt.Sprint(i, "-", n)
					turn, err := send(wish)
					if refusal, is := errors.AsType[*pgconn.PgError](err); is && refusal.Code == "40001" && level != pgx.ReadCommitted {
						continue
					}
					if err != nil {
						t.Errorf("%s: %v", level, err)
						return
					}
					log[turn-1] = wish + " done"
					n++
				}
			})
		}
		all.Wait()
		d.rests(thread, runtime.Complete, strings.Join(log, " "))
	}
}

// A worker that missed the news would find each turn only by its sweep, half a second after the last.
func TestTurnBeginsPromptlyAfterTheCommit(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, s *site, _ string) {
		d, sender := s.staffed(), siteAt(t, s.url).desk()
		var delays []time.Duration
		for quick := 0; quick < 3; {
			if len(delays) == 100 {
				t.Fatalf("the delays are %v", delays)
			}
			tx := sender.begin()
			sender.send("t", "hold", len(delays)+1, worker.InTx(tx))
			ok(t, tx.Commit(t.Context()))
			committed := time.Now()
			receive(t, d.held)
			delays = append(delays, time.Since(committed))
			if delays[len(delays)-1] < 250*time.Millisecond {
				quick++
			}
			d.release <- struct{}{}
			await(t, d.Graph, "t", runtime.Complete)
		}
		t.Log("delays:", slices.Sorted(slices.Values(delays)))
	})
}

// The other call waits for the only connection while it has the thread's cached position, which the transaction's call wants too.
func TestCallInTxDoesNotWaitForOneThatNeedsItsConnection(t *testing.T) {
	t.Parallel()
	d := narrowSite(t, pgtest.URL(t)).desk()
	d.send("t", strings.Repeat("long", 2000), 1)
	d.send("t", "a", 2)
	tx := d.begin()
	got := make(chan error, 1)
	go func() {
		_, err := d.Get(t.Context(), "t")
		got <- err
	}()
	time.Sleep(100 * time.Millisecond)
	began := time.Now()
	d.send("t", "b", 3, worker.InTx(tx))
	if took := time.Since(began); took > 10*time.Second {
		t.Errorf("it took %v", took)
	}
	ok(t, tx.Commit(t.Context()))
	ok(t, receive(t, got))
}

// A slowDeleter is a store whose deletions wait to be let through.
type slowDeleter struct {
	checkpoint.Store
	// begun is closed as a deletion begins, which goes on with the error that it gets from outcome.
	begun   chan struct{}
	outcome chan error
}

type slowLease struct {
	checkpoint.Lease
	store slowDeleter
}

func (s slowDeleter) Acquire(ctx context.Context, thread string, h checkpoint.Holder) (checkpoint.Lease, error) {
	lease, err := s.Store.Acquire(ctx, thread, h)
	return slowLease{lease, s}, err
}

func (l slowLease) Delete(ctx context.Context) error {
	close(l.store.begun)
	err := <-l.store.outcome
	if err != nil {
		return err
	}
	return l.Lease.Delete(ctx)
}

func TestSendInTxToAThreadThatIsBeingPruned(t *testing.T) {
	t.Parallel()
	for log, outcome := range map[string]error{"b done": nil, "a done b done": errors.New("the deletion failed")} {
		t.Run(log, func(t *testing.T) {
			d := newSite(t).staffed()
			d.send("t", "a", 1)
			d.rests("t", runtime.Complete, "a done")
			slow := slowDeleter{d.store, make(chan struct{}), make(chan error, 1)}
			var pruning sync.WaitGroup
			defer pruning.Wait()
			pruning.Go(func() {
				_, err := reception.NewDeskGraph(&reception.Desk{}, slow).Prune(t.Context(), runtime.Retention{DeleteFinished: true})
				if !errors.Is(err, outcome) {
					t.Error(err)
				}
			})
			receive(t, slow.begun)
			time.AfterFunc(100*time.Millisecond, func() { slow.outcome <- outcome })
			tx := d.begin()
			d.send("t", "b", strings.Count(log, "done"), worker.InTx(tx))
			ok(t, tx.Commit(t.Context()))
			d.rests("t", runtime.Complete, log)
		})
	}
}
