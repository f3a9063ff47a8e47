package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/gate"
	"github.com/takeln/takeln/internal/journal"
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
	SecretArguments            bool
	Listing                    spec.Listing
	Gate                       *spec.GateField
}

func (r *Rules) retry() journal.Retry {
	return journal.Retry{Attempts: r.Attempts, Base: r.Backoff, Max: r.MaxBackoff}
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
	// noBranch has no nodes.
	forward, undo, noBranch *course

	// secret names something that the graph saves and that has secret fields, if there is anything.
	secret string
	// improvises says that the graph is a rehearsal's, and has whatever step is called.
	improvises bool

	settings Settings
	// own are the guards given to the graph, and guards those over the defaults.
	own, guards journal.Guards
	cache       thread.Cache
	// limits has those of the nodes' gates, by name. keeper is nil if the store keeps no gates.
	limits map[string]*gate.Limits
	keeper *gate.Keeper
	// indexed maps an index field to its indexSearches.
	indexed sync.Map
}

type node struct {
	*journal.NodeDescription
	rules  *Rules
	index  int
	next   []*node
	budget *journal.Amount
	// gate is nil unless the node has one that limits something. openGate names one that does not.
	gate     *spec.Gate
	openGate string
	// split is the node that leads to it, and begins its course, if it is the first of a branch.
	split  *node
	begins *course
}

// called reports whether the node runs only when another calls it.
func (n *node) called() bool { return n.Child || n.Step }

// configured returns n as WithNode has it, which may be a copy.
func (l *level) configured(n *node) *node {
	if l.guards.Nodes == nil {
		return n
	}
	original := n
	for _, set := range *l.guards.Nodes {
		if l.graph.byName[set.Node] != original {
			continue
		}
		changed, rules := *n, *n.rules
		retry := set.Retry.Or(rules.retry())
		rules.Timeout, rules.Attempts, rules.Backoff, rules.MaxBackoff = cmp.Or(set.Timeout, rules.Timeout), retry.Attempts, retry.Base, retry.Max
		changed.rules, changed.budget = &rules, cmp.Or(set.Budget, n.budget)
		if changed.budget != nil && changed.budget.Unlimited() {
			changed.budget = nil
		}
		n = &changed
	}
	return n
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
	badGates := g.readGates(store)
	if len(outline.Secrets) > 0 {
		g.secret = "the state of " + g.Name()
	}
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
		s.Err = errors.Join(s.Err, g.checkNames(&g.own, s.Named), badGates)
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
		if len(n.Secrets) > 0 {
			g.secret = "the result of " + n.Name
		}
		g.byName[n.Name] = n
		for _, name := range n.rules.Was {
			g.byName[name] = cmp.Or(g.byName[name], n)
		}
	}
	for i := range g.nodes {
		n := &g.nodes[i]
		n.next = g.lookUp(n.Next)
		for k := 0; n.Splits && k < len(n.next); k++ {
			n.next[k].split = n
		}
	}
	g.chart()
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

// checkNames refuses options that name nodes which the graph does not have.
func (g *Graph) checkNames(guards *journal.Guards, named []NamedNode) error {
	for _, n := range named {
		if n.Graph != "" && n.Graph != g.Name() {
			return fmt.Errorf("%w: WithNode: %w: %s is a node of %s, not of %s", thread.ErrInvalidInput, ErrNodeNotFound, n.Name, n.Graph, g.Name())
		}
		if g.byName[n.Name] == nil {
			return fmt.Errorf("%w: WithNode: %w: %s has no node %.60q", thread.ErrInvalidInput, ErrNodeNotFound, g.Name(), n.Name)
		}
	}
	for _, names := range [...]*[]string{guards.PauseBefore, guards.PauseAfter} {
		for i := 0; names != nil && i < len(*names); i++ {
			if n := g.byName[(*names)[i]]; n == nil {
				return fmt.Errorf("%w: %s has no node %q to stop at", ErrNodeNotFound, g.Name(), (*names)[i])
			} else if n.called() {
				return fmt.Errorf("%w: %s runs inside the node that calls it, so a thread cannot stop there", ErrNodeNotFound, n.Name)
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
	if g.secret == "" {
		return nil
	}
	return s.checkSealed(g.secret)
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
