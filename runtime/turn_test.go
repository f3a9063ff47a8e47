package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

var (
	errRude   = errors.New("rude")
	interrupt = runtime.IfBusy(runtime.Interrupt)
	reject    = runtime.IfBusy(runtime.Reject)
)

func say(text string) approval { return approval{Note: text} }

// hearing gives the flow a turn method that puts a message in Text and on the trail. It refuses "rude", once it has done that.
func (f *flow) hearing() *flow {
	f.turn = spec.NewTurn(approval{}.TakelnInput(), func(s *state, m approval) error {
		s.Text, s.Trail = m.Note, append(s.Trail, m.Note)
		if m.Note == "rude" {
			return errRude
		}
		return nil
	})
	return f
}

// chat has one node, which does what the last message names.
func chat() *flow {
	return newFlow("R").hearing().node("R", "END", func(ctx context.Context, s *state) error {
		switch s.Text {
		case "ask":
			return asking("ok")(ctx, s)
		case "slow":
			return after(time.Minute, nil)(ctx, s)
		case "fail":
			return errBoom
		default:
			return nil
		}
	})
}

// queue sends each of the messages to thread "t", detached.
func queue(t *testing.T, g *graph, messages string, opts ...runtime.Option) (last result) {
	t.Helper()
	for _, text := range names(messages) {
		var err error
		last, err = g.Send(t.Context(), "t", say(text), append(opts, runtime.Detach())...)
		must(t, err)
	}
	return last
}

func wantTurn(t *testing.T, res result, turn, pending int) {
	t.Helper()
	equal(t, "turn and pending", [2]int{res.Turn, res.Pending}, [2]int{turn, pending})
}

func TestSendCreatesAndContinuesAThread(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := chat().on(store)
		wantTurn(t, expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a"))), 1, 0)
		wantTurn(t, expect(t, runtime.Complete)(g.Continue(t.Context(), "t", nil)), 2, 0)
		res := expect(t, runtime.Complete)(chat().on(store).Send(t.Context(), "t", raw(`{"OK":true,"Note":"b"}`)))
		wantTurn(t, res, 3, 0)
		wantTrail(t, res, "a R R b R")
	})
}

func TestSendWithoutAStore(t *testing.T) {
	g := chat().on(checkpoint.Discard)
	wantTrail(t, expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a"))), "a R")
	expect(t, runtime.Failed, errRude)(g.Send(t.Context(), "t", say("rude")))
	wantText(t, errorOf(g.Send(t.Context(), "t", say("a"), runtime.Detach())), "Detach needs a store")
}

func TestDetachedMessagesWaitInOrder(t *testing.T) {
	ways := map[string]func(*testing.T, *graph){
		"Resume": func(t *testing.T, g *graph) { expect(t, runtime.Complete)(g.Resume(t.Context(), "t")) },
		"Wake":   func(t *testing.T, g *graph) { expect(t, runtime.Complete)(g.Wake(t.Context(), "t")) },
		"Serve":  func(t *testing.T, g *graph) { serve(t, g) },
	}
	for name, run := range ways {
		bubble(t, name, func(t *testing.T) {
			f := chat()
			g := f.inMemory()
			for i, text := range names("a b c") {
				res := queue(t, g, text)
				equal(t, "status", res.Status, runtime.Queued)
				wantTurn(t, res, i+1, i+1)
			}
			f.wantCalls(t, calls{})
			wantListed(t, g, runtime.Queued)
			run(t, g)
			res := expect(t, runtime.Complete)(g.Wait(t.Context(), "t"))
			wantTrail(t, res, "a R b R c R")
			wantTurn(t, res, 3, 0)
		})
	}
}

func TestSendRunsEarlierTurnsButNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := chat().inMemory()
		queue(t, g, "a")
		time.AfterFunc(time.Second, func() { queue(t, g, "c") })
		res := expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("slow")))
		wantTrail(t, res, "a R slow R")
		wantTurn(t, res, 2, 1)
		wantTurn(t, settled(t, g, runtime.Queued), 2, 1)
	})
}

func TestSenderGetsItsOwnTurnFromAnotherHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		serve(t, chat().on(store))
		g := chat().on(store)
		queue(t, g, "slow")
		time.Sleep(10 * time.Second)
		time.AfterFunc(time.Second, func() { queue(t, g, "later") })
		res := expect(t, runtime.Failed, errBoom)(g.Send(t.Context(), "t", say("fail")))
		wantTrail(t, res, "slow R fail")
		equal(t, "turn", res.Turn, 2)
		wantTrail(t, expect(t, runtime.Complete)(g.Wait(t.Context(), "t")), "slow R fail later R")
	})
}

func TestMessageWaitsBehindAQuestion(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := chat().on(store)
		asked := expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("ask")))
		res := expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("b")))
		wantTurn(t, res, 2, 1)
		equal(t, "questions", res.Questions, asked.Questions)
		wantListed(t, g, runtime.Yielded)
		wantTurn(t, expect(t, runtime.Yielded)(g.Wait(t.Context(), "t")), 1, 1)
		wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", asked.Questions[0].ID, say("yes"))), "ask R yes b R")
	})
}

func TestRejectLetsOneOfManyIn(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := chat().on(store)
		for round := range 20 {
			var senders sync.WaitGroup
			errs := make([]error, 8)
			for i := range errs {
				senders.Go(func() { _, errs[i] = g.Send(t.Context(), "t", say("a"), reject, runtime.Detach()) })
			}
			senders.Wait()
			refused := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
			equal(t, "refusals", len(refused), 7)
			for _, err := range refused {
				wantError(t, err, runtime.ErrUnfinished)
			}
			wantTurn(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), round+1, 0)
		}
	})
}

func TestInterruptEndsTheTurnAndThoseThatWait(t *testing.T) {
	for first, status := range map[string]runtime.Status{"slow": runtime.Cancelled, "ask": runtime.Yielded} {
		bubble(t, first, func(t *testing.T) {
			g := chat().inMemory()
			var sender sync.WaitGroup
			sender.Go(func() { expect(t, status)(g.Send(t.Context(), "t", say(first))) })
			synctest.Wait()
			queue(t, g, "b c")
			res := expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("d"), interrupt))
			sender.Wait()
			wantTrail(t, res, first+" b c d R")
			wantTurn(t, res, 4, 0)
		})
	}
}

func TestCancelHearsTheMessagesThatWait(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		f := chat()
		g := f.on(store)
		queue(t, g, "a rude b")
		must(t, g.Cancel(t.Context(), "t"))
		res := expect(t, runtime.Cancelled)(g.Get(t.Context(), "t"))
		wantTrail(t, res, "a b")
		wantTurn(t, res, 3, 0)
		f.wantCalls(t, calls{})
	})
}

func TestRepeatedRequestsActOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, id := chat().inMemory(), runtime.WithRequestID
		serve(t, g)
		queue(t, g, "ask ask", id("1"))
		settled(t, g, runtime.Yielded)
		queue(t, g, "slow", id("2"), interrupt)
		time.Sleep(10 * time.Second)
		wantTurn(t, queue(t, g, "slow", id("2"), interrupt), 2, 1)
		wantTrail(t, expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("slow"), id("2"), reject)), "ask slow R")
		wantTurn(t, expect(t, runtime.Cancelled)(g.Send(t.Context(), "t", say("ask"), id("1"))), 1, 1)

		must(t, g.Cancel(t.Context(), "t", id("3"))) // there is nothing to end
		queue(t, g, "slow")
		time.Sleep(10 * time.Second)
		must(t, g.Cancel(t.Context(), "t", id("3")))
		wantTrail(t, expect(t, runtime.Complete)(g.Wait(t.Context(), "t")), "ask slow R slow R")
	})
}

func TestFailedTurnMethodChangesNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := chat().on(store)
		for turn, trail := range []string{"", "a R"} {
			res := expect(t, runtime.Failed, errRude)(g.Send(t.Context(), "t", say("rude"), runtime.WithRequestID(trail+".")))
			wantTrail(t, res, trail)
			wantTurn(t, res, 2*turn+1, 0)
			wantTrail(t, expect(t, runtime.Complete)(g.Get(t.Context(), "t")), trail)
			expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a")))
			wantText(t, errorOf(g.Send(t.Context(), "t", say("rude"), runtime.WithRequestID(trail+"."))), "rude")
		}
		queue(t, g, "rude")
		wantTrail(t, expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("b"))), "a R a R b R")
	})
}

func TestTurnMethodThatPanicsFailsItsTurn(t *testing.T) {
	f := chat()
	f.turn = spec.NewTurn(approval{}.TakelnInput(), func(*state, approval) error { panic("out of ink") })
	res, err := f.inMemory().Send(t.Context(), "t", say("a"))
	equal(t, "status", res.Status, runtime.Failed)
	wantText(t, err, "out of ink")
}

func TestFailedTurnMakesWayForTheNext(t *testing.T) {
	g := chat().inMemory()
	expect(t, runtime.Failed, errBoom)(g.Send(t.Context(), "t", say("fail")))
	wantTrail(t, expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a"))), "fail a R")
	queue(t, g, "fail b")
	wantTrail(t, expect(t, runtime.Complete)(g.Wake(t.Context(), "t")), "fail a R fail b R")
}

func TestFailedTurnStaysIfItHasAnUndoOrNoMoney(t *testing.T) {
	t.Run("undo", func(t *testing.T) {
		g := chat().undoneBy("Undo", nil).inMemory()
		expect(t, runtime.Failed, errBoom)(g.Send(t.Context(), "t", say("fail")))
		wantTurn(t, expect(t, runtime.Failed, errBoom)(g.Send(t.Context(), "t", say("a"))), 2, 1)
		wantListed(t, g, runtime.Failed)
		wantTrail(t, expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("b"), interrupt)), "fail Undo a b R")
	})
	t.Run("budget", func(t *testing.T) {
		g := newFlow("R").hearing().node("R", "END", spending(2)).inMemory(runtime.WithBudget(1))
		expect(t, runtime.Failed, runtime.ErrBudget)(g.Send(t.Context(), "t", say("a")))
		wantTurn(t, expect(t, runtime.Failed, runtime.ErrBudget)(g.Send(t.Context(), "t", say("b"))), 2, 1)
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t", runtime.WithBudget(10))), "a R b R")
	})
}

func TestUnreadableMessageStaysQueued(t *testing.T) {
	store := memory.New()
	queue(t, chat().on(store), "a")
	other, deaf := chat(), chat()
	other.turn, deaf.turn = spec.NewTurn(amount{}.TakelnInput(), func(*state, amount) error { return nil }), nil
	for _, f := range []*flow{other, deaf} {
		res, err := f.on(store).Wake(t.Context(), "t")
		wantText(t, err, "stays queued")
		wantTurn(t, res, 0, 1)
	}
	wantTrail(t, expect(t, runtime.Complete)(chat().on(store).Wake(t.Context(), "t")), "a R")
}

func TestThreadWithAMessageIsUnfinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		g := chat().on(store)
		done := expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a")))
		queue(t, g, "b")
		wantError(t, errorOf(g.Continue(t.Context(), "t", nil)), runtime.ErrUnfinished)
		_, err := g.Prune(t.Context(), runtime.Retention{DeleteFinished: true})
		must(t, err)
		must(t, g.Fork(t.Context(), "t", done.CheckpointID, "fork"))
		wantTurn(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "fork")), 1, 0)
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "a R b R")
	})
}

func TestPruneLosesNoAcknowledgedMessage(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		g := chat().on(store)
		for range 100 {
			expect(t, runtime.Complete)(g.Continue(t.Context(), "t", nil))
			var pruner sync.WaitGroup
			pruner.Go(func() {
				if _, err := g.Prune(t.Context(), runtime.Retention{DeleteFinished: true}); err != nil {
					t.Error(err)
				}
			})
			queue(t, g, "kept")
			pruner.Wait()
			equal(t, "text", expect(t, runtime.Complete)(g.Resume(t.Context(), "t")).State.Text, "kept")
			expect(t, runtime.Complete)(g.Continue(t.Context(), "t", noting("")))
		}
	})
}

func TestDetachedContinueOfABusyThreadIsRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := chat().inMemory()
		serve(t, g)
		queue(t, g, "slow")
		time.Sleep(10 * time.Second)
		began := time.Now()
		expect(t, runtime.Running, runtime.ErrUnfinished)(g.Continue(t.Context(), "t", nil, runtime.Detach()))
		equal(t, "time taken", time.Since(began), 0)
	})
}

func TestConcurrentSendersEachGetTheirOwnTurn(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		const senders, each = 10, 10
		var group sync.WaitGroup
		heard := make([]string, senders*each)
		for i := range senders {
			g := chat().on(store)
			group.Go(func() {
				for k := range each {
					text := fmt.Sprint(i, "-", k)
					res, err := g.Send(t.Context(), "t", say(text))
					if err != nil || res.Status != runtime.Complete || res.State.Text != text || len(res.State.Trail) != 2*res.Turn {
						t.Errorf("sending %s: got %s in turn %d with %q, and error %v", text, res.Status, res.Turn, res.State.Text, err)
						return
					}
					heard[res.Turn-1] = text
				}
			})
		}
		group.Wait()
		wantTrail(t, expect(t, runtime.Complete)(chat().on(store).Get(t.Context(), "t")), strings.Join(heard, " R ")+" R")
	})
}

func TestMessagesSurviveACrashInAnyCommit(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		g := chat().on(store)
		for i, text := range names("a rude fail b") {
			for range 2 {
				res, _ := g.Send(t.Context(), "t", say(text), runtime.WithRequestID(fmt.Sprint(i)))
				equal(t, "turn", res.Turn, i+1)
			}
		}
		res := expect(t, runtime.Complete)(recovering(t, g)(g.Resume(t.Context(), "t")))
		wantTrail(t, res, "a R fail b R")
		wantTurn(t, res, 4, 0)
	})
}

func TestBadSendSavesNothing(t *testing.T) {
	store := memory.New()
	g := chat().on(store)
	expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("ask")))
	check := unchanged(t, store)
	for want, err := range map[string]error{
		"no //takeln:turn": errorOf(abc(nil).on(store).Send(t.Context(), "t", say("a"))),
		"takes a":          errorOf(g.Send(t.Context(), "t", amount{})),
		"OK":               errorOf(g.Send(t.Context(), "t", raw(`{"Note":"a"}`))),
		"Nope":             errorOf(g.Send(t.Context(), "new", raw(`{"OK":true,"Nope":1}`))),
		"JSON":             errorOf(g.Send(t.Context(), "t", raw(`{`))),
		"nil":              errorOf(g.Send(t.Context(), "t", nil)),
		"IfBusy: 7":        errorOf(g.Send(t.Context(), "t", say("a"), runtime.IfBusy(7))),
		"IfBusy":           errorOf(g.Resume(t.Context(), "t", reject)),
	} {
		wantText(t, err, want)
		wantError(t, err, runtime.ErrInvalidInput)
	}
	check()
	wantError(t, errorOf(g.Get(t.Context(), "new")), runtime.ErrNoThread)
}

func TestSecretMessageNeedsKeys(t *testing.T) {
	f, store := chat(), openSQLite(t, filepath.Join(t.TempDir(), "threads.db"))
	f.turn = spec.NewTurn(testgraph.Card{}.TakelnInput(), func(*state, testgraph.Card) error { return nil })
	wantText(t, errorOf(f.on(store).Send(t.Context(), "t", raw(`{"Holder":"h","Number":"4111","Paid":true}`))), "WithKeys")
	for range 2 {
		expect(t, runtime.Queued)(f.on(store, runtime.WithKeys(key(1))).Send(t.Context(), "t", testgraph.Card{Number: "4111"}, runtime.Detach()))
	}
	equal(t, "in the clear", stores(t, store, "t", "4111"), false)
}

func TestSendToItsOwnThreadMustBeDetached(t *testing.T) {
	var g *graph
	g = newFlow("R").hearing().node("R", "END", func(ctx context.Context, s *state) error {
		if s.Text != "a" {
			return nil
		}
		wantText(t, errorOf(g.Send(ctx, "t", say("never"))), "its own thread")
		wantText(t, errorOf(g.Wait(ctx, "t")), "its own thread")
		return errorOf(g.Send(ctx, "t", say("b"), runtime.Detach()))
	}).inMemory()
	expect(t, runtime.Complete)(g.Send(t.Context(), "t", say("a")))
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "a R b R")
}

func TestWaitingMessagesAreLimited(t *testing.T) {
	g := chat().inMemory()
	wantTurn(t, queue(t, g, strings.Repeat("a ", 1000)), 1000, 1000)
	wantError(t, errorOf(g.Send(t.Context(), "t", say("a"))), runtime.ErrTooLarge)
	wantTurn(t, expect(t, runtime.Complete)(g.Wake(t.Context(), "t")), 1000, 0)
}

func TestWaitRunsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := chat()
		g := f.inMemory()
		wantError(t, errorOf(g.Wait(t.Context(), "t")), runtime.ErrNoThread)
		queue(t, g, "slow fail")
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		expect(t, runtime.Queued, context.DeadlineExceeded)(g.Wait(ctx, "t"))
		f.wantCalls(t, calls{})
		serve(t, g)
		wantTurn(t, expect(t, runtime.Failed, errBoom)(g.Wait(t.Context(), "t")), 2, 0)
	})
}

func TestRefusedMessageHasNoTurn(t *testing.T) {
	g := chat().inMemory()
	expect(t, runtime.Yielded)(g.Send(t.Context(), "t", say("ask")))
	wantTurn(t, expect(t, runtime.Yielded, runtime.ErrUnfinished)(g.Send(t.Context(), "t", say("a"), reject)), 0, 0)
}
