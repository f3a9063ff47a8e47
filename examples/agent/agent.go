package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/openai/openai-go/v3"

	"github.com/takeln/takeln/runtime"
)

//go:generate go tool takelngen

// A Message is the SDK's own type, which is saved through its JSON methods.
type Message = openai.ChatCompletionMessageParamUnion

// A Chat is the graph's state. One thread holds all the turns of a conversation.
type Chat struct {
	Messages []Message
	// Calls are the tool calls in the model's last message.
	Calls []Call
}

// A Call is the model's request to run a tool. Arguments is JSON, or should be.
type Call struct{ ID, Tool, Arguments string }

// Say begins a turn with the user's text.
func (c *Chat) Say(text string) {
	// The API wants a result for every call, and a cancelled turn may have left some without.
	if n := len(c.Messages); n > 0 && c.Messages[n-1].OfAssistant != nil {
		for _, call := range c.Calls {
			c.Messages = append(c.Messages, openai.ToolMessage("The user cancelled the turn. This call may or may not have run.", call.ID))
		}
	}
	c.Messages, c.Calls = append(c.Messages, openai.UserMessage(text)), nil
}

// An Agent lets a model use tools until it has an answer.
//
//takeln:graph state=Chat start=Think
type Agent struct {
	Model *Model
	// Files is all that the tools can reach.
	Files *os.Root
}

// Think gets the model's next message.
//
//takeln:node attempts=5 timeout=5m
func (a *Agent) Think(ctx context.Context, c *Chat) (AgentNode, error) {
	reply, err := a.Model.Reply(ctx, c.Messages)
	if err != nil {
		return AgentNodeEnd, err
	}
	c.Messages, c.Calls = append(c.Messages, reply.ToParam()), nil
	for _, call := range reply.ToolCalls {
		c.Calls = append(c.Calls, Call{ID: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments})
	}
	if len(c.Calls) == 0 {
		return AgentNodeEnd, nil
	}
	return AgentNodeAct, nil
}

// A Permission answers whether the model may do what it has asked to.
//
//takeln:input
type Permission struct {
	Allow bool `json:"allow"`
}

// Act runs the calls in parallel. Each is saved as it finishes, so one that
// waits for permission neither holds up the others nor makes them run again.
//
//takeln:node each=Calls append=Messages limit=8 timeout=30s next=Think
func (a *Agent) Act(ctx context.Context, _ *Chat, call Call) (Message, error) {
	result, err := runTool(ctx, a.Files, call)
	if errors.Is(err, runtime.ErrWaiting) {
		return Message{}, err
	}
	if err != nil { // for the model to read, and perhaps to put right
		result = fmt.Sprint("Error: ", err)
	}
	return openai.ToolMessage(result, call.ID), nil
}
