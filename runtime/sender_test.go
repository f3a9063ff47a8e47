package runtime_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/runtime"
)

func TestRepeatedDetachedSendHasItsWholeTurnAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").hearing().node("A", "B", publishing("a", 0)).node("B", "END", publishing("b", time.Minute)).inMemory()
		serve(t, g)
		for turn := 1; turn <= 2; turn++ {
			id := runtime.WithRequestID(fmt.Sprint(turn))
			first := queue(t, g, "hi", id)
			var repeats []result
			for range 2 { // in its second node, and after its end
				time.Sleep(40 * time.Second)
				repeats = append(repeats, queue(t, g, "hi", id))
			}
			for _, res := range repeats {
				equal(t, "status and state", []any{res.Status, res.State}, []any{first.Status, first.State})
				equal(t, "events", told(streamed(t, g, "t", res.Cursor)), fmt.Sprint("| a /A | b /B | complete:", turn))
			}
		}
	})
}

func TestRepeatedSendKnowsHowAPrunedTurnEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := chat().inMemory()
		send := func(text string, opts ...runtime.Option) (result, error) {
			return g.Send(t.Context(), "t", say(text), append(opts, runtime.WithRequestID(text))...)
		}
		expect(t, runtime.Complete)(send("a"))
		expect(t, runtime.Failed, errBoom)(send("fail"))
		expect(t, runtime.Yielded)(send("ask"))
		_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 1})
		must(t, err)
		equal(t, "questions", expect(t, runtime.Complete)(send("a")).Questions, nil)
		wantText(t, errorOf(send("fail")), "pruned")
		equal(t, "events", told(streamed(t, g, "t", expect(t, runtime.Queued)(send("a", runtime.Detach())).Cursor)), "missed | ?ok /R yielded:3")
	})
}

func TestWaitTellsOfARefusedMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := chat().inMemory()
		serve(t, g)
		queue(t, g, "a rude")
		wantTurn(t, expect(t, runtime.Failed, errRude)(g.Wait(t.Context(), "t")), 2, 0)
	})
}

func TestMessagesBudgetHoldsAtOnce(t *testing.T) {
	g := newFlow("R").hearing().node("R", "END", spending(2)).inMemory()
	expect(t, runtime.Failed, runtime.ErrBudget)(g.Send(t.Context(), "t", say("a"), runtime.WithBudget(1)))
	wantTurn(t, expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("b"), runtime.WithBudget(5))), 2, 0)
	queue(t, g, "c", runtime.WithBudget(5))
	expect(t, runtime.Complete)(g.Resume(t.Context(), "t", runtime.WithBudget(10)))
}

func TestContextValuesReachOnlyTheCallersOwnTurn(t *testing.T) {
	type userKey struct{}
	as := func(user string) context.Context { return context.WithValue(t.Context(), userKey{}, user) }
	f := chat()
	f.nodes[0].Next = names("Who")
	g := f.node("Who", "END", func(ctx context.Context, s *state) error {
		s.Results = append(s.Results, fmt.Sprint(s.Text, ":", ctx.Value(userKey{})))
		return nil
	}).inMemory()
	queue(t, g, "first")
	asked := expect(t, runtime.Yielded)(g.Send(as("asker"), "t", say("ask")))
	queue(t, g, "third")
	expect(t, runtime.Complete)(g.ResumeWithInput(as("approver"), "t", asked.Questions[0].ID, say("yes")))
	res := expect(t, runtime.Complete)(g.Send(as("sender"), "t", say("last")))
	equal(t, "users", res.State.Results, names("first:<nil> ask:approver third:<nil> last:sender"))
}
