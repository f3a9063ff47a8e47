package sdktest

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

func decoded[T any](t *testing.T, text string) *T {
	v := new(T)
	if err := json.Unmarshal([]byte(text), v); err != nil {
		t.Fatal(err)
	}
	return v
}

func asServed(t *testing.T) Replies {
	r := Replies{
		OpenAI: decoded[openai.ChatCompletion](t, `{
			"id": "c", "choices": [{"index": 0, "message": {"role": "assistant", "content": null, "reasoning_content": "A table would help.",
			"tool_calls": [{"id": "t", "type": "function", "function": {"name": "tides", "arguments": "{\"port\":\"Brest\"}"}}]}}]}`),
		Responses: decoded[responses.Response](t, `{"id":"r","output":[{"type":"function_call","id":"f","call_id":"t","name":"tides","arguments":"{}"}]}`),
		Anthropic: *decoded[anthropic.Message](t, `{"id":"m","role":"assistant","content":[{"type":"text","text":"High <tide>"},
			{"type":"tool_use","id":"t","name":"tides","input":{"port":"Brest","days":12345678901234567890}}]}`),
	}
	r.Blocks = r.Anthropic.Content
	return r
}

// usesOf returns what a program would go on to send and read.
func usesOf(t *testing.T, r Replies) string {
	message := r.OpenAI.Choices[0].Message
	uses := []any{
		message.ToParam(), message.JSON.ExtraFields["reasoning_content"].Raw(), r.Anthropic.ToParam(), r.Blocks[1].ToParam(),
		r.Responses.Output[0].AsFunctionCall().ToParam(), r.Responses.Output[0].Arguments.OfString,
	}
	data, err := json.Marshal(uses)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestResponsesComeBackFromAStepAsTheyWent(t *testing.T) {
	for name, change := range map[string]func(*Replies){
		"as served": func(*Replies) {},
		"edited":    func(r *Replies) { r.OpenAI.Choices[0].Message.Content = "Let me see." },
		"made up": func(r *Replies) {
			r.OpenAI = &openai.ChatCompletion{Choices: []openai.ChatCompletionChoice{{Message: openai.ChatCompletionMessage{Content: "At six."}}}}
		},
		"accumulated": func(r *Replies) {
			r.Anthropic = anthropic.Message{}
			for event := range strings.Lines(`{"type":"message_start","message":{"id":"m","role":"assistant","content":[]}}
				{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}
				{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"High tide"}}
				{"type":"content_block_stop","index":0}
				{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"t","name":"tides","input":{}}}
				{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"port\": \"Brest\", \"days\": 0}"}}
				{"type":"content_block_stop","index":1}
				{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":5}}
				{"type":"message_stop"}`) {
				if err := r.Anthropic.Accumulate(*decoded[anthropic.MessageStreamEventUnion](t, event)); err != nil {
					t.Fatal(err)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			replies, seen := asServed(t), 0
			change(&replies)
			g := NewRelayGraph(&Relay{Replies: replies, See: func(got Replies) {
				if seen++; usesOf(t, got) != usesOf(t, replies) {
					t.Errorf("run %d got\n%s, want\n%s", seen, usesOf(t, got), usesOf(t, replies))
				}
			}}, memory.New())
			res, err := g.Run(t.Context(), "t", opening())
			if err == nil {
				_, err = g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, Proposal{opening().Anthropic[0]})
			}
			if err != nil || seen != 2 {
				t.Errorf("the node saw the results %d times: %v", seen, err)
			}
		})
	}
}

func TestResponseThatCannotComeBackIsRefused(t *testing.T) {
	replies := asServed(t)
	replies.Responses.Output[0].Arguments.OfString = `{"port":"Brest"}`
	_, err := NewRelayGraph(&Relay{Replies: replies}, memory.New()).Run(t.Context(), "t", Chat{})
	if !errors.Is(err, runtime.ErrEncode) || !strings.Contains(err.Error(), "ToParam") {
		t.Errorf("got %v", err)
	}
}
