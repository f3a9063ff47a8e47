// Package pattern matches the regular expressions of JSON Schema, which are
// those of ECMA-262, with a limit on the work.
//
// regexp2 has such an engine, but nothing bounds its parser, and its matcher's
// only limit is a clock that a goroutine keeps. Under testing/synctest that
// clock stands still, and then fails the test by outliving it. Counting steps
// needs no clock, and gives the same verdict on every machine.
package pattern

import (
	"errors"
	"regexp"
	"regexp/syntax"
)

const (
	// maxSteps is enough to go through the largest answer a few times.
	maxSteps = 50_000_000
	// maxTrail bounds the memory of a match.
	maxTrail = 8 << 20
	// These are what compiling is charged. Go folds the case of a range one character at a time.
	stepsPerByte   = 500
	stepsPerGoByte = 25_000
)

var errExceeded = errors.New("the patterns are too long")

// A Budget is the work that some patterns may do between them. The zero Budget
// is full. Neither it nor its patterns are safe for concurrent use.
type Budget struct {
	spent int64
}

// Used reports whether any pattern has been compiled.
func (b *Budget) Used() bool { return b.spent > 0 }

// Exceeded reports whether some work was refused. If so, no result can be trusted.
func (b *Budget) Exceeded() bool { return b.spent > maxSteps }

// spend charges for n things, and reports whether the budget covers them.
func (b *Budget) spend(n, stepsEach int) bool {
	b.spent += int64(n) * int64(stepsEach)
	return !b.Exceeded()
}

func (b *Budget) covers(n, stepsEach int) bool { return b.spent+int64(n)*int64(stepsEach) <= maxSteps }

// A Pattern is a compiled regular expression.
type Pattern interface {
	// MatchString reports whether the pattern matches anywhere in text.
	MatchString(text string) bool
	// String returns the pattern's source.
	String() string
}

// Compile reads source as ECMA-262 does with the u flag. What that refuses,
// such as (?i) or [[:alpha:]], has the meaning that Go gives it, if any.
func (b *Budget) Compile(source string) (Pattern, error) {
	if !b.spend(1+len(source), stepsPerByte) {
		return nil, errExceeded
	}
	p, notECMA := compile(source, b)
	if notECMA == nil {
		return p, nil
	}
	if !b.spend(len(source), stepsPerGoByte) {
		return nil, notECMA
	}
	inGo, err := compileGo(source, b)
	if err != nil {
		return nil, notECMA
	}
	return inGo, nil
}

// A goPattern is charged its worst case: each instruction for each byte.
type goPattern struct {
	*regexp.Regexp
	size   int
	budget *Budget
}

func compileGo(source string, b *Budget) (goPattern, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return goPattern{}, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return goPattern{}, err
	}
	b.spend(len(program.Inst), stepsPerByte)
	re, err := regexp.Compile(source)
	return goPattern{re, len(program.Inst), b}, err
}

func (p goPattern) MatchString(text string) bool {
	return p.budget.spend(1+len(text), p.size) && p.Regexp.MatchString(text)
}
