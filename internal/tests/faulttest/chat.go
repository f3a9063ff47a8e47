package faulttest

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/takeln/takeln/runtime"
)

// hear begins a round for each message, so that a round's number is its turn's.
func (j *Job) hear(m Note) {
	j.Name = m.To
	j.Round++
	j.Heard = append(j.Heard, m.Text)
}

// dawdle returns work that a cancel cuts short.
func dawdle(ctx context.Context, longest time.Duration) func() error {
	return func() error {
		select {
		case <-time.After(rand.N(longest)):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Chat takes a turn for each message, and undoes one that is cancelled.
//
//takeln:graph state=Job start=Greet oncancel=Apologise
type Chat struct {
	Record  Recorder
	Booking *runtime.Graph[Job]
}

// Hear notes a message.
//
//takeln:turn
func (*Chat) Hear(j *Job, m Note) error {
	j.hear(m)
	j.Loud = true
	return nil
}

// Greet starts a turn.
//
//takeln:node next=Speak,Book
func (c *Chat) Greet(ctx context.Context, j *Job) error { return c.Record.take(ctx, j, nil) }

// Speak runs beside the subgraph.
//
//takeln:node
func (c *Chat) Speak(ctx context.Context, j *Job) error {
	return c.Record.take(ctx, j, dawdle(ctx, 60*time.Millisecond))
}

// Book calls a subgraph that has an undo of its own.
//
//takeln:node
func (c *Chat) Book(ctx context.Context, j *Job) error {
	return c.Record.take(ctx, j, func() error {
		booking, err := runtime.Call(ctx, "booking", c.Booking, Job{Round: j.Round, Loud: j.Loud})
		j.Trail = append(j.Trail, booking.Trail...)
		return err
	})
}

// Part ends a turn.
//
//takeln:node after=Speak,Book next=END
func (c *Chat) Part(ctx context.Context, j *Job) error {
	return c.Record.take(ctx, j, dawdle(ctx, 10*time.Millisecond))
}

// Apologise is the first task of the undo.
//
//takeln:node next=Tidy
func (c *Chat) Apologise(ctx context.Context, j *Job) error { return c.Record.take(ctx, j, nil) }

// Tidy is the second.
//
//takeln:node next=END
func (c *Chat) Tidy(ctx context.Context, j *Job) error { return c.Record.take(ctx, j, nil) }

// Booking is the subgraph of [Chat].
//
//takeln:graph state=Job start=Reserve oncancel=Release
type Booking struct{ Record Recorder }

// Reserve is the first task.
//
//takeln:node next=Pay
func (b *Booking) Reserve(ctx context.Context, j *Job) error { return b.Record.take(ctx, j, nil) }

// Pay is the second.
//
//takeln:node next=END
func (b *Booking) Pay(ctx context.Context, j *Job) error {
	return b.Record.take(ctx, j, dawdle(ctx, 40*time.Millisecond))
}

// Release is the undo.
//
//takeln:node next=END
func (b *Booking) Release(ctx context.Context, j *Job) error { return b.Record.take(ctx, j, nil) }

// spoiled ends the text of a message whose turn is to fail.
const spoiled = " spoiled"

var errSpoiled = errors.New("the message is spoiled")

// Desk does little but take messages. It has no undo, so a turn that fails makes way for the next.
//
//takeln:graph state=Job start=File
type Desk struct{}

// Hear notes a message.
//
//takeln:turn
func (*Desk) Hear(j *Job, m Note) error {
	j.hear(m)
	return nil
}

// File is the whole of a turn.
//
//takeln:node next=END
func (*Desk) File(ctx context.Context, j *Job) error {
	if strings.HasSuffix(j.Heard[len(j.Heard)-1], spoiled) {
		return errSpoiled
	}
	return dawdle(ctx, 3*time.Millisecond)()
}
