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
			found = slices.Concat(found, locked.strandedStates(p.Graphs[i]), locked.strandedNodes(p.Graphs[i], p), locked.strandedMessages(p.Graphs[i]))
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

func (locked Graph) strandedNodes(g *model.Graph, p *model.Package) diag.List {
	today := map[string]*model.Node{}
	var added []string
	for _, n := range g.Nodes {
		if n.Child {
			continue
		}
		for _, name := range append([]string{n.Name}, n.Was...) {
			today[name] = n
		}
		if _, known := locked.Nodes[n.Name]; !known && len(n.Was) == 0 {
			added = append(added, n.Name)
		}
	}
	var found diag.List
	if locked.Undoes && len(g.OnCancel) == 0 {
		found.Add(g.Pos, fmt.Sprintf("saved threads may come to need the undo of %s, which no longer has oncancel=", g.Type.Name()), "keep oncancel=, even if its node does nothing"+orRelock)
	}
	for _, name := range slices.Sorted(maps.Keys(locked.Nodes)) {
		node := locked.Nodes[name]
		for _, saved := range append([]string{name}, node.Was...) {
			if today[saved] != nil {
				continue
			}
			heir, pos := "the node that takes its place", g.Pos
			if n := today[name]; n != nil {
				heir, pos = n.Name, n.Pos
			} else if len(added) == 1 {
				heir, pos = added[0], today[added[0]].Pos
			}
			found.Add(pos, fmt.Sprintf("saved threads may be at the node %s, which %s no longer has", saved, g.Type.Name()), fmt.Sprintf("put //takeln:was %s on %s%s", saved, heir, orRelock))
		}
		switch n := today[name]; {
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
