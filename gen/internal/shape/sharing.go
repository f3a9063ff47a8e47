package shape

import (
	"go/types"
	"slices"
)

// Shared returns the parts of t that could share memory with something else:
// with another part, or with whatever a node assigned to them.
func (t *Type) Shared() []Part {
	parts := t.split(nil, func(*Field) bool { return true })
	return slices.DeleteFunc(parts, func(p Part) bool { return p.Type.Flat() })
}

// ShallowItems reports whether t is a slice or map that is unshared by copying
// just its items. What lies inside an item's marshalers is left shared, as
// marshaling every item in every step would cost too much.
func (t *Type) ShallowItems() bool { return t.is(Slice, Map) && t.Elem.shallow() }

func (t *Type) shallow() bool {
	_, isPointer := t.Go.Underlying().(*types.Pointer)
	switch {
	case t.Flat():
		return true
	case isPointer || holdsLock(t.Go):
		return false
	case t.is(Struct, Array):
		return !slices.ContainsFunc(t.children(), func(child *Type) bool { return !child.shallow() })
	default:
		return t.Opaque()
	}
}
