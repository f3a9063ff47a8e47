package emitstate

import (
	"go/types"
	"strconv"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

// A verb is one of the six functions that package codec defines for each type.
type verb string

const (
	put       verb = "Put"
	parse     verb = "Parse"
	same      verb = "Same"
	duplicate verb = "Copy"
	diff      verb = "Diff"
	own       verb = "Own"
)

// fn returns t's function for the verb, for use where Go infers type arguments.
func (e *Emitter) fn(v verb, t *shape.Type) *jen.Statement {
	if name, _ := builtin(v, t); name != "" {
		return e.codec(name)
	}
	if t.SecretAsWhole() && t.Inside != nil && (v == put || v == parse) {
		return e.declare(string(v)+"%", t, func(name string) jen.Code {
			return jen.Func().Id(name).Add(e.signature(v, t)).Block(e.forward(v, e.codec(string(v)+"Secret"), asIs, e.marshaler(t).Dot(string(v)))...)
		})
	}
	if t.Opaque() && (v != same || !t.EqualIsSame()) {
		return e.marshaler(t).Dot(string(v))
	}
	return e.declare(string(v)+"%", t, func(name string) jen.Code {
		return jen.Func().Id(name).Add(e.signature(v, t)).Block(e.body(v, t)...)
	})
}

// instance is fn for use anywhere.
func (e *Emitter) instance(v verb, t *shape.Type) *jen.Statement {
	if _, generic := builtin(v, t); generic {
		return e.fn(v, t).Types(e.typ(t))
	}
	return e.fn(v, t)
}

// builtin returns the name of the function in package codec that does the job, if any.
func builtin(v verb, t *shape.Type) (name string, generic bool) {
	suffix := map[shape.Kind]string{
		shape.Bool: "Bool", shape.Int: "Int", shape.Uint: "Uint", shape.String: "String", shape.Number: "Number",
		shape.Float: "Float", shape.Complex: "Complex", shape.Bytes: "Bytes", shape.Raw: "Raw",
	}[t.Kind]
	switch {
	case v == own:
		return builtinUnsharer(t)
	case v == duplicate && t.Flat():
		return "CopyValue", true
	case v == duplicate && (suffix != "" || t.Kind == shape.Slice && t.Elem.Flat()):
		return "CopyFlatSlice", true
	case v == duplicate && t.Kind == shape.Map && t.Elem.Flat():
		return "CopyFlatMap", true
	case v == same && t.Exact() && t.Kind != shape.Struct:
		return "SameValue", true
	case v == same && t.Kind == shape.Map && t.Elem.Exact() && t.Params == nil:
		return "SameExactMap", true
	case v == same && t.Kind == shape.Raw:
		return "SameBytes", true
	case v != same && (t.Kind == shape.Float || t.Kind == shape.Complex):
		return string(v) + suffix + strconv.Itoa(t.Bits), true
	case suffix != "":
		return string(v) + suffix, true
	case shape.IsTime(t.Go):
		return string(v) + "Time", false
	case t.Kind == shape.Any && types.Identical(t.Go, t.Go.Underlying()):
		return string(v) + "Any", false
	case t.Kind == shape.Loose && types.Identical(t.Go, t.Go.Underlying()):
		return string(v) + "Loose", false
	}
	return "", false
}

// operands names the pointers to values that a verb's function takes.
func (v verb) operands() []string {
	switch v {
	case same:
		return []string{"a", "b"}
	case duplicate:
		return []string{"dst", "src"}
	case diff:
		return []string{"old", "now"}
	}
	return []string{"v"}
}

func (e *Emitter) signature(v verb, t *shape.Type) *jen.Statement {
	var names []jen.Code
	for _, name := range v.operands() {
		names = append(names, e.id(name))
	}
	values := jen.List(names...).Add(e.pointerTo(t))
	switch v {
	case put:
		return jen.Params(e.id("w").Op("*").Add(e.codec("Writer")), e.id("b").Index().Byte(), values).Index().Byte()
	case parse:
		return jen.Params(e.id("r").Op("*").Add(e.codec("Reader")), values)
	case diff:
		return jen.Params(e.id("p").Op("*").Add(e.codec("Patch")), values)
	case own:
		return jen.Params(e.id("o").Op("*").Add(e.codec("Owner")), values)
	case same:
		return jen.Params(values).Bool()
	}
	return jen.Params(values)
}

// forward returns a body that hands its parameters, as operand presents them, and then extra to callee.
func (e *Emitter) forward(v verb, callee *jen.Statement, operand func(*jen.Statement) *jen.Statement, extra ...jen.Code) []jen.Code {
	var args []jen.Code
	for _, name := range map[verb][]string{put: {"w", "b"}, parse: {"r"}, diff: {"p"}, own: {"o"}}[v] {
		args = append(args, e.id(name))
	}
	for _, name := range v.operands() {
		args = append(args, operand(e.id(name)))
	}
	call := callee.Call(append(args, extra...)...)
	if v == put || v == same {
		call = jen.Return(call)
	}
	return []jen.Code{call}
}

func asIs(x *jen.Statement) *jen.Statement { return x }

func (e *Emitter) body(v verb, t *shape.Type) []jen.Code {
	helper := func(suffix string) *jen.Statement { return e.codec(string(v) + suffix) }
	converted := func(to jen.Code) func(*jen.Statement) *jen.Statement {
		return func(x *jen.Statement) *jen.Statement { return jen.Parens(jen.Op("*").Add(to)).Call(x) }
	}
	if t.Kind == shape.Pointer && t.Elem.Kind == shape.Fields {
		return e.pointerToFieldsBody(v, t)
	}
	if v == own {
		return e.ownBody(t)
	}
	switch t.Kind {
	case shape.Fields:
		return e.fieldsBody(v, t)
	case shape.Option:
		return e.optionBody(v, t)
	case shape.Loose:
		return e.forward(v, helper("Loose"), converted(jen.Interface()))
	case shape.Struct:
		return e.structBody(v, t)
	case shape.Union:
		return e.unionBody(v, t)
	case shape.Pointer:
		return e.pointerBody(v, t)
	case shape.Slice:
		return e.mindingNull(v, t, e.sliceBody(v, t))
	case shape.Map:
		return e.mindingNull(v, t, e.mapBody(v, t))
	case shape.Array:
		return e.forward(v, helper("Array"), func(x *jen.Statement) *jen.Statement { return x.Index(jen.Op(":")) }, e.element(v, t.Elem))
	case shape.Quoted:
		if v == same {
			return e.forward(v, e.fn(v, t.Elem), asIs)
		}
		return e.forward(v, helper("Quoted"), asIs, e.fn(v, t.Elem))
	case shape.Time:
		return e.forward(v, helper("Time"), converted(e.scope.Qual("time", "Time")))
	case shape.Any:
		return e.forward(v, helper("Any"), converted(jen.Interface()))
	}
	return []jen.Code{jen.Return(e.at("a").Op("==").Add(e.at("b")).Op("||").Add(e.marshaler(t)).Dot("Same").Call(e.id("a"), e.id("b")))}
}

// element returns what a container's function for the verb needs to know of its elements.
func (e *Emitter) element(v verb, t *shape.Type) jen.Code {
	if v != diff {
		return e.fn(v, t)
	}
	parts := []jen.Code{keyed("Put", e.instance(put, t)), keyed("Same", e.instance(same, t))}
	if descends(t) {
		parts = append(parts, keyed("Diff", e.instance(diff, t)))
	}
	return e.codec("Parts").Types(e.typ(t)).Values(parts...)
}

// descends reports whether a patch may reach inside a value of t, rather than replace it.
func descends(t *shape.Type) bool {
	switch t.Kind {
	case shape.Struct, shape.Slice, shape.Array, shape.Map, shape.Any, shape.Union:
		return true
	case shape.Pointer:
		// Other targets may move in and out of the ptr form.
		return t.Elem.Kind == shape.Struct || t.Elem.Kind == shape.Array || t.Elem.Kind == shape.Slice || t.Elem.Kind == shape.Map
	}
	return false
}

// compare returns the condition that the values at path from two pointers are, or are not, the same.
func (e *Emitter) compare(t *shape.Type, equal bool, x, y string, path ...*shape.Field) *jen.Statement {
	if t.Exact() && t.Kind != shape.Struct {
		return e.at(x, path...).Op(map[bool]string{true: "==", false: "!="}[equal]).Add(e.at(y, path...))
	}
	call := e.fn(same, t).Call(e.ref(x, path...), e.ref(y, path...))
	if equal {
		return call
	}
	return jen.Op("!").Add(call)
}

// replace returns the statement that replaces the whole of *now.
func (e *Emitter) replace(t *shape.Type) jen.Code {
	return e.codec("Replace").Call(e.id("p"), jen.Lit(""), e.id("now"), e.fn(put, t))
}
