package runtime_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
)

// A graphCall makes one of a graph's calls on thread "t".
type graphCall func(ctx context.Context, g *graph, opts ...runtime.Option) error

func errorOf[T any](_ T, err error) error { return err }

// firstCheckpoint returns the id of the oldest checkpoint of thread "t".
func firstCheckpoint(ctx context.Context, g *graph, opts ...runtime.Option) (string, error) {
	for meta, err := range g.History(ctx, "t", opts...) {
		return meta.ID, err
	}
	return "", errors.New("the history is empty")
}

var graphCalls = map[string]graphCall{
	"Run": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return errorOf(g.Run(ctx, "t", oneItem(), opts...))
	},
	"Resume": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return errorOf(g.Resume(ctx, "t", opts...))
	},
	"Continue": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return errorOf(g.Continue(ctx, "t", nil, opts...))
	},
	"Signal": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return g.Signal(ctx, "t", "paid", amount{}, opts...)
	},
	"Get": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return errorOf(g.Get(ctx, "t", opts...))
	},
	"History": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return errorOf(firstCheckpoint(ctx, g, opts...))
	},
	"At": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		id, _ := firstCheckpoint(ctx, g, opts...) // At fails if this does
		return errorOf(g.At(ctx, "t", id, opts...))
	},
	"Fork": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		id, _ := firstCheckpoint(ctx, g, opts...) // Fork fails if this does
		return g.Fork(ctx, "t", id, "copy", opts...)
	},
	"Update": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return g.Update(ctx, "t", func(s *state) error { s.N++; return nil }, opts...)
	},
	"Cancel": func(ctx context.Context, g *graph, opts ...runtime.Option) error { return g.Cancel(ctx, "t", opts...) },
	"Delete": func(ctx context.Context, g *graph, opts ...runtime.Option) error { return g.Delete(ctx, "t", opts...) },
	"List": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return errorOf(g.List(ctx, checkpoint.Query{}, opts...))
	},
	"Prune": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return errorOf(g.Prune(ctx, runtime.Retention{KeepLast: 1}, opts...))
	},
	"Reseal": func(ctx context.Context, g *graph, opts ...runtime.Option) error {
		return errorOf(g.Reseal(ctx, opts...))
	},
}

func TestEveryCallTakesKeys(t *testing.T) {
	keys := runtime.WithKeys(key(1))
	for name, call := range graphCalls {
		t.Run(name, func(t *testing.T) {
			g := abc(asking("ok")).inMemory()
			expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem(), keys))
			if name == "Continue" {
				must(t, g.Cancel(t.Context(), "t", keys))
			}
			if name != "Delete" && name != "List" && call(t.Context(), g) == nil {
				t.Error("it needs no key")
			}
			must(t, call(t.Context(), g, keys))
		})
	}
}

func TestOptionThatWouldBeLostIsRefused(t *testing.T) {
	guards := map[string]runtime.Option{
		"WithBudget": runtime.WithBudget(1), "WithLimits": runtime.WithLimits(runtime.Limits{MaxSteps: 1}),
		"WithRetry": runtime.WithRetry(runtime.RetryPolicy{MaxAttempts: 1}), "WithWaveFailure": runtime.WithWaveFailure(runtime.ContinueOnError),
		"WithCrashRecovery": runtime.WithCrashRecovery(runtime.FailOnCrash), "WithInterruptBefore": runtime.WithInterruptBefore("C"),
	}
	detached := func(opt runtime.Option) runtime.Option { return runtime.Options(opt, runtime.Detach()) }
	notForARun := map[string]runtime.Option{
		"WithObserver":    detached(runtime.WithObserver(func(runtime.Event) {})),
		"WithNodeContext": detached(runtime.WithNodeContext(func(ctx context.Context, _ runtime.Event) context.Context { return ctx })),
		"WithDrain":       detached(runtime.WithDrain(make(chan struct{}))),
		"WithMaxThreads":  runtime.WithMaxThreads(1),
		"MaxRecords":      runtime.WithLimits(runtime.Limits{MaxRecords: 1}),
	}
	for calls, options := range map[string]map[string]runtime.Option{
		"Run Resume Continue": notForARun, "Signal Cancel Get History At List Delete Prune": guards,
	} {
		for _, call := range names(calls) {
			for name, opt := range options {
				t.Run(call+" "+name, func(t *testing.T) {
					store := memory.New()
					g := abc(nil).on(store, runtime.WithInterruptBefore("B"))
					expect(t, runtime.Interrupted)(g.Run(t.Context(), "t", oneItem()))
					defer unchanged(t, store)()
					err := graphCalls[call](t.Context(), g, opt)
					wantError(t, err, runtime.ErrInvalidInput)
					wantText(t, err, call, name)
				})
			}
		}
	}
}

func TestRefusedOptionCreatesNoThreadAndSavesNoAnswer(t *testing.T) {
	store, lost := memory.New(), runtime.Options(runtime.Detach(), runtime.WithObserver(func(runtime.Event) {}))
	g := abc(asking("ok")).on(store)
	wantError(t, errorOf(g.Run(t.Context(), "t", state{}, lost)), runtime.ErrInvalidInput)
	wantError(t, errorOf(g.Get(t.Context(), "t")), runtime.ErrNoThread)
	q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{})).Questions[0]
	defer unchanged(t, store)()
	wantError(t, errorOf(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}, lost)), runtime.ErrInvalidInput)
}

func TestGraphsOwnObserverAllowsDetach(t *testing.T) {
	expect(t, runtime.Queued)(abc(nil).inMemory(new(eventLog).option()).Run(t.Context(), "t", state{}, runtime.Detach()))
}

func TestCallsPoliciesAreSavedWithTheThread(t *testing.T) {
	policies := runtime.Options(
		runtime.WithRetry(runtime.RetryPolicy{MaxAttempts: 5}), runtime.WithWaveFailure(runtime.ContinueOnError), runtime.Detach())
	for name, give := range map[string]func(*testing.T, *graph){
		"Run": func(t *testing.T, g *graph) {
			expect(t, runtime.Queued)(g.Run(t.Context(), "t", oneItem(), policies))
			q := expect(t, runtime.Yielded)(g.Wake(t.Context(), "t")).Questions[0]
			expect(t, runtime.Queued)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}, runtime.Detach()))
		},
		"ResumeWithInput": func(t *testing.T, g *graph) {
			q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
			expect(t, runtime.Queued)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}, policies))
		},
		"Resume": func(t *testing.T, g *graph) {
			q := expect(t, runtime.Yielded)(g.Run(t.Context(), "t", oneItem())).Questions[0]
			expect(t, runtime.Yielded)(g.Resume(t.Context(), "t", policies))
			expect(t, runtime.Queued)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}, runtime.Detach()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				var runs, finished tally
				f := newFlow("Ask").node("Ask", "Send Slow", asking("ok")).node("Slow", "END", after(time.Hour, finished.of(nil)))
				g := add(f, "Send", "END", runs.of(returning(runtime.Retryable(errBoom)))).inMemory()
				give(t, g)
				_, err := g.Prune(t.Context(), runtime.Retention{KeepLast: 1})
				must(t, err)
				serve(t, g, new(logText).option())
				time.Sleep(2 * time.Hour)
				wantError(t, settled(t, g, runtime.Failed).Err, runtime.ErrPartialWave)
				equal(t, "attempts, and siblings that finished", []int{runs.count(), finished.count()}, []int{5, 1})
			})
		})
	}
}

func TestCallThatNeedsItsOwnThreadsLeaseIsRefused(t *testing.T) {
	for _, name := range names("Run Resume Continue Update Delete") {
		t.Run(name, func(t *testing.T) {
			inEachKind(t, func(t *testing.T, add workKind) {
				var refusal error
				var other *graph
				store, began := memory.New(), time.Now()
				f := add(newFlow("A"), "A", "END", func(ctx context.Context, _ *state) error {
					ctx, stop := context.WithTimeout(ctx, time.Hour)
					defer stop()
					refusal = graphCalls[name](ctx, other)
					return nil
				})
				other = f.on(store)
				res := expect(t, runtime.Complete)(f.on(store).Run(t.Context(), "t", oneItem()))
				wantError(t, refusal, runtime.ErrInvalidInput)
				equal(t, "time taken, and edits", []any{time.Since(began), res.State.N}, []any{time.Duration(0), 0})
			})
		})
	}
}

func TestNodeCannotWaitForItsOwnThreadThroughAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *graph
		g = newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error {
			if runtime.Info(ctx).ThreadID() == "t" {
				return errorOf(g.Run(ctx, "helper", state{}))
			}
			return graphCalls["Update"](ctx, g)
		}).inMemory()
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		expect(t, runtime.Failed, runtime.ErrInvalidInput)(g.Run(ctx, "t", state{}))
	})
}

func TestNodeAnswersItsOwnThreadOnlyDetached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *graph
		g = newFlow("Ask Answer").node("Ask", "END", asking("ok")).node("Answer", "END", after(time.Second, func(ctx context.Context, _ *state) error {
			ctx, stop := context.WithTimeout(ctx, time.Hour)
			defer stop()
			res, err := g.Get(ctx, "t")
			if err != nil {
				return err
			}
			if _, err := g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{Note: "refused"}); !errors.Is(err, runtime.ErrInvalidInput) {
				t.Errorf("without Detach: %v", err)
			}
			return errorOf(g.ResumeWithInput(ctx, "t", res.Questions[0].ID, approval{Note: "detached"}, runtime.Detach()))
		})).inMemory()
		wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), "Ask detached Answer")
	})
}

func TestNodeMayReadSignalAndCancelItsOwnThread(t *testing.T) {
	inEachKind(t, func(t *testing.T, add workKind) {
		var g *graph
		calling := func(calls string) work {
			return func(ctx context.Context, _ *state) (err error) {
				for _, name := range names(calls) {
					err = errors.Join(err, graphCalls[name](ctx, g))
				}
				return err
			}
		}
		g = add(newFlow("A"), "A", "B", calling("Get History At List Fork Signal")).node("B", "C", awaitingPayment()).
			node("C", "END", inTurn(calling("Cancel"), untilCancelled)).inMemory()
		expect(t, runtime.Cancelled)(g.Run(t.Context(), "t", oneItem()))
	})
}

func TestThreadOfTheSameIDInAnotherStoreIsNotANodesOwn(t *testing.T) {
	other := abc(nil).inMemory()
	g := abc(func(ctx context.Context, _ *state) error {
		return errors.Join(graphCalls["Run"](ctx, other), graphCalls["Update"](ctx, other))
	}).inMemory()
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
}

func TestNodesContextIsOrdinaryOnceItsRunIsOver(t *testing.T) {
	var kept context.Context
	g := abc(func(ctx context.Context, _ *state) error {
		kept = context.WithoutCancel(ctx)
		return nil
	}).inMemory()
	expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{}))
	must(t, graphCalls["Update"](kept, g))
}
