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

	var drawn, listed []string
	for line := range strings.Lines(diagram) {
		line, _, _ = strings.Cut(line, ":") // an edge may have a label
		from, to, isEdge := strings.Cut(line, "-->")
		if from = strings.TrimSpace(from); isEdge && from != "[*]" {
			drawn = append(drawn, from+" --> "+strings.TrimSpace(to))
		}
	}
	for from, next := range transitions {
		for to, allowed := range next {
			if allowed {
				listed = append(listed, State(from).String()+" --> "+State(to).String())
			}
		}
	}
	if !slices.Equal(drawn, listed) {
		t.Errorf("the diagram has %q, and the table %q", drawn, listed)
	}
}
