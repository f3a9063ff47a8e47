package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/plan"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// An Outline is all of a [spec.Graph] that is not code.
type Outline struct {
	Name    string
	Version int
	journal.Description
	// Rules has an element for each of the description's nodes.
	Rules              []Rules
	Signals            map[string][]string
	Transient, Migrate bool
	// Message is the type of those for the turn method, or nil, and SecretMessage says that it has secret fields.
	Message       *spec.InputType
	SecretMessage bool
}

// Rules are what running a node takes beyond its description.
type Rules struct {
	spec.Policy
	Was, Writes                []string
	Picks, Routes, SkipOnCatch bool
	Listing                    spec.Listing
}

// A Graph is a program that has been made ready to run.
type Graph struct {
	Hub
	outline Outline
	program Program
	// edition is saved with a thread, and brief with a call of the graph as a subgraph.
	edition, brief journal.Edition
	// byName also knows the nodes' earlier names.
	nodes  []node
	byName map[string]*node
	// forward is the course of a turn, and undo the one that it takes once it is cancelled.
	forward, undo *course

	settings Settings
	// own are the guards given to the graph, and guards those over the defaults.
	own, guards journal.Guards
	cache       thread.Cache
	// indexed maps an index field to its indexSearches.
	indexed sync.Map
}

type node struct {
	*journal.NodeDescription
	rules  *Rules
	index  int
	next   []*node
	catch  *node
	budget *journal.Amount
}

// A Handle is embedded in runtime.Graph, so that this module's other packages can get from that to its [Graph].
type Handle struct{ g *Graph }

func (h Handle) graph() *Graph { return h.g }

// Of returns the graph behind a handle.
func Of(h interface{ graph() *Graph }) *Graph { return h.graph() }

// New prepares a graph. What is wrong with its options is reported by each call.
func New(outline Outline, program Program, store checkpoint.Store, opts Option) Handle {
	g := &Graph{outline: outline, program: program, guards: defaultGuards, settings: Settings{Store: store}}
	if opts != nil {
		opts(&g.settings)
	}
	s := &g.settings
	g.own, s.Guards, s.given = s.Guards, journal.Guards{}, nil
	g.guards.Override(&g.own)
	g.limit = cmp.Or(s.MaxRecords, defaultMaxRecords)
	g.link()
	if outline.Message != nil {
		g.cache.ExpectTurns()
	}
	g.edition = journal.NewEdition(outline.Name, outline.Version, outline.Description)
	g.brief = g.edition.Brief(outline.Description)
	switch {
	case store == nil:
		s.Err = fmt.Errorf("%w: the store is nil; pass checkpoint.Discard to save nothing", thread.ErrCheckpoint)
	case s.Request != "":
		s.Err = fmt.Errorf("%w: WithRequestID is for one call, not for a graph", thread.ErrInvalidInput)
	default:
		s.Err = errors.Join(s.Err, g.checkPauses(&g.own))
	}
	return Handle{g}
}

func (g *Graph) link() {
	g.nodes = make([]node, len(g.outline.Nodes))
	g.byName = make(map[string]*node, len(g.nodes))
	for i := range g.nodes {
		n := &g.nodes[i]
		*n = node{NodeDescription: &g.outline.Nodes[i], rules: &g.outline.Rules[i], index: i}
		if n.rules.Budget > 0 {
			n.budget = new(journal.NewAmount(min(n.rules.Budget, journal.MaxAmount)))
		}
		g.byName[n.Name] = n
		for _, name := range n.rules.Was {
			g.byName[name] = cmp.Or(g.byName[name], n)
		}
	}
	planned := make([]plan.Node, len(g.nodes))
	for i := range g.nodes {
		n := &g.nodes[i]
		n.next, n.catch = g.lookUp(n.Next), g.byName[n.Catch]
		planned[i] = plan.Node{Next: indexes(g.lookUp(append(slices.Clip(n.Next), n.Catch))), Join: n.Join}
	}
	g.forward, g.undo = g.newCourse(g.outline.Start, planned), g.newCourse(g.outline.OnCancel, planned)
}

// A course is the graph as it runs from some of its nodes. Where it starts decides which joins wait for what.
type course struct {
	*Graph
	plan *plan.Graph
	// first is the wave that it begins with.
	first lineup
	// expectedBy lists the joins with oncatch=skip that do not run if a node fails into its catch.
	expectedBy map[*node][]*node
}

func (g *Graph) newCourse(from []string, planned []plan.Node) *course {
	start := g.lookUp(from)
	c := &course{Graph: g, plan: plan.New(indexes(start), planned)}
	for k := range g.nodes {
		for i := 0; g.nodes[k].rules.SkipOnCatch && i < len(g.nodes); i++ {
			if n := &g.nodes[i]; n.catch != nil && c.plan.Expects(k, i, indexes(n.next)) {
				put(&c.expectedBy, n, append(c.expectedBy[n], &g.nodes[k]))
			}
		}
	}
	for _, n := range start {
		c.first.add(n, journal.Arrival{})
	}
	c.holdJoins(&c.first)
	return c
}

// lookUp leaves out END.
func (g *Graph) lookUp(names []string) (nodes []*node) {
	for _, name := range names {
		if n := g.byName[name]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func indexes(nodes []*node) []int {
	found := make([]int, len(nodes))
	for i, n := range nodes {
		found[i] = n.index
	}
	return found
}

// Name returns the name that is stored with the graph's threads.
func (g *Graph) Name() string { return g.outline.Name }

func (g *Graph) checkPauses(guards *journal.Guards) error {
	for _, names := range [...]*[]string{guards.PauseBefore, guards.PauseAfter} {
		for i := 0; names != nil && i < len(*names); i++ {
			if n := g.byName[(*names)[i]]; n == nil || n.Child {
				return fmt.Errorf("%w: %s has no node %q to stop at", ErrNodeNotFound, g.Name(), (*names)[i])
			}
		}
	}
	return nil
}

// lists reports whether names has n, perhaps by a name that it had when they were saved.
func (g *Graph) lists(names *[]string, n *node) bool {
	return names != nil && slices.ContainsFunc(*names, func(name string) bool { return g.byName[name] == n })
}

func (g *Graph) checkSecrets(s *Settings) error {
	if len(g.outline.Secrets) == 0 {
		return nil
	}
	return s.checkSealed("the state of " + g.Name())
}

// decode reads a state that was saved at the given version.
func (g *Graph) decode(data []byte, version int) (s State, err error) {
	switch today := g.outline.Version; {
	case version == today:
		return g.program.Decode(data, version)
	case version > today:
		return nil, fmt.Errorf("%w: it was saved by version %d of %s, and this program has version %d", codec.ErrDecode, version, g.Name(), today)
	case !g.outline.Migrate:
		return nil, fmt.Errorf("%w: it was saved by version %d of %s, which has no //takeln:migrate from=%[2]d", codec.ErrDecode, version, g.Name())
	}
	if panicked := shield(func() { s, err = g.program.Decode(data, version) }); panicked != nil || err != nil {
		return nil, fmt.Errorf("%w: migrating from version %d: %w", codec.ErrDecode, version, cmp.Or(panicked, vetted(err)))
	}
	return s.Import()
}

// encode returns s as it is saved, unless that is more than limit bytes.
func encode(s State, limit int) ([]byte, error) {
	data, err := s.Encode()
	if err == nil && len(data) > limit {
		err = fmt.Errorf("%w: the state has %d bytes, and Limits.MaxCheckpointBytes is %d", thread.ErrTooLarge, len(data), limit)
	}
	return data, err
}
