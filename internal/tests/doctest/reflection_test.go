package doctest

import (
	"slices"
	"strings"
	"testing"
)

// These tests hold the code to the section Reflection of docs/architecture.md.

func TestWhoImportsReflection(t *testing.T) {
	readsJSON := []string{"runtime/graphtest", "cmd/takeln", "inspector", "internal/engine", "internal/gate", "internal/report", "internal/input", "internal/journal", "runtime/codec"}
	running, _ := layerOf(module + "worker")
	storing, _ := layerOf(module + "checkpoint/memory")
	for line := range strings.Lines(shell(t, root, nil, listImports)) {
		fields := strings.Fields(line)
		layer, name := layerOf(fields[0])
		if layer < running || layer >= storing {
			continue
		}
		for _, imported := range fields[1:] {
			if imported == "reflect" || imported == "unsafe" || strings.HasPrefix(imported, "encoding/json") && !slices.Contains(readsJSON, name) {
				t.Errorf("%s imports %s", fields[0], imported)
			}
		}
	}
}

// Imports cannot tell what runs, since even fmt imports reflect.
func TestWhatRunsReflection(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell(t, ".", []string{"GOCOVERDIR=" + t.TempDir(), "DIR=" + dir},
		`go run -cover -covermode=atomic -coverpkg=reflect,./testdata/probe ./testdata/probe "$DIR"`)
	counts := func(use string) []string {
		return strings.Split(shell(t, dir, nil, "go tool covdata textfmt -pkg reflect -i "+use+" -o counts; cat counts"), "\n")
	}
	nothing, address := counts("nothing"), counts("address")
	for use, want := range map[string]bool{"run": false, "merge": false, "update": false, "ask": false, "get": false, "answer": true} {
		got := false
		for i, count := range counts(use) {
			got = got || count != nothing[i] && address[i] == nothing[i]
		}
		if got != want {
			t.Errorf("%s: whether it runs code of package reflect is %v", use, got)
		}
	}
}
