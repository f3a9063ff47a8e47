package model_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/model"
)

func build(t *testing.T, dir string) *model.Package {
	t.Helper()
	pkgs, err := load.Load(t.Context(), load.Config{Dir: dir}, []string{"."})
	if err != nil {
		t.Fatal(err)
	}
	p := model.Build(pkgs[0])
	if p.Diags.Failed() || len(p.Graphs) == 0 {
		t.Fatalf("%d graphs\n%s", len(p.Graphs), p.Diags.Format(dir))
	}
	return p
}

// expect compares got with what a doc comment says after "want:".
func expect(t *testing.T, name, doc string, got []string) {
	t.Helper()
	_, want, stated := strings.Cut(doc, "want:")
	if !stated || !slices.Equal(got, strings.Fields(want)) {
		t.Errorf("%s: got %v, want %v", name, got, strings.Fields(want))
	}
}

func TestAssigns(t *testing.T) {
	p := build(t, "testdata/assigned")
	for _, n := range p.Graphs[0].Nodes {
		expect(t, n.Name, p.Funcs[n.Method].Doc.Text(), n.Assigns)
	}
}

func TestSignals(t *testing.T) {
	p := build(t, "testdata/signals")
	for _, g := range p.Graphs {
		var got []string
		for _, key := range slices.Sorted(maps.Keys(g.Signals)) {
			got = append(got, fmt.Sprintf("%s=%s", key, strings.ReplaceAll(strings.Join(g.Signals[key], ","), p.Types.Path()+".", "")))
		}
		expect(t, g.Name, p.Type(g.Type).Doc, got)
	}
}
