package check

import (
	"cmp"
	"fmt"

	"github.com/takeln/takeln/gen/internal/naming"
)

// stepWrites reports the changes that steps make to the state, which a saved outcome does not make again.
func (c *checker) stepWrites() {
	for _, n := range c.Nodes {
		for _, w := range n.Writes {
			parts := c.State.Writes(w.Path)
			if len(parts) == 0 || w.Step == "" && n.Step == nil {
				continue
			}
			step := cmp.Or(w.Step, n.Name)
			c.errorf(w.Pos, "return the value from the step, and assign it in the node that calls it",
				"the step %s writes %s%s, but only its result is saved, so the change would be lost when its caller runs again", step, parts[0].Field, through(step, w))
		}
	}
}

// unsavedSteps warns of the nodes that call a step's own method.
func (c *checker) unsavedSteps() {
	steps := map[string]bool{}
	for _, n := range c.Nodes {
		steps[n.Name] = n.Step != nil
	}
	for _, n := range c.Nodes {
		for _, call := range n.Calls.Unsaved {
			// Within a step, the call is paid for once along with the rest.
			if n.Step == nil && steps[call.Node] {
				c.diags.Warn(call.Pos, "the step "+call.Node+" is called directly, so nothing is saved, and it runs again whenever its caller does",
					fmt.Sprintf("take run %s, and call run.%s with a key after the context", naming.Runner(c.Type.Name()), call.Node))
			}
		}
	}
}
