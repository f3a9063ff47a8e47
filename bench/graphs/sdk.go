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
