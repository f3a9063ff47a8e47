package analysis

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/takeln/takeln/gen/internal/directive"
)

// A location is memory that is sure to belong to the state.
type location struct {
	// path holds Go field names from the state down, as in [Write].
	path []string
	// indirect is set if it lies beyond a pointer or an element of the field at path.
	indirect bool
}

// A scope says where in the state the pointer parameters of a running function lead.
type scope struct {
	*Package
	bound map[*types.Var]location
}

// locationOf returns the memory that expr names, if that is the state's.
func (s scope) locationOf(expr ast.Expr) (at location, ok bool) {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.StarExpr:
		return s.pointee(expr.X)
	case *ast.IndexExpr:
		at, _, ok = s.operand(expr.X, nil)
		at.indirect = true
	case *ast.SelectorExpr:
		if selection := s.Info.Selections[expr]; selection != nil && selection.Kind() == types.FieldVal {
			at, _, ok = s.operand(expr.X, selection.Index())
		}
	}
	return at, ok
}

// operand locates x, or what it points to, and then selects a field by its index in each struct on the way.
func (s scope) operand(x ast.Expr, indexes []int) (at location, t types.Type, ok bool) {
	if t = s.Info.TypeOf(x); t == nil {
		return at, nil, false
	}
	if pointer, isPointer := t.Underlying().(*types.Pointer); isPointer {
		t = pointer.Elem()
		at, ok = s.pointee(x)
	} else {
		at, ok = s.locationOf(x)
	}
	for _, i := range indexes {
		if pointer, isPointer := t.Underlying().(*types.Pointer); isPointer {
			t = pointer.Elem()
		}
		fields, isStruct := t.Underlying().(*types.Struct)
		if !isStruct {
			return at, t, false
		}
		t, at = fields.Field(i).Type(), location{path: append(slices.Clip(at.path), fields.Field(i).Name())}
	}
	return at, t, ok
}

// pointee returns the memory that a pointer leads to, if that is the state's.
func (s scope) pointee(pointer ast.Expr) (at location, ok bool) {
	if !is[*types.Pointer](s.Info.TypeOf(pointer)) {
		return at, false
	}
	switch expr := ast.Unparen(pointer).(type) {
	case *ast.Ident:
		v, _ := s.Info.Uses[expr].(*types.Var)
		if at, ok = s.bound[v]; ok {
			return at, s.constant(v)
		}
		if value := s.localValue(v); value != nil {
			return s.pointee(value)
		}
		return at, false
	case *ast.UnaryExpr:
		if expr.Op == token.AND {
			return s.locationOf(expr.X)
		}
	}
	at, ok = s.locationOf(pointer)
	at.indirect = true
	return at, ok
}

// receiver returns what the pointer receiver of a selected method leads to.
func (s scope) receiver(method *ast.SelectorExpr) (location, bool) {
	indexes := s.Info.Selections[method].Index()
	at, t, ok := s.operand(method.X, indexes[:len(indexes)-1])
	at.indirect = at.indirect || is[*types.Pointer](t)
	return at, ok
}

// constant reports whether v keeps the value that it starts with.
func (p *Package) constant(v *types.Var) bool { return !p.rebound[v] && !p.addressed[v] }

// localValue returns the only value that a local variable ever has, or nil.
func (p *Package) localValue(v *types.Var) ast.Expr {
	if v == nil || v.Kind() != types.LocalVar || !p.constant(v) {
		return nil
	}
	return p.initial[v]
}

// copiedFrom returns the paths in the state that value may be a copy of. An empty path is all of it.
func (s scope) copiedFrom(value ast.Expr) (paths [][]string) {
	seen := map[*types.Var]bool{}
	var visit func(ast.Node) bool
	visit = func(n ast.Node) bool {
		expr, isExpr := n.(ast.Expr)
		if !isExpr {
			return true
		}
		if at, _, ok := s.operand(expr, nil); ok {
			paths = append(paths, at.path)
			return false
		}
		id, _ := expr.(*ast.Ident)
		v, _ := s.Info.Uses[id].(*types.Var)
		switch {
		case v == nil || seen[v] || v.IsField() || v.Kind() == types.PackageVar || s.cannotHoldState(v.Type()):
		case v.Kind() == types.ParamVar || v.Kind() == types.RecvVar || s.lent[v]:
			paths = append(paths, nil)
		default:
			seen[v] = true
			for _, stored := range s.stores[v] {
				ast.Inspect(stored, visit)
			}
		}
		return true
	}
	ast.Inspect(value, visit)
	return paths
}

// cannotHoldState reports whether t is a single value, a context or a graph.
func (p *Package) cannotHoldState(t types.Type) bool {
	return is[*types.Basic](t) || IsContext(t) || p.marked(typeName(t), directive.Graph)
}
