package graphtest_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
	"github.com/takeln/takeln/runtime/spec"
)

// gatedGraph has a wave in which First and the step of Last are at a gate that lets one through in an hour. They call pay.
func gatedGraph(store checkpoint.Store, pay func(context.Context)) *runtime.Graph[testgraph.State] {
	gate := &spec.GateField{Name: "Model", Read: func() spec.Gate { return spec.Gate{Name: "model", Concurrent: 1, Rate: 1, Per: time.Hour} }}
	work := func(ctx context.Context) error {
		pay(ctx)
		return nil
	}
	end := []string{spec.End}
	return runtime.NewGraph(&spec.Graph[testgraph.State]{
		Name: "gated", Version: 1, Start: []string{"First", "Free", "Last"}, State: testgraph.StateSpec(),
		Nodes: []spec.Node[testgraph.State]{
			{Name: "First", Next: end, Gate: gate, Run: func(ctx context.Context, _ *testgraph.State) error { return work(ctx) }},
			{Name: "Free", Next: end, Run: func(ctx context.Context, _ *testgraph.State) error { return work(ctx) }},
			{Name: "Last", Next: end, Run: func(ctx context.Context, _ *testgraph.State) error { return spec.CallVoidStep(ctx, "Pay", "k", work) }},
			{Name: "Pay", Step: new(spec.Step), Gate: gate},
		},
	}, store)
}

// inNoTime runs test in a bubble, whose clock must not move.
func inNoTime(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		if test(t); time.Since(began) > 0 {
			t.Errorf("it waited for %v", time.Since(began))
		}
	})
}

func TestPlayPassesGates(t *testing.T) {
	inNoTime(t, func(t *testing.T) {
		var order []string
		got := graphtest.Play(t, testgraph.State{}, func(store checkpoint.Store) *runtime.Graph[testgraph.State] {
			return gatedGraph(store, func(ctx context.Context) { order = append(order, runtime.Info(ctx).NodeName()) })
		})
		if got.Status != runtime.Complete || strings.Join(order, " ") != "First Free Pay" {
			t.Errorf("it is %s after %q", got.Status, order)
		}
	})
}

func TestCrashPassesGates(t *testing.T) {
	crash := func(t testing.TB, careless string) {
		graphtest.Crash(t, testgraph.State{}, func() graphtest.World[testgraph.State] {
			l := ledger{}
			pay := func(ctx context.Context) {
				if l[runtime.Info(ctx).ExecutionID()] = true; runtime.Info(ctx).NodeName() == careless {
					l[strings.Repeat("x", len(l))] = true
				}
			}
			return graphtest.World[testgraph.State]{
				Graph:   func(store checkpoint.Store) *runtime.Graph[testgraph.State] { return gatedGraph(store, pay) },
				Effects: func() []string { return slices.Collect(maps.Keys(l)) },
			}
		})
	}
	inNoTime(t, func(t *testing.T) { crash(t, "") })
	inNoTime(t, func(t *testing.T) {
		wantComplaint(t, func(t testing.TB) { crash(t, "First") }, "Crash: First ran again")
	})
}

func TestContextPassesGates(t *testing.T) {
	inNoTime(t, func(t *testing.T) {
		g := gatedGraph(checkpoint.Discard, func(context.Context) {})
		if _, err := runtime.Call(graphtest.NewContext(t), "k", g, testgraph.State{}); err != nil {
			t.Error(err)
		}
	})
}
