package analysis

import (
	"cmp"
	"go/ast"
	"go/types"
	"slices"

	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
)

// Calls is what a node visibly calls, itself or through functions of the package.
type Calls struct {
	// Children names the child nodes and steps that it calls through a runner.
	Children []string
	// Subgraphs names the graphs that it gives to runtime.Call.
	Subgraphs []string
	// Waits holds those of Ask, Await, Sleep, First and Yield that it calls, in any form.
	Waits []string
	// Unsaved are its mentions of a step's own method, which bypass the runner.
	Unsaved []Mention
}

// waitKinds maps the runtime's functions to what [Calls] has for them in Waits.
var waitKinds = map[string]string{
	"Ask": "Ask", "Asking": "Ask", "Await": "Await", "Awaiting": "Await", "First": "First", "Yield": "Yield",
	"Sleep": "Sleep", "SleepUntil": "Sleep", "Sleeping": "Sleep", "SleepingUntil": "Sleep",
}

// callees is what one function calls directly.
type callees struct {
	subgraphs, waits []string
	funcs, children  []*types.Func
	awaits           []await
	unsaved          []Mention
	// callsIndirectly is set if it gives a context to a function value or an interface, or gives First a wait from elsewhere.
	callsIndirectly bool
	// sharesContext is set if it gives a context to a subgraph, or to a package that may await with it, or gets a wait from one.
	sharesContext bool
	// handsOff is set if it may get the error of a Yield that keeps the node's changes.
	handsOff bool
}

// reach returns the callees of the roots, and of each function of the package that they lead to.
func (p *Package) reach(intoChildren bool, roots ...*types.Func) (all []*callees) {
	seen := map[*types.Func]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		direct := p.calleesOf(queue[0])
		seen[queue[0]], all, queue = true, append(all, direct), append(queue, direct.funcs...)
		if intoChildren {
			queue = append(queue, direct.children...)
		}
	}
	return all
}

// Calls returns what fn calls.
func (p *Package) Calls(fn *types.Func) Calls {
	var all Calls
	for _, direct := range p.reach(false, fn) {
		for _, child := range direct.children {
			all.Children = append(all.Children, child.Name())
		}
		all.Subgraphs = append(all.Subgraphs, direct.subgraphs...)
		all.Waits = append(all.Waits, direct.waits...)
		all.Unsaved = append(all.Unsaved, direct.unsaved...)
	}
	for _, names := range []*[]string{&all.Children, &all.Subgraphs, &all.Waits} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
	return all
}

func (p *Package) calleesOf(fn *types.Func) *callees {
	if known := p.calls[fn]; known != nil {
		return known
	}
	c := &callees{}
	p.calls[fn] = c
	if p.Funcs[fn] == nil {
		return c
	}
	c.awaits = p.awaitsIn(p.Funcs[fn].Body)
	ast.Inspect(p.Funcs[fn].Body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Ident:
			if used := p.Info.Uses[n]; used != nil {
				p.noteForeign(c, used)
			}
			if used, ok := p.Info.Uses[n].(*types.Func); ok {
				if child := cmp.Or(p.children[used], p.steps[used]); child != nil {
					c.children = append(c.children, child)
				} else if used.Pkg() == p.Types {
					c.funcs = append(c.funcs, used.Origin())
				}
				if used != fn && p.isStep(used) {
					c.unsaved = append(c.unsaved, Mention{Node: used.Name(), Pos: p.PositionOf(n.Pos())})
				}
			}
		case *ast.CallExpr:
			c.callsIndirectly = c.callsIndirectly || p.passesContextIndirectly(n)
			callee, ok := p.callee(n).(*types.Func)
			if !ok || callee.Pkg() == nil || callee.Pkg().Path() != naming.Runtime {
				break
			}
			c.handsOff = c.handsOff || callee.Name() == "Yield" && len(n.Args) == 1 && !p.reenters(n.Args[0])
			if callee.Name() == "Call" && len(n.Args) == 4 {
				c.subgraphs = append(c.subgraphs, p.graphName(n.Args[2]))
			} else if kind := waitKinds[callee.Name()]; kind != "" && callee.Signature().Recv() == nil {
				c.waits = append(c.waits, kind)
			}
			if callee.Name() == "First" && len(n.Args) > 1 {
				c.callsIndirectly = c.callsIndirectly || slices.ContainsFunc(n.Args[1:], func(wait ast.Expr) bool { return p.waitCall(wait) == nil })
			}
		}
		return true
	})
	return c
}

// graphName names the graph that expr holds: by its type if a constructor shows it, or else as written.
func (p *Package) graphName(expr ast.Expr) string {
	origin := expr
	if id, ok := expr.(*ast.Ident); ok {
		if v, ok := p.Info.Uses[id].(*types.Var); ok && len(p.stores[v]) == 1 {
			origin = p.stores[v][0]
		}
	}
	if call, ok := origin.(*ast.CallExpr); ok {
		if graph := constructed(load.BaseName(call.Fun)); graph != "" {
			return graph
		}
	}
	return types.ExprString(expr)
}
