package analysis

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
)

// keyIndexes gives the place of the key among the arguments of each function that makes a runtime.Wait.
var keyIndexes = map[string]int{"Asking": 1, "Awaiting": 1, "Sleeping": 0, "SleepingUntil": 0}

// An inputWait is a mention of Ask, Await, Asking or Awaiting.
type inputWait struct {
	function string
	// input is the type that is waited for, or nil if that is not known. It is written at pos.
	input *types.Named
	pos   token.Pos
	// key is nil unless it is a constant.
	key constant.Value
}

// runtimeFunc returns the name of the runtime's function that expr is, with or without type arguments, or "".
func (p *Package) runtimeFunc(expr ast.Expr) string {
	fn, ok := p.Info.Uses[load.BaseIdent(expr)].(*types.Func)
	if !ok || fn.Pkg() == nil || fn.Pkg().Path() != naming.Runtime || fn.Signature().Recv() != nil {
		return ""
	}
	return fn.Name()
}

// text returns the value of expr if that is a constant string, and otherwise nil.
func (p *Package) text(expr ast.Expr) constant.Value {
	if value := p.Info.Types[expr].Value; value != nil && value.Kind() == constant.String {
		return value
	}
	return nil
}

func (p *Package) inputWaits(code ast.Node) (waits []inputWait) {
	// A call or an instance is met before the name in it.
	known := map[*ast.Ident]inputWait{}
	note := func(name *ast.Ident, t types.Type, at ast.Expr) {
		w := known[name]
		w.input, _ = types.Unalias(t).(*types.Named)
		w.pos = at.Pos()
		known[name] = w
	}
	for n := range ast.Preorder(code) {
		switch n := n.(type) {
		case *ast.CallExpr:
			function, name := p.runtimeFunc(n.Fun), load.BaseIdent(n.Fun)
			if function == "" || len(n.Args) < 2 {
				continue
			}
			known[name] = inputWait{key: p.text(n.Args[1])}
			if pointer, ok := types.Unalias(p.Info.TypeOf(n.Args[0])).(*types.Pointer); ok && keyIndexes[function] > 0 {
				note(name, pointer.Elem(), n.Args[0])
			}
		case *ast.IndexExpr:
			if p.runtimeFunc(n.X) != "" {
				note(load.BaseIdent(n.X), p.Info.TypeOf(n.Index), n.Index)
			}
		case *ast.Ident:
			w := known[n]
			w.function = p.runtimeFunc(n)
			if kind := waitKinds[w.function]; kind == "Ask" || kind == "Await" {
				waits = append(waits, w)
			}
		}
	}
	return waits
}

// ReportUnmarkedInputs reports the package's types that are asked for or awaited, but that are no inputs.
func (p *Package) ReportUnmarkedInputs() {
	for _, file := range p.Syntax {
		for _, w := range p.inputWaits(file) {
			if w.input == nil || w.input.Obj().Pkg() != p.Types || p.marked(w.input.Obj(), directive.Input) || types.NewMethodSet(w.input).Lookup(nil, "TakelnInput") != nil {
				continue
			}
			input, verb := w.input.Obj(), " returns "
			if keyIndexes[w.function] > 0 {
				verb = " fills in "
			}
			fix := "put //takeln:input above " + input.Name() + " (declared at " + diag.At(p.Position(input)) + ")"
			if input.Parent() != p.Types.Scope() {
				fix += ", and move it out of its function"
			}
			p.Diags.Add(p.PositionOf(w.pos), "runtime."+w.function+verb+input.Name()+", which is not an input", fix)
		}
	}
}

// waitCall returns the call of the runtime that is sure to have made a wait, or nil.
func (p *Package) waitCall(wait ast.Expr) *ast.CallExpr {
	call, ok := p.origin(wait).(*ast.CallExpr)
	if !ok {
		return nil
	}
	if i, makes := keyIndexes[p.runtimeFunc(call.Fun)]; !makes || i >= len(call.Args) {
		return nil
	}
	return call
}

// checkFirst reports a call of runtime.First that is sure to fail.
func (p *Package) checkFirst(call *ast.CallExpr) {
	if len(call.Args) == 1 && !is[*types.Tuple](p.Info.TypeOf(call.Args[0])) {
		p.Diags.Add(p.PositionOf(call.Pos()), "runtime.First has nothing to wait for", "give it waits from runtime.Asking, Awaiting, Sleeping or SleepingUntil")
	}
	seen := map[string]ast.Expr{}
	for _, arg := range call.Args {
		wait := p.waitCall(arg)
		if wait == nil {
			continue
		}
		key := p.text(wait.Args[keyIndexes[p.runtimeFunc(wait.Fun)]])
		if key == nil {
			continue
		}
		name := constant.StringVal(key)
		if earlier := seen[name]; earlier != nil {
			p.Diags.Add(p.PositionOf(arg.Pos()), fmt.Sprintf("runtime.First has two waits with the key %q (the other is at %s), so its result could not tell them apart", name, diag.At(p.PositionOf(earlier.Pos()))),
				"give each wait its own key")
		}
		seen[name] = arg
	}
}
