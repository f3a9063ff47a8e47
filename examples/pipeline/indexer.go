package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:generate go tool takelngen

// An Index is the graph's state: a tree of Go source on its way to being indexed.
type Index struct {
	Root string
	// Paths lists the source files under Root, and Files what is in each.
	Paths []string
	Files []File
	// Scores and Ranks are keyed by import path.
	Scores map[string]Score
	Ranks  map[string]float64
	// Packages is the result, with the highest rank first.
	Packages []Package
}

// A Package is one row of the result.
type Package struct {
	Path  string
	Rank  float64
	Score Score
}

// An Indexer lists a tree's files, parses them in parallel, scores and ranks
// the packages side by side, and merges the two into an index.
//
//takeln:graph state=Index start=Fetch
type Indexer struct {
	// Destination is the file that the index goes to.
	Destination string
	// Pace is a pause before each file, to leave time for an interruption.
	Pace time.Duration
}

// Fetch lists the files to parse.
//
//takeln:node next=Parse
func (x *Indexer) Fetch(ctx context.Context, s *Index) error {
	return fs.WalkDir(os.DirFS(s.Root), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("listing %s: %w", s.Root, err)
		case d.IsDir() && name != "." && (hidden(name) || name == "cmd" || d.Name() == "testdata" || d.Name() == "vendor"):
			return fs.SkipDir
		case d.Type().IsRegular() && !hidden(name) && path.Ext(name) == ".go":
			s.Paths = append(s.Paths, name)
		}
		return ctx.Err()
	})
}

// hidden reports whether the go command ignores a file or folder because of its name.
func hidden(name string) bool { return strings.IndexAny(path.Base(name), "._") == 0 }

// Parse runs once for each path. Every result is saved as it arrives, so a run
// that is stopped and started again parses only the files that are left.
//
//takeln:node each=Paths into=Files limit=8 next=Score,Rank
func (x *Indexer) Parse(_ context.Context, s *Index, name string) (File, error) {
	time.Sleep(x.Pace)
	source, err := os.ReadFile(filepath.Join(s.Root, name))
	if err != nil {
		return File{}, err
	}
	return parse(name, source), nil
}

// Score measures each package's size and documentation.
//
//takeln:node
func (x *Indexer) Score(_ context.Context, s *Index) error {
	s.Scores = score(s.Files)
	return nil
}

// Rank measures how much the rest of the tree depends on each package.
//
//takeln:node
func (x *Indexer) Rank(_ context.Context, s *Index) error {
	s.Ranks = rank(s.Files)
	return nil
}

// Merge orders the packages, and writes their exported names in that order.
//
//takeln:node after=Score,Rank next=END
func (x *Indexer) Merge(_ context.Context, s *Index) error {
	for _, name := range slices.Sorted(maps.Keys(s.Ranks)) {
		s.Packages = append(s.Packages, Package{Path: name, Rank: s.Ranks[name], Score: s.Scores[name]})
	}
	slices.SortStableFunc(s.Packages, func(a, b Package) int { return cmp.Compare(b.Rank, a.Rank) })

	files := map[string][]File{}
	for _, f := range s.Files {
		files[f.Package()] = append(files[f.Package()], f)
	}
	var index bytes.Buffer
	for _, p := range s.Packages {
		for _, f := range files[p.Path] {
			for _, symbol := range f.Symbols {
				fmt.Fprintf(&index, "%s.%s\t%s:%d\n", p.Path, symbol.Name, f.Path, symbol.Line)
			}
		}
	}
	return os.WriteFile(x.Destination, index.Bytes(), 0o600)
}
