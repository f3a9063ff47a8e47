package codec

import (
	"math/bits"
	"strings"
	"unicode/utf8"
)

// Text is searched eight bytes at a time, as a word whose high bits flag the
// bytes sought. Long text goes to strings.IndexByte, which has vector instructions.

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
	// shortText is the length up to which words beat a call to strings.IndexByte.
	shortText = 64
)

// load returns the first eight bytes of s. The compiler makes it one instruction.
func load(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// stops flags the first byte of x that is a control character, a quote, a
// backslash or not ASCII, and no earlier byte. Flipping bit 1 turns a quote into
// 0x20, next to the control characters.
func stops(x uint64) uint64 {
	return (((x ^ ones*0x02) - ones*0x21) | ((x ^ ones*'\\') - ones)) & highs
}

// isPlain reports whether s is ASCII that needs no escape.
func isPlain(s string) bool {
	if len(s) < 8 {
		x := uint64(ones * 'a')
		for i := range len(s) {
			x = x<<8 | uint64(s[i])
		}
		return stops(x) == 0
	}
	found := stops(load(s[len(s)-8:]))
	for ; len(s) > 8; s = s[8:] {
		found |= stops(load(s))
	}
	return found == 0
}

// plainUntilQuote returns the offset of a quote near the start of s, if only plain ASCII comes before it, or -1.
func plainUntilQuote(s string) int {
	for i := 0; i <= len(s)-8 && i < shortText; i += 8 {
		if found := stops(load(s[i:])); found != 0 {
			if i += bits.TrailingZeros64(found) / 8; s[i] == '"' {
				return i
			}
			break
		}
	}
	return -1
}

// firstControl returns the offset of the first control character in s, or len(s).
// If it returns ascii, all before that is ASCII.
func firstControl(s string) (offset int, ascii bool) {
	const spaces = ones * ' '
	var seen uint64
	rest := s
	for len(rest) >= 32 {
		a, b, c, d := load(rest), load(rest[8:]), load(rest[16:]), load(rest[24:])
		if (a|b|c|d|(a-spaces)|(b-spaces)|(c-spaces)|(d-spaces))&highs != 0 {
			if ((a-spaces)&^a|(b-spaces)&^b|(c-spaces)&^c|(d-spaces)&^d)&highs != 0 {
				break
			}
			seen = highs
		}
		rest = rest[32:]
	}
	for ; len(rest) >= 8; rest = rest[8:] {
		x := load(rest)
		seen |= x
		if found := (x - spaces) &^ x & highs; found != 0 {
			return len(s) - len(rest) + bits.TrailingZeros64(found)/8, seen&highs == 0
		}
	}
	for ; rest != "" && rest[0] >= ' '; rest = rest[1:] {
		seen |= uint64(rest[0])
	}
	return len(s) - len(rest), seen&highs == 0
}

// next returns the offset of the first c in s from i on, or len(s).
func next(s string, i int, c byte) int {
	if n := strings.IndexByte(s[i:], c); n >= 0 {
		return i + n
	}
	return len(s)
}

// appendEscaped appends the inside of a JSON string, and reports whether s is
// UTF-8, without which that is not JSON.
func appendEscaped(b []byte, s string) (_ []byte, valid bool) {
	const hex = "0123456789abcdef"
	quote, backslash := next(s, 0, '"'), next(s, 0, '\\')
	control, ascii := firstControl(s)
	for i := 0; ; {
		stop := min(quote, backslash, control)
		b = append(b, s[i:stop]...)
		if i = stop + 1; stop == len(s) {
			return b, ascii || utf8.ValidString(s)
		}
		switch c := s[stop]; c {
		case '"':
			b, quote = append(b, `\"`...), next(s, i, '"')
		case '\\':
			b, backslash = append(b, `\\`...), next(s, i, '\\')
		default:
			if escapes[c] != 0 {
				b = append(b, '\\', escapes[c])
			} else {
				b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
			}
			n, stillASCII := firstControl(s[i:])
			control, ascii = i+n, ascii && stillASCII
		}
	}
}

var (
	escapes   = [256]byte{'\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
	unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
)
