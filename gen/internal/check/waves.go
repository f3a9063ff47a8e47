package check

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/takeln/takeln/internal/plan"
)

// Choices in parallel branches multiply, so the search has bounds. Every wave
// that it finds is real; one that it misses is left to the runtime.
const (
	// maxCombinations is how many combinations of a wave's choices are followed.
	maxCombinations = 64
	// baseEffort and effortPerNode bound the nodes handled, beyond running each once.
	baseEffort    = 200_000
	effortPerNode = 200
)

// waves plays the graph through from an entry, with the runtime's own rule for joins,
// and visits each set of nodes that can run together, with the joins that wait meanwhile.
func (c *checker) waves(e *entry, visit func(wave, waiting []int)) {
	s := &search{checker: c, plan: e.plan, seen: map[string]bool{}, ran: make([]bool, len(c.Nodes)), effort: baseEffort + effortPerNode*len(c.Nodes), random: rand.New(rand.NewPCG(1, 1))}
	for _, n := range c.Nodes {
		var outcomes [][]int
		for _, nodes := range n.Outcomes() {
			outcomes = append(outcomes, indexes(nodes))
		}
		if len(outcomes) == 0 || n.Choice != nil && n.Choice.Many {
			outcomes = append(outcomes, nil)
		}
		s.outcomes = append(s.outcomes, outcomes)
	}
	s.push(indexes(e.first))
	s.drain(visit)
	// If the bounds cut the search short, take it up again at each node that it missed.
	for ; len(s.order) > 0; s.order = s.order[1:] {
		for _, next := range c.Nodes[s.order[0]].Successors() {
			if !s.ran[next.Index] {
				s.push([]int{next.Index})
				s.drain(visit)
			}
		}
	}
}

type search struct {
	*checker
	plan     *plan.Graph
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

func (s *search) drain(visit func(wave, waiting []int)) {
	for ; len(s.queue) > 0; s.queue = s.queue[1:] {
		due := s.queue[0]
		waiting := s.plan.Waiting(nil, due)
		wave := slices.DeleteFunc(slices.Clone(due), func(n int) bool {
			_, waits := slices.BinarySearch(waiting, n)
			return waits
		})
		known := len(s.order)
		for _, n := range wave {
			if !s.ran[n] {
				s.ran[n], s.order = true, append(s.order, n)
			}
		}
		if s.effort > 0 || len(s.order) > known {
			visit(wave, waiting)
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
