// Package analysis tells what the bodies of nodes and routes do: what they
// write, pick and call, themselves or through functions of their package.
package analysis

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
)

// A Package is a loaded package with its code indexed.
type Package struct {
	*load.Package

	// children and steps map each method of a runner to the child node or step that it calls.
	children, steps map[*types.Func]*types.Func
	// stores lists what is stored in each variable, or in any part of it.
	stores map[*types.Var][]ast.Expr
	// lent holds the variables whose address is taken, or that of anything they lead to.
	lent map[*types.Var]bool
	// addressed holds the variables whose own address is taken.
	addressed map[*types.Var]bool
	// initial holds the value that a variable is declared with, if it has one to itself.
	initial map[*types.Var]ast.Expr
	// rebound holds the variables that are assigned to after their declaration.
	rebound map[*types.Var]bool
	// filled holds the fields that are assigned to, or whose address is taken, in any value.
	filled  map[types.Object]bool
	effects map[*types.Func][]effect
	calls   map[*types.Func]*callees
	flows   map[*ast.BlockStmt]*flow
}

// New indexes a package that has been type-checked.
func New(src *load.Package) *Package {
	p := &Package{
		Package: src, children: map[*types.Func]*types.Func{}, steps: map[*types.Func]*types.Func{},
		stores: map[*types.Var][]ast.Expr{}, lent: map[*types.Var]bool{}, rebound: map[*types.Var]bool{},
		addressed: map[*types.Var]bool{}, initial: map[*types.Var]ast.Expr{}, filled: map[types.Object]bool{},
		effects: map[*types.Func][]effect{}, calls: map[*types.Func]*callees{}, flows: map[*ast.BlockStmt]*flow{},
	}
	for _, file := range p.Syntax {
		ast.Inspect(file, p.indexNode)
	}
	for _, decl := range p.Decls {
		called, _ := decl.Object.(*types.Func)
		if called == nil {
			continue
		}
		method := p.runnerMethod(called)
		switch {
		case method == nil:
		case decl.Directive.Word == directive.Step:
			p.steps[method] = called
		case decl.Directive.Flag("child"):
			p.children[method] = called
		}
	}
	return p
}

func (p *Package) runnerMethod(called *types.Func) *types.Func {
	graph := Receiver(called)
	if graph == nil {
		return nil
	}
	runner := p.Types.Scope().Lookup(naming.Runner(graph.Name()))
	if runner == nil {
		return nil
	}
	found, _, _ := types.LookupFieldOrMethod(runner.Type(), false, p.Types, called.Name())
	method, _ := found.(*types.Func)
	return method
}

// Receiver returns the type that declares a method, or nil if it does not compile.
func Receiver(method *types.Func) *types.TypeName {
	recv := method.Signature().Recv()
	if recv == nil {
		return nil
	}
	return typeName(recv.Type())
}

// typeName returns the T of a T or *T.
func typeName(t types.Type) *types.TypeName {
	t = types.Unalias(t)
	if pointer, ok := t.(*types.Pointer); ok {
		t = types.Unalias(pointer.Elem())
	}
	if named, ok := t.(*types.Named); ok {
		return named.Obj()
	}
	return nil
}

// marked reports whether obj has a directive with the given word.
func (p *Package) marked(obj types.Object, word string) bool {
	return slices.ContainsFunc(p.Decls, func(d load.Decl) bool { return d.Object == obj && d.Directive.Word == word })
}

// isStep reports whether fn is a step's own method, and not the runner's.
func (p *Package) isStep(fn *types.Func) bool { return p.steps[p.runnerMethod(fn)] == fn }

func (p *Package) indexNode(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			p.indexStore(target, n.Rhs[min(i, len(n.Rhs)-1)])
			if len(n.Lhs) == len(n.Rhs) {
				p.indexInitial(target, n.Rhs[i])
			}
		}
	case *ast.ValueSpec:
		for i, name := range n.Names {
			if len(n.Values) > 0 {
				p.indexStore(name, n.Values[min(i, len(n.Values)-1)])
			}
			if len(n.Names) == len(n.Values) {
				p.indexInitial(name, n.Values[i])
			}
		}
	case *ast.RangeStmt:
		p.indexStore(n.Key, n.X)
		p.indexStore(n.Value, n.X)
	case *ast.UnaryExpr:
		if n.Op != token.AND {
			break
		}
		p.indexField(n.X)
		if v, direct := p.rootVar(n.X); v != nil {
			p.lent[v], p.addressed[v] = true, p.addressed[v] || direct
		}
	}
	return true
}

func (p *Package) indexInitial(target, value ast.Expr) {
	id, _ := target.(*ast.Ident)
	if v, ok := p.Info.Defs[id].(*types.Var); ok {
		p.initial[v] = value
	}
}

func (p *Package) indexField(target ast.Expr) {
	if selector, ok := ast.Unparen(target).(*ast.SelectorExpr); ok {
		p.filled[p.Info.Uses[selector.Sel]] = true
	}
}

func (p *Package) indexStore(target, value ast.Expr) {
	p.indexField(target)
	v, direct := p.rootVar(target)
	if v == nil {
		return
	}
	p.stores[v] = append(p.stores[v], value)
	if index, ok := target.(*ast.IndexExpr); ok {
		p.stores[v] = append(p.stores[v], index.Index)
	}
	if id, ok := target.(*ast.Ident); direct && (!ok || p.Info.Defs[id] == nil) {
		p.rebound[v] = true
	}
}

// rootVar returns the v of v.f[i], and whether expr is v's own memory rather than what v points to.
func (p *Package) rootVar(expr ast.Expr) (v *types.Var, direct bool) {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		v, _ = p.Info.ObjectOf(expr).(*types.Var)
		return v, true
	case *ast.SelectorExpr:
		v, direct = p.rootVar(expr.X)
		selection := p.Info.Selections[expr]
		return v, direct && selection != nil && !selection.Indirect()
	case *ast.IndexExpr:
		v, direct = p.rootVar(expr.X)
		return v, direct && is[*types.Array](p.Info.TypeOf(expr.X))
	case *ast.StarExpr:
		v, _ = p.rootVar(expr.X)
	}
	return v, false
}

// is reports whether t's underlying type is a T.
func is[T types.Type](t types.Type) bool {
	if t == nil {
		return false
	}
	_, ok := t.Underlying().(T)
	return ok
}

// IsContext reports whether t is context.Context.
func IsContext(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && qualified(named.Obj()) == "context.Context"
}

// IsError reports whether t is error.
func IsError(t types.Type) bool { return types.Unalias(t) == types.Universe.Lookup("error").Type() }

// qualified returns obj's name after its package's path. That of a method leaves out the receiver.
func qualified(obj types.Object) string {
	switch {
	case obj == nil:
		return ""
	case obj.Pkg() == nil:
		return obj.Name()
	}
	return obj.Pkg().Path() + "." + obj.Name()
}

func (p *Package) calleeName(call *ast.CallExpr) string { return qualified(p.callee(call)) }

// callee returns the function or builtin that a call names.
func (p *Package) callee(call *ast.CallExpr) types.Object {
	obj := typeutil.Callee(p.Info, call)
	if fn, ok := obj.(*types.Func); ok {
		return fn.Origin()
	}
	return obj
}

// target is callee, except that it gives the step for a call through a runner.
func (p *Package) target(call *ast.CallExpr) types.Object {
	callee := p.callee(call)
	if method, _ := callee.(*types.Func); p.steps[method] != nil {
		return p.steps[method]
	}
	return callee
}

// arguments pairs what a call passes with the parameters of its target, the receiver included.
func (p *Package) arguments(call *ast.CallExpr, sig *types.Signature, visit func(param *types.Var, arg ast.Expr)) {
	args := call.Args
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && sig.Recv() != nil {
		if selection := p.Info.Selections[selector]; selection != nil && selection.Kind() == types.MethodVal {
			visit(sig.Recv(), selector.X)
		} else if len(args) > 0 {
			visit(sig.Recv(), args[0])
			args = args[1:]
		}
	}
	if method, _ := p.callee(call).(*types.Func); p.steps[method] != nil && len(args) > 1 {
		args = slices.Concat(args[:1], args[2:]) // the key is for the runner
	}
	for i, arg := range args {
		if n := sig.Params().Len(); n > 0 {
			visit(sig.Params().At(min(i, n-1)), arg)
		}
	}
}
