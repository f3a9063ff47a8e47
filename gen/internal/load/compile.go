package load

import (
	"go/token"
	"go/types"
	"strings"
)

// An Undefined is a name that the type checker could not find.
type Undefined struct {
	Name string
	Pos  token.Position
}

// Undefined returns the undefined names in the package.
func (p *Package) Undefined() []Undefined {
	var names []Undefined
	for _, err := range p.errors {
		if rest, ok := strings.CutPrefix(err.Msg, "undefined: "); ok {
			name, _, _ := strings.Cut(rest, " ")
			names = append(names, Undefined{name, p.PositionOf(err.Pos)})
		}
	}
	return names
}

// ReportSignature reports the compile errors in fn's signature, and whether there are any.
func (p *Package) ReportSignature(fn *types.Func) bool {
	decl, found := p.Funcs[fn], false
	for _, err := range p.errors {
		if decl != nil && decl.Pos() <= err.Pos && err.Pos < decl.Body.Pos() {
			p.Diags.Add(p.PositionOf(err.Pos), "the signature of "+fn.Name()+" does not compile: "+err.Msg, "correct the name, or declare or import it")
			found = true
		}
	}
	return found
}
