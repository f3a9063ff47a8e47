package plan_test

import (
	"slices"
	"testing"

	"github.com/takeln/takeln/internal/plan"
)

// The nodes of an order: Split forks, and Charge may fail into Refund. Ship is
// an inner join, and Close an outer one, after which the order may start again.
const (
	split = iota
	charge
	reserve
	pack
	refund
	ship
	audit
	closing
)

func order() *plan.Graph {
	return plan.New([]int{split}, []plan.Node{
		split:   {Next: []int{charge, reserve, audit}},
		charge:  {Next: []int{ship, refund}},
		reserve: {Next: []int{pack}},
		pack:    {Next: []int{ship}},
		refund:  {},
		ship:    {Next: []int{closing}, Join: true},
		audit:   {Next: []int{closing}},
		closing: {Next: []int{split}, Join: true},
	})
}

func TestBranches(t *testing.T) {
	g := order()
	for k, want := range map[int][]int{ship: {charge, reserve, pack}, closing: {charge, reserve, pack, ship, audit}, pack: nil} {
		for n := range closing + 1 {
			if got := g.InBranchOf(k, n); got != slices.Contains(want, n) {
				t.Errorf("InBranchOf(%d, %d) = %v", k, n, got)
			}
		}
	}
}

func TestExpects(t *testing.T) {
	for name, c := range map[string]struct {
		join, node int
		next       []int
		want       bool
	}{
		"an edge to the join":       {ship, charge, []int{ship}, true},
		"a longer branch":           {ship, reserve, []int{pack}, true},
		"through an inner join":     {closing, charge, []int{ship}, true},
		"only its catch leads on":   {ship, charge, []int{refund}, false},
		"the fork itself":           {ship, split, []int{charge, reserve, audit}, false},
		"another join's branch":     {ship, audit, []int{closing}, false},
		"a node that is not a join": {pack, reserve, []int{pack}, false},
	} {
		if got := order().Expects(c.join, c.node, c.next); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWaiting(t *testing.T) {
	mutual := plan.New([]int{0, 1}, []plan.Node{{Next: []int{1}, Join: true}, {Next: []int{0}, Join: true}})
	for name, c := range map[string]struct {
		graph     *plan.Graph
		due, want []int
	}{
		"a join waits for a longer branch":       {order(), []int{pack, ship}, []int{ship}},
		"a branch that left holds nothing up":    {order(), []int{refund, ship}, nil},
		"an outer join waits for an inner one":   {order(), []int{ship, closing}, []int{closing}},
		"a loop does not make a join wait":       {order(), []int{ship, audit}, nil},
		"of joins that all wait, the first runs": {mutual, []int{0, 1}, []int{1}},
	} {
		if got := c.graph.Waiting(nil, c.due); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAChainHasNoBranches(t *testing.T) {
	chain := plan.New([]int{0}, []plan.Node{{Next: []int{1}}, {Next: []int{2}}, {Next: []int{0}, Join: true}})
	if chain.InBranchOf(2, 1) || chain.Expects(2, 1, []int{2}) {
		t.Error("a node on every path to a join is in one of its branches")
	}
}
