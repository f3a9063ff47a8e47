package codec

import (
	"bytes"
	"encoding/base64"
)

// PutBytes writes a byte slice in base64.
func PutBytes[S ~[]byte](w *Writer, b []byte, v *S) []byte {
	if *v == nil || w.dry {
		return append(b, "null"...)
	}
	return appendBase64(b, *v)
}

// ParseBytes reads what PutBytes writes.
func ParseBytes[S ~[]byte](r *Reader, v *S) {
	if !r.null() {
		*v = r.base64()
	}
}

// SameBytes compares byte slices, telling nil from empty.
func SameBytes[S ~[]byte](a, b *S) bool { return (*a == nil) == (*b == nil) && bytes.Equal(*a, *b) }

// PutRaw writes a json.RawMessage as it is if that brings the same bytes back,
// and otherwise in the bytes form.
func PutRaw[S ~[]byte](w *Writer, b []byte, v *S) []byte {
	if *v == nil || w.dry {
		return append(b, "null"...)
	}
	if string(*v) == "null" || !isValue(*v) || (&Reader{s: *v}).form("bytes") {
		return appendBytesForm(b, *v)
	}
	return append(b, *v...)
}

// ParseRaw reads what PutRaw writes.
func ParseRaw[S ~[]byte](r *Reader, v *S) {
	switch {
	case r.null():
	case r.form("bytes"):
		*v = r.restOfBytesForm()
	default:
		*v = bytes.Clone(r.raw())
	}
}

func appendBase64(b, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(b, '"'), data), '"')
}

func appendBytesForm(b, data []byte) []byte {
	return append(appendBase64(openForm(b, "bytes"), data), '}')
}

func (r *Reader) base64() []byte {
	start := r.i
	data, err := base64.StdEncoding.DecodeString(r.text())
	if err != nil {
		r.failAt(start, "expected base64", nil)
	}
	return data
}

func (r *Reader) restOfBytesForm() []byte {
	data := r.base64()
	r.closeForm()
	return data
}
