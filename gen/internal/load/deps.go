package load

import (
	"fmt"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/packages"

	"github.com/takeln/takeln/gen/internal/naming"
)

// Standard reports whether pkg belongs to the standard library.
func (p *Package) Standard(pkg *types.Package) bool {
	meta := p.loader.deps[pkg.Path()]
	return meta != nil && meta.Module == nil
}

// Dependency reads a package that p depends on as [Load] would. Export data lacks
// the directives, and the unexported types that only they mention.
// The result's types are not those that p sees.
func (p *Package) Dependency(pkg *types.Package) (*Package, error) {
	meta := p.loader.deps[pkg.Path()]
	if meta == nil {
		return nil, fmt.Errorf("the go command does not list %s", pkg.Path())
	}
	dep, err := p.loader.read(meta)
	if err != nil {
		return nil, err
	}
	dep.check()
	return dep, nil
}

// UsesRuntime reports whether pkg imports takeln's runtime, itself or through others.
func (p *Package) UsesRuntime(pkg *types.Package) bool { return p.loader.usesRuntime(pkg.Path()) }

func (l *loader) usesRuntime(path string) bool {
	uses, known := l.runtimeUsers[path]
	if meta := l.deps[path]; !known && meta != nil {
		l.runtimeUsers[path] = false // for an import cycle
		uses = slices.ContainsFunc(ownImports(meta), func(path string) bool { return path == naming.Runtime || l.usesRuntime(path) })
		l.runtimeUsers[path] = uses
	}
	return uses
}

// ownImports leaves out the imports of a package's output, so that nothing depends on whether that exists yet.
func ownImports(meta *packages.Package) (paths []string) {
	if !slices.ContainsFunc(meta.GoFiles, naming.IsOutput) {
		return slices.Collect(maps.Keys(meta.Imports))
	}
	for _, path := range meta.GoFiles {
		if file, _ := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly); file != nil && !naming.IsOutput(path) {
			for _, spec := range file.Imports {
				paths = append(paths, importPath(spec))
			}
		}
	}
	return paths
}
