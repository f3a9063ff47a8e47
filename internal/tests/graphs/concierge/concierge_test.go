package concierge

import (
	"fmt"
	"slices"
	"testing"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

func TestUndoGivesUpARoomThatMayBeHeld(t *testing.T) {
	rooms := Rooms{"key-1": true}
	ctx := graphtest.NewContext(t, graphtest.Unfinished(runtime.Unfinished{Node: "Book", ExecutionID: "key-1"}))
	if err := (&Concierge{Hotel: rooms}).Undo(ctx, &Chat{}); err != nil || rooms["key-1"] {
		t.Errorf("got %v, %v", rooms, err)
	}
	if got := ctx.Published(); !slices.Equal(got, []any{runtime.Text(" (undone)")}) {
		t.Errorf("it published %v", got)
	}
}

func TestGuestChangesTheirMind(t *testing.T) {
	graph := func(store checkpoint.Store) *runtime.Graph[Chat] {
		return NewConciergeGraph(&Concierge{Hotel: Rooms{}}, store)
	}
	got := graphtest.Play(t, Chat{}, graph,
		graphtest.Send(Message("book")),
		graphtest.Interrupt(Message("not yet")), // in place of an answer
		graphtest.Send(Message("book")),
		graphtest.Answer("confirm", Confirmation{OK: true}),
	)
	if first := got.Turns[0]; first.Status != runtime.Cancelled || first.Text != "Noted: book (undone)" {
		t.Errorf("the first turn ended %s, with %q", first.Status, first.Text)
	}
	if got.State.Rooms != 1 {
		t.Errorf("got %+v", got.State)
	}
}

func TestSurvivesEveryCrash(t *testing.T) {
	newWorld := func() graphtest.World[Chat] {
		rooms := Rooms{}
		return graphtest.World[Chat]{
			Graph: func(store checkpoint.Store) *runtime.Graph[Chat] {
				return NewConciergeGraph(&Concierge{Hotel: rooms}, store)
			},
			Effects: func() (effects []string) {
				for key, stands := range rooms {
					effects = append(effects, fmt.Sprint(key, stands))
				}
				return effects
			},
		}
	}
	send := func(m Message) graphtest.Cue { return graphtest.Send(m) }
	yes := graphtest.Answer("confirm", Confirmation{OK: true})
	for name, script := range map[string][]graphtest.CrashOption{
		"messages":           {send("hello there"), send("book"), send("thanks"), send(""), yes, send("bye")},
		"declined first":     {send(""), send("hello")},
		"cancel":             {send("book"), send("waits"), graphtest.Cancel()},
		"interrupt":          {send("book"), graphtest.Interrupt(Message("book")), yes},
		"cancel in a node":   {send("book"), graphtest.During(ConciergeNodeBook, graphtest.Cancel()), send("bye")},
		"interrupt in reply": {send("hello"), graphtest.During(ConciergeNodeReply, graphtest.Interrupt(Message("bye")))},
		"send in reply":      {send("a"), graphtest.During(ConciergeNodeReply, send("b")), graphtest.During(ConciergeNodeReply, graphtest.Cancel())},
		"cancel in the undo": {send("book"), graphtest.Cancel(), graphtest.During(ConciergeNodeUndo, graphtest.Interrupt(Message("bye")))},
	} {
		t.Run(name, func(t *testing.T) { graphtest.Crash(t, Chat{}, newWorld, script...) })
	}
}
