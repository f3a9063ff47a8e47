package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// A workKind adds to f a node that has do run in one particular way. The changes
// apply to whatever runs do. A thread of f begins with [oneItem].
type workKind func(f *flow, name, next string, do work, changes ...func(*node)) *flow

func oneItem() state { return state{Items: itemsNamed("only")} }

func asItem(f *flow, name, next string, do work, changes ...func(*node)) *flow {
	return f.each(name, next, false, 0, func(ctx context.Context, s *state, it item, _ []string) (string, error) {
		return it.ID, do(ctx, &state{N: s.N, Text: s.Text})
	}, changes...)
}

func asChild(f *flow, name, next string, do work, changes ...func(*node)) *flow {
	return f.node(name, next, func(ctx context.Context, s *state) error {
		return spec.CallChild(ctx, name+"Child", "key", s, nil)
	}).node(name+"Child", "", do, append(slices.Clone(changes), child)...)
}

func asSubgraph(f *flow, name, next string, do work, changes ...func(*node)) *flow {
	return f.node(name, next, callingUnder("key", subgraph(name+"Inner", do, changes...)))
}

func asStep(f *flow, name, next string, do work, changes ...func(*node)) *flow {
	return f.node(name, next, func(ctx context.Context, s *state) error {
		trail, err := spec.CallStep(ctx, name+"Step", "key", testgraph.Text(), func(ctx context.Context) (string, error) {
			own := state{N: s.N, Text: s.Text}
			err := do(ctx, &own)
			return strings.Join(own.Trail, " "), err
		})
		s.Trail = append(s.Trail, names(trail)...)
		return err
	}).step(name+"Step", changes...)
}

func asBranch(f *flow, name, next string, do work, changes ...func(*node)) *flow {
	nothing := func(context.Context, *state) error { return nil }
	inner, idle := name+"Branch", name+"Idle"
	return f.add(node{Name: name, Next: []string{inner, idle}, Run: nothing, Splits: true, Rejoin: next}, nil).
		node(inner, next, do, append(slices.Clone(changes), in(inner))...).
		add(node{Name: idle, Next: names(next), Run: nothing, Branch: idle}, nil)
}

// subgraph returns a graph with one node.
func subgraph(name string, do work, changes ...func(*node)) *graph {
	f := newFlow(name).node(name, "END", do, changes...)
	f.name = name
	return f.on(checkpoint.Discard)
}

// callingUnder returns work that calls g with an empty state, and adds its trail to the caller's.
func callingUnder(key string, g *graph) work {
	return func(ctx context.Context, s *state) error {
		final, err := runtime.Call(ctx, key, g, state{})
		s.Trail = append(s.Trail, final.Trail...)
		return err
	}
}

// inEachKind runs test on the clock of synctest for a node, an item, a child, a step,
// and a node of a subgraph and of a branch, unless but names that kind.
func inEachKind(t *testing.T, test func(t *testing.T, add workKind), but ...string) {
	for name, add := range map[string]workKind{
		"node": (*flow).node, "item": asItem, "child": asChild, "step": asStep, "subgraph": asSubgraph, "branch": asBranch,
	} {
		if !slices.Contains(but, name) {
			bubble(t, name, func(t *testing.T) { test(t, add) })
		}
	}
}

// inEachSavedKind is inEachKind without the child, which runs again whenever its caller does.
func inEachSavedKind(t *testing.T, test func(t *testing.T, add workKind)) {
	inEachKind(t, test, "child")
}

// inEachRootKind is inEachKind without the subgraph, whose own state no update changes.
func inEachRootKind(t *testing.T, test func(t *testing.T, add workKind)) {
	inEachKind(t, test, "subgraph")
}

// bubble runs a subtest on the clock of synctest.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// A tally counts how often some work has begun.
type tally struct{ n atomic.Int64 }

func (c *tally) of(do work) work {
	return func(ctx context.Context, s *state) error {
		c.n.Add(1)
		if do == nil {
			return nil
		}
		return do(ctx, s)
	}
}

func (c *tally) count() int { return int(c.n.Load()) }

// inTurn returns work that does each of steps until one returns an error.
func inTurn(steps ...work) work {
	return func(ctx context.Context, s *state) error {
		for _, do := range steps {
			if err := do(ctx, s); err != nil {
				return err
			}
		}
		return nil
	}
}

func returning(err error) work { return func(context.Context, *state) error { return err } }

// withEachCrash runs test once for each of its commits, on a store that fails
// just that one as if the process had died, and once more without a crash.
func withEachCrash(t *testing.T, test func(*testing.T, checkpoint.Store)) {
	for n, crashed := 0, true; crashed; n++ {
		var mu sync.Mutex
		left := n
		bubble(t, fmt.Sprint("crash in commit ", n), func(t *testing.T) {
			test(t, faultyStore{memory.New(), func(_ checkpoint.Commit, apply func() error) error {
				mu.Lock()
				defer mu.Unlock()
				if left--; left == -1 {
					return errPowerCut
				}
				return apply()
			}})
		})
		crashed = left < 0
	}
}

// recovering returns what takes the results of a call on thread "t", and has another holder go on if the call died.
func recovering[S any](t *testing.T, g *runtime.Graph[S]) func(runtime.Result[S], error) (runtime.Result[S], error) {
	return func(res runtime.Result[S], err error) (runtime.Result[S], error) {
		if errors.Is(err, errPowerCut) {
			return g.Wake(t.Context(), "t")
		}
		return res, err
	}
}

// questionUnder returns the open question with the given key.
func questionUnder[S any](t *testing.T, res runtime.Result[S], key string) runtime.Question {
	t.Helper()
	i := slices.IndexFunc(res.Questions, func(q runtime.Question) bool { return q.Key == key })
	if i < 0 {
		t.Fatalf("no question has the key %q: %+v", key, res.Questions)
	}
	return res.Questions[i]
}

// edited updates thread "t".
func edited[S any](t *testing.T, g *runtime.Graph[S], edit func(*S)) {
	t.Helper()
	must(t, g.Update(t.Context(), "t", func(s *S) error {
		edit(s)
		return nil
	}))
}

// settled returns thread "t" once everything in the bubble is idle.
func settled(t *testing.T, g *graph, status runtime.Status) result {
	t.Helper()
	synctest.Wait()
	return expect(t, status)(g.Get(t.Context(), "t"))
}

// unchanged returns a check that nothing has been written to thread "t" since the call.
func unchanged(t *testing.T, store checkpoint.Store) func() {
	load := func() checkpoint.Thread {
		saved, err := store.Load(t.Context(), "t", checkpoint.Latest)
		must(t, err)
		return checkpoint.Thread{Records: saved.Records, Inbox: saved.Inbox}
	}
	before := load()
	return func() {
		t.Helper()
		after := load()
		equal(t, "records and messages", []int{len(after.Records), len(after.Inbox)}, []int{len(before.Records), len(before.Inbox)})
		equal(t, "the stored thread", after, before)
	}
}
