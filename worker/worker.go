package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/internal/dispatch"
	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/runtime"
)

const (
	// defaultThreads is high because threads mostly wait, and more of them share each commit.
	defaultThreads = 256
	// fetchCooldown is the least time between two fetches from a queue.
	fetchCooldown = 5 * time.Millisecond
	// pooledPoll is the time between fetches where a pooler keeps notifications away.
	pooledPoll = 50 * time.Millisecond
)

// A Config sets up a [Worker]. Its zero value is ready to use.
type Config struct {
	// Queues names the queues to work on, each with the number of its threads
	// that this process runs at once. The default is 256 from [DefaultQueue].
	Queues map[string]int
	// Logger hears of threads that fail or cannot run here, and of the
	// database's faults. The default is [slog.Default].
	Logger *slog.Logger
}

// A Worker runs the due threads of the graphs that are registered with it. Set
// it up from one goroutine, and then run it once.
type Worker struct {
	store  *postgres.Store
	queues map[string]int
	log    *slog.Logger
	graphs map[string]*graphWorker
	// err is what is wrong with the set-up.
	err error

	added, ran atomic.Bool
	shift      *shift
}

// New returns a worker for the threads in store. What is wrong with its
// arguments is reported by [Worker.Run] or [Worker.AddTo].
func New(store *postgres.Store, config Config) *Worker {
	w := &Worker{
		store: store, queues: maps.Clone(config.Queues), log: cmp.Or(config.Logger, slog.Default()),
		graphs: map[string]*graphWorker{}, shift: newShift(),
	}
	if store == nil {
		w.fault(errors.New("the store is nil"))
	}
	if len(w.queues) == 0 {
		w.queues = map[string]int{DefaultQueue: defaultThreads}
	}
	for _, name := range slices.Sorted(maps.Keys(w.queues)) {
		w.fault(checkQueue(name))
		if n := w.queues[name]; n < 1 || n > river.QueueNumWorkersMax {
			w.fault(fmt.Errorf("queue %q cannot run %d threads at once, only 1 to %d", name, n, river.QueueNumWorkersMax))
		}
	}
	return w
}

func (w *Worker) fault(err error) { w.err = errors.Join(w.err, err) }

// Register has w run the threads of g, a graph on the same store. Threads of
// other graphs wait for a worker that has them. Register panics once
// [Worker.Run] or [Worker.AddTo] has been called.
func Register[S any](w *Worker, g *runtime.Graph[S]) {
	if w.added.Load() {
		panic("worker: Register was called after Run or AddTo")
	}
	if g == nil {
		w.fault(errors.New("a graph is nil"))
		return
	}
	name := g.Name()
	if w.graphs[name] != nil {
		w.fault(fmt.Errorf("graph %q is registered twice", name))
	}
	waker, store, err := engine.Of(g).Waker(w.log.With("graph", name))
	if err == nil && store != checkpoint.Store(w.store) {
		err = errors.New("it is not on the worker's store")
	}
	if err != nil {
		w.fault(fmt.Errorf("graph %q: %w", name, err))
	}
	w.graphs[name] = &graphWorker{kind: kindOf(name), shift: w.shift, waker: waker}
}

// Run runs threads until ctx ends. It then drains: running nodes finish and are
// saved, their threads go to other workers, and Run returns nil. No node is cancelled.
//
// Run has a River client of its own, whose tables it makes or upgrades in the
// store's schema. If another program uses River's tables there, Run neither
// migrates them nor touches its jobs; such a program should use [Worker.AddTo].
//
// While the database is out of reach or refuses connections, Run logs that and
// keeps trying. It returns an error only for a fault that will not pass.
func (w *Worker) Run(ctx context.Context) error {
	config := &river.Config{Logger: quietly(w.log), FetchCooldown: fetchCooldown, LeaderElectionDisabled: true}
	if err := w.AddTo(config); err != nil {
		return err
	}
	return w.run(ctx, func(d *postgres.Dispatch) error { return w.runOwnClient(ctx, d, config) })
}

func (w *Worker) runOwnClient(ctx context.Context, d *postgres.Dispatch, config *river.Config) error {
	config.Schema = d.Schema
	if d.Pooled {
		config.PollOnly, config.FetchPollInterval = true, pooledPoll
	}
	client, err := river.NewClient(riverpgxv5.New(d.Pool), config)
	if err != nil { // AddTo has checked all but the schema's name
		return fmt.Errorf("River cannot keep its tables in schema %q (%w); give the store another with postgres.WithSchema, "+ //nolint:staticcheck // River is a name
			"or use Worker.AddTo with a River client whose tables are elsewhere", d.Schema, err)
	}
	if err := w.retry(ctx, d, func() error { return migrate(ctx, d, config.Logger) }); err != nil {
		return fmt.Errorf("set up River's tables in schema %q: %w", d.Schema, err)
	}

	var tidying sync.WaitGroup
	defer tidying.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := w.retry(ctx, d, func() error { return client.Start(ctx) }); err != nil {
		return fmt.Errorf("start River: %w", err)
	}
	j := &janitor{Worker: w, dispatch: d, client: client}
	tidying.Go(func() { j.keepTidying(ctx) })
	err = w.feed(ctx, d, client)
	stop()
	<-client.Stopped()
	return err
}

// AddTo adds a River worker for each graph to the configuration of a client of
// your own, and those of the worker's queues that it lacks. It sets
// FetchOnlyKnownKinds, so that the client leaves other graphs' jobs alone.
// Start the client as usual, and call [Worker.RunWith].
func (w *Worker) AddTo(config *river.Config) error {
	switch {
	case w.err != nil:
		return fmt.Errorf("worker: %w", w.err)
	case len(w.graphs) == 0:
		return errors.New("worker: no graph is registered")
	case config == nil:
		return errors.New("worker: the River configuration is nil")
	case w.added.Swap(true):
		return errors.New("worker: Run or AddTo was called before")
	}
	config.FetchOnlyKnownKinds = true
	config.Workers = cmp.Or(config.Workers, river.NewWorkers())
	queues := map[string]river.QueueConfig{}
	for name, n := range w.queues {
		queues[name] = river.QueueConfig{MaxWorkers: n, FetchCooldown: min(fetchCooldown, cmp.Or(config.FetchCooldown, fetchCooldown))}
	}
	maps.Copy(queues, config.Queues)
	config.Queues = queues
	places := map[string]*dispatch.Places{}
	for name, queue := range queues {
		places[name] = &dispatch.Places{Queue: name, Count: queue.MaxWorkers}
	}
	for _, g := range w.graphs {
		g.places = places
		river.AddWorkerArgs(config.Workers, wakeArgs{kind: g.kind}, g)
	}
	return nil
}

// RunWith is [Worker.Run] for a client whose configuration went through
// [Worker.AddTo]. Its tables are in the store's database, and migrating,
// starting and stopping it are up to you. Stop it after ctx has ended, or it
// waits for whole threads and not just their running nodes.
func (w *Worker) RunWith(ctx context.Context, client *river.Client[pgx.Tx]) error {
	switch {
	case client == nil:
		return errors.New("worker: the River client is nil")
	case !w.added.Load():
		return errors.New("worker: call AddTo on the client's configuration before RunWith")
	}
	return w.run(ctx, func(d *postgres.Dispatch) error { return w.feed(ctx, d, client) })
}

func (w *Worker) run(ctx context.Context, serve func(*postgres.Dispatch) error) error {
	if w.ran.Swap(true) {
		return errors.New("worker: it has been run before")
	}
	defer w.shift.end()
	d, err := w.store.Dispatch(ctx)
	if err == nil {
		defer d.Pool.Close()
		err = serve(d)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("worker: %w", err)
	}
	return nil
}

// quietly keeps River's reports of its routine, several a minute, out of the log.
func quietly(log *slog.Logger) *slog.Logger { return slog.New(warnings{log.Handler()}) }

type warnings struct{ slog.Handler }

func (h warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
