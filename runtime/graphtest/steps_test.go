package graphtest_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
	"github.com/takeln/takeln/runtime/spec"
)

var (
	twoParts = deal.Deal{Parts: []string{"rope", "mast"}, Patience: time.Hour}
	signed   = graphtest.Answer("sign", deal.Signature{})
)

// brokers returns the worlds in which each node and step calls work, and is idempotent unless that says otherwise.
func brokers(work func(context.Context, deal.BrokerNode, ledger) error) func() graphtest.World[deal.Deal] {
	return func() graphtest.World[deal.Deal] {
		l := ledger{}
		b := &deal.Broker{Work: func(ctx context.Context, node deal.BrokerNode) error {
			l[runtime.Info(ctx).ExecutionID()] = true
			return work(ctx, node, l)
		}}
		return graphtest.World[deal.Deal]{
			Graph:   func(store checkpoint.Store) *runtime.Graph[deal.Deal] { return deal.NewBrokerGraph(b, store) },
			Effects: func() []string { return slices.Collect(maps.Keys(l)) },
		}
	}
}

func careless(culprit deal.BrokerNode) func() graphtest.World[deal.Deal] {
	return brokers(func(ctx context.Context, node deal.BrokerNode, l ledger) error {
		if node == culprit {
			l["payment "+strconv.Itoa(len(l))] = true
		}
		return ctx.Err()
	})
}

func TestCrashPassesStepsBranchesAndRaces(t *testing.T) {
	for _, cue := range []graphtest.Cue{signed, graphtest.Signal("retracted", deal.Retraction{}), graphtest.Wake("late"), graphtest.Cancel()} {
		graphtest.Crash(t, twoParts, careless(""), cue)
	}
	counted := graphtest.Answer("counted", deal.Signature{})
	graphtest.Crash(t, twoParts, func() graphtest.World[deal.Deal] {
		return graphtest.World[deal.Deal]{Graph: func(store checkpoint.Store) *runtime.Graph[deal.Deal] {
			return deal.NewAuditorGraph(&deal.Auditor{}, store)
		}}
	}, counted, counted)
}

// How far the other branch has come would be down to chance, if they did not take turns.
func TestCrashPassesACatchThatLeavesTheBranches(t *testing.T) {
	graphtest.Crash(t, twoParts, brokers(func(_ context.Context, node deal.BrokerNode, _ ledger) error {
		if node == deal.BrokerNodeRate {
			return errors.New("no record")
		}
		return nil
	}))
}

func TestCrashNamesTheStepOrItsCaller(t *testing.T) {
	for culprit, blame := range map[deal.BrokerNode]string{
		deal.BrokerNodePrice: `Crash: the step Price("rope") and Draft ran again,`,
		deal.BrokerNodeDraft: "Crash: Draft ran again,",
		deal.BrokerNodeRate:  "Crash: Rate ran again,",
	} {
		wantComplaint(t, func(t testing.TB) { graphtest.Crash(t, twoParts, careless(culprit), signed) }, blame, `extra: effect "payment`)
	}
}

func TestCrashNamesTheNodeOfABranchThatReliesOnMemory(t *testing.T) {
	// Draft leaves a value in memory. Credit copies it into the state, and may fail without it.
	for symptom, needy := range map[string]deal.BrokerNode{"state /Report": "", "no token": deal.BrokerNodeCredit} {
		graph := func(store checkpoint.Store) *runtime.Graph[deal.Deal] {
			b := new(deal.Broker)
			b.Work = func(_ context.Context, node deal.BrokerNode) error {
				if node == deal.BrokerNodeDraft {
					b.Secret = "token"
				} else if node == needy && b.Secret == "" {
					return errors.New("no token")
				}
				return nil
			}
			return deal.NewBrokerGraph(b, store)
		}
		wantComplaint(t, func(t testing.TB) {
			graphtest.Crash(t, twoParts, func() graphtest.World[deal.Deal] { return graphtest.World[deal.Deal]{Graph: graph} }, signed)
		}, "Crash: Credit gave another result", symptom)
	}
}

func TestCrashSaysWhatARaceWaitsFor(t *testing.T) {
	wantComplaint(t, func(t testing.TB) { graphtest.Crash(t, twoParts, careless("")) },
		`Sign waits for a graphtest.Answer("sign") or graphtest.Signal("retracted") or graphtest.Wake("late")`)
}

func TestPlayListsStepsThatRan(t *testing.T) {
	got := graphtest.Play(t, twoParts, careless("")().Graph)
	if got.Status != runtime.Yielded || !slices.Equal(got.Next, []string{"Sign"}) || len(got.Steps) != 2 || got.Steps[1].Key != "mast" {
		t.Errorf("it is %s before %q, after the steps %+v", got.Status, got.Next, got.Steps)
	}
	got = graphtest.Play(t, twoParts, careless("")().Graph, graphtest.During(deal.BrokerNodePrice, graphtest.Cancel()))
	if got.Status != runtime.Cancelled || len(got.Steps) != 1 || got.Steps[0].Err == nil {
		t.Errorf("it is %s after the steps %+v", got.Status, got.Steps)
	}
}

func TestAStepInAContextIsAsInARun(t *testing.T) {
	ctx, busy := graphtest.NewContext(t, signed), errors.New("busy")
	call := func(key string, step func(context.Context) error) error {
		return spec.CallVoidStep(ctx, "Pay", key, step)
	}
	ask := func(ctx context.Context) error {
		_, err := runtime.Ask[deal.Signature](ctx, "sign", "Sign?")
		return err
	}
	if err := call("a", ask); err != nil {
		t.Error(err)
	}
	err := call("b", func(context.Context) error { return runtime.Retryable(busy) })
	if failure, ok := errors.AsType[*runtime.NodeError](err); !ok || failure.Node != "Pay" || !errors.Is(err, busy) {
		t.Errorf("a failure gave %v", err)
	}
	if err := call("c", ask); !errors.Is(err, runtime.ErrWaiting) {
		t.Errorf("a question with no cue gave %v", err)
	}
	ids := map[string]bool{runtime.Info(ctx).ExecutionID(): true}
	for _, step := range ctx.Steps() {
		ids[step.ExecutionID] = true
	}
	if len(ctx.Steps()) != 3 || len(ids) != 4 {
		t.Errorf("the steps are %+v", ctx.Steps())
	}
}

func TestUnfinishedSteps(t *testing.T) {
	step := runtime.FinishedStep{Name: "Price", Key: "rope", ExecutionID: "id", Result: []byte("7")}
	ctx := graphtest.NewContext(t, graphtest.Unfinished(runtime.Unfinished{Node: "Draft", Steps: []runtime.FinishedStep{step}}))
	got := runtime.Info(ctx).Unfinished()[0]
	if s := got.Steps; len(got.Calls) > 0 || len(s) != 1 || s[0].Name+s[0].Key+s[0].ExecutionID+string(s[0].Result) != "Priceropeid7" {
		t.Errorf("got %+v", got)
	}
}
