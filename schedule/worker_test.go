package schedule_test

import (
	"context"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/tests/pgtest"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
	"github.com/takeln/takeln/worker"
)

func TestAWorkerFindsTheThreadsInTheirQueue(t *testing.T) {
	t.Parallel()
	store, err := postgres.Open(t.Context(), pgtest.URL(t))
	ok(t, err)
	defer store.Close()
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	if err := schedule.Run(ctx, store, newGraph(store, nil), job("@daily")); err == nil {
		t.Fatal("a state with secrets was scheduled without keys")
	}

	ran := make(chan struct{}, 1000)
	g := newGraph(store, func(context.Context, *state) error {
		ran <- struct{}{}
		return nil
	}, runtime.WithKeys(sample.Key))
	w := worker.New(store, worker.Config{Queues: map[string]int{"batch": 1}})
	worker.Register(w, g)
	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error { return w.Run(ctx) })
	loops.Go(func() error { return schedule.Run(ctx, store, g, job("* * * * * *"), worker.WithQueue("batch")) })
	select {
	case <-ran:
	case <-ctx.Done():
		t.Error("no thread ran")
	}
	stop()
	ok(t, loops.Wait())
}
