package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/naming"
)

func (c *checker) waysOut() {
	if c.MissingSources {
		return
	}
	for _, n := range c.Nodes {
		if !n.Called() && !n.Partial && n.Choice == nil && len(n.Next) == 0 {
			c.errorf(n.Pos, fmt.Sprintf("add next=END if its path ends here; otherwise add next= with a node, or name %s in another node's after= or a route's from=", n.Name), "%s has no way out", n.Name)
		}
	}
}

func (c *checker) reachability() {
	if c.Partial {
		return
	}
	reached := make([]bool, len(c.Nodes))
	for _, e := range c.entries {
		reach(reached, e.first...)
	}

	// Nodes that nothing leads to come first: what follows them is cut off by the same mistake.
	entered := make([]bool, len(c.Nodes))
	for _, n := range c.Nodes {
		for _, next := range n.Successors() {
			entered[next.Index] = true
		}
	}
	for _, inCycle := range []bool{false, true} {
		for _, n := range c.Nodes {
			if !n.Called() && !reached[n.Index] && entered[n.Index] == inCycle {
				c.errorf(n.Pos, "lead to it with start=, oncancel=, next=, after=, catch= or a choice, or remove its //takeln:node", "%s can never run: no path leads to it from the start of %s", n.Name, c.Type.Name())
				reach(reached, n)
			}
		}
	}
	c.uncalled()
}

// uncalled reports the children and steps that nothing calls.
func (c *checker) uncalled() {
	called, dynamic := map[string]bool{}, false
	for _, n := range c.Nodes {
		dynamic = dynamic || n.Dynamic && !n.Called()
		for _, child := range n.Calls.Children {
			called[child] = true
		}
	}
	for _, n := range c.Nodes {
		mark := "child"
		if n.Step != nil {
			mark = "//takeln:step"
		}
		fix := fmt.Sprintf("call run.%s in a node that takes run %s, or remove its %s", n.Name, naming.Runner(c.Type.Name()), mark)
		switch {
		case !n.Called():
		case !dynamic:
			c.errorf(n.Pos, fix, "%s can never run: it is a %s, and %s has no dynamic node", n.Name, n.Noun(), c.Type.Name())
		case !called[n.Name]:
			// The runner may reach it through an interface.
			c.diags.Warn(n.Pos, "no node is seen to call the "+n.Noun()+" "+n.Name, fix)
		}
	}
}

// endlessCycles reports each cycle that a thread could never finish once it is in it.
func (c *checker) endlessCycles() {
	ends := c.ending()
	visitedBy := make([]*model.Node, len(c.Nodes))
	for _, first := range c.Nodes {
		var path []*model.Node
		n := first
		for !ends[n.Index] && visitedBy[n.Index] == nil {
			visitedBy[n.Index], path = first, append(path, n)
			next := model.Targets(n.Next...)
			n = next[slices.IndexFunc(next, func(m *model.Node) bool { return !ends[m.Index] })]
		}
		if len(path) == 0 || visitedBy[n.Index] != first {
			continue
		}
		var names []string
		for _, member := range append(path[slices.Index(path, n):], n) {
			names = append(names, member.Name)
		}
		c.errorf(n.Pos, "give one of these nodes a choice that leaves the cycle, by a //takeln:route or by returning "+naming.Constant(c.Type.Name(), naming.End),
			"the cycle %s has no way out", strings.Join(names, " -> "))
	}
}

// ending finds the nodes after which a thread can finish without running any of avoided.
// That takes all of a node's fixed edges, but only one of its choices, or its catch.
func (c *checker) ending(avoided ...*model.Node) []bool {
	type wait struct {
		node   *model.Node
		enough bool
	}
	ends := make([]bool, len(c.Nodes))
	missing := make([]int, len(c.Nodes))
	waits := make([][]wait, len(c.Nodes))
	var queue []*model.Node
	for _, n := range c.Nodes {
		if slices.Contains(avoided, n) {
			continue
		}
		next := model.Targets(n.Next...)
		missing[n.Index] = len(next)
		for _, m := range next {
			waits[m.Index] = append(waits[m.Index], wait{n, n.Choice != nil})
		}
		if n.Catch != nil && n.Catch.To != nil {
			waits[n.Catch.To.Index] = append(waits[n.Catch.To.Index], wait{n, true})
		}
		choosesEnd := n.Choice != nil && (n.Choice.Many || len(next) < len(n.Next))
		if len(next) == 0 || choosesEnd || n.Partial || n.Catch != nil && n.Catch.To == nil {
			ends[n.Index], queue = true, append(queue, n)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, w := range waits[queue[0].Index] {
			i := w.node.Index
			if missing[i]--; !ends[i] && (w.enough || missing[i] == 0) {
				ends[i], queue = true, append(queue, w.node)
			}
		}
	}
	return ends
}
