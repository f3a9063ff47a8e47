// Package concierge is a chat that publishes its replies, and undoes a cancelled booking.
package concierge

//go:generate go tool takelngen

import (
	"context"
	"errors"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// A Chat is the state of a [Concierge].
type Chat struct {
	// Said has the guest's messages.
	Said []string
	// Held is the key of a booking that the guest has yet to confirm.
	Held  string
	Rooms int
}

// A Message is what the guest says.
//
//takeln:input
type Message string

// A Confirmation is the guest's answer.
//
//takeln:input
type Confirmation struct{ OK bool }

// Booked tells the guest's screen of a room.
//
//takeln:event
type Booked struct{ Rooms int }

// A Hotel takes bookings. Both methods act once for a key.
type Hotel interface {
	Book(ctx context.Context, key string) error
	Unbook(ctx context.Context, key string) error
}

// Rooms is a [Hotel] that says, by key, whether each booking stands.
type Rooms map[string]bool

// Book makes the booking even if ctx has ended, as a request that was already on its way would.
func (r Rooms) Book(ctx context.Context, key string) error {
	if _, seen := r[key]; !seen {
		r[key] = true
	}
	return ctx.Err()
}

// Unbook implements [Hotel].
func (r Rooms) Unbook(_ context.Context, key string) error {
	r[key] = false
	return nil
}

// A Concierge echoes what it is told, and books a room when it is told "book".
//
//takeln:graph state=Chat start=Reply oncancel=Undo name=concierge
type Concierge struct{ Hotel Hotel }

// Hear refuses an empty message.
//
//takeln:turn
func (*Concierge) Hear(c *Chat, m Message) error {
	if m == "" {
		return errors.New("the message is empty")
	}
	c.Said = append(c.Said, string(m))
	return nil
}

// Reply publishes its words one by one.
//
//takeln:node
func (*Concierge) Reply(ctx context.Context, c *Chat) (ConciergeNode, error) {
	last := c.Said[len(c.Said)-1]
	for word := range strings.SplitAfterSeq("Noted: "+last, " ") {
		runtime.Publish(ctx, runtime.Text(word))
	}
	if last == "book" {
		return ConciergeNodeBook, ctx.Err()
	}
	return ConciergeNodeEnd, ctx.Err()
}

// Book holds a room.
//
//takeln:node next=Confirm
func (w *Concierge) Book(ctx context.Context, c *Chat) error {
	c.Held = runtime.Info(ctx).ExecutionID()
	return w.Hotel.Book(ctx, c.Held)
}

// Confirm asks the guest.
//
//takeln:node next=END
func (w *Concierge) Confirm(ctx context.Context, c *Chat) error {
	runtime.Publish(ctx, runtime.Text("."))
	answer, err := runtime.Ask[Confirmation](ctx, "confirm", "Keep the room?")
	if err != nil {
		return err
	}
	key := c.Held
	c.Held = ""
	if !answer.OK {
		return w.Hotel.Unbook(ctx, key)
	}
	c.Rooms++
	runtime.Publish(ctx, Booked{Rooms: c.Rooms})
	return nil
}

// Undo gives up the room that is held, or that may be.
//
//takeln:node next=END
func (w *Concierge) Undo(ctx context.Context, c *Chat) error {
	key := c.Held
	for _, work := range runtime.Info(ctx).Unfinished() {
		if work.Node == string(ConciergeNodeBook) {
			key = work.ExecutionID
		}
	}
	if key == "" {
		return nil
	}
	c.Held = ""
	runtime.Publish(ctx, runtime.Text(" (undone)"))
	return w.Hotel.Unbook(ctx, key)
}
