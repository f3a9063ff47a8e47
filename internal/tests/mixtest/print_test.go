package mixtest

import (
	"fmt"
	"strings"
)

func names(nodes []*node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.name)
	}
	return list
}

func when(condition bool, text ...any) string {
	if !condition {
		return ""
	}
	return " " + fmt.Sprint(text...)
}

func link(key string, n *node) string {
	if n == nil {
		return ""
	}
	return " " + key + "=" + n.name
}

func indent(text string) string { return strings.ReplaceAll(text, "\n", "\n    ") }

func (g *graph) String() string {
	if g.step() != nil {
		return fmt.Sprint("step ", g.name, " ", g.nodes[0])
	}
	text := fmt.Sprint("graph ", g.name, " start=", names(g.start), " items=", g.items) + when(g.undo != nil, "oncancel=", names(g.undo))
	for _, n := range g.nodes {
		text += indent("\n" + n.String())
	}
	return text
}

func (n *node) String() string {
	text := n.name + link("branch", n.branch) + when(n.splits, "splits") + when(n.next != nil, "next=", names(n.next)) +
		link("rejoin", n.rejoin) + when(n.routed, "routed") + when(n.join, "join") + link("loop", n.loop) + link("catch", n.catch) +
		when(n.each != "", "each=", n.each) + when(n.plan, "plan") + when(n.limit > 0, "limit=", n.limit) +
		when(n.gate != "", "gate=", n.gate) + when(n.pause, "pause") + when(n.slow, "slow") + when(len(n.sets) > 0, "sets=", n.sets)
	for _, o := range n.body {
		text += indent("\n" + o.String())
	}
	return text
}

func (o op) String() string {
	text := fmt.Sprint(o.kind, " ", o.id) + when(o.days > 0, "days=", o.days) +
		when(o.topical, "topical") + when(o.keyed, "keyed") + when(o.fault != nil, "fault=", o.fault)
	if o.child != nil {
		text += indent("\n" + o.child.String())
	}
	for _, g := range o.graphs {
		text += indent("\n" + g.String())
	}
	for _, rival := range o.rivals {
		text += indent("\n" + rival.String())
	}
	return text
}
