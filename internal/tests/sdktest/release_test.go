package sdktest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/cloudwego/eino/schema"
	"github.com/openai/openai-go/v3"

	"github.com/takeln/takeln/checkpoint/sqlite"
	"github.com/takeln/takeln/runtime"
)

// testdata/format1.sqlite has a thread of Review that the first release began with this state and proposal.
func TestAThreadOfTheFirstReleaseIsKnownAgain(t *testing.T) {
	proposal, extra := Proposal{toolUse(t)}, openai.UserMessage("hi")
	extra.OfUser.SetExtraFields(map[string]any{"x": 1})
	initial := Chat{
		OpenAI: []openai.ChatCompletionMessageParamUnion{extra}, Anthropic: []anthropic.MessageParam{proposal.Message},
		Eino: []*schema.Message{{Role: schema.User, Extra: map[string]any{"n": 3}}},
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "format1.sqlite"))
	must(t, err)
	defer store.Close()
	g := NewReviewGraph(&Review{proposal}, store)
	res, err := g.Run(t.Context(), "t", initial)
	must(t, err)
	if res, err = g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, proposal); res.Status != runtime.Complete {
		t.Errorf("the answer left it %s: %v", res.Status, err)
	}
}
