package worker_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

func (s *site) begin() pgx.Tx {
	tx, err := s.pool.Begin(s.Context())
	ok(s, err)
	s.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // it may have ended
	return tx
}

func TestInTx(t *testing.T) {
	t.Parallel()
	s, ctx := newSite(t), t.Context()
	g := s.errand(nil)
	work(s, g, map[string]int{"mail": 1})
	// Each call is first rolled back, and then committed.
	twice := func(call func(inTx runtime.Option, text string) error) {
		t.Helper()
		tx := s.begin()
		ok(t, call(worker.InTx(tx), "rolled back"))
		ok(t, tx.Rollback(ctx))
		ok(t, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return call(worker.InTx(tx), "over") }))
	}

	twice(func(inTx runtime.Option, text string) error {
		_, err := g.Run(ctx, "t", chores.Diary{Entries: []string{text}}, worker.WithQueue("mail"), inTx, worker.WithPriority(3))
		if _, err := g.Get(ctx, "t"); !errors.Is(err, runtime.ErrNoThread) {
			t.Errorf("before the commit: %v", err)
		}
		if _, err := g.Run(ctx, "t", chores.Diary{}, inTx); !errors.Is(err, runtime.ErrThreadExists) {
			t.Errorf("another start: %v", err)
		}
		return err
	})
	twice(func(inTx runtime.Option, text string) error {
		return g.Signal(ctx, "t", "word", chores.Word{Text: text}, inTx)
	})
	s.awaitCount("takeln_threads WHERE questions = 1 AND status = 'yielded'", 1)
	question := await(t, g, "t", runtime.Yielded).Questions[0].ID
	twice(func(inTx runtime.Option, text string) error {
		_, err := g.ResumeWithInput(ctx, "t", question, chores.Word{Text: text}, inTx)
		return err
	})

	if got := strings.Join(await(t, g, "t", runtime.Complete).State.Entries, " "); got != "over slept over over expired" {
		t.Errorf("got %q", got)
	}
	if n := s.count("river_job WHERE queue <> 'mail' OR priority <> 3"); n > 0 {
		t.Errorf("%d jobs went astray", n)
	}
}

// A caller that repeats its request starts the thread again, wherever it stands by then.
func TestStartInTxIsIdempotent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	g := s.counter(nil)
	run := func(want runtime.Status) {
		t.Helper()
		ok(t, pgx.BeginFunc(t.Context(), s.pool, func(tx pgx.Tx) error {
			res, err := g.Run(t.Context(), "t", chores.Tally{}, worker.InTx(tx))
			if res.Status != want {
				t.Errorf("it is %s, want %s", res.Status, want)
			}
			return err
		}))
	}
	run(runtime.Queued)
	run(runtime.Queued)
	work(s, g, nil)
	await(t, g, "t", runtime.Complete)
	run(runtime.Complete)
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tx := s.begin()
	refused := func(store checkpoint.Store, opt runtime.Option, want string) {
		t.Helper()
		_, err := chores.NewCounterGraph(&chores.Counter{}, store).Run(t.Context(), "t", chores.Tally{}, opt)
		if !errors.Is(err, runtime.ErrInvalidInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, name := range []string{"", "Mail", "a b", "a--b", "mail\n", `"`, strings.Repeat("a", 65)} {
		refused(s.store, worker.WithQueue(name), "lower-case")
	}
	refused(s.store, worker.WithPriority(0), "from 1 to 4")
	refused(s.store, worker.WithPriority(5), "from 1 to 4")
	refused(s.store, worker.InTx(nil), "nil")
	refused(memory.New(), worker.InTx(tx), "postgres.Store")
	if n := s.count("takeln_threads"); n > 0 {
		t.Errorf("%d threads were saved", n)
	}
}

func TestOtherStoresIgnoreQueues(t *testing.T) {
	t.Parallel()
	for _, store := range []checkpoint.Store{memory.New(), checkpoint.Discard} {
		g := chores.NewCounterGraph(&chores.Counter{}, store, worker.WithQueue("mail"))
		if res, err := g.Run(t.Context(), "t", chores.Tally{Steps: 2}, worker.WithPriority(1)); err != nil || res.State.Done != 2 {
			t.Errorf("%T: %+v, %v", store, res, err)
		}
	}
}
