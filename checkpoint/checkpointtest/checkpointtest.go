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
//
// The rules of [checkpoint.Queuer], [checkpoint.Streamer], [checkpoint.Gatekeeper], [checkpoint.Sharer] and
// [checkpoint.Peeker] are under subtests of those names, and are skipped for a store that lacks the interface.
func Run(t *testing.T, open func(t *testing.T) Subject) {
	run(t, open, slices.Concat(logRules, leaseRules, takeoverRules, inboxRules, listRules, dueRules))
	t.Run("Queuer", func(t *testing.T) { run(t, only[checkpoint.Queuer](open), queuerRules) })
	t.Run("Streamer", func(t *testing.T) { run(t, only[checkpoint.Streamer](open), slices.Concat(streamerRules, followRules)) })
	t.Run("Gatekeeper", func(t *testing.T) { run(t, only[checkpoint.Gatekeeper](open), gatekeeperRules) })
	t.Run("Sharer", func(t *testing.T) { run(t, only[checkpoint.Sharer](open), sharerRules) })
	t.Run("Peeker", func(t *testing.T) { run(t, open, peekerRules) })
}

// only returns an open that skips the test unless the store has the interface I.
func only[I checkpoint.Store](open func(t *testing.T) Subject) func(t *testing.T) Subject {
	return func(t *testing.T) Subject {
		s := open(t)
		if _, ok := s.Store.(I); !ok {
			t.Skip("the store lacks this interface")
		}
		return s
	}
}

func run(t *testing.T, open func(t *testing.T) Subject, rules []rule) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			s := open(t)
			if s.Peer == nil {
				s.Peer = s.Store
			}
			r.check(&trial{T: t, Subject: s, ctx: t.Context()})
		})
	}
}
