package check

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/internal/plan"
)

// Choices on parallel paths multiply, so the search has bounds. Every wave
// that it finds is real; one that it misses is left to the runtime.
const (
	// maxCombinations is how many combinations of a wave's choices are followed.
	maxCombinations = 64
	// baseEffort and effortPerNode bound the nodes handled, beyond running each once.
	baseEffort    = 200_000
	effortPerNode = 200
)

// A visitor is given a set of nodes that can run together within a branch, or outside any if that is nil,
// and the joins that wait meanwhile. A node whose Branch is another one stands for all of that branch.
type visitor func(within *model.Branch, wave, waiting []int)

// waves plays the graph through from an entry, with the runtime's own rule for joins, and then each branch by itself.
func (c *checker) waves(e *entry, visit visitor) {
	c.play(e, nil, e.first, visit)
	for _, n := range e.nodes {
		for _, b := range n.Branches {
			c.play(e, b, []*model.Node{b.First}, visit)
		}
	}
}

func (c *checker) play(e *entry, within *model.Branch, first []*model.Node, visit visitor) {
	s := &search{
		checker: c, plan: e.plan, within: within, outcomes: make([][][]int, len(c.Nodes)),
		seen: map[string]bool{}, ran: make([]bool, len(c.Nodes)), random: rand.New(rand.NewPCG(1, 1)),
	}
	for _, n := range c.Nodes {
		if n.Branch != within {
			continue
		}
		s.effort += baseEffort/len(c.Nodes) + effortPerNode
		s.setOutcomes(n, outcomesOf(n))
		for i, b := range n.Branches {
			// The branches of a split end together, so the first speaks for all.
			if i == 0 {
				s.setOutcomes(b.First, outcomesOfBranches(n))
			} else {
				s.setOutcomes(b.First, nil)
			}
		}
	}
	s.push(indexes(first))
	s.drain(visit)
	// If the bounds cut the search short, take it up again at each node that it missed.
	for ; len(s.order) > 0; s.order = s.order[1:] {
		for _, outcome := range s.outcomes[s.order[0]] {
			if slices.ContainsFunc(outcome, func(n int) bool { return !s.ran[n] }) {
				s.push(slices.Clone(outcome))
				s.drain(visit)
			}
		}
	}
}

// outcomesOf is [model.Node.Outcomes] with the empty list that a choice may return.
func outcomesOf(n *model.Node) [][]*model.Node {
	if n.Choice != nil && n.Choice.Many {
		return append(n.Outcomes(), nil)
	}
	return n.Outcomes()
}

// outcomesOfBranches returns each set of nodes that can become due when the branches of a split have ended.
func outcomesOfBranches(split *model.Node) [][]*model.Node {
	var outcomes [][]*model.Node
	allMayEnd := true
	for _, b := range split.Branches {
		mayEnd := false
		for _, n := range b.Nodes {
			mayEnd = mayEnd || slices.ContainsFunc(outcomesOf(n), func(next []*model.Node) bool { return len(next) == 0 })
			if !leaves(n, b) {
				continue
			}
			if left := model.Targets(*n.Catch); !slices.ContainsFunc(outcomes, func(known []*model.Node) bool { return slices.Equal(known, left) }) {
				outcomes = append(outcomes, left)
			}
		}
		allMayEnd = allMayEnd && mayEnd
	}
	if split.Rejoin != nil {
		outcomes = append(outcomes, []*model.Node{split.Rejoin})
	}
	if allMayEnd {
		outcomes = append(outcomes, nil)
	}
	return outcomes
}

// setOutcomes keeps those after which the branch that is being played goes on.
func (s *search) setOutcomes(n *model.Node, outcomes [][]*model.Node) {
	for _, nodes := range outcomes {
		if s.within == nil || !slices.ContainsFunc(nodes, func(next *model.Node) bool { return !s.within.Holds(next) && !s.endsAt(next.Index) }) {
			s.outcomes[n.Index] = append(s.outcomes[n.Index], indexes(nodes))
		}
	}
	if len(s.outcomes[n.Index]) == 0 {
		s.outcomes[n.Index] = [][]int{nil}
	}
}

// endsAt reports whether n is the join at which the branch that is being played ends.
func (s *search) endsAt(n int) bool { return s.within != nil && s.within.Split.Rejoin == s.Nodes[n] }

type search struct {
	*checker
	plan     *plan.Graph
	within   *model.Branch
	outcomes [][][]int // by node
	// queue holds the sets of due nodes that are still to be played.
	queue [][]int
	seen  map[string]bool
	// ran marks the nodes that have been in a wave, and order those whose successors may have been missed.
	ran    []bool
	order  []int
	effort int
	random *rand.Rand
}

func (s *search) push(due []int) {
	s.effort -= len(due)
	slices.Sort(due)
	due = slices.Compact(due)
	var key []byte
	for _, n := range due {
		key = binary.AppendUvarint(key, uint64(n))
	}
	if len(due) > 0 && !s.seen[string(key)] {
		s.seen[string(key)], s.queue = true, append(s.queue, due)
	}
}

func (s *search) drain(visit visitor) {
	for ; len(s.queue) > 0; s.queue = s.queue[1:] {
		due := s.queue[0]
		wave := slices.DeleteFunc(slices.Clone(due), s.endsAt)
		if len(wave) == 0 {
			continue
		}
		// A branch that begins at a join does not wait for it.
		waiting := slices.DeleteFunc(s.plan.Waiting(nil, wave), func(n int) bool { return s.Nodes[n].Branch != s.within })
		arrived := len(wave) < len(due)
		wave = slices.DeleteFunc(wave, func(n int) bool {
			_, waits := slices.BinarySearch(waiting, n)
			return waits
		})
		if arrived {
			waiting = append(waiting, s.within.Split.Rejoin.Index)
		}
		known := len(s.order)
		for _, n := range wave {
			if !s.ran[n] {
				s.ran[n], s.order = true, append(s.order, n)
			}
		}
		if s.effort > 0 || len(s.order) > known {
			visit(s.within, wave, waiting)
			s.follow(wave, waiting)
		}
	}
}

// follow queues what can be due after a wave: every combination of its nodes' outcomes, or a sample.
func (s *search) follow(wave, waiting []int) {
	limit := maxCombinations
	if s.effort <= 0 {
		limit = 1
	}
	for _, n := range wave {
		limit = max(limit, min(len(s.outcomes[n]), effortPerNode*len(s.Nodes)/len(wave)))
	}
	combinations := 1
	for _, n := range wave {
		combinations = min(combinations*len(s.outcomes[n]), limit+1)
	}
	for i := range min(combinations, limit) {
		due, digits := slices.Clone(waiting), i
		for _, n := range wave {
			count := len(s.outcomes[n])
			taken := digits % count
			if digits /= count; combinations > limit {
				taken = s.random.IntN(count)
			}
			due = append(due, s.outcomes[n][taken]...)
		}
		s.push(due)
	}
}
