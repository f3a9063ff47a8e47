package load

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"

	"github.com/takeln/takeln/gen/internal/naming"
)

// A loader asks the go command about packages, and imports them.
//
// The annotated packages themselves are only listed, never compiled: with stale
// output that would fail, and it would cost more than all the rest.
type loader struct {
	config   packages.Config
	fset     *token.FileSet
	deps     map[string]*packages.Package
	imported map[string]*types.Package
	// checking holds the packages whose source is being read, to stop at an import cycle.
	checking map[string]bool
	// failures says, by import path, why a package could not be imported.
	failures map[string]string
	// runtimeUsers caches usesRuntime.
	runtimeUsers map[string]bool
}

func newLoader(ctx context.Context, cfg Config) *loader {
	l := &loader{
		config: packages.Config{Context: ctx, Dir: cfg.Dir},
		fset:   token.NewFileSet(), deps: map[string]*packages.Package{}, imported: map[string]*types.Package{},
		checking: map[string]bool{}, failures: map[string]string{}, runtimeUsers: map[string]bool{},
	}
	if cfg.Tags != "" {
		l.config.BuildFlags = []string{"-tags=" + cfg.Tags}
	}
	return l
}

func (l *loader) list(mode packages.LoadMode, patterns []string) ([]*packages.Package, error) {
	config := l.config
	config.Mode = mode | packages.NeedName | packages.NeedFiles
	listed, err := packages.Load(&config, patterns...)
	if err != nil {
		// Keep the go command's own words, without the wrapping.
		if _, stderr, ok := strings.Cut(err.Error(), "stderr: "); ok {
			return nil, errors.New(strings.TrimSpace(stderr))
		}
	}
	return listed, err
}

// listImports finds the export data of the packages and of all that they import.
func (l *loader) listImports(paths []string) error {
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "C" || module.CheckImportPath(path) != nil })
	if len(paths) == 0 {
		return nil
	}
	listed, err := l.list(packages.NeedImports|packages.NeedDeps|packages.NeedExportFile|packages.NeedModule, paths)
	for meta := range packages.Postorder(listed) {
		l.deps[meta.ID] = meta
	}
	return err
}

// Import implements [types.Importer].
func (l *loader) Import(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	if pkg := l.imported[path]; pkg != nil && pkg.Complete() {
		return pkg, nil
	}
	var pkg *types.Package
	var err error
	switch meta := l.deps[path]; {
	case meta == nil:
		err = errors.New("no such package")
	case meta.ExportFile != "":
		pkg, err = l.importCompiled(meta)
	default:
		pkg, err = l.importSource(meta)
	}
	if err != nil {
		l.failures[path] = err.Error()
	}
	return pkg, err
}

func (l *loader) importCompiled(meta *packages.Package) (*types.Package, error) {
	archive, err := os.Open(meta.ExportFile)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	data, err := gcexportdata.NewReader(archive) //nolint:staticcheck // Before Go 1.28, export data comes inside an archive.
	if err != nil {
		return nil, err
	}
	pkg, err := gcexportdata.Read(data, l.fset, l.imported, meta.PkgPath)
	// Export data has only the parts of other packages that it mentions, and generated code needs more of an SDK's package param.
	for path, other := range l.imported {
		if err == nil && other.Name() == "param" && !other.Complete() {
			_, err = l.Import(path)
		}
	}
	return pkg, err
}

// importSource reads a package that does not compile, most often because its own output is missing or stale.
func (l *loader) importSource(meta *packages.Package) (*types.Package, error) {
	if l.checking[meta.ID] {
		return nil, errors.New("import cycle")
	}
	l.checking[meta.ID] = true
	defer delete(l.checking, meta.ID)

	var files []*file
	for _, path := range meta.GoFiles {
		if naming.IsOutput(path) {
			continue
		}
		f, err := parseFile(l.fset, path)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	if len(files) == 0 {
		return nil, errors.New(firstError(meta))
	}
	l.imported[meta.ID] = l.typeCheck(meta.PkgPath, files, nil, func(types.Error) {})
	return l.imported[meta.ID], nil
}

// typeCheck checks files together with a stand-in for their output. Without info, it skips bodies.
func (l *loader) typeCheck(path string, files []*file, info *types.Info, report func(types.Error)) *types.Package {
	var trees []*ast.File
	for _, f := range files {
		if f.syntax.Name.Name != "" {
			trees = append(trees, f.syntax)
		}
	}
	if len(trees) > 0 {
		trees = append(trees, standIns(l.fset, trees[0].Name.Name, files)...)
	}
	config := types.Config{
		Importer:         l,
		FakeImportC:      true,
		IgnoreFuncBodies: info == nil,
		Error: func(err error) {
			if typeErr, ok := errors.AsType[types.Error](err); ok {
				report(typeErr)
			}
		},
	}
	pkg, _ := config.Check(path, l.fset, trees, info)
	pkg.MarkComplete()
	return pkg
}

func newInfo() *types.Info {
	return &types.Info{
		Types:      map[ast.Expr]types.TypeAndValue{},
		Defs:       map[*ast.Ident]types.Object{},
		Uses:       map[*ast.Ident]types.Object{},
		Selections: map[*ast.SelectorExpr]*types.Selection{},
	}
}

func firstError(meta *packages.Package) string {
	if len(meta.Errors) == 0 {
		return fmt.Sprintf("%s has no Go files", meta.ID)
	}
	return strings.Join(strings.Fields(meta.Errors[0].Msg), " ")
}
