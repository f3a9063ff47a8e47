package formattest

import (
	"context"
	"errors"

	"github.com/takeln/takeln/runtime"
)

// A Chat is the state of a conversation.
type Chat struct{ Lines []string }

// A Line is a message.
//
//takeln:input
type Line struct{ Text string }

// A Counter holds a table for each message.
//
//takeln:graph state=Chat start=Serve name=counter
type Counter struct {
	Tables *runtime.Graph[Chat]
	// Key is that of the call.
	Key string
}

// Hear refuses an empty message.
//
//takeln:turn
func (*Counter) Hear(c *Chat, l Line) error {
	if l.Text == "" {
		return errors.New("nothing was said")
	}
	c.Lines = append(c.Lines, l.Text)
	return nil
}

// Serve fails if it is told to.
//
//takeln:node next=END
func (k *Counter) Serve(ctx context.Context, c *Chat) error {
	last := c.Lines[len(c.Lines)-1]
	if last == "fail" {
		return errors.New("the kitchen is closed")
	}
	_, err := runtime.Call(ctx, k.Key, k.Tables, Chat{Lines: []string{last}})
	return err
}

// A Table is offered, confirmed, and freed if its turn is cancelled.
//
//takeln:graph state=Chat start=Offer oncancel=Free name=table
type Table struct{}

// Offer publishes the message.
//
//takeln:node next=Confirm
func (*Table) Offer(ctx context.Context, c *Chat) error {
	runtime.Publish(ctx, runtime.Text(c.Lines[0]))
	return nil
}

// Confirm asks.
//
//takeln:node next=END
func (*Table) Confirm(ctx context.Context, _ *Chat) error {
	_, err := runtime.Ask[Approval](ctx, "confirm", "Keep it?")
	return err
}

// Free asks, and then publishes what was cut short.
//
//takeln:node next=END
func (*Table) Free(ctx context.Context, _ *Chat) error {
	_, err := runtime.Ask[Approval](ctx, "free", "Is it clear?")
	runtime.Publish(ctx, runtime.Text(runtime.Info(ctx).Unfinished()[0].Node))
	return err
}
