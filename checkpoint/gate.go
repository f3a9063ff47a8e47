package checkpoint

import (
	"context"
	"time"
)

// A Gatekeeper is a [Queuer] that keeps gates, so that processes can share a limit. It knows none of a
// gate's rules: like a thread, a gate is bytes to it, with a line of tickets that it keeps in order.
//
// Only a Gatekeeper is given [Summary.Gates], and its leases are [Numbered]. A gate's name is like a thread's id.
type Gatekeeper interface {
	Queuer

	// Gate returns a gate. One that was never saved has Version 0.
	Gate(ctx context.Context, name string) (Gate, error)

	// Gates returns the gates in order of name: all that have been saved, or only those that have tickets.
	Gates(ctx context.Context, onlyLined bool) ([]Gate, error)

	// Line returns at most limit of a gate's tickets in order of Place, byte by byte, beginning
	// at from. Its cost does not grow with the rest of the line.
	Line(ctx context.Context, gate, from string, limit int) ([]Ticket, error)

	// SaveGate gives a gate new Data, and adds one to its Version. Each ticket replaces its thread's, and
	// one with no Place only removes that. It does all this or nothing, and returns [ErrStale]
	// if the gate's Version is not g's. No two of the tickets are for one thread.
	SaveGate(ctx context.Context, g Gate, tickets []Ticket) error

	// Holders returns, for each thread, the Number of its living holder's lease, or zero if it has none or is gone.
	Holders(ctx context.Context, threads []string) ([]int64, error)
}

// Summons is the Data of a [Message] which says that a gate has set a permit aside for its thread.
// A thread that was left at gates is summoned, and due before all others, while that is its only message.
const Summons = "\x01"

// A Numbered is a [Lease] of a [Gatekeeper].
type Numbered interface {
	Lease
	// Number is positive, and differs from that of the thread's other leases. It may be called at any time.
	Number() int64
}

// A Gate is what a [Gatekeeper] has of a gate, apart from its line.
type Gate struct {
	Name    string
	Version int64
	Data    []byte

	// The store sets the rest as it reads. Lined says that the gate has tickets, and
	// Now is the time by a clock that is the same for all who share the store.
	Lined bool
	Now   time.Time
}

// A Ticket is a thread's place in a gate's line. It stays there even if the thread is deleted.
type Ticket struct {
	Thread string
	// Place is printable text of up to 600 bytes, and no other ticket at the gate has the same.
	Place string
	Data  []byte
}
