// Package emitstate writes the generated code that concerns saved types:
// codecs, copies, diffs, merges, indexes, schemas and build guards.
package emitstate

import (
	"go/types"
	"slices"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

const (
	codecPath = "github.com/takeln/takeln/runtime/codec"
	specPath  = "github.com/takeln/takeln/runtime/spec"
)

// An Emitter collects the types that a file needs. Its types all come from one
// shape.Analyzer that found no error. Asking twice for a type emits it once.
type Emitter struct {
	scope *Scope
	roots []*shape.Type
	names map[declaration]string
	// pending holds, for each type, the declarations that are named but not yet written.
	pending map[*shape.Type][]func() jen.Code
	// order lists the types that have any, oldest first.
	order []*shape.Type
	// sdks has a stand-in for each SDK's package param, under which its declarations go.
	sdks map[*types.Package]*shape.Type
}

// A declaration is one top-level name that serves a type.
type declaration struct {
	pattern string
	t       *shape.Type
}

// New returns an Emitter whose names come from scope.
func New(scope *Scope) *Emitter {
	return &Emitter{
		scope: scope, names: map[declaration]string{}, pending: map[*shape.Type][]func() jen.Code{}, sdks: map[*types.Package]*shape.Type{},
	}
}

// Codec returns an expression of type *codec.Type[T], for a root in any role.
func (e *Emitter) Codec(t *shape.Type) *jen.Statement {
	return e.declare("%Codec", t, func(name string) jen.Code {
		e.roots = append(e.roots, t)
		funcs := []jen.Code{
			keyed("Put", e.instance(put, t)), keyed("Parse", e.instance(parse, t)), keyed("Same", e.instance(same, t)),
		}
		if !t.Flat() {
			funcs = append(funcs, keyed("Copy", e.instance(duplicate, t)))
		}
		if descends(t) {
			funcs = append(funcs, keyed("Diff", e.instance(diff, t)))
		}
		isState := e.names[declaration{statePattern, t}] != ""
		if isState && !t.Flat() {
			funcs = append(funcs, keyed("Update", e.updater(t)))
		}
		if isState && needsOwning(t) {
			funcs = append(funcs, keyed("Own", e.instance(own, t)))
		}
		if t.Fallible() {
			funcs = append(funcs, keyed("Fallible", jen.True()))
		}
		return jen.Var().Id(name).Op("=").Add(e.codec("New")).Call(e.codec("Funcs").Types(e.typ(t)).Add(lines(funcs)))
	})
}

const statePattern = "%State"

// State returns an expression of type *spec.State[S], for a shape.State root.
func (e *Emitter) State(t *shape.Type) *jen.Statement {
	return e.declare(statePattern, t, func(name string) jen.Code {
		fields := []jen.Code{keyed("Type", e.Codec(t)), keyed("Shape", jen.Lit(t.Hash())), keyed("Merge", e.merge(t))}
		if secrets := t.Secrets(); len(secrets) > 0 {
			fields = append(fields, keyed("Secrets", stringList(secrets)))
		}
		if indexes := t.Indexes(); len(indexes) > 0 {
			var names []string
			for _, index := range indexes {
				names = append(names, index.Name)
			}
			slices.Sort(names)
			fields = append(fields, keyed("Index", e.index(t, indexes)), keyed("Indexes", stringList(names)))
		}
		if t.HasTransient() {
			fields = append(fields, keyed("Transient", jen.True()))
		}
		return jen.Var().Id(name).Op("=").Op("&").Add(e.spec("State")).Types(e.typ(t)).Add(lines(fields))
	})
}

// Input gives a shape.Input root the methods that the runtime asks of an input.
func (e *Emitter) Input(t *shape.Type) {
	e.declare("%Input", t, func(name string) jen.Code {
		fullName := types.TypeString(types.Unalias(t.Go), nil)
		code := jen.Var().Id(name).Op("=").Add(e.spec("NewInput")).Call(jen.Lit(fullName), text(schemaOf(t)), e.Codec(t)).
			Line().Line().Comment("TakelnJSON encodes the value as an answer or a signal.").
			Line().Func().Params(e.id("v").Add(e.typ(t))).Id("TakelnJSON").Params().Params(jen.Index().Byte(), jen.Error()).
			Block(jen.Return(e.Codec(t).Dot("Append").Call(jen.Nil(), addr(e.id("v"))))).
			Line().Line().Comment("TakelnInput describes the type to the runtime.").
			Line().Func().Params(e.typ(t)).Id("TakelnInput").Params().Op("*").Add(e.spec("Input")).Types(e.typ(t)).
			Block(jen.Return(jen.Id(name))).
			Line().Line().Comment("TakelnType describes the type to code that does not know it.").
			Line().Func().Params(e.typ(t)).Id("TakelnType").Params().Op("*").Add(e.spec("InputType")).
			Block(jen.Return(addr(jen.Id(name).Dot("InputType"))))
		if len(t.Secrets()) > 0 {
			code.Line().Line().Comment("TakelnSecret tells the runtime that the type has secret fields.").
				Line().Func().Params(e.typ(t)).Id("TakelnSecret").Params().Block()
		}
		return code
	})
}

// Event gives a shape.Event root the method that the runtime asks of an event, which streams know by the given name.
func (e *Emitter) Event(event string, t *shape.Type) {
	e.declare("%Event", t, func(name string) jen.Code {
		fields := []jen.Code{keyed("Name", jen.Lit(event)), keyed("Schema", text(schemaOf(t))), keyed("Type", e.Codec(t))}
		return jen.Var().Id(name).Op("=").Op("&").Add(e.spec("Event")).Types(e.typ(t)).Add(lines(fields)).
			Line().Line().Comment("TakelnEvent describes the type to the runtime.").
			Line().Func().Params(e.typ(t)).Id("TakelnEvent").Params().Op("*").Add(e.spec("Event")).Types(e.typ(t)).
			Block(jen.Return(jen.Id(name)))
	})
}

// Finish appends the declarations behind all earlier calls to one of the scope's files. Call it once.
func (e *Emitter) Finish(file *jen.File) {
	var written []jen.Code
	// Writing one declaration may ask for more.
	for len(e.order) > 0 {
		t := e.order[0]
		if next := e.pending[t]; len(next) > 0 {
			e.pending[t] = next[1:]
			written = append(written, next[0]())
		} else {
			e.order = e.order[1:]
			delete(e.pending, t)
		}
	}
	// Guards come first, so that theirs is the first error after a type changes.
	for _, code := range append(e.guards(), written...) {
		file.Line().Add(code)
	}
}

// declare names the declaration that write will produce. In the pattern, % stands for the type.
// Names start with takeln, which keeps them apart from those in files that were not loaded.
func (e *Emitter) declare(pattern string, t *shape.Type, write func(name string) jen.Code) *jen.Statement {
	key := declaration{pattern, t}
	if e.names[key] == "" {
		name := e.scope.Name("takeln" + strings.Replace(pattern, "%", e.label(t.Go), 1))
		if e.names[key] = name; e.pending[t] == nil {
			e.order = append(e.order, t)
		}
		e.pending[t] = append(e.pending[t], func() jen.Code { return write(name) })
	}
	return jen.Id(e.names[key])
}

// label returns a word for t, such as MessageSlice.
func (e *Emitter) label(t types.Type) string {
	capital := func(s string) string {
		runes := []rune(s)
		return string(unicode.ToUpper(runes[0])) + string(runes[1:])
	}
	switch t := shape.Namesake(t).(type) {
	case *types.Basic:
		return capital(t.Name())
	case *types.Named:
		var label strings.Builder
		if pkg := t.Obj().Pkg(); pkg != nil && pkg != e.scope.pkg && !strings.EqualFold(pkg.Name(), t.Obj().Name()) {
			label.WriteString(capital(pkg.Name()))
		}
		label.WriteString(capital(t.Obj().Name()))
		for arg := range t.TypeArgs().Types() {
			label.WriteString(e.label(arg))
		}
		return label.String()
	case *types.Pointer:
		return e.label(t.Elem()) + "Pointer"
	case *types.Slice:
		return e.label(t.Elem()) + "Slice"
	case *types.Array:
		return e.label(t.Elem()) + "Array"
	case *types.Map:
		return e.label(t.Elem()) + "By" + e.label(t.Key())
	case *types.Struct:
		return "Struct"
	}
	return "Any"
}

func (e *Emitter) id(local string) *jen.Statement   { return jen.Id(e.scope.Local(local)) }
func (e *Emitter) codec(name string) *jen.Statement { return e.scope.Qual(codecPath, name) }
func (e *Emitter) spec(name string) *jen.Statement  { return e.scope.Qual(specPath, name) }
func (e *Emitter) typ(t *shape.Type) *jen.Statement { return e.scope.Type(t.Go) }

// pointerTo returns the type *T.
func (e *Emitter) pointerTo(t *shape.Type) *jen.Statement { return jen.Op("*").Add(e.typ(t)) }

// at selects the field at path from the named pointer; with no path, it is what that points to.
func (e *Emitter) at(local string, path ...*shape.Field) *jen.Statement {
	if len(path) == 0 {
		return jen.Op("*").Add(e.id(local))
	}
	selector := e.id(local)
	for _, f := range path {
		selector.Dot(f.Name())
	}
	return selector
}

// ref is the address of what at selects.
func (e *Emitter) ref(local string, path ...*shape.Field) *jen.Statement {
	if len(path) == 0 {
		return e.id(local)
	}
	return addr(e.at(local, path...))
}

func addr(x jen.Code) *jen.Statement { return jen.Op("&").Add(x) }

func keyed(key string, value jen.Code) jen.Code { return jen.Id(key).Op(":").Add(value) }

// lines is the body of a composite literal, one element to a line.
func lines(elements []jen.Code) *jen.Statement {
	return jen.Custom(jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}, elements...)
}

func texts(list []string) (literals []jen.Code) {
	for _, s := range list {
		literals = append(literals, text(s))
	}
	return literals
}

func stringList(list []string) jen.Code { return jen.Index().String().Values(texts(list)...) }

// all joins conditions with &&, on several lines if there are many.
func all(conditions []jen.Code) *jen.Statement {
	if len(conditions) == 0 {
		return jen.True()
	}
	joined := jen.Add(conditions[0])
	for _, c := range conditions[1:] {
		if joined.Op("&&"); len(conditions) > 2 {
			joined.Line()
		}
		joined.Add(c)
	}
	return joined
}

// when guards statements with conditions, if there are any.
func when(conditions []jen.Code, statements ...jen.Code) []jen.Code {
	if len(conditions) == 0 {
		return statements
	}
	return []jen.Code{jen.If(all(conditions)).Block(statements...)}
}
