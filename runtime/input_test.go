package runtime_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/claims"
	"github.com/takeln/takeln/internal/tests/graphs/testgraph"
	stored "github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

func TestSignalThatNoNodeCouldTakeIsRefused(t *testing.T) {
	for name, in := range map[string]runtime.Input{
		"another type of the same shape": claims.Fee{Cents: 5},
		"another type":                   approval{},
		"JSON of another shape":          raw(`{"Cents":"five"}`),
		"JSON that only Go refuses":      raw(`{"Cents":99999999999}`),
	} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				store := memory.New()
				g := add(newFlow("A"), "A", "END", awaitingPayment()).on(store)
				expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem()))
				check := unchanged(t, store)
				wantError(t, g.Signal(t.Context(), "t", "paid", in, runtime.WithRequestID("hook")), runtime.ErrInvalidInput)
				check()
				must(t, g.Signal(t.Context(), "t", "paid", &amount{}, runtime.WithRequestID("hook")))
				expect(t, runtime.Complete)(g.Wake(t.Context(), "t"))
			})
		})
	}
}

func TestValueThatItsOwnSchemaRefusesIsRefusedBeforeItIsAwaited(t *testing.T) {
	store := memory.New()
	g := abc(asking("ok")).on(store)
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	check := unchanged(t, store)
	err := g.Signal(t.Context(), "t", "rating", claims.Rating{Grade: "trifling"})
	wantError(t, err, runtime.ErrInvalidInput)
	wantText(t, err, "Grade")
	check()
	must(t, g.Signal(t.Context(), "t", "rating", claims.Rating{Grade: claims.Minor}))
}

func TestEarlySignalIsCheckedAgainstWhatTheGraphAwaits(t *testing.T) {
	f := newFlow("Ask").node("Ask", "Await", asking("ok")).node("Await", "END", awaitingPayment())
	g := runtime.NewGraph(&spec.Graph[state]{
		Name: f.name, Version: 1, Start: names(f.start), Nodes: f.nodes, State: testgraph.StateSpec(),
		Signals: map[string][]string{"paid": {amount{}.TakelnInput().Name}},
	}, memory.New())
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	wantError(t, g.Signal(t.Context(), "t", "paid", claims.Fee{}), runtime.ErrInvalidInput)
	must(t, g.Signal(t.Context(), "t", "paid", amount{}))
	must(t, g.Signal(t.Context(), "t", "another key", claims.Fee{}))
}

func TestSignalGoesToTheWaitOfItsType(t *testing.T) {
	g := newFlow("Fee Amount").node("Fee", "END", func(ctx context.Context, _ *state) error {
		return errorOf(runtime.Await[claims.Rating](ctx, "paid"))
	}).node("Amount", "END", awaitingPayment()).inMemory(runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1}))
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	must(t, g.Signal(t.Context(), "t", "paid", amount{Cents: 5}))
	equal(t, "next", expect(t, runtime.Yielded)(g.Wake(t.Context(), "t")).Next, names("Fee"))
}

func TestOnlyARepeatedSignalGoesUnchecked(t *testing.T) {
	for name, send := range map[string]func(store checkpoint.Store, g *graph, request string) error{
		"by a program": func(_ checkpoint.Store, g *graph, request string) error {
			return g.Signal(t.Context(), "t", "paid", amount{}, runtime.WithRequestID(request))
		},
		"by a tool": func(store checkpoint.Store, _ *graph, request string) error {
			tool := report.Store{Threads: stored.Store{Backend: store}}
			return tool.Signal(t.Context(), "t", stored.Signal{Key: "paid", Value: []byte(`{"Cents":0}`), Request: request})
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := memory.New()
			g := newFlow("A").node("A", "B", awaitingPayment()).node("B", "END", func(ctx context.Context, _ *state) error {
				return errorOf(runtime.Await[approval](ctx, "paid"))
			}).on(store)
			expect(t, runtime.Yielded)(g.Continue(t.Context(), "t", nil, runtime.WithRequestID("turn")))
			for range 2 {
				must(t, send(store, g, "hook"))
				expect(t, runtime.Yielded)(g.Wake(t.Context(), "t"))
			}
			for _, request := range names("new turn c:turn") {
				wantError(t, send(store, g, request), runtime.ErrInvalidInput)
			}
		})
	}
}

// panicking is an input whose encoding panics.
type panicking struct{}

func (panicking) TakelnJSON() ([]byte, error) { panic("out of ink") }

func TestRefusedAnswerSaysWhy(t *testing.T) {
	for name, c := range map[string]struct {
		in   runtime.Input
		want string
	}{
		"another type of the same shape": {claims.Consent{OK: true}, "Consent"},
		"nil":                            {nil, "nil"},
		"a nil pointer":                  {(*approval)(nil), "nil"},
		"a panic":                        {panicking{}, "out of ink"},
		"bytes that are no text":         {approval{Note: "\xff"}, "UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				store := memory.New()
				g := add(newFlow("A"), "A", "END", asking("ok")).on(store)
				q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
				defer unchanged(t, store)()
				_, err := g.ResumeWithInput(t.Context(), "t", q.ID, c.in)
				wantError(t, err, runtime.ErrInvalidInput)
				wantText(t, err, c.want)
			})
		})
	}
}

func TestUntypedQuestionTakesAnyType(t *testing.T) {
	g := abc(func(ctx context.Context, _ *state) error {
		if runtime.Info(ctx).ResumedInput() != nil {
			return nil
		}
		return runtime.Yield(runtime.YieldRequest{Key: "ok"})
	}).inMemory()
	q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{})).Questions[0]
	expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, claims.Consent{}))
}

func TestErrNotAskedSaysWhyAndWhatIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newFlow("A B").node("A", "END", asking("steady")).node("B", "END", asking("brief", runtime.Within(time.Hour))).inMemory()
		res := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		steady, brief := questionUnder(t, res, "steady").ID, questionUnder(t, res, "brief").ID
		refused := func(id string, parts ...string) {
			t.Helper()
			_, err := g.ResumeWithInput(t.Context(), "t", id, approval{})
			wantError(t, err, runtime.ErrNotAsked)
			wantText(t, err, parts...)
		}
		refused("steady", "key", steady)
		refused("00000000-0000-4000-8000-000000000000", steady, brief)
		time.Sleep(2 * time.Hour)
		refused(brief, "expired", steady)
		must(t, g.Cancel(t.Context(), "t"))
		refused(steady, "cancelled")
	})
}

// A form is a question as one deploy asks it.
type form struct {
	message string
	data    runtime.Input
}

func (f *form) ask(ctx context.Context, _ *state) error {
	return errorOf(runtime.Ask[approval](ctx, "ok", f.message, runtime.Data(f.data)))
}

func answersIn(metas []checkpoint.Meta) (answers []checkpoint.Answer) {
	for _, meta := range metas {
		answers = append(answers, meta.Answers...)
	}
	return answers
}

func TestNewFieldThatIsZeroIsNoNewQuestion(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		asked := form{"OK?", amount{Cents: 5}}
		g := add(newFlow("A"), "A", "END", asked.ask).inMemory()
		q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
		asked.data = claims.Quote{Cents: 5}
		res := expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
		equal(t, "set aside", []any{len(res.SetAside), answersIn(history(t, g, "t"))[0].SetAside}, []any{0, false})
	})
}

func TestAnswerThatIsSetAsideIsReported(t *testing.T) {
	for name, deployed := range map[string]form{
		"a new message":           {"Sure?", amount{Cents: 5}},
		"a new field that is set": {"OK?", claims.Quote{Cents: 5, Currency: "EUR"}},
		"a field that is zeroed":  {"OK?", amount{}},
	} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				asked := form{"OK?", amount{Cents: 5}}
				g, ctx := add(newFlow("A"), "A", "B", asked.ask).node("B", "END", nil).inMemory(), t.Context()
				old := expect(t, runtime.Yielded)(g.Run(ctx, "t", oneItem())).Questions[0]
				asked = deployed
				res := expect(t, runtime.Yielded)(g.ResumeWithInput(ctx, "t", old.ID, approval{}))
				equal(t, "set aside", res.SetAside, []string{old.ID})

				res = expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{}))
				equal(t, "set aside at the end", res.SetAside, []string{old.ID})
				answers := answersIn(history(t, g, "t"))
				equal(t, "in the history", []bool{answers[0].SetAside, answers[1].SetAside}, []bool{true, false})
				_, err := g.Prune(ctx, runtime.Retention{KeepLast: 1})
				must(t, err)
				equal(t, "set aside when read", settled(t, g, runtime.Complete).SetAside, []string{old.ID})
				equal(t, "set aside in the next turn", len(expect(t, runtime.Yielded)(g.Continue(ctx, "t", nil)).SetAside), 0)
			})
		})
	}
}

func TestAnswerIsSetAsideIfTheNodeAsksNoMore(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		do := asking("ok")
		g := add(newFlow("A"), "A", "END", func(ctx context.Context, s *state) error { return do(ctx, s) }).inMemory()
		q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
		do = returning(nil)
		equal(t, "set aside", expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{})).SetAside, []string{q.ID})
	})
}

func TestAnswerIsNotSetAsideByAFailureBeforeItIsRead(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var failure error
		g := add(newFlow("A"), "A", "END", inTurn(func(context.Context, *state) error { return failure }, asking("ok"))).inMemory()
		q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
		failure = errBoom
		expect(t, runtime.Failed, errBoom)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
		failure = nil
		equal(t, "set aside", len(expect(t, runtime.Complete)(g.Resume(t.Context(), "t")).SetAside), 0)
	})
}

func TestQuestionIsAskedAgainOnceItsNodeWantsAnotherType(t *testing.T) {
	store, ctx := memory.New(), t.Context()
	expect(t, runtime.Yielded)(abc(func(ctx context.Context, _ *state) error {
		return errorOf(runtime.Ask[amount](ctx, "price", "How much?"))
	}).on(store).Run(ctx, "t", state{}))

	g := abc(func(ctx context.Context, _ *state) error {
		return errorOf(runtime.Ask[claims.Fee](ctx, "price", "How much?"))
	}).on(store)
	edited(t, g, func(s *state) { s.Topic = "deployed" })
	q := expect(t, runtime.Yielded)(g.Resume(ctx, "t")).Questions[0]
	expect(t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, claims.Fee{Cents: 5}))
}
