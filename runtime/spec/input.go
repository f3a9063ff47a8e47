package spec

import (
	"sync"

	"github.com/takeln/takeln/runtime/codec"
)

// An Input describes a type marked //takeln:input.
type Input[T any] struct {
	// Name is the type's import path and name, which is saved with each question.
	Name string
	// Schema is the JSON Schema of an answer.
	Schema string
	Type   *codec.Type[T]
}

// Secret is met by an input type that has secret fields.
type Secret interface{ TakelnSecret() }

// A Known is an input type without its Go type.
type Known struct {
	Schema string
	// Check reports why data does not decode as the type.
	Check func(data []byte) error
}

// known maps an Input's name to a [Known]. An answer arrives while the node that
// asked is not running, so only the name leads to the type.
var known sync.Map

// NewInput describes an input type and makes it known to [FindInput].
func NewInput[T any](name, schema string, t *codec.Type[T]) *Input[T] {
	known.Store(name, Known{schema, func(data []byte) error { return t.Parse(data, new(T)) }})
	return &Input[T]{Name: name, Schema: schema, Type: t}
}

// FindInput returns this program's input type with the given name, if it has one.
func FindInput(name string) (Known, bool) {
	found, _ := known.Load(name)
	input, ok := found.(Known)
	return input, ok
}
