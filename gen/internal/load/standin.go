package load

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"

	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/naming"
)

// standIn declares the node types, constants and runners that the files' output
// will hold, except for names that the files use for something else.
func standIn(fset *token.FileSet, pkgName string, files []*file) *ast.File {
	taken := map[string]token.Position{}
	aliases := map[string]string{}
	for _, f := range files {
		f.collectNames(taken, map[string]token.Position{})
		for spec := range f.typeSpecs() {
			if spec.Assign.IsValid() {
				aliases[spec.Name.Name] = BaseName(spec.Type)
			}
		}
	}
	var src strings.Builder
	declare := func(keyword, name, rest string) bool {
		if _, clash := taken[name]; clash {
			return false
		}
		taken[name] = token.Position{}
		fmt.Fprintln(&src, keyword, name, rest)
		return true
	}
	constant := func(graph, node string) {
		declare("const", naming.Constant(graph, node), fmt.Sprintf("%s = %q", naming.NodeType(graph), node))
	}

	fmt.Fprintln(&src, "package", pkgName)
	hasRunner := map[string]bool{}
	for r := range rootsOf(files, directive.Graph) {
		graph := r.name.Name
		declare("type", naming.NodeType(graph), "string")
		hasRunner[graph] = declare("type", naming.Runner(graph), "struct{}")
		constant(graph, naming.End)
	}
	for r := range rootsOf(files, directive.Node) {
		graph := r.receiver
		for range aliases {
			if aliases[graph] == "" {
				break
			}
			graph = aliases[graph]
		}
		if _, isGraph := hasRunner[graph]; isGraph {
			constant(graph, r.name.Name)
		}
		if hasRunner[graph] && r.directive.Flag("child") {
			fmt.Fprintf(&src, "func (%s) %s(ctx, key, s interface{}) error { return nil }\n", naming.Runner(graph), r.name.Name)
		}
	}
	path := filepath.Join(filepath.Dir(files[0].path), naming.Output)
	tree, _ := parser.ParseFile(fset, path, src.String(), parser.SkipObjectResolution)
	return tree
}
