//go:build cgo && linux

package gatetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/postgres"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/worker"
)

const (
	// lease is short, so that stalls outlast it soon. A busy machine may make it run out unasked, which is one more fault.
	lease = 600 * time.Millisecond
	// places is how many threads each Serve and worker runs at once. They are few, so that some offers find none free.
	places = 6
)

type graphName string

const (
	research graphName = "research"
	review   graphName = "review"
	probe    graphName = "probe"
)

type graphs map[graphName]*runtime.Graph[Job]

// silence drops the log, since the observer hears of all that matters.
var silence = slog.New(slog.DiscardHandler)

func newGraphs(store checkpoint.Store, log *Log, opts ...runtime.Option) graphs {
	kit := Kit{Model: model, Search: search, Files: files, Mail: mail, Log: log}
	opts = append(opts, log.options(), runtime.LogTo(silence))
	return graphs{
		research: NewResearchGraph(&Research{kit}, store, opts...),
		review:   NewReviewGraph(&Review{kit, NewErrandGraph(&Errand{kit}, store)}, store, opts...),
		probe:    NewProbeGraph(&Probe{kit}, store, opts...),
	}
}

type closingStore interface {
	checkpoint.Gatekeeper
	Close() error
}

// open waits out whatever fault is under way.
func open(ctx context.Context, address string) (store closingStore, err error) {
	for {
		if strings.HasPrefix(address, "postgres") {
			store, err = postgres.Open(ctx, address, postgres.WithLease(lease))
		} else {
			store, err = sqlite.Open(ctx, address)
		}
		if !errors.Is(err, checkpoint.ErrUnavailable) || !pause(ctx, 20*time.Millisecond) {
			return store, err
		}
	}
}

// passing reports whether the faults explain an error.
func passing(err error) bool {
	return errors.Is(err, checkpoint.ErrUnavailable) || errors.Is(err, checkpoint.ErrLeaseLost) || errors.Is(err, runtime.ErrCrashed)
}

// complain fails the test, as any output does, unless the faults or another caller explain err.
func complain(thread string, err error) {
	if err != nil && !passing(err) && !isTooLate(err) {
		fmt.Println(thread, err)
	}
}

func isTooLate(err error) bool {
	return errors.Is(err, runtime.ErrNotAsked) || errors.Is(err, runtime.ErrFinished)
}

// work is the main function of an app's process. It runs due threads, and itself runs each script on its standard input.
func work(name, address string) {
	ctx := context.Background()
	store := must(open(ctx, address))
	all := newGraphs(store, &Log{process: name, to: os.NewFile(3, "log")}, runtime.WithObserver(func(e runtime.Event) {
		if e.Kind == runtime.EventRunEnd || e.Kind == runtime.EventUnserved {
			complain(e.Thread, e.Err)
		}
	}))
	serve := func(g graphName) { fmt.Println("Serve returned:", all[g].Serve(ctx, runtime.WithMaxThreads(places))) }
	go serve(research)
	go serve(probe)
	if store, ok := store.(*postgres.Store); ok {
		go runWorker(ctx, store, all)
	} else {
		go serve(review)
	}
	for scripts := json.NewDecoder(os.Stdin); ; {
		var s script
		if scripts.Decode(&s) != nil {
			return
		}
		go func() { complain(s.Thread, s.runHere(ctx, all[s.Graph])) }()
	}
}

// runWorker runs threads through River. A worker that finds the database down as it starts returns, and is started again.
func runWorker(ctx context.Context, store *postgres.Store, all graphs) {
	for pause(ctx, 20*time.Millisecond) {
		river := worker.New(store, worker.Config{Logger: silence, Queues: map[string]int{worker.DefaultQueue: places}})
		worker.Register(river, all[research])
		worker.Register(river, all[review])
		_ = river.Run(ctx)
	}
}

// pause reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
