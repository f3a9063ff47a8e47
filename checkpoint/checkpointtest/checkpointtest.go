// Package checkpointtest checks that a [checkpoint.Store] keeps its contract.
//
// Every store in takeln passes this suite, and one written elsewhere can run it too:
//
//	func TestStore(t *testing.T) {
//		checkpointtest.Run(t, func(t *testing.T) checkpointtest.Subject {
//			return checkpointtest.Subject{Store: openEmpty(t)}
//		})
//	}
package checkpointtest

import (
	"slices"
	"testing"

	"github.com/takeln/takeln/checkpoint"
)

// A Subject is an empty store to test.
type Subject struct {
	Store checkpoint.Store
	// Peer is the same store as another process would open it. If it is nil, Store stands in.
	Peer checkpoint.Store
	// Stall makes Store's holders look dead to Peer, at least for a moment,
	// while Store goes on working. It is nil if holders cannot die, and
	// leases are then released where they would have been taken over.
	Stall func()

	_ struct{}
}

type rule struct {
	name  string
	check func(*trial)
}

// Run checks each rule in a subtest named after it, on a subject of its own.
// The function that opens a subject also arranges to close it.
func Run(t *testing.T, open func(t *testing.T) Subject) {
	for _, r := range slices.Concat(logRules, leaseRules, takeoverRules, inboxRules, listRules, dueRules) {
		t.Run(r.name, func(t *testing.T) {
			s := open(t)
			if s.Peer == nil {
				s.Peer = s.Store
			}
			r.check(&trial{T: t, Subject: s, ctx: t.Context()})
		})
	}
}
