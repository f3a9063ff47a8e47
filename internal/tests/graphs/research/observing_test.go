package research

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/takelnotel"
)

var researcher = &Researcher{Lookup: func(_ context.Context, query string) (string, error) { return query, nil }}

func Example_observer() {
	ctx, store := context.Background(), memory.New()
	g := NewResearcherGraph(researcher, store, runtime.WithObserver(func(e runtime.Event) {
		if e.Kind == runtime.EventRetry {
			fmt.Printf("%s will be retried: %v\n", e.Node, e.Err)
		}
	}))
	res, err := g.Run(ctx, "report-1", Report{Topic: "tides"})
	fmt.Println(res.Status, err)
	// Output:
	// Write will be retried: the model is busy
	// yielded <nil>
}

func Example_subscribe() {
	ctx := context.Background()
	g := NewResearcherGraph(researcher, memory.New())

	listening, stop := context.WithCancel(ctx)
	events := g.Subscribe(listening, "report-1")
	failed := make(chan error, 1)
	go func() {
		defer stop() // the loop below still gets the events that are queued
		_, err := g.Run(ctx, "report-1", Report{Topic: "tides"})
		failed <- err
	}()
	for e := range events {
		if e.Kind == runtime.EventEmit {
			fmt.Print(e.Data)
		}
	}
	if err := <-failed; err != nil {
		fmt.Println(err)
	}
	// Output: All about tides
}

func Example_records() {
	g := NewResearcherGraph(researcher, memory.New(), takelnotel.Instrument())
	if _, err := g.Run(context.Background(), "report-1", Report{Topic: "tides"}); err != nil {
		fmt.Println(err)
	}
	for _, r := range g.Records() {
		if r.Attempts > 1 {
			fmt.Println(r.Node, "took", r.Attempts, "attempts and cost", r.Usage.Cost)
		}
	}
	// Output: Write took 2 attempts and cost 0.5
}

type loggerKey struct{}

func TestLogging(t *testing.T) {
	var log strings.Builder
	logger, store := slog.New(slog.NewTextHandler(&log, nil)), memory.New()
	researcher := &Researcher{Lookup: func(ctx context.Context, query string) (string, error) {
		ctx.Value(loggerKey{}).(*slog.Logger).Info("looking up")
		return query, nil
	}}

	nodeLogger := runtime.WithNodeContext(func(ctx context.Context, e runtime.Event) context.Context {
		return context.WithValue(ctx, loggerKey{}, logger.With("thread", e.Thread, "node", e.Node))
	})
	g := NewResearcherGraph(researcher, store, runtime.LogTo(logger), nodeLogger)

	if _, err := g.Run(t.Context(), "report-1", Report{Topic: "tides"}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`msg="looking up" thread=report-1 node=Search`, `level=WARN msg="takeln retry"`} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %s:\n%s", want, &log)
		}
	}
}
