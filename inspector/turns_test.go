package inspector_test

import (
	"net/http"
	"testing"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/concierge"
	"github.com/takeln/takeln/runtime"
)

func TestTurnsAndUndo(t *testing.T) {
	store := memory.New()
	g := concierge.NewConciergeGraph(&concierge.Concierge{Hotel: concierge.Rooms{}}, store)
	s := newSite(t, store)
	const page = "?thread=a"
	must := func(_ runtime.Result[concierge.Chat], err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	must(g.Send(t.Context(), "a", concierge.Message("book"), runtime.Detach()))
	s.shows(http.StatusOK, page, "none has begun", "1 waiting", `class="edge oncancel"`, "On cancel", "Undo: idle; runs when a turn is cancelled")

	must(g.Wake(t.Context(), "a"))
	if err := g.Cancel(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	s.shows(http.StatusOK, page, "Turn 1 was cancelled, and its undo has yet to begin.", "Confirm: cancelled")

	must(g.Wake(t.Context(), "a"))
	s.shows(http.StatusOK, page, "its undo is done", "Confirm: cancelled", "Undo: done", `class="edge taken oncancel"`, "Undo began")

	_, _ = g.Send(t.Context(), "a", concierge.Message("")) // the page has the error
	s.shows(http.StatusOK, page, "Turn 2 failed before it began", "the message is empty")

	// A message that is only in the inbox changes the page too.
	must(g.Send(t.Context(), "a", concierge.Message("one"), runtime.Detach()))
	revision := s.call(http.StatusOK, page, "").Header().Get("ETag")
	must(g.Send(t.Context(), "a", concierge.Message("two"), runtime.Detach()))
	s.call(http.StatusOK, page, "", "If-None-Match", revision)
	s.shows(http.StatusOK, page, "2 waiting", "The message of turn 4 was sent")
}
