package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// A Description is what tools can know of a graph without its code.
type Description struct {
	// Shape is a hash of how the state is encoded.
	Shape string
	// Secrets are the JSON Pointers of secret fields, with * for any index or key.
	Secrets []string
	// Indexes are the names of the index fields.
	Indexes []string
	Start   []string
	// OnCancel lists the nodes that a cancelled turn goes on from.
	OnCancel []string
	Nodes    []NodeDescription
}

// A NodeDescription is one node of a [Description].
type NodeDescription struct {
	Name string
	// Next lists the node's edges: all are taken unless it Chooses.
	Next  []string
	Catch string
	// Each is the field that the node runs over, if it does. From is that field's
	// JSON Pointer, and Into that of the field that takes its results.
	Each, From, Into string

	// Branch is the first node of the innermost branch that it is in. If it Splits, Next has the
	// first nodes of its branches, and Rejoin is the join that they share.
	Branch, Rejoin string
	// Secrets are the JSON Pointers of the secret fields of a Step's result.
	Secrets []string

	Chooses, Join, Child, Step, Splits, PauseBefore, PauseAfter bool
}

func (d *Description) code(c *coder) {
	text(c, &d.Shape)
	c.texts(&d.Secrets)
	c.texts(&d.Start)
	list(c, &d.Nodes, func(n *NodeDescription, c *coder) {
		text(c, &n.Name)
		c.texts(&n.Next)
		text(c, &n.Catch)
		text(c, &n.Each)
		text(c, &n.Into)
		c.flags(&n.Chooses, &n.Join, &n.Child, &n.PauseBefore, &n.PauseAfter)
	})
	if c.reading && len(c.buf) == 0 { // format 1 ends here
		return
	}
	c.texts(&d.Indexes)
	c.texts(&d.OnCancel)
	for i := range d.Nodes {
		n := &d.Nodes[i]
		text(c, &n.From)
		text(c, &n.Branch)
		text(c, &n.Rejoin)
		c.texts(&n.Secrets)
		c.flags(&n.Step, &n.Splits)
	}
}

// An Edition identifies the code that a scope was saved by.
type Edition struct {
	Graph string
	// Version is the graph's version=N.
	Version int
	// Hash covers the name, the version and the description.
	Hash string
	// Undoes says that the graph has oncancel nodes.
	Undoes bool

	description []byte
}

// NewEdition returns the edition of a graph.
func NewEdition(graph string, version int, d Description) Edition {
	var c coder
	d.code(&c)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %s", graph, version, c.buf))
	return Edition{Graph: graph, Version: version, Hash: hex.EncodeToString(sum[:8]), Undoes: len(d.OnCancel) > 0, description: c.buf}
}

// Brief returns the edition as a subgraph saves it, which is once for each call.
// It describes only where items and results are, as a migration needs to know that.
func (e Edition) Brief(d Description) Edition {
	var brief Description
	for _, n := range d.Nodes {
		if n.Each != "" {
			brief.Nodes = append(brief.Nodes, NodeDescription{Name: n.Name, From: n.From, Into: n.Into})
		}
	}
	var c coder
	brief.code(&c)
	e.description = c.buf
	return e
}

// Description decodes the graph's description.
func (e *Edition) Description() (Description, error) {
	var d Description
	c := coder{buf: e.description, reading: true}
	d.code(&c)
	return d, c.finish()
}

func (e *Edition) code(c *coder) {
	text(c, &e.Graph)
	number(c, &e.Version)
	text(c, &e.Hash)
	c.bytes(&e.description)
	if c.format > 1 {
		c.flags(&e.Undoes)
	}
}
