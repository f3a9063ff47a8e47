package pattern

import "strings"

// Go's regexp takes linear time, but lacks some of ECMA-262 and reads a little of it otherwise.
const (
	lineEnds = `\n\r\x{2028}\x{2029}`
	spaces   = lineEnds + `\t\v\f\x{feff}\p{Zs}`
)

// A translation spells a pattern for Go's regexp, as it is parsed.
type translation struct {
	spelt strings.Builder
	// done is how much of the source is spelt.
	done int
	// impossible is set by what Go would accept and take for something else.
	impossible bool
}

// respell replaces the last n bytes that the parser has read.
func (p *parser) respell(n int, inGo string) {
	end := len(p.source) - len(p.rest)
	p.inGo.spelt.WriteString(p.source[p.inGo.done:end-n] + inGo)
	p.inGo.done = end
}

// translated returns the pattern for Go's regexp, which may yet refuse it.
func (p *parser) translated() (source string, possible bool) {
	p.respell(0, "")
	return p.inGo.spelt.String(), !p.inGo.impossible
}
