package codec

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

var anyKeys = StringKeys[string]()

// PutAny writes a basic value, a []any or a map[string]any. Where plain JSON
// would come back as another type, a form names the type: {"$go:int":1}.
func PutAny(w *Writer, b []byte, v *any) []byte {
	switch x := (*v).(type) {
	case nil:
		return append(b, "null"...)
	case bool:
		return PutBool(w, b, &x)
	case string:
		return w.string(b, x)
	case float64:
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return append(PutFloat64(w, openForm(b, "float64"), &x), '}')
		}
		return PutFloat64(w, b, &x)
	case []any:
		if x == nil {
			return append(openForm(b, "slice"), "null}"...)
		}
		return PutSlice(w, b, &x, PutAny)
	case map[string]any:
		if x == nil {
			return append(openForm(b, "map"), "null}"...)
		}
		return PutMap(w, b, &x, anyKeys, PutAny)
	case int:
		b = PutInt(w, openForm(b, "int"), &x)
	case int8:
		b = PutInt(w, openForm(b, "int8"), &x)
	case int16:
		b = PutInt(w, openForm(b, "int16"), &x)
	case int32:
		b = PutInt(w, openForm(b, "int32"), &x)
	case int64:
		b = PutInt(w, openForm(b, "int64"), &x)
	case uint:
		b = PutUint(w, openForm(b, "uint"), &x)
	case uint8:
		b = PutUint(w, openForm(b, "uint8"), &x)
	case uint16:
		b = PutUint(w, openForm(b, "uint16"), &x)
	case uint32:
		b = PutUint(w, openForm(b, "uint32"), &x)
	case uint64:
		b = PutUint(w, openForm(b, "uint64"), &x)
	case uintptr:
		b = PutUint(w, openForm(b, "uintptr"), &x)
	case float32:
		b = PutFloat32(w, openForm(b, "float32"), &x)
	case complex64:
		b = PutComplex64(w, openForm(b, "complex64"), &x)
	case complex128:
		b = PutComplex128(w, openForm(b, "complex128"), &x)
	default:
		w.fail(b, fmt.Sprintf("it holds a %T, but an any can save only basic types, []any and map[string]any; "+
			`give the field a concrete type, list its types with //takeln:oneof, or tag it or a field around it takeln:"json"`, x), nil)
	}
	return append(b, '}')
}

// anyForms parses the values of the forms that PutAny writes.
var anyForms = map[string]func(*Reader) any{
	"int": boxed(ParseInt[int]), "int8": boxed(ParseInt[int8]), "int16": boxed(ParseInt[int16]),
	"int32": boxed(ParseInt[int32]), "int64": boxed(ParseInt[int64]),
	"uint": boxed(ParseUint[uint]), "uint8": boxed(ParseUint[uint8]), "uint16": boxed(ParseUint[uint16]),
	"uint32": boxed(ParseUint[uint32]), "uint64": boxed(ParseUint[uint64]), "uintptr": boxed(ParseUint[uintptr]),
	"float32": boxed(ParseFloat32[float32]), "float64": boxed(ParseFloat64[float64]),
	"complex64": boxed(ParseComplex64[complex64]), "complex128": boxed(ParseComplex128[complex128]),
	"slice": boxed(parseNull[[]any]), "map": boxed(parseNull[map[string]any]),
	"bytes": func(r *Reader) any { return string(r.base64()) },
}

func boxed[T any](parse Parser[T]) func(*Reader) any {
	return func(r *Reader) any {
		var v T
		parse(r, &v)
		return v
	}
}

func parseNull[T any](r *Reader, _ *T) {
	if !r.null() {
		r.expected("null")
	}
}

// ParseAny reads what PutAny writes.
func ParseAny(r *Reader, v *any) { parseAny(r, v, anyForms, ParseAny) }

func parseAny(r *Reader, v *any, forms map[string]func(*Reader) any, within Parser[any]) {
	switch r.peek() {
	case 'n':
		parseNull(r, v)
	case 't', 'f':
		*v = r.bool()
	case '"':
		*v = r.string()
	case '[':
		var items []any
		ParseSlice(r, &items, within)
		*v = items
	case '{':
		start := r.i
		if parse := forms[r.anyForm()]; parse != nil {
			*v = parse(r)
			r.closeForm()
			return
		}
		r.i = start
		var members map[string]any
		ParseMap(r, &members, anyKeys, within)
		*v = members
	default:
		*v = r.float(64)
	}
}

// SameAny compares values and their types. What cannot be saved is the same as nothing.
func SameAny(a, b *any) bool { return sameAny(*a, *b) }

func sameAny(a, b any) bool {
	switch x := a.(type) {
	case nil, bool, string, int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, uintptr:
		return a == b
	case float64:
		y, ok := b.(float64)
		return ok && SameFloat(&x, &y)
	case float32:
		y, ok := b.(float32)
		return ok && SameFloat(&x, &y)
	case complex64:
		y, ok := b.(complex64)
		return ok && SameComplex(&x, &y)
	case complex128:
		y, ok := b.(complex128)
		return ok && SameComplex(&x, &y)
	case []any:
		y, ok := b.([]any)
		return ok && (x == nil) == (y == nil) && slices.EqualFunc(x, y, sameAny)
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && (x == nil) == (y == nil) && maps.EqualFunc(x, y, sameAny)
	}
	return false
}

// CopyAny copies a value that PutAny accepts.
func CopyAny(dst, src *any) {
	if sameAny(*dst, *src) {
		return
	}
	switch to := (*dst).(type) {
	case []any:
		if from, ok := (*src).([]any); ok {
			CopySlice(&to, &from, CopyAny)
			*dst = to
			return
		}
	case map[string]any:
		if from, ok := (*src).(map[string]any); ok {
			CopyMap(&to, &from, CopyAny)
			*dst = to
			return
		}
	}
	*dst = cloneAny(*src)
}

func cloneAny(v any) any {
	switch x := v.(type) {
	case []any:
		x = slices.Clone(x)
		for i := range x {
			x[i] = cloneAny(x[i])
		}
		return x
	case map[string]any:
		x = maps.Clone(x)
		for k, value := range x {
			x[k] = cloneAny(value)
		}
		return x
	}
	return v
}

// DiffAny is the Differ of values that PutAny accepts.
func DiffAny(p *Patch, old, now *any) {
	if !Differs(p, old, now, SameAny) {
		return
	}
	parts := Parts[any]{PutAny, SameAny, DiffAny}
	switch x := (*old).(type) {
	case []any:
		if y, _ := (*now).([]any); x != nil && y != nil {
			DiffSlice(p, &x, &y, Match(x, y, SameAny), parts)
			return
		}
	case map[string]any:
		if y, _ := (*now).(map[string]any); x != nil && y != nil {
			DiffMap(p, &x, &y, anyKeys, parts)
			return
		}
	}
	Replace(p, "", now, PutAny)
}
