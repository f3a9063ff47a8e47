package gen

import (
	"bytes"
	"context"
	"go/token"
	"os"
	"path/filepath"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/lock"
	"github.com/takeln/takeln/gen/internal/model"
)

// Lock records in each package's takeln.lock what its saved threads depend on.
// Locking accepts whatever [Check] would have refused, with a warning for each change.
func Lock(ctx context.Context, cfg Config) error {
	return eachPackage(ctx, cfg, func(p *model.Package) error {
		path := filepath.Join(p.Dir, lock.FileName)
		old, err := readText(path)
		if err != nil {
			return err
		}
		for _, d := range strands(p, path, old) {
			p.Diags.Warn(d.Pos, d.Message, "if such threads exist, restore the old "+lock.FileName+" and run takelngen check")
		}
		if p.Types == nil {
			if old == nil {
				return nil
			}
			return os.Remove(path)
		}
		data, err := lock.Record(p)
		if err != nil || bytes.Equal(data, old) {
			return err
		}
		return replaceFile(path, data)
	})
}

func checkLock(p *model.Package) error {
	path := filepath.Join(p.Dir, lock.FileName)
	data, err := readText(path)
	if err == nil {
		p.Diags = append(p.Diags, strands(p, path, data)...)
	}
	return err
}

// strands compares a package with the content of its lock file, if it has one.
func strands(p *model.Package, path string, data []byte) diag.List {
	if data == nil {
		return nil
	}
	pos := token.Position{Filename: path}
	locked, err := lock.Parse(data)
	if err != nil {
		return diag.List{{Pos: pos, Message: "cannot read this lock file: " + err.Error(), Fix: "restore it from version control, or run takelngen lock on the code that is deployed"}}
	}
	return locked.Strands(p, pos)
}
