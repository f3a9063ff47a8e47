package report_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/deal"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
)

var twoParts = deal.Deal{Parts: []string{"rope", "mast"}, Quotes: []deal.Quote{}, Patience: time.Hour}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func present(t *testing.T, store checkpoint.Store) *report.Thread {
	t.Helper()
	th, err := report.Store{Threads: thread.Store{Backend: store}}.Thread(t.Context(), "a")
	ok(t, err)
	return th
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// branches describes those of thread "a".
func branches(t *testing.T, store checkpoint.Store) (lines []string) {
	t.Helper()
	all, err := present(t, store).Branches()
	ok(t, err)
	for _, b := range all {
		lines = append(lines, fmt.Sprintf("%s is %s at %v: %s", b.Title(), b.Status, b.Cost, b.Progress()))
		for _, c := range b.Changes {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", c.Op, c.Path, c.Value, c.Before)))
		}
	}
	return lines
}

// picture gives the statuses of the nodes of thread "a", and the edges that it has taken.
func picture(t *testing.T, store checkpoint.Store) []string {
	t.Helper()
	g := read(t, store, report.Window{}).Graph
	var nodes, edges []string
	for _, n := range g.Nodes {
		nodes = append(nodes, n.Name+" "+string(n.Status))
	}
	for _, e := range g.Edges {
		if arrow := map[bool]string{true: "=>", false: ">"}[e.Branch]; e.Taken && e.From != report.Begin {
			edges = append(edges, e.From+arrow+e.To)
		}
	}
	return []string{strings.Join(nodes, ", "), strings.Join(edges, " ")}
}

func TestBranchesUntilTheyMerge(t *testing.T) {
	store := memory.New()
	g := deal.NewBrokerGraph(&deal.Broker{Secret: sample.Secret}, store)
	res := sample.Run(t, g, "a", twoParts, runtime.Yielded)
	same(t, branches(t, store),
		"Branch Draft is waiting at 1.5: past Draft; Sign waiting",
		`add /Quotes/- {"Part":"rope","Price":40,"Token":"[secret]"}`, `add /Quotes/- {"Part":"mast","Price":40,"Token":"[secret]"}`, "replace /Total 80 0",
		"Branch Credit is done at 2: past Rate; has reached Close",
		`replace /Rating "AA" ""`, `replace /Report "[secret]"`)
	same(t, picture(t, store),
		"Open done, Draft done, Price done, Sign waiting, Credit done, Rate done, Close joining, Decline idle",
		"Open=>Draft Open=>Credit Draft>Sign Credit>Rate Rate>Close Draft>Price")

	// An edit goes into every copy, so it is nobody's change.
	ok(t, g.Update(t.Context(), "a", func(d *deal.Deal) error { d.Total = 70; return nil }))
	if got := strings.Join(branches(t, store), "\n"); strings.Contains(got, "Total") || !strings.Contains(got, "Rating") {
		t.Errorf("after an update, the branches are\n%s", got)
	}
	_, err := g.ResumeWithInput(t.Context(), "a", res.Questions[0].ID, deal.Signature{})
	ok(t, err)
	same(t, branches(t, store))
	var stages []string
	for _, s := range read(t, store, everything).Stages {
		stages = append(stages, fmt.Sprint(s.Title(), " ", s.Usage.Cost, " ", s.Branches))
	}
	same(t, stages, "Started 0 []", "Open 0 []", "State updated 3.5 [{Draft  [Draft]} {Credit  [Credit Rate]}]",
		"Branches Draft, Credit 0 [{Draft  [Sign]} {Credit  []}]", "Close 0 []")
}

func TestACatchLeavesTheBranches(t *testing.T) {
	store := memory.New()
	g := deal.NewBrokerGraph(&deal.Broker{Work: func(_ context.Context, node deal.BrokerNode) error {
		if node == deal.BrokerNodeRate {
			return errors.New("no record")
		}
		return nil
	}}, store)
	sample.Run(t, g, "a", twoParts, runtime.Interrupted, runtime.WithInterruptBefore(deal.BrokerNodeRate))
	same(t, picture(t, store)[:1], "Open done, Draft done, Price done, Sign waiting, Credit done, Rate paused, Close idle, Decline idle")
	_, err := g.Resume(t.Context(), "a")
	ok(t, err)
	same(t, picture(t, store),
		"Open done, Draft done, Price done, Sign withdrawn, Credit done, Rate failed, Close idle, Decline done",
		"Open=>Draft Open=>Credit Draft>Sign Credit>Rate Rate>Decline Decline>END Draft>Price")
	events, _ := json.Marshal(read(t, store, everything).Stages[2].Events)
	for _, want := range []string{"The branch Credit paused", "Rate failed, and its catch left the branches Credit, Draft"} {
		if !strings.Contains(string(events), want) {
			t.Errorf("the events lack %q: %s", want, events)
		}
	}
}

func TestBranchesInsideABranch(t *testing.T) {
	store := memory.New()
	g := deal.NewAuditorGraph(&deal.Auditor{}, store)
	sample.Run(t, g, "a", twoParts, runtime.Interrupted)
	same(t, branches(t, store),
		"Branch Books is paused at 0: past Books", "replace /Total 100 0",
		"Branch Sales, within Books is done at 0: past Sales", "replace /Total 120 100",
		"Branch Costs, within Books is paused at 0: Costs paused",
		"Branch Stock is waiting at 1: Stock waiting")
	same(t, picture(t, store)[:1], "Begin done, Books done, Sales done, Costs paused, Stock waiting, Count waiting, Weigh done")
	if title := read(t, store, everything).Stages[2].Title(); title != "Branches Books, Stock" {
		t.Errorf("the stage is %q", title)
	}

	ok(t, g.Cancel(t.Context(), "a"))
	same(t, picture(t, store)[:1], "Begin done, Books done, Sales done, Costs cancelled, Stock cancelled, Count cancelled, Weigh done")
}
