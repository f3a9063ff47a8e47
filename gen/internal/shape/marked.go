package shape

import (
	"fmt"
	"go/token"
	"go/types"

	"github.com/takeln/takeln/gen/internal/diag"
)

// A mark describes a role in which a type is given methods.
type mark struct {
	noun    string
	methods []string
	// wrapper is a name for a struct in that role, to use in a fix.
	wrapper string
}

var marks = map[Role]mark{
	Input: {"an input", []string{"TakelnJSON", "TakelnInput", "TakelnType", "TakelnSecret"}, "Answer"},
	Event: {"an event", []string{"TakelnEvent"}, "Update"},
}

// checkMarked sees that t can take the generated methods.
func (a *Analyzer) checkMarked(t types.Type, m mark, pos token.Position) bool {
	name := a.spell(t)
	named, isNamed := types.Unalias(t).(*types.Named)
	_, isPointer := t.Underlying().(*types.Pointer)
	switch {
	case !isNamed || named.Obj().Pkg() != a.pkg || named.TypeParams().Len() > 0:
		a.report(pos, name+" cannot be "+m.noun+": only a type that this package defines, without type parameters, can be given methods",
			"define such a type, with a field that holds the value, and mark that instead")
		return false
	case isPointer || types.IsInterface(t):
		a.report(pos, name+" cannot be "+m.noun+": a pointer or interface type cannot be given methods",
			"wrap it, as in type "+m.wrapper+" struct{ Value "+name+" }")
		return false
	}
	ok := true
	for _, generated := range m.methods {
		if obj, path, _ := types.LookupFieldOrMethod(t, true, a.pkg, generated); len(path) == 1 {
			a.report(a.src.Position(obj), fmt.Sprintf("%s.%s has the name of a generated method", name, generated), "rename it")
			ok = false
		}
	}
	return ok
}

// checkEvent sees that readers of a stream can tell the event by its name, and may see all of it.
func (a *Analyzer) checkEvent(t types.Type, event *Type, pos token.Position) bool {
	name, defined := a.spell(t), a.spell(types.Unalias(t))
	switch {
	case name != defined:
		a.report(pos, fmt.Sprintf("%s cannot be an event: it is an alias, and streams would call it %s", name, defined), "mark "+defined+" instead")
		return false
	case name == "Text":
		a.report(pos, "an event cannot be named Text: streams give that name to runtime.Text", "rename the type, or publish a runtime.Text")
		return false
	}
	const fix = "publish a type that leaves the secret out: every reader of a stream sees the whole event"
	for _, part := range event.Reachable() {
		if part.Opaque() && part.holdsSecret() {
			a.report(pos, fmt.Sprintf("the event %s holds a secret field, in %s", name, a.spell(part.Go)), fix)
		}
		for _, f := range part.Fields {
			if f.Secret && f.Type != nil {
				a.report(pos, fmt.Sprintf("the event %s holds the secret field %s (declared at %s)", name, f.Name(), diag.At(f.pos)), fix)
			}
		}
	}
	return !event.holdsSecret()
}
