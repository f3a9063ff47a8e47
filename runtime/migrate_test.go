package runtime_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// migrating returns version 2 of f's graph, whose migration is change.
func migrating(f *flow, store checkpoint.Store, change func(*state)) *graph {
	return runtime.NewGraph(&spec.Graph[state]{
		Name: f.name, Version: 2, Start: names(f.start), Nodes: f.nodes, State: testgraph.StateSpec(),
		Migrate: func(_ int, data []byte, s *state) error {
			err := testgraph.StateSpec().Type.Parse(data, s)
			change(s)
			return err
		},
	}, store)
}

func TestMigrationOfAHalfDoneList(t *testing.T) {
	byID := func(a, b item) int { return strings.Compare(a.ID, b.ID) }
	sorted := func(s *state) { slices.SortFunc(s.Items, byID) }
	louder := func(s *state) {
		for i := range s.Items {
			s.Items[i].ID += "!"
		}
	}
	for name, c := range map[string]struct {
		change func(*state)
		// want is empty if the thread is to be refused. It may also be if mayRefuse is set.
		want      string
		mayRefuse bool
	}{
		"nothing":      {change: func(*state) {}, want: "d b:yes c a:yes"},
		"reordered":    {change: sorted, want: "a:yes b:yes c d"},
		"reversed":     {change: func(s *state) { slices.Reverse(s.Items) }, want: "a:yes c b:yes d"},
		"item by item": {change: louder, want: "d b!:yes c a!:yes"},
		"reordered with the results": {change: func(s *state) {
			slices.Reverse(s.Items)
			slices.Reverse(s.Results)
		}, want: "a:yes c b:yes d"},
		"reordered and changed": {change: func(s *state) { sorted(s); louder(s) }, want: "a!:yes b!:yes c d", mayRefuse: true},
		"an item dropped":       {change: func(s *state) { s.Items = s.Items[min(1, len(s.Items)):] }},
		"an item added":         {change: func(s *state) { s.Items = append(itemsNamed("new"), s.Items...) }},
	} {
		for _, where := range names("root subgraph") {
			t.Run(name+" in the "+where, func(t *testing.T) {
				ids := map[string]string{}
				f := newFlow("Fetch").each("Fetch", "END", false, 1, func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
					id, execution := it.ID[:1], runtime.Info(ctx).ExecutionID()
					if earlier, ran := ids[id]; ran && (earlier != execution || id > "b") {
						t.Errorf("%s ran as %s, and again as %s", id, earlier, execution)
					}
					if ids[id] = execution; id > "b" {
						return it.ID, nil
					}
					answer, err := runtime.Ask[approval](ctx, id, "OK?")
					return it.ID + ":" + answer.Note, err
				}, intoResults)
				store, initial := memory.New(), state{Items: itemsNamed("d b c a")}
				old, g := f.on(store), migrating(f, store, c.change)
				if where == "subgraph" {
					calling := func(inner *graph) *graph {
						return newFlow("Call").node("Call", "END", func(ctx context.Context, s *state) (err error) {
							*s, err = runtime.Call(ctx, "k", inner, initial)
							return err
						}).on(store)
					}
					old, g = calling(old), calling(g)
				}
				asked := expect(t, runtime.Yielded)(old.Run(t.Context(), "t", initial))
				expect(t, runtime.Queued)(old.ResumeWithInput(t.Context(), "t", questionUnder(t, asked, "a").ID, approval{Note: "yes"}, runtime.Detach()))

				check, want := unchanged(t, store), c.want
				_, err := g.Wake(t.Context(), "t")
				if want == "" || c.mayRefuse && errors.Is(err, runtime.ErrDecode) {
					if wantError(t, err, runtime.ErrDecode); where == "root" {
						check()
					}
					g, want = old, "d b:yes c a:yes"
				} else {
					must(t, err)
				}
				res := expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", questionUnder(t, asked, "b").ID, approval{Note: "yes"}))
				equal(t, "results", res.State.Results, names(want))
			})
		}
	}
}
