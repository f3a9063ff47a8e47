package shape

import (
	"fmt"
	"go/types"
	"slices"
)

// union models an interface type.
func (a *Analyzer) union(t types.Type, u *types.Interface, use usage) *Type {
	oneOf := use.oneOf
	if oneOf == nil {
		oneOf = a.declaredOneOf(t)
	}
	switch {
	case oneOf != nil:
	case u.Empty() && use.reflected:
		return a.reflected(t)
	case u.Empty():
		return a.leaf(t, Any)
	case types.Identical(t, errorType):
		return refused(t, "it is an error, whose concrete type is not known", "keep its message in a string")
	default:
		return refused(t, "it is the interface "+a.spell(t)+", whose concrete types are not known",
			"list them, as in //takeln:oneof A,*B, on the field or on the interface")
	}
	model, fresh := a.intern(t, usage{oneOf, use.reflected}.key(Union))
	if !fresh {
		return model
	}
	for i, listed := range oneOf.Types {
		if reason, fix := a.unfitVariant(listed, t, u, oneOf.Types[:i]); reason != "" {
			model.problems = append(model.problems, problem{pos: oneOf.Pos, reason: "oneof lists " + a.spell(listed) + reason, fix: fix})
			continue
		}
		model.Variants = append(model.Variants, &Variant{
			Name: variantName(listed, oneOf.Types, Namesake), movedName: variantName(listed, oneOf.Types, movedNamesake),
			Type: a.named(a.model(listed, use)),
		})
	}
	return model
}

func (a *Analyzer) declaredOneOf(t types.Type) *OneOf {
	switch t := t.(type) {
	case *types.Alias:
		if t.Obj().Pkg() != nil && a.src.Type(t.Obj()).OneOf != nil {
			return a.src.Type(t.Obj()).OneOf
		}
		return a.declaredOneOf(t.Rhs())
	case *types.Named:
		if t.Obj().Pkg() != nil {
			return a.src.Type(t.Obj()).OneOf
		}
	}
	return nil
}

func (a *Analyzer) unfitVariant(listed, t types.Type, u *types.Interface, earlier []types.Type) (reason, fix string) {
	switch {
	case types.IsInterface(listed):
		return ", which is itself an interface", "list the concrete types that it may hold"
	case slices.ContainsFunc(earlier, func(other types.Type) bool { return types.Identical(other, listed) }):
		return " twice", "remove one"
	case types.Implements(listed, u):
		return "", ""
	case types.Implements(types.NewPointer(listed), u):
		return ", but only a pointer to it implements " + a.spell(t), "write *" + a.spell(listed)
	}
	reason = ", which does not implement " + a.spell(t)
	if missing, _ := types.MissingMethod(listed, u, true); missing != nil {
		return reason, fmt.Sprintf("give it the method %s, or take it off the list", missing.Name())
	}
	return reason, "take it off the list"
}

// variantName leaves packages out where it can, so that a type may move between them.
func variantName(t types.Type, all []types.Type, namesake func(types.Type) types.Type) string {
	short := func(t types.Type) string {
		return types.TypeString(namesake(t), func(*types.Package) string { return "" })
	}
	if slices.ContainsFunc(all, func(other types.Type) bool { return !types.Identical(other, t) && short(other) == short(t) }) {
		return types.TypeString(namesake(t), nil)
	}
	return short(t)
}
