package shape

import (
	"go/types"
	"strings"
)

// Visible reports whether code at the top level of pkg can mention obj.
func Visible(obj types.Object, pkg *types.Package) bool {
	switch home := obj.Pkg(); {
	case home == nil:
		return pkg.Scope().Lookup(obj.Name()) == nil
	case strings.HasPrefix(obj.Name(), "_Ctype_"), home.Scope().Lookup(obj.Name()) == nil:
		return false
	case home.Path() == pkg.Path():
		return true
	default:
		return obj.Exported() && home.Name() != "main" && importable(home.Path(), pkg.Path())
	}
}

// importable applies the go command's rules for internal and vendor directories.
func importable(path, from string) bool {
	if strings.HasPrefix(path, "vendor/") {
		return false
	}
	i := strings.LastIndex("/"+path+"/", "/internal/")
	return i < 0 || i > 0 && strings.HasPrefix(from+"/", path[:i])
}

// Nameable reports whether code in pkg can write t out.
func Nameable(t types.Type, pkg *types.Package) bool {
	own := func(obj types.Object) bool { return obj.Exported() || obj.Pkg().Path() == pkg.Path() }
	ok := true
	switch t := t.(type) {
	case *types.Basic:
		return t.Kind() != types.Invalid && t.Kind() != types.UnsafePointer
	case *types.Alias:
		return byOwnName(t, pkg) || Nameable(t.Rhs(), pkg)
	case *types.Named:
		return byOwnName(t, pkg)
	case *types.Map:
		return Nameable(t.Key(), pkg) && Nameable(t.Elem(), pkg)
	case interface{ Elem() types.Type }:
		return Nameable(t.Elem(), pkg)
	case *types.Struct:
		for f := range t.Fields() {
			ok = ok && own(f) && Nameable(f.Type(), pkg)
		}
	case *types.Signature:
		return Nameable(t.Params(), pkg) && Nameable(t.Results(), pkg)
	case *types.Tuple:
		for v := range t.Variables() {
			ok = ok && Nameable(v.Type(), pkg)
		}
	case *types.Interface:
		for m := range t.ExplicitMethods() {
			ok = ok && own(m) && Nameable(m.Type(), pkg)
		}
		for embedded := range t.EmbeddedTypes() {
			ok = ok && Nameable(embedded, pkg)
		}
	default:
		return false
	}
	return ok
}

// A Declared type is a [types.Named] or a [types.Alias].
type Declared interface {
	types.Type
	Obj() *types.TypeName
	TypeParams() *types.TypeParamList
	TypeArgs() *types.TypeList
}

// byOwnName reports whether code in pkg can write t as its name and type arguments.
func byOwnName(t Declared, pkg *types.Package) bool {
	for arg := range t.TypeArgs().Types() {
		if !Nameable(arg, pkg) {
			return false
		}
	}
	return Visible(t.Obj(), pkg) && t.TypeParams().Len() == t.TypeArgs().Len()
}

// KeepsAlias reports whether code in pkg should write the alias rather than what
// it stands for. That is spelt out where it can be, so that build guards notice
// when it changes. But where another package keeps a type is its own affair, and
// may differ between its versions and builds.
func KeepsAlias(t *types.Alias, pkg *types.Package) bool {
	if !byOwnName(t, pkg) {
		return false
	}
	home := t.Obj().Pkg()
	if home == nil || !Nameable(t.Rhs(), pkg) {
		return true
	}
	target, ok := t.Rhs().(Declared)
	return ok && home.Path() != pkg.Path() && target.Obj().Pkg() != nil && target.Obj().Pkg().Path() != home.Path()
}
