package runtime_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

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

func listedBy(t *testing.T, g *graph, field string) (threads []string) {
	t.Helper()
	for q := (checkpoint.Query{Index: map[string]string{field: "acme"}, Limit: 2}); ; {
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
				equal(t, "threads", listedBy(t, g, field), names("waiting queued cancelled"))
				expect(t, runtime.Cancelled)(g.Get(ctx, "cancelled"))
				expect(t, runtime.Queued)(g.Get(ctx, "queued"))
				equal(t, "questions", expect(t, runtime.Yielded)(g.Get(ctx, "waiting")).Questions, asked.Questions)

				expect(t, runtime.Yielded)(old.Run(ctx, "during the deploy", wanted))
				equal(t, "threads", len(listedBy(t, g, field)), 4)
				wantError(t, errorOf(g.List(ctx, checkpoint.Query{Index: map[string]string{"Topic": "acme"}})), runtime.ErrInvalidInput)
			})
		})
	}
}

// lagging is a store as a process sees it whose clock is half a minute behind.
type lagging struct{ checkpoint.Store }

func (s lagging) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	first.Summary.UpdatedAt = first.Summary.UpdatedAt.Add(-30 * time.Second)
	return s.Store.Create(ctx, thread, graph, first, h)
}

func TestNewIndexFindsThreadsOfOldCodeWithASlowClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, store := abc(nil), memory.New()
		g := indexedBy(f, store, "Text")
		equal(t, "threads", len(listedBy(t, g, "Text")), 0)
		expect(t, runtime.Queued)(indexedBy(f, lagging{store}, "Topic").Run(t.Context(), "t", state{Text: "acme"}, runtime.Detach()))
		for range 9 {
			time.Sleep(time.Second)
			listedBy(t, g, "Text")
		}
		time.Sleep(time.Second)
		equal(t, "threads", listedBy(t, g, "Text"), names("t"))
	})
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
