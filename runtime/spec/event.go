package spec

import "github.com/takeln/takeln/runtime/codec"

// An Event describes a type marked //takeln:event.
type Event[T any] struct {
	// Name is the type's own, without its package.
	Name string
	// Schema is the JSON Schema of a value.
	Schema string
	Type   *codec.Type[T]
}
