package snippets

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

// Translation is the state of [Translator].
type Translation struct {
	Pages []string
	Done  []string
}

// Translator translates a document, as fast as its model's provider allows.
//
//takeln:graph state=Translation start=Page
type Translator struct {
	Model     runtime.Gate
	Translate func(ctx context.Context, page string) (string, error)
}

// Page translates one page.
//
//takeln:node each=Pages into=Done gate=Model next=END
func (t *Translator) Page(ctx context.Context, _ *Translation, page string) (string, error) {
	return t.Translate(ctx, page)
}
