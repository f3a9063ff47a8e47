package codec

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// unescapes maps the letter after a backslash to the byte that the two stand for.
var unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// spellings holds how each byte is written in a string, as a word whose top byte is the length.
var spellings = func() (words [256]uint64) {
	spell := func(c byte, text ...byte) {
		word := [8]byte{7: byte(len(text))}
		copy(word[:], text)
		words[c] = binary.LittleEndian.Uint64(word[:])
	}
	for c := range words {
		spell(byte(c), byte(c))
	}
	for c := range byte(' ') {
		spell(c, fmt.Appendf(nil, `\u%04x`, c)...)
	}
	for _, letter := range []byte(`"\bfnrt`) {
		spell(unescapes[letter], '\\', letter)
	}
	return words
}()

const (
	// crowded is the distance between escapes below which searching for the next does not pay.
	crowded = 12
	// longestBurst is how many bytes are taken one by one before the next search.
	longestBurst = 128
)

// appendEscaped appends the inside of a JSON string, and reports whether s is
// UTF-8, without which that is not JSON.
func appendEscaped(b []byte, s string) (_ []byte, valid bool) {
	quote, backslash := next(s, 0, '"'), next(s, 0, '\\')
	control, ascii := firstControl(s)
	for i, burst := 0, 1; ; {
		stop := min(quote, backslash, control)
		b = append(b, s[i:stop]...)
		if stop == len(s) {
			return b, ascii || isUTF8(s)
		}
		if stop-i >= crowded {
			b, i, burst = appendSpelling(b, s[stop]), stop+1, 1
		} else {
			burst = min(4*burst, longestBurst)
			i = min(stop+burst, len(s))
			var stillASCII bool
			b, stillASCII = appendSpellings(b, s[stop:i])
			ascii = ascii && stillASCII
		}
		if quote < i {
			quote = next(s, i, '"')
		}
		if backslash < i {
			backslash = next(s, i, '\\')
		}
		if control < i {
			n, stillASCII := firstControl(s[i:])
			control, ascii = i+n, ascii && stillASCII
		}
	}
}

func appendSpelling(b []byte, c byte) []byte {
	return binary.LittleEndian.AppendUint64(b, spellings[c])[:len(b)+int(spellings[c]>>56)]
}

// appendSpellings has no branch that depends on the text.
func appendSpellings(b []byte, s string) (_ []byte, ascii bool) {
	n, seen := len(b), uint64(0)
	b = slices.Grow(b, len(`\u0000`)*len(s)+8)
	b = b[:cap(b)]
	for i := range len(s) {
		word := spellings[s[i]]
		binary.LittleEndian.PutUint64(b[n:n+8], word)
		n, seen = n+int(word>>56), seen|word
	}
	return b[:n], seen&0x80 == 0
}
