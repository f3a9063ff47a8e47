package report

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// UndoStatus says how far the undo of a cancelled turn has come.
type UndoStatus string

// The statuses of an undo.
const (
	UndoOwed UndoStatus = "owed"
	// UndoBegun covers one that runs, waits or was cut off. The thread's status says which.
	UndoBegun  UndoStatus = "begun"
	UndoFailed UndoStatus = "failed"
	UndoDone   UndoStatus = "done"
)

// Turns is where a thread stands among its turns.
type Turns struct {
	// Turn counts those that have begun.
	Turn int `json:"turn"`
	// Declined is why the last turn's message was refused, if it was.
	Declined string `json:"declined,omitempty"`
	// Undo is empty unless the last turn was cancelled, and had work to undo.
	Undo UndoStatus `json:"undo,omitempty"`
	// Pending counts the messages that wait, and PendingCancelled those of them that are to run no node.
	Pending          int `json:"pending,omitempty"`
	PendingCancelled int `json:"pendingCancelled,omitempty"`
}

func turnsOf(t *journal.Thread) Turns {
	turns := Turns{Turn: t.Turn, Pending: len(t.Pending)}
	for i := range t.Pending {
		if t.Pending[i].Cancelled {
			turns.PendingCancelled++
		}
	}
	switch {
	case t.Declined != nil:
		turns.Declined = t.Declined.Message
	case t.Root.Scope.Phase == journal.Forward:
	case t.OwesUndo():
		turns.Undo = UndoOwed
	case t.Finished():
		turns.Undo = UndoDone
	case t.Status == checkpoint.Failed:
		turns.Undo = UndoFailed
	default:
		turns.Undo = UndoBegun
	}
	return turns
}

// TurnText names the turn for a person.
func (t Turns) TurnText() string {
	if t.Turn == 0 {
		return "none has begun"
	}
	return strconv.Itoa(t.Turn)
}

// MessagesText says how many messages wait. It is empty if none does.
func (t Turns) MessagesText() string {
	switch {
	case t.Pending == 0:
		return ""
	case t.PendingCancelled == 0:
		return fmt.Sprintf("%d waiting", t.Pending)
	default:
		return fmt.Sprintf("%d waiting, %d of them cancelled", t.Pending, t.PendingCancelled)
	}
}

var undoTexts = map[UndoStatus]string{
	UndoOwed:   "has yet to begin",
	UndoBegun:  "is under way",
	UndoFailed: "has failed; Resume tries it again, and another cancel gives it up",
	UndoDone:   "is done",
}

// UndoText completes a sentence that begins "The undo". It is empty if there is none.
func (t Turns) UndoText() string { return undoTexts[t.Undo] }

// A reach is what a cancel would end.
type reach struct {
	// turn is the present turn's own work, and givesUp its failed undo.
	turn, givesUp bool
	messages      int
}

func reachOf(t *journal.Thread) reach {
	turns := turnsOf(t)
	return reach{
		turn:     !t.Finished() && t.Root.Scope.Phase == journal.Forward,
		givesUp:  turns.Undo == UndoFailed,
		messages: turns.Pending - turns.PendingCancelled,
	}
}

// Cancel ends a thread's turn and those that wait, unless they are over already.
// It says what it did, and what it leaves for the application to run.
func (s Store) Cancel(ctx context.Context, id string) (result string, err error) {
	// The thread is read first, since the application may move it on as soon as the cancel is saved.
	v, err := s.Threads.Load(ctx, id)
	if err != nil {
		return "", err
	}
	r := reachOf(v.Thread)
	if err := v.Apply(new(journal.Cancelled)); err != nil {
		return "", err
	}
	return r.describe(v.Thread), s.post(func(threads thread.Store) error {
		if err := threads.Cancel(ctx, id, journal.Cancelled{}); err != nil {
			return err
		}
		return settle(ctx, threads, id, "cancel")
	})
}

// describe tells of a cancel that has left the thread as after.
func (r reach) describe(after *journal.Thread) string {
	var did string
	switch messages := Count(r.messages, "waiting message"); {
	case r.givesUp && r.messages > 0:
		did = "gave up its failed undo, and cancelled " + messages
	case r.givesUp:
		did = "gave up its failed undo"
	case r.turn && r.messages > 0:
		did = "cancelled, with " + messages
	case r.turn:
		did = "cancelled"
	case r.messages > 0:
		did = "cancelled " + messages
	case after.Idle():
		did = "already " + string(after.Status)
	default:
		did = "already cancelled"
	}
	var left []string
	turns := turnsOf(after)
	switch turns.Undo {
	case UndoOwed:
		left = append(left, "run its undo")
	case UndoBegun:
		left = append(left, "finish its undo")
	case UndoFailed, UndoDone:
	}
	if turns.Pending > 0 {
		left = append(left, "pass "+Count(turns.Pending, "message")+" to the turn method")
	}
	if left == nil {
		return did
	}
	return did + "; the application has yet to " + strings.Join(left, ", and to ")
}
