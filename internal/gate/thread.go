package gate

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/takeln/takeln/checkpoint"
)

// A gate's messages are no frames, so that they can be sent without the thread's keys. They only have the thread look at its gates.
// A reminder is a summons with no permit behind it, which leaves the thread to take its tenant's turn for a place.
const reminder = "\x02"

// IsSummons reports whether a message says that a gate has an offer for its thread, even an empty one.
func IsSummons(m checkpoint.Message) bool {
	return string(m.Data) == checkpoint.Summons || string(m.Data) == reminder
}

// summon makes a thread look at its gates, unless it has no use for its ticket at this one.
func summon(ctx context.Context, store checkpoint.Store, gate string, o offer) (waits bool, err error) {
	id, message := o.Thread, checkpoint.Summons
	if o.Permits == 0 {
		message = reminder
	}
	isSent := func(m checkpoint.Message) bool { return string(m.Data) == message || string(m.Data) == reminder }
	for {
		t, err := store.Load(ctx, id, 0)
		switch head := &t.Head; {
		case errors.Is(err, checkpoint.ErrNotFound), errors.Is(err, checkpoint.ErrThreadID):
			return false, nil
		case err != nil:
			return false, err
		case head.Held:
		case !slices.Contains(head.Gates, gate): // if it still waits it is due, and will get a new ticket when it runs
			return false, nil
		case slices.ContainsFunc(t.Inbox, isSent): // another message may leave it parked
			return true, nil
		}
		err = store.Post(ctx, id, t.Head.Stamp, "gate "+rand.Text(), []byte(message))
		if !errors.Is(err, checkpoint.ErrStale) {
			return true, err
		}
	}
}

// fence ends the lease of a holder that seems dead, and reports whether it has. Otherwise
// one that had only stalled would come back to life with permits that others had been given.
func fence(ctx context.Context, store checkpoint.Store, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond) // the line waits meanwhile
	defer cancel()
	lease, err := store.Acquire(ctx, id, bystander{})
	if err == nil {
		lease.Release(ctx)
	}
	return err == nil || errors.Is(err, checkpoint.ErrNotFound)
}

type bystander struct{}

func (bystander) Mail() {}
func (bystander) Lost() {}

// Withdraw takes a thread's ticket out of a gate's line. The caller holds the thread, under the lease with that
// number. Nothing is lost if it fails: the ticket then goes when its turn comes.
func Withdraw(ctx context.Context, store checkpoint.Gatekeeper, gate, thread string, lease int64) error {
	for {
		g, err := store.Gate(ctx, gate)
		if err != nil || !g.Lined {
			return err
		}
		b, err := readBook(&g)
		if err != nil {
			return err
		}
		if proven, err := prove(ctx, store, []*claim{{hold: hold{Thread: thread, Lease: lease}, ticketed: true}}); err != nil || !proven {
			return err
		}
		b.takeOffer(thread)
		g.Data = b.encode()
		if err := store.SaveGate(ctx, g, []checkpoint.Ticket{{Thread: thread}}); !errors.Is(err, checkpoint.ErrStale) {
			return err
		}
	}
}
