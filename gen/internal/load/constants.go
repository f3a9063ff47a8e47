package load

import (
	"go/ast"
	"go/token"
	"go/types"

	"github.com/takeln/takeln/gen/internal/shape"
)

// Constant implements [shape.Source].
func (p *Package) Constant(c *types.Const) shape.ConstantNotes {
	f := p.fileOf(c)
	if f == nil {
		return shape.ConstantNotes{}
	}
	if f.constants == nil {
		f.readConstants()
	}
	return f.constants[c.Name()]
}

func (f *file) readConstants() {
	f.constants = map[string]shape.ConstantNotes{}
	for _, decl := range f.syntax.Decls {
		block, ok := decl.(*ast.GenDecl)
		if !ok || block.Tok != token.CONST {
			continue
		}
		var values []ast.Expr // a line without values repeats those above it
		for _, spec := range block.Specs {
			line := spec.(*ast.ValueSpec)
			if len(line.Values) > 0 {
				values = line.Values
			}
			for i, name := range line.Names[:min(len(line.Names), len(values))] {
				f.constants[name.Name] = constantNotes(values[i])
			}
		}
	}
}

func constantNotes(value ast.Expr) (notes shape.ConstantNotes) {
	for n := range ast.Preorder(value) {
		switch n := n.(type) {
		case *ast.Ident:
			notes.Iota = notes.Iota || n.Name == "iota"
		case *ast.BinaryExpr:
			notes.Bits = notes.Bits || n.Op == token.SHL || n.Op == token.OR
		}
	}
	return notes
}
