package codec

import (
	"bytes"
	"log/slog"
	"sync"
	"sync/atomic"
)

// An Inside is the generated code for the fields of a type that is saved by marshalers.
// With it, values are compared and copied without being marshaled.
type Inside[T any] struct {
	// Same may tell apart values that are saved alike, but never the reverse.
	Same Comparer[T]
	// Own is nil if assignment makes a deep copy.
	Own Unsharer[T]
	// Fields is nil for a type that is only ever saved by its marshalers.
	Fields Lister
	// Exact says that a value is saved by its fields whenever its JSON would lose anything. Otherwise
	// the marshalers have the say, and it is only if the value would come back to write other JSON.
	Exact bool
	// Request says that the type is an SDK's request struct, whose unmarshaler refuses some of what it sends.
	Request bool
	// Current reports whether each struct still has the fields that the code was generated for.
	Current func() bool

	checked sync.Once
	stale   bool
	// lossy is set once the marshalers have dropped part of a value. A copy must drop that too, as a resume would.
	lossy atomic.Bool
}

// current reports whether the generated code sees all of a value. If not, the marshalers do its work.
func (in *Inside[T]) current() bool {
	if in == nil {
		return false
	}
	in.checked.Do(func() {
		if in.stale = in.Current != nil && !in.Current(); in.stale {
			slog.Warn("takeln: a saved type has changed since its code was generated, which makes each step slower: run go generate", "type", typeName(new(T)))
		}
	})
	return !in.stale
}

// copies reports whether a copy of the fields is what saving and loading would give.
func (in *Inside[T]) copies() bool { return in.current() && !in.lossy.Load() }

func (in *Inside[T]) lists() bool { return in != nil && in.Fields != nil }

// sketch appends v's fields with nothing marshaled, and without the constants that an SDK fills in.
func sketch(w *Writer, b []byte, v any, list Lister) []byte {
	sketching, dry := w.sketching, w.dry
	w.sketching, w.dry = true, false
	b = PutFields(w, b, v, list)
	w.sketching, w.dry = sketching, dry
	return b
}

// sameSketch uses the room after b.
func sameSketch(w *Writer, b []byte, v, other any, list Lister) bool {
	first := sketch(w, b, v, list)
	both := sketch(w, first, other, list)
	return bytes.Equal(both[len(b):len(first)], both[len(first):])
}

// comesBack reports whether data, the JSON of v, is read into back with the same fields, and is then written the same.
func comesBack(w *Writer, b []byte, v, back any, list Lister, data []byte, unmarshal func([]byte) error, marshal func() ([]byte, error)) bool {
	if !isValue(data) || isFieldsForm(data) || unmarshal(data) != nil || !sameSketch(w, b, v, back, list) {
		return false
	}
	again, err := marshal()
	return err == nil && bytes.Equal(again, data)
}

func isFieldsForm(data []byte) bool { return (&Reader{s: data}).form("fields") }

// putExact is Put for a type of which nothing may be lost.
func (m *Marshaler[T]) putExact(w *Writer, b []byte, v *T) []byte {
	in := m.Inside
	if w.sketching || w.dry && in.current() {
		return PutFields(w, b, v, in.Fields)
	}
	dry := w.dry
	w.dry = true
	PutFields(w, b, v, in.Fields) // this fails on a cycle, on which a marshaler may overflow its stack
	w.dry = dry
	data, back := m.marshaled(w, b, v), new(T)
	unmarshal := func(data []byte) error {
		err := m.decode(back, data)
		if err != nil && !in.Request {
			w.fail(b, m.blame("unmarshaler", err)+" on what its marshaler wrote", err)
		}
		return err
	}
	if comesBack(w, b, v, back, in.Fields, data, unmarshal, func() ([]byte, error) { return m.borrow(back) }) {
		return append(b, data...)
	}
	return m.putFields(w, b, v, data)
}

// putInexact is Put for a type that is as exact as its marshalers, as long as they write the same JSON again.
func (m *Marshaler[T]) putInexact(w *Writer, b []byte, v *T) []byte {
	in := m.Inside
	data, back := m.checked(w, b, v)
	whole := in.current() && in.Same(v, back)
	// A marshaler that never writes the same twice may be encrypting the fields.
	if in.lists() && (isFieldsForm(data) || !whole && !m.writes(back, data) && m.writesInSomeOrder(v, data)) {
		return m.putFields(w, b, v, data)
	}
	if !whole {
		in.lossy.Store(true)
	}
	return m.appendData(w, b, data)
}

// putFields writes v's fields, having seen that they come back to write data.
func (m *Marshaler[T]) putFields(w *Writer, b []byte, v *T, data []byte) []byte {
	sketching, dry := w.sketching, w.dry
	w.sketching, w.dry = false, false
	out, back := PutFields(w, b, v, m.Inside.Fields), new(T)
	w.sketching, w.dry = sketching, dry
	ParseFields(&Reader{s: out[len(b):]}, back, m.Inside.Fields)
	if m.writesInSomeOrder(back, data) {
		return out
	}
	remedy := "put only basic values, maps, slices or a json.RawMessage in its interfaces and extra fields, or keep the whole of it as a json.RawMessage"
	if !m.Inside.current() {
		remedy = "it has changed since its code was generated: run go generate"
	}
	w.fail(b, "this "+typeName(v)+" would come back to write other JSON; "+remedy, nil)
	return nil
}

// writesInSomeOrder is writes for a marshaler that may write members in random order, as Anthropic's does extra fields.
func (m *Marshaler[T]) writesInSomeOrder(v *T, want []byte) bool {
	got, err := m.borrow(v)
	var surplus [256]int
	for i := 0; len(got) == len(want) && i < len(got); i++ {
		surplus[got[i]]++
		surplus[want[i]]--
	}
	return err == nil && len(got) == len(want) && surplus == [256]int{}
}

// savedAlike is the slow and certain comparison of a type that may be saved by its fields.
func (m *Marshaler[T]) savedAlike(a, b *T) (alike bool) {
	defer func() { _ = asFailure(recover()) }() // what cannot be saved is the same as nothing
	w := new(Writer)
	if m.Inside.Exact && !sameSketch(w, make([]byte, 0, 4096), a, b, m.Inside.Fields) {
		return false
	}
	return bytes.Equal(m.Put(w, nil, a), m.Put(w, nil, b))
}
