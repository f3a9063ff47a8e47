// Package gen is takelngen as a library. It turns the //takeln: directives of
// Go packages into takeln_gen.go and takeln_codec_gen.go.
//
// Work flows one way: packages are loaded, modelled, checked and then emitted.
// Every mistake that is found on the way is reported, and a package that has
// one keeps its old output.
package gen

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/takeln/takeln/gen/internal/check"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/model"
)

// ErrReported means that the packages have mistakes, which were written to [Config.Log].
var ErrReported = errors.New("mistakes were reported")

// Config says which packages to work on.
type Config struct {
	// Dir is where patterns and printed paths start from. Empty means the current directory.
	Dir string
	// Patterns are package patterns, as for go build. None means the package in Dir.
	Patterns []string
	// Tags is a comma-separated list of build tags.
	Tags string
	// Log receives errors and warnings about the packages. It must not be nil.
	Log io.Writer
}

// eachPackage calls visit for every package that has no mistakes, annotated or
// not, and prints what was found about each.
func eachPackage(ctx context.Context, cfg Config, visit func(*model.Package) error) error {
	dir, err := filepath.Abs(cfg.Dir)
	if err != nil {
		return err
	}
	for _, pattern := range cfg.Patterns {
		if strings.HasSuffix(pattern, ".go") {
			return fmt.Errorf("%s is a file; name the directory of its package, or nothing for the current one", pattern)
		}
	}
	if len(cfg.Patterns) == 0 {
		cfg.Patterns = []string{"."}
	}
	pkgs, err := load.Load(ctx, load.Config{Dir: dir, Tags: cfg.Tags}, cfg.Patterns)
	if err != nil {
		return err
	}
	var errs []error
	failed := false
	for _, src := range pkgs {
		p := &model.Package{Package: src}
		if src.Types != nil {
			p = model.Build(src)
			check.Package(p)
		}
		if p.Diags.Failed() {
			p.ExplainImports()
		} else {
			errs = append(errs, visit(p))
		}
		failed = failed || p.Diags.Failed()
		fmt.Fprint(cfg.Log, p.Diags.Format(dir))
	}
	if err := errors.Join(errs...); err != nil || !failed {
		return err
	}
	return ErrReported
}
