// Package keeper is the graph whose threads hold the ledgers of schedules.
package keeper

import (
	"context"

	"github.com/takeln/takeln/internal/ledger"
)

//go:generate go tool takelngen

// Keeper never runs its node. Its threads pause before it, where no prune deletes them, and change only by Update.
//
//takeln:graph state=ledger.Ledger start=Keep name=takeln.Schedule
type Keeper struct{}

// Keep is there to pause before.
//
//takeln:node pause=before next=END
func (*Keeper) Keep(context.Context, *ledger.Ledger) error { return nil }
