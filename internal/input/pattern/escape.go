package pattern

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	groupNumber  = regexp.MustCompile(`^[1-9]\d*`)
	propertyName = regexp.MustCompile(`^\{([\w=]+)\}`)
	hexByte      = regexp.MustCompile(`^([[:xdigit:]]{2})`)
	codePoint    = regexp.MustCompile(`^(?:([[:xdigit:]]{4})|\{([[:xdigit:]]+)\})`)
	surrogates   = regexp.MustCompile(`^([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2})`)
)

// atomEscape reads what follows a backslash outside brackets.
func (p *parser) atomEscape() node {
	if found := p.scan(groupNumber); found != nil {
		p.inGo.impossible = true
		return numberedReference(number(found[0])-1, p.flags.ignoreCase)
	}
	if p.eat("k") {
		return namedReference(p.name(), p.flags.ignoreCase)
	}
	inGo, space := map[string]string{"s": "[" + spaces + "]", "S": "[^" + spaces + "]"}[p.rest[:min(1, len(p.rest))]]
	c, _ := p.escape()
	if space {
		p.respell(2, inGo)
	}
	return p.anyOf([]class{c}, false)
}

// several stands for the character of an escape that allows more than one.
const several rune = -1

// escape reads what follows a backslash, and returns its class and its one character, or several.
func (p *parser) escape() (class, rune) {
	letter := p.next()
	var c class
	switch letter {
	case 'd', 'D':
		c = isDigit
	case 's', 'S':
		c = isSpace
	case 'w', 'W':
		c = p.cased(isWord)
	case 'p', 'P':
		if found := p.scan(propertyName); found != nil {
			c = property(found[1])
		}
		if c == nil {
			p.fail("expected the {name} of a Unicode property")
		}
	default:
		r := p.escapedCharacter(letter)
		return span(r, r), r
	}
	if unicode.IsUpper(letter) {
		c = c.complement()
	}
	return c, several
}

func (p *parser) escapedCharacter(letter rune) rune {
	if i := strings.IndexRune("fnrtv", letter); i >= 0 {
		return rune("\f\n\r\t\v"[i])
	}
	following, _ := utf8.DecodeRuneInString(p.rest)
	switch {
	case letter == '0' && !isDigit(following):
		return 0
	case letter == 'c' && isLetter(following):
		return p.next() % 32
	case letter == 'x':
		return p.hex(hexByte)
	case letter == 'u':
		if pair := p.scan(surrogates); pair != nil {
			return utf16.DecodeRune(p.character(pair[1]), p.character(pair[2]))
		}
		return p.hex(codePoint)
	case isLetter(letter), isDigit(letter), letter > unicode.MaxASCII:
		p.fail(`there is no escape \` + string(letter))
	}
	// The u flag would refuse \- and \@, but they are common, and mean the same everywhere.
	return letter
}

// hex reads a character's number, which is in one of the token's groups.
func (p *parser) hex(token *regexp.Regexp) rune {
	found := p.scan(token)
	if found == nil {
		p.fail("expected hexadecimal digits")
		return 0
	}
	return p.character(strings.Join(found[1:], ""))
}

func (p *parser) character(hex string) rune {
	n, err := strconv.ParseInt(hex, 16, 32)
	if err != nil || n > unicode.MaxRune {
		p.fail("there is no such character")
	}
	return rune(n)
}
