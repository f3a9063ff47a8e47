package spec

import (
	"maps"
	"slices"
)

// A Merge tracks who wrote which field while the branches of a wave are folded
// together. The zero value is ready for use, for one wave.
type Merge struct {
	// Node is the branch that is being folded in.
	Node string
	// Writes lists fields of which that branch is a writer, even if it left the
	// value that was there. It is the node's [Node.Writes].
	Writes []string
	// Skip lists fields that keep the value they had before the wave.
	Skip []string
	// Conflicts lists the fields that could not be merged.
	Conflicts []Conflict

	fields map[string]written
	// carried points, for each transient field, to its value in the last branch that set it.
	carried map[string]any
}

// written is what is known of a field that some branch has written.
type written struct {
	// first is the earliest branch to write it.
	first string
	// owned is set once the merged value shares no memory with that branch.
	owned bool
	// firstWrites is the [Merge.Writes] of that branch.
	firstWrites []string
	// keyWriters is a map[K]string for the rule keys: the branch that changed each key.
	keyWriters any
}

// A Conflict is a field that two branches changed in ways that do not combine.
type Conflict struct {
	// Field is the path of Go field names, such as Plan.Title.
	Field         string
	First, Second string
	// Cause is why the field's rule refused, or nil if it has no rule.
	Cause error
}

// Assigns reports whether the branch is a writer of the field, whatever value it left.
func (m *Merge) Assigns(field string) bool { return slices.Contains(m.Writes, field) }

// Written returns the saved fields that the branches so far have written, sorted.
func (m *Merge) Written() []string { return slices.Sorted(maps.Keys(m.fields)) }

// Claim reports whether the branch may set a field that has no rule.
// Only the first writer may; a second is a conflict.
func (m *Merge) Claim(field string) bool {
	if slices.Contains(m.Skip, field) {
		return false
	}
	w, contested := m.write(field)
	if contested {
		m.conflict(field, w.first, nil)
	}
	return !contested
}

// contest folds in a field that has a rule, unless an earlier branch wrote it
// too, which it reports. So a lone writer is subject to no rule.
func contest[T any](m *Merge, field string, merged, branch *T) (w written, contested bool) {
	if slices.Contains(m.Skip, field) {
		return w, false
	}
	if w, contested = m.write(field); !contested {
		*merged = *branch
	}
	return w, contested
}

func (m *Merge) write(field string) (w written, contested bool) {
	if w, contested = m.fields[field]; !contested {
		if m.fields == nil {
			m.fields = map[string]written{}
		}
		m.fields[field] = written{first: m.Node, firstWrites: m.Writes}
	}
	return w, contested
}

func (m *Merge) conflict(field, first string, cause error) {
	m.Conflicts = append(m.Conflicts, Conflict{Field: field, First: first, Second: m.Node, Cause: cause})
}
