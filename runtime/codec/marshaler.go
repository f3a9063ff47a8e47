package codec

import (
	"bytes"
	"errors"
	"fmt"
)

// A Marshaler saves a type through its own methods, or through encoding/json.
// Its methods are the type's Putter, Parser, Comparer and Copier.
type Marshaler[T any] struct {
	Marshal   func(v *T) ([]byte, error)
	Unmarshal func(v *T, data []byte) error
	// Text is set if the data is text rather than JSON.
	Text bool
}

// Reflected returns the Marshaler for the tag takeln:"json". The caller passes
// json.Marshal and json.Unmarshal, so that other programs need not link them.
func Reflected[T any](marshal func(any) ([]byte, error), unmarshal func([]byte, any) error) *Marshaler[T] {
	return &Marshaler[T]{
		Marshal:   func(v *T) ([]byte, error) { return marshal(v) },
		Unmarshal: func(v *T, data []byte) error { return unmarshal(data, v) },
	}
}

var errPanicked = errors.New("panicked")

func catchPanic(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%w: %v", errPanicked, p)
	}
}

// borrow returns data that lasts until the next call, since the method may reuse its buffer.
func (m *Marshaler[T]) borrow(v *T) (data []byte, err error) {
	defer catchPanic(&err)
	return m.Marshal(v)
}

func (m *Marshaler[T]) marshal(v *T) ([]byte, error) {
	data, err := m.borrow(v)
	return bytes.Clone(data), err
}

func (m *Marshaler[T]) unmarshal(v *T, data []byte) (err error) {
	defer catchPanic(&err)
	return m.Unmarshal(v, bytes.Clone(data))
}

// decode also takes what the zero value writes, which many types refuse to read.
func (m *Marshaler[T]) decode(v *T, data []byte) error {
	err := m.unmarshal(v, data)
	if err == nil {
		return nil
	}
	var zero T
	if blank, failed := m.marshal(new(T)); failed == nil && bytes.Equal(blank, data) {
		*v = zero
		return nil
	}
	return err
}

func (m *Marshaler[T]) blame(method string, err error) string {
	how := "returned an error"
	if errors.Is(err, errPanicked) {
		how = "panicked"
	}
	return fmt.Sprintf("the %s of %s %s", method, fmt.Sprintf("%T", (*T)(nil))[1:], how)
}

// checked returns the data of v, having seen that it can be read back: a thread
// that saved anything else could never be loaded.
func (m *Marshaler[T]) checked(w *Writer, b []byte, v *T) []byte {
	data, err := m.marshal(v)
	if err != nil {
		w.fail(b, m.blame("marshaler", err), err)
	}
	if !m.Text {
		if data = onlyValue(data); data == nil {
			w.fail(b, "its MarshalJSON wrote something that is not JSON", nil)
		}
	}
	if err := m.decode(new(T), data); err != nil {
		w.fail(b, m.blame("unmarshaler", err)+" on what its marshaler wrote", err)
	}
	return data
}

// Put is a Putter.
func (m *Marshaler[T]) Put(w *Writer, b []byte, v *T) []byte {
	data := m.checked(w, b, v)
	if m.Text {
		return w.string(b, string(data))
	}
	return append(b, data...)
}

// Parse is a Parser.
func (m *Marshaler[T]) Parse(r *Reader, v *T) {
	start := r.i
	var data []byte
	if m.Text {
		data = []byte(r.string())
	} else {
		data = r.raw()
	}
	if err := m.decode(v, data); err != nil {
		r.failAt(start, m.blame("unmarshaler", err), err)
	}
}

// Same is a Comparer. A value is also the same as its copy, even if the type
// respells it on the way; otherwise it would count as changed in every step.
func (m *Marshaler[T]) Same(a, b *T) bool {
	x, errA := m.marshal(a)
	y, errB := m.borrow(b)
	if failed := errA != nil || errB != nil; failed || bytes.Equal(x, y) {
		return !failed
	}
	y = bytes.Clone(y)
	return m.becomes(y, x) || m.becomes(x, y)
}

func (m *Marshaler[T]) becomes(data, want []byte) bool {
	v := new(T)
	if m.decode(v, data) != nil {
		return false
	}
	got, err := m.borrow(v)
	return err == nil && bytes.Equal(got, want)
}

// Copy is a Copier.
func (m *Marshaler[T]) Copy(dst, src *T) {
	data, err := m.marshal(src)
	if err != nil {
		panic(&failure{reason: m.blame("marshaler", err)})
	}
	if held, err := m.borrow(dst); err == nil && bytes.Equal(held, data) {
		return
	}
	var fresh T
	if err := m.decode(&fresh, data); err != nil {
		panic(&failure{reason: m.blame("unmarshaler", err)})
	}
	*dst = fresh
}

// Text returns a value's JSON without any quotes and escapes, for an index.
// A value that cannot be encoded gives nothing; saving it reports why.
func Text[T any](v *T, put Putter[T]) string {
	defer func() { _ = asFailure(recover()) }()
	r := &Reader{s: put(new(Writer), nil, v)}
	if r.peek() == '"' {
		return r.text()
	}
	return string(r.s)
}
