package shape

import (
	"go/token"
	"go/types"
)

// Source tells what go/types leaves out of a declaration, such as its
// comments. It answers for declarations in any package, and for the fields of
// instantiated generic types.
type Source interface {
	Field(*types.Var) FieldNotes
	Type(*types.TypeName) TypeNotes
	Constant(*types.Const) ConstantNotes
	// Position returns where a declaration is.
	Position(types.Object) token.Position
	// Standard reports whether a package belongs to the standard library.
	Standard(*types.Package) bool
}

// FieldNotes are the directives on a struct field.
type FieldNotes struct {
	// Doc is the field's comment without its directives.
	Doc   string
	Merge *MergeRule
	Was   []Name
	OneOf *OneOf
}

// TypeNotes are the directives on a type.
type TypeNotes struct {
	// Doc is the type's comment without its directives.
	Doc     string
	Dropped []Name
	OneOf   *OneOf
}

// ConstantNotes say how a constant's value is written.
type ConstantNotes struct {
	// Iota is set if it is written with iota, and Bits if with << or |.
	Iota, Bits bool
}

// A Name is a word in a directive.
type Name struct {
	Text string
	Pos  token.Position
}

// A MergeRule is a //takeln:merge directive.
type MergeRule struct {
	// Kind is append, sum, min, max, keys, last or func.
	Kind string
	// Func is the F of func=F.
	Func *types.Func
	Pos  token.Position
}

// OneOf is a //takeln:oneof directive with its types resolved.
type OneOf struct {
	Types []types.Type
	Pos   token.Position
}
