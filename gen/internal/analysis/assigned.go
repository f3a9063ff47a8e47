package analysis

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"slices"

	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
)

// An Assignment is a statement that is sure to store into the state if it runs.
type Assignment struct {
	// Path is as in [Write].
	Path []string
	// Indirect is set if the target lies beyond a pointer or an element of the field at Path.
	Indirect bool
	// Key is set if the target is a constant key of the field at Path.
	Key constant.Value
	// Deletes is set for a call of delete.
	Deletes bool
	// CopiedFrom lists the paths in the state that the value may be a copy of.
	CopiedFrom [][]string
}

// A Prover finds the fields that nodes cannot succeed without assigning. Where
// [Package.Writes] guesses at what may happen, it tells only what must.
type Prover struct {
	pkg       *Package
	fieldsOf  func(Assignment) []string
	summaries map[invocation]summary
	running   map[*ast.BlockStmt]bool
}

// An invocation is a function with what is known of its arguments.
type invocation struct {
	body      *ast.BlockStmt
	arguments string
}

// A summary is what a function has assigned when it returns.
type summary struct {
	always fieldSet
	// onSuccess includes always, and holds if the function returns a nil error.
	onSuccess fieldSet
}

// NewProver returns a Prover for which an assignment counts for the fields that fieldsOf gives.
func (p *Package) NewProver(fieldsOf func(Assignment) []string) *Prover {
	return &Prover{pkg: p, fieldsOf: fieldsOf, summaries: map[invocation]summary{}, running: map[*ast.BlockStmt]bool{}}
}

// Assigned returns, sorted, the fields that a node assigns on every path on which its changes are kept.
func (pr *Prover) Assigned(node *types.Func) []string {
	decl, params := pr.pkg.Funcs[node], node.Signature().Params()
	if decl == nil || params.Len() < 2 {
		return nil
	}
	result := pr.declared(decl, map[*types.Var]location{params.At(1): {}}, facts{})
	if pr.pkg.mayHandOff(node) {
		return result.always.names
	}
	return result.onSuccess.names
}

// declared summarises a top-level function, once for each way in which it is called.
func (pr *Prover) declared(decl *ast.FuncDecl, bound map[*types.Var]location, entry facts) summary {
	var arguments []string
	for param, at := range bound {
		arguments = append(arguments, fmt.Sprint(param.Pos(), at))
	}
	for param := range entry.ifNil {
		arguments = append(arguments, fmt.Sprint(param.Pos()))
	}
	slices.Sort(arguments)
	key := invocation{decl.Body, fmt.Sprint(arguments)}
	result, known := pr.summaries[key]
	if !known {
		result = pr.summarise(decl.Type, decl.Body, bound, entry)
		pr.summaries[key] = result
	}
	return result
}

func (pr *Prover) summarise(signature *ast.FuncType, body *ast.BlockStmt, bound map[*types.Var]location, entry facts) summary {
	// After a recover, the function returns from wherever it was.
	if pr.running[body] || pr.pkg.mayRecover(body) {
		return summary{}
	}
	pr.running[body] = true
	defer delete(pr.running, body)
	return newProof(pr, pr.pkg.flowOf(signature, body), bound).run(entry)
}

// call returns the facts after a call, and what else is assigned if the error that it returns is nil.
func (p *proof) call(known facts, call *ast.CallExpr) (facts, fieldSet) {
	known, _ = p.eval(known, call.Fun)
	ifNil := map[ast.Expr]fieldSet{}
	for _, arg := range call.Args {
		known, ifNil[arg] = p.eval(known, arg)
	}
	switch p.calleeName(call) {
	case "errors.New", "fmt.Errorf", naming.Runtime + ".Yield":
		return known, impossible
	case "errors.Join", naming.Runtime + ".Fatal", naming.Runtime + ".Retryable", naming.Runtime + ".RetryAfter":
		// These return nil only if the errors that they are given are nil.
		var all fieldSet
		for _, arg := range call.Args {
			if IsError(p.Info.TypeOf(arg)) || p.isConcreteError(arg) {
				all = all.union(ifNil[arg])
			}
		}
		return known, all
	case "delete":
		if len(call.Args) == 2 {
			known = known.adding(p.assigns(&ast.IndexExpr{X: call.Args[0], Index: call.Args[1]}, nil, true))
		}
	}
	result := p.summaryOf(call, ifNil)
	return known.adding(result.always), result.onSuccess
}

// summaryOf returns what a call assigns, given what each argument's being nil would show.
func (p *proof) summaryOf(call *ast.CallExpr, ifNil map[ast.Expr]fieldSet) summary {
	bound, entry := map[*types.Var]location{}, facts{}
	bind := func(param *types.Var, arg ast.Expr) {
		if !is[*types.Pointer](param.Type()) {
			if IsError(param.Type()) && ifNil[arg].all {
				entry = entry.knowing(param, impossible)
			}
			return
		}
		at, ok := p.scope.pointee(arg)
		if method, isMethod := ast.Unparen(call.Fun).(*ast.SelectorExpr); isMethod && method.X == arg {
			at, ok = p.scope.receiver(method)
		}
		if ok {
			bound[param] = at
		}
	}
	if literal := p.literal(call.Fun); literal != nil {
		maps.Copy(bound, p.scope.bound)
		if sig, ok := p.Info.TypeOf(literal).(*types.Signature); ok {
			p.arguments(call, sig, bind)
		}
		return p.prover.summarise(literal.Type, literal.Body, bound, entry)
	}
	fn, _ := p.callee(call).(*types.Func)
	if child := p.children[fn]; p.Funcs[child] != nil && len(call.Args) == 3 && child.Signature().Params().Len() > 1 {
		bind(child.Signature().Params().At(1), call.Args[2])
		// A child that fails is rolled back.
		return summary{onSuccess: p.prover.declared(p.Funcs[child], bound, entry).onSuccess}
	}
	if p.Funcs[fn] == nil {
		return summary{}
	}
	p.arguments(call, fn.Signature(), bind)
	return p.prover.declared(p.Funcs[fn], bound, entry)
}

// assigns returns the fields that storing value into target counts for. The value may be nil.
func (p *proof) assigns(target, value ast.Expr, deletes bool) fieldSet {
	at, ok := p.scope.locationOf(target)
	if !ok {
		return fieldSet{}
	}
	a := Assignment{Path: at.path, Indirect: at.indirect, Deletes: deletes}
	if element, ok := ast.Unparen(target).(*ast.IndexExpr); ok {
		if container, ok := p.scope.locationOf(element.X); ok && !container.indirect {
			a.Key = p.Info.Types[element.Index].Value
		}
	}
	if value != nil {
		a.CopiedFrom = p.scope.copiedFrom(value)
	}
	return setOf(p.prover.fieldsOf(a)...)
}

// literal returns the function literal that expr is sure to be, or nil.
func (p *Package) literal(expr ast.Expr) *ast.FuncLit {
	if id, ok := ast.Unparen(expr).(*ast.Ident); ok {
		v, _ := p.Info.Uses[id].(*types.Var)
		expr = p.localValue(v)
	}
	literal, _ := ast.Unparen(expr).(*ast.FuncLit)
	return literal
}

// mayRecover reports whether body defers a function that may stop a panic.
func (p *Package) mayRecover(body *ast.BlockStmt) bool {
	recovers := func(code ast.Node) bool {
		return contains(code, func(n ast.Node) (found, descend bool) {
			call, ok := n.(*ast.CallExpr)
			return ok && p.calleeName(call) == "recover", true
		})
	}
	return contains(body, func(n ast.Node) (found, descend bool) {
		deferred, ok := n.(*ast.DeferStmt)
		if !ok {
			_, nested := n.(*ast.FuncLit)
			return false, !nested
		}
		if literal := p.literal(deferred.Call.Fun); literal != nil {
			return recovers(literal), false
		}
		fn, ok := p.Info.Uses[load.BaseIdent(deferred.Call.Fun)].(*types.Func)
		if call, made := ast.Unparen(deferred.Call.Fun).(*ast.CallExpr); made {
			fn, ok = p.callee(call).(*types.Func)
		}
		if ok && p.Funcs[fn.Origin()] != nil {
			return recovers(p.Funcs[fn.Origin()]), false
		}
		// Another package's methods, such as Close and Unlock, are taken to clean up.
		return ok && fn.Signature().Recv() == nil && !p.Standard(fn.Pkg()), false
	})
}
