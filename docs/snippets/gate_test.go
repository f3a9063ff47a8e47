package snippets

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

func TestTranslator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store, began := t.Context(), memory.New(), time.Now()
		translate := func(_ context.Context, page string) (string, error) {
			time.Sleep(time.Second)
			return page, nil
		}
		document := Translation{Pages: make([]string, 12)}

		g := NewTranslatorGraph(&Translator{
			Model:     runtime.Gate{Name: "openai", Concurrent: 20, PerTenant: 4, Rate: 500, Per: time.Minute},
			Translate: translate,
		}, store)
		res, err := g.Run(ctx, "doc-7", document, runtime.WithTenant("acme"))

		check(t, err)
		if took := time.Since(began); len(res.State.Done) != 12 || took != 3*time.Second {
			t.Errorf("%d pages took %v", len(res.State.Done), took)
		}
	})
}
