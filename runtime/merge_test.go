package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/checkpoint/memory"
	"github.com/takeln/takeln/internal/tests/graphs/claims"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

type (
	claim     = claims.Claim
	claimNode = spec.Node[claim]
)

// assessing returns a graph whose nodes all run in its first wave, but for a join.
func assessing(store checkpoint.Store, nodes ...claimNode) *runtime.Graph[claim] {
	var start []string
	for _, n := range nodes {
		if !n.Join {
			start = append(start, n.Name)
		}
	}
	return runtime.NewGraph(&spec.Graph[claim]{Name: "claims", Version: 1, Start: start, Nodes: nodes, State: claims.StateSpec()}, store)
}

// atOnce is a branch that edits the claim.
func atOnce(name string, edit func(*claim)) claimNode {
	return claimNode{Name: name, Next: names("END"), Run: func(_ context.Context, c *claim) error {
		edit(c)
		return nil
	}}
}

// onceAnswered is a branch that asks under its name, and then edits the claim.
func onceAnswered(name string, edit func(*claim)) claimNode {
	return claimNode{Name: name, Next: names("END"), Run: func(ctx context.Context, c *claim) error {
		_, err := runtime.Ask[approval](ctx, name, "OK?")
		edit(c)
		return err
	}}
}

// scoring writes n to every field that has a rule.
func scoring(n int) func(*claim) {
	return func(c *claim) {
		c.Max, c.Min, c.Last, c.Custom = n, n, n, n
		c.Sum += n
		c.List = append(c.List, fmt.Sprint(n))
		c.Map[fmt.Sprint(n)] = n
	}
}

func newClaim() claim { return claim{Max: 5, Min: 5, Map: map[string]int{}} }

func TestUpdateOfAnotherFieldChangesNoMerge(t *testing.T) {
	for _, scores := range [][2]int{{9, 2}, {2, 9}} {
		for name, nodes := range map[string][]claimNode{
			"the first has finished":  {atOnce("A", scoring(scores[0])), onceAnswered("B", scoring(scores[1]))},
			"the second has finished": {onceAnswered("A", scoring(scores[0])), atOnce("B", scoring(scores[1]))},
		} {
			t.Run(fmt.Sprint(name, scores), func(t *testing.T) {
				g, ctx := assessing(memory.New(), nodes...), t.Context()
				q := expectOf[claim](t, runtime.Yielded)(g.Run(ctx, "t", newClaim())).Questions[0]
				for _, note := range names("first second") {
					edited(t, g, func(c *claim) { c.Note += note })
					_, err := g.Prune(ctx, runtime.Retention{KeepLast: 1})
					must(t, err)
				}
				want := claim{
					Max: 9, Min: 2, Last: scores[1], Custom: 9, Sum: 11, Note: "firstsecond",
					List: names(fmt.Sprint(scores[0], scores[1])), Map: map[string]int{"9": 9, "2": 2},
				}
				equal(t, "state", expectOf[claim](t, runtime.Complete)(g.ResumeWithInput(ctx, "t", q.ID, approval{})).State, want)
				equal(t, "saved state", expectOf[claim](t, runtime.Complete)(g.Get(ctx, "t")).State, want)
			})
		}
	}
}

func TestUpdateOfAnotherFieldHidesNoConflict(t *testing.T) {
	g := assessing(memory.New(), atOnce("A", func(c *claim) { c.Plain = 1 }), onceAnswered("B", func(c *claim) { c.Plain = 2 }))
	q := expectOf[claim](t, runtime.Yielded)(g.Run(t.Context(), "t", claim{})).Questions[0]
	edited(t, g, func(c *claim) { c.Note = "seen" })
	res := expectOf[claim](t, runtime.Failed, runtime.ErrConflict)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
	wantText(t, res.Err, "Plain", "A", "B")

	edited(t, g, func(c *claim) {
		equal(t, "the disputed field", c.Plain, 0)
		c.Plain = 3
	})
	res = expectOf[claim](t, runtime.Complete)(g.Resume(t.Context(), "t"))
	equal(t, "state", res.State, claim{Plain: 3, Note: "seen"})
}

func TestUpdateInAHalfDoneWave(t *testing.T) {
	var given claim
	g := assessing(memory.New(),
		atOnce("A", func(c *claim) { c.Max, c.Plain, c.Sum = 9, 1, 10 }),
		onceAnswered("B", func(c *claim) { given = *c; c.Sum += 5 }))
	q := expectOf[claim](t, runtime.Yielded)(g.Run(t.Context(), "t", claim{})).Questions[0]
	edited(t, g, func(c *claim) {
		equal(t, "what the edit sees", *c, claim{Max: 9, Plain: 1, Sum: 10})
		c.Max, c.Note = 4, "lowered"
	})
	equal(t, "state after the update", expectOf[claim](t, runtime.Yielded)(g.Get(t.Context(), "t")).State, claim{Max: 4, Plain: 1, Sum: 10, Note: "lowered"})

	res := expectOf[claim](t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{}))
	equal(t, "what the unfinished node is given", given, claim{Max: 4, Note: "lowered"})
	equal(t, "state", res.State, claim{Max: 4, Plain: 1, Sum: 15, Note: "lowered"})
}

func TestBranchThatAssignsTheValueThatIsThereIsAWriter(t *testing.T) {
	assigning := func(n int) func(*claim) {
		return func(c *claim) { c.Max, c.Min, c.Last, c.Custom = n, n, n, n }
	}
	for _, scores := range [][2]int{{9, 2}, {2, 9}} {
		t.Run(fmt.Sprint(scores), func(t *testing.T) {
			withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
				a, b := atOnce("A", assigning(scores[0])), onceAnswered("B", assigning(scores[1]))
				a.Writes, b.Writes = names("Custom Last Max Min"), names("Custom Last Max Min")
				g := assessing(store, a, b)
				for turn := range 3 {
					res, err := recovering(t, g)(g.Continue(t.Context(), "t", nil))
					if must(t, err); res.Status == runtime.Complete { // it died before the turn was saved
						continue
					}
					res = expectOf[claim](t, runtime.Complete)(recovering(t, g)(g.ResumeWithInput(t.Context(), "t", res.Questions[0].ID, approval{})))
					equal(t, fmt.Sprint("turn ", turn), res.State, claim{Max: 9, Min: 2, Last: scores[1], Custom: 9})
				}
			})
		})
	}
}

func TestBranchThatFailedIsNoWriter(t *testing.T) {
	failed := claimNode{Name: "A", Next: names("END"), Catch: "Mend", Writes: names("Max"), Run: func(_ context.Context, c *claim) error {
		c.Max = 9
		return errBoom
	}}
	mend := atOnce("Mend", func(*claim) {})
	mend.Join = true
	g := assessing(memory.New(), failed, atOnce("B", func(c *claim) { c.Max = 2 }), mend)
	equal(t, "max", expectOf[claim](t, runtime.Complete)(g.Run(t.Context(), "t", claim{Max: 9})).State.Max, 2)
}

func TestTransientFieldThatOneBranchSetsReachesTheJoin(t *testing.T) {
	for _, store := range []checkpoint.Store{memory.New(), checkpoint.Discard} {
		cache := new(7)
		var seen *int
		a, b, meet := atOnce("A", func(c *claim) { c.Cache = cache }), atOnce("B", func(c *claim) { c.Plain = 1 }), atOnce("Meet", func(c *claim) { seen = c.Cache })
		a.Next, b.Next, meet.Join = names("Meet"), names("Meet"), true
		expectOf[claim](t, runtime.Complete)(assessing(store, a, b, meet).Run(t.Context(), "t", claim{}))
		equal(t, "the join has the very pointer", seen == cache, true)
	}
}

func TestConflictAdvisesARuleOnlyWhereThereIsNone(t *testing.T) {
	conflict := func(edit func(n int) func(*claim)) string {
		g := assessing(memory.New(), atOnce("A", edit(1)), atOnce("B", edit(2)))
		return expectOf[claim](t, runtime.Failed, runtime.ErrConflict)(g.Run(t.Context(), "t", newClaim())).Err.Error()
	}
	const advice = "takeln:merge"
	if text := conflict(func(n int) func(*claim) { return func(c *claim) { c.Plain = n } }); !strings.Contains(text, advice) {
		t.Errorf("it does not advise a rule: %s", text)
	}
	if text := conflict(func(n int) func(*claim) { return func(c *claim) { c.Map["key"] = n } }); strings.Contains(text, advice) {
		t.Errorf("it advises a rule: %s", text)
	}
}

func skipOnCatch(n *node) { n.Join, n.SkipOnCatch = true, true }

func TestJoinAfterACatch(t *testing.T) {
	declined := after(time.Second, returning(errDeclined))
	for name, c := range map[string]struct {
		flow func() *flow
		want string
	}{
		"runs unless it says skip": {func() *flow {
			return newFlow("Charge Reserve").node("Charge", "Ship", declined, catch("Sorry")).node("Reserve", "Ship", nil).
				node("Sorry", "END", nil).node("Ship", "END", nil, join)
		}, "Reserve Sorry Ship"},
		"is skipped": {func() *flow {
			return newFlow("Charge Reserve").node("Charge", "Ship", declined, catch("Sorry")).node("Reserve", "Ship", nil).
				node("Sorry", "END", nil).node("Ship", "END", nil, skipOnCatch)
		}, "Reserve Sorry"},
		"is skipped though it was waiting": {func() *flow {
			return newFlow("Quote Reserve").node("Quote", "Charge", nil).node("Charge", "Ship", declined, catch("Sorry")).
				node("Reserve", "Ship", nil).node("Sorry", "END", nil).node("Ship", "END", nil, skipOnCatch)
		}, "Quote Reserve Sorry"},
		"is skipped though the other branch comes later": {func() *flow {
			return newFlow("Charge Reserve").node("Charge", "Ship", declined, catch("Sorry")).node("Reserve", "Pack", nil).
				node("Pack", "Label", nil).node("Label", "Ship", nil).node("Sorry", "END", nil).node("Ship", "END", nil, skipOnCatch)
		}, "Reserve Pack Sorry Label"},
		"is skipped after an each node": {func() *flow {
			return asItem(newFlow("Charge Reserve"), "Charge", "Ship", declined, catch("Sorry")).node("Reserve", "Ship", nil).
				node("Sorry", "END", nil).node("Ship", "END", nil, skipOnCatch)
		}, "Reserve Sorry"},
		"runs if the catch leads to it": {func() *flow {
			return newFlow("Charge Reserve").node("Charge", "Ship", declined, catch("Invoice")).node("Reserve", "Ship", nil).
				node("Invoice", "Ship", nil).node("Ship", "END", nil, skipOnCatch)
		}, "Reserve Invoice Ship"},
		"runs if nothing failed": {func() *flow {
			return newFlow("Charge Reserve").node("Charge", "Ship", nil, catch("Sorry")).node("Reserve", "Ship", nil).
				node("Sorry", "END", nil).node("Ship", "END", nil, skipOnCatch)
		}, "Charge Reserve Ship"},
		"runs in the next round": {func() *flow {
			return newFlow("Order").node("Order", "Charge Reserve", func(_ context.Context, s *state) error { s.N++; return nil }).
				node("Charge", "Ship", func(ctx context.Context, s *state) error {
					if s.N == 1 {
						return declined(ctx, s)
					}
					return nil
				}, catch("Sorry")).node("Reserve", "Ship", nil).node("Sorry", "Order", nil).node("Ship", "END", nil, skipOnCatch)
		}, "Order Reserve Sorry Order Charge Reserve Ship"},
	} {
		t.Run(name, func(t *testing.T) {
			withEachCrash(t, func(t *testing.T, store checkpoint.Store) {
				g := c.flow().on(store)
				wantTrail(t, expect(t, runtime.Complete)(recovering(t, g)(g.Run(t.Context(), "t", oneItem()))), c.want)
			})
		})
	}
}

func TestSkippedJoinRunsInTheNextTurn(t *testing.T) {
	g := newFlow("Charge Reserve").node("Charge", "Ship", failing(1, errDeclined), catch("Sorry")).node("Reserve", "Wait", nil).
		node("Wait", "Ship", asking("ok")).node("Sorry", "END", nil).node("Ship", "END", nil, skipOnCatch).inMemory()
	expect(t, runtime.Yielded)(g.Run(t.Context(), "t", state{}))
	must(t, g.Cancel(t.Context(), "t"))
	q := expect(t, runtime.Yielded)(g.Continue(t.Context(), "t", func(s *state) error { s.Trail = nil; return nil })).Questions[0]
	wantTrail(t, expect(t, runtime.Complete)(g.ResumeWithInput(t.Context(), "t", q.ID, approval{Note: "yes"})), "Charge Reserve Wait yes Ship")
}
