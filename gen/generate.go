package gen

import (
	"bytes"
	"context"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"

	"github.com/takeln/takeln/gen/internal/check"
	"github.com/takeln/takeln/gen/internal/emit"
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/naming"
)

// Generate brings each package's takeln_gen.go up to date. It touches the file
// only if it would change, and removes it once the package needs none.
func Generate(ctx context.Context, cfg Config) error {
	return eachPackage(ctx, cfg, func(p *model.Package) error {
		out, err := render(p)
		switch {
		case err != nil || p.Diags.Failed() || out.fresh():
			return err
		case out.want == nil:
			return os.Remove(out.path)
		}
		warnIfNotVendored(p)
		return replaceFile(out.path, out.want)
	})
}

// Check writes nothing. It reports what Generate would, output that is stale,
// and changes since [Lock] that would strand saved threads.
func Check(ctx context.Context, cfg Config) error {
	return eachPackage(ctx, cfg, func(p *model.Package) error {
		out, err := render(p)
		if err != nil || p.Diags.Failed() {
			return err
		}
		if !out.fresh() {
			p.Diags.Add(token.Position{Filename: out.path}, out.staleness(), "run go generate")
		}
		return checkLock(p)
	})
}

// An output is a package's generated file as it is and as it should be. Nil means no file.
type output struct {
	path       string
	have, want []byte
}

func (o output) fresh() bool {
	return (o.have == nil) == (o.want == nil) && bytes.Equal(o.have, o.want)
}

func (o output) staleness() string {
	switch {
	case o.have == nil:
		return "this file is missing"
	case o.want == nil:
		return "this file is left over: the package has no graph or input"
	}
	return "this file is out of date"
}

func render(p *model.Package) (output, error) {
	out := output{path: filepath.Join(p.Dir, naming.Output)}
	var err error
	if out.have, err = readText(out.path); err != nil {
		return out, err
	}
	if p.Types == nil {
		if !bytes.Contains(out.have, []byte(naming.Header)) {
			out.have = nil
		}
		return out, nil
	}
	if handwritten(out.have) {
		p.Diags.Add(token.Position{Filename: out.path}, "takelngen did not write this file, and will not replace it", "rename the file, or delete it")
		return out, nil
	}
	if out.want, err = emit.File(p); err == nil {
		check.Shadowing(p, out.want)
	}
	return out, err
}

// handwritten tells someone's own code from output, however damaged that is.
func handwritten(src []byte) bool {
	if src == nil || bytes.Contains(src, []byte(naming.Header)) {
		return false
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", src, parser.ParseComments)
	return err == nil && len(file.Decls)+len(file.Comments) > 0
}

// warnIfNotVendored covers the first run in a vendored module, where nothing has imported the runtime yet.
func warnIfNotVendored(p *model.Package) {
	list := filepath.Join(p.ModuleDir, "vendor", "modules.txt")
	if vendored, _ := readText(list); vendored != nil && !bytes.Contains(vendored, []byte(naming.Runtime+"\n")) {
		p.Diags.Warn(token.Position{Filename: list}, naming.Output+" imports "+naming.Runtime+", which is not vendored", "run go mod tidy, then go mod vendor")
	}
}
