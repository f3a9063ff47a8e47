package codec

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// PutString writes a string, or the bytes form if it is not UTF-8.
func PutString[T ~string](w *Writer, b []byte, v *T) []byte { return w.string(b, string(*v)) }

func (w *Writer) string(b []byte, s string) []byte {
	if len(s) <= shortText && isPlain(s) {
		return append(append(append(b, '"'), s...), '"')
	}
	if w.dry {
		return append(b, `""`...)
	}
	out, valid := appendEscaped(append(b, '"'), s)
	if !valid {
		return appendBytesForm(b, []byte(s))
	}
	return append(out, '"')
}

// ParseString reads what PutString writes.
func ParseString[T ~string](r *Reader, v *T) { *v = T(r.string()) }

func (r *Reader) string() string {
	if rest := r.s[r.i:]; rest != "" && rest[0] == '"' {
		if n := plainUntilQuote(rest[1:]); n >= 0 {
			r.i += n + 2
			return rest[1 : n+1]
		}
		r.i++
		return r.restOfText(&r.unescaped)
	}
	if r.form("bytes") {
		return string(r.restOfBytesForm())
	}
	return r.text()
}

// text reads a JSON string.
func (r *Reader) text() string {
	if r.peek() != '"' {
		r.expected("a string")
	}
	return r.string()
}

// spelling checks a JSON string and returns it as written, quotes and all.
func (r *Reader) spelling() string {
	r.need('"', "a string")
	start := r.i - 1
	if n := plainUntilQuote(r.s[r.i:]); n >= 0 {
		r.i += n + 1
	} else {
		r.restOfText(nil)
	}
	return r.s[start:r.i]
}

// restOfText reads on from just after an opening quote. If the text has escapes,
// it is built at the end of out, or only checked if that is nil.
func (r *Reader) restOfText(out *strings.Builder) string {
	s, start := r.s, r.i
	quote := next(s, start, '"')
	from := -1
	for {
		backslash := next(s[:quote], r.i, '\\')
		if backslash == quote {
			break
		}
		plain := s[r.i:backslash]
		r.i = backslash
		c := r.escape()
		if r.i > quote {
			quote = next(s, r.i, '"')
		}
		if out == nil {
			continue
		}
		if from < 0 {
			if from = out.Len(); from == 0 {
				// Text shrinks when it is unescaped, so this is room for all that is left.
				out.Grow(len(s) - start)
			}
		}
		out.WriteString(plain)
		if c < utf8.RuneSelf {
			out.WriteByte(byte(c))
		} else {
			out.WriteRune(c)
		}
	}
	last := s[r.i:quote]
	n, ascii := firstControl(s[start:quote])
	if r.i = start + n; r.i < quote || quote == len(s) {
		r.expected("a closing quote or an escaped character")
	}
	if !ascii && !utf8.ValidString(s[start:quote]) {
		r.failAt(start, "the text is not UTF-8", nil)
	}
	if r.i++; from < 0 {
		return last
	}
	out.WriteString(last)
	return out.String()[from:]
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
