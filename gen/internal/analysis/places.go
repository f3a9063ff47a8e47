package analysis

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A place is a value that was got from a parameter.
type place struct {
	param *types.Var
	path  []string
	// shared is set for the caller's own memory, and unset for a copy of it.
	shared bool
}

func (w *writeFinder) define(target ast.Expr, value place) {
	if id, ok := target.(*ast.Ident); ok {
		v, _ := w.Info.Defs[id].(*types.Var)
		w.alias(v, value)
	}
}

// alias notes that v holds a copy of value, unless it may hold something else later.
func (w *writeFinder) alias(v *types.Var, value place) {
	if v != nil && !w.rebound[v] {
		value.shared = false
		w.places[v] = value
	}
}

// locate returns the zero place for a value that does not come from a parameter.
func (w *writeFinder) locate(expr ast.Expr) place {
	var at place
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		v, _ := w.Info.Uses[expr].(*types.Var)
		at = w.places[v]
	case *ast.SelectorExpr:
		if selection := w.Info.Selections[expr]; selection != nil && selection.Kind() == types.FieldVal {
			at, _ = descend(w.locate(expr.X), selection.Recv(), selection.Index())
		}
	case *ast.IndexExpr:
		at = w.locate(expr.X)
		at.shared = at.shared || !is[*types.Array](w.Info.TypeOf(expr.X))
	case *ast.SliceExpr:
		at = w.locate(expr.X)
		if is[*types.Array](w.Info.TypeOf(expr.X)) {
			at = address(at)
		}
	case *ast.StarExpr:
		at = w.locate(expr.X)
		at.shared = true
	case *ast.UnaryExpr:
		if expr.Op == token.AND {
			at = address(w.locate(expr.X))
		}
	}
	return at
}

// address returns a pointer to at, which leads to the caller's memory only if at is that memory.
func address(at place) place {
	if !at.shared {
		return place{}
	}
	return at
}

// descend selects a field of at, whose type is t, by its indexes in each struct on the way.
func descend(at place, t types.Type, indexes []int) (place, types.Type) {
	for _, i := range indexes {
		if pointer, ok := t.Underlying().(*types.Pointer); ok {
			t, at.shared = pointer.Elem(), true
		}
		s, ok := t.Underlying().(*types.Struct)
		if !ok {
			return place{}, t
		}
		t, at.path = s.Field(i).Type(), append(slices.Clip(at.path), s.Field(i).Name())
	}
	return at, t
}
