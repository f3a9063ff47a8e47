// Package check finds what is wrong with a graph as a whole: its shape, what
// its parallel nodes write, and the names that its output would declare.
package check

import (
	"fmt"
	"go/token"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/model"
)

// Package adds its findings to p.Diags.
func Package(p *model.Package) {
	names(p)
	for _, g := range p.Graphs {
		c := &checker{Graph: g, pkg: p, diags: &p.Diags, entries: entriesOf(g)}
		c.waysOut()
		c.reachability()
		c.endlessCycles()
		c.meetings()
		c.mutualJoins()
		c.lostPaths()
		c.unsavedSteps()
		c.gateCycles()
		if g.State != nil {
			c.eachWrites()
			c.stepWrites()
			c.conflicts()
		}
	}
}

type checker struct {
	*model.Graph
	pkg     *model.Package
	diags   *diag.List
	entries []*entry
}

func (c *checker) errorf(pos token.Position, fix, format string, args ...any) {
	c.diags.Add(pos, fmt.Sprintf(format, args...), fix)
}

func indexes(nodes []*model.Node) []int {
	list := make([]int, len(nodes))
	for i, n := range nodes {
		list[i] = n.Index
	}
	return list
}
