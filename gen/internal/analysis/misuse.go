package analysis

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strings"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
)

// ReportMisuse reports the calls of steps, runtime.First and runtime.WithNode,
// and the literals of runtime.Gate, that the source shows to be wrong.
func (p *Package) ReportMisuse() {
	for _, file := range p.Syntax {
		for n := range ast.Preorder(file) {
			switch n := n.(type) {
			case *ast.CallExpr:
				p.checkCall(n)
			case *ast.CompositeLit:
				p.checkGate(n)
			}
		}
	}
}

func (p *Package) checkCall(call *ast.CallExpr) {
	if p.runtimeFunc(call.Fun) == "First" {
		p.checkFirst(call)
	}
	if method, ok := p.callee(call).(*types.Func); ok && p.steps[method] != nil && len(call.Args) > 0 && p.fromBackground(call.Args[0]) {
		p.Diags.Warn(p.PositionOf(call.Args[0].Pos()), "the step "+method.Name()+" is given a context that is not its caller's, so nothing is saved, and it runs again whenever its caller does",
			"derive the context from the node's; context.WithoutCancel keeps the step from being cancelled with it")
	}
	for _, arg := range call.Args {
		option, ok := p.origin(arg).(*ast.CallExpr)
		if ok && p.runtimeFunc(option.Fun) == "WithNode" && len(option.Args) > 0 {
			p.checkWithNode(option.Args[0], p.nodeTypeOf(call))
		}
	}
}

// fromBackground reports whether a context is seen to be made from context.Background or context.TODO.
func (p *Package) fromBackground(expr ast.Expr) bool {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		v, _ := p.Info.Uses[expr].(*types.Var)
		stores := p.stores[v]
		return len(stores) == 1 && stores[0].End() <= expr.Pos() && p.fromBackground(stores[0])
	case *ast.CallExpr:
		fn, ok := p.callee(expr).(*types.Func)
		if ok && (fn.FullName() == "context.Background" || fn.FullName() == "context.TODO") {
			return true
		}
		return ok && strings.HasPrefix(fn.Name(), "With") && len(expr.Args) > 0 && p.fromBackground(expr.Args[0])
	}
	return false
}

// origin returns the value that expr is sure to have been declared with, if it is a variable, or else expr.
func (p *Package) origin(expr ast.Expr) ast.Expr {
	id, _ := ast.Unparen(expr).(*ast.Ident)
	if v, ok := p.Info.Uses[id].(*types.Var); ok && p.constant(v) && p.initial[v] != nil {
		expr = p.initial[v]
	}
	return ast.Unparen(expr)
}

// constructed returns the name of the graph that a constructor with the given name would return, or "".
func constructed(name string) string {
	graph := strings.TrimSuffix(name[min(len(name), len("New")):], "Graph")
	if graph == "" || !strings.EqualFold(name, naming.Constructor(graph)) {
		return ""
	}
	return graph
}

// nodeTypeOf returns the node type of the graph that call constructs, or is a method of, or nil if that is not plain.
func (p *Package) nodeTypeOf(call *ast.CallExpr) *types.TypeName {
	home := p.Types
	if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok {
		if receiver, ok := p.origin(selector.X).(*ast.CallExpr); ok && constructed(load.BaseName(receiver.Fun)) != "" {
			return p.nodeTypeOf(receiver)
		}
		qualifier, _ := selector.X.(*ast.Ident)
		imported, ok := p.Info.Uses[qualifier].(*types.PkgName)
		if !ok {
			return nil
		}
		home = imported.Imported()
	}
	constructor := load.BaseName(call.Fun)
	if constructed(constructor) == "" {
		return nil
	}
	for _, name := range home.Scope().Names() {
		graph, ok := strings.CutSuffix(name, naming.NodeType(""))
		if ok && graph != "" && naming.Constructor(graph) == constructor && isNodeType(home.Scope().Lookup(name).Type()) {
			nodeType, _ := home.Scope().Lookup(name).(*types.TypeName)
			return nodeType
		}
	}
	return nil
}

func isNodeType(t types.Type) bool {
	return t != nil && types.NewMethodSet(t).Lookup(nil, naming.GraphMethod) != nil && is[*types.Basic](t)
}

// checkWithNode reports a node that is not one of those that nodeType names. That may be nil.
func (p *Package) checkWithNode(node ast.Expr, nodeType *types.TypeName) {
	if nodeType == nil {
		return
	}
	graph, pos := strings.TrimSuffix(nodeType.Name(), naming.NodeType("")), p.PositionOf(node.Pos())
	if t := p.Info.TypeOf(node); isNodeType(t) && !types.Identical(t, nodeType.Type()) {
		p.Diags.Add(pos, fmt.Sprintf("runtime.WithNode is an option of %s here, but %s is a node of another graph", graph, types.ExprString(node)),
			"use a constant of the type "+nodeType.Name()+", or give the option to the other graph")
		return
	}
	if p.text(node) == nil {
		return
	}
	name := constant.StringVal(p.text(node))
	var names []string
	scope := nodeType.Pkg().Scope()
	for _, declared := range scope.Names() {
		c, ok := scope.Lookup(declared).(*types.Const)
		if !ok || c.Type() != nodeType.Type() || c.Val().Kind() != constant.String {
			continue
		}
		if value := constant.StringVal(c.Val()); value != "" && value != naming.End && declared == naming.Constant(graph, value) {
			names = append(names, value)
		}
	}
	if slices.Contains(names, name) {
		return
	}
	fix := "use the constant of " + diag.Either(names)
	if meant := diag.Closest(name, names); meant != "" {
		fix = "did you mean " + naming.Constant(graph, meant) + "?"
	}
	p.Diags.Add(pos, fmt.Sprintf("runtime.WithNode names %q, but %s has no such node", name, graph), fix)
}
