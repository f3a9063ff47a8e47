package emitstate

import (
	"go/types"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

// needsOwning reports whether t has a codec.Unsharer.
func needsOwning(t *shape.Type) bool { return !t.Flat() || t.HasTransient() }

func builtinUnsharer(t *shape.Type) (name string, generic bool) {
	switch t.Kind {
	case shape.Bytes, shape.Raw:
		return "OwnFlatSlice", true
	case shape.Slice, shape.Map, shape.Pointer:
		if !needsOwning(t.Elem) && t.Params == nil {
			return "OwnFlat" + containerNames[t.Kind], true
		}
	case shape.Any, shape.Loose:
		if types.Identical(t.Go, t.Go.Underlying()) {
			return "OwnLoose", false
		}
	}
	return "", false
}

var containerNames = map[shape.Kind]string{shape.Slice: "Slice", shape.Map: "Map", shape.Pointer: "Pointer"}

func (e *Emitter) ownBody(t *shape.Type) []jen.Code {
	call := func(helper string, args ...jen.Code) []jen.Code {
		return []jen.Code{e.codec(helper).Call(append([]jen.Code{e.id("o")}, args...)...)}
	}
	switch t.Kind {
	case shape.Struct, shape.Fields:
		return e.ownStruct(t)
	case shape.Union:
		return e.ownUnion(t)
	case shape.Array:
		return call("OwnArray", e.id("v").Index(jen.Op(":")), e.fn(own, t.Elem))
	case shape.Any, shape.Loose:
		return call("OwnLoose", jen.Parens(jen.Op("*").Interface()).Call(e.id("v")))
	}
	within := jen.Nil()
	if needsOwning(t.Elem) {
		within = e.fn(own, t.Elem)
	}
	return e.mindingNull(own, t, call("Own"+containerNames[t.Kind], e.id("v"), within))
}

func (e *Emitter) ownStruct(t *shape.Type) (body []jen.Code) {
	if t.Skips {
		var kept []jen.Code
		for _, f := range t.Fields {
			kept = append(kept, keyed(f.Name(), e.at("v", f)))
		}
		body = append(body, e.codec("Set").Call(e.id("o"), e.id("v"), e.typ(t).Values(kept...)).Comment("without what encoding/json skips"))
	}
	for _, f := range t.Fields {
		switch {
		case f.Type == nil:
			body = append(body, e.codec("OwnTransient").Call(e.id("o"), e.ref("v", f)))
		case !needsOwning(f.Type):
		case f.Type.Kind == shape.Pointer && t.Kind == shape.Fields: // most of a union's are nil, and this spares a call
			body = append(body, when(e.notNil("v", [][]*shape.Field{{f}}), e.fn(own, f.Type).Call(e.id("o"), e.ref("v", f)))...)
		default:
			body = append(body, e.fn(own, f.Type).Call(e.id("o"), e.ref("v", f)))
		}
	}
	if t.Params != nil {
		body = append(body, jen.If(jen.Op("!").Add(e.bare(t, "v"))).Block(e.params(t.Params).Dot("Own").Call(e.id("o"), e.id("v"))))
	}
	return body
}

func (e *Emitter) ownUnion(t *shape.Type) []jen.Code {
	var cases []jen.Code
	for _, variant := range t.Variants {
		if needsOwning(variant.Type) {
			cases = append(cases, jen.Case(e.typ(variant.Type)).Block(
				e.fn(own, variant.Type).Call(e.id("o"), addr(e.id("x"))),
				jen.If(e.id("o").Dot("Wrote").Call(e.id("mark"))).Block(e.at("v").Op("=").Add(e.id("x"))),
			))
		}
	}
	if len(cases) == 0 {
		return nil
	}
	return []jen.Code{
		e.id("mark").Op(":=").Add(e.id("o")).Dot("Writes").Call(),
		jen.Switch(e.id("x").Op(":=").Parens(e.at("v")).Assert(jen.Type())).Block(cases...),
	}
}
