package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// A use is what the rest of the program does with the graph while it is served.
type use func(context.Context, *runtime.Graph[Refund]) error

// onSQLite serves the graph in this process. The file is a temporary one only
// because the provider's books do not outlast the program either.
func onSQLite(ctx context.Context, desk *Desk, do use, opts ...runtime.Option) error {
	dir, err := os.MkdirTemp("", "takeln-refund")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "refunds.db"))
	if err != nil {
		return err
	}
	defer store.Close()

	g := NewDeskGraph(desk, store, opts...)
	return alongside(ctx, g, do, func(ctx context.Context) error {
		return g.Serve(context.WithoutCancel(ctx), runtime.WithDrain(ctx.Done()))
	})
}

// onPostgres runs the graph on two workers, which might as well be on two machines.
func onPostgres(ctx context.Context, url string, desk *Desk, do use, opts ...runtime.Option) error {
	store, err := postgres.Open(ctx, url, postgres.WithSchema("refund_example"))
	if err != nil {
		return err
	}
	defer store.Close()

	g := NewDeskGraph(desk, store, opts...)
	work := func(ctx context.Context) error {
		w := worker.New(store, worker.Config{})
		worker.Register(w, g)
		return w.Run(ctx)
	}
	return alongside(ctx, g, do, work, work)
}

// alongside runs servers until do has returned.
func alongside(ctx context.Context, g *runtime.Graph[Refund], do use, servers ...func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	for _, serve := range servers {
		group.Go(func() error { return serve(ctx) })
	}
	err := do(ctx, g)
	stop()
	return errors.Join(group.Wait(), err)
}
