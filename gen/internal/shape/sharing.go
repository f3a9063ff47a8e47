package shape

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// Shared returns the parts of t that must be copied anew so that no two parts
// share memory. Of several that could share only with each other, it spares the first.
func (t *Type) Shared() (shared []Part) {
	kept := new(census)
	kept.places(t, 1)
	for _, part := range t.split(nil, func(*Field) bool { return true }) {
		own := &census{visits: map[*Type]int{}}
		own.references(part.Type, 1)
		if own.overlaps(own, 2) || own.overlaps(kept, 1) || kept.overlaps(own, 1) {
			shared = append(shared, part)
			continue
		}
		own.held.Iterate(func(t types.Type, n any) { tally(&kept.held, t, n.(int)) })
		own.reached.Iterate(func(t types.Type, n any) { tally(&kept.reached, t, n.(int)) })
	}
	return shared
}

// A census counts pieces of memory by the type of reference that could lead to
// them. Any count from 2 on means "several".
type census struct {
	// held counts all of them, and reached those that a reference does lead to.
	held, reached typeutil.Map
	visits        map[*Type]int
}

const several = 2

func tally(counts *typeutil.Map, t types.Type, n int) {
	before, _ := counts.At(t).(int)
	counts.Set(t, before+n)
}

// overlaps reports whether a reference in c could lead to at least n pieces of other.
func (c *census) overlaps(other *census, n int) bool {
	return slices.ContainsFunc(c.reached.Keys(), func(t types.Type) bool {
		held, _ := other.held.At(t).(int)
		return held >= n
	})
}

// places counts the memory of n values of t themselves.
func (c *census) places(t *Type, n int) {
	tally(&c.held, types.NewPointer(t.Go.Underlying()), n)
	if t.Kind == Array {
		tally(&c.held, types.NewSlice(t.Elem.Go), n)
		c.places(t.Elem, several)
	}
	for _, f := range t.Fields {
		if f.Type != nil {
			c.places(f.Type, n)
		}
	}
}

// references counts the memory that n values of t refer to.
func (c *census) references(t *Type, n int) {
	if t.Flat() || c.visits[t] >= several {
		return
	}
	c.visits[t] += n
	refer := func(by types.Type, n int) {
		tally(&c.held, by, n)
		tally(&c.reached, by, n)
	}
	switch t.Kind {
	case Any:
		refer(t.Go, several)
	case Pointer:
		tally(&c.reached, types.NewPointer(t.Elem.Go.Underlying()), n)
		c.places(t.Elem, n)
		c.references(t.Elem, n)
	case Slice, Map:
		refer(t.Go.Underlying(), n)
		c.places(t.Elem, several)
		c.references(t.Elem, several)
	case Array:
		c.references(t.Elem, several)
	case Struct, Union:
		for _, child := range t.children() {
			c.references(child, n)
		}
	case Bytes, Raw:
		refer(bytesType, n)
	default:
		// Marshaling every item of a list in every step would cost too much.
		if n < several {
			refer(t.Go.Underlying(), n)
		}
	}
}
