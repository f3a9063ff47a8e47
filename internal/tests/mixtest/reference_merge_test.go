package mixtest

import (
	"cmp"
	"maps"
	"slices"
)

// A change is what a finished node, a wave or a branch did to the state.
type change struct {
	// numbers holds the values that it assigned, and for Sum what it added.
	numbers map[string]int
	trail   []string
	// results is nil unless it replaced them.
	results *[]string
}

func changeOf(n *node, before, after *State) change {
	c := change{numbers: maps.Clone(n.sets), trail: after.Trail[len(before.Trail):]}
	c.numbers["Sum"] = after.Sum - before.Sum
	if after.Owner == before.Owner { // only a field with a rule is written by assigning what was there
		delete(c.numbers, "Owner")
	}
	return c
}

func (c change) apply(s State) State {
	for field, v := range c.numbers {
		if field == "Sum" {
			v += s.Sum
		}
		*s.numbers()[field] = v
	}
	s.Trail = slices.Concat(s.Trail, c.trail)
	if c.results != nil {
		s.Results = *c.results
	}
	return s
}

// then returns the change that c and next make in turn.
func (c change) then(next change) change {
	both := change{numbers: map[string]int{}, trail: slices.Concat(c.trail, next.trail), results: cmp.Or(next.results, c.results)}
	maps.Copy(both.numbers, c.numbers)
	maps.Copy(both.numbers, next.numbers)
	both.numbers["Sum"] = c.numbers["Sum"] + next.numbers["Sum"]
	return both
}

// combine merges the changes of the wave's finished nodes and of its branches and, if the wave
// is cut short, those of its finished items. A disputed Owner stays as it was.
func (sc *scope) combine(cut bool) (all change, conflict bool) {
	var maxima []int
	for _, t := range sc.wave {
		c := t.change
		switch {
		case t.branch != nil:
			c = sc.branchChange(t, cut)
		case t.state == done:
		case cut && t.items != nil && count(sc.itemsOf(t), done) > 0:
			c = sc.itemChange(t)
		default:
			continue
		}
		if v, written := c.numbers["Max"]; written {
			maxima = append(maxima, v)
		}
		conflict = conflict || c.numbers["Owner"] != 0 && all.numbers["Owner"] != 0
		all = all.then(c)
	}
	if maxima != nil {
		all.numbers["Max"] = slices.Max(maxima)
	}
	if conflict {
		delete(all.numbers, "Owner")
	}
	return all, conflict
}

// merged returns the state with all that is saved of the wave.
func (sc *scope) merged() State {
	c, _ := sc.combine(sc.phase == unwinding)
	return c.apply(sc.state)
}
