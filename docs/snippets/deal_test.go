package snippets

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

func TestDeal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store, patience := t.Context(), memory.New(), time.Minute
		var prompts, polls int
		reminders := map[string]int{}
		broker := &Broker{
			Model:   func(context.Context, string) (string, error) { prompts++; return "§", nil },
			Bureau:  func(context.Context, string) (int, bool, error) { polls++; return 700, polls == 5, nil },
			Mail:    func(_ context.Context, key, _ string) error { reminders[key]++; return nil },
			Refunds: NewDeskGraph(desk, store),
		}
		g := NewBrokerGraph(broker, store, runtime.WithNode(BrokerNodeWrite, runtime.NodeConfig{Timeout: patience}))
		serve := func(d time.Duration) {
			ctx, stop := context.WithTimeout(ctx, d)
			defer stop()
			check(t, g.Serve(ctx))
		}
		res, err := g.Run(ctx, "t", Deal{Clauses: []string{"price", "term"}})
		check(t, err)
		serve(60 * time.Hour)
		_, err = g.ResumeWithInput(ctx, "t", res.Questions[0].ID, Decision{OK: true})
		check(t, err)
		serve(73 * time.Hour)

		res, err = g.Get(ctx, "t")
		check(t, err)
		rebates, err := broker.Refunds.List(ctx, checkpoint.Query{})
		check(t, err)
		got := fmt.Sprint(res.Status, " ", res.State.Contract, res.State.Score, res.State.Signed, prompts, polls, len(reminders), len(rebates.Heads))
		if got != "complete §§700late2 5 2 1" {
			t.Error(got)
		}
	})
}
