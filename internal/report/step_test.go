package report_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

// attempts draws those of thread "a" that ran steps. It checks that each cost is in one attempt.
func attempts(t *testing.T, store checkpoint.Store) (lines []string) {
	t.Helper()
	var draw func(indent string, all []report.Attempt) float64
	draw = func(indent string, all []report.Attempt) (cost float64) {
		for _, a := range all {
			if len(a.Steps) > 0 || indent != "" {
				lines = append(lines, strings.TrimRight(fmt.Sprintf("%s%s %s %v %s", indent, a.Label(), a.Outcome, a.Usage.Cost, a.Result), " "))
			}
			cost += a.Usage.Cost + draw(indent+"  ", a.Steps)
		}
		return cost
	}
	for _, s := range read(t, store, everything).Stages {
		if cost := draw("", s.Attempts); cost != s.Usage.Cost {
			t.Errorf("stage %d cost %v, and its attempts %v", s.Number, s.Usage.Cost, cost)
		}
	}
	return lines
}

// steps draws those of the unfinished work of thread "a".
func steps(t *testing.T, store checkpoint.Store) (lines []string) {
	t.Helper()
	callers, err := report.Store{Threads: thread.Store{Backend: store}}.Callers(t.Context(), present(t, store))
	ok(t, err)
	var draw func([]report.Step)
	draw = func(all []report.Step) {
		for _, s := range all {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %d %v %s%s", s.Title(), s.Status, s.Attempts, s.Usage.Cost, s.Error, s.Result)))
			draw(s.Steps)
		}
	}
	for _, c := range callers {
		draw(c.Steps)
	}
	return lines
}

// shortOfMasts returns a broker whose second step fails, for as long as *short holds.
func shortOfMasts(short *bool) *deal.Broker {
	prices := 0
	return &deal.Broker{Secret: sample.Secret, Work: func(_ context.Context, node deal.BrokerNode) error {
		if node != deal.BrokerNodePrice {
			return nil
		}
		if prices++; prices > 1 && *short {
			return runtime.Retryable(errors.New("no stock"))
		}
		return nil
	}}
}

var twoAttempts = runtime.WithNode(deal.BrokerNodePrice, runtime.NodeConfig{Retry: runtime.RetryPolicy{MaxAttempts: 2}})

const rope = `{"Part":"rope","Price":40,"Token":"[secret]"}`

func TestStepsAreUnderTheirCaller(t *testing.T) {
	store, short := memory.New(), true
	g := deal.NewBrokerGraph(shortOfMasts(&short), store)
	sample.Run(t, g, "a", twoParts, runtime.Failed, twoAttempts)
	want := []string{`Draft › Price("rope") done 1 0.25 ` + rope, `Draft › Price("mast") failed 2 0.5 no stock`}
	same(t, steps(t, store), want...)
	ok(t, g.Update(t.Context(), "a", func(d *deal.Deal) error { d.Closed = true; return nil }))
	same(t, steps(t, store), want...)

	short = false
	_, err := g.Resume(t.Context(), "a")
	ok(t, err)
	same(t, steps(t, store))
	same(t, attempts(t, store),
		"Draft, attempt 1 failed 0", `  Price("rope") succeeded 0.25 `+rope, `  Price("mast"), attempt 1 failed 0.25`, `  Price("mast"), attempt 2 failed 0.25`,
		"Draft succeeded 1", `  Price("mast") succeeded 0.25 `+strings.Replace(rope, "rope", "mast", 1))
}

func TestStepsOfStepsAndOfItems(t *testing.T) {
	store := memory.New()
	sample.Run(t, deal.NewAuditorGraph(&deal.Auditor{}, store), "a", deal.Deal{Parts: []string{"rope"}}, runtime.Interrupted)
	same(t, steps(t, store), `Stock item 1 › Count("rope") waiting 1 0`, `Stock item 1 › Count("rope") › Weigh("net") done 1 0.5 "[secret]"`)
	same(t, attempts(t, store), "Stock item 1 waiting 0", `  Count("rope") waiting 0`, `    Weigh("net") succeeded 0.5 "[secret]"`)
}

func TestStepsOutliveTheirCallersCrash(t *testing.T) {
	doomed, path := sample.SQLite(t)
	dying := &deal.Broker{Work: func(_ context.Context, node deal.BrokerNode) error {
		if node == deal.BrokerNodeDraft {
			return doomed.Close()
		}
		return nil
	}}
	initial, keys := deal.Deal{Parts: []string{"rope"}}, runtime.WithKeys(sample.Key)
	if _, err := deal.NewBrokerGraph(dying, doomed, keys).Run(t.Context(), "a", initial, runtime.WithInterruptBefore(deal.BrokerNodeCredit)); err == nil {
		t.Fatal("the run outlived its store")
	}
	store, err := sqlite.Open(t.Context(), path)
	ok(t, err)
	t.Cleanup(func() { store.Close() })
	want := attempts(t, store)
	if len(want) != 2 || !strings.HasPrefix(want[0], "Draft unfinished") || want[1] != `  Price("rope") succeeded 0.25 `+rope {
		t.Fatalf("the attempts are %q", want)
	}
	sample.Run(t, deal.NewBrokerGraph(&deal.Broker{}, store, keys), "a", initial, runtime.Interrupted)
	same(t, attempts(t, store), want...)
}

func TestASubgraphsStepsShowNoResults(t *testing.T) {
	store := memory.New()
	broker := deal.NewBrokerGraph(shortOfMasts(new(true)), store, twoAttempts)
	sample.Run(t, sample.NewErrandGraph(&sample.Errand{Also: func(ctx context.Context) error {
		_, err := runtime.Call(ctx, "deal", broker, twoParts)
		return err
	}}, store), "a", sample.Job{}, runtime.Failed)
	same(t, steps(t, store), `broker › Draft › Price("rope") done 1 0.25`, `broker › Draft › Price("mast") failed 2 0.5 no stock`)
	same(t, branches(t, store))
	if all, _ := json.Marshal(read(t, store, everything)); strings.Contains(string(all), sample.Secret) {
		t.Errorf("the history is %s", all)
	}
}

func TestAResultKeepsItsOwnSecretsAndGainsLaterOnes(t *testing.T) {
	store := memory.New()
	sample.Run(t, deal.NewBrokerGraph(shortOfMasts(new(true)), store), "a", twoParts, runtime.Failed, twoAttempts)
	// The new code renames the step, drops its secret field and marks another.
	ok(t, thread.Store{Backend: store}.Holding(t.Context(), "a", false, func(h *thread.Hold) error {
		d := journal.Description{Nodes: []journal.NodeDescription{{Name: "Cost", Step: true, Secrets: []string{"/Price"}}}}
		h.Add(&journal.Rebased{Level: h.Thread.Root, Edition: journal.NewEdition("broker", 1, d), State: []byte(`{}`), Renames: []string{"Price", "Cost"}})
		return h.Release()
	}))
	same(t, steps(t, store)[:1], `Draft › Price("rope") done 1 0.25 {"Part":"rope","Price":"[secret]","Token":"[secret]"}`)
}
