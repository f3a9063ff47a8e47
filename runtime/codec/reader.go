package codec

import (
	"strconv"
	"strings"
	"sync"
)

// A Reader is the state of one decoding. The strings that it returns share one
// or two blocks of memory with each other, and none with its input.
type Reader struct {
	s     []byte
	i     int
	depth int
	// hiddenAt is where the outermost secret field being read starts, if hidden is set.
	hiddenAt int
	hidden   bool
	// strict is set for input from outside.
	strict bool
	// copied is all of a short input, from which strings without escapes are cut.
	copied string
	// texts holds the other strings.
	texts strings.Builder
	// checked is a value that need not be checked again.
	checked span
}

type span struct{ start, end int }

// shortInput is the length up to which one copy of the input beats a copy of each string.
const shortInput = 512

var readers = sync.Pool{New: func() any { return new(Reader) }}

func newReader(s []byte) *Reader {
	r, _ := readers.Get().(*Reader)
	if r.s = s; len(s) <= shortInput {
		r.copied = string(s)
	}
	return r
}

func (r *Reader) release() {
	*r = Reader{}
	readers.Put(r)
}

// failAt gives up on the value at the given offset.
func (r *Reader) failAt(offset int, reason string, cause error) {
	if r.hidden {
		offset, cause = r.hiddenAt, nil
	}
	panic(&failure{before: string(r.s[:offset]), reason: reason, cause: cause})
}

// expected gives up because something else comes next.
func (r *Reader) expected(what string) {
	if r.i >= len(r.s) {
		r.failAt(len(r.s), "the JSON ends where "+what+" should be", nil)
	}
	r.failAt(r.i, "expected "+what+" at byte "+strconv.Itoa(r.i), nil)
}

// peek skips white space and returns the next byte, or zero at the end.
func (r *Reader) peek() byte {
	for ; r.i < len(r.s); r.i++ {
		if c := r.s[r.i]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take consumes c if it comes next.
func (r *Reader) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.i++
	return true
}

func (r *Reader) need(c byte, what string) {
	if !r.take(c) {
		r.expected(what)
	}
}

func hasPrefix(s []byte, prefix string) bool {
	return len(s) >= len(prefix) && string(s[:len(prefix)]) == prefix
}

// word consumes text if it comes next.
func (r *Reader) word(text string) bool {
	if r.peek() != text[0] || !hasPrefix(r.s[r.i:], text) {
		return false
	}
	r.i += len(text)
	return true
}

func (r *Reader) null() bool { return r.peek() == 'n' && r.word("null") }

func (r *Reader) end() {
	if r.peek(); r.i < len(r.s) {
		r.expected("the end")
	}
}

// more consumes what follows an item or member, and reports whether another comes.
func (r *Reader) more(closer byte) bool {
	c := r.peek()
	if c != ',' && c != closer {
		r.expected("a comma or " + string(rune(closer)))
	}
	r.i++
	return c == ','
}

// openArray consumes a bracket and reports whether an item comes.
func (r *Reader) openArray() bool {
	r.need('[', "an array")
	return !r.take(']')
}

// openObject consumes a brace and reports whether a member comes.
func (r *Reader) openObject() bool {
	r.need('{', "an object")
	return !r.take('}')
}

// name reads a member's name and colon.
func (r *Reader) name() string {
	name := r.text()
	r.need(':', "a colon")
	return name
}

// anyForm consumes the start of a reserved form, and returns its name.
// If none comes next, it consumes nothing.
func (r *Reader) anyForm() string {
	start := r.i
	if r.take('{') && r.peek() == '"' && hasPrefix(r.s[r.i+1:], Reserved) {
		return r.name()[len(Reserved):]
	}
	r.i = start
	return ""
}

// form consumes the start of the named form if it comes next.
func (r *Reader) form(name string) bool {
	start := r.i
	if r.anyForm() == name {
		return true
	}
	r.i = start
	return false
}

func (r *Reader) closeForm() { r.need('}', "a closing brace") }

func (r *Reader) enter() {
	// A Writer skips the check for its first few references.
	if r.depth++; r.depth > MaxDepth+watchDepth {
		r.failAt(r.i, tooDeep, nil)
	}
}

func (r *Reader) leave() { r.depth-- }

// raw checks the next value, however deep, and returns its text.
func (r *Reader) raw() []byte {
	r.peek()
	start := r.i
	if r.checked != (span{}) && r.checked.start == start {
		r.i = r.checked.end
		return r.s[start:r.i]
	}
	closers := make([]byte, 0, 32)
	for {
		entered := false
		switch c := r.peek(); c {
		case '{', '[':
			r.i++
			closer := c + ('}' - '{')
			if entered = !r.take(closer); entered {
				closers = append(closers, closer)
			}
		case '"':
			r.spelling()
		case 't', 'f', 'n':
			if !r.word("true") && !r.word("false") && !r.word("null") {
				r.expected("a value")
			}
		default:
			r.number("a value")
		}
		for !entered && len(closers) > 0 && !r.more(closers[len(closers)-1]) {
			closers = closers[:len(closers)-1]
		}
		if len(closers) == 0 {
			return r.s[start:r.i]
		}
		if closers[len(closers)-1] == '}' {
			r.spelling()
			r.need(':', "a colon")
		}
	}
}

// onlyValue returns the one JSON value in s without the space around it, or nil if there is none.
func onlyValue(s []byte) (value []byte) {
	defer func() {
		if asFailure(recover()) != nil {
			value = nil
		}
	}()
	r := Reader{s: s}
	value = r.raw()
	r.end()
	return value
}

// isValue reports whether s is one JSON value, with no space around it.
func isValue(s []byte) bool { return len(s) > 0 && len(onlyValue(s)) == len(s) }

// ParseSecret reads a secret field, in which errors show no path.
func ParseSecret[T any](r *Reader, v *T, parse Parser[T]) {
	outer := r.hidden
	if !outer {
		r.hidden, r.hiddenAt = true, r.i
	}
	parse(r, v)
	r.hidden = outer
}
