package analysis

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/cfg"

	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
)

// canSucceed reports whether a path through from may end in anything but a
// panic or an error that rolls the node back.
func (f *flow) canSucceed(from *cfg.Block) bool {
	if hopeful, known := f.hopeful[from]; known {
		return hopeful
	}
	f.hopeful[from] = true // Also the answer for a function that returns a call of itself.
	reached := []*cfg.Block{from}
	seen := map[*cfg.Block]bool{from: true}
	for i := 0; i < len(reached); i++ {
		for _, next := range reached[i].Succs {
			if !seen[next] {
				seen[next], reached = true, append(reached, next)
			}
		}
	}
	f.hopeful[from] = slices.ContainsFunc(reached, func(b *cfg.Block) bool {
		if b.Return() == nil {
			return false
		}
		err := f.returnedError(b.Return())
		if err == nil || f.handsOff(err, map[types.Object]bool{}) {
			return true
		}
		// Paths may meet before they return: if err != nil { … }; return err.
		reassigned := slices.ContainsFunc(reached[1:], func(b *cfg.Block) bool { return assignment(b, err) != nil })
		return !f.nonNil(err, b, map[fact]bool{}) && (reassigned || !f.nonNil(err, from, map[fact]bool{}))
	})
	return f.hopeful[from]
}

// returnedError returns the expression that gives ret's error, or nil if the function returns none.
func (f *flow) returnedError(ret *ast.ReturnStmt) ast.Expr {
	if f.signature.Results.NumFields() == 0 {
		return nil
	}
	switch last := f.signature.Results.List[len(f.signature.Results.List)-1]; {
	case !IsError(f.Info.TypeOf(last.Type)):
	case len(ret.Results) > 0:
		return ret.Results[len(ret.Results)-1]
	case len(last.Names) > 0:
		return last.Names[len(last.Names)-1]
	}
	return nil
}

// A fact is that an error is not nil at the end of a block.
type fact struct {
	err ast.Expr
	at  *cfg.Block
}

// nonNil reports whether err is sure to be an error at the end of b. Loops come back to what is assumed.
func (f *flow) nonNil(err ast.Expr, b *cfg.Block, assumed map[fact]bool) bool {
	if assumed[fact{err, b}] {
		return true
	}
	assumed[fact{err, b}] = true
	if f.makesError(err, func(cause ast.Expr) bool { return f.nonNil(cause, b, assumed) }) {
		return true
	}
	if value := assignment(b, err); value != nil {
		return f.nonNil(value, b, assumed)
	}
	return len(f.preds[b]) > 0 && !slices.ContainsFunc(f.preds[b], func(pred *cfg.Block) bool {
		return !f.proves(pred, b, err) && !f.nonNil(err, pred, assumed)
	})
}

// makesError reports whether expr gives an error by its very form, or wraps one that nonNil vouches for.
func (f *flow) makesError(expr ast.Expr, nonNil func(ast.Expr) bool) bool {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.CompositeLit:
		return true
	case *ast.UnaryExpr:
		return expr.Op == token.AND
	case *ast.SelectorExpr:
		return f.makesError(expr.Sel, nonNil)
	case *ast.Ident:
		v, ok := f.Info.Uses[expr].(*types.Var)
		return ok && v.Kind() == types.PackageVar && !f.rebound[v]
	case *ast.CallExpr:
		if slices.Contains([]string{"errors.New", "fmt.Errorf", naming.Runtime + ".Yield"}, f.calleeName(expr)) {
			return true
		}
		if fn, ok := f.callee(expr).(*types.Func); ok && f.Funcs[fn] != nil {
			if helper := f.flowOf(f.Funcs[fn].Type, f.Funcs[fn].Body); !helper.canSucceed(helper.blocks[0]) {
				return true
			}
		}
		return slices.ContainsFunc(expr.Args, func(arg ast.Expr) bool { return IsError(f.Info.TypeOf(arg)) && nonNil(arg) })
	}
	return false
}

// assignment returns the last value that b assigns to target before it reads it, if any.
func assignment(b *cfg.Block, target ast.Expr) ast.Expr {
	before := b.Nodes
	if i := slices.IndexFunc(before, func(n ast.Node) bool { return holds(n, target.Pos()) }); i >= 0 {
		before = before[:i]
	}
	for _, n := range slices.Backward(before) {
		if assign, ok := n.(*ast.AssignStmt); ok {
			if i := slices.IndexFunc(assign.Lhs, func(e ast.Expr) bool { return sameText(e, target) }); i >= 0 {
				return assign.Rhs[min(i, len(assign.Rhs)-1)]
			}
		}
	}
	return nil
}

// proves reports whether going from one block to the next shows that err is not nil.
func (f *flow) proves(from, to *cfg.Block, err ast.Expr) bool {
	if clause, ok := to.Stmt.(*ast.CommClause); ok && to.Kind == cfg.KindSelectCaseBody {
		call, isCall := err.(*ast.CallExpr)
		return isCall && f.calleeName(call) == "context.Err" && contains(clause.Comm, func(n ast.Node) (found, descend bool) {
			call, isCall := n.(*ast.CallExpr)
			return isCall && f.calleeName(call) == "context.Done", true
		})
	}
	if len(from.Succs) != 2 || len(from.Nodes) == 0 {
		return false
	}
	condition, _ := from.Nodes[len(from.Nodes)-1].(ast.Expr)
	return f.implies(condition, to == from.Succs[0], err)
}

// implies reports whether err is not nil when condition has the given outcome.
func (f *flow) implies(condition ast.Expr, outcome bool, err ast.Expr) bool {
	switch c := ast.Unparen(condition).(type) {
	case *ast.UnaryExpr:
		return c.Op == token.NOT && f.implies(c.X, !outcome, err)
	case *ast.CallExpr:
		return outcome && slices.Contains([]string{"errors.Is", "errors.As"}, f.calleeName(c)) && len(c.Args) > 0 && sameText(c.Args[0], err)
	case *ast.BinaryExpr:
		switch c.Op {
		case token.LAND, token.LOR:
			x, y := f.implies(c.X, outcome, err), f.implies(c.Y, outcome, err)
			return x && y || (x || y) && outcome == (c.Op == token.LAND)
		case token.EQL, token.NEQ:
			return sameText(c.X, err) && (outcome == (c.Op == token.NEQ)) == f.Info.Types[c.Y].IsNil()
		}
	}
	return false
}

// passesOn reports whether the function fails if call, which is in b, does.
func (f *flow) passesOn(call *ast.CallExpr, b *cfg.Block) bool {
	if ret := b.Return(); ret != nil {
		err := f.returnedError(ret)
		return err != nil && (holds(err, call.Pos()) || assignment(b, err) == call)
	}
	for _, n := range b.Nodes {
		if assign, ok := n.(*ast.AssignStmt); ok {
			if err := assign.Lhs[len(assign.Lhs)-1]; assign.Rhs[0] == call {
				return slices.ContainsFunc(b.Succs, func(next *cfg.Block) bool { return f.proves(b, next, err) && !f.canSucceed(next) })
			}
		}
	}
	return false
}

// handsOff reports whether an error may come from a Yield that keeps the node's changes.
func (f *flow) handsOff(source ast.Node, seen map[types.Object]bool) bool {
	return contains(source, func(n ast.Node) (found, descend bool) {
		switch n := n.(type) {
		case *ast.CallExpr:
			if f.calleeName(n) == naming.Runtime+".Yield" && len(n.Args) == 1 {
				return !f.reenters(n.Args[0]), false
			}
		case *ast.Ident:
			obj := f.Info.ObjectOf(n)
			if seen[obj] {
				break
			}
			seen[obj] = true
			switch obj := obj.(type) {
			case *types.Var:
				return IsError(obj.Type()) && slices.ContainsFunc(f.stores[obj], func(value ast.Expr) bool { return f.handsOff(value, seen) }), false
			case *types.Func:
				decl := f.Funcs[obj.Origin()]
				return decl != nil && f.handsOff(decl.Body, seen), false
			}
		}
		return false, true
	})
}

// reenters reports whether a YieldRequest visibly has the mode ReEntry, which is the zero one.
func (p *Package) reenters(request ast.Expr) bool {
	literal, ok := request.(*ast.CompositeLit)
	return ok && !slices.ContainsFunc(literal.Elts, func(element ast.Expr) bool {
		pair, keyed := element.(*ast.KeyValueExpr)
		return !keyed || load.BaseName(pair.Key) == "Mode" && (p.Info.Types[pair.Value].Value == nil || p.Info.Types[pair.Value].Value.String() != "0")
	})
}

func sameText(a, b ast.Expr) bool { return types.ExprString(a) == types.ExprString(b) }
