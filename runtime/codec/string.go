package codec

import (
	"encoding/hex"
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
	if rest := r.s[r.i:]; len(rest) > 0 && rest[0] == '"' {
		r.i++
		n := plainUntilQuote(rest[1:])
		if n < 0 {
			return r.restOfText(true)
		}
		r.i += n + 1
		return r.keep(r.i-1-n, r.i-1)
	}
	if r.form("bytes") {
		return string(r.restOfBytesForm())
	}
	return r.text()
}

// keep returns a part of the input as a string.
func (r *Reader) keep(from, to int) string {
	if r.copied != "" {
		return r.copied[from:to]
	}
	start := r.startText(from)
	r.texts.Write(r.s[from:to])
	return r.texts.String()[start:]
}

// startText returns where in r.texts the string at the given offset will start.
func (r *Reader) startText(offset int) int {
	if r.texts.Cap() == 0 {
		// Text shrinks when it is unescaped, so this is room for all that is left.
		r.texts.Grow(len(r.s) - offset)
	}
	return r.texts.Len()
}

// text reads a JSON string.
func (r *Reader) text() string {
	if r.peek() != '"' {
		r.expected("a string")
	}
	return r.string()
}

// spelling checks a JSON string and returns it as written, quotes and all.
func (r *Reader) spelling() []byte {
	r.need('"', "a string")
	start := r.i - 1
	if n := plainUntilQuote(r.s[r.i:]); n >= 0 {
		r.i += n + 1
	} else {
		r.restOfText(false)
	}
	return r.s[start:r.i]
}

// restOfText reads on from just after an opening quote. Unless the text is wanted, it is only checked.
func (r *Reader) restOfText(wanted bool) string {
	s, start := r.s, r.i
	quote, from := nextByte(s, start, '"'), -1
	var buffer [longestBurst + utf8.UTFMax]byte
	for burst := 1; ; {
		backslash := nextByte(s[:quote], r.i, '\\')
		if backslash == quote {
			break
		}
		plain := s[r.i:backslash]
		if burst = min(4*burst, longestBurst); len(plain) >= crowded {
			burst = 1
		}
		r.i = backslash
		unescaped := r.unescape(buffer[:0], burst)
		if r.i > quote {
			quote = nextByte(s, r.i, '"')
		}
		if wanted {
			if from < 0 {
				from = r.startText(start)
			}
			r.texts.Write(plain)
			r.texts.Write(unescaped)
		}
	}
	last := s[r.i:quote]
	n, ascii := firstControl(s[start:quote])
	if r.i = start + n; r.i < quote || quote == len(s) {
		r.expected("a closing quote or an escaped character")
	}
	if !ascii && !isUTF8(s[start:quote]) {
		r.failAt(start, "the text is not UTF-8", nil)
	}
	switch r.i++; {
	case !wanted:
		return ""
	case from < 0:
		return r.keep(start, quote)
	}
	r.texts.Write(last)
	return r.texts.String()[from:]
}

// unescape reads text byte by byte, until out has the given length or the string ends.
func (r *Reader) unescape(out []byte, length int) []byte {
	s, i := r.s, r.i
	for len(out) < length && i < len(s) && s[i] != '"' {
		switch {
		case s[i] != '\\':
			out, i = append(out, s[i]), i+1
		case i+1 < len(s) && unescapes[s[i+1]] != 0:
			out, i = append(out, unescapes[s[i+1]]), i+2
		default:
			r.i = i
			out = utf8.AppendRune(out, r.codePoint())
			i = r.i
		}
	}
	r.i = i
	return out
}

// codePoint reads a \u escape. Half of a surrogate pair gives U+FFFD, as in encoding/json.
func (r *Reader) codePoint() rune {
	first, ok := codeUnit(r.s[r.i:])
	if !ok {
		r.expected("a valid escape")
	}
	r.i += len(`\u0000`)
	if !utf16.IsSurrogate(first) {
		return first
	}
	second, ok := codeUnit(r.s[r.i:])
	pair := utf16.DecodeRune(first, second)
	if !ok || pair == utf8.RuneError {
		return utf8.RuneError
	}
	r.i += len(`\u0000`)
	return pair
}

func codeUnit(s []byte) (unit rune, ok bool) {
	if len(s) < len(`\u0000`) || !hasPrefix(s, `\u`) {
		return 0, false
	}
	var pair [2]byte
	_, err := hex.Decode(pair[:], s[2:6])
	return rune(pair[0])<<8 | rune(pair[1]), err == nil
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
	r := newReader([]byte(text))
	parse(r, v)
	r.end()
	r.release()
	return true
}
