package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
)

// A response is what an SDK has read from its server. It keeps that JSON, and works from it: so only it,
// and not what encoding/json makes of the fields, can be read back as the same value.
type response interface{ RawJSON() string }

var errChangedResponse = errors.New("it has been changed in a way that its SDK cannot read back; keep it as it came, or keep what its ToParam method returns")

// marshalResponse returns the JSON that v was read from, amended for any fields that have been set since.
func marshalResponse[T any](v *T) ([]byte, error) {
	// Each pass fills in one more level of new objects and arrays.
	const passes = 16
	want, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	data := []byte(cmp.Or(any(v).(response).RawJSON(), "{}"))
	for range passes {
		back := new(T)
		if json.Unmarshal(data, back) != nil {
			break
		}
		got, err := json.Marshal(back)
		if err != nil || bytes.Equal(got, want) {
			return data, err
		}
		data = amend(bytes.TrimSpace(data), got, want)
	}
	return nil, errChangedResponse
}

// responsesAlike is a quick and sufficient test that two responses are saved alike.
func responsesAlike[T any](a, b *T) bool {
	if any(a).(response).RawJSON() != any(b).(response).RawJSON() {
		return false
	}
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}

// amend changes data, which is read as got, towards what is read as want. It adds no member that needs no change.
func amend(data, got, want []byte) []byte {
	if bytes.Equal(got, want) {
		return data
	}
	open := want[0]
	if open != '{' && open != '[' {
		return want
	}
	if !bytes.HasPrefix(got, want[:1]) || !bytes.HasPrefix(data, want[:1]) {
		data, got = joinParts(open, nil), joinParts(open, nil)
	}
	had, read, wanted := partsOf(data), partsOf(got), partsOf(want)
	if open == '[' {
		had = append(had, make([]part, max(len(wanted)-len(had), 0))...)[:len(wanted)]
		read = append(read, make([]part, max(len(wanted)-len(read), 0))...)
		for i := range wanted {
			had[i].value = amendPart(had[i].value, read[i].value, wanted[i].value)
		}
		return joinParts(open, had)
	}
	had = slices.DeleteFunc(had, func(p part) bool { return valueOf(read, p.name) != nil && valueOf(wanted, p.name) == nil })
	for _, w := range wanted {
		was := valueOf(read, w.name)
		if i := slices.IndexFunc(had, func(p part) bool { return p.name == w.name }); i >= 0 {
			had[i].value = amendPart(had[i].value, was, w.value)
		} else if !bytes.Equal(was, w.value) {
			had = append(had, part{w.name, amendPart(nil, was, w.value)})
		}
	}
	return joinParts(open, had)
}

// amendPart is amend, but leaves a new object empty: only reading that shows which of its members are zero.
func amendPart(data, got, want []byte) []byte {
	if want[0] == '{' && !bytes.HasPrefix(data, want[:1]) && !bytes.Equal(got, want) {
		return []byte("{}")
	}
	return amend(data, got, want)
}

// A part is a member of an object, or an element of an array.
type part struct {
	name  string
	value []byte
}

func valueOf(members []part, name string) []byte {
	if i := slices.IndexFunc(members, func(p part) bool { return p.name == name }); i >= 0 {
		return members[i].value
	}
	return nil
}

// partsOf returns those of an object or an array.
func partsOf(data []byte) (parts []part) {
	r := &Reader{s: data}
	if r.peek() == '[' {
		for more := r.openArray(); more; more = r.more(']') {
			parts = append(parts, part{value: r.raw()})
		}
		return parts
	}
	for more := r.openObject(); more; more = r.more('}') {
		parts = append(parts, part{r.name(), r.raw()})
	}
	return parts
}

func joinParts(open byte, parts []part) []byte {
	b, end := []byte{open}, byte(']')
	if open == '{' {
		end = '}'
	}
	for i, p := range parts {
		if i > 0 {
			b = append(b, ',')
		}
		if open == '{' {
			b = append(new(Writer).string(b, p.name), ':')
		}
		b = append(b, p.value...)
	}
	return append(b, end)
}
