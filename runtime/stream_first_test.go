package runtime_test

import (
	"testing"
	"testing/synctest"

	"github.com/takeln/takeln/runtime"
)

func TestStreamKeepsAPrunedUpdateFromBeforeARefusedFirstTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").hearing().node("A", "END", nil).inMemory()
		start := queue(t, g, "rude")
		must(t, g.Update(t.Context(), "t", func(s *state) error { s.N = 7; return nil }))
		_, _ = g.Wake(t.Context(), "t") // the turn method fails
		_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 1})
		must(t, err)
		queue(t, g, "two")
		done := expect(t, runtime.Complete)(g.Wake(t.Context(), "t"))
		wantPatchesGive(t, start.State, streamed(t, g, "t", start.Cursor), done.State)
	})
}
