// Package shape decides what of a Go type is saved, and how. It turns go/types
// into a model for the emitter, and reports whatever cannot be saved.
package shape

import (
	"go/token"
	"go/types"

	"github.com/takeln/takeln/gen/internal/diag"
)

// A Role is what a root type is used for.
type Role uint8

// The roles of a root type.
const (
	// State is a graph's state=.
	State Role = iota
	// Value is an each= item or result, or the argument of a migrate function.
	Value
	// Input is a type marked //takeln:input.
	Input
)

// An Analyzer models the saved types of one package.
type Analyzer struct{}

// NewAnalyzer returns an Analyzer for code that will be generated into pkg.
// It adds its findings to diags, each once however many roots share it.
func NewAnalyzer(pkg *types.Package, src Source, diags *diag.List) *Analyzer { return &Analyzer{} }

// Root models t, which the directive at pos uses in the given role. It returns
// nil if t cannot be used so, having reported why. One type gives one *Type.
func (a *Analyzer) Root(t types.Type, role Role, pos token.Position) *Type { return nil }

// A Type is the model of one saved Go type.
type Type struct {
	Go types.Type
}

// A Write is a part of a state that merges as a whole.
type Write struct {
	// Field is the path of Go field names, such as Plan.Title, as in spec.Conflict.
	Field string
	// Ruled reports whether several branches may change it.
	Ruled bool
	// Var is the field's declaration.
	Var *types.Var
}

// Writes returns the parts of state t that an assignment to path may change.
// The path is of Go field names, embedded ones spelt out; it may go on below a
// part, and may stop at a struct, which gives each part in it. Transient
// fields give nothing, as they never conflict.
func (t *Type) Writes(path []string) []Write { return nil }

// A Lock describes a saved shape. encoding/json writes and reads it, always as the same bytes.
type Lock struct{}

// Lock describes what t saves.
func (t *Type) Lock() Lock { return Lock{} }

// Strands reports each way in which data saved with the locked shape would
// not load as t. Findings with no better place are put at pos.
func (t *Type) Strands(locked Lock, pos token.Position) diag.List { return nil }
