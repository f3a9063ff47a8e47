package codec

import (
	"fmt"
	"strings"
)

// PutVariant writes the value of a oneof interface as an object with one member,
// named after its type. Head is that object up to the colon.
func PutVariant[T any](w *Writer, b []byte, head string, v T, put Putter[T]) []byte {
	w.enterInterface(b)
	b = put(w, append(b, head...), &v)
	w.leaveInterface()
	return append(b, '}')
}

// Stranger fails on the value of a oneof interface whose type is not listed.
func Stranger(w *Writer, b []byte, v any) []byte {
	w.fail(b, fmt.Sprintf("it holds a %T, which its //takeln:oneof does not list", v), nil)
	return b
}

// Variant returns which of the named types comes next, or -1 after a null.
// Call ParseVariant for the rest.
func (r *Reader) Variant(names ...string) int {
	if r.null() {
		return -1
	}
	if r.openObject() {
		name := r.name()
		for i := range names {
			if names[i] == name {
				return i
			}
		}
	}
	r.failAt(r.i, "expected one of the types that //takeln:oneof lists: "+strings.Join(names, ", "), nil)
	return -1
}

// ParseVariant reads the value of a oneof interface.
func ParseVariant[T any](r *Reader, parse Parser[T]) T {
	var v T
	r.enter()
	parse(r, &v)
	r.leave()
	r.closeForm()
	return v
}

// CopyVariant returns a copy of src, made in the memory of dst if that is a T too.
func CopyVariant[T any](dst any, src T, copyValue Copier[T]) T {
	v, _ := dst.(T)
	copyValue(&v, &src)
	return v
}

// DiffVariant compares two values of a oneof interface that have the same type.
func DiffVariant[T any](p *Patch, step string, old, now T, value Parts[T]) {
	p.w.enterInterface(nil)
	p.at(step, func() { value.diff(p, &old, &now) })
	p.w.leaveInterface()
}
