package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/concierge"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
	"github.com/takeln/takeln/runtime"
)

// A desk is a shell on a store with the chat "a". It is also the chat's hotel.
type desk struct {
	*shell
	g      *runtime.Graph[concierge.Chat]
	unbook func(context.Context) error
}

func newDesk(t *testing.T) *desk {
	store, path := sample.SQLite(t)
	d := &desk{shell: newShell(t, path), unbook: func(context.Context) error { return nil }}
	d.g = concierge.NewConciergeGraph(&concierge.Concierge{Hotel: d}, store)
	return d
}

func (*desk) Book(context.Context, string) error           { return nil }
func (d *desk) Unbook(ctx context.Context, _ string) error { return d.unbook(ctx) }

func (d *desk) send(messages ...concierge.Message) {
	d.t.Helper()
	for _, m := range messages {
		_, err := d.g.Send(d.t.Context(), "a", m, runtime.Detach(), runtime.WithActor("ann"))
		ok(d.t, err)
	}
}

// wake stands for the application.
func (d *desk) wake(want runtime.Status) {
	d.t.Helper()
	if res, err := d.g.Wake(d.t.Context(), "a"); res.Status != want {
		d.t.Fatalf("the thread is %s, want %s: %v", res.Status, want, err)
	}
}

func (d *desk) stands(status runtime.Status, want report.Turns) {
	d.t.Helper()
	got, listed := decode[report.Thread](d.shell, "show", "a"), decode[[]report.Row](d.shell, "list")
	if got.Status != status || got.Turns != want || listed[len(listed)-1].Status != status {
		d.t.Errorf("it is %s with %+v, and listed in %+v; want %s with %+v", got.Status, got.Turns, listed, status, want)
	}
}

func TestMessagesThatWait(t *testing.T) {
	d := newDesk(t)
	d.send("one", "two")
	d.stands(runtime.Queued, report.Turns{Pending: 2})
	d.says(0, "none has begun", "show", "a")
	d.says(0, "The message of turn 1 was sent by ann", "history", "a")
	d.says(0, "The message of turn 2 was sent by ann", "history", "a")
	d.says(0, "deleted 0", "prune", "--delete-finished", "--older-than", "0s")

	d.says(0, "a: cancelled 2 waiting messages; the application has yet to pass 2 messages to the turn method\n", "cancel", "a")
	d.says(0, "a: already cancelled; the application has yet to pass 2", "cancel", "a")
	d.says(0, "2 waiting, 2 of them cancelled", "show", "a")
	d.says(exitFailed, "not finished", "delete", "a")
	d.wake(runtime.Cancelled)
	d.stands(runtime.Cancelled, report.Turns{Turn: 2})
	d.says(0, "Turn 2 was cancelled while its message waited", "history", "a", "--last", "1")
}

func TestDeclinedTurn(t *testing.T) {
	d := newDesk(t)
	d.send("one", "")
	_, _ = d.g.Resume(t.Context(), "a") // what it leaves is checked next
	d.stands(runtime.Complete, report.Turns{Turn: 2, Declined: "the message is empty"})
	d.says(0, "Turn 2 failed before it began: the message is empty", "history", "a")
	d.send("three")
	d.wake(runtime.Complete)
	d.stands(runtime.Complete, report.Turns{Turn: 3})
	d.says(0, "Turn 3 began", "history", "a")
}

func TestUndo(t *testing.T) {
	d := newDesk(t)
	d.unbook = func(ctx context.Context) error {
		d.stands(runtime.Running, report.Turns{Turn: 1, Undo: report.UndoBegun, Pending: 1, PendingCancelled: 1})
		if _, err := runtime.Ask[concierge.Confirmation](ctx, "sure", "Sure?"); err != nil {
			return err
		}
		_, err := runtime.Await[concierge.Confirmation](ctx, "freed")
		return err
	}
	d.send("book", "later")
	d.wake(runtime.Yielded)
	d.stands(runtime.Yielded, report.Turns{Turn: 1, Pending: 1})
	withdrawn := decode[[]report.Question](d.shell, "questions")[0].ID

	d.says(0, "a: cancelled, with 1 waiting message; the application has yet to run its undo, and to pass 1 message", "cancel", "a")
	d.stands(runtime.Queued, report.Turns{Turn: 1, Undo: report.UndoOwed, Pending: 1, PendingCancelled: 1})
	d.stdin = `{"OK":true}`
	d.says(exitFailed, "the thread is cancelled", "answer", "a", withdrawn, "-")
	d.says(0, "deleted 0", "prune", "--delete-finished", "--older-than", "0s", "--keep-last", "1")

	d.wake(runtime.Yielded)
	d.says(0, "a: already cancelled; the application has yet to finish its undo", "cancel", "a")
	d.says(0, "is under way", "show", "a")
	d.run(0, "answer", "a", decode[[]report.Question](d.shell, "questions")[0].ID, "-")
	d.wake(runtime.Yielded)
	d.run(0, "signal", "a", "freed", "-")
	d.wake(runtime.Cancelled)

	var stages []string
	for _, s := range decode[[]report.Stage](d.shell, "history", "a") {
		stages = append(stages, fmt.Sprint(s.Turn, " ", s.Title()))
	}
	if got := strings.Join(stages, "; "); got != "1 Earlier stages were pruned; 1 Undo began; 1 Undo: Undo; 2 Turn 2 began" {
		t.Errorf("the stages are %s", got)
	}
}

func TestFailedUndoIsGivenUp(t *testing.T) {
	d := newDesk(t)
	d.unbook = func(context.Context) error { return errors.New("the hotel is closed") }
	d.send("book")
	d.wake(runtime.Yielded)
	d.says(0, "a: cancelled; the application has yet to run its undo\n", "cancel", "a")
	d.wake(runtime.Failed)
	d.stands(runtime.Failed, report.Turns{Turn: 1, Undo: report.UndoFailed})
	d.says(0, "a: gave up its failed undo\n", "cancel", "a")
	d.stands(runtime.Cancelled, report.Turns{Turn: 1})
	d.says(0, "The failed undo was given up", "history", "a")
}

func TestCheckpointsOfTurnsAndAnUndo(t *testing.T) {
	d := newDesk(t)
	d.send("book")
	d.wake(runtime.Yielded)
	d.run(0, "cancel", "a")
	d.send("bye")
	d.wake(runtime.Complete)

	var got []string
	for meta, err := range d.g.History(t.Context(), "a") {
		ok(t, err)
		at, err := d.g.At(t.Context(), "a", meta.ID)
		if err != nil || at.Status != meta.Status || at.Turn != meta.Turn {
			t.Errorf("at %+v it is %+v, %v", meta, at, err)
		}
		ok(t, d.g.Fork(t.Context(), "a", meta.ID, meta.ID))
		fork, err := d.g.Resume(t.Context(), meta.ID)
		ok(t, err)
		got = append(got, fmt.Sprintf("%d %t %s %v, fork %s", meta.Turn, meta.Undo, meta.Status, meta.Next, fork.Status))
	}
	if want := []string{
		"0 false queued [], fork complete",
		"1 false running [Reply], fork yielded",
		"1 false running [Book], fork yielded",
		"1 false cancelled [Confirm], fork yielded",
		"1 true running [Undo], fork cancelled",
		"1 true cancelled [], fork cancelled",
		"2 false running [Reply], fork complete",
		"2 false complete [], fork complete",
	}; !slices.Equal(got, want) {
		t.Errorf("the checkpoints are\n%s", strings.Join(got, "\n"))
	}
}
