// Package diag collects the generator's findings, so that one run reports them all.
package diag

import "go/token"

// A Diagnostic is one mistake in the user's source.
type Diagnostic struct {
	Pos token.Position
	// Message gives the cause in the user's own terms.
	Message string
	// Fix says what to change.
	Fix string
	// Warning marks a finding that does not stop generation.
	Warning bool
}

// A List gathers diagnostics.
type List []Diagnostic

// Add records an error.
func (l *List) Add(pos token.Position, message, fix string) {
	*l = append(*l, Diagnostic{Pos: pos, Message: message, Fix: fix})
}
