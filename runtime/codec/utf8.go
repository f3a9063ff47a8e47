package codec

// Package utf8 branches on the length of each character, which a processor
// guesses badly in any script that has spaces. This automaton never branches: a
// state is the offset of six bits in the next byte's row, which hold the next state.
const (
	broken = 6 * iota
	between
	oneToGo
	twoToGo
	threeToGo
	afterE0
	afterED
	afterF0
	afterF4
)

// utf8Rows follow the syntax in section 4 of RFC 3629.
var utf8Rows = func() (rows [256]uint64) {
	for _, rule := range []struct{ from, low, high, to uint64 }{
		{between, 0x00, 0x7f, between},
		{between, 0xc2, 0xdf, oneToGo},
		{between, 0xe0, 0xe0, afterE0},
		{between, 0xe1, 0xec, twoToGo},
		{between, 0xed, 0xed, afterED},
		{between, 0xee, 0xef, twoToGo},
		{between, 0xf0, 0xf0, afterF0},
		{between, 0xf1, 0xf3, threeToGo},
		{between, 0xf4, 0xf4, afterF4},
		{oneToGo, 0x80, 0xbf, between},
		{twoToGo, 0x80, 0xbf, oneToGo},
		{threeToGo, 0x80, 0xbf, twoToGo},
		{afterE0, 0xa0, 0xbf, oneToGo},
		{afterED, 0x80, 0x9f, oneToGo},
		{afterF0, 0x90, 0xbf, twoToGo},
		{afterF4, 0x80, 0x8f, twoToGo},
	} {
		for c := rule.low; c <= rule.high; c++ {
			rows[c] |= rule.to << rule.from
		}
	}
	return rows
}()

func afterByte(state uint64, c byte) uint64 { return utf8Rows[c] >> (state & 63) }

func isUTF8[T chars](s T) bool {
	state := uint64(between)
	for ; len(s) >= 16; s = s[16:] {
		if (load(s)|load(s[8:]))&highs == 0 {
			state = afterByte(state, s[0]) // one ASCII byte has the effect of sixteen
			continue
		}
		for i := 0; i <= 12; i += 4 {
			state = afterByte(afterByte(afterByte(afterByte(state, s[i]), s[i+1]), s[i+2]), s[i+3])
		}
	}
	for i := range len(s) {
		state = afterByte(state, s[i])
	}
	return state&63 == between
}
