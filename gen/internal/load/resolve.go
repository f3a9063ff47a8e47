package load

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
)

// ResolveType returns the type that a value in one of the package's directives names.
// If it names none, ResolveType reports that and returns nil.
func (p *Package) ResolveType(v directive.Value) types.Type {
	return p.resolveType(p.byName[v.Pos.Filename], p.Types, v)
}

func (p *Package) resolveType(f *file, home *types.Package, v directive.Value) types.Type {
	expr, info := p.evaluate(f, home, v, "type")
	if expr == nil {
		return nil
	}
	if !info.Types[expr].IsType() {
		p.Diags.Add(v.Pos, v.Text+" is not a type", "name a type")
		return nil
	}
	t := info.Types[expr].Type
	if generic, ok := t.(interface {
		TypeParams() *types.TypeParamList
		TypeArgs() *types.TypeList
	}); ok && generic.TypeParams().Len() > generic.TypeArgs().Len() {
		p.Diags.Add(v.Pos, v.Text+" is generic", "give its type arguments, as in "+v.Text+"[string]")
		return nil
	}
	return t
}

func (p *Package) resolveFunc(f *file, home *types.Package, v directive.Value) *types.Func {
	expr, info := p.evaluate(f, home, v, "function")
	if expr == nil {
		return nil
	}
	fn, ok := info.Uses[BaseIdent(expr)].(*types.Func)
	if !ok || fn.Signature().Recv() != nil {
		p.Diags.Add(v.Pos, v.Text+" is not a function", "name a top-level func(base, merged, branch T) (T, error)")
		return nil
	}
	return fn
}

// evaluate type-checks a directive's value as if it stood in file f of package
// home. It returns a nil expression after reporting a failure.
func (p *Package) evaluate(f *file, home *types.Package, v directive.Value, noun string) (ast.Expr, *types.Info) {
	expr, err := parser.ParseExprFrom(p.loader.fset, "", v.Text, parser.SkipObjectResolution)
	if err != nil {
		return nil, nil // The directive's parser has refused it.
	}
	// A package from export data has no file scopes, so make up one with just the names that are needed.
	scratch := types.NewPackage(home.Path(), home.Name())
	ok := true
	var bind func(ast.Node) bool
	bind = func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Field:
			ast.Inspect(n.Type, bind)
			return false
		case *ast.SelectorExpr:
			qualifier := BaseName(n.X)
			imported := p.importNamed(f, home, qualifier)
			if imported == nil {
				p.Diags.Add(v.Pos, "no package "+qualifier+" is imported here", "import the package in this file")
				ok = false
				return false
			}
			scratch.Scope().Insert(types.NewPkgName(token.NoPos, scratch, qualifier, imported))
			if imported.Scope().Lookup(n.Sel.Name) == nil {
				ok = p.reportUndeclared(v, imported, qualifier+".", n.Sel.Name, noun)
			}
			return false
		case *ast.Ident:
			obj := home.Scope().Lookup(n.Name)
			if dot := p.importNamed(f, home, "."); obj == nil && dot != nil {
				obj = dot.Scope().Lookup(n.Name)
			}
			if obj != nil {
				scratch.Scope().Insert(obj)
			} else if types.Universe.Lookup(n.Name) == nil {
				ok = p.reportUndeclared(v, home, "", n.Name, noun)
			}
		}
		return true
	}
	if ast.Inspect(expr, bind); !ok {
		return nil, nil
	}
	info := newInfo()
	if err, failed := errors.AsType[types.Error](types.CheckExpr(p.loader.fset, scratch, token.NoPos, expr, info)); failed {
		p.Diags.Add(v.Pos, v.Text+" is not a usable "+noun+": "+err.Msg, "write it as you would in Go code in this file")
		return nil, nil
	}
	return expr, info
}

// reportUndeclared returns false, as the result of the lookup that failed.
func (p *Package) reportUndeclared(v directive.Value, in *types.Package, qualifier, name, noun string) bool {
	message, fix := "package "+in.Name()+" has no "+noun+" "+name, "declare it, or name one that exists"
	if in != p.Types && !token.IsExported(name) {
		message, fix = "package "+in.Name()+" exports no "+noun+" "+name, "export it, so that the code generated in package "+p.Types.Name()+" can use it"
	}
	if meant := diag.Closest(name, in.Scope().Names()); meant != "" {
		fix = "did you mean " + qualifier + meant + "?"
	}
	p.Diags.Add(v.Pos, message, fix)
	return false
}

// importNamed returns the package that f imports under name. A comment cannot
// keep an import in use, so the imports of the package's other files count too.
func (p *Package) importNamed(f *file, home *types.Package, name string) *types.Package {
	files := []*file{f}
	if home == p.Types && name != "." {
		files = append(files, p.files...)
	}
	for _, f := range files {
		for _, spec := range f.syntax.Imports {
			meta := p.loader.deps[importPath(spec)]
			if meta == nil {
				continue
			}
			local := meta.Name
			if spec.Name != nil && spec.Name.Name != "_" {
				local = spec.Name.Name
			}
			if local == name {
				imported, _ := p.loader.Import(meta.ID)
				return imported
			}
		}
	}
	return nil
}
