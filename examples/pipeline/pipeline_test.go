package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/graphtest"
)

var smallTree = map[string]string{
	"base/base.go":       "package base\n\n// A Thing is documented.\ntype Thing int\n\nfunc New() Thing { return 0 }\n\nfunc hidden() {}\n",
	"base/base_test.go":  "package base\n\nimport \"app\"\n\nfunc TestNew() {}\n",
	"base/testdata/x.go": "package x\n\nfunc Skipped() {}\n",
	"middle/middle.go":   "package middle\n\nimport (\n\t\"base\"\n\t\"elsewhere\"\n)\n\nfunc Use() {}\n",
	"app/app.go":         "package app\n\nimport (\n\t\"base\"\n\t\"middle\"\n)\n\nfunc Run() {}\n",
	"app/broken.go":      "package app\n\nfunc {\n",
	"app/_ignored.go":    "package app\n\nfunc Skipped() {}\n",
}

const smallIndex = "base.Thing\tbase/base.go:4\nbase.New\tbase/base.go:6\nmiddle.Use\tmiddle/middle.go:8\napp.Run\tapp/app.go:8\n"

func plant(t *testing.T, files map[string]string) string {
	t.Helper()
	tree, root := fstest.MapFS{}, t.TempDir()
	for name, source := range files {
		tree[name] = &fstest.MapFile{Data: []byte(source)}
	}
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	return root
}

func readIndex(t *testing.T, dir string) string {
	t.Helper()
	index, err := os.ReadFile(filepath.Join(dir, "index.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	return string(index)
}

func TestIndexesATree(t *testing.T) {
	root, dir := plant(t, smallTree), t.TempDir()
	for range 2 { // a finished run leaves nothing for the next to go on with
		var out strings.Builder
		if err := run(t.Context(), root, dir, 0, &bar{out: &out}, &out); err != nil {
			t.Fatal(err)
		}
		if got := readIndex(t, dir); got != smallIndex {
			t.Errorf("the index is:\n%swant:\n%s", got, smallIndex)
		}
		for _, want := range []string{"5/5 files", "Left out: \"app/broken.go:3", "Parsed 5 files in this run, and 0"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the output lacks %q:\n%s", want, &out)
			}
		}
	}
}

func TestEmptyTree(t *testing.T) {
	dir := t.TempDir()
	if err := run(t.Context(), t.TempDir(), dir, 0, &bar{out: io.Discard}, io.Discard); err != nil || readIndex(t, dir) != "" {
		t.Errorf("got %v, want an empty index", err)
	}
}

func TestTriesAgainAfterAFailure(t *testing.T) {
	root, dir := filepath.Join(t.TempDir(), "late"), t.TempDir()
	if err := run(t.Context(), root, dir, 0, &bar{out: io.Discard}, io.Discard); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("got %v for a missing tree", err)
	}
	if err := os.Rename(plant(t, smallTree), root); err != nil {
		t.Fatal(err)
	}
	if err := run(t.Context(), root, dir, 0, &bar{out: io.Discard}, io.Discard); err != nil || readIndex(t, dir) != smallIndex {
		t.Errorf("got %v once the tree was there", err)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestGoesOnAfterAnInterrupt(t *testing.T) {
	const total = 100
	files := map[string]string{}
	for i := range total {
		files[fmt.Sprintf("p/f%03d.go", i)] = fmt.Sprintf("package p\n\nfunc F%d() {}\n", i)
	}
	root, dir := plant(t, files), t.TempDir()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	first := new(bar)
	first.out = writerFunc(func([]byte) {
		if first.step > 3 {
			interrupt()
		}
	})
	if err := run(ctx, root, dir, 0, first, io.Discard); !errors.Is(err, context.Canceled) {
		t.Fatalf("the first run gave %v", err)
	}
	second := &bar{out: io.Discard}
	if err := run(t.Context(), root, dir, 0, second, io.Discard); err != nil {
		t.Fatal(err)
	}
	if second.parsed == 0 || first.parsed+second.parsed != total {
		t.Errorf("the runs parsed %d and %d of %d files", first.parsed, second.parsed, total)
	}
	if got := strings.Count(readIndex(t, dir), "\n"); got != total {
		t.Errorf("the index has %d lines, want %d", got, total)
	}
}

func TestSurvivesEveryCrash(t *testing.T) {
	graphtest.Crash(t, Index{Root: plant(t, smallTree)}, func() graphtest.World[Index] {
		dir := t.TempDir()
		return graphtest.World[Index]{
			Graph: func(store checkpoint.Store) *runtime.Graph[Index] {
				return NewIndexerGraph(&Indexer{Destination: filepath.Join(dir, "index.tsv")}, store)
			},
			Effects: func() []string { return []string{readIndex(t, dir)} },
		}
	})
}

func TestRank(t *testing.T) {
	// With a importing b, a = (1 - 0.85a) / 2 at the fixed point.
	ranks := rank([]File{{Path: "a/a.go", Imports: []string{"b", "b", "elsewhere"}}, {Path: "b/b.go"}})
	if want := 1 / 2.85; len(ranks) != 2 || math.Abs(ranks["a"]-want) > 1e-9 || math.Abs(ranks["b"]-(1-want)) > 1e-9 {
		t.Errorf("got %v, want a at %v and b with the rest", ranks, want)
	}
}
