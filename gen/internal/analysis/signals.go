package analysis

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/naming"
)

// An await is a mention of runtime.Await or runtime.Awaiting.
type await struct {
	// input is the name of the awaited type, or "" if that is not known.
	input string
	// key is nil unless it is a constant.
	key constant.Value
}

// Signals returns, for each constant key that the nodes await, the names of all
// the input types that they may await under it. It returns nil if it is not sure.
func (p *Package) Signals(nodes []*types.Func) map[string][]string {
	var awaits, possible []await
	indirect := false
	for _, c := range p.reach(true, nodes...) {
		if c.sharesContext {
			return nil
		}
		awaits, indirect = append(awaits, c.awaits...), indirect || c.callsIndirectly
	}
	if indirect {
		possible = p.awaitsOutsideNodes()
	}
	possible = append(possible, awaits...)
	if slices.ContainsFunc(possible, func(a await) bool { return a.input == "" }) {
		return nil
	}
	signals := map[string][]string{}
	for _, a := range awaits {
		if a.key == nil || signals[constant.StringVal(a.key)] != nil {
			continue
		}
		key := constant.StringVal(a.key)
		for _, other := range possible {
			if other.key == nil || constant.StringVal(other.key) == key {
				signals[key] = append(signals[key], other.input)
			}
		}
		signals[key] = setOf(signals[key]...).names
	}
	return signals
}

// awaitsOutsideNodes returns those that a call through an interface or a variable might get to.
func (p *Package) awaitsOutsideNodes() (awaits []await) {
	nodes := map[ast.Decl]bool{}
	for _, decl := range p.Decls {
		if fn, ok := decl.Object.(*types.Func); ok && (decl.Directive.Word == directive.Node || decl.Directive.Word == directive.Step) {
			nodes[p.Funcs[fn]] = true
		}
	}
	for _, file := range p.Syntax {
		for _, decl := range file.Decls {
			if !nodes[decl] {
				awaits = append(awaits, p.awaitsIn(decl)...)
			}
		}
	}
	return awaits
}

func (p *Package) awaitsIn(code ast.Node) (awaits []await) {
	for _, w := range p.inputWaits(code) {
		switch {
		case waitKinds[w.function] != "Await":
		case w.input == nil:
			awaits = append(awaits, await{})
		default:
			awaits = append(awaits, await{types.TypeString(w.input, nil), w.key})
		}
	}
	return awaits
}

// mayHandOff reports whether an error from node may be a Yield that keeps its changes.
func (p *Package) mayHandOff(node *types.Func) bool {
	return slices.ContainsFunc(p.reach(true, node), func(c *callees) bool { return c.handsOff })
}

// noteForeign notes what a function of another package may do with the runtime, where it cannot be seen.
func (p *Package) noteForeign(c *callees, fn types.Object) {
	if fn.Pkg() == nil || fn.Pkg() == p.Types {
		return
	}
	if fn.Pkg().Path() != naming.Runtime && givesWait(fn.Type()) {
		c.sharesContext = true
	}
	if !is[*types.Signature](fn.Type()) {
		return
	}
	sig := fn.Type().Underlying().(*types.Signature)
	if qualified(fn) == naming.Runtime+".Call" {
		c.sharesContext = true
	}
	if !p.UsesRuntime(fn.Pkg()) {
		return
	}
	for param := range sig.Params().Variables() {
		c.sharesContext = c.sharesContext || holdsContext(param.Type())
	}
	for result := range sig.Results().Variables() {
		c.handsOff = c.handsOff || IsError(result.Type())
	}
}

// givesWait reports whether t is a runtime.Wait, or a list of them, or a function that returns either.
func givesWait(t types.Type) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return qualified(t.Obj()) == naming.Runtime+".Wait"
	case *types.Slice:
		return givesWait(t.Elem())
	case *types.Signature:
		return slices.ContainsFunc(slices.Collect(t.Results().Variables()), func(v *types.Var) bool { return givesWait(v.Type()) })
	}
	return false
}

// holdsContext reports whether t is a context, or a struct such as http.Request that has one.
func holdsContext(t types.Type) bool {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		return slices.ContainsFunc(slices.Collect(s.Fields()), func(f *types.Var) bool { return IsContext(f.Type()) })
	}
	return IsContext(t)
}

// passesContextIndirectly reports whether call gives a context to a function value or an interface's method.
func (p *Package) passesContextIndirectly(call *ast.CallExpr) bool {
	return typeutil.StaticCallee(p.Info, call) == nil && is[*types.Signature](p.Info.TypeOf(call.Fun)) &&
		slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return IsContext(p.Info.TypeOf(arg)) })
}
