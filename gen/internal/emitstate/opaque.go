package emitstate

import (
	"go/types"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

func (e *Emitter) marshaler(t *shape.Type) *jen.Statement {
	return e.declare("%Marshaler", t, func(name string) jen.Code {
		declared := jen.Var().Id(name).Op("=")
		if t.Kind == shape.Reflected {
			return declared.Add(e.codec("Reflected")).Types(e.typ(t)).Call(e.inside(t))
		}
		format, fields := "JSON", []jen.Code(nil)
		if t.Kind == shape.TextMarshaler {
			format, fields = "Text", []jen.Code{keyed("Text", jen.True())}
		}
		for _, method := range []string{"Marshal", "Unmarshal"} {
			fields = append(fields, keyed(method, jen.Parens(e.pointerTo(t)).Dot(method+format)))
		}
		if t.Inside != nil {
			fields = append(fields, keyed("Inside", e.inside(t)))
		}
		return declared.Op("&").Add(e.codec("Marshaler")).Types(e.typ(t)).Add(lines(fields))
	})
}

// inside returns the *codec.Inside of an opaque type.
func (e *Emitter) inside(opaque *shape.Type) jen.Code {
	if opaque.Inside == nil {
		return jen.Nil()
	}
	t := opaque.Inside.Type
	fields := []jen.Code{keyed("Same", e.instance(same, t))}
	if !t.Flat() {
		fields = append(fields, keyed("Own", e.instance(own, t)))
	}
	if opaque.Inside.Listed {
		fields = append(fields, keyed("Fields", e.lister(t)))
	}
	if opaque.Inside.Exact {
		fields = append(fields, keyed("Exact", jen.True()))
	}
	if t.Params != nil {
		fields = append(fields, keyed("Request", jen.True()))
	}
	var counts []jen.Code
	for _, part := range t.Reachable() {
		if part.Kind == shape.Fields {
			counts = append(counts, e.codec("HasFields").Call(jen.New(e.typ(part)), jen.Lit(part.Go.Underlying().(*types.Struct).NumFields())))
		}
	}
	if len(counts) > 0 {
		fields = append(fields, keyed("Current", jen.Func().Params().Bool().Block(jen.Return(all(counts)))))
	}
	return jen.Op("&").Add(e.codec("Inside")).Types(e.typ(opaque)).Add(lines(fields))
}

// lister returns the codec.Lister of what lies inside an opaque type. Anything but a struct has one field.
func (e *Emitter) lister(t *shape.Type) *jen.Statement {
	return e.declare("List%", t, func(name string) jen.Code {
		field := func(name string, t *shape.Type, path ...*shape.Field) jen.Code {
			if t.IsConstant() {
				return e.codec("Constant").Call(e.id("f"), text(name), e.ref("v", path...))
			}
			return e.codec("Field").Call(e.id("f"), text(name), e.ref("v", path...), e.fn(put, t), e.fn(parse, t), e.fn(same, t))
		}
		body := []jen.Code{e.id("v").Op(":=").Add(e.id("value")).Assert(e.pointerTo(t))}
		for _, m := range t.Members {
			body = append(body, field(m.Name, m.Field().Type, m.Path...))
		}
		if t.Kind != shape.Fields {
			body = append(body, field("value", t))
		} else if t.Params != nil {
			body = append(body, e.codec("Hidden").Call(e.id("f"), e.params(t.Params), e.id("v"), e.at("v")))
		}
		if len(body) == 1 {
			body = nil
		}
		return jen.Func().Id(name).Params(e.id("f").Op("*").Add(e.codec("Fields")), e.id("value").Interface()).Block(body...)
	})
}

func (e *Emitter) fieldsBody(v verb, t *shape.Type) []jen.Code {
	switch marshals := t.Params != nil && t.MarshalsItself(); {
	case v == put && marshals:
		return e.forward(v, e.codec("PutParam"), asIs, jen.New(e.typ(t)), e.lister(t))
	case v == parse && marshals:
		return e.forward(v, e.codec("ParseParam"), asIs, e.lister(t))
	case v != same:
		return e.forward(v, e.codec(string(v)+"Fields"), asIs, e.lister(t))
	}
	var conditions, set []jen.Code
	for _, f := range t.Fields {
		condition := e.compare(f.Type, true, "a", "b", f)
		if f.Type.Kind == shape.Pointer { // most of a union's are nil, and this spares a call
			condition = jen.Parens(e.at("a", f).Op("==").Add(e.at("b", f)).Op("||").Add(condition))
		}
		conditions = append(conditions, condition)
		switch f.Type.Kind {
		case shape.String, shape.Pointer, shape.Slice, shape.Map:
			set = append(set, e.nonZero("a", &shape.Member{Path: []*shape.Field{f}}))
		}
	}
	if t.Params == nil {
		return []jen.Code{jen.Return(all(conditions))}
	}
	conditions = append(conditions, jen.Parens(e.bare(t, "a").Op("&&").Add(e.bare(t, "b")).Op("||").Add(e.params(t.Params)).Dot("Same").Call(e.id("a"), e.id("b"))))
	// An SDK can mark a struct whose fields are all zero as present, and only asking whether it is zero shows that.
	switch {
	case !t.MayBeOmitted || t.IsUnion():
	case types.Comparable(t.Go):
		conditions = append(conditions, e.codec("SameZero").Call(e.id("a"), e.id("b")))
	default:
		either := e.param(t.Params, "IsOmitted").Call(e.at("a")).Op("==").Add(e.param(t.Params, "IsOmitted")).Call(e.at("b"))
		for _, cheaper := range set {
			either = jen.Add(cheaper).Op("||").Add(either)
		}
		conditions = append(conditions, jen.Parens(either))
	}
	return []jen.Code{jen.Return(all(conditions))}
}

// pointerToFieldsBody spells out what package codec has generic functions for. An SDK has
// hundreds of such pointers, whose instances would double the time that the file takes to compile.
func (e *Emitter) pointerToFieldsBody(v verb, t *shape.Type) []jen.Code {
	target := e.forward(v, e.fn(v, t.Elem), func(x *jen.Statement) *jen.Statement { return jen.Op("*").Add(x) })
	isNil := e.at("v").Op("==").Nil()
	switch v {
	case put:
		return append([]jen.Code{jen.If(isNil).Block(jen.Return(e.appendText(e.id("b"), "null")))}, target...)
	case parse:
		return []jen.Code{jen.If(jen.Op("!").Add(e.id("r")).Dot("Nil").Call()).Block(e.at("v").Op("=").New(e.typ(t.Elem)), target[0])}
	case same:
		both := e.at("a").Op("!=").Nil().Op("&&").Add(e.at("b")).Op("!=").Nil()
		return []jen.Code{jen.Return(e.at("a").Op("==").Add(e.at("b")).Op("||").Add(both).Op("&&").Add(e.fn(v, t.Elem)).Call(e.at("a"), e.at("b")))}
	}
	return append([]jen.Code{
		jen.If(isNil).Block(jen.Return()),
		jen.If(jen.Op("!").Add(e.id("o")).Dot("Has").Call(e.at("v"))).Block(
			e.at("v").Op("=").New(jen.Op("*").Add(e.at("v"))),
			e.id("o").Dot("Add").Call(e.at("v")),
		),
	}, target...)
}

// bare returns the condition that a request struct hides nothing, which is most often so and spares a call.
func (e *Emitter) bare(t *shape.Type, local string) *jen.Statement {
	extras := jen.Nil()
	if t.HasExtras() {
		extras = e.id(local).Dot("ExtraFields").Call()
	}
	return e.codec("Bare").Call(e.codec("Overridden").Call(e.id(local).Dot("Overrides").Call()), extras)
}

func (e *Emitter) optionBody(v verb, t *shape.Type) []jen.Code {
	value := func(local string) jen.Code { return addr(e.id(local).Dot("Value")) }
	valid := func(local string) *jen.Statement { return e.id(local).Dot("Valid").Call() }
	switch v {
	case put:
		return []jen.Code{
			jen.If(jen.Op("!").Add(valid("v"))).Block(jen.Return(e.appendText(e.id("b"), "null"))),
			jen.Return(e.fn(put, t.Elem).Call(e.id("w"), e.id("b"), value("v"))),
		}
	case parse:
		return e.forward(v, e.codec("ParseOption"), asIs, e.instance(parse, t.Elem), e.param(t.Params, "NewOpt"), e.param(t.Params, "Null"))
	}
	return []jen.Code{jen.Return(all([]jen.Code{
		valid("a").Op("==").Add(valid("b")), e.codec("SameZero").Call(e.id("a"), e.id("b")), e.fn(same, t.Elem).Call(value("a"), value("b")),
	}))}
}

// mindingNull adds to the body for a slice or map in a request struct. An SDK knows the one that it sends as null by its address.
func (e *Emitter) mindingNull(v verb, t *shape.Type, body []jen.Code) []jen.Code {
	if t.Params == nil {
		return body
	}
	isNull := func(local string) *jen.Statement { return e.param(t.Params, "IsNull").Call(e.at(local)) }
	empty := func(local string) *jen.Statement {
		return e.at(local).Op("!=").Nil().Op("&&").Len(e.at(local)).Op("==").Lit(0)
	}
	setNull := []jen.Code{e.at("v").Op("=").Add(e.param(t.Params, "Null"+containerNames[t.Kind])).Types(e.typ(t)).Call(), jen.Return()}
	var first jen.Code
	switch v {
	case same:
		first = jen.If(empty("a").Op("&&").Add(isNull("a")).Op("!=").Add(isNull("b"))).Block(jen.Return(jen.False()))
	case put:
		first = jen.If(empty("v").Op("&&").Add(isNull("v"))).Block(jen.Return(e.codec("PutNull").Call(e.id("b"))))
	case parse:
		first = jen.If(e.id("r").Dot("Null").Call()).Block(setNull...)
	default:
		first = jen.If(empty("v").Op("&&").Add(isNull("v"))).Block(setNull...)
	}
	return append([]jen.Code{first}, body...)
}

// param refers to a member of an SDK's package param.
func (e *Emitter) param(params *types.Package, name string) *jen.Statement {
	return e.scope.Object(params.Scope().Lookup(name))
}

// params returns the *codec.Params of an SDK.
func (e *Emitter) params(params *types.Package) *jen.Statement {
	if e.sdks[params] == nil {
		e.sdks[params] = &shape.Type{Go: params.Scope().Lookup("APIObject").Type()}
	}
	return e.declare("%s", e.sdks[params], func(name string) jen.Code {
		return jen.Var().Id(name).Op("=").Add(e.codec("NewParams")).
			Call(e.param(params, "SetJSON"), e.param(params, "IsNull").Types(jen.Interface()), e.param(params, "IsOmitted"), e.param(params, "Omit"))
	})
}
