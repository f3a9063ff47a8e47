//go:build cgo

package formattest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime"
)

const chatThread = "chat"

// lasting keeps the fixture's events whenever it is read.
var lasting = runtime.WithStreamRetention(200 * 365 * 24 * time.Hour)

func newCounter(store checkpoint.Store, key string) *runtime.Graph[Chat] {
	return NewCounterGraph(&Counter{Tables: NewTableGraph(new(Table), checkpoint.Discard), Key: key}, store, lasting)
}

// stageChat leaves a conversation in the middle of its third turn's undo, with a message behind that.
func stageChat(t *testing.T, store checkpoint.Store) {
	g := newCounter(store, "table")
	for _, text := range []string{"", "fail", "lunch"} {
		if res, err := g.Send(t.Context(), chatThread, Line{text}); res.Turn == 0 {
			t.Fatal(err)
		}
	}
	_, err := newCounter(store, "booth").Send(t.Context(), chatThread, Line{"dinner"}, runtime.IfBusy(runtime.Interrupt), runtime.WithRequestID("dinner"))
	if !errors.Is(err, runtime.ErrConflict) {
		t.Fatal(err)
	}
	_, err = g.Resume(t.Context(), chatThread)
	ok(t, err)
}

func TestSavedConversationGoesOn(t *testing.T) {
	for format := 2; format <= journal.Format; format++ {
		eachFixture(t, folderOf(format), func(t *testing.T, store checkpoint.Store) {
			ctx, g := t.Context(), newCounter(store, "table")
			res, err := g.Send(ctx, chatThread, Line{"dinner"}, runtime.WithRequestID("dinner"))
			if ok(t, err); res.Turn != 4 || res.Pending != 1 {
				t.Fatalf("the message is that of turn %d, and %d wait", res.Turn, res.Pending)
			}
			var published []string
			for e, err := range g.Stream(ctx, chatThread, "") {
				ok(t, err)
				switch {
				case e.Kind == runtime.EventEmit:
					published = append(published, string(e.JSON))
				case e.Kind == runtime.EventReset:
					published = published[:len(published)-1]
				case e.Kind == runtime.EventQuestion && len(res.Questions) > 0 && e.Data.(runtime.Question).ID == res.Questions[0].ID:
					res, err = g.ResumeWithInput(ctx, chatThread, res.Questions[0].ID, Approval{})
					ok(t, err)
				}
				if e.Status == runtime.Complete {
					break
				}
			}
			if got := strings.Join(published, " "); got != `"lunch" "Confirm" "dinner"` || !slices.Equal(res.State.Lines, []string{"fail", "lunch", "dinner"}) {
				t.Errorf("it published %s, and ended with %q", got, res.State.Lines)
			}
		})
	}
}
