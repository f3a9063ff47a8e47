package codec

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strconv"
)

// Gist returns a hash that is the same for JSON that differs only in its spacing and escapes,
// in the order of members, and in members that are how a Go zero value is written.
func Gist(data []byte) (sum [sha256.Size]byte) {
	defer func() {
		if asFailure(recover()) != nil { // it is not JSON, or is nested too deeply
			sum = sha256.Sum256(data)
		}
	}()
	gist, _ := appendGist(&Reader{s: data}, nil)
	return sha256.Sum256(gist)
}

// appendGist appends a form of the next value in which each object and array is a hash, and reports whether the value is zero.
func appendGist(r *Reader, b []byte) (_ []byte, zero bool) {
	start := len(b)
	switch r.peek() {
	case '"':
		text := r.text()
		return append(append(strconv.AppendInt(append(b, '"'), int64(len(text)), 10), ':'), text...), text == "" || text == "0001-01-01T00:00:00Z"
	case '[':
		r.enter()
		for more := r.openArray(); more; more = r.more(']') {
			b, _ = appendGist(r, b)
		}
		r.leave()
		sum := sha256.Sum256(b[start:])
		return append(append(b[:start], '['), sum[:]...), false
	case '{':
		r.enter()
		var members [][]byte
		for more := r.openObject(); more; more = r.more('}') {
			if b, zero = appendGist(r, strconv.AppendQuoteToASCII(b[:start], r.name())); !zero {
				members = append(members, new(sha256.Sum256(b[start:]))[:])
			}
		}
		r.leave()
		slices.SortFunc(members, bytes.Compare)
		sum := sha256.Sum256(slices.Concat(members...))
		return append(append(b[:start], '{'), sum[:]...), len(members) == 0
	}
	word := r.raw()
	return append(append(b, word...), ','), string(word) == "null" || string(word) == "false" || string(word) == "0"
}
