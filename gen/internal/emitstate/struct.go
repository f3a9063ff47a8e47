package emitstate

import (
	"go/types"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
	"github.com/takeln/takeln/runtime/codec"
)

func (e *Emitter) structBody(v verb, t *shape.Type) []jen.Code {
	switch v {
	case put:
		return e.putStruct(t)
	case parse:
		return e.parseStruct(t)
	case same:
		return e.sameStruct(t)
	case duplicate:
		return e.copyStruct(t, e.copyPart)
	}
	return e.diffStruct(t)
}

func (e *Emitter) appendText(to jen.Code, s string) *jen.Statement {
	return jen.Append(to, text(s).Op("..."))
}

// notNil returns the conditions that none of the pointers is nil.
func (e *Emitter) notNil(local string, pointers [][]*shape.Field) (conditions []jen.Code) {
	for _, path := range pointers {
		conditions = append(conditions, e.at(local, path...).Op("!=").Nil())
	}
	return conditions
}

// nonZero returns the condition that an optional member is written.
func (e *Emitter) nonZero(local string, m *shape.Member) jen.Code {
	t, value := m.Field().Type, e.at(local, m.Path...)
	kind := t.Kind
	if kind == shape.Quoted {
		kind = t.Elem.Kind
	}
	switch kind {
	case shape.Bool:
		if !types.Identical(t.Go, types.Typ[types.Bool]) {
			return jen.Bool().Call(value)
		}
		return value
	case shape.Int, shape.Uint:
		return value.Op("!=").Lit(0)
	case shape.String, shape.Number:
		return value.Op("!=").Lit("")
	case shape.Bytes, shape.Raw, shape.Any, shape.Pointer, shape.Slice, shape.Map, shape.Union:
		return value.Op("!=").Nil()
	}
	return jen.Op("!").Add(e.codec("IsZero")).Call(addr(value), e.fn(same, t))
}

func (e *Emitter) putStruct(t *shape.Type) (body []jen.Code) {
	assign := func(value jen.Code) jen.Code { return e.id("b").Op("=").Add(value) }
	if len(t.Members) == 0 {
		return []jen.Code{jen.Return(e.appendText(e.id("b"), "{}"))}
	}
	anyWritten := false
	for i, m := range t.Members {
		conditions := e.notNil("v", m.Embedding())
		if m.Field().Optional && !m.Marker {
			conditions = append(conditions, e.nonZero("v", m))
		}
		to, head := e.id("b"), jsonText(m.Name)+":"
		switch {
		case anyWritten:
			head = "," + head
		case i > 0:
			to = e.codec("Comma").Call(to)
		case len(conditions) == 0:
			head = "{" + head
		default:
			body = append(body, assign(jen.Append(e.id("b"), jen.LitRune('{'))))
		}
		anyWritten = anyWritten || len(conditions) == 0
		if m.Marker {
			body = append(body, when(conditions, assign(e.appendText(to, head+"true")))...)
			continue
		}
		value := e.callMember(put, m, e.id("w"), e.id("b"))
		body = append(body, when(conditions, assign(e.appendText(to, head)), assign(value))...)
	}
	return append(body, jen.Return(jen.Append(e.id("b"), jen.LitRune('}'))))
}

// callMember writes or reads the member's value.
func (e *Emitter) callMember(v verb, m *shape.Member, args ...jen.Code) jen.Code {
	args = append(args, e.ref("v", m.Path...))
	if m.Secret() {
		return e.codec(string(v) + "Secret").Call(append(args, e.fn(v, m.Field().Type))...)
	}
	return e.fn(v, m.Field().Type).Call(args...)
}

func (e *Emitter) parseStruct(t *shape.Type) []jen.Code {
	var cases []jen.Code
	for i, m := range t.Members {
		var steps []jen.Code
		for _, path := range m.Embedding() {
			steps = append(steps, e.codec("Ensure").Call(e.ref("v", path...)))
		}
		if m.Marker {
			steps = append(steps, e.codec("ParseMarker").Call(e.id("r")))
		} else {
			steps = append(steps, e.callMember(parse, m, e.id("r")))
		}
		cases = append(cases, jen.Case(jen.Lit(i)).Block(steps...))
	}
	return []jen.Code{
		e.id("m").Op(":=").Add(e.members(t)).Dot("Members").Call(),
		jen.For(e.id("m").Dot("Next").Call(e.id("r"))).Block(jen.Switch(e.id("m").Dot("Index")).Block(cases...)),
	}
}

func (e *Emitter) members(t *shape.Type) *jen.Statement {
	return e.declare("%Members", t, func(name string) jen.Code {
		var names []string
		var former []jen.Code
		for i, m := range t.Members {
			names = append(names, m.Name)
			for _, was := range m.Was {
				former = append(former, text(was).Op(":").Lit(i))
			}
		}
		for _, dropped := range t.Dropped {
			former = append(former, text(dropped).Op(":").Add(e.codec("Dropped")))
		}
		formerNames := jen.Nil()
		if len(former) > 0 {
			formerNames = jen.Map(jen.String()).Int().Values(former...)
		}
		return jen.Var().Id(name).Op("=").Add(e.codec("NewStruct")).Call(stringList(names), formerNames)
	})
}

func (e *Emitter) sameStruct(t *shape.Type) []jen.Code {
	var conditions []jen.Code
	for _, f := range t.Fields {
		if f.Type != nil {
			conditions = append(conditions, e.compare(f.Type, true, "a", "b", f))
		}
	}
	return []jen.Code{jen.Return(all(conditions))}
}

// copyStruct leaves the fields that need more than an assignment to deep.
func (e *Emitter) copyStruct(t *shape.Type, deep func(*shape.Type, ...*shape.Field) jen.Code) (body []jen.Code) {
	for _, f := range t.Fields {
		switch {
		case f.Type == nil:
			// An assignment would fail go vet if the field held a lock.
			body = append(body, e.codec("CopyValue").Call(e.ref("dst", f), e.ref("src", f)).Comment("transient"))
		case f.Type.Flat():
			body = append(body, e.at("dst", f).Op("=").Add(e.at("src", f)))
		default:
			body = append(body, deep(f.Type, f))
		}
	}
	return body
}

func (e *Emitter) copyPart(t *shape.Type, path ...*shape.Field) jen.Code {
	return e.fn(duplicate, t).Call(e.ref("dst", path...), e.ref("src", path...))
}

func (e *Emitter) diffStruct(t *shape.Type) (body []jen.Code) {
	// When an embedded pointer comes or goes, so do all its members.
	checked := map[string]bool{}
	for _, m := range t.Members {
		for i, path := range m.Embedding() {
			if key := shape.GoPath(path); !checked[key] {
				checked[key] = true
				changed := jen.Parens(e.at("old", path...).Op("==").Nil()).Op("!=").Parens(e.at("now", path...).Op("==").Nil())
				body = append(body, when(append(e.notNil("now", m.Embedding()[:i]), changed), e.replace(t), jen.Return())...)
			}
		}
	}
	for _, m := range t.Members {
		if m.Marker {
			continue
		}
		field, step := m.Field().Type, text(codec.Step(m.Name))
		conditions := e.notNil("now", m.Embedding())
		if m.Field().Optional {
			conditions = append(conditions, e.codec("Present").Call(
				e.id("p"), step, e.nonZero("old", m), e.nonZero("now", m), e.ref("now", m.Path...), e.fn(put, field)))
		}
		if descends(field) {
			body = append(body, when(conditions,
				e.codec("Descend").Call(e.id("p"), step, e.ref("old", m.Path...), e.ref("now", m.Path...), e.fn(diff, field)))...)
		} else {
			body = append(body, when(append(conditions, e.differs(field, m.Path)),
				e.codec("Replace").Call(e.id("p"), step, e.ref("now", m.Path...), e.fn(put, field)))...)
		}
	}
	return body
}
