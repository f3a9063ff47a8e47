package sdktest

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	anthropicparam "github.com/anthropics/anthropic-sdk-go/packages/param"
	"github.com/cloudwego/eino/schema"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/codec"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func received[T any](t testing.TB, reply string) (v T) {
	must(t, json.Unmarshal([]byte(reply), &v))
	return v
}

// restarted returns the state that a node leaves, as another process loads it.
func restarted(t *testing.T, initial Chat, edit func(*Chat)) (Chat, error) {
	store := memory.New()
	if _, err := NewLoopGraph(&Loop{func(s *Chat) (bool, error) { edit(s); return false, nil }}, store).Run(t.Context(), "t", initial); err != nil {
		return Chat{}, err
	}
	res, err := NewLoopGraph(new(Loop), store).Get(t.Context(), "t")
	return res.State, err
}

type item = responses.ResponseInputItemUnionParam

func TestTheNextRequestIsTheSame(t *testing.T) {
	assistant := func(s *Chat) *openai.ChatCompletionAssistantMessageParam {
		s.OpenAI = append(s.OpenAI, openai.AssistantMessage("Hello"))
		return s.OpenAI[len(s.OpenAI)-1].OfAssistant
	}
	for name, edit := range map[string]func(*Chat){
		"an easy message": func(s *Chat) { s.Responses = []item{responses.ResponseInputItemParamOfMessage("Hi", "user")} },
		"an output message": func(s *Chat) {
			const reply = `{"id":"msg_1","type":"message","status":"completed","role":"assistant","content":[{"type":"output_text","text":"Hi","annotations":[]}]}`
			s.Responses = []item{{OfOutputMessage: new(received[responses.ResponseOutputMessage](t, reply).ToParam())}}
		},
		"extra fields": func(s *Chat) {
			assistant(s).SetExtraFields(map[string]any{"reasoning_content": "<hm>", "extra_content": map[string]any{"thought_signature": "c2ln"}, "role": param.Omit})
		},
		"an override": func(s *Chat) {
			s.OpenAI = append(s.OpenAI, param.Override[openai.ChatCompletionMessageParamUnion](arguments{"<Brest>", 1<<60 + 1}))
		},
		"null and present": func(s *Chat) {
			m := assistant(s)
			m.ToolCalls, m.Refusal = param.NullSlice[[]openai.ChatCompletionMessageToolCallUnionParam](), param.Null[string]()
			m.Audio, m.FunctionCall = param.NullStruct[openai.ChatCompletionAssistantMessageParamAudio](), param.Present(m.FunctionCall) //nolint:staticcheck // threads have it
		},
		"an unknown block": func(s *Chat) {
			const reply = `{"role":"assistant","content":[{"type":"hologram","z":1},{"type":"tool_use","id":"c","name":"n","input":{"z":9007199254740993,"a":1}}]}`
			s.Anthropic = append(s.Anthropic, received[anthropic.Message](t, reply).ToParam())
		},
		"a cache breakpoint": func(s *Chat) {
			s.Anthropic[0].Content[0].OfText.CacheControl = anthropic.NewCacheControlEphemeralParam()
		},
		"null citations": func(s *Chat) {
			s.Anthropic[0].Content[0].OfText.Citations = anthropicparam.NullSlice[[]anthropic.TextCitationParamUnion]()
		},
		"Eino's extras": func(s *Chat) { s.Eino[0].Extra = map[string]any{"id": int64(1<<60 + 1), "signature": []byte("sig")} },
		"a Gemini call": func(s *Chat) {
			call := func(days any) []*genai.Content {
				part := genai.NewPartFromFunctionCall("tides", map[string]any{"days": days})
				part.ThoughtSignature = []byte{0xff}
				return []*genai.Content{genai.NewContentFromParts([]*genai.Part{part}, genai.RoleModel)}
			}
			s.Gemini, s.Tagged = call(int64(1<<60+1)), call(arguments{"Brest", 2})
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := opening()
			edit(&want)
			got, err := restarted(t, opening(), edit)
			must(t, err)
			wantRequests(t, "after a restart", &got, &want)
		})
	}
}

func TestValuesKeepTheirVariantsAndTypes(t *testing.T) {
	got, err := restarted(t, opening(), func(s *Chat) {
		s.Responses = []item{responses.ResponseInputItemParamOfInputMessage(responses.ResponseInputMessageContentListParam{responses.ResponseInputContentParamOfInputText("Hi")}, "user")}
		s.Anthropic[0].Content[0] = anthropic.NewToolUseBlock("c", json.RawMessage(`{"a":1}`), "tides")
		s.Anthropic[0].SetExtraFields(map[string]any{"a": 1, "b": "two", "c": 3.0})
		s.Eino[0].Extra = map[string]any{"n": 1}
	})
	must(t, err)
	if _, raw := got.Anthropic[0].Content[0].OfToolUse.Input.(json.RawMessage); !raw || got.Responses[0].OfInputMessage == nil || got.Eino[0].Extra["n"] != 1 ||
		!reflect.DeepEqual(got.Anthropic[0].ExtraFields(), map[string]any{"a": 1, "b": "two", "c": 3.0}) {
		t.Errorf("got %#v", got)
	}
	if got.Seed != (param.Opt[int64]{}) {
		t.Errorf("an option that was left out came back as %v", got.Seed)
	}
}

func TestWhatCannotComeBackFailsItsStep(t *testing.T) {
	for want, edit := range map[string]func(*Chat){
		`/Gemini/0/parts/0/functionResponse/response/rows: it holds a []int, .* tag it or a field around it takeln:"json"`: func(s *Chat) {
			s.Gemini = []*genai.Content{genai.NewContentFromFunctionResponse("tides", map[string]any{"rows": []int{1}}, genai.RoleUser)}
		},
		`/OpenAI/1/OfUser/$go:extra/hook: it holds a func(), .* keep only data there`: func(s *Chat) {
			s.OpenAI[1].OfUser.SetExtraFields(map[string]any{"hook": func() {}})
		},
		`/Eino/1: this schema.Message would come back to write other JSON; .* json.RawMessage`: func(s *Chat) {
			found := &schema.ToolSearchResult{Tools: []*schema.ToolInfo{{Extra: map[string]any{"id": 1<<60 + 1}}}}
			s.Eino = append(s.Eino, &schema.Message{UserInputMultiContent: []schema.MessageInputPart{{ToolSearchResult: found}}})
		},
		`/Anthropic/0/content/0/OfToolUse/input/self: .*`: func(s *Chat) {
			input := map[string]any{}
			input["self"] = input
			s.Anthropic[0].Content[0] = anthropic.NewToolUseBlock("c", input, "tides")
		},
	} {
		_, err := restarted(t, opening(), edit)
		path, remedy, _ := strings.Cut(want, " .*")
		if !errors.Is(err, runtime.ErrEncode) || !strings.Contains(err.Error(), strings.TrimSuffix(path, ":")) || !strings.Contains(err.Error(), remedy) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// The first release saved each message as its SDK writes it.
func TestOrdinaryMessagesAreSavedAsTheirSDKsWriteThem(t *testing.T) {
	s := opening()
	for _, node := range []string{"Open", "Left", "Right"} {
		edit(node, &s)
	}
	s.Anthropic[1].Content[1].OfToolUse.Input = map[string]any{"port": "Brest", "days": 2.0}
	s.Responses = []item{responses.ResponseInputItemParamOfFunctionCall("{}", "c1", "tides")}
	s.Seed = param.NewOpt[int64](7)
	want, err := json.Marshal(&s)
	must(t, err)
	saved, err := takelnChatCodec.Append(nil, &s)
	must(t, err)
	if string(saved) != string(want) {
		t.Errorf("saved %s\nand not %s", saved, want)
	}
	var loaded Chat
	must(t, takelnChatCodec.Parse(want, &loaded))
	wantRequests(t, "once loaded", &loaded, &s)
	if !takelnChatCodec.Same(&loaded, &s) {
		t.Error("what is loaded counts as changed")
	}
}

func TestAStepLeavesEarlierMessagesAlone(t *testing.T) {
	allocations := func(earlier int) float64 {
		var live, saved Chat
		for range earlier {
			edit("Left", &live)
			edit("Right", &live)
		}
		must(t, takelnChatCodec.Assign(&saved, &live))
		owner := takelnChatCodec.Unshare(&live, nil)
		return testing.AllocsPerRun(10, func() {
			edit("Left", &live)
			_, err := takelnChatCodec.Adopt(nil, &saved, &live, func([]byte) error { return nil })
			must(t, err)
			takelnChatCodec.Unshare(&live, owner)
		})
	}
	if few, many := allocations(10), allocations(500); many > few+50 {
		t.Errorf("a step makes %v allocations after 10 turns, and %v after 500", few, many)
	}
}

func TestAMessageFromOutsideBecomesACopy(t *testing.T) {
	system := openai.SystemMessage("Be brief.")
	steps := 0
	res, err := NewLoopGraph(&Loop{func(s *Chat) (bool, error) {
		if steps++; steps == 1 {
			s.OpenAI = append(s.OpenAI, system)
			s.OpenAI[0] = system // which changes nothing that is saved
		} else {
			s.OpenAI[0].OfSystem.Content.OfString.Value = "Be long."
		}
		return steps == 1, nil
	}}, memory.New()).Run(t.Context(), "t", opening())
	must(t, err)
	if system.OfSystem.Content.OfString.Value != "Be brief." || res.State.OpenAI[2].OfSystem.Content.OfString.Value != "Be brief." {
		t.Error("the edit reached another message")
	}
}

func toolUse(t *testing.T) anthropic.MessageParam {
	return received[anthropic.Message](t, `{"role":"assistant","content":[{"type":"tool_use","id":"t","name":"refund","input":{"order":7,"cents":500}}]}`).ToParam()
}

func TestAQuestionShowsTheSDKsJSON(t *testing.T) {
	data := Proposal{toolUse(t)}
	g := NewReviewGraph(&Review{data}, memory.New())
	res, err := g.Run(t.Context(), "t", Chat{})
	must(t, err)
	if want, _ := json.Marshal(data); string(res.Questions[0].Data) != string(want) {
		t.Errorf("it shows %s", res.Questions[0].Data)
	}
	if res, err = g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, data); res.Status != runtime.Complete {
		t.Fatal(res.Status, err)
	}
	wantRequests(t, "once answered", &res.State, &Chat{Anthropic: []anthropic.MessageParam{data.Message}})
}

func TestAnAnswerThatItsSDKWouldCutIsRefused(t *testing.T) {
	for message, fits := range map[string]bool{
		`{"role":"user","content":[{"type":"text","text":"hi"}]}`:                                            true,
		`{"role":"user","content":[{"type":"tool_use","id":"t","name":"n","input":{"a":1e2,"b":0.1}}]}`:      true,
		`{"role":"user","content":[{"type":"tool_use","id":"t","name":"n","input":{"a":9007199254740993}}]}`: false,
		`{"role":"user","content":[{"type":"future","x":1}]}`:                                                false,
		`{"role":"user","contnet":"hi"}`:                                                                     false,
		`42`:                                                                                                 false,
	} {
		if _, err := (Proposal{}).TakelnType().Restate([]byte(`{"Message":` + message + `}`)); (err == nil) != fits {
			t.Errorf("%s: %v", message, err)
		}
	}
}

func TestAWindowSlidesBehindANewSystemPrompt(t *testing.T) {
	var old Chat
	for i := range 500 {
		old.OpenAI = append(old.OpenAI, openai.UserMessage(strconv.Itoa(i)))
	}
	for head := 1; head <= 2; head++ {
		now := Chat{OpenAI: append(slices.Clone(old.OpenAI[3:]), openai.UserMessage("newest"))}
		for i := range head {
			now.OpenAI[i] = openai.SystemMessage("now " + strconv.Itoa(i))
		}
		patch, err := takelnChatCodec.AppendPatch(nil, &old, &now)
		must(t, err)
		before, _ := takelnChatCodec.Append(nil, &old)
		after, _ := takelnChatCodec.Append(nil, &now)
		if got, err := codec.Apply(before, patch); err != nil || len(patch) > 500 || string(got) != string(after) {
			t.Errorf("%v: %s", err, patch)
		}
	}
}
