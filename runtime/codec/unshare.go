package codec

import (
	"maps"
	"slices"
)

// Unshare makes v share no memory within itself or with anything else, as
// saving and loading would. Assign or Adopt must have accepted v. owned starts
// out zero, and remembers from call to call which memory is known to be v's alone.
func (t *Type[T]) Unshare(v, owned *T) {
	if t.funcs.Unshare != nil {
		t.funcs.Unshare(v, owned)
	}
}

// Recopy replaces *v with a deep copy. It writes to nothing that *v refers to,
// which may belong to someone else.
func Recopy[T any](v *T, copyValue Copier[T]) {
	// Only a marshaler that has changed its mind can fail; the next save reports it.
	defer func() { _ = asFailure(recover()) }()
	var fresh T
	copyValue(&fresh, v)
	*v = fresh
}

// OwnSlice gives *v an array of its own, unless it still has the one in *owned.
// The new one has room to grow, so that appending step after step stays linear.
func OwnSlice[S ~[]E, E any](v, owned *S) {
	switch s := *v; {
	case cap(s) == 0:
	case cap(*owned) > 0 && &s[:1][0] == &(*owned)[:1][0]:
	default:
		*v = append(slices.Grow(S{}, len(s)+len(s)/2), s...)
	}
	*owned = *v
}

// OwnMap gives *v a map of its own. Go has no way to tell whether it has one already.
func OwnMap[M ~map[K]V, K comparable, V any](v *M) { *v = maps.Clone(*v) }
