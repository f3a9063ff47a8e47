// Package emitstate writes the generated code that concerns saved types:
// codecs, copies, diffs, merges, indexes, input schemas and build guards.
package emitstate

import (
	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

// An Emitter collects the types that a file needs. Its types all come from one
// shape.Analyzer that found no error. Asking twice for a type emits it once.
type Emitter struct{}

// New returns an Emitter that writes to the scope's file.
func New(scope *Scope) *Emitter { return &Emitter{} }

// Codec returns an expression of type *codec.Type[T], for a root in any role.
func (e *Emitter) Codec(t *shape.Type) *jen.Statement { return jen.Nil() }

// State returns an expression of type *spec.State[S], for a shape.State root.
func (e *Emitter) State(t *shape.Type) *jen.Statement { return jen.Nil() }

// Input gives a shape.Input root its methods TakelnJSON and TakelnInput.
func (e *Emitter) Input(t *shape.Type) {}

// Finish appends the declarations behind all earlier calls to the file.
// Call it once, after the wiring, which readers want to see first.
func (e *Emitter) Finish() {}
