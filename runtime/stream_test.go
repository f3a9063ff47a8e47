package runtime_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// publishing returns work that publishes each word, and then pauses.
func publishing(words string, pause time.Duration) work {
	return func(ctx context.Context, _ *state) error {
		for _, word := range names(words) {
			runtime.Publish(ctx, runtime.Text(word))
			time.Sleep(pause)
		}
		return nil
	}
}

// streamed returns what a thread's stream has after a cursor, until it has been idle for a while.
func streamed[S any](t *testing.T, g *runtime.Graph[S], thread, cursor string) (events []runtime.Event) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	idle := time.AfterFunc(time.Second, stop)
	for e, err := range g.Stream(ctx, thread, cursor) {
		must(t, err)
		events = append(events, e)
		idle.Reset(time.Second)
	}
	return events
}

// told gives each event a word.
func told(events []runtime.Event) string {
	var words []string
	for _, e := range events {
		word := string(e.Kind) + ":" + e.Node
		switch e.Kind {
		case runtime.EventEmit:
			word = strings.Trim(string(e.JSON), `"`)
		case runtime.EventRunEnd:
			word = fmt.Sprint(e.Status, ":", e.Turn)
		case runtime.EventNodeEnd:
			word = "/" + e.Node
		case runtime.EventCheckpoint:
			word = "|"
		case runtime.EventReset:
			word = "reset"
		case runtime.EventMissed:
			word = "missed"
		case runtime.EventRetry:
			word = "retry"
		case runtime.EventQuestion:
			word = "?" + e.Data.(runtime.Question).Key
		default:
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// onScreen returns the text that a reader who obeys resets is left with.
func onScreen(events []runtime.Event) string {
	var shown []runtime.Event
	for _, e := range events {
		switch e.Kind {
		case runtime.EventEmit:
			shown = append(shown, e)
		case runtime.EventReset:
			shown = slices.DeleteFunc(shown, func(old runtime.Event) bool { return old.ExecutionID == e.ExecutionID })
		default:
		}
	}
	return told(shown)
}

// wantPatchesGive checks the state that a stream's patches make of from.
func wantPatchesGive(t *testing.T, from state, events []runtime.Event, want state) {
	t.Helper()
	doc, err := json.Marshal(from)
	must(t, err)
	for _, e := range events {
		if e.Kind == runtime.EventCheckpoint {
			doc, err = codec.Apply(doc, e.JSON)
			must(t, err)
		}
	}
	var got state
	must(t, json.Unmarshal(doc, &got))
	equal(t, "patched state", got, want)
}

func talkative() *flow {
	return newFlow("A").hearing().node("A", "B", inTurn(publishing("a b", 0), failing(1, runtime.Retryable(errBoom)))).
		node("B", "END", inTurn(publishing("c", time.Millisecond), asking("ok"), publishing("d", 0)))
}

func TestStreamTellsATurnFromAnyCursor(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		t.Parallel()
		g := talkative().on(store, quickRetry)
		sent := queue(t, g, "hi")
		asked := expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
		done := expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", asked.Questions[0].ID, say("yes")))

		reader := talkative().on(store)
		all := streamed(t, reader, "t", "")
		equal(t, "events", told(all), "| a b /A reset retry a b /A | c ?ok /B reset yielded:1 c d /B | complete:1")
		equal(t, "text", onScreen(all), "a b c d")
		wantPatchesGive(t, sent.State, all, done.State)
		rest := slices.IndexFunc(all, func(e runtime.Event) bool { return e.Kind == runtime.EventRunEnd }) + 1
		from := map[string]int{sent.Cursor: 0, asked.Cursor: rest, done.Cursor: len(all)}
		for i, e := range all {
			from[e.Cursor] = i + 1
		}
		var readers sync.WaitGroup
		for cursor, i := range from {
			readers.Go(func() {
				if got := told(streamed(t, reader, "t", cursor)); got != told(all[i:]) {
					t.Errorf("after %d events: got %q", i, got)
				}
			})
		}
		readers.Wait()
	})
}

func TestStreamFollowsARunAsItGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").node("A", "END", publishing("a b c", time.Minute)).inMemory()
		started := expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
		serve(t, g)
		for e, err := range g.Stream(t.Context(), "t", started.Cursor) {
			must(t, err)
			equal(t, "delay", time.Since(e.Time), 0)
			if e.Kind == runtime.EventRunEnd {
				break
			}
		}
	})
}

func TestStreamedEventsSayWhereTheyComeFrom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log eventLog
		inner := subgraph("Outer", callingUnder("y", subgraph("Inner", publishing("a", 0))))
		g := asItem(newFlow("A"), "A", "END", inTurn(publishing("b", 0), callingUnder("x", inner))).inMemory(log.option())
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", oneItem()))
		events := streamed(t, g, "t", "")
		for _, kind := range []runtime.EventKind{runtime.EventEmit, runtime.EventNodeEnd} {
			about := func(events []runtime.Event) (lines []string) {
				for _, e := range events {
					if e.Kind == kind {
						lines = append(lines, fmt.Sprint(e.Thread, e.Graph, e.Turn, e.Path, e.Node, e.ExecutionID, e.ParentID, e.Item, e.Items, e.Name, string(e.JSON)))
					}
				}
				return lines
			}
			equal(t, string(kind), about(events), about(log.of(kind)))
		}
		equal(t, "path", log.of(runtime.EventEmit)[1].Path, names("x y"))
	})
}

func TestResetVoidsWhatRunsAgain(t *testing.T) {
	reasons := map[string]func() work{
		"retry": func() work { return failing(1, runtime.Retryable(errBoom)) },
		"sleep": func() work { return sleeping(time.Minute) },
	}
	for name, reason := range reasons {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				g := add(newFlow("A"), "A", "END", inTurn(publishing("a", 0), reason(), publishing("b", 0))).inMemory()
				serve(t, g)
				expect(t, runtime.Queued)(g.Run(t.Context(), "t", oneItem(), runtime.Detach()))
				time.Sleep(time.Hour / 2)
				equal(t, "text", onScreen(streamed(t, g, "t", "")), "a b")
			})
		})
	}
}

func TestCallersResetVoidsItsChildrenButNotItsSubgraphs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		callChild := func(ctx context.Context, s *state) error { return spec.CallChild(ctx, "Kid", "", s, nil) }
		g := newFlow("A").node("A", "END", inTurn(callingUnder("k", subgraph("Sub", publishing("sub", 0))), callChild, failing(1, runtime.Retryable(errBoom)))).
			node("Kid", "", publishing("kid", 0), child).inMemory()
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
		equal(t, "text", onScreen(streamed(t, g, "t", "")), "sub kid")
	})
}

// A streamingStore has a store's own streams back, after a wrapper has hidden them.
type streamingStore struct {
	checkpoint.Store
	streams checkpoint.Streamer
}

func (s streamingStore) Tail(ctx context.Context, thread string, after checkpoint.Place) (checkpoint.Tail, error) {
	return s.streams.Tail(ctx, thread, after)
}

func (s streamingStore) Follow(ctx context.Context, thread string, after checkpoint.Place) (checkpoint.Tail, error) {
	return s.streams.Follow(ctx, thread, after)
}

func TestStreamIsExactAfterACrashInAnyCommit(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		g := newFlow("A").node("A", "B", publishing("a b", time.Second)).
			node("B", "END", inTurn(callingUnder("k", subgraph("Sub", publishing("c d", time.Second))), publishing("e", 0))).
			on(streamingStore{store, store.(faultyStore).Store.(checkpoint.Streamer)})
		done := expect(t, runtime.Complete)(recovering(t, g)(g.Run(t.Context(), "t", state{})))
		events := streamed(t, g, "t", "")
		equal(t, "text", onScreen(events), "a b c d e")
		wantPatchesGive(t, state{}, events, done.State)
	})
}

func TestTextIsAlwaysWholeCharacters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").node("A", "END", publishing("caf\xc3 \xa9\xf0\x9f \x99 \x82! a\xffb\xe2 c", 0)).inMemory()
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
		equal(t, "text", onScreen(streamed(t, g, "t", "")), "caf é  🙂! a\ufffdb \ufffdc")
	})
}

func TestEndedAttemptPublishesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leaky := func(ctx context.Context, _ *state) error {
			time.AfterFunc(time.Second, func() { runtime.Publish(ctx, runtime.Text("late")) })
			return nil
		}
		g := newFlow("A").node("A", "B", leaky).node("B", "END", after(time.Minute, nil)).inMemory()
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
		equal(t, "text", onScreen(streamed(t, g, "t", "")), "")
		runtime.Publish(t.Context(), runtime.Text("outside a node"))
	})
}

func TestNodeThatOutlastsACancelKeepsAllItsText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").node("A", "B", publishing("a b c", time.Minute)).node("B", "END", nil).inMemory()
		time.AfterFunc(time.Second, func() { must(t, g.Cancel(t.Context(), "t")) })
		wantTrail(t, expect(t, runtime.Cancelled)(g.Run(t.Context(), "t", state{})), "A")
		equal(t, "text", onScreen(streamed(t, g, "t", "")), "a b c")
	})
}

func TestEveryTurnEndsInTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := chat().inMemory()
		first := queue(t, g, "a")
		queue(t, g, "rude fail slow b")
		serve(t, g)
		time.Sleep(30 * time.Second)
		queue(t, g, "ask", interrupt)
		time.Sleep(30 * time.Second)
		must(t, g.Cancel(t.Context(), "t"))
		events := streamed(t, g, "t", first.Cursor)
		equal(t, "events", told(events),
			"| /R | complete:1 failed:2 | /R failed:3 cancelled:3 | /R cancelled:4 | cancelled:5 | ?ok /R yielded:6 cancelled:6")
		wantPatchesGive(t, first.State, events, settled(t, g, runtime.Cancelled).State)
		equal(t, "the current turn", told(streamed(t, g, "t", "")), "| ?ok /R yielded:6 cancelled:6")
	})
}

func TestStreamOfAnUndoEndsOnce(t *testing.T) {
	for name, way := range cancelWays {
		bubble(t, name, func(t *testing.T) {
			g := newFlow("A Slow").node("A", "END", publishing("kept", 0)).node("Slow", "END", inTurn(publishing("void", 0), way.unfinished)).
				undoneBy("Undo", publishing("undone", 0)).inMemory()
			way.cancel(t, g, state{})
			done := expect(t, runtime.Cancelled)(g.Resume(t.Context(), "t"))
			events := streamed(t, g, "t", "")
			equal(t, "text", onScreen(events), "kept undone")
			equal(t, "ends", strings.Count(told(events), "cancelled"), 1)
			equal(t, "last", told(events[len(events)-1:]), "cancelled:1")
			wantPatchesGive(t, state{}, events, done.State)
		})
	}
}

func TestPatchesFollowWhatUsersSee(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A Slow").node("A", "END", nil).node("Slow", "END", asking("ok")).hearing().inMemory()
		start := expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{N: 1}, runtime.Detach()))
		for _, act := range []func(){
			func() { expect(t, runtime.Yielded)(g.Resume(t.Context(), "t")) },
			func() { edited(t, g, func(s *state) { s.N++ }) },
			func() { must(t, g.Cancel(t.Context(), "t")) },
			func() { expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("a"))) },
			func() { expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("b"), interrupt)) },
		} {
			act()
			now, err := g.Get(t.Context(), "t")
			must(t, err)
			wantPatchesGive(t, start.State, streamed(t, g, "t", start.Cursor), now.State)
			wantPatchesGive(t, now.State, streamed(t, g, "t", now.Cursor), now.State)
		}
	})
}

func TestStreamEndsWhenItsThreadIsDeleted(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := chat().on(store)
		expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a")))
		var last error
		for e, err := range g.Stream(t.Context(), "t", "") {
			if last = err; e.Kind == runtime.EventRunEnd {
				must(t, g.Delete(t.Context(), "t"))
				queue(t, g, "b c d")
				expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
			}
		}
		wantError(t, last, runtime.ErrNoThread)
	})
}

func streamError(t *testing.T, g *graph, thread, cursor string) error {
	for _, err := range g.Stream(t.Context(), thread, cursor) {
		return cmp.Or(err, errors.New("it gave an event"))
	}
	return nil
}

func TestBadCursorIsRefused(t *testing.T) {
	g := chat().inMemory()
	old := expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a")))
	must(t, g.Delete(t.Context(), "t"))
	foreign := expect(t, runtime.Complete)(g.Send(t.Context(), "other", say("a")))
	own := expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a")))
	for _, cursor := range []string{"0", "nonsense", own.Cursor[1:], own.Cursor[:len(own.Cursor)-1], own.Cursor + "A", own.CheckpointID, strings.Repeat("A", 1<<20), old.Cursor, foreign.Cursor} {
		err := streamError(t, g, "t", cursor)
		wantError(t, err, runtime.ErrInvalidInput)
		wantText(t, err, "cursor")
	}
	wantError(t, streamError(t, g, "none", ""), runtime.ErrNoThread)
	wantError(t, streamError(t, g, "none", own.Cursor), runtime.ErrNoThread)
}

func TestEventThatCannotBeSavedFailsItsNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").node("A", "END", publishing(strings.Repeat("x", 1<<20)+" after", 0)).inMemory()
		expect(t, runtime.Failed, runtime.ErrTooLarge)(g.Run(t.Context(), "t", state{}))
		equal(t, "events", told(streamed(t, g, "t", "")), "| /A failed:1")

		f := newFlow("A").node("A", "END", publishing("a", 0))
		plain := f.on(struct{ checkpoint.Store }{memory.New()})
		wantText(t, errorOf(plain.Run(t.Context(), "t", state{})), "no checkpoint.Streamer")
		wantText(t, streamError(t, plain, "t", ""), "no checkpoint.Streamer")
		expect(t, runtime.Complete)(f.on(checkpoint.Discard).Run(t.Context(), "t", state{}))
	})
}

func TestPublisherWaitsOnlyForAStoreThatIsFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		slow := faultyStore{store, func(_ checkpoint.Commit, apply func() error) error {
			time.Sleep(time.Second)
			return apply()
		}}
		timed := func(words string, check func(time.Duration) bool) work {
			return func(ctx context.Context, s *state) error {
				began := time.Now()
				if err := publishing(words, 0)(ctx, s); err != nil || !check(time.Since(began)) {
					return fmt.Errorf("publishing %d bytes took %v", len(words), time.Since(began))
				}
				return nil
			}
		}
		few, many := strings.Repeat("a ", 10000), strings.Repeat(strings.Repeat("b", 100<<10)+" ", 50)
		g := newFlow("A").node("A", "END", inTurn(timed(few, func(d time.Duration) bool { return d == 0 }), timed(many, func(d time.Duration) bool { return d > 0 }))).
			on(streamingStore{slow, store})
		expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
		equal(t, "all is there", onScreen(streamed(t, g, "t", ""))+" " == few+many, true)
	})
}
