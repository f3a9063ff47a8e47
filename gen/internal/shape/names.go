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
		return Visible(t.Obj(), pkg) && t.TypeArgs().Len() == 0 || Nameable(t.Rhs(), pkg)
	case *types.Named:
		for arg := range t.TypeArgs().Types() {
			ok = ok && Nameable(arg, pkg)
		}
		return ok && Visible(t.Obj(), pkg) && t.TypeParams().Len() == t.TypeArgs().Len()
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
