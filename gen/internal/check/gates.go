package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/takeln/takeln/gen/internal/model"
)

// A nesting is a node that holds its gate's permit while a child or step below it waits at another gate.
type nesting struct{ holder, waiter *model.Node }

// gateOf tells gates apart by their fields, however those are spelt. It is "" for a node without one.
func gateOf(n *model.Node) string {
	if n.Gate == nil {
		return ""
	}
	return strings.Join(n.Gate.Path, ".")
}

// gateCycles warns of gates that are taken in orders which contradict each other.
func (c *checker) gateCycles() {
	nestings := c.nestings()
	reported := map[string]bool{}
	for _, first := range nestings {
		if reported[gateOf(first.holder)] && reported[gateOf(first.waiter)] {
			continue
		}
		cycle := cycleFrom(first, nestings)
		if cycle == nil {
			continue
		}
		var clauses []string
		for _, n := range cycle {
			reported[gateOf(n.holder)] = true
			clauses = append(clauses, fmt.Sprintf("%s holds %s while %s waits at %s", n.holder.Name, n.holder.Gate.Text, n.waiter.Name, n.waiter.Gate.Text))
		}
		c.diags.Warn(first.holder.Gate.Pos, "gates are taken in opposite orders, so their holders can wait for each other for ever: "+strings.Join(clauses, "; "),
			"take the gates in one order everywhere, or move a caller's gate= to a step that does only the work which needs it")
	}
}

// nestings returns those that the calls of children and steps show, in their waiters' order.
func (c *checker) nestings() (all []nesting) {
	uncalled := slices.DeleteFunc(slices.Clone(c.Nodes), (*model.Node).Called)
	for _, waiter := range c.Nodes {
		if waiter.Gate == nil || !waiter.Called() {
			continue
		}
		// Below a holder of the same gate, the waiter shares its permit and does not wait.
		gate := gateOf(waiter)
		reached := c.calledUpTo(gate, uncalled...)
		for _, holder := range c.Nodes {
			if reached[holder] && holder.Gate != nil && gateOf(holder) != gate && c.calledUpTo(gate, holder)[waiter] {
				all = append(all, nesting{holder, waiter})
			}
		}
	}
	return all
}

// calledUpTo returns the callers and all that run below them, but not what runs below a node with the gate.
func (c *checker) calledUpTo(gate string, callers ...*model.Node) map[*model.Node]bool {
	reached := map[*model.Node]bool{}
	for queue := slices.Clone(callers); len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		if !reached[n] && gateOf(n) != gate {
			queue = append(queue, c.Callees(n)...)
		}
		reached[n] = true
	}
	return reached
}

// cycleFrom returns the shortest chain of nestings that starts with first and ends at its holder's gate, or nil.
func cycleFrom(first nesting, nestings []nesting) []nesting {
	seen := map[string]bool{gateOf(first.waiter): true}
	for queue := [][]nesting{{first}}; len(queue) > 0; queue = queue[1:] {
		chain := queue[0]
		awaited := gateOf(chain[len(chain)-1].waiter)
		if awaited == gateOf(first.holder) {
			return chain
		}
		for _, next := range nestings {
			if gateOf(next.holder) == awaited && !seen[gateOf(next.waiter)] {
				seen[gateOf(next.waiter)] = true
				queue = append(queue, append(slices.Clone(chain), next))
			}
		}
	}
	return nil
}
