package lock

import (
	"fmt"
	"go/token"
	"maps"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/model"
)

const orRelock = "; if no such thread is left, run takelngen lock"

// Strands reports each change since f was written that would leave a saved thread
// unable to go on, or mislead a reader of its stream. Findings about what is gone
// altogether are put at lockPos.
func (f *File) Strands(p *model.Package, lockPos token.Position) diag.List {
	var found diag.List
	for _, name := range slices.Sorted(maps.Keys(f.Graphs)) {
		locked := f.Graphs[name]
		if i := slices.IndexFunc(p.Graphs, func(g *model.Graph) bool { return g.Name == name }); i >= 0 {
			g := p.Graphs[i]
			found = slices.Concat(found, locked.strandedStates(g), locked.strandedUndo(g), locked.strandedNodes(g, p), locked.strandedSteps(g, p), locked.strandedMessages(g))
			continue
		}
		if g := f.successor(locked, p); g != nil {
			found.Add(g.Pos, fmt.Sprintf("saved threads belong to the graph %q, but %s has the name %q", name, g.Type.Name(), g.Name), fmt.Sprintf("set name=%q%s", name, orRelock))
		} else {
			found.Add(lockPos, fmt.Sprintf("saved threads belong to the graph %q, which this package no longer declares", name), "bring it back"+orRelock)
		}
	}
	return slices.Concat(found, f.strandedAnswers(p), f.changedEvents(p, lockPos))
}

func (f *File) strandedAnswers(p *model.Package) diag.List {
	var found diag.List
	for _, input := range p.Inputs {
		locked, ok := f.Inputs[input.Name.Name()]
		if !ok || f.comparedAsMessage(input, p) {
			continue
		}
		for _, d := range input.Shape.Strands(locked, p.Position(input.Name)) {
			// Migrations are for states, so their advice does not carry over.
			found.Add(d.Pos, d.Message, "keep "+input.Name.Name()+" able to load the answers that threads have saved"+orRelock)
		}
	}
	return found
}

// comparedAsMessage reports whether input was and is a graph's message, so that one change gives one finding.
func (f *File) comparedAsMessage(input model.Marked, p *model.Package) bool {
	return slices.ContainsFunc(p.Graphs, func(g *model.Graph) bool {
		was := f.Graphs[g.Name].Message
		return was != nil && was.Root == f.Inputs[input.Name.Name()].Root && g.Turn != nil && g.Turn.Shape == input.Shape
	})
}

// successor returns the graph that a locked one has most likely become, or nil.
func (f *File) successor(locked Graph, p *model.Package) *model.Graph {
	var found *model.Graph
	for _, g := range p.Graphs {
		if _, known := f.Graphs[g.Name]; !known && (found == nil || g.Type.Name() == locked.Type) {
			found = g
		}
	}
	return found
}

func (locked Graph) strandedStates(g *model.Graph) diag.List {
	var found diag.List
	if g.Version < locked.Version {
		found.Add(g.Pos, fmt.Sprintf("%s is at version %d, but saved threads are at version %d", g.Type.Name(), g.Version, locked.Version), fmt.Sprintf("set version=%d%s", locked.Version, orRelock))
		return found
	}
	for _, version := range slices.Sorted(maps.Keys(locked.States)) {
		i := slices.IndexFunc(g.Migrations, func(m model.Migration) bool { return m.From == version })
		switch {
		case version == g.Version:
			found = append(found, g.State.Strands(locked.States[version], g.Pos)...)
		case i >= 0:
			for _, d := range g.Migrations[i].Old.Strands(locked.States[version], g.Migrations[i].Pos) {
				found.Add(d.Pos, d.Message, fmt.Sprintf("give the argument of %s the fields that the state had at version %d", g.Migrations[i].Func.Name(), version))
			}
		default:
			found.Add(g.Pos, fmt.Sprintf("%s is at version %d, but nothing migrates the threads that were saved at version %d", g.Type.Name(), g.Version, version),
				fmt.Sprintf("write a //takeln:migrate from=%d function%s", version, orRelock))
		}
	}
	return found
}

func (locked Graph) strandedMessages(g *model.Graph) diag.List {
	var found diag.List
	switch {
	case locked.Message == nil:
	case g.Turn == nil:
		found.Add(g.Pos, fmt.Sprintf("saved threads may hold messages for %s, which no longer has a turn method", g.Type.Name()), "bring back its //takeln:turn"+orRelock)
	default:
		for _, d := range g.Turn.Shape.Strands(*locked.Message, g.Turn.Pos) {
			found.Add(d.Pos, d.Message, "keep the message of "+g.Turn.Method.Name()+" able to load those that wait in threads"+orRelock)
		}
	}
	return found
}

func (locked Graph) strandedUndo(g *model.Graph) diag.List {
	var found diag.List
	if locked.Undoes && len(g.OnCancel) == 0 {
		found.Add(g.Pos, fmt.Sprintf("saved threads may come to need the undo of %s, which no longer has oncancel=", g.Type.Name()), "keep oncancel=, even if its node does nothing"+orRelock)
	}
	return found
}

// A roster is a graph's nodes, or else its steps, as they are today.
type roster struct {
	graph *model.Graph
	noun  string
	// byName has each under its earlier names too.
	byName map[string]*model.Node
	// added lists those that the lock does not know, and that claim no earlier name.
	added []*model.Node
}

func rosterOf(g *model.Graph, noun string, locked map[string]Node) roster {
	r := roster{graph: g, noun: noun, byName: map[string]*model.Node{}}
	for _, n := range g.Nodes {
		if n.Noun() != noun {
			continue
		}
		for _, name := range append([]string{n.Name}, n.Was...) {
			r.byName[name] = n
		}
		if _, known := locked[n.Name]; !known && len(n.Was) == 0 {
			r.added = append(r.added, n)
		}
	}
	return r
}

// missing reports each name of a locked node that leads nowhere now. The format takes that name and the graph's.
func (r roster) missing(name string, node Node, format string) diag.List {
	var found diag.List
	for _, saved := range append([]string{name}, node.Was...) {
		if r.byName[saved] != nil {
			continue
		}
		heir, pos := "the "+r.noun+" that takes its place", r.graph.Pos
		if n := r.byName[name]; n != nil {
			heir, pos = n.Name, n.Pos
		} else if len(r.added) == 1 {
			heir, pos = r.added[0].Name, r.added[0].Pos
		}
		found.Add(pos, fmt.Sprintf(format, saved, r.graph.Type.Name()), fmt.Sprintf("put //takeln:was %s on %s%s", saved, heir, orRelock))
	}
	return found
}

func (locked Graph) strandedNodes(g *model.Graph, p *model.Package) diag.List {
	var found diag.List
	today := rosterOf(g, "node", locked.Nodes)
	for _, name := range slices.Sorted(maps.Keys(locked.Nodes)) {
		node := locked.Nodes[name]
		found = append(found, today.missing(name, node, "saved threads may be at the node %s, which %s no longer has")...)
		if n := today.byName[name]; n != nil && node.Join && !n.Join {
			found.Add(n.Pos, fmt.Sprintf("saved threads may wait at the join %s for other paths, and would now run it before those arrive, and again when they do", name),
				"keep join on "+n.Name+orRelock)
		}
		switch n := today.byName[name]; {
		case n == nil || node.Result == nil:
		case n.Each == nil:
			found.Add(n.Pos, fmt.Sprintf("saved threads may hold finished items of %s, which no longer has each=", name), "keep each="+orRelock)
		default:
			for _, d := range n.Each.Result.Strands(*node.Result, p.Position(n.Method)) {
				found.Add(n.Pos, fmt.Sprintf("%s could not load the results of its finished items: %s", n.Name, d.Message), "keep the result type able to load them"+orRelock)
			}
		}
	}
	return found
}

func (locked Graph) strandedSteps(g *model.Graph, p *model.Package) diag.List {
	var found diag.List
	today := rosterOf(g, "step", locked.Steps)
	for _, name := range slices.Sorted(maps.Keys(locked.Steps)) {
		step, n := locked.Steps[name], today.byName[name]
		found = append(found, today.missing(name, step, "saved threads may hold outcomes of the step %s, which %s no longer has")...)
		switch {
		case n == nil || n.Step.Result == nil:
		case step.Result == nil:
			found.Add(n.Pos, fmt.Sprintf("saved threads may hold calls of the step %s from when it had no result, and would get a zero one", name), "give the result to a new step"+orRelock)
		default:
			for _, d := range n.Step.Result.Strands(*step.Result, p.Position(n.Method)) {
				found.Add(n.Pos, fmt.Sprintf("the step %s could not load its saved results: %s", n.Name, d.Message), "keep the result type able to load them"+orRelock)
			}
		}
	}
	return found
}
