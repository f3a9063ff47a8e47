package runtime_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
)

func TestQuestionExpiresAtItsRivalsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").node("A", "END", racing).inMemory()
		res := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{N: 1}))
		equal(t, "expires in", time.Until(res.Questions[0].ExpiresAt), time.Hour)
	})
}

func TestReplacedAnswerIsSetAsideThoughARivalWinsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flaky := failing(1, runtime.Retryable(errBoom)) // so the attempt that waits finds the race decided
		g := newFlow("A").node("A", "END", inTurn(racing, flaky, asking("next"))).inMemory()
		question := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{N: 1})).Questions[0].ID
		answering()(t, g, question)
		signalling("paid", 1)(t, g, "")
		must(t, g.Update(t.Context(), "t", func(s *state) error { s.Text = "changed"; return nil }))
		equal(t, "set aside", expect(t, runtime.Yielded)(g.Resume(t.Context(), "t")).SetAside, []string{question})
	})
}

func TestOldestSignalWinsThoughAStepThatAnUpdateReplacesHasIt(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		f := newFlow("A").step("Wait")
		g := f.node("A", "END", func(ctx context.Context, s *state) error {
			winner, err := f.call(ctx, "Wait", "about"+s.Text, "", func(ctx context.Context, _ string) (string, error) {
				own := state{N: 1}
				err := racing(ctx, &own)
				return own.Trail[0], err
			})
			if s.Trail = append(s.Trail, winner); err != nil {
				return err
			}
			return racing(ctx, s)
		}).on(store)
		expect(t, runtime.Yielded)(recovering(t, g)(g.Run(t.Context(), "t", state{N: 1})))
		signalling("sent", 1)(t, g, "")
		signalling("paid", 2)(t, g, "")
		edit := func(s *state) error { s.Text = "changed"; return nil }
		if g.Update(t.Context(), "t", edit) != nil { // it may be the commit that crashes
			must(t, g.Update(t.Context(), "t", edit))
		}
		wantTrail(t, expect(t, runtime.Complete)(recovering(t, g)(g.Resume(t.Context(), "t"))), "A sent:0+1 paid:2+0")
	})
}
