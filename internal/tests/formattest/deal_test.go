//go:build cgo

package formattest

import (
	"fmt"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime"
)

const dealThread = "deal"

// stageDeal leaves a thread in its second pair of branches, with steps saved and a race open. It is pruned to a snapshot under another id.
func stageDeal(t *testing.T, store checkpoint.Store) {
	ctx, g := t.Context(), NewBrokerGraph(&Broker{Paid: func(string) {}}, store)
	for _, id := range []string{dealThread + "-pruned", dealThread} {
		res, err := g.Run(ctx, id, Deal{}, runtime.WithNode(BrokerNodeWrite, runtime.NodeConfig{Timeout: time.Hour, Budget: 1}))
		ok(t, err)
		_, err = g.ResumeWithInput(ctx, id, res.Questions[1].ID, Approval{})
		ok(t, err)
		ok(t, g.Update(ctx, id, func(*Deal) error { return nil }))
		_, err = g.Resume(ctx, id)
		ok(t, err)
		if id != dealThread {
			_, err = g.Prune(ctx, runtime.Retention{KeepLast: 1})
			ok(t, err)
		}
	}
}

func TestSavedBranchesStepsAndRacesGoOn(t *testing.T) {
	for format := 2; format <= journal.Format; format++ {
		eachFixture(t, folderOf(format), func(t *testing.T, store checkpoint.Store) {
			ctx, g := t.Context(), NewBrokerGraph(&Broker{Paid: func(clause string) { t.Errorf("%q is paid for again", clause) }}, store)
			for _, id := range []string{dealThread, dealThread + "-pruned"} {
				ok(t, g.Signal(ctx, id, "deposit", Payment{Cents: 1}))
				res, err := g.Get(ctx, id)
				if ok(t, err); len(res.Questions) != 1 {
					t.Fatalf("%s has the questions %+v", id, res.Questions)
				}
				res, err = g.ResumeWithInput(ctx, id, res.Questions[0].ID, Approval{By: savedApprover})
				ok(t, err)
				if got := fmt.Sprint(res.Status, res.State.Notes); got != "complete[checked on price deposit checked]" {
					t.Errorf("%s ended %s", id, got)
				}
			}
		})
	}
}
