// Package sdktest checks that the message types of LLM SDKs work as state.
// It is a module of its own, so that programs that use takeln do not depend on them.
package sdktest

import (
	"context"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/cloudwego/eino/schema"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/takeln/takeln/runtime"
)

//go:generate go tool takelngen

// Chat holds one conversation in the types of each SDK.
type Chat struct {
	OpenAI    []openai.ChatCompletionMessageParamUnion //takeln:merge append
	Responses []responses.ResponseInputItemUnionParam  //takeln:merge append
	Beta      []anthropic.BetaMessageParam             //takeln:merge append
	Gemini    []*genai.Content                         //takeln:merge append
	// Tagged is Gemini by way of encoding/json.
	Tagged    []*genai.Content         `takeln:"json"` //takeln:merge append
	Anthropic []anthropic.MessageParam //takeln:merge append
	Eino      []*schema.Message        `takeln:"json"` //takeln:merge append

	// Pending is often zero, a value that its SDK writes but refuses to read.
	Pending openai.ChatCompletionMessageParamUnion
	// Seed is left out of a request if it is zero, though it is written as null by itself.
	Seed param.Opt[int64]
}

// Proposal is a question's data, and an answer.
//
//takeln:input
type Proposal struct{ Message anthropic.MessageParam }

// Talk edits a Chat in one step, and then in two parallel ones.
//
//takeln:graph state=Chat start=Open
type Talk struct {
	// Edit does the work of the named node.
	Edit func(node string, s *Chat) error
}

// Open runs first.
//
//takeln:node next=Left,Right
func (t *Talk) Open(_ context.Context, s *Chat) error { return t.Edit("Open", s) }

// Left runs beside Right.
//
//takeln:node next=END
func (t *Talk) Left(_ context.Context, s *Chat) error { return t.Edit("Left", s) }

// Right runs beside Left.
//
//takeln:node next=END
func (t *Talk) Right(_ context.Context, s *Chat) error { return t.Edit("Right", s) }

// Review asks about a proposal, and keeps the answer.
//
//takeln:graph state=Chat start=ask
type Review struct{ Proposal Proposal }

//takeln:node next=END
func (r *Review) ask(ctx context.Context, s *Chat) error {
	answer, err := runtime.Ask[Proposal](ctx, "send", "Send this?", runtime.Data(r.Proposal))
	s.Anthropic = append(s.Anthropic, answer.Message)
	return err
}

// Loop edits a Chat step after step.
//
//takeln:graph state=Chat start=step
type Loop struct {
	// Step does the work, and reports whether there is more.
	Step func(s *Chat) (more bool, err error)
}

//takeln:node
func (l *Loop) step(_ context.Context, s *Chat) (LoopNode, error) {
	more, err := l.Step(s)
	if more {
		return LoopNodeStep, err
	}
	return LoopNodeEnd, err
}

// Relay passes each SDK's response through a step, and then waits.
//
//takeln:graph state=Chat start=relay
type Relay struct {
	Replies Replies
	// See is given what the steps return.
	See func(Replies)
}

// Replies are responses, by pointer, by value and in a slice.
type Replies struct {
	OpenAI    *openai.ChatCompletion
	Responses *responses.Response
	Anthropic anthropic.Message
	Blocks    []anthropic.ContentBlockUnion
}

//takeln:node next=END
func (r *Relay) relay(ctx context.Context, s *Chat, run RelayRunner) error {
	replies, err := run.Fetch(ctx, "all", s.Anthropic)
	if err == nil {
		replies.OpenAI, err = run.Complete(ctx, "one", openai.ChatCompletionNewParams{Messages: s.OpenAI})
	}
	if err != nil {
		return err
	}
	r.See(replies)
	_, err = runtime.Ask[Proposal](ctx, "send", "Send this?")
	return err
}

// Fetch returns responses in a struct.
//
//takeln:step
func (r *Relay) Fetch(context.Context, []anthropic.MessageParam) (Replies, error) {
	return r.Replies, nil
}

// Complete returns a response itself.
//
//takeln:step
func (r *Relay) Complete(context.Context, openai.ChatCompletionNewParams) (*openai.ChatCompletion, error) {
	return r.Replies.OpenAI, nil
}
