package gen

import (
	"bytes"
	"context"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"

	"github.com/takeln/takeln/gen/internal/check"
	"github.com/takeln/takeln/gen/internal/emit"
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/naming"
)

// Generate brings each package's generated files up to date. It touches one
// only if it would change, and removes them once the package needs none.
func Generate(ctx context.Context, cfg Config) error {
	return eachPackage(ctx, cfg, func(p *model.Package) error {
		stale, err := staleOutputs(p)
		if err != nil || p.Diags.Failed() || len(stale) == 0 {
			return err
		}
		if p.Types != nil {
			warnIfNotVendored(p)
		}
		for _, out := range stale {
			if err := out.write(); err != nil {
				return err
			}
		}
		return nil
	})
}

// Check writes nothing. It reports what Generate would, output that is stale,
// and changes since [Lock] that would strand saved threads.
func Check(ctx context.Context, cfg Config) error {
	return eachPackage(ctx, cfg, func(p *model.Package) error {
		stale, err := staleOutputs(p)
		if err != nil || p.Diags.Failed() {
			return err
		}
		if len(stale) > 0 { // one remedy serves both
			p.Diags.Add(token.Position{Filename: stale[0].path}, stale[0].staleness(), "run go generate")
		}
		return checkLock(p)
	})
}

// An output is a generated file as it is and as it should be. Nil means no file.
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
		return "this file is left over: the package has no graph, input or event"
	}
	return "this file is out of date"
}

func (o output) write() error {
	if o.want == nil {
		return os.Remove(o.path)
	}
	return replaceFile(o.path, o.want)
}

// staleOutputs returns the package's generated files that are not as they should be.
func staleOutputs(p *model.Package) (stale []output, err error) {
	var wanted map[string][]byte
	if p.Types != nil {
		if wanted, err = emit.Files(p); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{naming.Output, naming.CodecOutput} {
		out := output{path: filepath.Join(p.Dir, name), want: wanted[name]}
		if out.have, err = readText(out.path); err != nil {
			return nil, err
		}
		switch {
		case out.want == nil && !bytes.Contains(out.have, []byte(naming.Header)), out.fresh():
		case handwritten(out.have):
			p.Diags.Add(token.Position{Filename: out.path}, "takelngen did not write this file, and will not replace it", "rename the file, or delete it")
		default:
			stale = append(stale, out)
		}
	}
	check.Shadowing(p, slices.Concat(wanted[naming.Output], wanted[naming.CodecOutput]))
	return stale, nil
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
