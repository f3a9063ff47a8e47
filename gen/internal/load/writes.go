package load

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// A Write is a statement that changes the state.
type Write struct {
	// Path holds Go field names from the state down, embedded ones spelt out.
	// It passes over pointers and elements without a trace.
	Path []string
	Pos  token.Position
	// In names the function that holds the statement.
	In string
}

// Writes returns the changes that fn visibly makes through its i'th parameter,
// itself or in functions of the package that it calls. It leaves out whatever
// it is not sure of; the runtime finds those.
func (p *Package) Writes(fn *types.Func, i int) []Write {
	var writes []Write
	for _, e := range p.effectsOf(fn) {
		if e.param == fn.Signature().Params().At(i) {
			writes = append(writes, e.Write)
		}
	}
	return writes
}

// An effect is a write that a function's caller can see.
type effect struct {
	param *types.Var
	Write
}

// A place is a value that was got from a parameter.
type place struct {
	param *types.Var
	path  []string
	// shared is set for the caller's own memory, and unset for a copy of it.
	shared bool
}

// mutators lists the functions from elsewhere that change what their first argument refers to.
var mutators = []string{
	"clear", "copy", "delete", "maps.Copy", "maps.DeleteFunc", "maps.Insert",
	"slices.Reverse", "slices.Sort", "slices.SortFunc", "slices.SortStableFunc",
	"sort.Float64s", "sort.Ints", "sort.Slice", "sort.SliceStable", "sort.Strings",
}

func (p *Package) effectsOf(fn *types.Func) []effect {
	effects, known := p.index().effects[fn]
	decl := p.bodies.funcs[fn]
	if known || decl == nil {
		return effects
	}
	p.bodies.effects[fn] = nil // A recursive call adds nothing.
	w := &writeFinder{Package: p, in: fn.Name(), places: map[*types.Var]place{}, seen: map[effectKey]bool{}}
	for _, param := range append(slices.Collect(fn.Signature().Params().Variables()), fn.Signature().Recv()) {
		w.alias(param, place{param: param})
	}
	ast.Inspect(decl.Body, w.visit)
	p.bodies.effects[fn] = w.effects
	return w.effects
}

type writeFinder struct {
	*Package
	in      string
	places  map[*types.Var]place
	effects []effect
	seen    map[effectKey]bool
}

type effectKey struct {
	param *types.Var
	path  string
}

func (w *writeFinder) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			w.write(w.locate(target), target.Pos())
			if len(n.Lhs) == len(n.Rhs) {
				w.define(target, w.locate(n.Rhs[i]))
			}
		}
	case *ast.ValueSpec:
		for i, name := range n.Names {
			if len(n.Names) == len(n.Values) {
				w.define(name, w.locate(n.Values[i]))
			}
		}
	case *ast.RangeStmt:
		w.define(n.Value, w.locate(n.X))
	case *ast.IncDecStmt:
		w.write(w.locate(n.X), n.Pos())
	case *ast.CallExpr:
		w.call(n)
	}
	return true
}

func (w *writeFinder) define(target ast.Expr, value place) {
	if id, ok := target.(*ast.Ident); ok {
		v, _ := w.info.Defs[id].(*types.Var)
		w.alias(v, value)
	}
}

// alias notes that v holds a copy of value, unless it may hold something else later.
func (w *writeFinder) alias(v *types.Var, value place) {
	if v != nil && !w.bodies.rebound[v] {
		value.shared = false
		w.places[v] = value
	}
}

// locate returns the zero place for a value that does not come from a parameter.
func (w *writeFinder) locate(expr ast.Expr) place {
	var at place
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		v, _ := w.info.Uses[expr].(*types.Var)
		at = w.places[v]
	case *ast.SelectorExpr:
		if selection := w.info.Selections[expr]; selection != nil && selection.Kind() == types.FieldVal {
			at, _ = descend(w.locate(expr.X), selection.Recv(), selection.Index())
		}
	case *ast.IndexExpr:
		at = w.locate(expr.X)
		at.shared = at.shared || !is[*types.Array](w.info.TypeOf(expr.X))
	case *ast.SliceExpr:
		at = w.locate(expr.X)
		if is[*types.Array](w.info.TypeOf(expr.X)) {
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

func (w *writeFinder) call(call *ast.CallExpr) {
	callee := w.callee(call)
	if callee == nil {
		return
	}
	name := callee.Name()
	if callee.Pkg() != nil {
		name = callee.Pkg().Path() + "." + name
	}
	if slices.Contains(mutators, name) && len(call.Args) > 0 {
		at := w.locate(call.Args[0])
		at.shared = true
		w.write(at, call.Pos())
	}
	fn, ok := callee.(*types.Func)
	if !ok {
		return
	}
	if child := w.bodies.children[fn]; child != nil {
		if len(call.Args) == 3 && child.Signature().Params().Len() > 1 {
			w.inherit(child, child.Signature().Params().At(1), w.locate(call.Args[2]))
		}
		return
	}
	w.arguments(call, fn, func(param *types.Var, arg ast.Expr) {
		at := w.locate(arg)
		if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && selector.X == arg && w.info.Selections[selector] != nil {
			selection := w.info.Selections[selector]
			var t types.Type
			at, t = descend(at, selection.Recv(), selection.Index()[:len(selection.Index())-1])
			if is[*types.Pointer](param.Type()) && !is[*types.Pointer](t) {
				at = address(at)
			}
		}
		if sig := fn.Signature(); !sig.Variadic() || call.Ellipsis.IsValid() || param != sig.Params().At(sig.Params().Len()-1) {
			w.inherit(fn, param, at)
		}
	})
}

// inherit adds what fn does through param, given that it is passed at.
func (w *writeFinder) inherit(fn *types.Func, param *types.Var, at place) {
	if at.param == nil {
		return
	}
	for _, e := range w.effectsOf(fn) {
		if e.param == param {
			w.add(effect{at.param, Write{Path: slices.Concat(at.path, e.Path), Pos: e.Pos, In: e.In}})
		}
	}
}

func (w *writeFinder) write(at place, pos token.Pos) {
	if at.param != nil && at.shared {
		w.add(effect{at.param, Write{Path: at.path, Pos: w.position(pos), In: w.in}})
	}
}

func (w *writeFinder) add(e effect) {
	// Helpers that walk a recursive type could otherwise multiply paths without end.
	const deepest = 12
	key := effectKey{e.param, strings.Join(e.Path, ".")}
	if !w.seen[key] && len(e.Path) <= deepest {
		w.seen[key] = true
		w.effects = append(w.effects, e)
	}
}
