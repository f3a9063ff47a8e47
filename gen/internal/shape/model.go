package shape

import (
	"go/token"
	"go/types"
	"slices"
)

// A usage is what a field says about its type. It reaches through pointers,
// slices, arrays and maps, but not into structs.
type usage struct {
	oneOf *OneOf
	// reflected is set under the tag takeln:"json".
	reflected bool
}

// A modelKey tells models apart. An unnamed type goes by its parts, because
// identical struct types may carry different comments.
type modelKey struct {
	identity  int
	kind      Kind
	fields    *types.Struct
	key, elem *Type
	oneOf     token.Position
	reflected bool
	// inside is set for a part of an opaque type.
	inside bool
	view   view
}

// maxNesting stops at generic types that expand for ever, which only broken code has.
const maxNesting = 200

// intern returns the model with the given key, and whether it is new.
func (a *Analyzer) intern(t types.Type, key modelKey) (model *Type, fresh bool) {
	identity, known := a.identities.At(t).(int)
	if !known {
		identity = a.identities.Len()
		a.identities.Set(t, identity)
	}
	key.identity = identity
	if model = a.models[key]; model != nil {
		if !Nameable(model.Go, a.pkg) {
			model.Go = t // it may be an alias that is within reach
		}
		return model, false
	}
	model = &Type{Go: t, Kind: key.kind, Key: key.key, Elem: key.elem}
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		notes := a.src.Type(named.Obj())
		model.Doc, model.dropped = notes.Doc, notes.Dropped
	}
	a.models[key] = model
	return model, true
}

func (a *Analyzer) leaf(t types.Type, kind Kind) *Type {
	model, _ := a.intern(t, modelKey{kind: kind})
	return model
}

// reflected models a type that goes through encoding/json.
func (a *Analyzer) reflected(t types.Type) *Type {
	model, fresh := a.intern(t, modelKey{kind: Reflected})
	if fresh {
		a.lookInside(model)
	}
	return model
}

func refused(t types.Type, reason, fix string) *Type {
	return &Type{Go: t, problems: []problem{{reason: reason, fix: fix}}}
}

// named refuses a model whose type generated code would have to, but cannot, write out.
func (a *Analyzer) named(t *Type) *Type {
	if len(t.problems) > 0 || Nameable(t.Go, a.pkg) {
		return t
	}
	if slices.ContainsFunc(t.Reachable(), func(t *Type) bool { return t.Kind == "" }) {
		return t // what is wrong inside it says more
	}
	unnamed := refused(t.Go, "code in this package cannot name the type "+a.spell(t.Go),
		"use a type that is exported, not internal to another module, and not from C")
	unnamed.problems[0].suitsJSON = true
	return unnamed
}

func (a *Analyzer) model(t types.Type, use usage) *Type {
	instance, ok := types.Unalias(t).(*types.Named)
	if !ok || instance.TypeArgs().Len() == 0 {
		return a.classify(t, use)
	}
	generic := instance.Origin()
	if a.nesting[generic] < maxNesting {
		a.nesting[generic]++
		model := a.classify(t, use)
		// Once the count has reached the limit it stays, which refuses every instance.
		if a.nesting[generic] < maxNesting {
			a.nesting[generic]--
			return model
		}
	}
	return refused(t, "the generic type "+generic.Obj().Name()+" expands without end", "have it contain itself only with the same type arguments")
}

func (a *Analyzer) classify(t types.Type, use usage) *Type {
	switch {
	case IsTime(t):
		return a.leaf(t, Time)
	case isNamed(Namesake(t), "encoding/json", "RawMessage"):
		return a.leaf(t, Raw)
	case isNamed(t, "encoding/json", "Number"):
		return a.leaf(t, Number)
	case marshalsItself(t, "JSON"):
		return a.opaque(t, JSONMarshaler)
	case marshalsItself(t, "Text"):
		return a.opaque(t, TextMarshaler)
	case timeLike(t):
		return a.leaf(t, Time)
	}
	if _, isParam := types.Unalias(t).(*types.TypeParam); isParam {
		return refused(t, a.spell(t)+" is a type parameter", "give the generic type its type arguments")
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return a.basic(t, u)
	case *types.Struct:
		if use.reflected && showsJSON(t) || isResponse(t) {
			return a.reflected(t)
		}
		return a.structure(t, u)
	case *types.Interface:
		return a.union(t, u, use)
	case *types.Pointer:
		return a.container(t, Pointer, nil, u.Elem(), use)
	case *types.Slice:
		if types.Identical(u, bytesType) {
			return a.leaf(t, Bytes)
		}
		return a.container(t, Slice, nil, u.Elem(), use)
	case *types.Array:
		array := a.container(t, Array, nil, u.Elem(), use)
		array.Len = int(u.Len())
		return array
	case *types.Map:
		return a.container(t, Map, u.Key(), u.Elem(), use)
	case *types.Chan:
		return refused(t, "it is a channel", keepOnGraph)
	}
	return refused(t, "it is a func", keepOnGraph)
}

const keepOnGraph = "move it to the graph's struct, where dependencies live"

var basics = map[types.BasicKind]struct {
	kind Kind
	bits int
}{
	types.Bool: {Bool, 0}, types.String: {String, 0},
	types.Int: {Int, 64}, types.Int8: {Int, 8}, types.Int16: {Int, 16}, types.Int32: {Int, 32}, types.Int64: {Int, 64},
	types.Uint: {Uint, 64}, types.Uint8: {Uint, 8}, types.Uint16: {Uint, 16}, types.Uint32: {Uint, 32},
	types.Uint64: {Uint, 64}, types.Uintptr: {Uint, 64},
	types.Float32: {Float, 32}, types.Float64: {Float, 64}, types.Complex64: {Complex, 64}, types.Complex128: {Complex, 128},
}

func (a *Analyzer) basic(t types.Type, u *types.Basic) *Type {
	b, ok := basics[u.Kind()]
	if u.Kind() == types.UnsafePointer {
		return refused(t, "it is an unsafe.Pointer", "save what it points to instead")
	} else if !ok {
		return refused(t, "its type does not compile, or comes from C", "fix what go build reports, or use a Go type")
	}
	model, fresh := a.intern(t, modelKey{kind: b.kind})
	if fresh {
		model.Bits, model.Enum = b.bits, a.enum(t)
	}
	return model
}

func (a *Analyzer) container(t types.Type, kind Kind, key, elem types.Type, use usage) *Type {
	if use.reflected && (!Nameable(elem, a.pkg) || key != nil && !Nameable(key, a.pkg)) {
		return a.reflected(t)
	}
	parts := func() (k, e *Type) {
		if key != nil {
			k = a.named(a.mapKey(key))
		}
		return k, a.named(a.model(elem, use))
	}
	if _, named := types.Unalias(t).(*types.Named); !named {
		k, e := parts()
		model, _ := a.intern(t, modelKey{kind: kind, key: k, elem: e})
		return model
	}
	model, fresh := a.intern(t, use.key(kind))
	if fresh {
		model.Key, model.Elem = parts()
	}
	return model
}

func (use usage) key(kind Kind) modelKey {
	key := modelKey{kind: kind, reflected: use.reflected}
	if use.oneOf != nil {
		key.oneOf = use.oneOf.Pos
	}
	return key
}

// mapKey prefers a key's forms in the order that encoding/json does.
func (a *Analyzer) mapKey(t types.Type) *Type {
	u, isBasic := t.Underlying().(*types.Basic)
	switch {
	case hasInfo(t, types.IsString):
		return a.basic(t, u)
	case IsTime(t):
		return a.leaf(t, Time)
	case marshalsItself(t, "Text"):
		return a.opaque(t, TextMarshaler)
	case isBasic && !hasInfo(t, types.IsComplex):
		return a.basic(t, u)
	case !holdsInline(t, isReference):
		if key := a.model(t, usage{}); key.Exact() {
			return key
		}
	}
	return refused(t, "its keys, of type "+a.spell(t)+", would not come back equal",
		"use keys that are strings, numbers, structs of strings and integers, or have MarshalText and UnmarshalText")
}
