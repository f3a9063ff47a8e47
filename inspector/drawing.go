package inspector

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/takeln/takeln/inspector/internal/layout"
	"github.com/takeln/takeln/internal/report"
)

// Sizes, in pixels. A node's name is set in a fixed-width font, so that its box can be sized here.
const (
	nodeHeight, narrowestNode = 44, 124
	nodePadding, columnWidth  = 46, 8
	terminalSize              = 14
	longestName               = 24
	mostNodesDrawn            = 300
)

// A drawing is a graph, ready for its template. If Width is 0 it is too large, and is listed instead.
type drawing struct {
	Width, Height float64
	Nodes         []drawnNode
	Terminals     []terminal
	Edges         []drawnEdge
	// Undoes says that the graph has oncancel nodes, Splits that it has branches, and Calls that a step has been called.
	Undoes, Splits, Calls bool
}

type drawnNode struct {
	report.Node
	*layout.Box
	Label, Caption string
	// Summary is the whole story, for a tooltip and a screen reader.
	Summary string
	Picked  bool
}

// A terminal is the start, the start of the undo, or the end of one branch.
type terminal struct {
	*layout.Box
	End, Cancel, Reached bool
}

type drawnEdge struct {
	report.Edge
	Path string
}

// draw lays a graph out, with an outline around the picked nodes.
func draw(g report.Graph, picked []string) (d drawing) {
	// Boxes are pointed to, so the slice must never move.
	boxes := make([]layout.Box, 0, 2+len(g.Nodes)+len(g.Edges))
	add := func(w, h float64) *layout.Box {
		boxes = append(boxes, layout.Box{W: w, H: h})
		return &boxes[len(boxes)-1]
	}
	d.Terminals = []terminal{{Box: add(terminalSize, terminalSize), Reached: true}}
	index := map[string]int{report.Begin: 0}
	for _, n := range g.Nodes {
		index[n.Name] = len(boxes)
		label := report.Clip(n.Name, longestName)
		d.Nodes = append(d.Nodes, drawnNode{
			Node: n, Box: add(float64(max(narrowestNode, nodePadding+columnWidth*columns(label))), nodeHeight),
			Label: label, Caption: caption(n), Summary: summary(n), Picked: slices.Contains(picked, n.Name),
		})
	}
	var edges []layout.Edge
	var cancel int
	for _, e := range g.Edges {
		from, to := index[e.From], index[e.To]
		d.Splits, d.Calls = d.Splits || e.Branch, d.Calls || e.Call
		if e.Cancel && !d.Undoes {
			d.Undoes, cancel = true, len(boxes)
			d.Terminals = append(d.Terminals, terminal{Box: add(terminalSize, terminalSize), Cancel: true, Reached: e.Taken})
		}
		if e.Cancel {
			from = cancel
		}
		if e.To == report.End { // one end for all would draw long lines across the graph
			to = len(boxes)
			d.Terminals = append(d.Terminals, terminal{Box: add(terminalSize, terminalSize), End: true, Reached: e.Taken})
		}
		edges = append(edges, layout.Edge{From: from, To: to})
	}
	if len(g.Nodes) > mostNodesDrawn {
		return d
	}
	d.Width, d.Height, _ = layout.Arrange(boxes, edges)
	for i, e := range g.Edges {
		d.Edges = append(d.Edges, drawnEdge{e, edges[i].Path})
	}
	return d
}

func columns(text string) (n int) {
	for _, r := range text {
		if n++; width.LookupRune(r).Kind() == width.EastAsianWide {
			n++
		}
	}
	return n
}

func caption(n report.Node) string {
	text := string(n.Status)
	if n.Status == report.Done && n.Visits > 1 {
		text += fmt.Sprintf(" ×%d", n.Visits)
	}
	switch {
	case n.Visits > 99: // no room is left
	case n.OnCancel:
		text += " · undo"
	case n.Each != "":
		text += " · each"
	case n.Join && n.Status != report.Joining:
		text += " · join"
	case n.Child:
		text += " · child"
	case n.Step:
		text += " · step"
	}
	return text
}

func summary(n report.Node) string {
	parts := []string{fmt.Sprintf("%s: %s", n.Name, n.Status)}
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	add(n.Visits > 0, "ran "+report.Count(n.Visits, "time"))
	add(n.Each != "", "runs for each of "+n.Each)
	add(n.OnCancel, "runs when a turn is cancelled")
	add(n.Branch != "", "is in the branch "+n.Branch)
	add(n.Join, "joins paths")
	add(n.Step, "is a step")
	add(n.Child, "is called by another node")
	add(n.PauseBefore, "pauses before")
	add(n.PauseAfter, "pauses after")
	add(n.Chooses, "chooses among "+strings.Join(n.Next, ", "))
	add(n.Splits, "begins the branches "+strings.Join(n.Next, ", "))
	add(!n.Chooses && !n.Splits && len(n.Next) > 0, "leads to "+strings.Join(n.Next, ", "))
	add(n.Catch != "", "on failure leads to "+n.Catch)
	return strings.Join(parts, "; ")
}
