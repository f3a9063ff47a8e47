package codec

import (
	"fmt"
	"math/bits"
	"slices"
)

// MaxDepth is how many pointers, slices, maps and interfaces may lie on the
// way from a root to a value.
const MaxDepth = 100_000

var tooDeep = fmt.Sprintf("it is nested more than %d levels deep", MaxDepth)

// watchDepth is where the watch for cycles begins. It is a power of two.
const watchDepth = 8

// A Writer is the state of one encoding, apart from its bytes.
type Writer struct {
	// depth counts the pointers, slices and maps on the current path.
	depth, interfaces int
	// hiddenAt is where the outermost secret field being written starts, if hidden is set.
	hiddenAt int
	hidden   bool
	// dry is set when only failures are of interest, so text can be left out.
	dry bool
	// sketching is set while types with marshalers are written by their fields alone, to be compared.
	sketching bool
	// plain is set while they are written by their marshalers alone.
	plain bool
	// marks are the references on the current path at each depth that is a power
	// of two. A walk round a cycle soon meets one again (Brent's method).
	marks []any
}

// enterPointer notes a step through a pointer. Like the two below, it pairs with leave.
func (w *Writer) enterPointer(b []byte, pointer any) {
	if w.depth++; w.depth >= watchDepth {
		w.watch(b, pointer)
	}
}

func enterSlice[E any](w *Writer, b []byte, items []E) {
	type identity struct {
		first  *E
		length int
	}
	if w.depth++; w.depth >= watchDepth {
		id := identity{length: len(items)}
		if len(items) > 0 {
			id.first = &items[0]
		}
		w.watch(b, id)
	}
}

func (w *Writer) enterMap(b []byte, m any) {
	if w.depth++; w.depth >= watchDepth {
		w.watch(b, fmt.Sprintf("%p", m))
	}
}

func (w *Writer) leave() { w.depth-- }

// enterInterface counts apart from the others: an interface has no identity to watch.
func (w *Writer) enterInterface(b []byte) {
	w.interfaces++
	w.checkDepth(b)
}

func (w *Writer) leaveInterface() { w.interfaces-- }

func (w *Writer) checkDepth(b []byte) {
	if w.depth+w.interfaces > MaxDepth {
		w.fail(b, tooDeep, nil)
	}
}

func (w *Writer) watch(b []byte, identity any) {
	w.checkDepth(b)
	above := bits.Len(uint(w.depth-1) / watchDepth)
	for _, mark := range w.marks[:above] {
		if mark == identity {
			w.fail(b, "it contains itself, and a cycle cannot be saved; keep an id or an index instead", nil)
		}
	}
	if w.depth&(w.depth-1) == 0 {
		w.marks = append(w.marks[:above], identity)
	}
}

// fail gives up on the value that would follow b.
func (w *Writer) fail(b []byte, reason string, cause error) {
	if w.hidden {
		b, cause = b[:w.hiddenAt], nil
	}
	panic(&failure{before: string(b), reason: reason, cause: cause})
}

// PutSecret writes a secret field, in which errors show no path.
func PutSecret[T any](w *Writer, b []byte, v *T, put Putter[T]) []byte {
	if w.hidden {
		return put(w, b, v)
	}
	w.hidden, w.hiddenAt = true, len(b)
	b = put(w, b, v)
	w.hidden = false
	return b
}

// makeRoom grows a buffer that is about to fill up, going by the elements that
// a container has written since offset start. Left to append, a large buffer
// would grow by a quarter at a time.
func makeRoom(b []byte, start, done, total int) []byte {
	const fewElements = 8
	if done < fewElements || int64(cap(b)-len(b))*int64(done) > 2*int64(len(b)-start) {
		return b
	}
	written := len(b) - start
	rest := min(total-done, 7*done) * (written/done + 1)
	return slices.Grow(b, rest+rest/16)
}

// Comma prepares for a member that may be the first of its object.
func Comma(b []byte) []byte {
	if b[len(b)-1] == '{' {
		return b
	}
	return append(b, ',')
}

// Reserved starts the member names of the forms that plain JSON lacks, such as
// {"$go:bytes":"/w=="}. Map keys that start with it are escaped.
const Reserved = "$go:"

// openForm starts such a form. The caller writes its value and the closing brace.
func openForm(b []byte, name string) []byte {
	b = append(b, `{"`+Reserved...)
	b = append(b, name...)
	return append(b, `":`...)
}

// Format numbers the encoding. It is part of each shape's hash, so raising it
// keeps patches from being applied to documents in an earlier encoding.
const Format = 1
