package graphtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/takeln/takeln/runtime"
)

// A suspect is a node, or one call of a step.
type suspect struct {
	name, key string
	step      bool
}

func suspectOf(e *runtime.Event) suspect { return suspect{e.Node, e.Key, e.Step} }

func (s suspect) String() string {
	if s.step {
		return fmt.Sprintf("the step %s(%.60q)", s.name, s.key)
	}
	return s.name
}

// blame says which nodes and steps account for o's differences from the unbroken run.
func (o *outcome) blame(unbroken *outcome) (names []string, blame string) {
	var calls []string
	for _, s := range o.repeated {
		names, calls = append(names, s.name), append(calls, s.String())
	}
	wave := o.firstToDiffer(unbroken)
	repeated, strayed := strings.Join(calls, " and "), strings.Join(wave, " or ")
	switch {
	case repeated == "" && strayed == "":
		return nil, "no node ran again, but the outcome differs"
	case repeated == "":
		return wave, strayed + " gave another result"
	case strayed == "" || slices.Contains(wave, names[len(names)-1]):
		return names, repeated + " ran again"
	default:
		return append(names, wave...), repeated + " ran again, and the state first differs after " + strayed
	}
}

// A finding is a crash that made a difference, with the names of the nodes and steps that may be to blame.
type finding struct {
	suspects []string
	text     string
}

// explains reports whether f's suspects are enough to account for other.
func (f finding) explains(other finding) bool {
	cleared := func(name string) bool { return !slices.Contains(other.suspects, name) }
	return (len(f.suspects) > 0 || len(other.suspects) == 0) && !slices.ContainsFunc(f.suspects, cleared)
}

// addFinding keeps one finding for each mistake, which shows at several crashes. A caller runs again
// with each of its steps, so the finding with the fewest suspects says the most.
func addFinding(findings []finding, f finding) []finding {
	if slices.ContainsFunc(findings, func(earlier finding) bool { return earlier.explains(f) }) {
		return findings
	}
	return append(slices.DeleteFunc(findings, f.explains), f)
}
