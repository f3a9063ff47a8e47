package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// A loose value is an any that encoding/json or an SDK will write, and so may hold any type. What
// PutAny takes keeps its type, as do the types in looseForms. Anything else is replaced by its JSON.

var looseForms = func() map[string]func(*Reader) any {
	forms := maps.Clone(anyForms)
	forms["raw"], forms["binary"] = boxed(ParseRaw[json.RawMessage]), boxed(ParseBytes[[]byte])
	forms["number"] = boxed(ParseString[json.Number])
	forms["strings"] = boxed(func(r *Reader, v *[]string) { ParseSlice(r, v, ParseString) })
	return forms
}()

// keepsType reports whether a loose value is saved as it is.
func keepsType(v any) bool {
	switch v.(type) {
	case nil, bool, string, float64, []any, map[string]any, json.RawMessage, json.Number, []byte, []string,
		int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64, uintptr, float32:
		return true
	}
	return false
}

// jsonOf leaves HTML unescaped, since whoever writes the JSON again may not escape it.
func jsonOf(v any) (_ json.RawMessage, err error) {
	defer catchPanic(&err)
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(v)
	return bytes.TrimSpace(data.Bytes()), err
}

// standIn returns what a value of another type is saved as: what encoding/json
// reads from its JSON or, if that would be written otherwise, the JSON itself.
func standIn(v any) (any, error) {
	data, err := jsonOf(v)
	var plain any
	if err != nil || json.Unmarshal(data, &plain) != nil {
		return data, err
	}
	if again, err := jsonOf(plain); err != nil || !bytes.Equal(again, data) {
		return data, nil
	}
	return plain, nil
}

func unwritable(v any) string {
	return fmt.Sprintf("it holds a %T, which encoding/json cannot write; keep only data there", v)
}

// PutLoose writes a loose value.
func PutLoose(w *Writer, b []byte, v *any) []byte {
	switch x := (*v).(type) {
	case []any:
		if x != nil {
			return PutSlice(w, b, &x, PutLoose)
		}
	case map[string]any:
		if x != nil {
			return PutMap(w, b, &x, anyKeys, PutLoose)
		}
	case json.RawMessage:
		return append(PutRaw(w, openForm(b, "raw"), &x), '}')
	case json.Number:
		return append(PutString(w, openForm(b, "number"), &x), '}')
	case []byte:
		return append(PutBytes(w, openForm(b, "binary"), &x), '}')
	case []string:
		return append(PutSlice(w, openForm(b, "strings"), &x, PutString), '}')
	}
	if keepsType(*v) {
		return PutAny(w, b, v)
	}
	plain, err := standIn(*v)
	if err != nil {
		w.fail(b, unwritable(*v), err)
	}
	return PutLoose(w, b, &plain)
}

// ParseLoose reads what PutLoose writes.
func ParseLoose(r *Reader, v *any) { parseAny(r, v, looseForms, ParseLoose) }

// SameLoose compares loose values.
func SameLoose(a, b *any) bool { return sameLoose(*a, *b) }

func sameLoose(a, b any) bool {
	var err error
	if !keepsType(a) {
		a, err = standIn(a)
	}
	if err == nil && !keepsType(b) {
		b, err = standIn(b)
	}
	if err != nil {
		return false
	}
	switch x := a.(type) {
	case []any:
		y, ok := b.([]any)
		return ok && SameLength(x, y) && slices.EqualFunc(x, y, sameLoose)
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && (x == nil) == (y == nil) && maps.EqualFunc(x, y, sameLoose)
	case json.RawMessage:
		return sameItems(x, b)
	case []byte:
		return sameItems(x, b)
	case []string:
		return sameItems(x, b)
	case json.Number:
		return a == b
	}
	return sameAny(a, b)
}

func sameItems[S ~[]E, E comparable](a S, other any) bool {
	b, ok := other.(S)
	return ok && SameLength(a, b) && slices.Equal(a, b)
}

// OwnLoose is the Unsharer of a loose value, and of one that PutAny accepts.
func OwnLoose(o *Owner, v *any) {
	switch x := (*v).(type) {
	case []any:
		ownBoxed(o, v, x, OwnLoose)
	case map[string]any:
		mark := o.Writes()
		if OwnMap(o, &x, OwnLoose); o.Wrote(mark) {
			*v = x
		}
	case json.RawMessage:
		ownBoxed(o, v, x, nil)
	case []byte:
		ownBoxed(o, v, x, nil)
	case []string:
		ownBoxed(o, v, x, nil)
	case complex64, complex128:
	default:
		if !keepsType(x) {
			plain, _ := standIn(x) // the value has been accepted
			Set(o, v, plain)
			OwnLoose(o, v)
		}
	}
}

func ownBoxed[S ~[]E, E any](o *Owner, v *any, items S, own Unsharer[E]) {
	mark := o.Writes()
	if OwnSlice(o, &items, own); o.Wrote(mark) {
		*v = items
	}
}
