package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/tests/graphs/chores"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

// The examples take these to be set up elsewhere.
var (
	pool    *pgxpool.Pool
	store   *postgres.Store
	errands *runtime.Graph[chores.Diary]
	initial chores.Diary
	shards  map[string]*runtime.Graph[chores.Diary]
)

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Print(err)
		return
	}
	defer store.Close()
	errands := chores.NewErrandGraph(&chores.Errand{}, store)

	w := worker.New(store, worker.Config{})
	worker.Register(w, errands)
	if err := w.Run(ctx); err != nil {
		log.Print(err)
	}
}

func ExampleInTx() {
	ctx := context.Background()
	err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `UPDATE orders SET returned = true WHERE id = 81`); err != nil {
			return err
		}
		_, err := errands.Run(ctx, "order-81", initial,
			worker.InTx(tx), worker.WithQueue("returns"), worker.WithPriority(1))
		return err
	})
	if err != nil {
		log.Print(err)
	}
}

func ExampleWorker_AddTo() {
	serve := func(ctx context.Context, config *river.Config) error {
		w := worker.New(store, worker.Config{Queues: map[string]int{worker.DefaultQueue: 64, "returns": 8}})
		worker.Register(w, errands)
		if err := w.AddTo(config); err != nil {
			return err
		}
		client, err := river.NewClient(riverpgxv5.New(pool), config)
		if err != nil {
			return err
		}
		lasting := context.WithoutCancel(ctx)
		if err := client.Start(lasting); err != nil {
			return err
		}
		err = w.RunWith(ctx, client)
		return errors.Join(err, client.Stop(lasting))
	}
	log.Print(serve(context.Background(), &river.Config{}))
}

// A thread's id can name the database that it lives in.
func Example_shards() {
	graphOf := func(thread string) (*runtime.Graph[chores.Diary], error) {
		shard, _, _ := strings.Cut(thread, "/") // as in "eu2/order-81"
		if g := shards[shard]; g != nil {
			return g, nil
		}
		return nil, fmt.Errorf("thread %q names no shard", thread)
	}
	log.Print(graphOf("eu2/order-81"))
}
