package codec

import (
	"bytes"
	"math/bits"
	"strings"
)

// Text is searched eight bytes at a time, as a word whose high bits flag the
// bytes sought. Long text goes to strings.IndexByte, which has vector instructions.

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
	// shortText is the length up to which words beat a call to strings.IndexByte.
	shortText = 64
)

// chars is text that is being written, or read.
type chars interface{ string | []byte }

// load returns the first eight bytes of s. The compiler makes it one instruction.
func load[T chars](s T) uint64 {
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
	for i := 0; i < len(s)-8; i += 8 {
		found |= stops(load(s[i : i+8]))
	}
	return found == 0
}

// plainUntilQuote returns the offset of a quote near the start of s, if only plain ASCII comes before it, or -1.
func plainUntilQuote(s []byte) int {
	for i := 0; i <= len(s)-8 && i < shortText; i += 8 {
		if found := stops(load(s[i : i+8])); found != 0 {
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
func firstControl[T chars](s T) (offset int, ascii bool) {
	const spaces = ones * ' '
	var seen uint64
	i := 0
	for ; i <= len(s)-32; i += 32 {
		block := s[i : i+32]
		a, b, c, d := load(block), load(block[8:]), load(block[16:]), load(block[24:])
		if (a|b|c|d|(a-spaces)|(b-spaces)|(c-spaces)|(d-spaces))&highs != 0 {
			if ((a-spaces)&^a|(b-spaces)&^b|(c-spaces)&^c|(d-spaces)&^d)&highs != 0 {
				break
			}
			seen = highs
		}
	}
	for ; i <= len(s)-8; i += 8 {
		x := load(s[i : i+8])
		seen |= x
		if found := (x - spaces) &^ x & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8, seen&highs == 0
		}
	}
	for ; i < len(s) && s[i] >= ' '; i++ {
		seen |= uint64(s[i])
	}
	return i, seen&highs == 0
}

// next returns the offset of the first c in s from i on, or len(s).
func next(s string, i int, c byte) int {
	if n := strings.IndexByte(s[i:], c); n >= 0 {
		return i + n
	}
	return len(s)
}

// nextByte is next for bytes.
func nextByte(s []byte, i int, c byte) int {
	if n := bytes.IndexByte(s[i:], c); n >= 0 {
		return i + n
	}
	return len(s)
}
