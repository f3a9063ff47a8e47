package spec

import (
	"sync"

	"github.com/takeln/takeln/runtime/codec"
)

// An Input describes a type marked //takeln:input.
type Input[T any] struct {
	InputType
	Type *codec.Type[T]
}

// An InputType is what is known of an input type without its Go type.
type InputType struct {
	// Name is the type's import path and name, which is saved with each question.
	Name string
	// Schema is the JSON Schema of an answer.
	Schema string
	// Restate decodes data as the type, and returns it as people are shown it.
	Restate func(data []byte) ([]byte, error)
}

// Typed is met by every input type.
type Typed interface{ TakelnType() *InputType }

// Secret is met by an input type that has secret fields.
type Secret interface{ TakelnSecret() }

// known maps a name to its [*InputType]. An answer arrives while the node that
// asked is not running, so only the name leads to the type.
var known sync.Map

// NewInput describes an input type and makes it known to [FindInput].
func NewInput[T any](name, schema string, t *codec.Type[T]) *Input[T] {
	input := &Input[T]{InputType{Name: name, Schema: schema, Restate: t.Restate}, t}
	known.Store(name, &input.InputType)
	return input
}

// FindInput returns this program's input type with the given name, or nil.
func FindInput(name string) *InputType {
	found, _ := known.Load(name)
	input, _ := found.(*InputType)
	return input
}
