package snippets

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

// Trip is the state of [Agency].
type Trip struct {
	// Booking is the idempotency key of the booking, once that has been made.
	Booking string
}

// Agency books a trip, and takes the booking back if the turn is cancelled.
//
//takeln:graph state=Trip start=Book oncancel=Release
type Agency struct {
	// Reserve and Void act once for each key, and Void does nothing for a key that Reserve has not had.
	Reserve, Void func(ctx context.Context, key string) error
}

// Book makes the booking.
//
//takeln:node next=Confirm
func (a *Agency) Book(ctx context.Context, s *Trip) error {
	s.Booking = runtime.Info(ctx).ExecutionID()
	return a.Reserve(ctx, s.Booking)
}

// Confirm waits for the traveller.
//
//takeln:node next=END
func (a *Agency) Confirm(ctx context.Context, _ *Trip) error {
	_, err := runtime.Ask[Decision](ctx, "confirm", "Keep this booking?")
	return err
}

// Release takes back a booking that was made, or may have been.
//
//takeln:node next=END retry=all
func (a *Agency) Release(ctx context.Context, s *Trip) error {
	for _, work := range runtime.Info(ctx).Unfinished() {
		if work.Node == string(AgencyNodeBook) {
			s.Booking = work.ExecutionID
		}
	}
	if s.Booking == "" {
		return nil
	}
	return a.Void(ctx, s.Booking)
}
