package graphs

import (
	"context"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/cloudwego/eino/schema"
	"github.com/openai/openai-go/v3"
)

// A Dialect makes the messages of a chat turn in one SDK's type.
type Dialect[M any] struct {
	User, Reply func(text string) M
	// Calling asks for the tools, and Result answers one call.
	Calling func(calls []string) M
	Result  func(call, text string) M
}

// An Assistant is a model that calls three tools and then replies. Text is what it and the tools say.
type Assistant[M any] struct {
	Dialect[M]
	Text string
}

// ToolCalls are the ids of a turn's calls.
var ToolCalls = []string{"call_1", "call_2", "call_3"}

// think adds the next reply, and reports whether that calls tools.
func (a *Assistant[M]) think(messages *[]M, calls *[]string) bool {
	if *calls != nil {
		*messages, *calls = append(*messages, a.Reply(a.Text)), nil
		return false
	}
	*messages, *calls = append(*messages, a.Calling(ToolCalls)), ToolCalls
	return true
}

// OpenAIChat is a conversation in OpenAI's types.
type OpenAIChat struct {
	Messages []openai.ChatCompletionMessageParamUnion
	Calls    []string
}

// OpenAIAgent takes one turn of it.
//
//takeln:graph state=OpenAIChat start=model
type OpenAIAgent struct {
	Assistant[openai.ChatCompletionMessageParamUnion]
}

//takeln:node
func (a *OpenAIAgent) model(_ context.Context, s *OpenAIChat) (OpenAIAgentNode, error) {
	if a.think(&s.Messages, &s.Calls) {
		return OpenAIAgentNodeTool, nil
	}
	return OpenAIAgentNodeEnd, nil
}

//takeln:node each=Calls append=Messages next=model
func (a *OpenAIAgent) tool(_ context.Context, _ *OpenAIChat, call string) (openai.ChatCompletionMessageParamUnion, error) {
	return a.Result(call, a.Text), nil
}

// AnthropicChat is a conversation in Anthropic's types.
type AnthropicChat struct {
	Messages []anthropic.MessageParam
	Calls    []string
}

// AnthropicAgent takes one turn of it.
//
//takeln:graph state=AnthropicChat start=model
type AnthropicAgent struct {
	Assistant[anthropic.MessageParam]
}

//takeln:node
func (a *AnthropicAgent) model(_ context.Context, s *AnthropicChat) (AnthropicAgentNode, error) {
	if a.think(&s.Messages, &s.Calls) {
		return AnthropicAgentNodeTool, nil
	}
	return AnthropicAgentNodeEnd, nil
}

//takeln:node each=Calls append=Messages next=model
func (a *AnthropicAgent) tool(_ context.Context, _ *AnthropicChat, call string) (anthropic.MessageParam, error) {
	return a.Result(call, a.Text), nil
}

// EinoChat is a conversation in Eino's types.
type EinoChat struct {
	Messages []*schema.Message `takeln:"json"`
	Calls    []string
}

// EinoAgent takes one turn of it.
//
//takeln:graph state=EinoChat start=model
type EinoAgent struct {
	Assistant[*schema.Message]
}

//takeln:node
func (a *EinoAgent) model(_ context.Context, s *EinoChat) (EinoAgentNode, error) {
	if a.think(&s.Messages, &s.Calls) {
		return EinoAgentNodeTool, nil
	}
	return EinoAgentNodeEnd, nil
}

//takeln:node each=Calls append=Messages next=model
func (a *EinoAgent) tool(_ context.Context, _ *EinoChat, call string) (*schema.Message, error) {
	return a.Result(call, a.Text), nil
}
