package load

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/build/constraint"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/naming"
)

// checkUnbuilt reports directives in files that this build leaves out. The
// output is one file for every build, so it must not depend on which are seen.
func (p *Package) checkUnbuilt(files []*file) {
	for _, f := range files {
		name, condition := filepath.Base(f.path), f.constraint()
		switch {
		case strings.HasSuffix(name, "_test.go"):
			if f.hasDirectives() {
				p.Diags.Add(f.first, "directives have no effect in a test file", "move the declaration to a file that does not end in _test.go, in a package of its own if only tests use it")
			}
		case len(f.roots) == 0 || condition == "ignore":
		case p.annotated():
			p.Diags.Add(f.first, fmt.Sprintf("this build leaves out %s, but not the package's other annotated files, and %s serves every build", name, naming.Output),
				"annotate a file that always builds and have it call this code, or move this to a package of its own")
		default:
			needs := conjunction(f.conditions())
			p.Diags.Add(f.first, fmt.Sprintf("this build leaves out %s, which needs %s", name, needs), howToInclude(needs))
		}
	}
}

// howToInclude says how to get a build that meets a condition.
func howToInclude(condition string) string {
	expr, _ := constraint.Parse("//go:build " + condition)
	tags := slices.DeleteFunc(wantedTags(expr), setByGo)
	if len(tags) == 0 {
		return "run takelngen with the GOOS, GOARCH, CGO_ENABLED or -tags that the file needs, or name only the other packages"
	}
	slices.Sort(tags)
	return "run takelngen -tags " + strings.Join(slices.Compact(tags), ",") + "; go generate does not pass its own -tags on, so write them on the //go:generate line"
}

// wantedTags returns the tags that expr asks to be set, taking the first of any alternatives.
func wantedTags(expr constraint.Expr) []string {
	switch expr := expr.(type) {
	case *constraint.TagExpr:
		return []string{expr.Tag}
	case *constraint.AndExpr:
		return append(wantedTags(expr.X), wantedTags(expr.Y)...)
	case *constraint.OrExpr:
		return wantedTags(expr.X)
	}
	return nil
}

// setByGo reports whether a tag comes from the platform or the toolchain, rather than from -tags.
func setByGo(tag string) bool {
	return slices.Contains([]string{"cgo", "unix", "gc", "gccgo"}, tag) || strings.Contains(tag, ".") || len(platformTags("file_"+tag+".go")) > 0
}

// findConstraint makes the output build only where all the annotated files do.
func (p *Package) findConstraint() {
	var terms []string
	var firstGraph *file
	for _, f := range p.files {
		if len(f.roots) == 0 {
			continue
		}
		terms = append(terms, f.conditions()...)
		for r := range rootsOf([]*file{f}, directive.Graph) {
			if firstGraph == nil {
				firstGraph = f
			}
			if f.constraint() != firstGraph.constraint() {
				p.Diags.Add(r.directive.Pos, fmt.Sprintf("%s has other build constraints than the graph at %s, and both go into %s", r.name.Name, diag.At(firstGraph.first), naming.Output),
					"give both files the same constraints, or move one graph to a package of its own")
			}
		}
	}
	slices.Sort(terms)
	p.Constraint = conjunction(slices.Compact(terms))
}

// conditions returns all that a build needs to have the file.
func (f *file) conditions() []string {
	if slices.ContainsFunc(f.syntax.Imports, func(spec *ast.ImportSpec) bool { return importPath(spec) == "C" }) {
		return []string{f.constraint(), "cgo"}
	}
	return []string{f.constraint()}
}

// constraint returns the condition that the file's name and //go:build line set, or "".
func (f *file) constraint() string {
	terms := platformTags(filepath.Base(f.path))
	for _, group := range f.syntax.Comments {
		for _, comment := range group.List {
			if comment.Pos() < f.syntax.Package && constraint.IsGoBuild(comment.Text) {
				terms = append(terms, strings.TrimPrefix(comment.Text, "//go:build"))
			}
		}
	}
	return conjunction(terms)
}

func conjunction(terms []string) string {
	terms = slices.DeleteFunc(terms, func(term string) bool { return term == "" })
	expr, err := constraint.Parse("//go:build (" + strings.Join(terms, ") && (") + ")")
	if err != nil {
		return ""
	}
	return expr.String()
}

// platformTags returns the GOOS and GOARCH at the end of a file's name. Only go/build knows which words those are.
func platformTags(name string) []string {
	stem, _, _ := strings.Cut(name, ".")
	parts := strings.Split(stem, "_")
	for n := range min(len(parts), 3) {
		nowhere := build.Context{
			BuildTags: parts[len(parts)-n:],
			OpenFile:  func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("package p")), nil },
		}
		if match, _ := nowhere.MatchFile("", name); match {
			return nowhere.BuildTags
		}
	}
	return nil
}
