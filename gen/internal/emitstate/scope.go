package emitstate

import (
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/shape"
)

// A Scope hands out the identifiers of a package's generated files, so that none clashes
// with the user's or with another. All code for the files takes its imports,
// private top-level names and local variables from the one Scope.
type Scope struct {
	files   []*jen.File
	pkg     *types.Package
	taken   map[string]bool
	aliases map[string]string // by import path
	locals  map[string]string // by wanted name
}

// NewScope returns the Scope of files, which jen.NewFilePathName made for pkg.
// Reserved are the top-level names that they declare without asking Name.
func NewScope(files []*jen.File, pkg *types.Package, reserved ...string) *Scope {
	s := &Scope{files: files, pkg: pkg, taken: map[string]bool{}, aliases: map[string]string{}, locals: map[string]string{}}
	for _, name := range append(pkg.Scope().Names(), reserved...) {
		s.taken[name] = true
	}
	// A top-level name may not repeat an import of any other file either.
	for child := range pkg.Scope().Children() {
		for _, name := range child.Names() {
			if _, isImport := child.Lookup(name).(*types.PkgName); !isImport {
				continue
			}
			s.taken["import "+name] = true
		}
	}
	return s
}

// Name returns a new top-level identifier: want, or want with a number.
func (s *Scope) Name(want string) string {
	for {
		if name := s.fresh(want); !s.taken["import "+name] {
			return name
		}
	}
}

// Local returns the identifier for a variable or parameter, which hides nothing
// that the file may mention. The same want always gives the same identifier.
func (s *Scope) Local(want string) string {
	if s.locals[want] == "" {
		s.locals[want] = s.fresh(want)
	}
	return s.locals[want]
}

// Param returns the identifier for a parameter that the user has named, beside the others of one function.
// Unlike Local it reserves nothing, so ask for all that the function mentions first.
func (s *Scope) Param(want string, others []string) string {
	name := want
	for n := 2; s.taken[name] && s.locals[name] != name || types.Universe.Lookup(name) != nil || slices.Contains(others, name); n++ {
		name = want + strconv.Itoa(n)
	}
	return name
}

// Qual refers to a name in the package with the given import path, which must
// end in the package's name. Use Object for the user's imports.
func (s *Scope) Qual(path, name string) *jen.Statement {
	return s.qual(path, path[strings.LastIndex(path, "/")+1:], name)
}

// Object refers to a top-level declaration of any package.
func (s *Scope) Object(obj types.Object) *jen.Statement {
	if obj.Pkg() == nil {
		return jen.Id(obj.Name())
	}
	return s.qual(obj.Pkg().Path(), obj.Pkg().Name(), obj.Name())
}

func (s *Scope) qual(path, pkgName, name string) *jen.Statement {
	if path == s.pkg.Path() {
		return jen.Id(name)
	}
	if s.aliases[path] == "" {
		alias := s.fresh(pkgName)
		for jen.IsReservedWord(alias) {
			alias = s.fresh(pkgName)
		}
		s.aliases[path] = alias
		for _, file := range s.files {
			if alias == pkgName && strings.HasSuffix("/"+path, "/"+alias) {
				file.ImportName(path, alias)
			} else {
				file.ImportAlias(path, alias)
			}
		}
	}
	return jen.Qual(path, name)
}

func (s *Scope) fresh(want string) string {
	name := want
	for n := 2; s.taken[name] || token.IsKeyword(name) || types.Universe.Lookup(name) != nil; n++ {
		name = want + strconv.Itoa(n)
	}
	s.taken[name] = true
	return name
}

// Type returns the expression for t, which shape.Nameable must accept.
func (s *Scope) Type(t types.Type) *jen.Statement {
	switch t := t.(type) {
	case *types.Alias:
		if shape.KeepsAlias(t, s.pkg) {
			return s.declared(t)
		}
		return s.Type(t.Rhs())
	case *types.Named:
		return s.declared(shape.Namesake(t).(*types.Named))
	case *types.Pointer:
		return jen.Op("*").Add(s.Type(t.Elem()))
	case *types.Slice:
		return jen.Index().Add(s.Type(t.Elem()))
	case *types.Array:
		return jen.Index(jen.Lit(int(t.Len()))).Add(s.Type(t.Elem()))
	case *types.Map:
		return jen.Map(s.Type(t.Key())).Add(s.Type(t.Elem()))
	case *types.Chan:
		return s.chanType(t)
	case *types.Signature:
		return jen.Func().Add(s.signature(t))
	case *types.Struct:
		return s.structType(t)
	case *types.Interface:
		return jen.InterfaceFunc(func(g *jen.Group) {
			for embedded := range t.EmbeddedTypes() {
				g.Add(s.Type(embedded))
			}
			for m := range t.ExplicitMethods() {
				g.Id(m.Name()).Add(s.signature(m.Signature()))
			}
		})
	case *types.Basic:
		if t.Kind() == types.UnsafePointer {
			return s.Qual("unsafe", "Pointer")
		}
	}
	return jen.Id(t.String())
}

func (s *Scope) declared(t shape.Declared) *jen.Statement {
	return s.instance(t.Obj(), slices.Collect(t.TypeArgs().Types()))
}

// instance refers to a declaration with its type arguments, if any.
func (s *Scope) instance(obj types.Object, args []types.Type) *jen.Statement {
	name := s.Object(obj)
	if len(args) == 0 {
		return name
	}
	return name.TypesFunc(func(g *jen.Group) {
		for _, arg := range args {
			g.Add(s.Type(arg))
		}
	})
}

// embedded keeps the name that the type was given, which is also the field's.
func (s *Scope) embedded(t types.Type) *jen.Statement {
	switch t := t.(type) {
	case *types.Pointer:
		return jen.Op("*").Add(s.embedded(t.Elem()))
	case shape.Declared:
		return s.declared(t)
	}
	return s.Type(t)
}

func (s *Scope) chanType(t *types.Chan) *jen.Statement {
	elem := s.Type(t.Elem())
	if _, nested := types.Unalias(t.Elem()).(*types.Chan); nested {
		elem = jen.Parens(elem)
	}
	switch t.Dir() {
	case types.SendOnly:
		return jen.Chan().Op("<-").Add(elem)
	case types.RecvOnly:
		return jen.Op("<-").Chan().Add(elem)
	}
	return jen.Chan().Add(elem)
}

func (s *Scope) signature(t *types.Signature) *jen.Statement {
	list := func(vars *types.Tuple, variadic bool) (out []jen.Code) {
		for i := range vars.Len() {
			if slice, ok := vars.At(i).Type().(*types.Slice); ok && variadic && i == vars.Len()-1 {
				return append(out, jen.Op("...").Add(s.Type(slice.Elem())))
			}
			out = append(out, s.Type(vars.At(i).Type()))
		}
		return out
	}
	params := jen.Params(list(t.Params(), t.Variadic())...)
	if t.Results().Len() == 0 {
		return params
	}
	return params.Params(list(t.Results(), false)...)
}

func (s *Scope) structType(t *types.Struct) *jen.Statement {
	return jen.StructFunc(func(g *jen.Group) {
		for i := range t.NumFields() {
			f := t.Field(i)
			var line *jen.Statement
			if f.Embedded() {
				line = g.Add(s.embedded(f.Type()))
			} else {
				line = g.Id(f.Name()).Add(s.Type(f.Type()))
			}
			if tag := t.Tag(i); tag != "" {
				line.Add(text(tag))
			}
		}
	})
}

// Quote returns the literal for a text that the user chose. Unlike [jen.Lit], it does
// not ask which characters are printable, which changes with the version of Go.
func Quote(s string) *jen.Statement { return jen.Id(strconv.QuoteToASCII(s)) }

// text returns the most readable literal for s.
func text(s string) *jen.Statement {
	if strings.Contains(s, `"`) && strconv.CanBackquote(s) {
		return jen.Id("`" + s + "`")
	}
	return Quote(s)
}
