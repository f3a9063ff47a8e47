package gen

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/mod/modfile"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
	"github.com/takeln/takeln/templates"
)

const command = "github.com/takeln/takeln/cmd/takelngen"

// scaffoldNames are the top-level names that the scaffolds declare.
var scaffoldNames = []string{"State", "Workflow", "Approval", "TestWorkflow"}

// Init writes a working graph, its test and its generated code, and tells w what
// it wrote. The directory is the one pattern of cfg, or else cfg.Dir, and is
// made if need be. Init replaces no file that a person wrote.
func Init(ctx context.Context, cfg Config, w io.Writer, scaffold string) error {
	shown := filepath.Join(append([]string{"."}, cfg.Patterns...)...)
	if len(cfg.Patterns) == 1 && filepath.IsAbs(cfg.Patterns[0]) {
		shown, cfg.Dir = cfg.Patterns[0], ""
	}
	dir, err := filepath.Abs(filepath.Join(cfg.Dir, shown))
	if err != nil {
		return err
	}
	set, err := scaffoldNamed(scaffold)
	if err != nil {
		return err
	}
	generate, err := generateCommand(dir)
	if err != nil {
		return err
	}
	name, declared, err := load.Survey(dir)
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	for _, t := range set.Templates() {
		var text bytes.Buffer
		if err := t.Execute(&text, struct{ Package, Generate string }{name, generate}); err != nil {
			return err
		}
		file := strings.TrimSuffix(t.Name(), ".tmpl")
		if _, err := os.Lstat(filepath.Join(dir, file)); err == nil {
			return fmt.Errorf("%s already exists, so nothing was written; name a new directory", filepath.Join(shown, file))
		}
		files[file] = text.Bytes()
	}
	for _, name := range scaffoldNames {
		if pos, clash := declared[name]; clash {
			return fmt.Errorf("%s is already declared at %s, so nothing was written; name a new directory", name, diag.At(pos))
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if err := createFile(filepath.Join(dir, file), files[file]); err != nil {
			return err
		}
		fmt.Fprintln(w, "wrote", filepath.Join(shown, file))
	}
	cfg.Dir, cfg.Patterns = dir, nil
	if err := Generate(ctx, cfg); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "wrote %s\nNext, run go mod tidy and go test ./...; after each edit, run go generate ./...\n", filepath.Join(shown, naming.Output))
	return err
}

func scaffoldNamed(name string) (*template.Template, error) {
	entries, err := fs.ReadDir(templates.Files, "init")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !slices.Contains(names, name) {
		return nil, fmt.Errorf("there is no template %q; use %s", name, diag.Either(names))
	}
	return template.ParseFS(templates.Files, "init/"+name+"/*.tmpl")
}

// generateCommand returns the way to run takelngen that works in the module around dir.
func generateCommand(dir string) (string, error) {
	for ; ; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "go.mod")
		data, err := readText(path)
		if err != nil {
			return "", err
		}
		if data != nil {
			mod, err := modfile.Parse(path, data, nil)
			if err == nil && slices.ContainsFunc(mod.Tool, func(t *modfile.Tool) bool { return t.Path == command }) {
				return "go tool takelngen", nil
			}
			return "go run " + command, err
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("this directory is not in a Go module; run go mod init first")
		}
	}
}
