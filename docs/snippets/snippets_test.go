package snippets

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

var desk = &Desk{Transfer: func(context.Context, string, int) error { return nil }}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestResearchAndRefund(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		g := NewResearcherGraph(&Researcher{
			Search:  func(_ context.Context, query string) (string, error) { return "about " + query, nil },
			Refunds: NewDeskGraph(desk, checkpoint.Discard),
		}, memory.New())
		res, err := g.Run(ctx, "t", Report{Queries: []string{"tides", "moons"}, Tasks: []Task{{"b", []string{"a"}}, {ID: "a"}}})
		check(t, err)

		res, err = g.ResumeWithInput(ctx, "t", res.Questions[0].ID, Decision{OK: true}, runtime.WithActor("on-call"))
		check(t, err)
		err = g.Signal(ctx, "t", "settled", Settlement{Reference: "R-1"}, runtime.WithRequestID("webhook-81"))
		check(t, err)

		ctx, stop := context.WithTimeout(ctx, 25*time.Hour)
		defer stop()
		check(t, g.Serve(ctx))
		res, err = g.Get(t.Context(), "t")
		check(t, err)
		if res.State.Summary != "about R-1" || !slices.Equal(res.State.Answers, []string{"b(a())", "a()"}) {
			t.Errorf("got %+v", res)
		}
	})
}

func TestWhatIf(t *testing.T) {
	ctx, g := t.Context(), NewDeskGraph(desk, memory.New())
	_, err := g.Run(ctx, "refund-7", Refund{Cents: 500})
	check(t, err)

	var first checkpoint.Meta
	for meta, err := range g.History(ctx, "refund-7") {
		check(t, err)
		first = meta
		break
	}
	err = errors.Join(
		g.Fork(ctx, "refund-7", first.ID, "what-if"),
		g.Update(ctx, "what-if", func(s *Refund) error { s.Cents = 250; return nil }),
	)
	check(t, err)
	res, err := g.Resume(ctx, "what-if")
	check(t, err)
	if res.State.Cents != 250 || res.Status != runtime.Yielded {
		t.Errorf("got %+v", res)
	}

	pruned, err := g.Prune(ctx, runtime.Retention{KeepLast: 100, OlderThan: 30 * 24 * time.Hour, DeleteFinished: true})
	check(t, err)
	if pruned != (runtime.Pruned{Threads: 2}) {
		t.Errorf("got %+v", pruned)
	}
}
