package shape

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"
)

// A Kind is a way of saving values.
type Kind string

// The kinds. Their text appears in takeln.lock.
const (
	Bool    Kind = "bool"
	Int     Kind = "int"
	Uint    Kind = "uint"
	Float   Kind = "float"
	Complex Kind = "complex"
	String  Kind = "string"
	Number  Kind = "number" // json.Number
	Bytes   Kind = "bytes"
	Raw     Kind = "raw" // json.RawMessage
	Time    Kind = "time"
	Any     Kind = "any"

	Struct  Kind = "struct"
	Pointer Kind = "pointer"
	Slice   Kind = "slice"
	Array   Kind = "array"
	Map     Kind = "map"
	Union   Kind = "oneof"
	Quoted  Kind = "quoted" // Elem, under the json option "string"

	JSONMarshaler Kind = "marshaler"
	TextMarshaler Kind = "text"
	Reflected     Kind = "json" // under the tag takeln:"json"
)

// The kinds that are only found within an [Inside].
const (
	Fields Kind = "fields" // a struct
	Option Kind = "option" // an SDK's param.Opt of Elem
	Loose  Kind = "loose"  // an any, which may hold any type
)

// A Type is the model of one saved Go type. A Go type has several models if
// fields save it in different ways.
type Type struct {
	Go   types.Type
	Kind Kind
	// Bits is the size of a number. That of int, uint and uintptr is taken to be 64.
	Bits int
	// Len is the length of an Array.
	Len       int
	Key, Elem *Type
	Doc       string
	// Enum holds the constants of a string or integer type that has a list of choices, in source order.
	Enum []constant.Value

	// Fields are a Struct as Go sees it, and Members as JSON does.
	Fields  []*Field
	Members []*Member
	// Dropped lists the names of members whose saved data may go.
	Dropped []string

	Variants []*Variant

	// Inside is set for an opaque type whose fields are within reach. The rest describes what lies in one.
	Inside *Inside
	// Params is the SDK's package param, for its request structs, options, slices and maps.
	Params *types.Package
	// Skips says that a struct has other fields, which encoding/json does not save.
	Skips bool
	// MayBeOmitted says that it matters whether a value is zero.
	MayBeOmitted bool

	dropped  []Name
	problems []problem
}

// A Field is a field that generated code can select.
type Field struct {
	Var *types.Var
	// Type is nil for a transient field.
	Type          *Type
	Secret, Index bool
	// Optional marks a field that is left out when it is zero.
	Optional bool
	Doc      string
	Merge    *MergeRule
	// MergeArgs are the type arguments of a generic Merge.Func.
	MergeArgs []types.Type

	pos token.Position
	// savedAs is the name in the json tag, if any.
	savedAs string
	// depth counts the embedded structs, themselves out of reach, that promote the field.
	depth    int
	was      []Name
	problems []problem
}

// Name returns the field's name in Go.
func (f *Field) Name() string { return f.Var.Name() }

// A Member is a member of a struct's JSON object.
type Member struct {
	Name string
	// Path leads through embedded structs, and pointers to them, to the field.
	Path []*Field
	// Marker is set if the member only says that the embedded pointer at Path is not nil.
	Marker bool
	// Was lists earlier names.
	Was []string
}

// Field returns the last field of the member's path.
func (m *Member) Field() *Field { return m.Path[len(m.Path)-1] }

// Secret reports whether the member is secret, or promoted from a field that is.
func (m *Member) Secret() bool {
	return slices.ContainsFunc(m.Path, func(f *Field) bool { return f.Secret })
}

// Embedding returns the paths of the embedded pointers that must not be nil for
// the member to be written, outermost first.
func (m *Member) Embedding() (pointers [][]*Field) {
	for i, f := range m.Path {
		if f.Type.Kind == Pointer && (m.Marker || i < len(m.Path)-1) {
			pointers = append(pointers, m.Path[:i+1])
		}
	}
	return pointers
}

// A Variant is a type that a Union may hold.
type Variant struct {
	// Name is the member under which its values are saved.
	Name string
	Type *Type
	// movedName is what Name was for an earlier takelngen on Go 1.27.
	movedName string
}

// Names returns the members from which the variant's values load.
func (v *Variant) Names() []string { return slices.Compact([]string{v.Name, v.movedName}) }

func (t *Type) is(kinds ...Kind) bool { return slices.Contains(kinds, t.Kind) }

// field returns the struct's field with the given Go name, or nil.
func (t *Type) field(name string) *Field {
	if i := slices.IndexFunc(t.Fields, func(f *Field) bool { return f.Name() == name }); i >= 0 {
		return t.Fields[i]
	}
	return nil
}

// Opaque reports whether t is saved by code that the generator does not write.
func (t *Type) Opaque() bool { return t.is(JSONMarshaler, TextMarshaler, Reflected) }

// Nullable reports whether a value of t may be written as null.
func (t *Type) Nullable() bool {
	return t.is(Bytes, Raw, Any, Pointer, Slice, Map, Union, JSONMarshaler, Reflected, Option, Loose)
}

// Flat reports whether assignment makes a deep copy of t.
func (t *Type) Flat() bool {
	switch t.Kind {
	case Struct:
		return !slices.ContainsFunc(t.Fields, func(f *Field) bool {
			return f.Type == nil && holdsLock(f.Var.Type()) || f.Type != nil && !f.Type.Flat()
		})
	case Fields:
		return t.Params == nil && !t.Skips && !slices.ContainsFunc(t.Fields, func(f *Field) bool { return !f.Type.Flat() })
	case Array:
		return t.Elem.Flat()
	case JSONMarshaler, TextMarshaler, Reflected:
		return !holdsLock(t.Go) && !holdsInline(t.Go, isReference)
	}
	return !t.is(Bytes, Raw, Any, Loose, Pointer, Slice, Map, Union)
}

// Exact reports whether == tells exactly if two values of t are saved alike.
func (t *Type) Exact() bool {
	switch t.Kind {
	case Struct:
		return types.Comparable(t.Go) && !slices.ContainsFunc(t.Fields, func(f *Field) bool { return f.Type == nil || !f.Type.Exact() })
	case Array, Quoted, Option:
		return t.Elem.Exact()
	}
	return t.is(Bool, Int, Uint, String, Number)
}

// EqualIsSame reports whether values of an opaque type that are == need no marshaling to be compared.
func (t *Type) EqualIsSame() bool {
	return t.Flat() && types.Comparable(t.Go) &&
		!holdsInline(t.Go, func(t types.Type) bool { return hasInfo(t, types.IsFloat|types.IsComplex) })
}

// Fallible reports whether some value of t cannot be copied.
func (t *Type) Fallible() bool {
	return len(t.Recursive()) > 0 || slices.ContainsFunc(t.Reachable(), func(t *Type) bool {
		return t.is(Any, Union) || t.Opaque() && !t.Flat() || t.Kind == Map && t.Key.Kind == Float
	})
}

// HasTransient reports whether a transient field lies anywhere within t.
func (t *Type) HasTransient() bool {
	return slices.ContainsFunc(t.Reachable(), func(t *Type) bool {
		return slices.ContainsFunc(t.Fields, func(f *Field) bool { return f.Type == nil })
	})
}

func (t *Type) children() (children []*Type) {
	if t.Key != nil {
		children = append(children, t.Key)
	}
	if t.Elem != nil {
		children = append(children, t.Elem)
	}
	for _, f := range t.Fields {
		if f.Type != nil {
			children = append(children, f.Type)
		}
	}
	for _, v := range t.Variants {
		children = append(children, v.Type)
	}
	return children
}

// Reachable returns t and each type within it, once.
func (t *Type) Reachable() []*Type {
	all, seen := []*Type{t}, map[*Type]bool{t: true}
	for i := 0; i < len(all); i++ {
		for _, child := range all[i].children() {
			if !seen[child] {
				all, seen[child] = append(all, child), true
			}
		}
	}
	return all
}

// Recursive returns types within t that contain themselves: one on each cycle.
func (t *Type) Recursive() map[*Type]bool {
	recursive, open := map[*Type]bool{}, map[*Type]bool{}
	var visit func(*Type)
	visit = func(t *Type) {
		if isOpen, seen := open[t]; seen {
			if isOpen {
				recursive[t] = true
			}
			return
		}
		open[t] = true
		for _, child := range t.children() {
			visit(child)
		}
		open[t] = false
	}
	visit(t)
	return recursive
}
