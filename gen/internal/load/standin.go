package load

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/naming"
)

// standIns declare the node types, constants and runners that the files' output
// will hold, except for names that the files use for something else.
func standIns(fset *token.FileSet, pkgName string, files []*file) []*ast.File {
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
		if declare("type", naming.NodeType(graph), "string") {
			fmt.Fprintf(&src, "func (%s) %s() string { return \"\" }\n", naming.NodeType(graph), naming.GraphMethod)
		}
		hasRunner[graph] = declare("type", naming.Runner(graph), "struct{}")
		constant(graph, naming.End)
	}
	graphOf := func(r root) string {
		graph := r.receiver
		for range aliases {
			graph = cmp.Or(aliases[graph], graph)
		}
		return graph
	}
	for r := range rootsOf(files, directive.Node) {
		graph := graphOf(r)
		if _, isGraph := hasRunner[graph]; isGraph {
			constant(graph, r.name.Name)
		}
		if hasRunner[graph] && r.directive.Flag("child") {
			fmt.Fprintf(&src, "func (%s) %s(ctx, key, s interface{}) error { return nil }\n", naming.Runner(graph), r.name.Name)
		}
	}

	// A step's signature means something only with the imports of its own file.
	var sources []string
	for _, f := range files {
		var methods []string
		for r := range rootsOf([]*file{f}, directive.Step) {
			graph := graphOf(r)
			if _, isGraph := hasRunner[graph]; isGraph {
				constant(graph, r.name.Name)
			}
			if hasRunner[graph] {
				methods = append(methods, stepMethod(naming.Runner(graph), r))
			}
		}
		if len(methods) > 0 {
			sources = append(sources, "package "+pkgName+"\n"+importsOf(f)+strings.Join(methods, ""))
		}
	}

	var trees []*ast.File
	path := filepath.Join(filepath.Dir(files[0].path), naming.Output)
	for _, source := range append(sources, src.String()) {
		tree, _ := parser.ParseFile(fset, path, source, parser.SkipObjectResolution)
		trees = append(trees, tree)
	}
	return trees
}

func importsOf(f *file) string {
	var src strings.Builder
	for _, spec := range f.syntax.Imports {
		var name string
		if spec.Name != nil {
			name = spec.Name.Name
		}
		fmt.Fprintln(&src, "import", name, spec.Path.Value)
	}
	return src.String()
}

// stepMethod declares the runner's method for a step. Its results are the step's, so that callers' variables get their types.
func stepMethod(runner string, step root) string {
	params := fieldTypes(step.signature.Params)
	if len(params) > 0 && params[len(params)-1] == runner {
		params = params[:len(params)-1]
	}
	params = slices.Insert(params, min(1, len(params)), "string")
	return fmt.Sprintf("func (%s) %s(%s) (%s) { for {} }\n", runner, step.name.Name, strings.Join(params, ", "), strings.Join(fieldTypes(step.signature.Results), ", "))
}

// fieldTypes writes the type of each parameter or result in a list, which may be nil.
func fieldTypes(list *ast.FieldList) (written []string) {
	if list == nil {
		return nil
	}
	for _, field := range list.List {
		written = append(written, slices.Repeat([]string{types.ExprString(field.Type)}, max(1, len(field.Names)))...)
	}
	return written
}
