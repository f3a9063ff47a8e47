package analysis

import (
	"go/ast"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/cfg"

	"github.com/takeln/takeln/gen/internal/load"
)

// A proof follows one call of a function along all its paths.
type proof struct {
	*flow
	prover *Prover
	scope  scope
	// conditions holds the expressions whose truth decides between two blocks.
	conditions map[ast.Node]bool
	// offered holds the cases of each select, which the control flow lists as if all were taken.
	offered map[ast.Node]bool
	// elusive holds the variables that may change where the control flow does not show it.
	elusive map[*types.Var]bool
}

func newProof(prover *Prover, f *flow, bound map[*types.Var]location) *proof {
	p := &proof{
		flow: f, prover: prover, scope: scope{f.Package, bound},
		conditions: map[ast.Node]bool{}, offered: map[ast.Node]bool{}, elusive: map[*types.Var]bool{},
	}
	ast.Inspect(f.body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			p.conditions[n.Cond] = true
		case *ast.ForStmt:
			p.conditions[n.Cond] = true
		case *ast.SwitchStmt:
			for _, clause := range n.Body.List {
				for _, condition := range clause.(*ast.CaseClause).List {
					p.conditions[condition] = n.Tag == nil
				}
			}
		case *ast.RangeStmt:
			p.markElusive(n.Key, n.Value)
		case *ast.CommClause:
			if p.offered[n.Comm] = true; n.Comm != nil {
				p.markAssignedIn(n.Comm)
			}
		case *ast.FuncLit:
			p.markAssignedIn(n)
			return false
		}
		return true
	})
	return p
}

func (p *proof) markAssignedIn(code ast.Node) {
	for n := range ast.Preorder(code) {
		switch n := n.(type) {
		case *ast.AssignStmt:
			p.markElusive(n.Lhs...)
		case *ast.RangeStmt:
			p.markElusive(n.Key, n.Value)
		}
	}
}

// markElusive leaves out the variables that the targets declare.
func (p *proof) markElusive(targets ...ast.Expr) {
	for _, target := range targets {
		id, _ := ast.Unparen(target).(*ast.Ident)
		if v, ok := p.Info.Uses[id].(*types.Var); ok {
			p.elusive[v] = true
		}
	}
}

// errorVar returns the function's own error variable that expr names, if every change to it can be seen.
func (p *proof) errorVar(expr ast.Expr) *types.Var {
	id, _ := ast.Unparen(expr).(*ast.Ident)
	v, ok := p.Info.ObjectOf(id).(*types.Var)
	if !ok || !IsError(v.Type()) || p.elusive[v] || p.addressed[v] || v.Pos() < p.signature.Pos() || v.Pos() >= p.body.End() {
		return nil
	}
	return v
}

// run carries facts from block to block until they settle, and gathers those at each return.
func (p *proof) run(entry facts) summary {
	before := map[*cfg.Block]facts{p.blocks[0]: entry}
	for queue := p.blocks[:1:1]; len(queue) > 0; queue = queue[1:] {
		for _, next := range queue[0].Succs {
			known := p.leave(before[queue[0]], queue[0], next)
			earlier, reached := before[next]
			if reached {
				known = earlier.meet(known)
			}
			if !reached || !known.equal(earlier) {
				before[next], queue = known, append(queue, next)
			}
		}
	}
	result := summary{impossible, impossible}
	for _, b := range p.blocks {
		if b.Return() != nil {
			known, ifNil := p.returned(before[b], b)
			result.always = result.always.intersect(known.assigned)
			result.onSuccess = result.onSuccess.intersect(known.assigned.union(ifNil))
		}
	}
	return result
}

// leave returns the facts on the way from b to next.
func (p *proof) leave(known facts, b, next *cfg.Block) facts {
	for i, n := range b.Nodes {
		if condition, ok := n.(ast.Expr); ok && p.conditions[n] && i == len(b.Nodes)-1 && len(b.Succs) == 2 {
			return p.assume(known, condition, next == b.Succs[0])
		}
		known = p.step(known, n)
	}
	return known
}

// returned gives the facts once b has returned, and what else is assigned if its error is nil.
func (p *proof) returned(known facts, b *cfg.Block) (facts, fieldSet) {
	known = p.leave(known, b, nil)
	err := p.returnedError(b.Return())
	if err == nil {
		return known, fieldSet{}
	}
	_, ifNil := p.eval(known, err)
	if call, ok := err.(*ast.CallExpr); ok && p.calleeName(call) == "context.Err" && len(p.preds[b]) == 1 && p.proves(p.preds[b][0], b, call) {
		ifNil = impossible // a context that has ended stays so
	}
	for _, result := range p.signature.Results.List {
		for _, name := range result.Names {
			if IsError(p.Info.TypeOf(name)) && p.errorVar(name) == nil {
				return known, fieldSet{} // a deferred function may clear it
			}
		}
	}
	return known, ifNil
}

// step returns the facts after one node of a block.
func (p *proof) step(known facts, n ast.Node) facts {
	if p.offered[n] {
		return known
	}
	switch n := n.(type) {
	case *ast.AssignStmt:
		return p.assign(known, n.Lhs, n.Rhs)
	case *ast.ValueSpec:
		var names []ast.Expr
		for _, name := range n.Names {
			names = append(names, name)
		}
		return p.assign(known, names, n.Values)
	case *ast.IncDecStmt:
		return known.adding(p.assigns(n.X, nil, false))
	case *ast.GoStmt:
		return known
	}
	return p.evalParts(known, n)
}

func (p *proof) assign(known facts, targets, values []ast.Expr) facts {
	ifNil := make([]fieldSet, len(targets))
	for i, value := range values {
		// The error of a call with several results is its last.
		at := len(targets) - len(values) + i
		if at >= 0 {
			known, ifNil[at] = p.eval(known, value)
		}
	}
	for i, target := range targets {
		if err := p.errorVar(target); err != nil {
			known = known.knowing(err, ifNil[i])
		} else if len(values) > 0 {
			known = known.adding(p.assigns(target, values[min(i, len(values)-1)], false))
		}
	}
	return known
}

// eval returns the facts after expr and, if it is an error, what else is assigned if it is nil.
func (p *proof) eval(known facts, expr ast.Expr) (after facts, ifNil fieldSet) {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.CallExpr:
		after, ifNil = p.call(known, expr)
	case *ast.FuncLit:
		after = known
	case *ast.BinaryExpr:
		if after, _ = p.eval(known, expr.X); expr.Op != token.LAND && expr.Op != token.LOR {
			after, _ = p.eval(after, expr.Y)
		}
	default:
		after, ifNil = p.evalParts(known, expr), known.ifNil[p.errorVar(expr)]
	}
	if p.isSentinel(expr) {
		ifNil = impossible
	}
	return after, ifNil
}

// evalParts evaluates the expressions directly within n.
func (p *proof) evalParts(known facts, n ast.Node) facts {
	ast.Inspect(n, func(part ast.Node) bool {
		expr, isExpr := part.(ast.Expr)
		if part == n || !isExpr {
			return true
		}
		known, _ = p.eval(known, expr)
		return false
	})
	return known
}

// assume returns the facts after a condition that had the given outcome.
func (p *proof) assume(known facts, condition ast.Expr, outcome bool) facts {
	switch c := ast.Unparen(condition).(type) {
	case *ast.UnaryExpr:
		if c.Op == token.NOT {
			return p.assume(known, c.X, !outcome)
		}
	case *ast.CallExpr:
		name := p.calleeName(c)
		if outcome && len(c.Args) == 2 && (name == "errors.As" || name == "errors.Is" && p.isSentinel(c.Args[1])) {
			return p.assumeNil(known, c.Args[0], false)
		}
	case *ast.BinaryExpr:
		switch equal := outcome == (c.Op == token.EQL); {
		case c.Op == token.LAND || c.Op == token.LOR:
			goesOn := c.Op == token.LAND
			both := p.assume(p.assume(known, c.X, goesOn), c.Y, outcome)
			if outcome == goesOn {
				return both
			}
			return both.meet(p.assume(known, c.X, outcome))
		case c.Op != token.EQL && c.Op != token.NEQ || !IsError(p.Info.TypeOf(c.X)):
		case p.Info.Types[c.Y].IsNil():
			return p.assumeNil(known, c.X, equal)
		case equal && p.isSentinel(c.Y):
			return p.assumeNil(known, c.X, false)
		}
	}
	known, _ = p.eval(known, condition)
	return known
}

func (p *proof) assumeNil(known facts, err ast.Expr, isNil bool) facts {
	known, ifNil := p.eval(known, err)
	if isNil {
		return known.adding(ifNil)
	}
	if v := p.errorVar(err); v != nil {
		return known.knowing(v, impossible)
	}
	return known
}

// isSentinel reports whether expr, as an error, is never nil: it is of a concrete type, or is like io.EOF.
func (p *Package) isSentinel(expr ast.Expr) bool {
	if p.isConcreteError(expr) {
		return true
	}
	if _, element := ast.Unparen(expr).(*ast.IndexExpr); element || !IsError(p.Info.TypeOf(expr)) {
		return false
	}
	v, ok := p.Info.Uses[load.BaseIdent(expr)].(*types.Var)
	if !ok || v.Kind() != types.PackageVar || !IsError(v.Type()) || !p.constant(v) {
		return false
	}
	if v.Pkg() != p.Types {
		return true
	}
	if call, ok := p.initial[v].(*ast.CallExpr); ok && (p.calleeName(call) == "errors.New" || p.calleeName(call) == "fmt.Errorf") {
		return true
	}
	return p.initial[v] != nil && p.isConcreteError(p.initial[v])
}

func (p *Package) isConcreteError(expr ast.Expr) bool {
	t := p.Info.TypeOf(expr)
	if t == nil || types.IsInterface(t) || is[*types.Tuple](t) {
		return false
	}
	method, _, _ := types.LookupFieldOrMethod(t, false, nil, "Error")
	_, isMethod := method.(*types.Func)
	return isMethod
}
