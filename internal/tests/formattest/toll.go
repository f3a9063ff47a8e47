package formattest

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

// A Toll has one node behind a gate.
//
//takeln:graph state=Deal start=Pass name=toll
type Toll struct {
	Booth runtime.Gate
	// Passing is called with the permit held.
	Passing func()
}

// Pass leaves a note.
//
//takeln:node gate=Booth next=END
func (t *Toll) Pass(_ context.Context, d *Deal) error {
	t.Passing()
	d.Notes = append(d.Notes, "passed")
	return nil
}
