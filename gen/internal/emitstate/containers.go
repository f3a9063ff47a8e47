package emitstate

import (
	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
	"github.com/takeln/takeln/runtime/codec"
)

func (e *Emitter) pointerBody(v verb, t *shape.Type) []jen.Code {
	if v != diff {
		helper := string(v) + "Pointer"
		if t.Elem.Nullable() && (v == put || v == parse) {
			helper += "ToNullable"
		}
		return e.forward(v, e.codec(helper), asIs, e.fn(v, t.Elem))
	}
	present := []jen.Code{e.at("old").Op("!=").Nil(), e.at("now").Op("!=").Nil()}
	if t.Elem.Nullable() {
		present = append(present, jen.Op("*").Add(e.at("old")).Op("!=").Nil(), jen.Op("*").Add(e.at("now")).Op("!=").Nil())
	}
	return []jen.Code{
		jen.If(all(present)).Block(e.forward(v, e.codec("DiffTargets"), asIs, e.element(v, t.Elem))...).
			Else().If(e.compare(t, false, "old", "now")).Block(e.replace(t)),
	}
}

// sliceBody calls codec.Match from the generated function, where the compiler inlines the comparison of items.
func (e *Emitter) sliceBody(v verb, t *shape.Type) []jen.Code {
	switch v {
	case same:
		return []jen.Code{jen.Return(e.codec("SameLength").Call(e.at("a"), e.at("b")).Op("&&").
			Add(e.codec("SameArray")).Call(e.at("a"), e.at("b"), e.fn(same, t.Elem)))}
	case parse:
		if slow(t.Elem) {
			return e.forward(v, e.codec("ParseSlowSlice"), asIs, e.fn(v, t.Elem))
		}
	case diff:
		matched := e.id("matched").Op(":=").Add(e.codec("Match")).Call(e.at("old"), e.at("now"), e.fn(same, t.Elem))
		return append([]jen.Code{matched}, e.forward(v, e.codec("DiffSlice"), asIs, e.id("matched"), e.element(v, t.Elem))...)
	}
	return e.forward(v, e.codec(string(v)+"Slice"), asIs, e.fn(v, t.Elem))
}

// slow reports whether t is read by an SDK or by encoding/json, which are safe for concurrent use.
func slow(t *shape.Type) bool {
	return t.Inside != nil && t.Inside.Exact && !t.Flat() || t.Kind == shape.Pointer && t.Elem.Opaque() && slow(t.Elem)
}

func (e *Emitter) mapBody(v verb, t *shape.Type) []jen.Code {
	helper := e.codec(string(v) + "Map")
	if v == same || v == duplicate {
		return e.forward(v, helper, asIs, e.fn(v, t.Elem))
	}
	if v != diff && t.SecretAsWhole() {
		helper = e.codec(string(v) + "SecretMap")
	}
	return e.forward(v, helper, asIs, e.keys(t.Key), e.element(v, t.Elem))
}

func (e *Emitter) keys(t *shape.Type) *jen.Statement {
	return e.declare("%Keys", t, func(name string) jen.Code {
		declared := jen.Var().Id(name).Op("=")
		switch t.Kind {
		case shape.String:
			return declared.Add(e.codec("StringKeys")).Types(e.typ(t)).Call()
		case shape.TextMarshaler:
			return declared.Add(e.codec("TextKeys")).Call(e.marshaler(t))
		}
		return declared.Add(e.codec("ValueKeys")).Call(e.instance(put, t), e.instance(parse, t))
	})
}

func (e *Emitter) unionBody(v verb, t *shape.Type) []jen.Code {
	// Each is made anew for each use, since jennifer's statements grow in place.
	x, y, ok := func() *jen.Statement { return e.id("x") }, func() *jen.Statement { return e.id("y") }, func() *jen.Statement { return e.id("ok") }
	typeSwitch := func(local string, cases []jen.Code) jen.Code {
		return jen.Switch(x().Op(":=").Parens(e.at(local)).Assert(jen.Type())).Block(cases...)
	}
	asserted := func(local string, variant *shape.Variant) *jen.Statement {
		return jen.List(y(), ok()).Op(":=").Parens(e.at(local)).Assert(e.typ(variant.Type))
	}
	var cases []jen.Code
	add := func(variant *shape.Variant, body ...jen.Code) {
		cases = append(cases, jen.Case(e.typ(variant.Type)).Block(body...))
	}

	switch v {
	case put:
		cases = append(cases, jen.Case(jen.Nil()).Block(jen.Return(e.appendText(e.id("b"), "null"))))
		for _, variant := range t.Variants {
			head := text("{" + jsonText(variant.Name) + ":")
			add(variant, jen.Return(e.codec("PutVariant").Call(e.id("w"), e.id("b"), head, x(), e.instance(put, variant.Type))))
		}
		return []jen.Code{typeSwitch("v", cases), jen.Return(e.codec("Stranger").Call(e.id("w"), e.id("b"), e.at("v")))}
	case parse:
		var names []string
		for _, variant := range t.Variants {
			var indexes []jen.Code
			for _, name := range variant.Names() {
				indexes, names = append(indexes, jen.Lit(len(names))), append(names, name)
			}
			cases = append(cases, jen.Case(indexes...).Block(
				e.at("v").Op("=").Add(e.codec("ParseVariant")).Call(e.id("r"), e.instance(parse, variant.Type))))
		}
		return []jen.Code{jen.Switch(e.id("r").Dot("Variant").Call(texts(names)...)).Block(cases...)}
	case same:
		for _, variant := range t.Variants {
			add(variant, asserted("b", variant), jen.Return(ok().Op("&&").Add(e.fn(same, variant.Type)).Call(addr(x()), addr(y()))))
		}
		return []jen.Code{typeSwitch("a", cases), jen.Return(e.at("a").Op("==").Nil().Op("&&").Add(e.at("b")).Op("==").Nil())}
	case duplicate:
		for _, variant := range t.Variants {
			if !variant.Type.Flat() {
				add(variant, e.at("dst").Op("=").Add(e.codec("CopyVariant")).Call(e.at("dst"), x(), e.instance(duplicate, variant.Type)))
			}
		}
		assign := e.at("dst").Op("=").Add(e.at("src"))
		if len(cases) == 0 {
			return []jen.Code{assign}
		}
		return []jen.Code{typeSwitch("src", append(cases, jen.Default().Block(assign)))}
	}
	for _, variant := range t.Variants {
		add(variant, jen.If(asserted("now", variant), ok()).Block(
			e.codec("DiffVariant").Call(e.id("p"), text(codec.Step(variant.Name)), x(), y(), e.element(diff, variant.Type)),
			jen.Return(),
		))
	}
	return append([]jen.Code{typeSwitch("old", cases)}, when([]jen.Code{e.compare(t, false, "old", "now")}, e.replace(t))...)
}
