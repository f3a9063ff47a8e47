package runtime_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// option logs all of a graph's events to l.
func (l *logText) option() runtime.Option {
	return runtime.LogTo(slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

func TestSecretPlanStaysOutOfErrorsAndLogs(t *testing.T) {
	secret := func(n *node) { n.Each.(*spec.Items[state, item, string]).Secret = true }
	for name, c := range map[string]struct {
		plan string
		want error
	}{
		"a task fails":    {"SEKRIT", errBoom},
		"a cycle":         {"SEKRIT<SEKRIT2 SEKRIT2<SEKRIT", runtime.ErrDeadlock},
		"an unknown task": {"SEKRIT<SEKRIT2", runtime.ErrNodeNotFound},
		"a repeated id":   {"SEKRIT SEKRIT", runtime.ErrConflict},
	} {
		for _, policy := range []runtime.WaveFailure{runtime.FailFast, runtime.ContinueOnError} {
			t.Run(fmt.Sprint(name, " ", policy), func(t *testing.T) {
				var log logText
				var caught string
				fail := func(context.Context, *state, item, []string) (string, error) { return "", errBoom }
				g := newFlow("Solve").each("Solve", "END", true, 0, fail, secret).inMemory(log.option(), runtime.WithWaveFailure(policy))
				initial := state{Items: itemsNamed(c.plan)}
				wantHushed(t, "the error", fmt.Sprintf("%+v", expect(t, runtime.Failed, c.want)(g.Run(t.Context(), "t", initial)).Err))
				wantHushed(t, "the saved error", expect(t, runtime.Failed)(g.Get(t.Context(), "t")).Err.Error())
				wantHushed(t, "a record", fmt.Sprint(g.Records()))

				expect(t, runtime.Complete)(newFlow("Solve").each("Solve", "END", true, 0, fail, secret, catch("Mend")).
					step("Mend", "END", func(ctx context.Context, _ *state) error {
						caught = runtime.Info(ctx).Failure().Message
						return nil
					}).inMemory(log.option(), runtime.WithWaveFailure(policy)).Run(t.Context(), "t", initial))
				wantHushed(t, "the failure that a catch gets", caught)
				wantHushed(t, "the log", log.String())
			})
		}
	}
}

func stores(t *testing.T, store checkpoint.Store, thread, text string) bool {
	t.Helper()
	records, err := store.Read(t.Context(), thread, 1, math.MaxInt32)
	must(t, err)
	for _, r := range records {
		if bytes.Contains(r.Data, []byte(text)) {
			return true
		}
	}
	return false
}

func TestPruningLeavesOnlyADigestOfTheInitialState(t *testing.T) {
	forget := func(_ context.Context, s *state) error {
		s.Text = ""
		return nil
	}
	for name, c := range map[string]struct {
		flow   *flow
		status runtime.Status
	}{
		"complete":    {abc(forget), runtime.Complete},
		"waiting":     {newFlow("A").step("A", "B", forget).step("B", "END", asking("ok")), runtime.Yielded},
		"a long life": {newFlow("A").step("A", "B", forget).pick("B", "B END", churning(40)), runtime.Complete},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, store checkpoint.Store) {
				g, ctx, initial := c.flow.on(store), t.Context(), state{Text: hushHush}
				expect(t, c.status)(g.Run(ctx, "t", initial))
				equal(t, "stored at first", stores(t, store, "t", hushHush), true)
				_, err := g.Prune(ctx, runtime.Retention{KeepLast: 1})
				must(t, err)
				equal(t, "stored after pruning", stores(t, store, "t", hushHush), false)

				must(t, g.Fork(ctx, "t", history(t, g, "t")[0].ID, "copy"))
				equal(t, "stored in a fork", stores(t, store, "copy", hushHush), false)
				expect(t, c.status)(g.Run(ctx, "t", initial))
				wantError(t, errorOf(g.Run(ctx, "t", state{Text: "other"})), runtime.ErrThreadExists)
			})
		})
	}
}

// churning picks B so many times, and writes enough to bring on snapshots.
func churning(times int) func(context.Context, *state) (string, error) {
	return func(_ context.Context, s *state) (string, error) {
		if s.N++; s.N >= times {
			return "END", nil
		}
		s.Extra = fmt.Sprintf("%02000d", s.N)
		return "B", nil
	}
}

// indexedBy returns a graph like f's in code whose state has the given index fields, each of which holds Topic or Text.
func indexedBy(f *flow, store checkpoint.Store, fields ...string) *graph {
	described := *testgraph.StateSpec()
	described.Shape, described.Indexes, described.Index = fmt.Sprint(fields), fields, nil
	if len(fields) > 0 {
		described.Index = func(s *state) map[string]string {
			index := map[string]string{}
			for _, field := range fields {
				index[field] = map[string]string{"Topic": s.Topic, "Subject": s.Topic, "Text": s.Text}[field]
			}
			return index
		}
	}
	return runtime.NewGraph(&spec.Graph[state]{Name: f.name, Version: 1, Start: names(f.start), Nodes: f.nodes, State: &described}, store)
}

func listedBy(t *testing.T, g *graph, field, value string) (threads []string) {
	t.Helper()
	for q := (checkpoint.Query{Index: map[string]string{field: value}, Limit: 2}); ; {
		page, err := g.List(t.Context(), q)
		must(t, err)
		for _, head := range page.Heads {
			threads = append(threads, head.Thread)
		}
		if q.Cursor = page.Next; q.Cursor == "" {
			return threads
		}
	}
}

func TestNewOrRenamedIndexFindsOldThreads(t *testing.T) {
	for _, field := range names("Subject Text") {
		t.Run(field, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, store checkpoint.Store) {
				f, ctx := abc(asking("ok")), t.Context()
				old, wanted := indexedBy(f, store, "Topic"), state{Topic: "acme", Text: "acme"}
				expect(t, runtime.Yielded)(old.Run(ctx, "cancelled", wanted))
				must(t, old.Cancel(ctx, "cancelled"))
				expect(t, runtime.Yielded)(old.Run(ctx, "other", state{}))
				expect(t, runtime.Queued)(old.Run(ctx, "queued", wanted, runtime.Detach()))
				asked := expect(t, runtime.Yielded)(old.Run(ctx, "waiting", wanted))

				g := indexedBy(f, store, field)
				equal(t, "threads", listedBy(t, g, field, "acme"), names("waiting queued cancelled"))
				expect(t, runtime.Cancelled)(g.Get(ctx, "cancelled"))
				expect(t, runtime.Queued)(g.Get(ctx, "queued"))
				equal(t, "questions", expect(t, runtime.Yielded)(g.Get(ctx, "waiting")).Questions, asked.Questions)

				expect(t, runtime.Yielded)(old.Run(ctx, "during the deploy", wanted))
				equal(t, "threads", len(listedBy(t, g, field, "acme")), 4)
				wantError(t, errorOf(g.List(ctx, checkpoint.Query{Index: map[string]string{"Topic": "acme"}})), runtime.ErrInvalidInput)
			})
		})
	}
}

func TestListMissesNoThreadThatOldCodeHolds(t *testing.T) {
	store := memory.New()
	var page checkpoint.Page
	var refusal error
	var g *graph
	f := abc(func(context.Context, *state) error {
		page, refusal = g.List(t.Context(), checkpoint.Query{Index: map[string]string{"Text": "acme"}})
		return nil
	})
	g = indexedBy(f, store, "Text")
	expect(t, runtime.Complete)(indexedBy(f, store, "Topic").Run(t.Context(), "t", state{Text: "acme"}))
	if refusal == nil && len(page.Heads) != 1 {
		t.Error("List left it out, and did not say so")
	}
}

func TestDroppedIndexGoesAtTheNextWrite(t *testing.T) {
	for _, kept := range [][]string{nil, {"Text"}} {
		for _, call := range names("Resume Update Continue Reseal") {
			t.Run(fmt.Sprint(call, kept), func(t *testing.T) {
				onEachStore(t, func(t *testing.T, store checkpoint.Store) {
					f, keys := abc(nil), runtime.WithKeys(key(1))
					old := indexedBy(f, store, "Text", "Topic")
					expect(t, runtime.Interrupted)(old.Run(t.Context(), "t", state{Topic: hushHush}, runtime.WithInterruptBefore("B"), keys))
					if call == "Continue" {
						must(t, old.Cancel(t.Context(), "t", keys))
					}
					must(t, graphCalls[call](t.Context(), indexedBy(f, store, kept...), keys))
					head, err := store.Head(t.Context(), "t")
					must(t, err)
					wantHushed(t, "the index", fmt.Sprint(head.Index))
					equal(t, "index fields", len(head.Index), len(kept))
				})
			})
		}
	}
}
