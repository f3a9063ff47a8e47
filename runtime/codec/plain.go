package codec

import (
	"math/big"
	"strconv"
)

// AppendPlain is Append with each value that has marshalers written by them, whatever that loses.
// It is the form that people are shown, and the one that the first release saved.
func (t *Type[T]) AppendPlain(dst []byte, v *T) ([]byte, error) { return t.append(dst, v, true) }

// Restate reads JSON from outside, and returns it in plain form. It refuses what an SDK would read only in part.
func (t *Type[T]) Restate(data []byte) ([]byte, error) {
	var v T
	if err := t.parse(data, &v, true); err != nil {
		return nil, err
	}
	return t.AppendPlain(nil, &v)
}

// checkKept fails unless v, which was read from data at start, still says all that data did.
// An SDK may respell a message, so only its strings, numbers and booleans are compared.
func (m *Marshaler[T]) checkKept(r *Reader, start int, v *T, data []byte) {
	given, kept := map[string]bool{}, map[string]bool{}
	gatherScalars(&Reader{s: data}, given)
	if again, err := m.borrow(v); err == nil && isValue(again) {
		gatherScalars(&Reader{s: again}, kept)
	}
	for scalar := range given {
		if !kept[scalar] {
			r.failAt(start, "the unmarshaler of "+typeName(v)+" would drop or change part of it; send only what that type knows, or make the field a json.RawMessage", nil)
		}
	}
}

// gatherScalars adds those of the next value that are not zero.
func gatherScalars(r *Reader, found map[string]bool) {
	switch r.peek() {
	case '[':
		for more := r.openArray(); more; more = r.more(']') {
			gatherScalars(r, found)
		}
	case '{':
		for more := r.openObject(); more; more = r.more('}') {
			r.name()
			gatherScalars(r, found)
		}
	case '"':
		if text := r.text(); text != "" {
			found[strconv.Quote(text)] = true
		}
	default:
		word := string(r.raw())
		if number, ok := new(big.Rat).SetString(word); ok && number.Sign() != 0 {
			found[number.String()] = true
		} else if word == "true" {
			found[word] = true
		}
	}
}
