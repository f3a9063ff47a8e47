package spec

import "slices"

// A Merge tracks who wrote which field while the branches of a wave are folded
// together. The zero value is ready for use.
type Merge struct {
	// Node is the branch that is being folded in.
	Node string
	// Skip lists fields that keep the value they had before the wave.
	Skip []string
	// Conflicts lists the fields that could not be merged.
	Conflicts []Conflict

	writers map[string]string
}

// A Conflict is a field that two branches changed in ways that do not combine.
type Conflict struct {
	// Field is the path of Go field names, such as Plan.Title.
	Field         string
	First, Second string
	// Cause is why the field's rule refused, or nil if it has no rule.
	Cause error
}

// Claim reports whether the branch may set a field that has no rule.
// Only the first writer may; a second is a conflict.
func (m *Merge) Claim(field string) bool {
	if slices.Contains(m.Skip, field) {
		return false
	}
	if m.first(field) {
		return true
	}
	m.conflict(field, nil)
	return false
}

// A Rule combines a branch's value of a field with what earlier branches made of it.
type Rule[T any] = func(base, merged, branch T) (T, error)

// Combine folds in a field that the branch changed. The first writer's value
// is taken as it is, so a lone writer is subject to no rule.
func Combine[T any](m *Merge, field string, merged *T, base, branch T, rule Rule[T]) {
	if slices.Contains(m.Skip, field) {
		return
	}
	if m.first(field) {
		*merged = branch
		return
	}
	combined, err := rule(base, *merged, branch)
	if err != nil {
		m.conflict(field, err)
		return
	}
	*merged = combined
}

func (m *Merge) first(field string) bool {
	if _, written := m.writers[field]; written {
		return false
	}
	if m.writers == nil {
		m.writers = map[string]string{}
	}
	m.writers[field] = m.Node
	return true
}

func (m *Merge) conflict(field string, cause error) {
	m.Conflicts = append(m.Conflicts, Conflict{Field: field, First: m.writers[field], Second: m.Node, Cause: cause})
}
