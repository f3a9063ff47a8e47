// Package uses does the probe's work.
package uses

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime/coverage"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/docs/snippets"
	"github.com/takeln/takeln/internal/tests/graphs/faulty"
	"github.com/takeln/takeln/runtime"
)

// Record writes the counters of each use to a directory of that name under root.
func Record(root string) {
	record := func(name string, use func() error) {
		dir := filepath.Join(root, name)
		must(os.Mkdir(dir, 0o700))
		must(coverage.ClearCounters())
		must(use())
		must(coverage.WriteCountersDir(dir))
		must(coverage.WriteMetaDir(dir))
	}
	// Writing the counters takes reflection too, the same each time but the first.
	record("first", func() error { return nil })
	record("nothing", func() error { return nil })
	record("address", func() error {
		_, err := fmt.Fprintf(io.Discard, "%p", map[string]string{})
		return err
	})

	ctx, store := context.Background(), memory.New()
	record("merge", func() error {
		_, err := faulty.NewDiamondGraph(diamond, store).Run(ctx, "diamond", faulty.State{})
		return err
	})

	// Each use has a new graph, which has nothing in memory.
	var res runtime.Result[snippets.Report]
	record("run", func() (err error) {
		report := snippets.Report{Queries: []string{"tides", "moons"}, Tasks: []snippets.Task{{ID: "a"}, {ID: "b", After: []string{"a"}}}}
		res, err = researcher(store).Run(ctx, "t", report, runtime.WithInterruptBefore(snippets.ResearcherNodeRepay))
		return err
	})
	record("update", func() error {
		return researcher(store).Update(ctx, "t", func(s *snippets.Report) error { s.Summary = "Tides"; return nil })
	})
	record("ask", func() (err error) {
		res, err = researcher(store).Resume(ctx, "t")
		return err
	})
	record("get", func() (err error) {
		res, err = researcher(store).Get(ctx, "t")
		return err
	})
	record("answer", func() (err error) {
		res, err = researcher(store).ResumeWithInput(ctx, "t", res.Questions[0].ID, snippets.Decision{})
		return err
	})
}

// researcher has items, a plan, a child, and a subgraph that asks.
func researcher(store checkpoint.Store) *runtime.Graph[snippets.Report] {
	return snippets.NewResearcherGraph(&snippets.Researcher{
		Search:  func(_ context.Context, query string) (string, error) { return "about " + query, nil },
		Refunds: snippets.NewDeskGraph(&snippets.Desk{}, checkpoint.Discard),
	}, store)
}

var diamond = &faulty.Diamond{Steps: map[faulty.DiamondNode]func(context.Context, *faulty.State) error{
	faulty.DiamondNodeLeft:  setKey,
	faulty.DiamondNodeRight: setKey,
}}

func setKey(ctx context.Context, s *faulty.State) error {
	s.Values = map[string]string{runtime.Info(ctx).NodeName(): "set"}
	return nil
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
