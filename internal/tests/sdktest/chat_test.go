package sdktest

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/cloudwego/eino/schema"
	"github.com/openai/openai-go/v3"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

func edit(node string, s *Chat) {
	switch node {
	case "Open":
		s.OpenAI[1].OfUser.Content.OfString.Value += " In Brest."
		s.Anthropic[0].Content[0].OfText.Text += " In Brest."
		s.Eino[0].Content += " In Brest."
	case "Left":
		call := openai.ChatCompletionMessageFunctionToolCallParam{
			ID: "c1", Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: "tides", Arguments: `{"port":"Brest"}`},
		}
		s.OpenAI = append(s.OpenAI, openai.ChatCompletionMessageParamUnion{OfAssistant: &openai.ChatCompletionAssistantMessageParam{
			ToolCalls: []openai.ChatCompletionMessageToolCallUnionParam{{OfFunction: &call}},
		}})
		s.Anthropic = append(s.Anthropic, anthropic.NewAssistantMessage(
			anthropic.NewThinkingBlock("signature", "A table would help."),
			anthropic.NewToolUseBlock("c1", json.RawMessage(`{"port":"Brest","days":2}`), "tides")))
		s.Eino = append(s.Eino, schema.AssistantMessage("", []schema.ToolCall{{ID: "c1", Function: schema.FunctionCall{Name: "tides", Arguments: "{}"}}}))
	case "Right":
		s.OpenAI = append(s.OpenAI, openai.ToolMessage("06:12", "c1"), openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
			openai.TextContentPart("And here?"), openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: "data:image/png;base64,AA=="}),
		}))
		s.Anthropic = append(s.Anthropic, anthropic.NewUserMessage(
			anthropic.NewToolResultBlock("c1", "06:12", false), anthropic.NewImageBlockBase64("image/png", "AA==")))
		s.Eino = append(s.Eino, schema.ToolMessage("06:12", "c1"))
	}
}

func opening() Chat {
	const question = "When is \"high\" tide?\n"
	return Chat{
		OpenAI:    []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("Be brief."), openai.UserMessage(question)},
		Anthropic: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(question))},
		Eino:      []*schema.Message{schema.UserMessage(question)},
	}
}

// wire returns what the SDKs would send, with the members of objects sorted.
func wire(t *testing.T, s Chat) string {
	var plain any
	data, err := json.Marshal(s)
	if err = errors.Join(err, json.Unmarshal(data, &plain)); err == nil {
		data, err = json.Marshal(plain)
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestMessagesSurviveEditsMergesAndAResume(t *testing.T) {
	want := opening()
	for _, node := range []string{"Open", "Left", "Right"} {
		edit(node, &want)
	}

	store, errDown := memory.New(), errors.New("the model is down")
	down := &Talk{Edit: func(node string, s *Chat) error {
		if edit(node, s); node == "Right" {
			return errDown
		}
		return nil
	}}
	_, err := NewTalkGraph(down, store, runtime.WithWaveFailure(runtime.ContinueOnError)).Run(t.Context(), "t", opening())
	if !errors.Is(err, errDown) {
		t.Fatalf("got %v", err)
	}

	g := NewTalkGraph(&Talk{Edit: func(node string, s *Chat) error { edit(node, s); return nil }}, store)
	resumed, err := g.Resume(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := g.Get(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	for _, got := range []Chat{resumed.State, loaded.State} {
		if wire(t, got) != wire(t, want) {
			t.Errorf("got  %s\nwant %s", wire(t, got), wire(t, want))
		}
	}
}

// Anthropic's SDK reorders a tool's input when it reads it, which must not count as a change.
func TestPatchesHoldOnlyNewMessages(t *testing.T) {
	live, shadow := opening(), Chat{}
	edit("Left", &live)
	if err := takelnChatCodec.Assign(&shadow, &live); err != nil {
		t.Fatal(err)
	}
	edit("Right", &live)
	patch, err := takelnChatCodec.AppendPatch(nil, &shadow, &live)
	if text := string(patch); err != nil || strings.Count(text, `"op":`) != 4 || strings.Count(text, `"op":"add"`) != 4 {
		t.Errorf("got %s, %v", patch, err)
	}
}
