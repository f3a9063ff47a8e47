package load

import (
	"errors"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
)

var notInName = regexp.MustCompile(`^[^a-z]+|[^a-z0-9]`)

// Survey returns the package name that a new file in dir should have, and the
// top-level names that are taken there. The directory need not exist.
func Survey(dir string) (name string, declared map[string]token.Position, err error) {
	name = notInName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "")
	// A package named main would need a main function.
	if !token.IsIdentifier(name) || name == "main" {
		name = "workflow"
	}
	paths, err := sourceFiles(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", nil, err
	}
	declared = map[string]token.Position{}
	for _, path := range paths {
		f, err := parseFile(token.NewFileSet(), path)
		if err != nil {
			return "", nil, err
		}
		own, external := strings.CutSuffix(f.syntax.Name.Name, "_test")
		if own == "" || f.constraint() == "ignore" {
			continue
		}
		if name = own; !external {
			f.collectNames(declared, declared)
		}
	}
	return name, declared, nil
}
