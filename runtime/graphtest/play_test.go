package graphtest_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/tests/graphs/concierge"
	"github.com/takeln/takeln/internal/tests/graphs/faulty"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

var yes = graphtest.Answer("confirm", concierge.Confirmation{OK: true})

func say(m concierge.Message) graphtest.Cue { return graphtest.Send(m) }

func chat(t testing.TB, initial concierge.Chat, cues ...graphtest.Cue) (turns []string) {
	got := graphtest.Play(t, initial, func(store checkpoint.Store) *runtime.Graph[concierge.Chat] {
		return concierge.NewConciergeGraph(&concierge.Concierge{Hotel: concierge.Rooms{}}, store, runtime.WithKeys(make([]byte, 32)))
	}, cues...)
	for _, turn := range got.Turns {
		turns = append(turns, fmt.Sprintf("%s %d %s", turn.Status, len(turn.Published), turn.Text))
	}
	return turns
}

func TestPlay(t *testing.T) {
	during := graphtest.During[concierge.ConciergeNode]
	for name, c := range map[string]struct {
		initial concierge.Chat
		script  []graphtest.Cue
		want    []string
	}{
		"a wait voids its attempt": {script: []graphtest.Cue{say("book")}, want: []string{"yielded 2 Noted: book"}},
		"messages wait behind a question": {
			script: []graphtest.Cue{say("book"), say(""), say("bye"), yes},
			want:   []string{"complete 4 Noted: book.", "failed 0 ", "complete 2 Noted: bye"},
		},
		"a cancel ends waiting messages": {
			script: []graphtest.Cue{say("book"), say("bye"), graphtest.Cancel()},
			want:   []string{"cancelled 3 Noted: book (undone)", "cancelled 0 "},
		},
		"an interrupt cuts a reply short": {
			script: []graphtest.Cue{say("hi"), during(concierge.ConciergeNodeReply, graphtest.Interrupt(concierge.Message("bye")))},
			want:   []string{"cancelled 0 ", "complete 2 Noted: bye"},
		},
		"a cancel leaves work unfinished": {
			script: []graphtest.Cue{say("book"), during(concierge.ConciergeNodeBook, graphtest.Cancel())},
			want:   []string{"cancelled 3 Noted: book (undone)"},
		},
		"an initial state has the first turn": {
			initial: concierge.Chat{Said: []string{"hi"}}, script: []graphtest.Cue{say("bye")},
			want: []string{"complete 2 Noted: hi", "complete 2 Noted: bye"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := chat(t, c.initial, c.script...); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestMistakesInAScript(t *testing.T) {
	for want, script := range map[string][]graphtest.Cue{
		`Answer("confirm") was not used`: {say("hi"), yes, say("book")},
		"Book did not start":             {say("hi"), graphtest.During(concierge.ConciergeNodeBook, graphtest.Cancel())},
		"During takes only":              {say("book"), graphtest.During(concierge.ConciergeNodeConfirm, yes)},
		"graphtest.Send: ":               {graphtest.Send(concierge.Confirmation{})},
		"graphtest.Interrupt: ":          {say("hi"), graphtest.During(concierge.ConciergeNodeReply, graphtest.Interrupt(nil))},
	} {
		wantComplaint(t, func(t testing.TB) { chat(t, concierge.Chat{}, script...) }, want)
	}
	wantComplaint(t, func(t testing.TB) { graphtest.NewContext(t, graphtest.Cancel()) }, "needs a whole graph")
}

func TestNamesTheNodeThatPublishesSomethingElse(t *testing.T) {
	d := diamond{start: func(l ledger) steps {
		return steps{faulty.DiamondNodeLeft: func(ctx context.Context, _ *faulty.State) error {
			again := l["told"]
			l["told"] = true
			runtime.Publish(ctx, runtime.Text(strconv.FormatBool(again)))
			return nil
		}}
	}}
	wantComplaint(t, d.crash, "Left ran again", `missing: turn 1: event 1 of Left is Text "false"`)
	d.cues = []graphtest.CrashOption{graphtest.IgnorePublished("Text")}
	d.crash(t)
}

func TestPassesPublishersInSubgraphs(t *testing.T) {
	publish := func(ctx context.Context, _ *faulty.State) error {
		runtime.Publish(ctx, runtime.Text(runtime.Info(ctx).ExecutionID()))
		return nil
	}
	inner := faulty.NewDiamondGraph(&faulty.Diamond{Steps: steps{faulty.DiamondNodeLeft: publish, faulty.DiamondNodeRight: publish}}, checkpoint.Discard)
	diamond{start: func(ledger) steps {
		return steps{faulty.DiamondNodeFirst: func(ctx context.Context, _ *faulty.State) error {
			runtime.Publish(ctx, runtime.Text("before"))
			_, err := runtime.Call(ctx, "inner", inner, faulty.State{})
			runtime.Publish(ctx, runtime.Text("after"))
			return err
		}}
	}}.crash(t)
}

// A forgetfulHotel gives money back each time that it is asked.
type forgetfulHotel struct {
	concierge.Rooms
	refunds []string
}

func (h *forgetfulHotel) Unbook(context.Context, string) error {
	h.refunds = append(h.refunds, "refund")
	return nil
}

func TestNamesTheUndoThatRepeatsAnEffect(t *testing.T) {
	wantComplaint(t, func(t testing.TB) {
		graphtest.Crash(t, concierge.Chat{}, func() graphtest.World[concierge.Chat] {
			hotel := &forgetfulHotel{Rooms: concierge.Rooms{}}
			return graphtest.World[concierge.Chat]{
				Graph: func(store checkpoint.Store) *runtime.Graph[concierge.Chat] {
					return concierge.NewConciergeGraph(&concierge.Concierge{Hotel: hotel}, store)
				},
				Effects: func() []string { return hotel.refunds },
			}
		}, say("book"), graphtest.Cancel())
	}, "Undo ran again", `extra: effect "refund"`)
}

func TestCancelInAWaveWithNoUndo(t *testing.T) {
	heedful := func(ctx context.Context, s *faulty.State) error {
		s.Values[runtime.Info(ctx).NodeName()] = "done"
		runtime.Publish(ctx, runtime.Text("done"))
		return ctx.Err()
	}
	for _, node := range nodes {
		diamond{
			start: func(ledger) steps {
				return steps{nodes[0]: heedful, nodes[1]: heedful, nodes[2]: heedful, nodes[3]: heedful}
			},
			cues: []graphtest.CrashOption{graphtest.During(node, graphtest.Cancel())},
		}.crash(t)
	}
}

func TestUndoInASubgraph(t *testing.T) {
	for _, act := range []graphtest.Cue{graphtest.Cancel(), graphtest.During(concierge.ConciergeNodeBook, graphtest.Cancel())} {
		diamond{start: func(l ledger) steps {
			inner := concierge.NewConciergeGraph(&concierge.Concierge{Hotel: concierge.Rooms(l)}, checkpoint.Discard)
			return steps{faulty.DiamondNodeLeft: func(ctx context.Context, _ *faulty.State) error {
				_, err := runtime.Call(ctx, "inner", inner, concierge.Chat{Said: []string{"book"}})
				return err
			}}
		}, cues: []graphtest.CrashOption{act}}.crash(t)
	}
}
