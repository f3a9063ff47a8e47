package graphs

import (
	"context"

	"github.com/cloudwego/eino/schema"
	"github.com/openai/openai-go/v3"
)

// Transcript holds messages in the types of two SDKs, one for each way to save
// a foreign type: through its own marshalers, and through encoding/json.
type Transcript struct {
	Turn, Turns int
	OpenAI      []openai.ChatCompletionMessageParamUnion
	Eino        []*schema.Message `takeln:"json"`
}

// Scribe takes one step for each of a transcript's turns.
//
//takeln:graph state=Transcript start=note
type Scribe struct {
	Edit func(*Transcript)
}

//takeln:node
func (c *Scribe) note(_ context.Context, s *Transcript) (ScribeNode, error) {
	c.Edit(s)
	if s.Turn++; s.Turn < s.Turns {
		return ScribeNodeNote, nil
	}
	return ScribeNodeEnd, nil
}

// Dossier has a large part, in one form or the other, that most work leaves alone.
type Dossier struct {
	OpenAI []openai.ChatCompletionMessageParamUnion
	Scores map[string]int
	// Errand is the node that [Clerk] goes to.
	Errand        string
	Notes, Copies []string //takeln:merge append
}

// Clerk does a dossier's errand: "branches", "items" or none.
//
//takeln:graph state=Dossier start=open
type Clerk struct{}

//takeln:node
func (*Clerk) open(_ context.Context, s *Dossier) (ClerkNode, error) {
	s.Notes = []string{"a", "b", "c"}
	switch s.Errand {
	case "branches":
		return ClerkNodeSplit, nil
	case "items":
		return ClerkNodeCopy, nil
	}
	return ClerkNodeEnd, nil
}

//takeln:node next=left,right
func (*Clerk) split(context.Context, *Dossier) error { return nil }

//takeln:node next=END
func (*Clerk) left(_ context.Context, s *Dossier) error {
	s.Notes = append(s.Notes, "left")
	return nil
}

//takeln:node next=END
func (*Clerk) right(_ context.Context, s *Dossier) error {
	s.Notes = append(s.Notes, "right")
	return nil
}

//takeln:node each=Notes into=Copies next=END
func (*Clerk) copy(_ context.Context, _ *Dossier, note string) (string, error) { return note, nil }
