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

// inputChecks maps an Input's name to a func([]byte) error. An answer arrives
// while the node that asked is not running, so only the name leads to the type.
var inputChecks sync.Map

// NewInput describes an input type and makes it known to [CheckInput].
func NewInput[T any](name, schema string, t *codec.Type[T]) *Input[T] {
	inputChecks.Store(name, func(data []byte) error { return t.Parse(data, new(T)) })
	return &Input[T]{Name: name, Schema: schema, Type: t}
}

// CheckInput reports why data does not decode as the named input type.
// It returns nil if this program has no such type.
func CheckInput(name string, data []byte) error {
	found, _ := inputChecks.Load(name)
	if check, ok := found.(func([]byte) error); ok {
		return check(data)
	}
	return nil
}
