package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	stored "github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func raw(text string) runtime.Input { return runtime.JSON([]byte(text)) }

func TestAskAndAnswer(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		f, ctx := abc(asking("publish", runtime.Data(amount{Cents: 5}))), t.Context()
		g := f.on(store)
		res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{Text: "x"}))
		wantTrail(t, res, "A")
		q := res.Questions[0]
		equal(t, "question", []string{q.Key, q.Node, q.Message, string(q.Data)}, []string{"publish", "B", "OK? x", `{"Cents":5}`})
		equal(t, "Resume without an answer", expect(t, runtime.Yielded)(g.Resume(ctx, "t")), res)

		done := expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, approval{OK: true, Note: "yes"}, runtime.WithActor("editor")))
		wantTrail(t, done, "A B yes C")
		expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, raw(`{ "Note": "y\u0065s", "OK": true }`)))
		expect(t, runtime.Complete, runtime.ErrAnswered)(g.ResumeWithInput(ctx, "t", q.ID, approval{}))
		f.wantCalls(t, calls{"A": 1, "B": 2, "C": 1})

		meta := history(t, g, "t")[1]
		equal(t, "history", []any{meta.Status, meta.Questions}, []any{runtime.Yielded, res.Questions})
		a := meta.Answers[0]
		equal(t, "answer", []string{a.QuestionID, a.Key, a.Actor, string(a.Value)}, []string{q.ID, "publish", "editor", `{"OK":true,"Note":"yes"}`})
		if a.AnsweredAt.Before(q.AskedAt) {
			t.Errorf("answered at %v, asked at %v", a.AnsweredAt, q.AskedAt)
		}
	})
}

func TestBadAnswersLeaveTheQuestionOpen(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	g := abc(asking("ok")).on(store)
	res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
	id, seq := res.Questions[0].ID, lastSeq(t, store, "t")
	for _, test := range []struct {
		in   runtime.Input
		says string
	}{
		{nil, "nil"},
		{(*approval)(nil), "nil"},
		{raw(" "), "empty"},
		{raw(`{"OK":`), "ends too soon"},
		{raw(`{"OK":true} x`), "more follows"},
		{raw("{\n'OK': true}"), "line 2"},
		{raw(`{"OK":"yes"}`), `"/OK": got string, want boolean`},
		{raw(`{}`), `"/OK": it is required`},
		{raw(`{"OK":true,"ok":true}`), `"/ok": there is no such field`},
		{raw(`{"OK":false,"OK":true}`), "twice"},
		{raw(`{"OK":1e9999999}`), `"/OK": the number is too large`},
		{raw("{\"OK\":true,\"Note\":\"\xff\"}"), "UTF-8"},
		{raw(strings.Repeat("[", 100_000)), "nested more than"},
		{approval{Note: strings.Repeat("x", 1<<20)}, "the limit is"},
		{amount{}, "wait for a testgraph.Approval"},
	} {
		got, err := g.ResumeWithInput(ctx, "t", id, test.in)
		equal(t, "result", expect(t, runtime.Yielded, runtime.ErrInvalidInput)(got, err), res)
		wantText(t, err, test.says)
	}
	for _, unknown := range []string{"", "ok", "a5e89ec3-f6ce-548e-89de-6d057aac0667"} {
		expect(t, runtime.Yielded, runtime.ErrNotAsked)(g.ResumeWithInput(ctx, "t", unknown, approval{}))
	}
	equal(t, "records", lastSeq(t, store, "t"), seq)
	expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", id, raw("\ufeff{\r\n  \"OK\": true\r\n}\r\n")))
}

func TestAnswerSurvivesACrashARetryAndAFailure(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	troubles := []error{nil, runtime.Retryable(errBoom), errBoom, nil}
	f := abc(func(ctx context.Context, s *state) error {
		if err := asking("ok")(ctx, s); err != nil {
			return err
		}
		trouble := troubles[0]
		troubles = troubles[1:]
		return trouble
	})
	g := f.on(store, runtime.WithRetry(runtime.RetryPolicy{BaseDelay: 1}))
	id := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{})).Questions[0].ID
	expect(t, runtime.Queued, errPowerCut)(f.on(crashingAfter(store, 0)).ResumeWithInput(ctx, "t", id, approval{Note: "yes"}))
	expect(t, runtime.Abandoned, errPowerCut)(f.on(crashingAfter(store, 1)).Resume(ctx, "t"))
	res := expect(t, runtime.Failed, errBoom)(g.Resume(ctx, "t"))
	equal(t, "questions", len(res.Questions), 0)
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "A B yes C")
}

func TestAnswerBelongsToWhatWasShown(t *testing.T) {
	g, ctx := abc(asking("ok")).inMemory(), t.Context()
	retext := func(text string) { must(t, g.Update(ctx, "t", func(s *state) error { s.Text = text; return nil })) }
	first := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{Text: "$5"})).Questions[0]

	retext("$500")
	second := expect(t, runtime.Yielded)(g.ResumeWithInput(ctx, "t", first.ID, approval{OK: true})).Questions[0]
	equal(t, "message", second.Message, "OK? $500")

	retext("$50")
	res := expect(t, runtime.Yielded)(g.Resume(ctx, "t"))
	equal(t, "questions", []any{len(res.Questions), res.Questions[0].Message}, []any{1, "OK? $50"})
	expect(t, runtime.Yielded, runtime.ErrNotAsked)(g.ResumeWithInput(ctx, "t", second.ID, approval{OK: true}))
}

func TestEachAskingHasItsOwnID(t *testing.T) {
	g := newFlow("A").pick("A", "A END", func(ctx context.Context, s *state) (string, error) {
		err := asking("ok")(ctx, s)
		if err == nil {
			err = asking("ok")(ctx, s)
		}
		return map[bool]string{true: "A", false: "END"}[len(s.Trail) < 6], err
	}).inMemory()
	res, _ := g.Run(t.Context(), "t", state{})
	for i := range 4 {
		id, answer := res.Questions[0].ID, approval{Note: fmt.Sprint(i)}
		for range 2 { // a double click
			res, _ = g.ResumeWithInput(t.Context(), "t", id, answer)
		}
	}
	wantTrail(t, res, "A 0 1 A 2 3")
}

func TestSuspendedWhateverTheNodeReturns(t *testing.T) {
	for _, returned := range []error{nil, runtime.Retryable(errBoom)} {
		f := newFlow("A").node("A", "END", func(ctx context.Context, s *state) error {
			wantError(t, asking("ok")(ctx, s), runtime.ErrWaiting)
			return returned
		}, catch("B")).node("B", "END", nil)
		wantTrail(t, expect(t, runtime.Yielded)(f.inMemory().Run(t.Context(), "t", state{})), "")
		f.wantCalls(t, calls{"A": 1})
	}
}

func askingItems() *flow {
	return newFlow("Each").each("Each", "END", false, 0, func(ctx context.Context, _ *state, it item, _ []string) (string, error) {
		a, err := runtime.Ask[approval](ctx, it.ID, "OK?")
		return a.Note, err
	})
}

func TestParallelAnswersAllCountAndOneOfTwoWins(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		f, ctx := askingItems(), t.Context()
		res := expect(t, runtime.Yielded)(f.on(store).Run(ctx, "t", state{Items: itemsNamed("a b c d e f")}))
		winners := make([]string, len(res.Questions))
		var people sync.WaitGroup
		for i, q := range res.Questions {
			for _, note := range names("yes no") {
				people.Go(func() {
					if _, err := f.on(store).ResumeWithInput(ctx, "t", q.ID, approval{Note: note}); err == nil {
						winners[i] += note
					} else if !errors.Is(err, runtime.ErrAnswered) {
						t.Error(err)
					}
				})
			}
		}
		people.Wait()
		equal(t, "results", expect(t, runtime.Complete)(f.on(store).Get(ctx, "t")).State.Results, winners)
		f.wantCalls(t, calls{"a": 2, "b": 2, "c": 2, "d": 2, "e": 2, "f": 2})
	})
}

func TestAnswerReachesABranchWhileItsSiblingRuns(t *testing.T) {
	onEachStore(t, func(t *testing.T, store checkpoint.Store) {
		answered, questions := make(chan struct{}), make(chan runtime.Question, 1)
		g := newFlow("Ask Busy").
			node("Ask", "END", func(ctx context.Context, s *state) error {
				err := asking("ok")(ctx, s)
				if err == nil {
					close(answered)
				}
				return err
			}).
			node("Busy", "END", func(context.Context, *state) error { <-answered; return nil }).
			on(store, runtime.WithObserver(func(e runtime.Event) {
				if e.Kind == runtime.EventQuestion {
					questions <- e.Data.(runtime.Question)
				}
			}))
		var person sync.WaitGroup
		person.Go(func() {
			if res, err := g.ResumeWithInput(t.Context(), "t", (<-questions).ID, approval{Note: "yes"}); res.Status != runtime.Complete {
				t.Errorf("got %s, %v", res.Status, err)
			}
		})
		wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), "Ask yes Busy")
		person.Wait()
	})
}

func TestAnswerThatArrivesAsTheHolderLetsGo(t *testing.T) {
	backend, ctx := memory.New(), t.Context()
	f := askingItems()
	res := expect(t, runtime.Yielded)(f.on(backend).Run(ctx, "t", state{Items: itemsNamed("a b")}))
	sneak := sync.OnceFunc(func() {
		_, err := stored.Store{Backend: backend}.Answer(ctx, "t", stored.Reply{Question: res.Questions[1].ID, Value: []byte(`{"OK":true}`)})
		must(t, err)
	})
	store := faultyStore{backend, func(c checkpoint.Commit, apply func() error) error {
		if c.Release {
			sneak()
		}
		return apply()
	}}
	expect(t, runtime.Complete)(f.on(store).ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{}))
}

func TestUndecodableAnswerIsRefusedAndAskedAgain(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	first := expect(t, runtime.Yielded)(abc(asking("ok")).on(store).Run(ctx, "t", state{})).Questions[0]
	_, err := stored.Store{Backend: store}.Answer(ctx, "t", stored.Reply{Question: first.ID, Value: []byte(`{"OK":true}`)})
	must(t, err)

	g := abc(func(ctx context.Context, _ *state) error { // the next release asks for another type
		_, err := runtime.Ask[amount](ctx, "ok", "OK? ")
		return err
	}).on(store)
	second := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{})).Questions[0]
	if second.ID == first.ID || history(t, g, "t")[1].Answers[0].Refused == "" {
		t.Fatalf("the answer was not refused: %+v", history(t, g, "t")[1])
	}
	expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", second.ID, amount{Cents: 1}))
}

func TestYield(t *testing.T) {
	ctx := t.Context()
	note := func(ctx context.Context, s *state) error {
		s.Trail = append(s.Trail, string(runtime.Info(ctx).ResumedInput()))
		return nil
	}
	t.Run("re-entry", func(t *testing.T) {
		g := abc(func(ctx context.Context, s *state) error {
			if string(runtime.Info(ctx).ResumedInput()) != "2" {
				return runtime.Yield(runtime.YieldRequest{Key: "n", Schema: []byte(`{"type":"integer"}`)})
			}
			return note(ctx, s)
		}).inMemory()
		res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
		expect(t, runtime.Yielded, runtime.ErrInvalidInput)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, raw(`"2"`)))
		res = expect(t, runtime.Yielded)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, raw("1")))
		wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, raw("2"))), "A B 2 C")
	})
	handoff := failing(99, runtime.Yield(runtime.YieldRequest{Key: "n", Mode: runtime.Handoff}))
	t.Run("handoff", func(t *testing.T) {
		f := newFlow("A").node("A", "B C", handoff).node("B", "D", note).node("C", "END", note).node("D", "END", note)
		g := f.inMemory()
		res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
		wantTrail(t, res, "A")
		must(t, g.Fork(ctx, "t", res.CheckpointID, "fork"))
		wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, raw("7"))), "A B 7 C 7 D ")

		expect(t, runtime.Interrupted, runtime.ErrNotAsked)(g.ResumeWithInput(ctx, "fork", res.Questions[0].ID, raw("7")))
		res = expect(t, runtime.Yielded)(g.Resume(ctx, "fork"))
		wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "fork", res.Questions[0].ID, raw("8"))), "A B 8 C 8 D ")
		f.wantCalls(t, calls{"A": 1, "B": 2, "C": 2, "D": 2})
	})
	t.Run("handoff to the end of a subgraph", func(t *testing.T) {
		g := nested(1, handoff).inMemory()
		res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
		wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, raw("7"))), "N N")
	})
	t.Run("unusable schema", func(t *testing.T) {
		for _, schema := range []string{`{`, `{"type":7}`, `{"$ref":"file:///no/such/schema.json"}`, `{"$ref":"http://localhost/schema"}`} {
			g := abc(failing(1, runtime.Yield(runtime.YieldRequest{Schema: []byte(schema)}))).inMemory()
			_, err := g.Run(ctx, "t", state{})
			wantText(t, err, "schema is not usable")
		}
	})
}

func TestQuestionExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFlow("A").node("A", "END", asking("ok", runtime.Within(time.Hour)), catch("Late"), policy(spec.Policy{RetryAll: true})).
			node("Late", "END", nil)
		g, ctx := f.inMemory(), t.Context()
		res := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{}))
		equal(t, "wake time", time.Until(res.WakeAt), time.Hour)
		inTime := expect(t, runtime.Yielded)(g.Run(ctx, "in time", state{}))
		expect(t, runtime.Queued)(g.ResumeWithInput(ctx, "in time", inTime.Questions[0].ID, approval{Note: "yes"}, runtime.Detach()))

		time.Sleep(time.Hour)
		expect(t, runtime.Queued, runtime.ErrNotAsked)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{}))
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "t")), "Late")
		wantTrail(t, expect(t, runtime.Complete)(g.Resume(ctx, "in time")), "A yes")
	})
}

// A racedStore lets somebody else act between a post and whatever its caller does next.
type racedStore struct {
	checkpoint.Store
	posted func()
}

func (s racedStore) Post(ctx context.Context, thread string, stamp int64, key string, data []byte) error {
	defer s.posted()
	return s.Store.Post(ctx, thread, stamp, key, data)
}

func TestAnswersGuardsBindWhoeverActsOnIt(t *testing.T) {
	store, f, ctx := memory.New(), abc(asking("ok")), t.Context()
	g := f.on(racedStore{store, func() { expect(t, runtime.Interrupted)(f.on(store).Wake(ctx, "t")) }})
	q := expect(t, runtime.Yielded)(g.Run(ctx, "t", state{})).Questions[0]
	expect(t, runtime.Interrupted)(g.ResumeWithInput(ctx, "t", q.ID, approval{}, runtime.WithInterruptBefore("C")))

	synctest.Test(t, func(t *testing.T) { // a holder that is already running
		g := newFlow("Ask Slow").node("Ask", "Send", asking("ok")).node("Slow", "END", after(time.Hour, nil)).node("Send", "END", nil).inMemory()
		time.AfterFunc(time.Minute, func() {
			q := expect(t, runtime.Running)(g.Get(t.Context(), "t")).Questions[0]
			expect(t, runtime.Running)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}, runtime.Detach(), runtime.WithInterruptBefore("Send")))
		})
		expect(t, runtime.Interrupted)(g.Run(t.Context(), "t", state{}))
	})
}

func TestJoinGetsEveryHandoff(t *testing.T) {
	handoff := failing(9, runtime.Yield(runtime.YieldRequest{Mode: runtime.Handoff}))
	g := newFlow("A B").node("A", "J", handoff).node("B", "B2", nil).node("B2", "J", handoff).node("J", "END", func(ctx context.Context, s *state) error {
		s.Text = string(runtime.Info(ctx).ResumedInput())
		return nil
	}, join).inMemory()
	res := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	res = expect(t, runtime.Yielded)(g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, raw("true")))
	res = expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, raw("false")))
	equal(t, "input", res.State.Text, "[true,false]")
}
