package analysis

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/cfg"
)

// A Write is a statement that changes the state.
type Write struct {
	// Path holds Go field names from the state down, embedded ones spelt out.
	// It passes over pointers and elements without a trace.
	Path []string
	Pos  token.Position
	// In names the function that holds the statement.
	In string
	// Step names the step that is given the memory, if the write happens in one.
	Step string
	// Rule is the merge rule that the statement's form suggests, if any.
	Rule       string
	Likelihood Likelihood
}

// A Likelihood says whether a write is part of its function's result.
type Likelihood int

// The likelihoods, from the highest.
const (
	// Plain is a write that no condition on the state, an argument or a setting can avoid.
	Plain Likelihood = iota
	// Guarded is a write whose condition may exclude that of another.
	Guarded
	// RolledBack is a write after which the function can only fail.
	RolledBack
)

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

// mutators lists the functions from elsewhere that change what their first argument refers to.
var mutators = []string{
	"clear", "copy", "delete", "maps.Copy", "maps.DeleteFunc", "maps.Insert",
	"slices.Reverse", "slices.Sort", "slices.SortFunc", "slices.SortStableFunc",
	"sort.Float64s", "sort.Ints", "sort.Slice", "sort.SliceStable", "sort.Strings",
}

func (p *Package) effectsOf(fn *types.Func) []effect {
	effects, known := p.effects[fn]
	decl := p.Funcs[fn]
	if known || decl == nil {
		return effects
	}
	p.effects[fn] = nil // A recursive call adds nothing.
	w := writeFinder{Package: p, in: fn.Name(), places: map[*types.Var]place{}, closures: map[*types.Var][]effect{}}
	for _, param := range append(slices.Collect(fn.Signature().Params().Variables()), fn.Signature().Recv()) {
		w.alias(param, place{param: param})
	}
	p.effects[fn] = w.find(decl.Type, decl.Body)
	return p.effects[fn]
}

type writeFinder struct {
	*Package
	in     string
	places map[*types.Var]place
	// closures holds the effects of local functions, which count where they are used.
	closures map[*types.Var][]effect
	flow     *flow
	sites    []site
}

// A site is an effect in the block of the function at hand that causes it.
type site struct {
	effect
	block *cfg.Block
}

// find returns one effect for each place that a function, or a literal in it, writes.
func (w writeFinder) find(signature *ast.FuncType, body *ast.BlockStmt) []effect {
	w.flow, w.sites = w.flowOf(signature, body), nil
	ast.Inspect(body, w.visit)

	type key struct {
		param      *types.Var
		path, step string
	}
	var effects []effect
	index, plain := map[key]int{}, map[int][]*cfg.Block{}
	for _, s := range w.sites {
		k := key{s.param, strings.Join(s.Path, "."), s.Step}
		i, seen := index[k]
		if !seen {
			i, index[k], effects = len(effects), len(effects), append(effects, s.effect)
		} else if s.Likelihood < effects[i].Likelihood {
			effects[i] = s.effect
		}
		if s.Likelihood == Plain {
			plain[i] = append(plain[i], s.block)
		}
	}
	for i, blocks := range plain {
		if !w.flow.unavoidable(blocks) {
			effects[i].Likelihood = Guarded
		}
	}
	return effects
}

func (w *writeFinder) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			w.write(w.locate(target), target.Pos(), w.ruleOf(target, n.Tok, n.Rhs[min(i, len(n.Rhs)-1)]))
			if len(n.Lhs) == len(n.Rhs) {
				w.define(target, w.locate(n.Rhs[i]))
			}
		}
		if literal, ok := n.Rhs[0].(*ast.FuncLit); ok && n.Tok == token.DEFINE && len(n.Lhs) == 1 {
			if v, _ := w.rootVar(n.Lhs[0]); v != nil {
				w.closures[v] = w.find(literal.Type, literal.Body)
				return false
			}
		}
	case *ast.ValueSpec:
		for i, name := range n.Names {
			if len(n.Names) == len(n.Values) {
				w.define(name, w.locate(n.Values[i]))
			}
		}
	case *ast.RangeStmt:
		for _, target := range []ast.Expr{n.Key, n.Value} {
			if target != nil {
				w.write(w.locate(target), target.Pos(), "")
			}
		}
		w.define(n.Value, w.locate(n.X))
	case *ast.IncDecStmt:
		w.write(w.locate(n.X), n.Pos(), "sum")
	case *ast.CallExpr:
		w.call(n)
	case *ast.BinaryExpr:
		if (n.Op == token.LAND || n.Op == token.LOR) && w.flow.mayExclude(n.X) {
			ast.Inspect(n.X, w.visit)
			first := len(w.sites)
			ast.Inspect(n.Y, w.visit)
			for i := first; i < len(w.sites); i++ {
				w.sites[i].Likelihood = max(w.sites[i].Likelihood, Guarded)
			}
			return false
		}
	case *ast.FuncLit:
		w.enclose(w.find(n.Type, n.Body), n.Pos())
		return false
	case *ast.Ident:
		v, _ := w.Info.Uses[n].(*types.Var)
		w.enclose(w.closures[v], n.Pos())
	}
	return true
}

// enclose adds the effects of a function literal, whose own failure need not be the node's.
func (w *writeFinder) enclose(effects []effect, pos token.Pos) {
	for _, e := range effects {
		e.Likelihood = min(e.Likelihood, Guarded)
		w.add(e, pos)
	}
}

// ruleOf returns the merge rule that does what an assignment does, if there is one.
func (w *writeFinder) ruleOf(target ast.Expr, op token.Token, value ast.Expr) string {
	if op == token.ADD_ASSIGN || op == token.SUB_ASSIGN {
		return "sum"
	}
	switch value := value.(type) {
	case *ast.BinaryExpr:
		if (value.Op == token.ADD || value.Op == token.SUB) && sameText(value.X, target) {
			return "sum"
		}
	case *ast.CallExpr:
		if name := w.calleeName(value); slices.Contains([]string{"append", "min", "max"}, name) && len(value.Args) > 0 && sameText(value.Args[0], target) {
			return name
		}
	}
	return ""
}

func (w *writeFinder) call(call *ast.CallExpr) {
	if target := w.mutated(call); target != nil {
		at := w.locate(target)
		at.shared = true
		w.write(at, call.Pos(), "")
	}
	fn, ok := w.target(call).(*types.Func)
	if !ok {
		return
	}
	if child := w.children[fn]; child != nil {
		if len(call.Args) == 3 && child.Signature().Params().Len() > 1 {
			w.inherit(call, child, child.Signature().Params().At(1), w.locate(call.Args[2]))
		}
		return
	}
	w.arguments(call, fn.Signature(), func(param *types.Var, arg ast.Expr) {
		at := w.locate(arg)
		if selector, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && selector.X == arg && w.Info.Selections[selector] != nil {
			selection := w.Info.Selections[selector]
			var t types.Type
			at, t = descend(at, selection.Recv(), selection.Index()[:len(selection.Index())-1])
			if is[*types.Pointer](param.Type()) && !is[*types.Pointer](t) {
				at = address(at)
			}
		}
		if sig := fn.Signature(); !sig.Variadic() || call.Ellipsis.IsValid() || param != sig.Params().At(sig.Params().Len()-1) {
			w.inherit(call, fn, param, at)
		}
	})
}

// mutated returns the argument whose contents a function from elsewhere is sure to change, if any.
func (w *writeFinder) mutated(call *ast.CallExpr) ast.Expr {
	switch name := w.calleeName(call); {
	case len(call.Args) == 0:
	case slices.Contains(mutators, name):
		return call.Args[0]
	case name == "encoding/json.Unmarshal" || name == "encoding/json.Decode":
		// Which fields of a struct are set is up to the data.
		target := call.Args[len(call.Args)-1]
		if pointer, ok := w.Info.TypeOf(target).(*types.Pointer); ok && !is[*types.Struct](pointer.Elem()) {
			return target
		}
	}
	return nil
}

// inherit adds what a call of fn does through param, given that it is passed at.
func (w *writeFinder) inherit(call *ast.CallExpr, fn *types.Func, param *types.Var, at place) {
	if at.param == nil {
		return
	}
	block := w.flow.blockAt(call.Pos())
	for _, e := range w.effectsOf(fn) {
		if e.param != param || block == nil {
			continue
		}
		if e.Likelihood == RolledBack && !w.flow.passesOn(call, block) {
			e.Likelihood = Guarded
		}
		if fn != w.callee(call) && w.isStep(fn) {
			e.Step = cmp.Or(e.Step, fn.Name())
		}
		e.param, e.Path = at.param, slices.Concat(at.path, e.Path)
		w.add(e, call.Pos())
	}
}

func (w *writeFinder) write(at place, pos token.Pos, rule string) {
	if at.param != nil && at.shared {
		w.add(effect{at.param, Write{Path: at.path, Pos: w.PositionOf(pos), In: w.in, Rule: rule}}, pos)
	}
}

// add notes an effect of the code at pos.
func (w *writeFinder) add(e effect, pos token.Pos) {
	// Helpers that walk a recursive type could otherwise multiply paths without end.
	const deepest = 12
	block := w.flow.blockAt(pos)
	if block == nil || len(e.Path) > deepest {
		return
	}
	if !w.flow.canSucceed(block) {
		e.Likelihood = RolledBack
	}
	w.sites = append(w.sites, site{e, block})
}
