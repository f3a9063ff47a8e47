package spec

// Carry notes that the branch has set a transient field. value points to the branch's.
func (m *Merge) Carry(field string, value any) {
	if m.carried == nil {
		m.carried = map[string]any{}
	}
	m.carried[field] = value
}

// Carries reports whether any branch so far has set the transient field.
func (m *Merge) Carries(field string) bool { return m.carried[field] != nil }

// Deliver gives a transient field the value that was carried last.
func Deliver[T any](m *Merge, field string, merged *T) { *merged = *m.carried[field].(*T) }

// Own points *p to a shallow copy of its target, which may be a branch's, and returns the copy.
func Own[P ~*T, T any](p *P) *T {
	own := **p
	*p = &own
	return &own
}

// Differs reports whether two values are known to differ. It is not known if
// neither equals itself, as with NaN, or if both hold one type that Go cannot compare.
func Differs[T comparable](a, b *T) bool {
	return unequal(a, b) && (!unequal(a, a) || !unequal(b, b))
}

func unequal[T comparable](a, b *T) bool {
	// Go has no other way to ask whether the value in an interface can be compared.
	defer func() { _ = recover() }()
	return *a != *b
}

// SliceDiffers reports whether a and b are not the very same slice.
func SliceDiffers[S ~[]E, E any](a, b S) bool {
	return (a == nil) != (b == nil) || len(a) != len(b) || len(a) > 0 && &a[0] != &b[0]
}
