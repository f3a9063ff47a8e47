package deal

import (
	"testing"
	"time"

	"github.com/takeln/takeln/runtime/graphtest"
)

func TestDraftPricesEachPart(t *testing.T) {
	broker, d := new(Broker), Deal{Parts: []string{"rope", "mast"}}
	ctx := graphtest.NewContext(t)
	if err := broker.Draft(ctx, &d, BrokerRunner{broker}); err != nil || d.Total != 80 {
		t.Errorf("got %+v, %v", d, err)
	}
	if steps := ctx.Steps(); len(steps) != 2 || steps[1].Key != "mast" {
		t.Errorf("the steps were %+v", steps)
	}
}

func TestSignGivesUp(t *testing.T) {
	d := Deal{Patience: 72 * time.Hour}
	ctx := graphtest.NewContext(t, graphtest.Wake("late")) // and not an answer, or a signal
	if err := new(Broker).Sign(ctx, &d); err != nil || d.Ending != "late" {
		t.Errorf("got %q, %v", d.Ending, err)
	}
}
