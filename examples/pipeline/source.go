package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"strconv"
	"strings"
)

// A File is what the index needs of one source file.
type File struct {
	Path  string
	Lines int
	// Imports and Symbols are left empty for a test or a program, which no package can use.
	Imports []string
	Symbols []Symbol
	// Problem is why the file could not be parsed. One such file should not stop the rest.
	Problem string
}

// Package returns the import path of the file's package.
func (f File) Package() string { return path.Dir(f.Path) }

// A Symbol is an exported function or type.
type Symbol struct {
	Name       string
	Line       int
	Documented bool
}

func parse(name string, source []byte) File {
	positions := token.NewFileSet()
	tree, err := parser.ParseFile(positions, name, source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return File{Path: name, Problem: err.Error()}
	}
	lines := positions.File(tree.Pos())
	f := File{Path: name, Lines: lines.LineCount()}
	if strings.HasSuffix(name, "_test.go") || tree.Name.Name == "main" {
		return f
	}
	for _, spec := range tree.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		f.Imports = append(f.Imports, imported)
	}
	add := func(name *ast.Ident, documented bool) {
		if name.IsExported() {
			f.Symbols = append(f.Symbols, Symbol{name.Name, lines.PositionFor(name.Pos(), false).Line, documented})
		}
	}
	for _, decl := range tree.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil {
				add(decl.Name, decl.Doc != nil)
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if spec, ok := spec.(*ast.TypeSpec); ok {
					add(spec.Name, decl.Doc != nil || spec.Doc != nil)
				}
			}
		}
	}
	return f
}
