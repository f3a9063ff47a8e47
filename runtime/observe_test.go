package runtime_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

type eventLog struct {
	mu     sync.Mutex
	events []runtime.Event
}

func (l *eventLog) option() runtime.Option {
	return runtime.WithObserver(func(e runtime.Event) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.events = append(l.events, e)
	})
}

func (l *eventLog) of(kind runtime.EventKind) []runtime.Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.events), func(e runtime.Event) bool { return e.Kind != kind })
}

func eventful() *flow {
	flaky := failing(1, runtime.Retryable(errBoom))
	return newFlow("A").node("A", "B", func(ctx context.Context, s *state) error {
		runtime.Emit(ctx, "token")
		_ = spending(1)(ctx, s)
		return flaky(ctx, s)
	}).node("B", "END", asking("ok"))
}

var quickRetry = runtime.WithRetry(runtime.RetryPolicy{BaseDelay: 1})

func TestEvents(t *testing.T) {
	var graphs, calls eventLog
	g := eventful().inMemory(graphs.option(), quickRetry)
	res := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}, calls.option()))
	var got []string
	for i, e := range graphs.events {
		equal(t, "order", []any{e.Seq, e.Thread}, []any{int64(i + 1), "t"})
		got = append(got, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Node)))
	}
	equal(t, "events", strings.Join(got, ", "), "run.start, checkpoint, node.start A, emit A, spend A, node.end A, retry A, "+
		"node.start A, emit A, spend A, node.end A, checkpoint, node.start B, node.end B, question B, run.end")
	equal(t, "the call's observer saw", len(calls.events), len(graphs.events))
	equal(t, "checkpoint", graphs.of(runtime.EventCheckpoint)[1].CheckpointID, res.CheckpointID)
	equal[any](t, "question", graphs.of(runtime.EventQuestion)[0].Data, res.Questions[0])
	end := graphs.of(runtime.EventRunEnd)[0]
	equal(t, "end", []any{end.Status, end.Usage.Cost}, []any{runtime.Yielded, 2.0})

	records := g.Records()
	equal(t, "first record", []any{len(records), records[0].Node, records[0].Attempts, records[0].Usage.Cost, records[0].Err, records[0].ExecutionID},
		[]any{2, "A", 2, 2.0, nil, graphs.of(runtime.EventRetry)[0].ExecutionID})
	wantError(t, records[1].Err, runtime.ErrWaiting)
}

func TestRecordsAreBounded(t *testing.T) {
	g := abc(nil).inMemory(runtime.WithLimits(runtime.Limits{MaxRecords: 2}))
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
	records := g.Records()
	equal(t, "records", []any{len(records), records[0].Node, records[1].Node}, []any{2, "B", "C"})
}

func TestObserversAreCalledSerially(t *testing.T) {
	seen := 0 // the race detector guards it
	g := newFlow("Each").each("Each", "END", false, 0, echo).inMemory(runtime.WithObserver(func(runtime.Event) { seen++ }))
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Items: make([]item, 200)}))
	equal(t, "events", seen, 2+2+2*200)
}

func TestObserversPanicDoesNotStopTheRun(t *testing.T) {
	var logged bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
	var next eventLog
	g := abc(nil).inMemory(runtime.WithObserver(func(runtime.Event) { panic("careless") }), next.option())
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
	equal(t, "the next observer's nodes", len(next.of(runtime.EventNodeEnd)), 3)
	equal(t, "logged", strings.Contains(logged.String(), "careless"), true)
}

func TestWithNodeContextReachesRecoveredNodes(t *testing.T) {
	type key struct{}
	g := abc(func(ctx context.Context, s *state) error {
		s.Text, _ = ctx.Value(key{}).(string)
		return nil
	}).on(memory.New(), runtime.WithNodeContext(func(ctx context.Context, e runtime.Event) context.Context {
		return context.WithValue(ctx, key{}, e.Thread+"/"+e.Node)
	}))
	expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
	equal(t, "value", expect(t, runtime.Complete)(g.Wake(t.Context(), "t")).State.Text, "t/B")
}

func TestSlowSubscriberIsToldWhatItMissed(t *testing.T) {
	const tokens = 10_000
	g := newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error {
		for i := range tokens {
			runtime.Emit(ctx, i)
		}
		return nil
	}).on(checkpoint.Discard)
	ctx, cancel := context.WithCancel(t.Context())
	mine, others := g.Subscribe(ctx, "t"), g.Subscribe(ctx, "other")
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
	cancel()

	events := slices.Collect(mine)
	first, last := events[0], events[len(events)-1]
	equal(t, "first and last", []any{first.Kind, last.Kind}, []any{runtime.EventMissed, runtime.EventRunEnd})
	equal(t, "missed and read", int64(first.Data.(int)+len(events)-1), last.Seq)
	equal(t, "another thread's events", len(slices.Collect(others)), 0)
}

func TestLogHoldsNoState(t *testing.T) {
	var logged bytes.Buffer
	logger := slog.New(slog.NewJSONHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	expect(t, runtime.Yielded)(eventful().inMemory(runtime.LogTo(logger), quickRetry).Run(t.Context(), "t", state{Text: "confidential"}))
	for part, want := range map[string]bool{`"level":"WARN","msg":"takeln node.end"`: true, `"status":"yielded"`: true, "confidential": false, `"token"`: false} {
		if strings.Contains(logged.String(), part) != want {
			t.Errorf("has %s: want %v in\n%s", part, want, &logged)
		}
	}
}

func TestEventsTellItemsApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log eventLog
		g := newFlow("Each").each("Each", "END", false, 0, func(ctx context.Context, s *state, _ item, _ []string) (string, error) {
			if index, count := runtime.Info(ctx).Item(); index == count-1 {
				return "", after(time.Second, failing(1, errBoom))(ctx, s)
			}
			return "", untilCancelled(ctx, s)
		}).inMemory(runtime.Options(log.option(), quickRetry))
		expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", state{Items: itemsNamed("a b")}))
		var got []string
		for _, e := range log.of(runtime.EventNodeEnd) {
			got = append(got, fmt.Sprint(e.Item, e.Items, e.CutShort))
		}
		equal(t, "ends", got, []string{"1 2 false", "0 2 true"})
	})
}
