package load

import (
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// listHidden returns the annotated packages that a pattern such as ./... passes
// over without a word, because the build leaves out all their files.
func (l *loader) listHidden(patterns []string, listed []*packages.Package) ([]*packages.Package, error) {
	seen := map[string]bool{}
	for _, meta := range listed {
		seen[meta.Dir] = true
	}
	var dirs []string
	for _, pattern := range patterns {
		for _, dir := range directoriesUnder(l.wildcardRoot(pattern, listed)) {
			if !seen[dir] && l.hasRoots(dir) {
				dirs, seen[dir] = append(dirs, dir), true
			}
		}
	}
	if len(dirs) == 0 {
		return nil, nil
	}
	hidden, err := l.list(packages.NeedModule, dirs)
	// The rest were passed over for another reason, such as an ignore line in go.mod.
	return slices.DeleteFunc(hidden, func(meta *packages.Package) bool {
		return len(meta.GoFiles) > 0 || len(meta.IgnoredFiles) == 0
	}), err
}

// wildcardRoot returns the directory of a pattern that ends in /..., or "".
func (l *loader) wildcardRoot(pattern string, listed []*packages.Package) string {
	root, wild := strings.CutSuffix(filepath.ToSlash(pattern), "/...")
	switch {
	case !wild:
		return ""
	case filepath.IsAbs(root):
		return filepath.Clean(root)
	case build.IsLocalImport(root):
		return filepath.Join(l.config.Dir, root)
	}
	for _, meta := range listed {
		if m := meta.Module; m != nil && m.Main && strings.HasPrefix(root+"/", m.Path+"/") {
			return filepath.Join(m.Dir, strings.TrimPrefix(root, m.Path))
		}
	}
	return ""
}

// directoriesUnder returns the directories in which the go command looks for root/...
// There are none under "". It is for that command to complain of those that cannot be read.
func directoriesUnder(root string) (dirs []string) {
	_ = filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			if dir != root && passedOver(dir) {
				return fs.SkipDir
			}
			dirs = append(dirs, dir)
		}
		return nil
	})
	return dirs
}

func passedOver(dir string) bool {
	name := filepath.Base(dir)
	_, noModule := os.Stat(filepath.Join(dir, "go.mod"))
	return name[0] == '.' || name[0] == '_' || name == "testdata" || name == "vendor" || noModule == nil
}

// hasRoots reports whether some build of dir would have output.
func (l *loader) hasRoots(dir string) bool {
	paths, _ := sourceFiles(dir)
	return slices.ContainsFunc(paths, func(path string) bool {
		f, err := parseFile(l.fset, path)
		return err == nil && len(f.roots) > 0 && f.constraint() != "ignore"
	})
}
