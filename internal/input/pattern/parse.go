package pattern

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A parser reads the grammar of ECMA-262. After a mistake it has nothing left to read.
type parser struct {
	source, rest string
	flags        flags
	groups       int
	depth        int
	// names holds the numbers of the named groups. Alternatives may share a name.
	names map[string][]int
	inGo  translation
	err   error
}

// flags are what a group such as (?i:…) sets.
type flags struct{ ignoreCase, multiline, dotAll bool }

func (p *parser) fail(reason string) {
	if p.err == nil {
		p.err = fmt.Errorf("%s, near byte %d", reason, len(p.source)-len(p.rest))
	}
	p.rest = ""
}

// eat reads prefix, if that comes next.
func (p *parser) eat(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// scan reads what an anchored expression matches, and returns its groups, or nil.
func (p *parser) scan(token *regexp.Regexp) []string {
	found := token.FindStringSubmatch(p.rest)
	if found != nil {
		p.rest = p.rest[len(found[0]):]
	}
	return found
}

func (p *parser) next() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	if size == 0 {
		p.fail("it ends too soon")
	}
	p.rest = p.rest[size:]
	return r
}

func (p *parser) disjunction() node {
	choices := []node{p.alternative()}
	for p.eat("|") {
		choices = append(choices, p.alternative())
	}
	return either(choices)
}

func (p *parser) alternative() node {
	var terms []node
	for p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')' {
		terms = append(terms, p.term())
	}
	return sequence(terms)
}

func (p *parser) term() node {
	multiline, word := p.flags.multiline, p.cased(isWord)
	bounds := func(r rune) bool { return r == edge || multiline && endsLine(r) }
	switch {
	case p.eat("^"):
		return assertion(func(before, _ rune) bool { return bounds(before) })
	case p.eat("$"):
		return assertion(func(_, after rune) bool { return bounds(after) })
	case p.eat(`\b`):
		return assertion(func(before, after rune) bool { return word(before) != word(after) })
	case p.eat(`\B`):
		return assertion(func(before, after rune) bool { return word(before) == word(after) })
	case p.eat("(?="):
		return lookaround(look, forward, p.body())
	case p.eat("(?!"):
		return lookaround(lookNot, forward, p.body())
	case p.eat("(?<="):
		return lookaround(look, backward, p.body())
	case p.eat("(?<!"):
		return lookaround(lookNot, backward, p.body())
	}
	firstGroup := p.groups
	return p.quantified(p.atom(), firstGroup)
}

var counts = regexp.MustCompile(`^\{(\d+)(,(\d*))?\}`)

// quantified reads what may follow an atom whose groups start at firstGroup.
func (p *parser) quantified(atom node, firstGroup int) node {
	l := loop{most: math.MaxInt, firstGroup: firstGroup, groups: p.groups - firstGroup}
	switch {
	case p.eat("*"):
	case p.eat("+"):
		l.least = 1
	case p.eat("?"):
		l.most = 1
	default:
		found := p.scan(counts)
		if found == nil {
			return atom
		}
		l.least = number(found[1])
		if found[2] == "" {
			l.most = l.least
		} else if found[3] != "" {
			l.most = number(found[3])
		}
	}
	if l.least > l.most {
		p.fail("the counts are out of order")
	}
	l.lazy = p.eat("?")
	return l.around(atom)
}

// number returns the value of digits, or the largest int.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func (p *parser) atom() node {
	switch r := p.next(); r {
	case '(':
		return p.group()
	case '[':
		return p.bracketed()
	case '.':
		p.respell(1, "[^"+lineEnds+"]")
		dotAll := p.flags.dotAll
		return oneOf(func(r rune) bool { return dotAll || !endsLine(r) }, 0)
	case '\\':
		return p.atomEscape()
	case '*', '+', '?', '{', '}', ']':
		p.fail(string(r) + " needs a backslash here")
		return sequence(nil)
	default:
		return p.anyOf([]class{span(r, r)}, false)
	}
}

var (
	modifiers = regexp.MustCompile(`^\?([ims]*)(?:-([ims]+))?:`)
	groupName = regexp.MustCompile(`^<([\pL\p{Nl}$_][\pL\p{Nl}\p{Nd}\p{Mn}\p{Mc}\p{Pc}$]*)>`)
)

// group reads what follows an opening parenthesis.
func (p *parser) group() node {
	if found := p.scan(modifiers); found != nil {
		outer := p.flags
		p.inGo.impossible = p.inGo.impossible || found[0] != "?:"
		set := func(was bool, letter string) bool {
			return (was || strings.Contains(found[1], letter)) && !strings.Contains(found[2], letter)
		}
		p.flags = flags{set(outer.ignoreCase, "i"), set(outer.multiline, "m"), set(outer.dotAll, "s")}
		body := p.body()
		p.flags = outer
		return body
	}
	index := p.groups
	p.groups++
	if p.eat("?") {
		name := p.name()
		p.names[name] = append(p.names[name], index)
	}
	return captured(index, p.body())
}

func (p *parser) name() string {
	found := p.scan(groupName)
	if found == nil {
		p.fail("expected the <name> of a group")
		return ""
	}
	return found[1]
}

// maxDepth bounds the stack that parsing and matching need.
const maxDepth = 1000

// body reads up to the end of a group.
func (p *parser) body() node {
	if p.depth == maxDepth {
		p.fail("its groups are nested too deeply")
	}
	p.depth++
	body := p.disjunction()
	p.depth--
	if !p.eat(")") {
		p.fail("a ) is missing")
	}
	return body
}

// bracketed reads what follows an opening bracket.
func (p *parser) bracketed() node {
	negated := p.eat("^")
	p.inGo.impossible = p.inGo.impossible || strings.HasPrefix(p.rest, "]")
	var parts []class
	for p.err == nil && !p.eat("]") {
		part, first := p.member()
		if !strings.HasPrefix(p.rest, "-]") && p.eat("-") {
			_, last := p.member()
			if first == several || last < first {
				p.fail("that is no range")
			}
			part = span(first, last)
		}
		parts = append(parts, part)
	}
	return p.anyOf(parts, negated)
}

// member reads a character or an escape within brackets, and returns it as [parser.escape] does.
func (p *parser) member() (class, rune) {
	switch {
	case p.eat(`\b`):
		return span('\b', '\b'), '\b'
	case p.eat(`\s`):
		p.respell(2, spaces)
		return isSpace, several
	case strings.HasPrefix(p.rest, `\S`), strings.HasPrefix(p.rest, "[:"):
		p.inGo.impossible = true
	}
	if p.eat(`\`) {
		return p.escape()
	}
	r := p.next()
	return span(r, r), r
}

func (p *parser) anyOf(parts []class, negated bool) node {
	c, cost := p.cased(union(parts)), len(parts)
	if p.flags.ignoreCase {
		cost *= mostCases
	}
	if negated {
		c = c.complement()
	}
	return oneOf(c, cost)
}

// mostCases is how many cases a character can have.
const mostCases = 4

func (p *parser) cased(c class) class {
	if p.flags.ignoreCase {
		return c.inAnyCase()
	}
	return c
}
