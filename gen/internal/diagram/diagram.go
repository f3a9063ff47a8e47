// Package diagram draws graphs in Mermaid and DOT.
package diagram

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/takeln/takeln/gen/internal/model"
)

// A picture is one graph, as the templates see it.
type picture struct {
	ID, Name string
	Boxes    []box
	Arrows   []arrow
}

type box struct {
	ID string
	// Kind is terminal, node, join, each, child, step, route or subgraph.
	Kind  string
	Lines []string
}

type arrow struct {
	From, To string
	// Kind is fixed, branch, chosen, catch, cancel or call.
	Kind  string
	Label string
}

// ids hands out identifiers that are unique in a diagram and mean nothing to either language.
type ids map[string]bool

// Mermaid's keywords start in lower case, or are directions. It finds "direction"
// even at the end of a name, and then drops lines.
var safeID = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{2,}$|^[A-Z]$`)

func (used ids) fresh(want string) string {
	if !safeID.MatchString(want) || strings.HasSuffix(want, "direction") || used[want] {
		want = fmt.Sprintf("n%d", len(used))
	}
	used[want] = true
	return want
}

type painter struct {
	picture
	used ids
	// boxes maps nodes, nil for END, to their boxes' ids.
	boxes map[*model.Node]string
}

func paint(g *model.Graph, used ids) picture {
	p := &painter{picture: picture{ID: used.fresh(""), Name: g.Name}, used: used, boxes: map[*model.Node]string{}}
	start := p.box("terminal", "START")
	for _, n := range g.Nodes {
		p.boxes[n] = p.box(kindOf(n), append([]string{n.Name}, notes(n)...)...)
	}
	p.boxes[nil] = p.box("terminal", "END")

	for _, e := range g.Start {
		p.arrow(start, p.boxes[e.To], "fixed", "")
	}
	if len(g.OnCancel) > 0 {
		cancel := p.box("terminal", "CANCEL")
		for _, e := range g.OnCancel {
			p.arrow(cancel, p.boxes[e.To], "cancel", "oncancel")
		}
	}
	for _, n := range g.Nodes {
		p.waysOut(n)
		for _, callee := range g.Callees(n) {
			p.arrow(p.boxes[n], p.boxes[callee], "call", "runs")
		}
		for _, name := range n.Calls.Subgraphs {
			p.arrow(p.boxes[n], p.box("subgraph", name, "subgraph"), "call", "calls")
		}
	}
	return p.picture
}

func (p *painter) box(kind string, lines ...string) string {
	id := p.used.fresh(lines[0])
	p.Boxes = append(p.Boxes, box{id, kind, lines})
	return id
}

func (p *painter) arrow(from, to, kind, label string) {
	p.Arrows = append(p.Arrows, arrow{from, to, kind, label})
}

func (p *painter) waysOut(n *model.Node) {
	from, kind, label := p.boxes[n], "fixed", ""
	if n.Splits {
		kind, label = "branch", "branch"
	}
	if c := n.Choice; c != nil {
		if kind = "chosen"; c.Many {
			label = "any"
		}
		if c.Route != nil {
			from = p.box("route", c.Route.Name())
			p.arrow(p.boxes[n], from, "fixed", "")
		}
	}
	for _, e := range n.Next {
		p.arrow(from, p.boxes[e.To], kind, label)
	}
	if n.Catch != nil {
		p.arrow(p.boxes[n], p.boxes[n.Catch.To], "catch", "catch")
	}
}

func kindOf(n *model.Node) string {
	switch {
	case n.Child:
		return "child"
	case n.Step != nil:
		return "step"
	case n.Each != nil:
		return "each"
	case n.Join:
		return "join"
	}
	return "node"
}

var waitNotes = map[string]string{"Ask": "asks", "Await": "awaits a signal", "First": "first wait wins", "Sleep": "sleeps", "Yield": "yields"}

// notes returns the lines under a node's name.
func notes(n *model.Node) []string {
	var lines []string
	add := func(applies bool, words ...string) {
		if applies {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	add(n.Policy.PauseBefore, "pause before")
	add(n.Join, "join")
	add(n.Called(), n.Noun())
	add(n.Dynamic, "dynamic")
	if each := n.Each; each != nil {
		add(each.ID == nil, "each of", each.From.Text, "into", each.Into.Text)
		add(each.ID != nil, "plan of", each.From.Text, "into", each.Into.Text)
		add(each.Limit > 0, "limit", fmt.Sprint(each.Limit))
	}
	if n.Gate != nil {
		add(true, "gate", n.Gate.Text)
	}
	for _, wait := range n.Calls.Waits {
		add(true, waitNotes[wait])
	}
	add(n.Policy.PauseAfter, "pause after")
	return lines
}
