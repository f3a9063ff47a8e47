package runtime_test

import (
	"context"
	"math"
	"path"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func TestWithNodeOverridesOnlyWhatItSets(t *testing.T) {
	inEachRootKind(t, func(t *testing.T, add workKind) {
		name := "A" + map[string]string{"child": "Child", "step": "Step", "branch": "Branch"}[path.Base(t.Name())]
		var runs tally
		f := add(newFlow("A"), "A", "END", runs.of(untilCancelled), policy(spec.Policy{RetryAll: true, Attempts: 2, Backoff: time.Nanosecond, Timeout: time.Hour}))
		g, began := f.inMemory(runtime.WithNode(name, runtime.NodeConfig{Timeout: time.Minute, Retry: runtime.RetryPolicy{MaxAttempts: 9}})), time.Now()
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", oneItem(), runtime.Detach(), runtime.WithNode(name, runtime.NodeConfig{Retry: runtime.RetryPolicy{MaxAttempts: 4}})))
		expect(t, runtime.Failed, context.DeadlineExceeded)(g.Wake(t.Context(), "t"))
		equal(t, "attempts and time", []any{runs.count(), time.Since(began).Truncate(time.Second)}, []any{4, 4 * time.Minute})
	})
}

func TestWithNodeSetsAndLiftsABudget(t *testing.T) {
	f := newFlow("A").node("A", "B", spending(2), policy(spec.Policy{Budget: 5})).node("B", "END", spending(2), policy(spec.Policy{Budget: 1}))
	lifted := runtime.WithNode("B", runtime.NodeConfig{Budget: math.Inf(1)})
	expect(t, runtime.Complete)(f.inMemory(lifted).Run(t.Context(), "t", state{}))
	res := expect(t, runtime.Failed, runtime.ErrBudget)(f.inMemory(lifted, runtime.WithNode("A", runtime.NodeConfig{Budget: 1.5})).Run(t.Context(), "t", state{}))
	wantText(t, res.Err, "node A", "1.5")
}

func TestWithNodeDoesNotReachASubgraphsNodeOfTheSameName(t *testing.T) {
	var runs tally
	g := newFlow("A").node("A", "END", callingUnder("k", subgraph("A", runs.of(returning(runtime.RetryAfter(errBoom, 1)))))).
		inMemory(runtime.WithNode("A", runtime.NodeConfig{Retry: runtime.RetryPolicy{MaxAttempts: 9}}))
	expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", state{}))
	equal(t, "attempts", runs.count(), 3)
}

type otherNode string

func (otherNode) TakelnGraph() string { return "other" }

func TestWithNodeRefusesWhatIsNotTheGraphs(t *testing.T) {
	f := newFlow("A").node("A", "END", nil)
	for want, option := range map[string]runtime.Option{
		`flow has no node "B"`:              runtime.WithNode("B", runtime.NodeConfig{}),
		"A is a node of other, not of flow": runtime.WithNode(otherNode("A"), runtime.NodeConfig{}),
		"negative":                          runtime.WithNode("A", runtime.NodeConfig{Timeout: -1}),
		"NaN":                               runtime.WithNode("A", runtime.NodeConfig{Budget: math.NaN()}),
	} {
		for _, err := range []error{
			errorOf(f.on(memory.New(), option).Run(t.Context(), "t", state{})), errorOf(f.inMemory().Run(t.Context(), "t", state{}, option)),
		} {
			wantError(t, err, runtime.ErrInvalidInput)
			wantText(t, err, want)
		}
	}
	f.wantCalls(t, calls{})
}
