package codec

import "bytes"

// PutPointer writes null or what the pointer points to, which is never null.
func PutPointer[P ~*T, T any](w *Writer, b []byte, v *P, put Putter[T]) []byte {
	if *v == nil {
		return append(b, "null"...)
	}
	w.enterPointer(b, *v)
	b = put(w, b, *v)
	w.leave()
	return b
}

// ParsePointer reads what PutPointer writes.
func ParsePointer[P ~*T, T any](r *Reader, v *P, parse Parser[T]) {
	if !r.null() {
		parseTarget(r, v, parse)
	}
}

func parseTarget[P ~*T, T any](r *Reader, v *P, parse Parser[T]) {
	r.enter()
	*v = new(T)
	parse(r, *v)
	r.leave()
}

// PutPointerToNullable is PutPointer for a target that may be written as null.
// The ptr form goes around such a target, and around one that looks like that form.
func PutPointerToNullable[P ~*T, T any](w *Writer, b []byte, v *P, put Putter[T]) []byte {
	start := len(b)
	b = PutPointer(w, b, v, put)
	target := b[start:]
	if *v == nil || string(target) != "null" && !isPointerForm(target) {
		return b
	}
	target = bytes.Clone(target)
	return append(append(openForm(b[:start], "ptr"), target...), '}')
}

func isPointerForm(value []byte) bool {
	return value[0] == '{' && bytes.HasPrefix(bytes.TrimLeft(value[1:], " \t\r\n"), []byte(`"`+Reserved)) &&
		(&Reader{s: value}).form("ptr")
}

// ParsePointerToNullable reads what PutPointerToNullable writes.
func ParsePointerToNullable[P ~*T, T any](r *Reader, v *P, parse Parser[T]) {
	if !r.form("ptr") {
		ParsePointer(r, v, parse)
		return
	}
	parseTarget(r, v, parse)
	r.closeForm()
}

// SamePointer compares what two pointers point to.
func SamePointer[P ~*T, T any](a, b *P, same Comparer[T]) bool {
	return *a == *b || *a != nil && *b != nil && same(*a, *b)
}

// CopyPointer copies what a pointer points to.
func CopyPointer[P ~*T, T any](dst, src *P, copyTarget Copier[T]) {
	if *src == nil {
		*dst = nil
		return
	}
	Ensure(dst)
	copyTarget(*dst, *src)
}

// Ensure gives a nil pointer something to point to.
func Ensure[P ~*T, T any](v *P) {
	if *v == nil {
		*v = new(T)
	}
}

// DiffTargets is the Differ of two pointers that are not nil.
func DiffTargets[P ~*T, T any](p *Patch, old, now *P, target Parts[T]) {
	p.w.enterPointer(nil, *now)
	target.diff(p, *old, *now)
	p.w.leave()
}
