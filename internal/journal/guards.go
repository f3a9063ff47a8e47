package journal

import (
	"bytes"
	"cmp"
	"slices"
	"time"
)

// Guards are the options of a call that stay with a thread, so that whoever
// recovers it is bound by them too. A zero field is not set.
type Guards struct {
	Budget *Amount

	MaxConcurrentNodes, MaxSteps, MaxDAGNodes, MaxCheckpointBytes, MaxDepth int

	// PauseBefore and PauseAfter point to an empty list once they are cleared.
	PauseBefore, PauseAfter *[]string

	OnCrash uint8
	// ContinueOnError lets a failed node's siblings finish.
	ContinueOnError *bool
	Retry           Retry
	// Nodes, unless it is nil, overrides the directives of some nodes. The list that it points to does not change.
	Nodes *[]NodeGuards
}

// NodeGuards override a node's directive. A zero field is not set.
type NodeGuards struct {
	Node    string
	Timeout time.Duration
	Retry   Retry
	Budget  *Amount
}

// Or fills the unset fields of n from fallback.
func (n NodeGuards) Or(fallback NodeGuards) NodeGuards {
	return NodeGuards{Node: n.Node, Timeout: cmp.Or(n.Timeout, fallback.Timeout), Retry: n.Retry.Or(fallback.Retry), Budget: cmp.Or(n.Budget, fallback.Budget)}
}

func (n *NodeGuards) code(c *coder) {
	text(c, &n.Node)
	number(c, &n.Timeout)
	n.Retry.code(c)
	optional(c, &n.Budget, (*Amount).code)
}

// Retry says how often and how soon a node is tried again.
type Retry struct {
	Attempts  int
	Base, Max time.Duration
}

// Or fills the unset fields of r from fallback. A Max that is taken from
// fallback never cuts r's own Base short.
func (r Retry) Or(fallback Retry) Retry {
	if r.Max == 0 && fallback.Max > 0 {
		r.Max = max(fallback.Max, r.Base)
	}
	r.Attempts, r.Base = cmp.Or(r.Attempts, fallback.Attempts), cmp.Or(r.Base, fallback.Base)
	return r
}

func (r *Retry) code(c *coder) {
	number(c, &r.Attempts)
	number(c, &r.Base)
	number(c, &r.Max)
}

// Override sets each guard that is set in by.
func (g *Guards) Override(by *Guards) {
	g.Budget = cmp.Or(by.Budget, g.Budget)
	g.MaxConcurrentNodes = cmp.Or(by.MaxConcurrentNodes, g.MaxConcurrentNodes)
	g.MaxSteps = cmp.Or(by.MaxSteps, g.MaxSteps)
	g.MaxDAGNodes = cmp.Or(by.MaxDAGNodes, g.MaxDAGNodes)
	g.MaxCheckpointBytes = cmp.Or(by.MaxCheckpointBytes, g.MaxCheckpointBytes)
	g.MaxDepth = cmp.Or(by.MaxDepth, g.MaxDepth)
	g.PauseBefore = cmp.Or(by.PauseBefore, g.PauseBefore)
	g.PauseAfter = cmp.Or(by.PauseAfter, g.PauseAfter)
	g.OnCrash = cmp.Or(by.OnCrash, g.OnCrash)
	g.ContinueOnError = cmp.Or(by.ContinueOnError, g.ContinueOnError)
	g.Retry = by.Retry.Or(g.Retry)
	if g.Nodes == nil || by.Nodes == nil {
		g.Nodes = cmp.Or(by.Nodes, g.Nodes)
		return
	}
	nodes := slices.Clone(*g.Nodes)
	for _, n := range *by.Nodes {
		if i := slices.IndexFunc(nodes, func(old NodeGuards) bool { return old.Node == n.Node }); i >= 0 {
			nodes[i] = n.Or(nodes[i])
		} else {
			nodes = append(nodes, n)
		}
	}
	g.Nodes = &nodes
}

// Changes reports whether overriding saved with g would make a difference.
func (g *Guards) Changes(saved *Guards) bool {
	if *g == (Guards{}) {
		return false
	}
	overridden := *saved
	overridden.Override(g)
	before, after := coder{format: Format}, coder{format: Format}
	saved.code(&before)
	overridden.code(&after)
	return !bytes.Equal(before.buf, after.buf)
}

func (g *Guards) code(c *coder) {
	optional(c, &g.Budget, (*Amount).code)
	number(c, &g.MaxConcurrentNodes)
	number(c, &g.MaxSteps)
	number(c, &g.MaxDAGNodes)
	number(c, &g.MaxCheckpointBytes)
	number(c, &g.MaxDepth)
	names := func(v *[]string, c *coder) { c.texts(v) }
	optional(c, &g.PauseBefore, names)
	optional(c, &g.PauseAfter, names)
	number(c, &g.OnCrash)
	if c.format > 1 {
		optional(c, &g.ContinueOnError, func(v *bool, c *coder) { c.flags(v) })
		g.Retry.code(c)
		optional(c, &g.Nodes, func(v *[]NodeGuards, c *coder) { list(c, v, (*NodeGuards).code) })
	}
}
