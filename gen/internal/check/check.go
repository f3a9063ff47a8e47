// Package check finds what is wrong with a graph as a whole: its shape, what
// its parallel branches write, and the names that its output would declare.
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
}

type checker struct {
	*model.Graph
	diags *diag.List
}

func (c *checker) errorf(pos token.Position, fix, format string, args ...any) {
	c.diags.Add(pos, fmt.Sprintf(format, args...), fix)
}
