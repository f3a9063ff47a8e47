package analysis

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/astutil"
)

// Picks is what a route, or a node that picks, can be seen to return.
type Picks struct {
	Mentions []Mention
	// Unknown is an expression whose value comes from somewhere that cannot be
	// followed, such as the state, or "" if there is none.
	Unknown    string
	UnknownPos token.Position
}

// A Mention is one place that names a node.
type Mention struct {
	Node string
	Pos  token.Position
	// Own is set if it is in the function itself, not in a helper or table.
	Own bool
	// Arms are the alternatives that must be taken for it to be returned.
	Arms []Arm
}

// An Arm is one of the alternatives of a choice, such as a case of a switch.
// No call returns mentions from two arms of one choice.
type Arm struct{ Choice, Taken token.Pos }

// Picks follows fn's results back to constants of nodeType, through variables,
// tables and functions of the package. It does not tell a value's parts apart,
// so it may find more than fn returns; where it could find less, it sets Unknown.
func (p *Package) Picks(fn *types.Func, nodeType types.Type) Picks {
	decl := p.Funcs[fn]
	if decl == nil {
		return Picks{}
	}
	t := &tracer{Package: p, nodeType: nodeType, root: decl, carriers: map[types.Type]bool{}, found: map[ast.Expr]bool{}}
	t.alternatives(decl.Type, decl.Body, nil, nil)
	ast.Inspect(decl.Body, func(n ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok && !t.found[id] {
			if c, ok := p.Info.Uses[id].(*types.Const); ok && types.Identical(c.Type(), nodeType) {
				// It is a target, but there is no sign that it is returned with another.
				t.arms = []Arm{{decl.Body.Pos(), id.Pos()}}
				t.mention(id, c.Val())
			}
		}
		return true
	})
	return t.picks
}

type tracer struct {
	*Package
	nodeType types.Type
	root     *ast.FuncDecl
	picks    Picks
	carriers map[types.Type]bool
	found    map[ast.Expr]bool

	// The rest belongs to the return statement that is being followed.
	arms    []Arm
	visited map[types.Object]bool
	passed  map[*types.Var][]ast.Expr
	// row is set if the statement returns one element of a table.
	row bool
}

// alternatives follows each return statement by itself. One that only calls a
// helper stands for the helper's own return statements.
func (t *tracer) alternatives(signature *ast.FuncType, body *ast.BlockStmt, arms []Arm, calls []*ast.CallExpr) {
	const deepest = 4
	t.eachReturn(signature, body, func(at token.Pos, results []ast.Expr) {
		taken := append(slices.Clip(arms), Arm{body.Pos(), at})
		if call, ok := ast.Unparen(results[0]).(*ast.CallExpr); ok && len(calls) < deepest {
			if fn, ok := t.target(call).(*types.Func); ok && t.Funcs[fn] != nil {
				t.alternatives(t.Funcs[fn].Type, t.Funcs[fn].Body, taken, append(slices.Clip(calls), call))
				return
			}
		}
		t.arms, t.visited, t.passed = taken, map[types.Object]bool{}, map[*types.Var][]ast.Expr{}
		_, t.row = ast.Unparen(results[0]).(*ast.IndexExpr)
		for _, call := range calls {
			t.pass(call, t.target(call).(*types.Func))
		}
		t.trace(results[0])
	})
}

// eachReturn visits a function's return statements, with its named results in place of none.
func (t *tracer) eachReturn(signature *ast.FuncType, body *ast.BlockStmt, visit func(token.Pos, []ast.Expr)) {
	var named []ast.Expr
	if signature.Results != nil {
		for _, field := range signature.Results.List {
			for _, name := range field.Names {
				named = append(named, name)
			}
		}
	}
	ast.Inspect(body, func(n ast.Node) bool {
		if ret, ok := n.(*ast.ReturnStmt); ok && len(ret.Results) > 0 {
			visit(ret.Pos(), ret.Results)
		}
		_, nested := n.(*ast.FuncLit)
		return !nested
	})
	if len(named) > 0 {
		visit(body.End(), named)
	}
}

func (t *tracer) traceResults(signature *ast.FuncType, body *ast.BlockStmt) {
	t.eachReturn(signature, body, func(_ token.Pos, results []ast.Expr) { t.trace(results...) })
}

func (t *tracer) trace(exprs ...ast.Expr) {
	for _, expr := range exprs {
		if expr = ast.Unparen(expr); !t.carries(t.Info.TypeOf(expr)) {
			continue
		}
		if value := t.Info.Types[expr].Value; value != nil {
			t.mention(expr, value)
			continue
		}
		switch expr := expr.(type) {
		case *ast.Ident:
			t.traceObject(t.Info.ObjectOf(expr), expr)
		case *ast.SelectorExpr:
			if selection := t.Info.Selections[expr]; selection == nil || selection.Kind() != types.FieldVal {
				t.traceObject(t.Info.Uses[expr.Sel], expr)
			} else {
				t.traceWithin(expr.X, expr)
			}
		case *ast.IndexExpr:
			t.traceWithin(expr.X, expr)
		case *ast.SliceExpr:
			t.traceWithin(expr.X, expr)
		case *ast.StarExpr:
			t.traceWithin(expr.X, expr)
		case *ast.UnaryExpr:
			t.traceWithin(expr.X, expr)
		case *ast.CompositeLit:
			t.traceElements(expr)
		case *ast.FuncLit:
			t.traceResults(expr.Type, expr.Body)
		case *ast.CallExpr:
			t.traceCall(expr)
		default:
			t.unknown(expr)
		}
	}
}

// traceWithin follows the value that whole is a part of, and blames whole if that leads nowhere.
func (t *tracer) traceWithin(container, whole ast.Expr) {
	before := t.picks.Unknown
	if ct := t.Info.TypeOf(container); !t.carries(ct) || is[*types.Chan](ct) {
		t.unknown(whole)
	}
	t.trace(container)
	if before == "" && t.picks.Unknown == types.ExprString(container) {
		t.picks.Unknown = types.ExprString(whole)
	}
}

func (t *tracer) traceElements(lit *ast.CompositeLit) {
	row, arms := t.row, t.arms
	t.row = false
	for _, element := range lit.Elts {
		if row {
			t.arms = append(slices.Clip(arms), Arm{lit.Pos(), element.Pos()})
		}
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			if !is[*types.Struct](t.Info.TypeOf(lit)) && !row {
				t.trace(pair.Key)
			}
			element = pair.Value
		}
		t.trace(element)
	}
	t.row, t.arms = row, arms
}

func (t *tracer) traceObject(obj types.Object, use ast.Expr) {
	if t.visited[obj] {
		return
	}
	t.visited[obj] = true
	switch obj := obj.(type) {
	case *types.Func:
		if decl := t.Funcs[obj.Origin()]; decl != nil {
			t.traceResults(decl.Type, decl.Body)
		} else {
			t.unknown(use)
		}
	case *types.Var:
		_, passed := t.passed[obj]
		isParam := obj.Kind() == types.ParamVar || obj.Kind() == types.RecvVar
		stores := t.stores[obj]
		if t.lent[obj] || isParam && !passed || obj.Pkg() != t.Types {
			t.unknown(use)
			return
		}
		if len(stores) == 0 && !passed && obj.Kind() != types.ResultVar {
			t.unknown(use)
		}
		t.trace(t.passed[obj]...)
		t.trace(stores...)
	}
}

func (t *tracer) traceCall(call *ast.CallExpr) {
	row := t.row
	t.row = false
	defer func() { t.row = row }()

	given := slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return t.carries(t.Info.TypeOf(arg)) })
	switch callee := t.target(call).(type) {
	case *types.Builtin:
		if callee.Name() != "make" {
			t.trace(call.Args...)
		}
	case *types.Func:
		switch {
		case given && callee.Signature().TypeParams().Len() > 0:
			// Like slices.Clone, a generic function can only hand back what it is given.
			t.trace(call.Args...)
			if t.carries(callee.Signature()) {
				t.traceObject(callee, call)
			}
		case t.Funcs[callee] != nil && t.carries(callee.Signature()):
			t.pass(call, callee)
			t.traceObject(callee, call)
		default:
			t.unknown(call)
		}
	default:
		switch {
		case !t.Info.Types[call.Fun].IsType():
			t.traceWithin(call.Fun, call)
		case given:
			t.trace(call.Args...)
		case len(call.Args) != 1 || !t.Info.Types[call.Args[0]].IsNil():
			t.unknown(call)
		}
	}
}

// pass notes a call's arguments, which are followed only if their parameter is.
func (t *tracer) pass(call *ast.CallExpr, fn *types.Func) {
	if sig := fn.Signature(); sig.Variadic() {
		last := sig.Params().At(sig.Params().Len() - 1)
		t.passed[last] = slices.Clip(t.passed[last])
	}
	t.arguments(call, fn.Signature(), func(param *types.Var, arg ast.Expr) {
		if slices.Contains(t.passed[param], arg) {
			return
		}
		t.passed[param] = append(t.passed[param], arg)
		if t.visited[param] {
			t.trace(arg)
		}
	})
}

// carries reports whether a node can be got out of a value of type typ.
func (t *tracer) carries(typ types.Type) bool {
	if typ == nil {
		return false
	}
	carries, known := t.carriers[typ]
	if !known {
		carries = t.reaches(typ, map[types.Type]bool{})
		t.carriers[typ] = carries
	}
	return carries
}

func (t *tracer) reaches(typ types.Type, seen map[types.Type]bool) bool {
	if seen[typ] {
		return false
	}
	if seen[typ] = true; types.Identical(typ, t.nodeType) {
		return true
	}
	var parts []types.Type
	switch u := typ.Underlying().(type) {
	case *types.Map:
		parts = append(parts, u.Key(), u.Elem())
	case interface{ Elem() types.Type }:
		parts = append(parts, u.Elem())
	case *types.Signature:
		parts = append(parts, u.Results())
		if named, ok := types.Unalias(typ).(*types.Named); ok {
			parts = slices.AppendSeq(parts, named.TypeArgs().Types()) // an iterator
		}
	case *types.Tuple:
		for v := range u.Variables() {
			parts = append(parts, v.Type())
		}
	case *types.Struct:
		for v := range u.Fields() {
			parts = append(parts, v.Type())
		}
	}
	return slices.ContainsFunc(parts, func(part types.Type) bool { return t.reaches(part, seen) })
}

func (t *tracer) unknown(expr ast.Expr) {
	if t.picks.Unknown == "" {
		t.picks.Unknown, t.picks.UnknownPos = types.ExprString(expr), t.PositionOf(expr.Pos())
	}
}

func (t *tracer) mention(expr ast.Expr, value constant.Value) {
	t.found[expr] = true
	// The empty name goes with an error.
	if value.Kind() != constant.String || constant.StringVal(value) == "" {
		return
	}
	m := Mention{Node: constant.StringVal(value), Pos: t.PositionOf(expr.Pos()), Arms: t.arms}
	if m.Own = t.root.Pos() <= expr.Pos() && expr.End() <= t.root.End(); m.Own {
		m.Arms = append(slices.Clip(m.Arms), t.armsAround(expr)...)
	}
	t.picks.Mentions = append(t.picks.Mentions, m)
}

// armsAround returns the arms of if and switch statements that hold expr and run at most once.
func (t *tracer) armsAround(expr ast.Expr) []Arm {
	file := t.Syntax[slices.IndexFunc(t.Syntax, func(f *ast.File) bool { return holds(f, expr.Pos()) })]
	path, _ := astutil.PathEnclosingInterval(&ast.File{Package: file.Package, Name: file.Name, Decls: []ast.Decl{t.root}}, expr.Pos(), expr.End())
	var arms []Arm
	for i := len(path) - 1; i > 0; i-- {
		switch outer, inner := path[i], path[i-1]; outer := outer.(type) {
		case *ast.ForStmt, *ast.RangeStmt, *ast.FuncLit:
			return arms
		case *ast.IfStmt:
			if inner == outer.Body || inner == outer.Else {
				arms = append(arms, Arm{outer.Pos(), inner.Pos()})
			}
		case *ast.BlockStmt:
			if _, isCase := inner.(*ast.CaseClause); isCase {
				arms = append(arms, Arm{outer.Pos(), inner.Pos()})
			}
		}
	}
	return arms
}
