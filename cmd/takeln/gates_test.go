package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/takeln/takeln/internal/report"
	"github.com/takeln/takeln/internal/tests/graphs/sample"
)

func TestGates(t *testing.T) {
	t.Parallel()
	store, path := sample.SQLite(t)
	s := newShell(t, path)
	s.says(0, "No gates.", "gates")
	s.says(0, "[]", "gates", "--json")

	join := sample.FillGate(t, store, "model")
	for i := range 3 {
		join(fmt.Sprint("a", i), "acme")
	}
	for i := range 11 {
		join(fmt.Sprint("t", i), fmt.Sprint("tenant ", i))
	}
	found := decode[[]report.Gate](s, "gates")
	if len(found) != 1 || found[0].Waiting != 14 || len(found[0].Lines) != 12 || len(found[0].Holders) != 1 {
		t.Fatalf("the gates are %+v", found)
	}
	if line := found[0].Lines[0]; line.Tenant != "acme" || line.Threads != 3 || line.First != "a0" {
		t.Errorf("the longest line is %+v", line)
	}
	for _, want := range []string{"model: 1 of 1 running, at most 1 for a tenant, 1 of 60 starts in the last 1m", "14 threads waiting", "and 2 more; see --full", "holder"} {
		s.says(0, want, "gates")
	}
	s.says(0, "tenant 10", "gates", "--full")
	s.says(0, "No gates.", "gates", "--graph", "another")

	if out, _ := s.run(0, "list", "--tenant", "acme"); strings.Count(out, "acme    queued  Serve at gate model") != 3 || strings.Contains(out, "t0") {
		t.Errorf("the tenant's threads are:\n%s", out)
	}
	s.says(0, `Serve waits at the gate "model" since`, "show", "a1")
	s.says(0, `Serve had to wait at the gate "model"`, "history", "a1")

	s.run(0, "cancel", "a0")
	s.run(0, "delete", "--force", "a1")
	if found := decode[[]report.Gate](s, "gates"); found[0].Waiting != 12 {
		t.Errorf("after a cancel and a deletion, the gates are %+v", found)
	}
}
