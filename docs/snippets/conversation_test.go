package snippets

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"testing"
	"testing/synctest"

	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

// flakyModel breaks off its first reply.
func flakyModel() func(context.Context, []string) iter.Seq2[string, error] {
	broken := errors.New("connection reset")
	return func(context.Context, []string) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) {
			_ = yield("High ", nil) && yield("tide.", broken)
			broken = nil
		}
	}
}

func TestConversation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, g := t.Context(), NewAssistantGraph(&Assistant{Model: flakyModel()}, memory.New())
		go func() { _ = g.Serve(ctx) }()

		sent, err := g.Send(ctx, "chat-1", Message{Text: "When?"}, runtime.Detach(), runtime.WithRequestID("message-1"))
		check(t, err)

		replies := map[string]string{} // by execution id
		for e, err := range g.Stream(ctx, "chat-1", sent.Cursor) {
			check(t, err)
			if e.Kind == runtime.EventEmit && e.Name == "Text" {
				var token string
				check(t, json.Unmarshal(e.JSON, &token))
				replies[e.ExecutionID] += token
			} else if e.Kind == runtime.EventReset {
				delete(replies, e.ExecutionID)
			}
			if e.Kind == runtime.EventRunEnd && e.Turn == sent.Turn || e.Turn > sent.Turn {
				break
			}
		}
		if len(replies) != 1 {
			t.Errorf("got the replies %q", replies)
		}
		for _, reply := range replies {
			if reply != "High tide." {
				t.Errorf("got the reply %q", reply)
			}
		}
	})
}

func TestCancelledTripIsReleased(t *testing.T) {
	for name, cutShort := range map[string]bool{"while booking": true, "afterwards": false} {
		t.Run(name, func(t *testing.T) {
			var g *runtime.Graph[Trip]
			var reserved, voided string
			g = NewAgencyGraph(&Agency{
				Reserve: func(ctx context.Context, key string) error {
					if reserved = key; cutShort {
						check(t, g.Cancel(ctx, "trip"))
						<-ctx.Done()
					}
					return ctx.Err()
				},
				Void: func(_ context.Context, key string) error { voided += key; return nil },
			}, memory.New())
			_, err := g.Run(t.Context(), "trip", Trip{})
			check(t, errors.Join(err, g.Cancel(t.Context(), "trip")))
			res, err := g.Resume(t.Context(), "trip")
			if check(t, err); res.Status != runtime.Cancelled || voided != reserved {
				t.Errorf("the trip is %s, with %q reserved and %q voided", res.Status, reserved, voided)
			}
		})
	}
}
