package runtime_test

import (
	"context"
	"errors"
	"maps"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// twoBranches returns S, then the branches A1 A2 and B1 B2 B3, and then the join J. Each node does what is given for it.
func twoBranches(does map[string]work, changes ...func(*node)) *flow {
	f := newFlow("S")
	add := func(name, next string, own ...func(*node)) {
		f.node(name, next, does[name], append(own, changes...)...)
	}
	add("S", "B1 A1", splits("J"))
	add("A1", "A2", in("A1"))
	add("B1", "B2", in("B1"))
	add("A2", "J", in("A1"))
	add("B2", "B3", in("B1"))
	add("B3", "J", in("B1"))
	add("J", "END", join)
	return f
}

// only applies changes to the named node alone.
func only(name string, changes ...func(*node)) func(*node) {
	return func(n *node) {
		for _, change := range changes {
			if n.Name == name {
				change(n)
			}
		}
	}
}

func TestBranchGoesOnWhileAnotherWaits(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		var seen []string
		f := twoBranches(map[string]work{"A2": asking("ok"), "B3": func(_ context.Context, s *state) error {
			seen = slices.Clone(s.Trail)
			return nil
		}})
		g := f.on(store)
		res := expect(t, runtime.Yielded)(recovering(t, g)(g.Run(t.Context(), "t", state{})))
		equal(t, "what B3 saw, what is due, and the state", [][]string{seen, res.Next, res.State.Trail}, [][]string{names("S B1 B2 B3"), {"A2"}, {"S"}})
		before := f.calls["A1"] + f.calls["B1"] + f.calls["B2"] + f.calls["B3"]
		wantTrail(t, expect(t, runtime.Complete)(recovering(t, g)(answer(t, f.on(store), "ok"))), "S A1 A2 yes B1 B2 B3 J")
		equal(t, "runs of saved nodes", f.calls["A1"]+f.calls["B1"]+f.calls["B2"]+f.calls["B3"], before)
		equal(t, "checkpoints", len(history(t, g, "t")), 4)
	})
}

func TestBranchesTakeAsLongAsTheLongest(t *testing.T) {
	for name, store := range map[string]checkpoint.Store{"memory": memory.New(), "discard": checkpoint.Discard} {
		bubble(t, name, func(t *testing.T) {
			began, slow := time.Now(), after(time.Minute, nil)
			g := twoBranches(map[string]work{"A1": slow, "B2": limited(time.Second), "B3": slow}).on(store)
			wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), "S A1 A2 B1 B2 B3 J")
			equal(t, "seconds", time.Since(began).Truncate(time.Second), 61*time.Second)
		})
	}
}

// branchesInBranches has a loop, an inner wave and inner branches, beside an ordinary path.
func branchesInBranches(does map[string]work, changes ...func(*node)) *flow {
	f := newFlow("S Side")
	add := func(name, next string, own ...func(*node)) {
		f.node(name, next, does[name], append(own, changes...)...)
	}
	add("S", "A B", splits("J"))
	add("Side", "Side2")
	add("Side2", "J")
	f.pick("A", "A P Q", func(_ context.Context, s *state) (string, error) {
		if s.Total++; s.Total < 2 {
			return "A", nil
		}
		return "P Q", nil
	}, in("A"))
	add("P", "P2", in("A"))
	add("P2", "K", in("A"))
	add("Q", "K", in("A"))
	add("K", "J", in("A"), join)
	add("B", "X Y", in("B"), splits("J"))
	add("X", "J", in("X"))
	add("Y", "Y2", in("Y"))
	add("Y2", "END", in("Y"))
	add("J", "END", join)
	return f
}

func TestBranchesLoopJoinAndSplitAgain(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		ids := map[string]string{}
		g := branchesInBranches(map[string]work{"Y": asking("y"), "Q": asking("q")}).on(store, runtime.WithObserver(func(e runtime.Event) {
			if e.Kind == runtime.EventNodeStart {
				ids[e.ExecutionID] = e.Branch + ":" + e.Node
			}
		}))
		equal(t, "due", expect(t, runtime.Yielded)(recovering(t, g)(g.Run(t.Context(), "t", state{}))).Next, names("Q Y"))
		expect(t, runtime.Yielded)(recovering(t, g)(answer(t, g, "y")))
		wantTrail(t, expect(t, runtime.Complete)(recovering(t, g)(answer(t, g, "q"))), "S Side Side2 A A P Q yes P2 K B X Y yes Y2 J")
		var executions []string
		for _, name := range ids {
			executions = append(executions, name)
		}
		slices.Sort(executions)
		equal(t, "executions", executions, names(":J :S :Side :Side2 A:A A:A A:K A:P A:P2 A:Q B:B X:X Y:Y Y:Y2"))
	})
}

func TestCatchThatLeavesWithdrawsTheOtherBranches(t *testing.T) {
	withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
		f := branchesInBranches(map[string]work{"Y2": after(time.Minute, returning(errBoom)), "Q": asking("q"), "X": untilCancelled},
			only("Y2", catch("Sorry")), only("J", func(n *node) { n.SkipOnCatch = true }))
		f.nodes[slices.IndexFunc(f.nodes, func(n node) bool { return n.Name == "Y2" })].Next = names("J")
		g := f.node("Sorry", "END", func(ctx context.Context, s *state) error {
			s.Trail = append(s.Trail, runtime.Info(ctx).Failure().Node)
			return nil
		}).on(store)
		res := expect(t, runtime.Complete)(recovering(t, g)(g.Run(t.Context(), "t", state{})))
		wantTrail(t, res, "S Side Side2 A A P B Y Sorry Y2")
		equal(t, "questions", len(res.Questions), 0)
	})
}

func TestLeavingWinsOverAFinishedOrFailedBranch(t *testing.T) {
	for name, c := range map[string]struct {
		a2   work
		want string
	}{"finished": {nil, "S A1 A2 B1 Sorry"}, "failed": {returning(errDeclined), "S A1 B1 Sorry"}} {
		bubble(t, name, func(t *testing.T) {
			g := twoBranches(map[string]work{"A2": c.a2, "B2": after(time.Minute, returning(errBoom))}, only("B2", catch("Sorry"))).
				node("Sorry", "END", nil).inMemory(runtime.WithWaveFailure(runtime.ContinueOnError))
			wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), c.want)
		})
	}
}

func TestCatchThatStaysLetsTheOthersGoOn(t *testing.T) {
	skips := only("J", func(n *node) { n.SkipOnCatch = true })
	for _, c := range []struct{ target, picks, want string }{
		{"J", "", "S A1 A2 yes B1 J"},
		{"Mend", "B3", "S A1 A2 yes B1 Mend B3 J"},
		{"Mend", "END", "S A1 A2 yes B1 Mend"},
	} {
		f := twoBranches(map[string]work{"A2": asking("ok"), "B2": returning(errBoom)}, only("B2", catch(c.target)), skips).
			pick("Mend", "B3", func(context.Context, *state) (string, error) { return c.picks, nil }, in("B1"))
		g := f.inMemory()
		expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
		wantTrail(t, expect(t, runtime.Complete)(answer(t, g, "ok")), c.want)
	}
}

func TestFailedBranchIsResumedFromItsSavedNode(t *testing.T) {
	for policy, b3 := range map[runtime.WaveFailure]int{runtime.FailFast: 0, runtime.ContinueOnError: 1} {
		synctest.Test(t, func(t *testing.T) {
			f := twoBranches(map[string]work{"A2": after(time.Second, failing(1, errBoom)), "B2": after(time.Minute, nil)})
			g := f.inMemory(runtime.WithWaveFailure(policy))
			res := expect(t, runtime.Failed, errBoom)(g.Run(t.Context(), "t", state{}))
			equal(t, "runs of B3, and whether it is a wave's error", []any{f.calls["B3"], errors.Is(res.Err, runtime.ErrPartialWave)}, []any{b3, b3 == 1})
			wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "S A1 A2 B1 B2 B3 J")
			f.wantCalls(t, calls{"S": 1, "A1": 1, "A2": 2, "B1": 1, "B2": 2 - b3, "B3": 1, "J": 1})
		})
	}
}

func TestLoopInABranchMeetsTheStepLimit(t *testing.T) {
	g := twoBranches(nil, only("B3", func(n *node) { n.Next = names("B1") })).
		inMemory(runtime.WithLimits(runtime.Limits{MaxSteps: 10}), runtime.WithWaveFailure(runtime.ContinueOnError))
	wantText(t, expect(t, runtime.Failed, runtime.ErrStepLimit, runtime.ErrPartialWave)(g.Run(t.Context(), "t", state{})).Err, "B2 is due next", "succeeded: A1")
}

func TestBranchesConflictLikeNodes(t *testing.T) {
	setting := func(n int) work { return func(_ context.Context, s *state) error { s.N = n; return nil } }
	g := twoBranches(map[string]work{"A1": setting(1), "B3": setting(2)}).inMemory()
	wantText(t, expect(t, runtime.Failed, runtime.ErrConflict)(g.Run(t.Context(), "t", state{})).Err, "A1 and B1 both changed N")
	edited(t, g, func(s *state) { s.N = 3 })
	res := expect(t, runtime.Complete)(g.Resume(t.Context(), "t"))
	wantTrail(t, res, "S A1 A2 B1 B2 B3 J")
	equal(t, "N", res.State.N, 3)
}

func TestBranchIsAWriterOfWhatItsNodesAssign(t *testing.T) {
	setting := func(n int) work { return func(_ context.Context, s *state) error { s.Seen["k"] = n; return nil } }
	store := memory.New()
	f := twoBranches(map[string]work{"A1": setting(0), "A2": asking("ok"), "B3": setting(2)}, only("A1", func(n *node) { n.Writes = []string{"Seen", spec.KeyOf("Seen", "k")} }))
	expect(t, runtime.Yielded)(f.on(store).Run(t.Context(), "t", state{Seen: map[string]int{"k": 0}}))
	expect(t, runtime.Failed, runtime.ErrConflict)(answer(t, f.on(store), "ok"))
}

func TestUpdateReachesEveryBranch(t *testing.T) {
	store := memory.New()
	f := branchesInBranches(map[string]work{"Y": asking("y"), "Q": asking("q"), "Y2": func(_ context.Context, s *state) error {
		s.Total += 10
		return nil
	}})
	g := f.on(store)
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	edited(t, g, func(s *state) {
		equal(t, "what the edit sees", []any{strings.Join(s.Trail, " "), s.Total}, []any{"S Side Side2 A A P B X", 2})
		s.Text, s.Total = "edited", 100
	})
	must(t, g.Fork(t.Context(), "t", history(t, g, "t")[2].ID, "fork"))
	for _, thread := range names("t fork") {
		g := f.on(store)
		if thread == "fork" {
			expect(t, runtime.Interrupted)(g.Wake(t.Context(), thread))
		}
		res := expect(t, runtime.Yielded)(g.Resume(t.Context(), thread))
		for res.Status == runtime.Yielded {
			equal(t, "question", res.Questions[0].Message, "OK? edited")
			res, _ = g.ResumeWithInput(t.Context(), thread, res.Questions[0].ID, approval{Note: "yes"})
		}
		wantTrail(t, res, "S Side Side2 A A P Q yes P2 K B X Y yes Y2 J")
		equal(t, "total", res.State.Total, 110)
	}
	equal(t, "runs of saved nodes", []int{f.calls["A"], f.calls["P"], f.calls["X"]}, []int{2, 1, 1})
}

func TestPauseStopsOnlyItsBranchWhoseRouteIsDecidedAgain(t *testing.T) {
	routed := func(n *node) {
		n.PauseAfter, n.Next = true, names("B2 B3")
		n.Route = func(s *state, next []string) []string { return append(next, s.Text) }
	}
	f := twoBranches(nil, only("B1", routed))
	g := f.inMemory()
	equal(t, "due", expect(t, runtime.Interrupted)(g.Run(t.Context(), "t", state{Text: "B2"})).Next, names("B2"))
	equal(t, "runs of A2", f.calls["A2"], 1)
	edited(t, g, func(s *state) { s.Text = "B3" })
	expect(t, runtime.Interrupted)(g.Wake(t.Context(), "t"))
	wantTrail(t, expect(t, runtime.Complete)(g.Resume(t.Context(), "t")), "S A1 A2 B1 B3 J")
}

func TestHandoffsPassIntoAndOutOfBranches(t *testing.T) {
	hearing := func(ctx context.Context, s *state) error {
		s.Trail = append(s.Trail, string(runtime.Info(ctx).ResumedInput()))
		return nil
	}
	handing := returning(runtime.Yield(runtime.YieldRequest{Key: "k", Mode: runtime.Handoff}))
	store := memory.New()
	f := twoBranches(map[string]work{"S": handing, "B1": hearing, "A2": handing, "J": hearing})
	res := expect(t, runtime.Yielded)(f.on(store).Run(t.Context(), "t", state{}))
	res = expect(t, runtime.Yielded)(f.on(store).ResumeWithInput(t.Context(), "t", res.Questions[0].ID, raw("1")))
	equal(t, "due", res.Next, names("J"))
	wantTrail(t, expect(t, runtime.Complete)(f.on(store).ResumeWithInput(t.Context(), "t", res.Questions[0].ID, raw("2"))), "S A1 A2 B1 1 B2 B3 J 2")
}

func TestCancelKeepsWhatEachBranchHasSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d diary
		f := branchesInBranches(map[string]work{"Y2": callingUnder("trip", undoable("Book", asking("y"), d.writing("unbooked"))), "Q": untilCancelled})
		g := f.undoneBy("Undo", inTurn(d.writing("undone"), listingUnfinished)).inMemory()
		time.AfterFunc(time.Minute, func() { must(t, g.Cancel(t.Context(), "t")) })
		wantTrail(t, expect(t, runtime.Cancelled)(g.Run(t.Context(), "t", state{})), "S Side Side2 A A P B X Y Undo (Q) (Y2)")
		equal(t, "undos", d.String(), "unbooked undone")
		wantPatchesGive(t, state{}, streamed(t, g, "t", ""), settled(t, g, runtime.Cancelled).State)
	})
}

func TestBranchesOutliveADeploy(t *testing.T) {
	does := map[string]work{"A2": asking("ok")}
	waves := func(n *node) { n.Splits, n.Rejoin, n.Branch = false, "", "" }
	renamed := func(n *node) {
		rename := strings.NewReplacer("A1", "Draft").Replace
		if n.Name == "A1" {
			n.Was = names("A1")
		}
		n.Name, n.Branch, n.Next = rename(n.Name), rename(n.Branch), names(rename(strings.Join(n.Next, " ")))
	}
	for name, c := range map[string]struct {
		before, after *flow
		want          string
	}{
		"a first node is renamed": {twoBranches(does), twoBranches(does, renamed), "S A1 A2 yes B1 B2 B3 J"},
		"branches become waves":   {twoBranches(does), twoBranches(does, waves), "S A1 A2 yes B1 B2 B3 J"},
		"waves become branches":   {twoBranches(does, waves), twoBranches(does), "S A1 B1 A2 yes B2 B3 J"},
	} {
		t.Run(name, func(t *testing.T) {
			store := memory.New()
			expect(t, runtime.Yielded)(c.before.on(store).Run(t.Context(), "t", state{}))
			wantTrail(t, expect(t, runtime.Complete)(answer(t, c.after.on(store), "ok")), c.want)
		})
	}
}

func TestUpdateOfWhatOneBranchWroteReachesTheOthers(t *testing.T) {
	var seen map[string]int
	g := twoBranches(map[string]work{
		"A1": func(_ context.Context, s *state) error { s.Prev = map[string]int{"k": 1}; return nil },
		"B2": asking("ok"),
		"B3": func(_ context.Context, s *state) error { seen = maps.Clone(s.Prev); return nil },
	}).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	edited(t, g, func(s *state) { s.Prev["k"] = 2 })
	res := expect(t, runtime.Complete)(answer(t, g, "ok"))
	equal(t, "what B3 saw, and the end", []int{seen["k"], res.State.Prev["k"]}, []int{2, 2})
}

func TestLeftBranchKeepsItsFinishedItems(t *testing.T) {
	for name, store := range map[string]checkpoint.Store{"memory": memory.New(), "discard": checkpoint.Discard} {
		bubble(t, name, func(t *testing.T) {
			g := newFlow("S").node("S", "Each Fail", nil, splits("")).
				each("Each", "END", false, 0, func(ctx context.Context, s *state, it item, _ []string) (string, error) {
					if it.ID == "slow" {
						return "", untilCancelled(ctx, s)
					}
					return it.ID, nil
				}, in("Each")).
				node("Fail", "END", after(time.Second, returning(errBoom)), in("Fail"), catch("Sorry")).node("Sorry", "END", nil).on(store)
			equal(t, "results", expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{Items: itemsNamed("a slow b")})).State.Results, names("a b"))
		})
	}
}

func TestCatchToEnd(t *testing.T) {
	does := map[string]work{"A2": after(time.Minute, nil), "B2": after(time.Second, returning(errBoom))}
	waves := func(n *node) { n.Splits, n.Rejoin, n.Branch = false, "", "" }
	for name, c := range map[string]struct {
		change func(*node)
		want   string
	}{
		"ends a path":                 {waves, "S A1 B1 A2 J"},
		"keeps a join from running":   {func(n *node) { waves(n); n.SkipOnCatch = n.Join }, "S A1 B1 A2"},
		"leaves branches with a join": {func(*node) {}, "S A1 B1"},
		"ends a branch without one": {func(n *node) {
			n.Rejoin, n.Next = "", slices.DeleteFunc(n.Next, func(to string) bool { return to == "J" })
		}, "S A1 A2 B1"},
	} {
		bubble(t, name, func(t *testing.T) {
			g := twoBranches(does, only("B2", catch("END")), c.change).inMemory()
			wantTrail(t, expect(t, runtime.Complete)(g.Run(t.Context(), "t", state{})), c.want)
		})
	}
}

func TestNodeThatEndsItsGoroutineLeavesNoBranchRunning(t *testing.T) {
	exit := func(context.Context, *state) error { goruntime.Goexit(); return nil }
	for _, name := range names("A1 B1") {
		bubble(t, name, func(t *testing.T) { // which ends only if all its goroutines do
			inner := twoBranches(map[string]work{"A1": untilCancelled, "B1": untilCancelled, name: after(time.Second, exit)})
			outer := newFlow("A").node("A", "END", callingUnder("k", inner.on(checkpoint.Discard)), policy(spec.Policy{Timeout: time.Hour}))
			for _, g := range []*graph{inner.inMemory(), outer.inMemory()} {
				go g.Run(t.Context(), "t", state{}) //nolint:errcheck // it may never return
				time.Sleep(time.Minute)
				res, _ := g.Get(t.Context(), "t")
				equal(t, "it has stopped: "+string(res.Status), res.Status == runtime.Failed || res.Status == runtime.Abandoned, true)
			}
		})
	}
}

func TestEndedBranchFollowsItsJoinsNewName(t *testing.T) {
	does, store := map[string]work{"A2": inTurn(asking("one"), asking("two"))}, memory.New()
	renamed := func(was string) *graph {
		return twoBranches(does, only("J", func(n *node) { n.Was = names(was) }), func(n *node) {
			rename := strings.NewReplacer("J", "Sign").Replace
			n.Name, n.Rejoin, n.Next = rename(n.Name), rename(n.Rejoin), names(rename(strings.Join(n.Next, " ")))
		}).on(store)
	}
	expect(t, runtime.Yielded)(twoBranches(does).on(store).Run(t.Context(), "t", state{}))
	expect(t, runtime.Yielded)(answer(t, renamed("J"), "one"))
	wantTrail(t, expect(t, runtime.Complete)(answer(t, renamed(""), "two")), "S A1 A2 yes yes B1 B2 B3 J")
}

func TestSubgraphsOwnLimitHoldsAcrossItsBranches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy, began := after(time.Second, nil), time.Now()
		inner := twoBranches(map[string]work{"A1": busy, "A2": busy, "B1": busy, "B2": busy}).on(checkpoint.Discard, runtime.WithLimits(runtime.Limits{MaxConcurrentNodes: 1}))
		expect(t, runtime.Complete)(newFlow("A").node("A", "END", callingUnder("k", inner)).inMemory().Run(t.Context(), "t", state{}))
		equal(t, "time", time.Since(began), 4*time.Second)
	})
}

func TestBranchesSaveTheStateBeforeThemOnce(t *testing.T) {
	const size = 200_000
	looping := spec.PickOne(func(_ context.Context, s *state) (string, error) {
		if s.N++; s.N < 300 {
			s.Text = strings.Repeat("k", size/20+s.N)
			return "B2", nil
		}
		return "J", nil
	})
	store, f := memory.New(), twoBranches(map[string]work{"A2": asking("ok")}, only("B3", func(n *node) { n.Next, n.Run, n.Pick = names("B2 J"), nil, looping }))
	expect(t, runtime.Yielded)(f.on(store).Run(t.Context(), "t", state{Results: []string{strings.Repeat("x", size)}}))
	saved, err := store.Load(t.Context(), "t", checkpoint.Latest)
	must(t, err)
	snapshot := saved.Records[0]
	equal(t, "the last snapshot has a state for the root and for the busy branch, and no third",
		snapshot.Seq > 1 && len(snapshot.Data) > 2*size && len(snapshot.Data) < 3*size, true)
	res := expect(t, runtime.Complete)(answer(t, f.on(store), "ok"))
	equal(t, "N, and the first of the trail", []any{res.State.N, res.State.Trail[:5]}, []any{300, names("S A1 A2 yes B1")})
}

func TestOpenBranchGoesOnWhenADeployChangesItsFirstNode(t *testing.T) {
	does := map[string]work{"A2": asking("a"), "B2": asking("b")}
	beginningWith := func(first, splitTo string) func(*node) {
		return func(n *node) {
			if n.Branch == "B1" {
				n.Branch = first
			}
			if n.Name == "S" {
				n.Next = names(splitTo)
			}
		}
	}
	for name, deployed := range map[string]*flow{
		"one is put before it": twoBranches(does, beginningWith("B0", "A1 B0")).node("B0", "B1", nil, in("B0")),
		"it is moved out":      twoBranches(does, beginningWith("B2", "A1 B2"), only("B1", in(""), func(n *node) { n.Next = names("S") })),
	} {
		t.Run(name, func(t *testing.T) {
			store := memory.New()
			expect(t, runtime.Yielded)(twoBranches(does).on(store).Run(t.Context(), "t", state{}))
			expect(t, runtime.Yielded)(answer(t, deployed.on(store), "b"))
			deployed.wantCalls(t, calls{"B2": 1, "B3": 1})
			wantTrail(t, expect(t, runtime.Complete)(answer(t, deployed.on(store), "a")), "S A1 A2 yes B1 B2 yes B3 J")
		})
	}
}
