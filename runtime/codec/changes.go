package codec

import "slices"

// Changes are what a comparison learnt of the old value's fields, so that
// bringing it up to date need not look at the rest again. A field of which
// nothing is known is copied whole.
type Changes struct {
	// fields goes by a field's address in the old value. A zero finding means no change.
	fields map[any]finding
	// splices is the memory behind those of the findings.
	splices []splice
}

type finding struct {
	splices []splice
	// keys holds the keyChanges of a map.
	keys any
}

// A splice adds items to a slice, or removes them if growth is negative, and
// then leaves some to be copied. Both start at index at.
type splice struct{ at, growth, stale int }

type keyChanges[K comparable] struct{ set, removed []entry[K] }

func (c *Changes) reset() {
	if len(c.fields) > 0 {
		clear(c.fields)
	}
	c.splices = c.splices[:0]
}

// noting reports whether findings are of use. An item or a map's value that has changed is copied whole.
func (p *Patch) noting() bool { return p.updates && p.elements == 0 }

func (p *Patch) note(field any, found finding) {
	if p.noting() {
		p.changes.fields[field] = found
	}
}

func (p *Patch) noteSplice(s splice) {
	if p.noting() && (s.growth != 0 || s.stale != 0) {
		p.changes.splices = append(p.changes.splices, s)
	}
}

// Differs compares a field that is replaced whole, and is costly to copy.
func Differs[T any](p *Patch, old, now *T, same Comparer[T]) bool {
	if !same(old, now) {
		return true
	}
	p.note(old, finding{})
	return false
}

// Update copies a field unless it is known to be unchanged.
func Update[T any](c *Changes, dst, src *T, copyWhole Copier[T]) {
	if _, unchanged := c.fields[dst]; !unchanged {
		copyWhole(dst, src)
	}
}

// UpdatePointer updates what a pointer points to.
func UpdatePointer[P ~*T, T any](c *Changes, dst, src *P, update Updater[T]) {
	CopyPointer(dst, src, func(dst, src *T) { update(c, dst, src) })
}

// UpdateSlice copies the items that are new or changed, and moves the others into place.
func UpdateSlice[S ~[]E, E any](c *Changes, dst, src *S, copyWhole Copier[S], copyItem Copier[E]) {
	found, known := c.fields[dst]
	if !known {
		copyWhole(dst, src)
	}
	for _, s := range found.splices {
		if n := len(*dst); s.growth > 0 {
			*dst = slices.Grow(*dst, s.growth)[:n+s.growth]
			copy((*dst)[s.at+s.growth:], (*dst)[s.at:n])
			clear((*dst)[s.at:][:s.growth])
		} else {
			*dst = slices.Delete(*dst, s.at, s.at-s.growth)
		}
		CopyArray((*dst)[s.at:][:s.stale], (*src)[s.at:][:s.stale], copyItem)
	}
}

// UpdateMap touches only the keys that were set or removed.
func UpdateMap[M ~map[K]V, K comparable, V any](c *Changes, dst, src *M, copyWhole Copier[M], copyValue Copier[V]) {
	found, known := c.fields[dst]
	if !known {
		copyWhole(dst, src)
	}
	keys, _ := found.keys.(keyChanges[K])
	for _, e := range keys.removed {
		delete(*dst, e.key)
	}
	for _, e := range keys.set {
		pair := struct{ dst, src V }{(*dst)[e.key], (*src)[e.key]}
		copyValue(&pair.dst, &pair.src)
		(*dst)[e.key] = pair.dst
	}
}
