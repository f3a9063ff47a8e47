// Package shape decides what of a Go type is saved, and how. It turns go/types
// into a model for the emitter, and reports whatever cannot be saved.
package shape

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/takeln/takeln/gen/internal/diag"
)

// A Role is what a root type is used for.
type Role uint8

// The roles of a root type.
const (
	// State is a graph's state=.
	State Role = iota
	// Value is an each= item or result, or the argument of a migrate function.
	Value
	// Input is a type marked //takeln:input.
	Input
	// Event is a type marked //takeln:event.
	Event
)

// An Analyzer models the saved types of one package.
type Analyzer struct {
	pkg      *types.Package
	src      Source
	diags    *diag.List
	reported map[diag.Diagnostic]bool

	// identities numbers Go types, so that identical ones have one number.
	identities typeutil.Map
	models     map[modelKey]*Type
	// unfinished are the structs whose members wait for all their fields' models.
	unfinished []*Type
	// nesting counts the instances of each generic type that are being modelled.
	nesting map[*types.Named]int
}

// NewAnalyzer returns an Analyzer for code that will be generated into pkg.
// It adds its findings to diags, each once however many roots share it.
func NewAnalyzer(pkg *types.Package, src Source, diags *diag.List) *Analyzer {
	return &Analyzer{
		pkg: pkg, src: src, diags: diags,
		reported: map[diag.Diagnostic]bool{}, models: map[modelKey]*Type{}, nesting: map[*types.Named]int{},
	}
}

// Root models t, which the directive at pos uses in the given role. It returns
// nil if t cannot be used so, having reported why. One type gives one *Type.
func (a *Analyzer) Root(t types.Type, role Role, pos token.Position) *Type {
	if m, marked := marks[role]; marked && !a.checkMarked(t, m, pos) {
		return nil
	}
	root := a.root(t)
	ok := a.reportProblems(root, pos)
	if role == State {
		ok = a.checkState(root) && ok
	}
	if role == Event {
		ok = a.checkEvent(t, root, pos) && ok
	}
	if !ok {
		return nil
	}
	return root
}

func (a *Analyzer) root(t types.Type) *Type {
	root := a.named(a.model(t, usage{}))
	for _, s := range a.unfinished {
		a.finish(s)
	}
	a.unfinished = nil
	return root
}

// Element is Root for t, the element of the slice at a path of Go field names in state, which may be nil.
// If t cannot be saved by itself, it is saved as the field's tag or oneof has it.
func (a *Analyzer) Element(state *Type, path []string, t types.Type, pos token.Position) *Type {
	list := state
	for i := 0; list != nil && i < len(path); i++ {
		if f := list.field(path[i]); f != nil { // if not, it is an embedded struct that is out of reach
			list = f.Type
		}
	}
	if list != nil && list.Kind == Slice && slices.ContainsFunc(a.root(t).Reachable(), func(t *Type) bool { return len(t.problems) > 0 }) {
		return list.Elem
	}
	return a.Root(t, Value, pos)
}

// Result is Root for t, which the named step returns.
func (a *Analyzer) Result(t types.Type, step string, pos token.Position) *Type {
	root := a.root(t)
	s := a.newSearch(pos)
	s.step = step
	s.walk(root, a.spell(t), nil, false)
	if s.found {
		return nil
	}
	return root
}

// Argument models t, which a step takes, if it can be saved. If not, it reports nothing and returns nil.
func (a *Analyzer) Argument(t types.Type) *Type {
	root := a.root(t)
	// An any is saved only if it holds plain data, which an argument need not.
	if root.Kind == Any || root.Kind == Slice && root.Elem.Kind == Any || slices.ContainsFunc(root.Reachable(), (*Type).hasProblem) {
		return nil
	}
	return root
}

func (a *Analyzer) report(pos token.Position, message, fix string) {
	a.add(diag.Diagnostic{Pos: pos, Message: message, Fix: fix})
}

func (a *Analyzer) add(d diag.Diagnostic) {
	if !a.reported[d] {
		a.reported[d] = true
		*a.diags = append(*a.diags, d)
	}
}

// spell writes a type as the user would.
func (a *Analyzer) spell(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == a.pkg {
			return ""
		}
		return p.Name()
	})
}
