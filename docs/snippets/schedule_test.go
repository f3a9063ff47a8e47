package snippets

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/schedule"
)

func runNightly(ctx context.Context, store checkpoint.Store, g *runtime.Graph[Report]) error {
	nightly := schedule.Cron[Report]{
		Name: "nightly", Spec: "30 2 * * *", Zone: "Europe/Paris",
		Initial: func(at time.Time) Report {
			return Report{Queries: []string{"news of " + at.Format(time.DateOnly)}}
		},
	}
	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error { return schedule.Run(ctx, store, g, nightly, runtime.WithBudget(5)) })
	loops.Go(func() error { return g.Serve(ctx) })
	return loops.Wait()
}

func TestNightly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		g := NewResearcherGraph(&Researcher{
			Search:  func(_ context.Context, query string) (string, error) { return "about " + query, nil },
			Refunds: NewDeskGraph(desk, checkpoint.Discard),
		}, store)
		ctx, stop := context.WithTimeout(t.Context(), 2*time.Hour)
		defer stop()
		check(t, runNightly(ctx, store, g))

		res, err := g.Get(t.Context(), "nightly/2000-01-01T01:30:00Z")
		check(t, err)
		if len(res.State.Pages) != 1 || res.State.Pages[0] != "about news of 2000-01-01" {
			t.Errorf("the night's pages are %q", res.State.Pages)
		}
	})
}
