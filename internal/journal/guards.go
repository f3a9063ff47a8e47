package journal

import (
	"bytes"
	"cmp"
)

// Guards are the options of a call that stay with a thread, so that whoever
// recovers it is bound by them too. A zero field is not set.
type Guards struct {
	Budget *Amount

	MaxConcurrentNodes, MaxSteps, MaxDAGNodes, MaxCheckpointBytes, MaxDepth int

	// PauseBefore and PauseAfter point to an empty list once they are cleared.
	PauseBefore, PauseAfter *[]string

	OnCrash uint8
}

// Override sets each guard that is set in by.
func (g *Guards) Override(by *Guards) {
	g.Budget = cmp.Or(by.Budget, g.Budget)
	g.MaxConcurrentNodes = cmp.Or(by.MaxConcurrentNodes, g.MaxConcurrentNodes)
	g.MaxSteps = cmp.Or(by.MaxSteps, g.MaxSteps)
	g.MaxDAGNodes = cmp.Or(by.MaxDAGNodes, g.MaxDAGNodes)
	g.MaxCheckpointBytes = cmp.Or(by.MaxCheckpointBytes, g.MaxCheckpointBytes)
	g.MaxDepth = cmp.Or(by.MaxDepth, g.MaxDepth)
	g.PauseBefore = cmp.Or(by.PauseBefore, g.PauseBefore)
	g.PauseAfter = cmp.Or(by.PauseAfter, g.PauseAfter)
	g.OnCrash = cmp.Or(by.OnCrash, g.OnCrash)
}

// Changes reports whether overriding saved with g would make a difference.
func (g *Guards) Changes(saved *Guards) bool {
	overridden := *saved
	overridden.Override(g)
	var before, after coder
	saved.code(&before)
	overridden.code(&after)
	return !bytes.Equal(before.buf, after.buf)
}

func (g *Guards) code(c *coder) {
	optional(c, &g.Budget, (*Amount).code)
	number(c, &g.MaxConcurrentNodes)
	number(c, &g.MaxSteps)
	number(c, &g.MaxDAGNodes)
	number(c, &g.MaxCheckpointBytes)
	number(c, &g.MaxDepth)
	names := func(v *[]string, c *coder) { c.texts(v) }
	optional(c, &g.PauseBefore, names)
	optional(c, &g.PauseAfter, names)
	number(c, &g.OnCrash)
}
