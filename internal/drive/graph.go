package drive

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/plan"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// A Graph is a description that has been made ready to run.
type Graph[S any] struct {
	*Hub

	spec  *spec.Graph[S]
	codec *codec.Type[S]
	// edition is saved with a thread, and brief with a call of the graph as a subgraph.
	edition, brief journal.Edition
	nodes          []node[S]
	// byName also knows the nodes' earlier names.
	byName map[string]*node[S]
	plan   *plan.Graph
	// first is the wave that a turn begins with.
	first lineup[S]

	// durable says that the store outlives the process.
	durable bool
	// own are the guards given to the graph, and guards those over the defaults.
	own, guards journal.Guards
	settings    Settings
}

type node[S any] struct {
	*spec.Node[S]
	rules rules
	index int
	next  []*node[S]
	catch *node[S]
}

// rules are what the parts of the runtime that ignore the state's type need of a node.
type rules struct {
	spec.Policy
	name string
	// firstName is the name that a child's execution ids go by.
	firstName string
	budget    *journal.Amount
}

// New prepares a graph. What is wrong with its options is reported by each call.
func New[S any](description *spec.Graph[S], store checkpoint.Store, opts []Option) *Graph[S] {
	g := &Graph[S]{spec: description, codec: description.State.Type, guards: defaultGuards}
	g.settings.Store = store
	g.settings = *g.settings.with(opts)
	g.own, g.settings.Guards = g.settings.Guards, journal.Guards{}
	g.guards.Override(&g.own)
	g.Hub = &Hub{limit: cmp.Or(g.settings.MaxRecords, defaultMaxRecords)}
	g.link()
	described := g.describe()
	g.edition = journal.NewEdition(description.Name, description.Version, described)
	g.brief = g.edition.Brief(described)

	switch {
	case store == nil:
		g.settings.Err = fmt.Errorf("%w: the store is nil; pass checkpoint.Discard to save nothing", thread.ErrCheckpoint)
	case g.settings.Request != "":
		g.settings.Err = fmt.Errorf("%w: WithRequestID is for one call, not for a graph", thread.ErrInvalidInput)
	default:
		g.durable = store.Durable()
		g.settings.Err = errors.Join(g.settings.Err, g.checkPauses(&g.own))
	}
	return g
}

func (g *Graph[S]) link() {
	g.nodes = make([]node[S], len(g.spec.Nodes))
	g.byName = make(map[string]*node[S], len(g.nodes))
	for i := range g.nodes {
		n, described := &g.nodes[i], &g.spec.Nodes[i]
		*n = node[S]{Node: described, index: i}
		n.rules = rules{Policy: n.Policy, name: n.Name, firstName: slices.Concat(n.Was, []string{n.Name})[0]}
		if n.Budget > 0 {
			n.rules.budget = new(journal.NewAmount(min(n.Budget, journal.MaxAmount)))
		}
		g.byName[n.Name] = n
		for _, name := range n.Was {
			g.byName[name] = cmp.Or(g.byName[name], n)
		}
	}
	planned := make([]plan.Node, len(g.nodes))
	for i := range g.nodes {
		n := &g.nodes[i]
		n.next, n.catch = g.lookUp(n.Next), g.byName[n.Catch]
		planned[i] = plan.Node{Next: indexes(g.lookUp(append(slices.Clip(n.Next), n.Catch))), Join: n.Join}
	}
	start := g.lookUp(g.spec.Start)
	g.plan = plan.New(indexes(start), planned)
	for _, n := range start {
		g.first.add(n, journal.Due{})
	}
	g.first.settle(g.plan)
}

// lookUp leaves out END.
func (g *Graph[S]) lookUp(names []string) []*node[S] {
	var nodes []*node[S]
	for _, name := range names {
		if n := g.byName[name]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func indexes[S any](nodes []*node[S]) []int {
	found := make([]int, len(nodes))
	for i, n := range nodes {
		found[i] = n.index
	}
	return found
}

func (g *Graph[S]) describe() journal.Description {
	d := journal.Description{Shape: g.spec.State.Shape, Secrets: g.spec.State.Secrets, Start: g.spec.Start}
	for _, n := range g.spec.Nodes {
		described := journal.NodeDescription{
			Name: n.Name, Next: n.Next, Catch: n.Catch, Chooses: n.Pick != nil || n.Route != nil,
			Join: n.Join, Child: n.Child, PauseBefore: n.PauseBefore, PauseAfter: n.PauseAfter,
		}
		if n.Each != nil {
			described.Each, described.Into = n.Each.Source(), n.Each.Target()
		}
		d.Nodes = append(d.Nodes, described)
	}
	return d
}

// Name returns the name that is stored with the graph's threads.
func (g *Graph[S]) Name() string { return g.spec.Name }

func (g *Graph[S]) checkPauses(guards *journal.Guards) error {
	for _, names := range [...]*[]string{guards.PauseBefore, guards.PauseAfter} {
		if names == nil {
			continue
		}
		for _, name := range *names {
			if n := g.byName[name]; n == nil || n.Child {
				return fmt.Errorf("%w: %s has no node %q to stop at", ErrNodeNotFound, g.spec.Name, name)
			}
		}
	}
	return nil
}

func (g *Graph[S]) checkSecrets(c *Settings) error {
	if len(g.spec.State.Secrets) == 0 {
		return nil
	}
	return c.CheckSealed("the state of " + g.spec.Name)
}

// Prepare returns the settings of a call, and the store as that call sees it.
func (g *Graph[S]) Prepare(opts []Option) (*Settings, thread.Store, error) {
	c := g.settings.with(opts)
	store := thread.Store{Backend: c.Store, Keys: c.Keys, Graph: g.spec.Name}
	err := c.Err
	if err == nil && len(opts) > 0 {
		err = g.checkPauses(&c.Guards)
	}
	if err == nil {
		err = g.checkSecrets(c)
	}
	return c, store, err
}

// clone returns a copy of s that shares nothing with it.
func (g *Graph[S]) clone(s *S) (*S, error) {
	c := new(S)
	return c, g.codec.Assign(c, s)
}

// decode reads a state that was saved at the given version.
func (g *Graph[S]) decode(data []byte, version int, s *S) (err error) {
	switch {
	case version == g.spec.Version:
		return g.codec.Parse(data, s)
	case version > g.spec.Version:
		return fmt.Errorf("%w: it was saved by version %d of %s, and this program has version %d",
			codec.ErrDecode, version, g.spec.Name, g.spec.Version)
	case g.spec.Migrate == nil:
		return fmt.Errorf("%w: it was saved by version %d of %s, which has no //takeln:migrate from=%[2]d",
			codec.ErrDecode, version, g.spec.Name)
	}
	var migrated S
	if panicErr := shield(func() { err = g.spec.Migrate(version, data, &migrated) }); panicErr != nil || err != nil {
		return fmt.Errorf("%w: migrating from version %d: %w", codec.ErrDecode, version, cmp.Or(panicErr, vetted(err)))
	}
	return g.codec.Assign(s, &migrated)
}

// stateOf decodes a scope's state into s.
func (g *Graph[S]) stateOf(id string, scope *journal.Scope, s *S) error {
	data, err := scope.State.JSON()
	if err == nil {
		err = g.decode(data, scope.Version, s)
	}
	if err != nil {
		return fmt.Errorf("thread %q: %w", id, err)
	}
	return nil
}

func (g *Graph[S]) indexOf(s *S) map[string]string {
	if g.spec.State.Index == nil {
		return nil
	}
	return g.spec.State.Index(s)
}
