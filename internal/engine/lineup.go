package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// A lineup turns the nodes that paths arrive at into the next wave.
type lineup struct {
	journal.Lineup
	// nodes matches Wave, and is in order of declaration.
	nodes []*node
}

// add notes an arrival at n. Several count as one, and the first one's cause stands.
func (l *lineup) add(n *node, a journal.Arrival) {
	a.Node = n.Name
	i, found := slices.BinarySearchFunc(l.nodes, n, func(a, b *node) int { return a.index - b.index })
	switch {
	case i == len(l.nodes):
		l.nodes, l.Wave = append(l.nodes, n), append(l.Wave, a)
	case !found:
		l.nodes, l.Wave = slices.Insert(l.nodes, i, n), slices.Insert(l.Wave, i, a)
	case a.Via != nil:
		via := l.Wave[i].Via.Get()
		via.Cause = cmp.Or(via.Cause, a.Via.Cause)
		via.Inputs, via.Detours = union(via.Inputs, a.Via.Inputs), union(via.Detours, a.Via.Detours)
		l.Wave[i].Via = &via
	}
}

func union[T comparable](a, b []T) []T {
	a = slices.Clip(a)
	for _, v := range b {
		if !slices.Contains(a, v) {
			a = append(a, v)
		}
	}
	return a
}

func without(names, excluded []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(excluded, name) })
}

// lineUp works out the wave after the one that gave results. Routes see state.
func (c *course) lineUp(l *lineup, results []result, ahead journal.Ahead, state State) error {
	l.nodes, l.Wave, l.Held = l.nodes[:0], l.Wave[:0], l.Held[:0]
	// A path that comes from an earlier failure of a node does not make up for a new one.
	var failed []string
	for _, res := range results {
		if res.exit == nil {
			continue
		}
		if n := c.leaver(&res); res.exit.Caught != nil && len(c.expectedBy[n]) > 0 {
			failed = append(failed, n.Name)
		}
		failed = append(failed, res.exit.Detours...)
	}
	for _, held := range ahead.Held {
		if via := held.Via.Get(); len(failed) > 0 {
			via.Detours = without(via.Detours, failed)
			held.Via = &via
		}
		l.add(c.byName[held.Node], held)
	}
	for _, res := range results {
		n, exit := c.leaver(&res), res.exit.Get()
		if n == nil {
			for _, a := range exit.Onward {
				l.add(c.byName[a.Node], a)
			}
			continue
		}
		arrival := journal.Arrival{Branch: n.Splits && exit.Caught == nil}
		if detours := res.task.Via.Get().Detours; exit.Handoff != nil || exit.Caught != nil || len(detours) > 0 {
			arrival.Via = &journal.Via{Cause: exit.Caught, Detours: without(detours, failed)}
			if exit.Handoff != nil {
				arrival.Via.Inputs = []journal.ID{*exit.Handoff}
			}
		}
		next, chosen := n.next, exit.Picks
		switch {
		case exit.Caught != nil:
			next = c.lookUp([]string{n.Catch})
			if len(c.expectedBy[n]) > 0 {
				arrival.Via.Detours = append(arrival.Via.Detours, n.Name)
			}
		case n.rules.Routes:
			err := shield(func() { chosen = c.program.Route(n.index, state) })
			if err = cmp.Or(err, n.checkPicks(chosen)); err != nil {
				return fmt.Errorf("the route from %s failed: %w", n.Name, err)
			}
			fallthrough
		case n.rules.Picks:
			next = c.lookUp(chosen)
		}
		for _, target := range next {
			l.add(target, arrival)
		}
	}
	l.Detours = union(ahead.Detours, failed)
	c.holdBack(l)
	return nil
}

// leaver returns the node whose way out a result takes. For a branch, that is the one whose catch left it, or else nil.
func (g *Graph) leaver(res *result) *node {
	switch {
	case res.task.Kind != journal.Branch:
		return res.node
	case res.exit.Get().Caught != nil:
		return g.byName[res.exit.Caught.Node]
	default:
		return nil
	}
}

// sitOut moves the ith node of the wave to Held.
func (l *lineup) sitOut(i int) {
	l.Held = append(l.Held, l.Wave[i])
	l.nodes, l.Wave = slices.Delete(l.nodes, i, i+1), slices.Delete(l.Wave, i, i+1)
}

// holdBack moves to Held the nodes that lie beyond a branch and the joins that must wait. It drops the joins that have lost a path to a catch.
func (c *course) holdBack(l *lineup) {
	for i := 0; c.members != nil && i < len(l.nodes); {
		if c.has(l.nodes[i]) {
			i++
		} else {
			l.sitOut(i)
		}
	}
	var waiting []int
	if len(l.Detours) > 0 { // a node that is due again may yet succeed
		l.Detours = slices.DeleteFunc(slices.Clone(l.Detours), func(name string) bool {
			return c.byName[name] == nil || slices.Contains(l.nodes, c.byName[name])
		})
	}
	for slices.ContainsFunc(l.nodes, func(n *node) bool { return n.Join }) {
		waiting = c.plan.Waiting(waiting[:0], indexes(l.nodes))
		skipped := slices.IndexFunc(l.nodes, func(join *node) bool {
			return !slices.Contains(waiting, join.index) && slices.ContainsFunc(l.Detours, func(name string) bool {
				return slices.Contains(c.expectedBy[c.byName[name]], join) && !slices.Contains(l.Wave[slices.Index(l.nodes, join)].Via.Get().Detours, name)
			})
		})
		if skipped < 0 {
			break
		}
		l.nodes, l.Wave, waiting = slices.Delete(l.nodes, skipped, skipped+1), slices.Delete(l.Wave, skipped, skipped+1), nil
	}
	// A failure is forgotten once no path is on its way to a join that expected the node. One beyond a branch is told when that ends.
	l.Detours = slices.DeleteFunc(l.Detours, func(name string) bool {
		return !slices.ContainsFunc(c.expectedBy[c.byName[name]], func(join *node) bool {
			return !c.has(join) || slices.ContainsFunc(l.nodes, func(n *node) bool {
				return n == join && slices.Contains(waiting, n.index) || c.plan.InBranchOf(join.index, n.index)
			})
		})
	})
	for _, index := range waiting {
		if i := slices.Index(l.nodes, &c.nodes[index]); !l.Wave[i].Branch { // the first node of a branch joins only paths inside it
			l.sitOut(i)
		}
	}
}

// checkPicks refuses a choice that the graph's joins and checks did not reckon with.
func (n *node) checkPicks(picks []string) error {
	for _, name := range picks {
		if name != spec.End && !slices.Contains(n.Next, name) {
			return fmt.Errorf("%w: it picked %.60q, and may pick only %v; run go generate, or list the node in to=", ErrNodeNotFound, name, n.Next)
		}
	}
	return nil
}
