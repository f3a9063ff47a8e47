package checkpoint

import (
	"context"
	"time"
)

// A Sharer is a [Store] that knows whose its threads are. It heeds [Query.Tenant], at a
// cost that does not grow with other tenants' threads. Only a Sharer is given a [Share.Tenant].
type Sharer interface {
	Store

	// DueInTurn is [Store.Due] for a caller that takes all the threads that it is given. It
	// returns as many as the round has room for, in the order below, and the Cursor of the next round.
	//
	// Threads that were summoned come first: see [Summons]. If they alone
	// would fill the room, other threads get every second place, counted over rounds.
	//
	// The others go by [Share.Rank]. Within a rank, tenants take turns of one thread, in a
	// fixed order of the store's choosing, going on from the cursor. A tenant's own threads
	// go as in Due, whatever their graphs.
	//
	// Its cost grows neither with the due threads nor with the tenants, but for work that it
	// does once for each thread that has become due. It may end the leases of dead holders.
	DueInTurn(ctx context.Context, r Round) (agenda Agenda, cursor string, err error)
}

// A Round asks a [Sharer] for the threads whose turn it is.
type Round struct {
	Graphs []string
	Now    time.Time
	// Limit is the room that the caller has.
	Limit int
	// Except names threads to treat as if they were not due.
	Except []string
	// Cursor is what the round before returned, or empty.
	Cursor string
}
