package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

// racing waits for an answer, two signals or the state's N hours, and adds the winner and all the values to the trail.
func racing(ctx context.Context, s *state) error {
	var a approval
	var paid, sent amount
	key, err := runtime.First(ctx, runtime.Asking(&a, "ok", "OK? "+s.Text), runtime.Awaiting(&paid, "paid"),
		runtime.Awaiting(&sent, "sent"), runtime.Sleeping("late", time.Duration(s.N)*time.Hour))
	s.Trail = append(s.Trail, fmt.Sprint(key, ":", a.Note, paid.Cents, "+", sent.Cents))
	return err
}

// An act is done to thread "t", whose question has the given id, and runs nothing.
type act func(t *testing.T, g *graph, question string)

func answering(want ...error) act {
	return func(t *testing.T, g *graph, question string) {
		_, err := g.ResumeWithInput(t.Context(), "t", question, approval{Note: "yes"}, runtime.Detach())
		if wantError(t, err, want...); len(want) == 0 {
			must(t, err)
		}
	}
}

func signalling(key string, cents int32) act {
	return func(t *testing.T, g *graph, _ string) { must(t, g.Signal(t.Context(), "t", key, amount{Cents: cents})) }
}

func passing(d time.Duration) act { return func(*testing.T, *graph, string) { time.Sleep(d) } }

func TestFirstGoesByWhatWasSavedFirst(t *testing.T) {
	for name, c := range map[string]struct {
		acts []act
		want string
	}{
		"an answer":             {[]act{answering(), signalling("paid", 1), passing(2 * time.Hour)}, "ok:yes0+0 1"},
		"a signal":              {[]act{signalling("sent", 2), signalling("paid", 1), answering(runtime.ErrNotAsked)}, "sent:0+2 1"},
		"a signal just in time": {[]act{passing(59 * time.Minute), signalling("paid", 2), passing(time.Hour), signalling("paid", 1)}, "paid:2+0 1"},
		"the time":              {[]act{passing(61 * time.Minute), answering(runtime.ErrNotAsked), signalling("paid", 1)}, "late:0+0 1"},
	} {
		t.Run(name, func(t *testing.T) {
			withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
				g := newFlow("A").node("A", "B", racing).node("B", "END", awaitingPayment()).on(store)
				res := expect(t, runtime.Yielded)(recovering(t, g)(g.Run(t.Context(), "t", state{N: 1})))
				equal(t, "wakes in", time.Until(res.WakeAt), time.Hour)
				for _, do := range c.acts {
					do(t, g, res.Questions[0].ID)
				}
				res = expect(t, runtime.Complete)(recovering(t, g)(g.Wake(t.Context(), "t")))
				equal(t, "winner and next payment", res.State.Trail[1]+" "+res.State.Trail[3], c.want)
			})
		})
	}
}

func TestFirstWorksInEveryKindOfWork(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var winners []string
		g := add(newFlow("A"), "A", "END", func(ctx context.Context, _ *state) error {
			own := state{N: 1}
			err := inTurn(racing, racing, racing)(ctx, &own)
			winners = own.Trail
			return err
		}).inMemory()
		serve(t, g)
		first := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
		time.Sleep(90 * time.Minute)
		signalling("paid", 5)(t, g, "")
		synctest.Wait()
		answering(runtime.ErrNotAsked)(t, g, first.ID)
		equal(t, "questions", len(settled(t, g, runtime.Yielded).Questions), 1)
		expect(t, runtime.Complete)(answer(t, g, "ok"))
		equal(t, "winners", winners, names("late:0+0 paid:5+0 ok:yes0+0"))
	})
}

func TestFirstTakesTheOldestQueuedSignalThatFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked int
		g := newFlow("A").node("A", "END", inTurn(racing, racing, racing)).inMemory(runtime.WithObserver(func(e runtime.Event) {
			if e.Kind == runtime.EventQuestion {
				asked++
			}
		}))
		expect(t, runtime.Queued)(g.Run(t.Context(), "t", state{}, runtime.Detach()))
		must(t, g.Signal(t.Context(), "t", "paid", raw(`"no amount"`)))
		signalling("sent", 1)(t, g, "")
		signalling("paid", 2)(t, g, "")
		signalling("sent", 3)(t, g, "")
		wantTrail(t, expect(t, runtime.Complete)(g.Wake(t.Context(), "t")), "A sent:0+1 paid:2+0 sent:0+3")
		equal(t, "questions told of, and the stream", []any{asked, told(streamed(t, g, "t", ""))}, []any{0, "| /A | complete:1"})
	})
}

func TestQuestionInARaceExpiresAtItsRivalsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A").node("A", "END", racing).inMemory()
		q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{N: 1})).Questions[0]
		equal(t, "it expires in", time.Until(q.ExpiresAt), time.Hour)
		equal(t, "in the stream", streamed(t, g, "t", "")[1].Data, any(q))
	})
}

func TestFirstOfTimes(t *testing.T) {
	var a approval
	for name, c := range map[string]struct {
		waits func(now time.Time) []runtime.Wait
		want  string
	}{
		"equal times": {func(now time.Time) []runtime.Wait {
			return []runtime.Wait{runtime.Sleeping("c", 2*time.Hour), runtime.SleepingUntil("b", now.Add(time.Hour)), runtime.Sleeping("a", time.Hour)}
		}, "b false 1h0m0s"},
		"past times": {func(now time.Time) []runtime.Wait {
			return []runtime.Wait{runtime.Sleeping("now", 0), runtime.SleepingUntil("recent", now.Add(-time.Hour)), runtime.SleepingUntil("zero", time.Time{})}
		}, "zero false 0s"},
		"an expiry": {func(time.Time) []runtime.Wait {
			return []runtime.Wait{runtime.SleepingUntil("never", time.Unix(1<<60, 0)), runtime.Asking(&a, "ok", "OK?", runtime.Within(time.Minute))}
		}, "ok true 1m0s"},
	} {
		bubble(t, name, func(t *testing.T) {
			began := time.Now()
			g := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
				key, err := runtime.First(ctx, c.waits(began)...)
				s.Text = fmt.Sprint(key, " ", errors.Is(err, runtime.ErrExpired), " ", time.Since(began).Truncate(time.Second))
				return nil
			}).inMemory()
			serve(t, g)
			must(t, errorOf(g.Run(t.Context(), "t", state{})))
			time.Sleep(3 * time.Hour)
			equal(t, "winner, expired and when", settled(t, g, runtime.Complete).State.Text, c.want)
		})
	}
}

func TestUpdateRetimesARaceAndReplacesItsQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := newFlow("A").node("A", "END", racing).inMemory(), time.Now()
		old := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{N: 1})).Questions[0]
		answering()(t, g, old.ID)
		time.Sleep(2 * time.Hour)
		edited(t, g, func(s *state) { s.N, s.Text = 5, "now" })
		res := expect(t, runtime.Yielded)(g.Resume(t.Context(), "t"))
		equal(t, "question, time and answers set aside", []any{res.Questions[0].Message, res.WakeAt.Sub(began), res.SetAside}, []any{"OK? now", 5 * time.Hour, []string{old.ID}})
		signalling("paid", 1)(t, g, "")
		equal(t, "questions", len(settled(t, g, runtime.Queued).Questions), 0)
		wantTrail(t, expect(t, runtime.Complete)(g.Wake(t.Context(), "t")), "A paid:1+0")
	})
}

func TestSleepUntilKeepsItsInstantAcrossAnUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		g := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
			return runtime.SleepUntil(ctx, "opening", began.Add(time.Duration(s.N)*time.Hour))
		}).on(memory.New())
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{N: 5}))
		for _, hours := range []int{5, 9} {
			time.Sleep(time.Hour)
			edited(t, g, func(s *state) { s.N, s.Total = hours, s.Total+1 })
			equal(t, "hours", expect(t, runtime.Yielded)(g.Resume(t.Context(), "t")).WakeAt.Sub(began), time.Duration(hours)*time.Hour)
		}
	})
}

func TestFirstRefusesWhatItCannotWaitFor(t *testing.T) {
	var a approval
	for want, waits := range map[string][]runtime.Wait{
		"nothing to wait for":        nil,
		`two waits with the key "k"`: {runtime.Asking(&a, "k", "OK?"), runtime.Sleeping("k", time.Hour)},
		"nil pointer":                {runtime.Awaiting[amount](nil, "k")},
		"wait 2 of First is zero":    {runtime.Sleeping("k", time.Hour), {}},
		"the key is empty":           {runtime.Sleeping("k", time.Hour), runtime.Awaiting(&a, "")},
	} {
		g := newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error { return errorOf(runtime.First(ctx, waits...)) }).inMemory()
		wantText(t, expect(t, runtime.Failed, runtime.ErrInvalidInput)(g.Run(t.Context(), "t", state{})).Err, want)
	}
}
