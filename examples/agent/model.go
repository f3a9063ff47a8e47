package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/takeln/takeln/runtime"
)

const instructions = "You help the user with the files in one folder. Paths are relative to it."

// A Model is a chat model at any endpoint that speaks OpenAI's API.
type Model struct {
	Client openai.Client
	Name   string
}

// A Token is a piece of a reply, emitted as it arrives.
type Token string

// Reply streams the message that follows history, and charges its tokens to the thread.
func (m *Model) Reply(ctx context.Context, history []Message) (*openai.ChatCompletionMessage, error) {
	request := openai.ChatCompletionNewParams{
		Model:         m.Name,
		Messages:      slices.Concat([]Message{openai.SystemMessage(instructions)}, history),
		Tools:         toolDefinitions,
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	// The graph does the retrying, since its pauses are saved and outlast a restart.
	stream := m.Client.Chat.Completions.NewStreaming(ctx, request, option.WithMaxRetries(0))
	defer stream.Close()

	var reply openai.ChatCompletionAccumulator
	var usage openai.CompletionUsage
	var malformed error
	for malformed == nil && stream.Next() {
		chunk := stream.Current()
		if !reply.AddChunk(chunk) {
			malformed = errors.New("the chunks of the model's reply do not fit together")
		} else if len(chunk.Choices) > 0 && chunk.Choices[0].Delta.Content != "" {
			runtime.Emit(ctx, Token(chunk.Choices[0].Delta.Content))
		}
		if chunk.Usage.PromptTokens > 0 {
			usage = chunk.Usage
		}
	}
	if len(reply.Choices) == 0 {
		return nil, classify(cmp.Or(stream.Err(), malformed, errors.New("the model's reply is empty")))
	}

	// A reply that broke off has been paid for too, but has no count. Nor do all endpoints give one.
	choice := &reply.Choices[0]
	in, out := int(usage.PromptTokens), int(usage.CompletionTokens)
	if in == 0 {
		in, out = estimateTokens(request), estimateTokens(choice.Message.ToParam())
	}
	if err := runtime.Spend(ctx, runtime.Usage{Cost: float64(in + out), TokensIn: in, TokensOut: out, Model: m.Name}); err != nil {
		return nil, err
	}
	if choice.FinishReason == "" {
		return nil, classify(cmp.Or(stream.Err(), malformed, errors.New("the model's reply broke off")))
	}
	return &choice.Message, nil
}

func estimateTokens(v json.Marshaler) int {
	const bytesPerToken = 4
	encoded, _ := v.MarshalJSON() // the SDK has made or sent it already
	return len(encoded) / bytesPerToken
}

// classify tells the runtime whether and when to try again.
func classify(err error) error {
	refusal, ok := errors.AsType[*openai.Error](err)
	if !ok {
		return runtime.Retryable(err) // the connection or the stream failed
	}
	if refusal.Code != "" {
		err = fmt.Errorf("%w (%s)", err, refusal.Code)
	}
	switch status := refusal.StatusCode; {
	case refusal.Code == "insufficient_quota": // a 429 that waiting does not cure
		return runtime.Fatal(err)
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return runtime.RetryAfter(err, retryAfter(refusal.Response.Header))
	default:
		return runtime.Fatal(err)
	}
}

// retryAfter returns the pause that a response asks for. Zero leaves it to the retry policy.
func retryAfter(h http.Header) time.Duration {
	if seconds, err := strconv.ParseUint(h.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
