package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// A Marshaler saves a type through its own methods, or through encoding/json.
// Its methods are the type's Putter, Parser, Comparer, Copier and Unsharer.
type Marshaler[T any] struct {
	Marshal   func(v *T) ([]byte, error)
	Unmarshal func(v *T, data []byte) error
	// Text is set if the data is text rather than JSON.
	Text bool
	// Inside is nil if some field is out of the generated code's reach.
	Inside *Inside[T]

	// alike, unless it is nil, is quicker than marshaling, and may tell apart values that are saved alike.
	alike Comparer[T]
}

// Reflected returns the Marshaler for the tag takeln:"json", and for an SDK's response.
func Reflected[T any](inside *Inside[T]) *Marshaler[T] {
	m := &Marshaler[T]{
		Marshal:   func(v *T) ([]byte, error) { return json.Marshal(v) },
		Unmarshal: func(v *T, data []byte) error { return json.Unmarshal(data, v) },
		Inside:    inside,
	}
	if _, ok := any((*T)(nil)).(response); ok && inside == nil {
		m.Marshal, m.alike = marshalResponse, responsesAlike
	}
	return m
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
	return fmt.Sprintf("the %s of %s %s", method, typeName(new(T)), how)
}

// marshaled returns the data of v.
func (m *Marshaler[T]) marshaled(w *Writer, b []byte, v *T) []byte {
	data, err := m.marshal(v)
	switch {
	case errors.Is(err, errChangedResponse):
		w.fail(b, "this "+typeName(v)+" cannot be saved: "+err.Error(), nil)
	case err != nil && m.Inside != nil && m.Inside.Exact:
		w.fail(b, m.blame("marshaler", err)+"; keep in it only what encoding/json can write, and so no NaN or infinity", err)
	case err != nil:
		w.fail(b, m.blame("marshaler", err), err)
	}
	if !m.Text {
		if data = onlyValue(data); data == nil {
			w.fail(b, "its MarshalJSON wrote something that is not JSON", nil)
		}
	}
	return data
}

// checked returns the data of v and what is read from that: a thread that saved
// data which cannot be read could never be loaded.
func (m *Marshaler[T]) checked(w *Writer, b []byte, v *T) (data []byte, back *T) {
	data, back = m.marshaled(w, b, v), new(T)
	if err := m.decode(back, data); err != nil {
		w.fail(b, m.blame("unmarshaler", err)+" on what its marshaler wrote", err)
	}
	return data, back
}

func (m *Marshaler[T]) writes(v *T, want []byte) bool {
	got, err := m.borrow(v)
	return err == nil && bytes.Equal(got, want)
}

// Put is a Putter.
func (m *Marshaler[T]) Put(w *Writer, b []byte, v *T) []byte {
	switch {
	case w.plain:
		return m.appendData(w, b, m.marshaled(w, b, v))
	case m.Inside == nil:
		data, _ := m.checked(w, b, v)
		return m.appendData(w, b, data)
	case m.Inside.Exact:
		return m.putExact(w, b, v)
	default:
		return m.putInexact(w, b, v)
	}
}

func (m *Marshaler[T]) appendData(w *Writer, b, data []byte) []byte {
	if m.Text {
		return w.string(b, string(data))
	}
	if isFieldsForm(data) {
		w.fail(b, "its MarshalJSON wrote a member whose name is reserved", nil)
	}
	return append(b, data...)
}

// Parse is a Parser.
func (m *Marshaler[T]) Parse(r *Reader, v *T) {
	start := r.i
	var data []byte
	var err error
	switch {
	case m.Text:
		data = []byte(r.string())
	case !r.form("fields"):
		data = r.raw()
	case !m.Inside.lists():
		r.failAt(start, "it was saved field by field, and "+typeName(v)+" now has a field that is out of reach", nil)
	default:
		if parseRestOfFields(r, v, m.Inside.Fields); m.Inside.Request {
			return
		}
		// The fields may be an outsider's answer, which must not get round the unmarshaler's checks.
		data, err = m.marshal(v)
		v = new(T)
	}
	if err == nil {
		err = m.decode(v, data)
	}
	if err != nil {
		r.failAt(start, m.blame("unmarshaler", err), err)
	}
	if r.strict && m.Inside != nil && m.Inside.Request {
		m.checkKept(r, start, v, data)
	}
}

// Same is a Comparer.
func (m *Marshaler[T]) Same(a, b *T) bool {
	in := m.Inside
	switch {
	case in.current() && in.Same(a, b), m.alike != nil && m.alike(a, b):
		return true
	case in != nil && in.Exact:
		return m.savedAlike(a, b)
	}
	same := m.marshaledAlike(a, b)
	if same && in != nil {
		in.lossy.Store(true)
	}
	return same
}

// marshaledAlike also counts a value as the same as its copy, even if the type
// respells it on the way; otherwise it would count as changed in every step.
func (m *Marshaler[T]) marshaledAlike(a, b *T) bool {
	x, errA := m.marshal(a)
	y, errB := m.borrow(b)
	if failed := errA != nil || errB != nil; failed || bytes.Equal(x, y) {
		return !failed
	}
	if m.Inside.lists() {
		return m.savedAlike(a, b)
	}
	y = bytes.Clone(y)
	return m.becomes(y, x) || m.becomes(x, y)
}

func (m *Marshaler[T]) becomes(data, want []byte) bool {
	v := new(T)
	return m.decode(v, data) == nil && m.writes(v, want)
}

// Copy is a Copier.
func (m *Marshaler[T]) Copy(dst, src *T) {
	if in := m.Inside; in.copies() {
		if *dst = *src; in.Own != nil {
			in.Own(nil, dst)
		}
		return
	}
	var fresh T
	if m.Inside.lists() {
		m.Parse(&Reader{s: m.Put(new(Writer), nil, src)}, &fresh)
	} else if data, err := m.marshal(src); err != nil {
		panic(&failure{reason: m.blame("marshaler", err)})
	} else if err := m.decode(&fresh, data); err != nil {
		panic(&failure{reason: m.blame("unmarshaler", err)})
	}
	*dst = fresh
}

// Own is an Unsharer. If it cannot see what v refers to, it copies all of it.
func (m *Marshaler[T]) Own(o *Owner, v *T) {
	switch in := m.Inside; {
	case in.copies() && in.Own != nil:
		in.Own(o, v)
	case !in.copies() && (o == nil || o.task == unsharing):
		// Only a marshaler that has changed its mind can fail; the next save reports it.
		defer func() { _ = asFailure(recover()) }()
		var fresh T
		m.Copy(&fresh, v)
		Set(o, v, fresh)
	}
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
