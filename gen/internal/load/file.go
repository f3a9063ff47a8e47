package load

import (
	"bytes"
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/naming"
	"github.com/takeln/takeln/gen/internal/shape"
)

// A file is one parsed source file.
type file struct {
	path   string
	fset   *token.FileSet
	syntax *ast.File
	// roots are the declarations that cause output.
	roots []root
	// notes holds every type and field.
	notes map[noteKey]*note
	// constants is filled in on demand.
	constants map[string]shape.ConstantNotes
	// first is the place of the first directive or near miss, if there is one.
	first token.Position
	// diags holds syntax errors and bad directives. They count only if the file matters to the output.
	diags diag.List
	// broken is set if the file does not parse.
	broken bool
}

// A root is a declaration marked graph, node, step, route, turn, input, event or migrate.
type root struct {
	name      *ast.Ident
	receiver  string
	signature *ast.FuncType
	directive *directive.Directive
	was       []directive.Value
}

// A noteKey identifies a declaration as well as export data can, which has no columns.
type noteKey struct {
	line int
	name string
}

// A note is the comment on a type or field.
type note struct {
	pos        token.Position
	groups     []*ast.CommentGroup
	directives []*directive.Directive
}

// sourceFiles returns the Go files in dir, for any build, other than the output.
func sourceFiles(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasSuffix(name, ".go") && !naming.IsOutput(name) && name[0] != '.' && name[0] != '_' && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths, err
}

func parseFile(fset *token.FileSet, path string) (*file, error) {
	src, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, fset: fset, notes: map[noteKey]*note{}}
	f.syntax, err = parser.ParseFile(fset, path, src, parser.ParseComments|parser.SkipObjectResolution|parser.AllErrors)
	list, broken := errors.AsType[scanner.ErrorList](err)
	f.attachDirectives()
	if broken {
		// Whatever else was found rests on the parser's guesses.
		f.broken, f.diags = true, nil
		f.diags.Add(list[0].Pos, "syntax error: "+list[0].Msg, "make this file valid Go; takelngen needs what it declares")
		// The parser may have given up before it got to any directive.
		unread := f.syntax.Name.Name == "" && len(bytes.TrimSpace(src)) > 0
		if !f.hasDirectives() && (unread || bytes.Contains(src, []byte("//takeln:"))) {
			f.first = list[0].Pos
		}
	}
	return f, nil
}

func (f *file) hasDirectives() bool { return f.first.IsValid() }

func (f *file) position(pos token.Pos) token.Position { return f.fset.PositionFor(pos, false) }

func (f *file) typeSpecs() iter.Seq2[*ast.TypeSpec, *ast.GenDecl] {
	return func(yield func(*ast.TypeSpec, *ast.GenDecl) bool) {
		for _, decl := range f.syntax.Decls {
			if gen, ok := decl.(*ast.GenDecl); ok {
				for _, spec := range gen.Specs {
					if t, ok := spec.(*ast.TypeSpec); ok && !yield(t, gen) {
						return
					}
				}
			}
		}
	}
}

// collectNames adds the names that the file declares at its top level, and those of its imports.
func (f *file) collectNames(declared, imported map[string]token.Position) {
	add := func(names ...*ast.Ident) {
		for _, name := range names {
			declared[name.Name] = f.position(name.Pos())
		}
	}
	for _, decl := range f.syntax.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil {
				add(decl.Name)
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					add(spec.Name)
				case *ast.ValueSpec:
					add(spec.Names...)
				case *ast.ImportSpec:
					name := path.Base(importPath(spec))
					if spec.Name != nil {
						name = spec.Name.Name
					}
					imported[name] = f.position(spec.Pos())
				}
			}
		}
	}
}

func rootsOf(files []*file, word string) iter.Seq[root] {
	return func(yield func(root) bool) {
		for _, f := range files {
			for _, r := range f.roots {
				if r.directive.Word == word && !yield(r) {
					return
				}
			}
		}
	}
}

func importPath(spec *ast.ImportSpec) string {
	path, _ := strconv.Unquote(spec.Path.Value)
	return path
}

// BaseIdent returns the T of T, *T, pkg.T or T[A], or nil.
func BaseIdent(expr ast.Expr) *ast.Ident {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return expr
	case *ast.SelectorExpr:
		return expr.Sel
	case *ast.StarExpr:
		return BaseIdent(expr.X)
	case *ast.IndexExpr:
		return BaseIdent(expr.X)
	case *ast.IndexListExpr:
		return BaseIdent(expr.X)
	}
	return nil
}

// BaseName returns the name of what [BaseIdent] finds, or "".
func BaseName(expr ast.Expr) string {
	if id := BaseIdent(expr); id != nil {
		return id.Name
	}
	return ""
}
