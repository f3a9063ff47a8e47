package shape

import (
	"go/token"
	"go/types"
	"slices"
)

// A move is a standard type that a version of Go turned into an alias of a type elsewhere.
// Both are good only for their names.
type move struct{ from, to *types.Named }

// moves holds those since the oldest supported Go. All are of Go 1.27.
var moves = []move{
	{nameOnly("encoding/json", "json", "RawMessage"), nameOnly("encoding/json/jsontext", "jsontext", "Value")},
	{nameOnly("encoding/json", "json", "Marshaler"), nameOnly("encoding/json/v2", "json", "Marshaler")},
	{nameOnly("encoding/json", "json", "Unmarshaler"), nameOnly("encoding/json/v2", "json", "Unmarshaler")},
}

func nameOnly(path, pkgName, name string) *types.Named {
	return types.NewNamed(types.NewTypeName(token.NoPos, types.NewPackage(path, pkgName), name, nil), types.Typ[types.Invalid], nil)
}

func moveOf(t types.Type) (m move, moved bool) {
	is := func(n *types.Named) bool { return isNamed(t, n.Obj().Pkg().Path(), n.Obj().Name()) }
	i := slices.IndexFunc(moves, func(m move) bool { return is(m.from) || is(m.to) })
	if i < 0 {
		return move{}, false
	}
	return moves[i], true
}

// Namesake is [types.Unalias] for a type whose name is to be written or saved. It
// gives the same on each version of Go, and the result is good only for its name.
func Namesake(t types.Type) types.Type {
	if m, moved := moveOf(t); moved {
		return m.from
	}
	// Go 1.26 prints what any stands for as any, and Go 1.27 as interface{}.
	if anyType := types.Universe.Lookup("any").Type(); types.Unalias(t) == anyType.Underlying() {
		return anyType
	}
	return types.Unalias(t)
}

// movedNamesake is what [types.Unalias] gives on Go 1.27.
func movedNamesake(t types.Type) types.Type {
	if m, moved := moveOf(t); moved {
		return m.to
	}
	return types.Unalias(t)
}
