package snippets

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// Chat is the state of [Assistant].
type Chat struct{ Lines []string }

// Message is what a user types.
//
//takeln:input
type Message struct{ Text string }

// Thinking tells readers that a reply is on its way.
//
//takeln:event
type Thinking struct{ About string }

// Assistant replies to each message.
//
//takeln:graph state=Chat start=Reply
type Assistant struct {
	Model func(ctx context.Context, lines []string) iter.Seq2[string, error]
}

// Hear begins a turn.
//
//takeln:turn
func (a *Assistant) Hear(c *Chat, m Message) error {
	if m.Text == "" {
		return errors.New("the message is empty")
	}
	c.Lines = append(c.Lines, m.Text)
	return nil
}

// Reply streams the model's tokens.
//
//takeln:node next=END retry=all
func (a *Assistant) Reply(ctx context.Context, c *Chat) error {
	runtime.Publish(ctx, Thinking{About: c.Lines[len(c.Lines)-1]})
	var reply strings.Builder
	for token, err := range a.Model(ctx, c.Lines) {
		if err != nil {
			return err
		}
		runtime.Publish(ctx, runtime.Text(token))
		reply.WriteString(token)
	}
	c.Lines = append(c.Lines, reply.String())
	return nil
}
