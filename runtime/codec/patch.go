package codec

import (
	"strings"
	"sync"
)

// maxPatchDepth is the depth below which a changed value is replaced whole.
// Paths grow with depth, so patching each node of a long list would be quadratic.
const maxPatchDepth = 64

// A Patch is the state of one comparison.
type Patch struct {
	w Writer
	// b holds the operations from offset start on.
	b     []byte
	start int
	// path is the JSON Pointer of the values being compared, escaped for a JSON string.
	path    []byte
	scratch []byte

	// updates is set if the old value is to be brought up to date, by way of changes.
	updates bool
	changes Changes
	// elements counts the items, map values and variants on the current path.
	elements int
}

var patches = sync.Pool{New: func() any { return &Patch{changes: Changes{fields: map[any]finding{}}} }}

func newPatch() *Patch {
	p, _ := patches.Get().(*Patch)
	return p
}

func (p *Patch) release() {
	p.b, p.w, p.updates = nil, Writer{}, false
	p.changes.reset()
	patches.Put(p)
}

// Parts are the functions with which a container's Differ treats its elements.
type Parts[T any] struct {
	Put  Putter[T]
	Same Comparer[T]
	// Diff is nil for elements that are replaced whole.
	Diff Differ[T]
}

func (e Parts[T]) descends(p *Patch) bool {
	return e.Diff != nil && p.w.depth+p.w.interfaces < maxPatchDepth
}

func (e Parts[T]) diff(p *Patch, old, now *T) {
	if e.descends(p) || !e.Same(old, now) {
		e.change(p, old, now)
	}
}

// change is diff for values that are known to differ.
func (e Parts[T]) change(p *Patch, old, now *T) {
	if e.descends(p) {
		e.Diff(p, old, now)
	} else {
		Replace(p, "", now, e.Put)
	}
}

var tokenEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// Step returns the step to the named member, as the functions here take it:
// a JSON Pointer escaped for a JSON string. The empty step stays in place.
func Step(name string) string {
	step, _ := appendEscaped([]byte{'/'}, tokenEscaper.Replace(name))
	return string(step)
}

// Descend compares the values one step down.
func Descend[T any](p *Patch, step string, old, now *T, diff Differ[T]) {
	n := len(p.path)
	p.path = append(p.path, step...)
	diff(p, old, now)
	p.path = p.path[:n]
}

// at runs edit on the element one step down.
func (p *Patch) at(step string, edit func()) { p.atPath(append(p.path, step...), edit) }

func (p *Patch) atIndex(i int, edit func()) { p.atPath(appendInt(append(p.path, '/'), int64(i)), edit) }

func (p *Patch) atPath(path []byte, edit func()) {
	n := len(p.path)
	p.path = path
	p.elements++
	edit()
	p.elements--
	p.path = p.path[:n]
}

// begin writes an operation up to the end of its path.
func (p *Patch) begin(head, step string) []byte {
	separator := byte(',')
	if len(p.b) == p.start {
		separator = '['
	}
	return append(append(append(append(p.b, separator), head...), p.path...), step...)
}

// Replace sets the value one step down, which exists.
func Replace[T any](p *Patch, step string, v *T, put Putter[T]) {
	p.b = append(put(&p.w, append(p.begin(`{"op":"replace","path":"`, step), `","value":`...), v), '}')
}

// Add sets the value one step down, which does not exist.
func Add[T any](p *Patch, step string, v *T, put Putter[T]) {
	p.b = append(put(&p.w, append(p.begin(`{"op":"add","path":"`, step), `","value":`...), v), '}')
}

// Remove deletes the value one step down.
func (p *Patch) Remove(step string) {
	p.b = append(p.begin(`{"op":"remove","path":"`, step), `"}`...)
}

// Present handles a member that is left out when it is zero, as it comes or
// goes. It reports whether the member is in both objects, and still to be compared.
func Present[T any](p *Patch, step string, before, after bool, now *T, put Putter[T]) bool {
	if before && !after {
		p.Remove(step)
	} else if after && !before {
		Add(p, step, now, put)
	}
	return before && after
}

const fewEdits = 4

// preferWhole swaps the operations from mark on for one replacement if that is
// shorter. It tries only when they touch a fair share of the container's
// elements, so that the cost of trying stays in proportion to the change.
func preferWhole[T any](p *Patch, mark, edits, elements int, v *T, put Putter[T]) {
	if edits <= fewEdits || edits*16 < elements || p.w.dry {
		return
	}
	end := len(p.b)
	Replace(p, "", v, put)
	if whole := p.b[end:]; len(whole) < end-mark {
		// The separator at mark stays.
		p.b = append(p.b[:mark+1], whole[1:]...)
	} else {
		p.b = p.b[:end]
	}
}
