package doctest

import (
	"slices"
	"strings"
	"testing"
)

const module = "github.com/takeln/takeln/"

// layers is the order of docs/architecture.md. A package may import those in
// later layers, and the packages under its own name.
var layers = [][]string{
	{"cmd/takelngen"},
	{"gen"},
	{"templates"},
	{"worker", "schedule", "runtime/takelnotel", "runtime/graphtest"},
	{"runtime"},
	{"cmd/takeln"},
	{"inspector"},
	{"internal/engine"},
	{"internal/report", "internal/dispatch"},
	{"internal/thread"},
	{"internal/input", "internal/gate"},
	{"internal/plan", "internal/ledger"},
	{"internal/journal"},
	{"runtime/spec"},
	{"runtime/codec"},
	{"checkpoint/memory", "checkpoint/sqlite", "checkpoint/postgres"},
	{"checkpoint/checkpointtest"},
	{"checkpoint/internal"},
	{"checkpoint"},
}

// layerOf returns the layer of the longest name that pkg is under, or -1.
func layerOf(pkg string) (layer int, name string) {
	layer = -1
	for i, names := range layers {
		for _, n := range names {
			if strings.HasPrefix(pkg+"/", module+n+"/") && len(n) > len(name) {
				layer, name = i, n
			}
		}
	}
	return layer, name
}

// listImports prints a line for each package: its path, and then those of its imports.
const listImports = `go list -f '{{.ImportPath}} {{join .Imports " "}}' ./...`

func TestImportsRunOneWay(t *testing.T) {
	for line := range strings.Lines(shell(t, root, nil, listImports)) {
		fields := strings.Fields(line)
		from, own := layerOf(fields[0])
		for _, imported := range fields[1:] {
			to, name := layerOf(imported)
			if to >= 0 && to <= from && name != own && own != "checkpoint/internal" {
				t.Errorf("%s imports %s", fields[0], imported)
			}
		}
	}
}

func TestMemoryStoreLinksNoDriver(t *testing.T) {
	linked := strings.Fields(shell(t, root, []string{"CGO_ENABLED=0"}, "go list -deps ./runtime ./checkpoint/memory"))
	if i := slices.IndexFunc(linked, func(pkg string) bool {
		return pkg == "database/sql" || strings.Contains(pkg, "sqlite") || strings.Contains(pkg, "pgx")
	}); i >= 0 {
		t.Errorf("it links %s", linked[i])
	}
}

func TestOnlySchedulesLinkTheCronParser(t *testing.T) {
	const parser = "github.com/netresearch/go-cron"
	var linking []string
	for line := range strings.Lines(shell(t, root, nil, `go list -f '{{.ImportPath}} {{join .Deps " "}}' ./...`)) {
		fields := strings.Fields(line)
		if slices.Contains(fields, parser) || slices.Contains(fields, "time/tzdata") {
			linking = append(linking, fields[0])
		}
	}
	if !slices.Equal(linking, []string{module + "schedule"}) {
		t.Errorf("these link the parser or the zones: %v", linking)
	}
}
