package emitstate

import (
	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

// updater returns the codec.Updater of a state, or of a struct within it. The type is not flat.
func (e *Emitter) updater(t *shape.Type) *jen.Statement {
	return e.declare("Update%", t, func(name string) jen.Code {
		values := jen.List(e.id("dst"), e.id("src")).Add(e.pointerTo(t))
		head := jen.Func().Id(name).Params(e.id("c").Op("*").Add(e.codec("Changes")), values)
		if t.Kind == shape.Struct {
			return head.Block(e.copyStruct(t, e.updatePart)...)
		}
		return head.Block(e.updatePart(t))
	})
}

func (e *Emitter) updatePart(t *shape.Type, path ...*shape.Field) jen.Code {
	call := func(callee *jen.Statement, extra ...jen.Code) jen.Code {
		return callee.Call(append([]jen.Code{e.id("c"), e.ref("dst", path...), e.ref("src", path...)}, extra...)...)
	}
	switch {
	case t.Kind == shape.Struct:
		return call(e.updater(t))
	case t.Kind == shape.Pointer && t.Elem.Kind == shape.Struct && !t.Elem.Flat():
		return call(e.codec("UpdatePointer"), e.updater(t.Elem))
	case t.HasTransient():
		// A comparison does not see those fields change.
		return e.copyPart(t, path...)
	case t.Kind == shape.Slice:
		return call(e.codec("UpdateSlice"), e.fn(duplicate, t), e.fn(duplicate, t.Elem))
	case t.Kind == shape.Map:
		return call(e.codec("UpdateMap"), e.fn(duplicate, t), e.fn(duplicate, t.Elem))
	}
	return call(e.codec("Update"), e.fn(duplicate, t))
}

// differs returns the condition that a field which is replaced whole has changed.
func (e *Emitter) differs(t *shape.Type, path []*shape.Field) jen.Code {
	if t.Flat() {
		return e.compare(t, false, "old", "now", path...)
	}
	return e.codec("Differs").Call(e.id("p"), e.ref("old", path...), e.ref("now", path...), e.fn(same, t))
}
