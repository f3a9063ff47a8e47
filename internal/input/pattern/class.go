package pattern

import (
	"slices"
	"strings"
	"unicode"

	"github.com/dlclark/regexp2/v2/syntax"
)

// A class is a set of characters.
type class func(rune) bool

func span(first, last rune) class { return func(r rune) bool { return first <= r && r <= last } }

func union(parts []class) class {
	return func(r rune) bool { return slices.ContainsFunc(parts, func(c class) bool { return c(r) }) }
}

func (c class) complement() class { return func(r rune) bool { return !c(r) } }

// inAnyCase adds the other cases of the class's characters.
func (c class) inAnyCase() class {
	return func(r rune) bool {
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			if c(other) {
				return true
			}
		}
		return c(r)
	}
}

func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isWord(r rune) bool   { return isLetter(r) || isDigit(r) || r == '_' }
func endsLine(r rune) bool { return strings.ContainsRune("\n\r\u2028\u2029", r) }

func isSpace(r rune) bool {
	return endsLine(r) || strings.ContainsRune("\t\v\f\ufeff", r) || unicode.Is(unicode.Zs, r)
}

// property returns the class \p{name}, or nil. regexp2 has the names and tables that Go lacks.
func property(name string) class {
	tree, err := syntax.Parse(`\p{`+name+`}`, syntax.ParseOptions{RegexOptions: syntax.ECMAScript | syntax.Unicode})
	if err != nil {
		return nil
	}
	switch n := tree.Root.Children[0]; n.T {
	case syntax.NtSet:
		return n.Set.CharIn
	case syntax.NtOne:
		return span(n.Ch, n.Ch)
	default:
		return nil
	}
}
