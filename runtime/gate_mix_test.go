package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

var atGate = gated(oneAtATime)

// jamTime is longer than any other wait beside a jam, and no more: each second of it costs a poll.
const jamTime = 12 * time.Minute

// A jam is a store whose gate is taken at first, for jamTime. In the end nothing may be left at any of its gates.
type jam struct {
	*memory.Store
	t     *testing.T
	began time.Time
}

func newJam(t *testing.T) *jam {
	j := &jam{memory.New(), t, time.Now()}
	occupy(t, j.Store, oneAtATime, jamTime)
	return j
}

// inJam runs test in a bubble, and then sees that the gates are clear.
func inJam(t *testing.T, name string, test func(*testing.T, *jam)) {
	bubble(t, name, func(t *testing.T) {
		j := newJam(t)
		test(t, j)
		j.wantClear()
	})
}

func (j *jam) graph(f *flow, opts ...runtime.Option) *graph {
	return f.on(j.Store, append(opts, runtime.LogTo(slog.New(slog.DiscardHandler)))...)
}

// park starts thread "t", and wakes it until it is left at the gate.
func (j *jam) park(f *flow, opts ...runtime.Option) *graph {
	j.t.Helper()
	g := j.graph(f, opts...)
	enqueue(j.t, g, "t")
	expect(j.t, runtime.Queued)(g.Wake(j.t.Context(), "t"))
	equal(j.t, "its gates", headOf(j.t, j, "t").Gates, []string{"model"})
	return g
}

// finish serves thread "t" until it is at rest.
func (j *jam) finish(g *graph) (result, error) {
	serve(j.t, g)
	return g.Wait(j.soon(), "t")
}

// soon keeps a thread that is stuck from hanging the test.
func (j *jam) soon() context.Context {
	ctx, cancel := context.WithTimeout(j.t.Context(), 3*jamTime)
	j.t.Cleanup(cancel)
	return ctx
}

func (j *jam) wantTime(d time.Duration) {
	j.t.Helper()
	equal(j.t, "the time", time.Since(j.began).Round(100*time.Millisecond), d)
}

func (j *jam) wantClear() {
	j.t.Helper()
	wantNoLine(j.t, j)
	gates, err := j.Gates(j.t.Context(), false)
	must(j.t, err)
	for _, g := range gates {
		var book struct{ Holds, Offers []struct{ Thread string } }
		must(j.t, json.Unmarshal(g.Data, &book))
		for _, given := range append(book.Holds, book.Offers...) {
			equal(j.t, "who has a permit", given.Thread, "holder")
		}
	}
}

// besideGate is a wave in which A waits at the gate in one particular way, and B does do.
func besideGate(add workKind, do work) *flow {
	return add(newFlow("A B"), "A", "END", returning(nil), atGate).node("B", "END", do)
}

// inEachKindInJam is inEachKind, and inJam.
func inEachKindInJam(t *testing.T, name string, test func(*testing.T, *jam, workKind), but ...string) {
	t.Run(name, func(t *testing.T) {
		inEachKind(t, func(t *testing.T, add workKind) {
			j := newJam(t)
			test(t, j, add)
			j.wantClear()
		}, but...)
	})
}

func TestFailureBesideAGate(t *testing.T) {
	inEachKindInJam(t, "ends the wait until Resume", func(t *testing.T, j *jam, add workKind) {
		g := j.graph(besideGate(add, after(time.Second, failing(1, errBoom))))
		expect(t, runtime.Failed, errBoom)(g.Run(j.soon(), "t", oneItem()))
		j.wantTime(time.Second)
		j.wantClear()
		expect(t, runtime.Complete)(g.Resume(j.soon(), "t"))
		j.wantTime(jamTime)
	}, "branch")
	inEachKindInJam(t, "waits under ContinueOnError", func(t *testing.T, j *jam, add workKind) {
		g := j.graph(besideGate(add, returning(errBoom)), runtime.WithWaveFailure(runtime.ContinueOnError))
		enqueue(t, g, "t")
		expect(t, runtime.Failed, errBoom)(j.finish(g))
		j.wantTime(jamTime)
	}, "branch")
	inEachKindInJam(t, "is a spent budget", func(t *testing.T, j *jam, add workKind) {
		g := j.graph(besideGate(add, after(time.Second, spending(2))))
		expect(t, runtime.Failed, runtime.ErrBudget)(g.Run(j.soon(), "t", oneItem(), runtime.WithBudget(1)))
		j.wantTime(time.Second)
		j.wantClear()
		expect(t, runtime.Complete)(g.Resume(j.soon(), "t", runtime.WithBudget(10)))
	}, "branch")
	inJam(t, "leaves the branches for a catch", func(t *testing.T, j *jam) {
		f := twoBranches(map[string]work{"B2": after(time.Second, returning(errBoom))}, only("A2", atGate), only("B2", catch("H")))
		f.node("H", "END", func(context.Context, *state) error { time.Sleep(time.Second); j.wantClear(); return nil })
		wantTrail(t, expect(t, runtime.Complete)(j.graph(f).Run(j.soon(), "t", state{})), "S A1 B1 H")
		j.wantTime(2 * time.Second)
	})
	inJam(t, "is caught by a node at the same gate", func(t *testing.T, j *jam) {
		f := newFlow("A").node("A", "END", returning(errBoom), atGate, catch("H")).node("H", "END", nil, atGate)
		wantTrail(t, expect(t, runtime.Complete)(j.finish(j.park(f))), "H")
	})
}

func TestCallerGivesUpAtAGate(t *testing.T) {
	for name, call := range map[string]func(*flow) work{
		"step": func(f *flow) work { return f.step("Pay", atGate).calling("Pay", "k", nil) },
		"child": func(f *flow) work {
			f.node("Child", "", nil, child, atGate)
			return func(ctx context.Context, s *state) error { return spec.CallChild(ctx, "Child", "k", s, nil) }
		},
		"subgraph": func(*flow) work { return callingUnder("k", subgraph("Inner", nil, atGate)) },
	} {
		inJam(t, name+" leaves the line", func(t *testing.T, j *jam) {
			f := newFlow("A")
			f.node("A", "END", fallingBack(within(time.Second, call(f)), func(context.Context, *state) error {
				time.Sleep(time.Second)
				if lined, _ := j.Gates(t.Context(), true); len(lined) > 0 {
					return errors.New("it is still in the line")
				}
				return nil
			}))
			expect(t, runtime.Complete)(j.graph(f).Run(j.soon(), "t", state{}))
		})
		inJam(t, name+" no longer stops its timeout", func(t *testing.T, j *jam) {
			f := newFlow("A")
			f.node("A", "END", fallingBack(within(time.Second, call(f)), untilCancelled), policy(spec.Policy{Timeout: 5 * time.Second, Attempts: 1}))
			expect(t, runtime.Failed, context.DeadlineExceeded)(j.graph(f).Run(j.soon(), "t", state{}))
			j.wantTime(6 * time.Second)
		})
	}
	inJam(t, "because a step beside it has failed", func(t *testing.T, j *jam) {
		f := paying(func(f *flow) work {
			return underErrgroup(f.calling("Pay", "k", nil), f.calling("Spare", "k", after(time.Second, failing(1, errBoom))))
		}, atGate)
		g := j.graph(f)
		expect(t, runtime.Failed, errBoom)(g.Run(j.soon(), "t", state{}))
		j.wantClear()
		expect(t, runtime.Complete)(g.Resume(j.soon(), "t"))
		f.wantCalls(t, calls{"A": 2, "Pay/k": 1, "Spare/k": 2})
	})
}

func TestGatesAndPlaces(t *testing.T) {
	oneNode := runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1})
	inJam(t, "a node with no place does not keep a permit", func(t *testing.T, j *jam) {
		g := j.graph(besideGate((*flow).node, after(2*jamTime, nil)), oneNode)
		serve(t, g)
		enqueue(t, g, "t")
		time.Sleep(time.Minute)
		expect(t, runtime.Complete)(j.graph(newFlow("A").node("A", "END", nil, atGate)).Run(j.soon(), "next", state{}))
		j.wantTime(jamTime + time.Second)
		expect(t, runtime.Complete)(g.Wait(j.soon(), "t"))
	})
	bubble(t, "a step at the gate does not keep the holder's subgraph from a place", func(t *testing.T) {
		f := newFlow("A B").step("Pay", atGate)
		f.node("A", "END", callingUnder("k", subgraph("Inner", limited(time.Second))), atGate)
		f.node("B", "END", inTurn(limited(time.Millisecond), f.calling("Pay", "k", nil)))
		ctx, cancel := context.WithTimeout(t.Context(), jamTime)
		defer cancel()
		expect(t, runtime.Complete)(f.inMemory(oneNode).Run(ctx, "t", state{}))
	})
	for _, limit := range []int{0, 1, 2} {
		inJam(t, fmt.Sprint("a plan with limit=", limit), func(t *testing.T, j *jam) {
			m := newMeter()
			g := j.park(newFlow("A").each("A", "END", true, limit, func(ctx context.Context, s *state, it item, _ []string) (string, error) {
				return it.ID, m.lasting(time.Second)(ctx, s)
			}, atGate))
			edited(t, g, func(s *state) { s.Items = itemsNamed("a<d b c<a,b d") })
			equal(t, "results", expect(t, runtime.Complete)(j.finish(g)).State.Results, names("a b c d"))
			equal(t, "the most at once", m.most, 1)
			j.wantTime(jamTime + 4*time.Second)
		})
	}
	inJam(t, "a node that is left behind gives its permit back", func(t *testing.T, j *jam) {
		f := newFlow("A").node("A", "END", ignoringContext(time.Minute), atGate, policy(spec.Policy{Timeout: time.Second, Attempts: 1}))
		expect(t, runtime.Failed, context.DeadlineExceeded)(j.finish(j.park(f)))
		j.wantClear()
		time.Sleep(time.Minute)
	})
}

func TestWaitsBesideAGate(t *testing.T) {
	inJam(t, "an interrupt comes first", func(t *testing.T, j *jam) {
		g := j.graph(newFlow("A").node("A", "END", nil, atGate), runtime.WithInterruptBefore("A"))
		expect(t, runtime.Interrupted)(g.Run(j.soon(), "t", state{}))
		j.wantClear()
		expect(t, runtime.Queued)(g.Resume(t.Context(), "t", runtime.Detach()))
		expect(t, runtime.Complete)(j.finish(g))
	})
	inJam(t, "an interrupt in another branch is not passed", func(t *testing.T, j *jam) {
		g := j.park(twoBranches(nil, only("A2", atGate)), runtime.WithInterruptBefore("B2"))
		expect(t, runtime.Interrupted)(j.finish(g))
		expect(t, runtime.Complete)(g.Resume(j.soon(), "t"))
	})
	inJam(t, "a race ends on time", func(t *testing.T, j *jam) {
		var ended time.Duration
		f := besideGate((*flow).node, func(ctx context.Context, _ *state) error {
			_, err := runtime.First(ctx, runtime.Asking(new(approval), "ok", "OK?"), runtime.Sleeping("late", 10*time.Minute))
			ended = time.Since(j.began).Round(time.Second)
			return err
		})
		expect(t, runtime.Complete)(j.finish(j.park(f)))
		equal(t, "when it ended", ended, 10*time.Minute)
	})
	inJam(t, "a handoff is answered meanwhile", func(t *testing.T, j *jam) {
		f := newFlow("A B").node("A", "END", nil, atGate).node("C", "END", func(ctx context.Context, s *state) error {
			s.Text = string(runtime.Info(ctx).ResumedInput())
			return nil
		}, atGate).node("B", "C", returning(runtime.Yield(runtime.YieldRequest{Message: "OK?", Mode: runtime.Handoff})))
		g := j.park(f)
		expect(t, runtime.Queued)(g.ResumeWithInput(t.Context(), "t", settled(t, g, runtime.Queued).Questions[0].ID, raw("7"), runtime.Detach()))
		equal(t, "the answer", expect(t, runtime.Complete)(j.finish(g)).State.Text, "7")
	})
	inEachKindInJam(t, "a signal does not hide the summons", func(t *testing.T, j *jam, add workKind) {
		g := j.park(add(newFlow("A"), "A", "END", returning(nil), atGate))
		must(t, g.Signal(t.Context(), "t", "note", approval{}))
		time.Sleep(jamTime)
		expect(t, runtime.Complete)(g.Wake(t.Context(), "t"))
	}, "child")
}

func TestTurnsAtAGate(t *testing.T) {
	gatedChat := func() *flow { return newFlow("R").hearing().node("R", "END", nil, atGate) }
	inJam(t, "Enqueue", func(t *testing.T, j *jam) {
		g := j.park(gatedChat())
		wantTrail(t, expect(t, runtime.Complete)(g.Send(j.soon(), "t", say("hi"))), "R hi R")
	})
	inJam(t, "Reject and Continue", func(t *testing.T, j *jam) {
		g := j.park(gatedChat())
		expect(t, runtime.Queued, runtime.ErrUnfinished)(g.Send(j.soon(), "t", say("hi"), runtime.IfBusy(runtime.Reject)))
		expect(t, runtime.Queued, runtime.ErrUnfinished)(g.Continue(j.soon(), "t", saying("hi")))
		j.wantTime(0)
		wantTrail(t, expect(t, runtime.Complete)(j.finish(g)), "R")
	})
	inJam(t, "Interrupt", func(t *testing.T, j *jam) {
		g := j.park(gatedChat())
		cursor := settled(t, g, runtime.Queued).Cursor
		queue(t, g, "hi", runtime.IfBusy(runtime.Interrupt))
		wantTrail(t, expect(t, runtime.Complete)(j.finish(g)), "hi R")
		j.wantTime(jamTime)
		equal(t, "the stream", told(streamed(t, g, "t", cursor)), "cancelled:1 | /R | complete:2")
	})
	inJam(t, "Cancel after Update", func(t *testing.T, j *jam) {
		g := j.park(gatedChat())
		edited(t, g, func(s *state) { s.N++ })
		must(t, g.Cancel(t.Context(), "t"))
	})
	inJam(t, "Update routes round the gate", func(t *testing.T, j *jam) {
		g := j.park(newFlow("S").node("A", "END", nil, atGate).node("S", "A END", nil, func(n *node) {
			n.Route = spec.RouteMany(func(s *state) []string { return names("A END")[s.N:][:1] })
		}))
		edited(t, g, func(s *state) { s.N = 1 })
		wantTrail(t, expect(t, runtime.Complete)(j.finish(g)), "S")
		j.wantTime(0)
		time.Sleep(jamTime) // its ticket goes when its turn comes
	})
	inJam(t, "an undo waits its turn", func(t *testing.T, j *jam) {
		var d diary
		inner := newFlow("B").node("B", "END", d.writing("B"), atGate).node("UndoB", "END", d.writing("UndoB"), atGate)
		inner.name, inner.onCancel = "inner", "UndoB"
		g := j.park(newFlow("A").node("A", "END", callingUnder("k", inner.on(checkpoint.Discard))).undoneBy("Undo", d.writing("Undo")))
		must(t, g.Cancel(t.Context(), "t"))
		expect(t, runtime.Cancelled)(j.finish(g))
		equal(t, "what ran", d.String(), "UndoB Undo")
		j.wantTime(jamTime)
	})
}

func TestUpkeepAtAGate(t *testing.T) {
	for _, wait := range []time.Duration{0, 2 * jamTime} { // the second has a summons
		inEachKindInJam(t, fmt.Sprint("after ", wait), func(t *testing.T, j *jam, add workKind) {
			f := add(newFlow("S").node("S", "A", nil), "A", "END", returning(nil), atGate)
			j.park(f, runtime.WithKeys(key(1)))
			time.Sleep(wait)
			woken := time.Since(j.began).Round(time.Second)
			both := j.graph(f, runtime.WithKeys(key(2), key(1)))
			must(t, errorOf(both.Prune(t.Context(), runtime.Retention{KeepLast: 1})))
			must(t, errorOf(both.Reseal(t.Context())))
			history(t, both, "t")
			expect(t, runtime.Complete)(j.finish(j.graph(f, runtime.WithKeys(key(2)))))
			j.wantTime(max(jamTime, woken))
		}, "child")
	}
}

func TestReleaseWhileAtAGate(t *testing.T) {
	for name, change := range map[string]func(*node){
		"removes the gate": func(*node) {},
		"renames the gate": gated(runtime.Gate{Name: "other", Concurrent: 1}),
	} {
		inEachKindInJam(t, name, func(t *testing.T, j *jam, add workKind) {
			var ran tally
			j.park(add(newFlow("A"), "A", "END", ran.of(nil), atGate))
			g := j.graph(add(newFlow("A"), "A", "END", ran.of(nil), change))
			expect(t, runtime.Complete)(j.finish(g))
			equal(t, "its runs", ran.count(), 1)
			j.wantTime(jamTime) // nothing wakes it before its turn at the old gate
		}, "child")
	}
	for name, limits := range map[string]runtime.Gate{"opens the gate": {Name: "model"}, "raises the limit": {Name: "model", Concurrent: 2}} {
		inEachKindInJam(t, name, func(t *testing.T, j *jam, add workKind) {
			j.park(add(newFlow("A"), "A", "END", returning(nil), atGate))
			parked := time.Since(j.began)
			expect(t, runtime.Complete)(j.finish(j.graph(add(newFlow("A"), "A", "END", returning(nil), gated(limits)))))
			j.wantTime(parked.Round(100 * time.Millisecond))
		}, "child", "subgraph") // nobody knows a subgraph's limits until it is called
	}
	inJam(t, "renames the node", func(t *testing.T, j *jam) {
		j.park(newFlow("A").node("A", "END", nil, atGate))
		g := j.graph(newFlow("B").node("B", "END", nil, atGate, func(n *node) { n.Was = names("A") }))
		wantTrail(t, expect(t, runtime.Complete)(j.finish(g)), "B")
		j.wantTime(jamTime)
	})
	inJam(t, "removes the step", func(t *testing.T, j *jam) {
		j.park(asStep(newFlow("A"), "A", "END", returning(nil), atGate))
		expect(t, runtime.Complete)(j.finish(j.graph(newFlow("A").node("A", "END", nil))))
	})
	inJam(t, "removes the node", func(t *testing.T, j *jam) {
		old := j.park(newFlow("A").node("A", "END", nil, atGate))
		g, drain := j.graph(newFlow("B").node("B", "END", nil, atGate)), make(chan struct{})
		serve(t, g, runtime.WithDrain(drain))
		enqueue(t, g, "t2")
		expect(t, runtime.Complete)(g.Wait(j.soon(), "t2"))
		j.wantTime(jamTime)
		close(drain)
		expect(t, runtime.Complete)(j.finish(old))
	})
	inEachKindInJam(t, "adds a gate", func(t *testing.T, j *jam, add workKind) {
		expect(t, runtime.Yielded)(j.graph(add(newFlow("A"), "A", "END", asking("ok"))).Run(t.Context(), "t", oneItem()))
		expect(t, runtime.Complete)(answer(t, j.graph(add(newFlow("A"), "A", "END", asking("ok"), atGate)), "ok"))
		j.wantTime(jamTime)
	})
}

// A mortal store takes no commit once it has died.
type mortal struct {
	*memory.Store
	dead context.Context
}

type mortalLease struct {
	checkpoint.Numbered
	dead context.Context
}

func (s mortal) Create(ctx context.Context, thread, graph string, first checkpoint.Commit, h checkpoint.Holder) (checkpoint.Lease, error) {
	l, err := s.Store.Create(ctx, thread, graph, first, h)
	if err != nil {
		return nil, err
	}
	return mortalLease{l.(checkpoint.Numbered), s.dead}, nil
}

func (l mortalLease) Append(ctx context.Context, c checkpoint.Commit) error {
	if l.dead.Err() != nil {
		return errPowerCut
	}
	return l.Numbered.Append(ctx, c)
}

func TestCrashAtAGateCutsNothingOff(t *testing.T) {
	for _, onCrash := range []spec.OnCrash{spec.CrashFail, spec.CrashSkip} {
		inEachKindInJam(t, fmt.Sprint("oncrash=", onCrash), func(t *testing.T, j *jam, add workKind) {
			var ran tally
			f := add(newFlow("A"), "A", "END", ran.of(nil), atGate, policy(spec.Policy{OnCrash: onCrash}))
			life, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			wantError(t, errorOf(f.on(mortal{j.Store, life}).Run(life, "t", oneItem())), errPowerCut)
			expect(t, runtime.Complete)(j.finish(j.graph(f)))
			equal(t, "its runs", ran.count(), 1)
			j.wantTime(jamTime)
		})
	}
}

func TestStepThatGivesWay(t *testing.T) {
	inJam(t, "has its permit kept while its caller runs again", func(t *testing.T, j *jam) {
		f := paying(func(f *flow) work {
			return inTurn(f.calling("Spare", "k", nil), after(10*time.Second, nil), f.calling("Pay", "a", nil), f.calling("Pay", "b", nil))
		}, atGate)
		g := j.park(f)
		expect(t, runtime.Complete)(j.finish(g))
		f.wantCalls(t, calls{"A": 2, "Spare/k": 1, "Pay/a": 1, "Pay/b": 1})
		j.wantTime(jamTime + 10*time.Second)
	})
	inJam(t, "does not stop the timeout of a caller that goes on", func(t *testing.T, j *jam) {
		f := newFlow("A").step("Pay", atGate)
		var ended time.Duration
		f.node("A", "END", fallingBack(f.calling("Pay", "k", nil), func(ctx context.Context, _ *state) error {
			<-ctx.Done()
			ended = time.Since(j.began).Round(time.Second)
			return ctx.Err()
		}), policy(spec.Policy{Timeout: 5 * time.Second}))
		g := j.graph(f)
		enqueue(t, g, "t")
		_, _ = g.Wake(j.soon(), "t")
		equal(t, "when the caller was stopped", ended, time.Minute+5*time.Second)
		must(t, g.Cancel(t.Context(), "t"))
	})
	bubble(t, "gets through though its caller is at another busy gate", func(t *testing.T) {
		store, other := memory.New(), gated(runtime.Gate{Name: "search", Concurrent: 1})
		for i, at := range []func(*node){atGate, other} {
			rival := newFlow("A").pick("A", "A END", func(ctx context.Context, s *state) (string, error) { return "A", after(20*time.Second, nil)(ctx, s) }, at)
			rival.name = fmt.Sprint("rival", i)
			g := rival.on(store)
			serve(t, g)
			enqueue(t, g, fmt.Sprintf("1%[1]d 2%[1]d 3%[1]d 4%[1]d 5%[1]d 6%[1]d", i))
		}
		f := newFlow("A").step("Pay", atGate)
		g := f.node("A", "END", f.calling("Pay", "k", nil), other).on(store)
		serve(t, g)
		enqueue(t, g, "0")
		time.Sleep(15 * time.Minute)
		equal(t, "its status", headOf(t, store, "0").Status, runtime.Complete)
	})
}

func TestContextOfATimeout(t *testing.T) {
	limit := policy(spec.Policy{Timeout: 3 * time.Second, Attempts: 1})
	inEachKind(t, func(t *testing.T, add workKind) {
		began := time.Now()
		f := add(newFlow("A"), "A", "END", func(ctx context.Context, _ *state) error {
			longer, cancel := context.WithTimeout(context.WithValue(ctx, t, t), time.Hour)
			defer cancel()
			for _, c := range []context.Context{longer, ctx} {
				deadline, _ := c.Deadline()
				<-c.Done()
				if deadline.Sub(began) != 3*time.Second || !errors.Is(c.Err(), context.DeadlineExceeded) || context.Cause(c).Error() != "the node's timeout passed" {
					t.Errorf("its deadline is after %v, and it ends with %v because of %v", deadline.Sub(began), c.Err(), context.Cause(c))
				}
			}
			return ctx.Err()
		})
		for i := range f.nodes {
			only("A", limit)(&f.nodes[i])
		}
		expect(t, runtime.Failed, context.DeadlineExceeded)(f.inMemory().Run(t.Context(), "t", oneItem()))
	}, "branch")
	inJam(t, "a caller's own deadline holds at a gate", func(t *testing.T, j *jam) {
		f := newFlow("A").step("Pay", atGate)
		f.node("A", "END", within(2*time.Second, f.calling("Pay", "k", nil)), limit)
		expect(t, runtime.Failed, context.DeadlineExceeded)(j.graph(f).Run(j.soon(), "t", state{}))
		j.wantTime(2 * time.Second)
	})
	bubble(t, "a cancel shows at once", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, _ = newFlow("A").node("A", "END", func(ctx context.Context, _ *state) error {
			cancel()
			select {
			case <-ctx.Done():
			default:
				t.Error("Done is not closed")
			}
			return nil
		}, limit).inMemory().Run(ctx, "t", state{})
		synctest.Wait()
	})
}
