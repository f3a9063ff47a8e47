package refunds

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

// A Chat is the state of a [Helpdesk].
type Chat struct{ Orders []string }

// An Enquiry is a customer's message.
//
//takeln:input
type Enquiry struct{ Order string }

// A Helpdesk replies to each enquiry.
//
//takeln:graph state=Chat start=Reply
type Helpdesk struct{}

// Hear begins a turn.
//
//takeln:turn
func (*Helpdesk) Hear(c *Chat, e Enquiry) error {
	c.Orders = append(c.Orders, e.Order)
	return nil
}

// Reply stands in for a model that streams its tokens.
//
//takeln:node next=END
func (*Helpdesk) Reply(ctx context.Context, c *Chat) error {
	runtime.Publish(ctx, runtime.Text(c.Orders[len(c.Orders)-1]))
	runtime.Publish(ctx, runtime.Text(" is refunded."))
	return nil
}
