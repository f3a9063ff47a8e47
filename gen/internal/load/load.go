// Package load reads Go packages for the generator. Only it and package
// analysis see syntax trees: later stages get directives, types, and facts about bodies.
//
// The old output is never read. In its place the type checker gets a stand-in
// that declares the generated names, so loading works before the output exists
// and after it has gone stale.
package load

import (
	"context"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
)

// A Package is one directory of the user's code.
type Package struct {
	Dir string
	// ModuleDir is the root of the package's module, if it has one.
	ModuleDir string
	// Constraint is the //go:build expression under which the annotated files build, or "".
	Constraint string
	// Types is nil if the package has no directive that causes output, or cannot be parsed.
	Types *types.Package
	// Decls are the annotated types and functions, in declaration order.
	Decls []Decl
	// Declared holds the top-level names of the user's files, and Imported the
	// names of their imports. Both cover tests and other platforms' files.
	Declared, Imported map[string]token.Position
	// Diags gathers the findings of every stage.
	Diags diag.List

	// Syntax, Info and Funcs are set along with Types. Funcs holds the functions that have a body.
	Syntax []*ast.File
	Info   *types.Info
	Funcs  map[*types.Func]*ast.FuncDecl

	loader *loader
	path   string
	files  []*file
	byName map[string]*file // by path; other packages' files are added on demand
	errors []types.Error
}

// A Decl is a type or function with a directive that causes output.
type Decl struct {
	Object    types.Object
	Directive *directive.Directive
	// Was holds the earlier names of a node or step.
	Was []directive.Value
}

// Config says where and how to load.
type Config struct {
	Dir string
	// Tags is a comma-separated list of build tags.
	Tags string
}

// Load reads the packages that match the patterns.
func Load(ctx context.Context, cfg Config, patterns []string) ([]*Package, error) {
	l := newLoader(ctx, cfg)
	listed, err := l.list(packages.NeedModule, patterns)
	if err != nil {
		return nil, err
	}
	hidden, err := l.listHidden(patterns, listed)
	if err != nil {
		return nil, err
	}
	listed = append(listed, hidden...)
	if len(listed) == 0 {
		return nil, fmt.Errorf("no Go packages match %s", strings.Join(patterns, " "))
	}
	slices.SortFunc(listed, func(a, b *packages.Package) int { return strings.Compare(a.ID, b.ID) })

	var pkgs []*Package
	imports := map[string]bool{}
	for _, meta := range listed {
		p, err := l.read(meta)
		if err != nil {
			return nil, err
		}
		pkgs = append(pkgs, p)
		if p.annotated() {
			for _, f := range p.files {
				for _, spec := range f.syntax.Imports {
					imports[importPath(spec)] = true
				}
			}
		}
	}
	if err := l.listImports(slices.Sorted(maps.Keys(imports))); err != nil {
		return nil, err
	}
	for _, p := range pkgs {
		p.check()
	}
	return pkgs, nil
}

// read parses a package's files and their directives.
func (l *loader) read(meta *packages.Package) (*Package, error) {
	if meta.Dir == "" || len(meta.GoFiles)+len(meta.IgnoredFiles) == 0 && len(meta.Errors) > 0 {
		return nil, fmt.Errorf("cannot load %s: %s", meta.ID, firstError(meta))
	}
	p := &Package{
		Dir: meta.Dir, Declared: map[string]token.Position{}, Imported: map[string]token.Position{},
		loader: l, path: meta.PkgPath, byName: map[string]*file{},
	}
	if meta.Module != nil {
		p.ModuleDir = meta.Module.Dir
	}
	paths, err := sourceFiles(p.Dir)
	if err != nil {
		return nil, err
	}
	built := map[string]bool{}
	for _, path := range meta.GoFiles {
		built[filepath.Base(path)] = true
	}
	var others []*file
	for _, path := range paths {
		f, err := parseFile(l.fset, path)
		if err != nil {
			return nil, err
		}
		if !built[filepath.Base(path)] {
			others = append(others, f)
			continue
		}
		p.files, p.byName[path] = append(p.files, f), f
		if f.hasDirectives() {
			p.report(f)
		}
	}
	p.checkUnbuilt(others)
	p.findConstraint()
	for _, f := range append(others, p.files...) {
		if len(p.files) > 0 && f.syntax.Name.Name == p.files[0].syntax.Name.Name {
			f.collectNames(p.Declared, p.Imported)
		}
	}
	return p, nil
}

func (p *Package) annotated() bool {
	return slices.ContainsFunc(p.files, func(f *file) bool { return len(f.roots) > 0 })
}

// check type-checks an annotated package and ties its directives to objects.
func (p *Package) check() {
	// An annotated file that does not parse has been reported, and would only mislead.
	if !p.annotated() || slices.ContainsFunc(p.files, func(f *file) bool { return f.broken && f.hasDirectives() }) {
		return
	}
	p.Info, p.Funcs = newInfo(), map[*types.Func]*ast.FuncDecl{}
	p.Types = p.loader.typeCheck(p.path, p.files, p.Info, func(err types.Error) { p.errors = append(p.errors, err) })
	for _, f := range p.files {
		p.addSyntax(f.syntax)
		for _, r := range f.roots {
			obj := p.Info.Defs[r.name]
			if obj == nil || obj.Type() == nil || f.syntax.Name.Name != p.Types.Name() {
				p.Diags.Add(f.position(r.name.Pos()), r.name.Name+" does not compile", "run go build, and fix what it reports about this declaration")
				continue
			}
			p.Decls = append(p.Decls, Decl{Object: obj, Directive: r.directive, Was: r.was})
		}
	}
}

func (p *Package) addSyntax(file *ast.File) {
	p.Syntax = append(p.Syntax, file)
	for _, decl := range file.Decls {
		if decl, ok := decl.(*ast.FuncDecl); ok && decl.Body != nil {
			if fn, ok := p.Info.Defs[decl.Name].(*types.Func); ok {
				p.Funcs[fn] = decl
			}
		}
	}
}

// ExplainImports reports the imports that could not be loaded. They stop
// nothing by themselves, but are often the cause of other findings.
func (p *Package) ExplainImports() {
	for _, f := range p.files {
		for _, spec := range f.syntax.Imports {
			if cause := p.loader.failures[importPath(spec)]; cause != "" {
				p.Diags.Add(f.position(spec.Path.Pos()), "cannot load "+importPath(spec)+": "+cause, "correct the import path, or run go mod tidy")
			}
		}
	}
}

// Position returns where a declaration is.
func (p *Package) Position(obj types.Object) token.Position {
	if _, note := p.noteOf(obj); note != nil {
		return note.pos
	}
	return p.PositionOf(obj.Pos())
}

// PositionOf returns the place in a file that pos stands for.
func (p *Package) PositionOf(pos token.Pos) token.Position {
	return p.loader.fset.PositionFor(pos, false)
}
