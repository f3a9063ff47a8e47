package runtime_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
)

func TestEventsExpireAfterTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").hearing().node("A", "B", publishing("a b", time.Second)).node("B", "END", asking("ok")).inMemory(runtime.WithStreamRetention(time.Minute))
		start := queue(t, g, "hi")
		asked := expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
		time.Sleep(24 * time.Hour)
		equal(t, "while the turn waits", onScreen(streamed(t, g, "t", "")), "a b")
		expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", asked.Questions[0].ID, say("yes")))
		time.Sleep(50 * time.Second)
		events := streamed(t, g, "t", "")
		equal(t, "just after it", onScreen(events), "a b")
		time.Sleep(10 * time.Second)
		expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("more")))
		const rest = "missed /A | ?ok /B yielded:1 /B | complete:1 | a b /A | ?ok /B yielded:2"
		equal(t, "from the start", told(streamed(t, g, "t", start.Cursor)), "| "+rest)
		equal(t, "from an expired event", told(streamed(t, g, "t", events[1].Cursor)), rest)
	})
}

func TestStreamGoesOnAfterPruning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").hearing().node("A", "END", publishing("a", 0)).inMemory()
		start := queue(t, g, "one")
		queue(t, g, "two three")
		done := expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
		before := streamed(t, g, "t", start.Cursor)
		_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 1})
		must(t, err)
		for _, cursor := range []string{"", start.Cursor, before[1].Cursor} {
			events := streamed(t, g, "t", cursor)
			equal(t, "events", told(events), "missed | complete:3")
			wantPatchesGive(t, state{}, events, done.State)
		}
		equal(t, "from the end", told(streamed(t, g, "t", done.Cursor)), "")
	})
}

func TestSealedEventsAreNotInTheClear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, f := memory.New(), newFlow("A").node("A", "END", publishing("marker", time.Second))
		inTheClear := func() bool {
			tail, err := store.Tail(t.Context(), "t", checkpoint.Place{})
			must(t, err)
			return slices.ContainsFunc(tail.Chunks, func(c checkpoint.Chunk) bool { return strings.Contains(string(c.Data), "marker") })
		}
		start := expect(t, runtime.Complete)(f.on(store).Run(t.Context(), "t", state{}))
		equal(t, "in the clear, with no keys", inTheClear(), true)
		for _, keys := range []runtime.Option{runtime.WithKeys(key(1)), runtime.WithKeys(key(2), key(1))} {
			g := f.on(store, keys)
			expect(t, runtime.Complete)(g.Continue(t.Context(), "t", nil))
			_, err := g.Reseal(t.Context())
			must(t, err)
			equal(t, "in the clear", inTheClear(), false)
		}
		equal(t, "text", onScreen(streamed(t, f.on(store, runtime.WithKeys(key(2))), "t", start.Cursor)), "marker marker")
		wantError(t, streamError(t, f.on(store), "t", ""), runtime.ErrCheckpoint)
	})
}

func TestStreamHidesSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := testgraph.NewCheckoutGraph(&testgraph.Checkout{Confirm: func(context.Context) error { return nil }}, memory.New(), runtime.WithKeys(key(1)))
		for _, number := range names("number-1 number-2 number-3") {
			expectOf[testgraph.Card](t, runtime.Complete)(g.Continue(t.Context(), "t", func(c *testgraph.Card) error {
				c.Holder, c.Number = "holder"+number[6:], number
				return nil
			}))
		}
		for _, keep := range []int{100, 2} {
			_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: keep})
			must(t, err)
			var patches string
			for _, e := range streamed(t, g, "t", "") {
				patches += string(e.JSON)
			}
			equal(t, "holder and number shown", [2]bool{strings.Contains(patches, "holder-3"), strings.Contains(patches, "number-")}, [2]bool{true, false})
		}
	})
}

func TestPatchesFollowAFailedTurnThatMakesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A Slow").node("A", "END", nil).node("Slow", "END", after(time.Second, failing(1, errBoom))).hearing().inMemory()
		start := queue(t, g, "a")
		expect(t, runtime.Failed, errBoom)(g.Resume(t.Context(), "t"))
		edited(t, g, func(s *state) { s.N++ })
		done := expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("b")))
		wantPatchesGive(t, start.State, streamed(t, g, "t", start.Cursor), done.State)
	})
}
