// Package directive reads one //takeln: comment. It knows the words, their keys
// and the form of each value, but nothing of the code around the comment.
package directive

import (
	"go/token"
	"strconv"
	"time"
)

// The words that may follow //takeln:.
const (
	Graph   = "graph"
	Node    = "node"
	Step    = "step"
	Route   = "route"
	Turn    = "turn"
	Merge   = "merge"
	Input   = "input"
	Event   = "event"
	OneOf   = "oneof"
	Was     = "was"
	Dropped = "dropped"
	Migrate = "migrate"
)

// A Directive is one parsed comment. It holds only values of the right form.
type Directive struct {
	Word string
	Pos  token.Position
	// Operands are the values of a word that takes no keys, such as was.
	Operands []Value
	// Garbled is set if part of the line made no sense, so that a key that
	// seems to be missing may be there after all.
	Garbled bool

	args map[string]*arg
}

// A Value is a word of a directive and its place.
type Value struct {
	Text string
	Pos  token.Position
}

// An arg is key, key=a,b or a bare list a,b, which has no key.
type arg struct {
	key      Value
	assigned bool
	values   []Value
}

// Noun returns what a message calls the declaration that d is on.
func (d *Directive) Noun() string {
	if d.Word == Turn {
		return "turn method"
	}
	return d.Word
}

// Has reports whether the key was written, even if its value was refused.
func (d *Directive) Has(key string) bool { return d.args[key] != nil }

// At returns where the key is, or else where the directive is.
func (d *Directive) At(key string) token.Position {
	if a := d.args[key]; a != nil {
		return a.key.Pos
	}
	return d.Pos
}

// List returns the key's values.
func (d *Directive) List(key string) []Value {
	if a := d.args[key]; a != nil {
		return a.values
	}
	return nil
}

// Value returns the key's first value, or the zero Value.
func (d *Directive) Value(key string) Value {
	if values := d.List(key); len(values) > 0 {
		return values[0]
	}
	return Value{}
}

// Flag reports whether the key was written bare or as key=true.
func (d *Directive) Flag(key string) bool { return d.Has(key) && d.Value(key).Text != "false" }

// Int returns the key's value, or zero.
func (d *Directive) Int(key string) int {
	n, _ := strconv.Atoi(d.Value(key).Text)
	return n
}

// Float returns the key's value, or zero.
func (d *Directive) Float(key string) float64 {
	x, _ := strconv.ParseFloat(d.Value(key).Text, 64)
	return x
}

// Duration returns the key's i'th value, or zero.
func (d *Directive) Duration(key string, i int) time.Duration {
	values := d.List(key)
	if i >= len(values) {
		return 0
	}
	length, _ := time.ParseDuration(values[i].Text)
	return length
}
