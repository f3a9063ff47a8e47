package journal

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestStateDiagramDrawsTheTransitions(t *testing.T) {
	doc, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, diagram, found := strings.Cut(string(doc), "stateDiagram-v2")
	if !found {
		t.Fatal("docs/architecture.md has no state diagram")
	}
	diagram, _, _ = strings.Cut(diagram, "```")

	var drawn []string
	for line := range strings.Lines(diagram) {
		line, _, _ = strings.Cut(line, ":") // an edge may have a label
		from, to, isEdge := strings.Cut(line, "-->")
		if from = strings.TrimSpace(from); isEdge && from != "[*]" {
			drawn = append(drawn, from+" --> "+strings.TrimSpace(to))
		}
	}
	for from, next := range transitions {
		for _, to := range next {
			edge := State(from).String() + " --> " + to.String()
			if i := slices.Index(drawn, edge); i >= 0 {
				drawn = slices.Delete(drawn, i, i+1)
			} else {
				t.Errorf("the diagram lacks %s", edge)
			}
		}
	}
	for _, edge := range drawn {
		t.Errorf("the diagram has an extra %s", edge)
	}
}
