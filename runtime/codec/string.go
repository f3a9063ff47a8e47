package codec

import (
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// load returns the first eight bytes of s. The compiler makes it one instruction.
func load(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// stops sets the high bit of the first byte of x that is a control character, a
// quote, a backslash or not ASCII, and of no earlier byte. Flipping bit 1 turns
// a quote into 0x20, next to the control characters.
func stops(x uint64) uint64 {
	return ((x ^ ones*0x02) - ones*0x21) | ((x ^ ones*'\\') - ones)
}

// plainASCII returns the offset, from i on, of the first byte that needs an escape or is not ASCII.
func plainASCII(s string, i int) int {
	for ; i+16 <= len(s); i += 16 {
		chunk := s[i : i+16]
		lo, hi := stops(load(chunk)), stops(load(chunk[8:]))
		if (lo|hi)&highs == 0 {
			continue
		}
		if lo&highs != 0 {
			return i + bits.TrailingZeros64(lo&highs)/8
		}
		return i + 8 + bits.TrailingZeros64(hi&highs)/8
	}
	for ; i+8 <= len(s); i += 8 {
		if found := stops(load(s[i:])) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && byte(stops(uint64(s[i]))) < 0x80 {
		i++
	}
	return i
}

// plainText is plainASCII for text that may hold any other character.
func plainText(s string, i int) int {
	for ; i+8 <= len(s); i += 8 {
		x := load(s[i:])
		if found := stops(x) &^ x & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// plain returns the offset, from i on, of the first byte that needs an escape,
// and whether what lies between is UTF-8.
func plain(s string, i int) (end int, valid bool) {
	if i = plainASCII(s, i); i == len(s) || s[i] < utf8.RuneSelf {
		return i, true
	}
	end = plainText(s, i)
	return end, utf8.ValidString(s[i:end])
}

// PutString writes a string, or the bytes form if it is not UTF-8.
func PutString[T ~string](w *Writer, b []byte, v *T) []byte { return w.string(b, string(*v)) }

func (w *Writer) string(b []byte, s string) []byte {
	if w.dry {
		return append(b, `""`...)
	}
	out, valid := appendEscaped(append(b, '"'), s)
	if !valid {
		return appendBytesForm(b, []byte(s))
	}
	return append(out, '"')
}

// appendEscaped appends the inside of a JSON string, unless s is not UTF-8.
func appendEscaped(b []byte, s string) (_ []byte, valid bool) {
	const hex = "0123456789abcdef"
	for i := 0; ; i++ {
		start := i
		if i = plainASCII(s, i); i < len(s) && s[i] >= utf8.RuneSelf {
			if i, valid = plain(s, i); !valid {
				return b, false
			}
		}
		b = append(b, s[start:i]...)
		if i == len(s) {
			return b, true
		}
		if c := s[i]; escapes[c] != 0 {
			b = append(b, '\\', escapes[c])
		} else {
			b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
}

var (
	escapes   = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
	unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
)

// ParseString reads what PutString writes.
func ParseString[T ~string](r *Reader, v *T) { *v = T(r.string()) }

func (r *Reader) string() string {
	if s, i := r.s, r.i; i < len(s) && s[i] == '"' {
		end := plainASCII(s, i+1)
		if end < len(s) && s[end] == '"' {
			r.i = end + 1
			return s[i+1 : end]
		}
		r.i = end
		return r.restOfText(i + 1)
	}
	if r.form("bytes") {
		return string(r.restOfBytesForm())
	}
	return r.text()
}

// text reads a JSON string.
func (r *Reader) text() string {
	r.need('"', "a string")
	return r.restOfText(r.i)
}

// restOfText reads on in a string that began at start and has had no escape yet.
func (r *Reader) restOfText(start int) string {
	if r.skipPlain() {
		return r.s[start : r.i-1]
	}
	out := &r.unescaped
	if out.Cap() == 0 {
		// Text shrinks when it is unescaped, so this is room for all that is left.
		out.Grow(len(r.s) - start)
	}
	from := out.Len()
	out.WriteString(r.s[start:r.i])
	for {
		out.WriteRune(r.escape())
		start = r.i
		if r.skipPlain() {
			out.WriteString(r.s[start : r.i-1])
			return out.String()[from:]
		}
		out.WriteString(r.s[start:r.i])
	}
}

// spelling checks a JSON string and returns it as written, quotes and all.
func (r *Reader) spelling() string {
	r.need('"', "a string")
	start := r.i - 1
	for !r.skipPlain() {
		r.escape()
	}
	return r.s[start:r.i]
}

// skipPlain moves to the next escape, or reports that it passed the closing quote.
func (r *Reader) skipPlain() (closed bool) {
	end, valid := plain(r.s, r.i)
	if !valid {
		r.failAt(r.i, "the text is not UTF-8", nil)
	}
	if r.i = end; end == len(r.s) || r.s[end] < ' ' {
		r.expected("a closing quote or an escaped character")
	}
	if r.s[end] == '"' {
		r.i++
		return true
	}
	return false
}

// escape reads an escape. Half of a surrogate pair gives U+FFFD, as in encoding/json.
func (r *Reader) escape() rune {
	if r.i+1 < len(r.s) && unescapes[r.s[r.i+1]] != 0 {
		r.i += 2
		return rune(unescapes[r.s[r.i-1]])
	}
	first, ok := codeUnit(r.s[r.i:])
	if !ok {
		r.expected("a valid escape")
	}
	r.i += len(`\u0000`)
	if !utf16.IsSurrogate(first) {
		return first
	}
	second, _ := codeUnit(r.s[r.i:])
	pair := utf16.DecodeRune(first, second)
	if pair != utf8.RuneError {
		r.i += len(`\u0000`)
	}
	return pair
}

func codeUnit(s string) (unit rune, ok bool) {
	if len(s) < len(`\u0000`) || !strings.HasPrefix(s, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(n), err == nil
}

// PutQuoted writes a value's JSON inside a string, for the json option "string".
func PutQuoted[T any](w *Writer, b []byte, v *T, put Putter[T]) []byte {
	start := len(b)
	b = put(w, b, v)
	return w.string(b[:start], string(b[start:]))
}

// ParseQuoted reads what PutQuoted writes.
func ParseQuoted[T any](r *Reader, v *T, parse Parser[T]) {
	start := r.i
	if text := r.text(); !parseWithin(text, v, parse) {
		r.failAt(start, "the string does not hold a value of the field's type", nil)
	}
}

// parseWithin decodes JSON that was itself inside a string.
func parseWithin[T any](text string, v *T, parse Parser[T]) (ok bool) {
	defer func() { ok = asFailure(recover()) == nil }()
	r := newReader(text)
	parse(r, v)
	r.end()
	r.release()
	return true
}
