package emitstate

import (
	"go/types"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

// carry returns the statements that bring a transient field through a merge. They
// come after those for the saved fields, which may replace a struct that holds it.
func (e *Emitter) carry(part shape.Part) []jen.Code {
	name := jen.Lit(part.Name())
	var pointers [][]*shape.Field
	target := e.id("merged")
	for i, f := range part.Path {
		if target = target.Dot(f.Name()); f.Type != nil && f.Type.Kind == shape.Pointer {
			pointers, target = append(pointers, part.Path[:i+1]), e.spec("Own").Call(addr(target))
		}
	}
	var selectors []string
	for _, f := range part.Path {
		selectors = append(selectors, f.Name())
	}
	set := e.assigns(part)
	for _, differs := range e.differences(part.Field().Var.Type(), selectors) {
		set = jen.Add(set).Op("||").Add(differs)
	}
	conditions := slices.Concat(e.notNil("base", pointers), e.notNil("branch", pointers))
	if len(conditions) > 0 {
		set = jen.Parens(set)
	}
	return slices.Concat(
		[]jen.Code{jen.Commentf("%s: transient", part.Name())},
		when(append(conditions, set), e.id("m").Dot("Carry").Call(name, e.ref("branch", part.Path...))),
		when(append([]jen.Code{e.id("m").Dot("Carries").Call(name)}, e.notNil("merged", pointers)...),
			e.spec("Deliver").Call(e.id("m"), name, addr(target))),
	)
}

// differences returns conditions, each of which shows that a branch has set the value of type t at path.
func (e *Emitter) differences(t types.Type, path []string) (conditions []jen.Code) {
	at := func(local string) *jen.Statement {
		selector := e.id(local)
		for _, name := range path {
			selector.Dot(name)
		}
		return selector
	}
	if types.Comparable(t) {
		return []jen.Code{e.spec("Differs").Call(addr(at("branch")), addr(at("base")))}
	}
	switch u := t.Underlying().(type) {
	case *types.Slice:
		conditions = append(conditions, e.spec("SliceDiffers").Call(at("branch"), at("base")))
	case *types.Map, *types.Signature:
		conditions = append(conditions, jen.Parens(at("branch").Op("==").Nil()).Op("!=").Parens(at("base").Op("==").Nil()))
	case *types.Struct:
		for f := range u.Fields() {
			if f.Name() != "_" && (f.Exported() || f.Pkg() == e.scope.pkg) {
				conditions = append(conditions, e.differences(f.Type(), append(slices.Clip(path), f.Name()))...)
			}
		}
	}
	return conditions
}
