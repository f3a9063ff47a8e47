// Package codec holds the JSON and JSON Patch primitives that generated code
// is made of. It changes with the generator; programs use package runtime.
//
// Each kind of value has up to six functions with fixed signatures: a [Putter],
// a [Parser], a [Comparer], a [Copier], a [Differ] and an [Unsharer]. Those of a
// container take those of its elements. takelngen writes them for structs and gathers a root's
// into a [Type], with an [Updater] if the root is a state. A failure unwinds
// to the Type's method, which makes it an error.
package codec

import "bytes"

type (
	// A Putter appends the JSON of *v to b.
	Putter[T any] = func(w *Writer, b []byte, v *T) []byte
	// A Parser reads one value into *v, which is zero.
	Parser[T any] = func(r *Reader, v *T)
	// A Comparer reports whether two values would be saved alike.
	Comparer[T any] = func(a, b *T) bool
	// A Copier makes *dst a deep copy of *src, reusing memory that dst holds.
	Copier[T any] = func(dst, src *T)
	// A Differ adds the operations that turn *old into *now. A value that is
	// only ever replaced whole has none.
	Differ[T any] = func(p *Patch, old, now *T)
	// An Unsharer replaces whatever memory of *v is not known to be its own with a
	// copy. It writes to none of that memory, which may be somebody else's.
	Unsharer[T any] = func(o *Owner, v *T)
	// An Updater is a Copier that skips what a Differ has just found unchanged.
	Updater[T any] = func(c *Changes, dst, src *T)
)

// Funcs are the generated functions of a root type.
type Funcs[T any] struct {
	Put   Putter[T]
	Parse Parser[T]
	Same  Comparer[T]
	// Copy is nil if assignment makes a deep copy.
	Copy Copier[T]
	Diff Differ[T]
	// Update is nil if Copy is, and for types that are not states.
	Update Updater[T]
	// Own is nil for types that are not states, or have no references and no transient fields.
	Own Unsharer[T]
	// Fallible marks a type with values that Copy cannot handle, such as cycles.
	Fallible bool
}

// A Type encodes, compares and copies values of T. It is safe for concurrent use.
type Type[T any] struct{ funcs Funcs[T] }

// New returns the Type made of funcs.
func New[T any](funcs Funcs[T]) *Type[T] { return &Type[T]{funcs} }

// Append appends the JSON of v to dst. Equal values give equal bytes.
// On error it returns dst.
func (t *Type[T]) Append(dst []byte, v *T) ([]byte, error) { return t.append(dst, v, false) }

func (t *Type[T]) append(dst []byte, v *T, plain bool) (out []byte, err error) {
	defer func() {
		if f := asFailure(recover()); f != nil {
			out, err = dst, f.report(ErrEncode, len(dst))
		}
	}()
	p := newPatch()
	p.w.plain = plain
	out = t.funcs.Put(&p.w, dst, v)
	p.w.plain = false
	p.release()
	return out, nil
}

// Parse decodes data into v, which must be zero. It keeps no reference to data.
func (t *Type[T]) Parse(data []byte, v *T) error { return t.parse(data, v, false) }

func (t *Type[T]) parse(data []byte, v *T, strict bool) (err error) {
	defer func() {
		if f := asFailure(recover()); f != nil {
			err = f.report(ErrDecode, 0)
		}
	}()
	// Editors on Windows start a file with a byte-order mark.
	r := newReader(bytes.TrimPrefix(data, []byte("\ufeff")))
	r.strict = strict
	t.funcs.Parse(r, v)
	r.end()
	r.release()
	return nil
}

// AppendPatch appends the RFC 6902 patch that turns the JSON of old into that
// of now, or nothing if they are the same. On error it returns dst.
func (t *Type[T]) AppendPatch(dst []byte, old, now *T) (out []byte, err error) {
	defer func() {
		if f := asFailure(recover()); f != nil {
			out, err = dst, t.locate(f, now)
		}
	}()
	p := newPatch()
	out = t.diff(p, dst, old, now)
	p.release()
	return out, nil
}

// Adopt is AppendPatch and then Assign to old, for the price of one comparison
// and a copy of what has changed. In between, accept may refuse the patch.
// On error it returns dst, and old is left as it was.
func (t *Type[T]) Adopt(dst []byte, old, now *T, accept func(patch []byte) error) (out []byte, err error) {
	defer func() {
		if f := asFailure(recover()); f != nil {
			out, err = dst, t.locate(f, now)
		}
	}()
	p := newPatch()
	p.updates = true
	out = t.diff(p, dst, old, now)
	if err = accept(out[len(dst):]); err == nil {
		t.update(&p.changes, old, now)
	} else {
		out = dst
	}
	p.release()
	return out, err
}

func (t *Type[T]) diff(p *Patch, dst []byte, old, now *T) []byte {
	p.b, p.start = dst, len(dst)
	if t.funcs.Diff != nil {
		t.funcs.Diff(p, old, now)
	} else if Differs(p, old, now, t.funcs.Same) {
		Replace(p, "", now, t.funcs.Put)
	}
	if len(p.b) == len(dst) {
		return dst
	}
	return append(p.b, ']')
}

func (t *Type[T]) update(c *Changes, dst, src *T) {
	switch {
	case t.funcs.Update != nil:
		t.funcs.Update(c, dst, src)
	case t.funcs.Copy != nil:
		t.funcs.Copy(dst, src)
	default:
		*dst = *src
	}
}

// Assign makes dst a deep copy of src, but for transient fields, which it
// copies shallowly. It reuses dst's memory, so dst must be zero, or made by
// Assign and shared with nothing. If src cannot be saved, dst is left as it was.
func (t *Type[T]) Assign(dst, src *T) error {
	if t.funcs.Copy == nil {
		*dst = *src
		return nil
	}
	if t.funcs.Fallible {
		return t.assignChecked(dst, src)
	}
	t.funcs.Copy(dst, src)
	return nil
}

// Clone is Assign for a zero dst, and a src that Parse, Assign or Adopt has made and that nothing has changed since.
func (t *Type[T]) Clone(dst, src *T) (err error) {
	defer func() {
		if f := asFailure(recover()); f != nil {
			err = t.locate(f, src)
		}
	}()
	if t.funcs.Copy == nil {
		*dst = *src
	} else {
		t.funcs.Copy(dst, src)
	}
	return nil
}

// assignChecked first rehearses a patch, which meets whatever is wrong with
// the parts of src that differ from dst.
func (t *Type[T]) assignChecked(dst, src *T) (err error) {
	defer func() {
		if f := asFailure(recover()); f != nil {
			err = t.locate(f, src)
		}
	}()
	p := newPatch()
	p.updates, p.w.dry = true, true
	p.scratch = t.diff(p, p.scratch, dst, src)[:0]
	t.update(&p.changes, dst, src)
	p.release()
	return nil
}

// locate finds the path of a failure by encoding all of v.
func (t *Type[T]) locate(f *failure, v *T) error {
	if _, err := t.Append(nil, v); err != nil {
		return err
	}
	return (&failure{reason: f.reason}).report(ErrEncode, 0)
}

// Same reports whether a and b would be saved alike. One of them may be cyclic.
func (t *Type[T]) Same(a, b *T) bool { return t.funcs.Same(a, b) }

// SameValue is the Comparer of types for which == is exact.
func SameValue[T comparable](a, b *T) bool { return *a == *b }

// CopyValue is the Copier of types for which assignment is enough.
func CopyValue[T any](dst, src *T) { *dst = *src }

// IsZero reports whether *v is the same as the zero value.
func IsZero[T any](v *T, same Comparer[T]) bool {
	var zero T
	return same(v, &zero)
}

// RunGoGenerate stands in build guards, so that the compiler's complaint about
// a changed type names the cure.
func RunGoGenerate[T any]() (zero T) { return zero }

// ValueAt is *v for build guards, where go vet would take that for copying a lock.
func ValueAt[T any](v *T) T { return *v }
