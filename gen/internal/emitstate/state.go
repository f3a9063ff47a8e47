package emitstate

import (
	"go/types"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

func (e *Emitter) merge(t *shape.Type) *jen.Statement {
	return e.declare("Merge%", t, func(name string) jen.Code {
		var body []jen.Code
		for _, part := range t.Parts() {
			changed := e.compare(part.Type, false, "branch", "base", part.Path...)
			if f := part.Field(); f != nil && f.Merge != nil {
				body = append(body, jen.Commentf("%s: merge %s", part.Name(), f.Merge.Kind))
				body = append(body, jen.If(e.assigns(part).Op("||").Add(changed)).Block(e.rule(part)))
				continue
			}
			set := e.at("merged", part.Path...).Op("=").Add(e.at("branch", part.Path...))
			if !part.Type.Flat() && (part.Type.Opaque() || part.Type.Kind == shape.Array) {
				// An assignment would fail go vet if the value held a lock.
				set = e.codec("CopyValue").Call(e.ref("merged", part.Path...), e.ref("branch", part.Path...))
			}
			body = append(body, when([]jen.Code{changed, e.id("m").Dot("Claim").Call(jen.Lit(part.Name()))}, set)...)
		}
		for _, part := range t.Transients() {
			body = append(body, e.carry(part)...)
		}
		states := jen.List(e.id("merged"), e.id("base"), e.id("branch")).Add(e.pointerTo(t))
		return jen.Commentf("%s folds one branch's changes, relative to base, into merged.", name).
			Line().Func().Id(name).Params(e.id("m").Op("*").Add(e.spec("Merge")), states).Block(body...)
	})
}

// assigns returns the condition that the branch is a writer of a part, whatever value it left.
func (e *Emitter) assigns(part shape.Part) *jen.Statement {
	return e.id("m").Dot("Assigns").Call(jen.Lit(part.Name()))
}

// keyParser returns the function that reads a map's keys in a node's Writes.
func (e *Emitter) keyParser(key *shape.Type) jen.Code {
	switch key.Kind {
	case shape.String:
		return e.spec("StringKey")
	case shape.Int, shape.Uint:
		return e.spec("IntegerKey")
	}
	return jen.Nil()
}

// rule returns the call that folds in a part by its merge rule.
func (e *Emitter) rule(part shape.Part) jen.Code {
	call := func(rule string, withBase bool, extra ...jen.Code) jen.Code {
		args := []jen.Code{e.id("m"), jen.Lit(part.Name()), e.ref("merged", part.Path...)}
		if withBase {
			args = append(args, e.ref("base", part.Path...))
		}
		return e.spec(rule).Call(append(append(args, e.ref("branch", part.Path...)), extra...)...)
	}
	f, t := part.Field(), part.Type
	switch kind := f.Merge.Kind; {
	case kind == "append" && t.Kind == shape.Bytes:
		return call("Append", true, e.codec("SameValue"))
	case kind == "append":
		return call("Append", true, e.fn(same, t.Elem))
	case kind == "keys":
		return call("Keys", true, e.fn(same, t.Elem), e.keyParser(t.Key))
	case kind == "sum":
		return call("Sum", true)
	case kind == "func":
		return call("Func", true, e.fn(duplicate, t), e.scope.instance(f.Merge.Func, f.MergeArgs))
	case t.Kind == shape.Time && kind != "last":
		return call(map[string]string{"min": "Earliest", "max": "Latest"}[kind], false)
	default:
		return call(map[string]string{"min": "Min", "max": "Max", "last": "Last"}[kind], false)
	}
}

func (e *Emitter) index(t *shape.Type, indexes []shape.Index) *jen.Statement {
	return e.declare("Index%", t, func(name string) jen.Code {
		textByName := jen.Map(jen.String()).String()
		body := []jen.Code{e.id("index").Op(":=").Add(textByName).Values()}
		for _, index := range indexes {
			var pointers [][]*shape.Field
			for i, f := range index.Path {
				if f.Type.Kind == shape.Pointer {
					pointers = append(pointers, index.Path[:i+1])
				}
			}
			set := e.id("index").Index(text(index.Name)).Op("=").Add(e.indexText(index.Path))
			body = append(body, when(e.notNil("v", pointers), set)...)
		}
		return jen.Func().Id(name).Params(e.id("v").Add(e.pointerTo(t))).Add(textByName).Block(append(body, jen.Return(e.id("index")))...)
	})
}

func (e *Emitter) indexText(path []*shape.Field) jen.Code {
	t, value, pointer := path[len(path)-1].Type, e.at("v", path...), e.ref("v", path...)
	if t.Kind == shape.Pointer {
		t, value, pointer = t.Elem, jen.Op("*").Add(value), value
	}
	if t.Kind == shape.Quoted {
		t = t.Elem
	}
	switch {
	case types.Identical(t.Go, types.Typ[types.String]):
		return value
	case t.Kind == shape.String:
		return jen.String().Call(value)
	case t.Kind == shape.Time:
		return e.scope.Qual("time", "Time").Call(value).Dot("UTC").Call().Dot("Format").Call(e.scope.Qual("time", "RFC3339Nano"))
	}
	return e.codec("Text").Call(pointer, e.fn(put, t))
}
