package codec

import (
	"maps"
	"slices"
	"strings"
)

type entry[K comparable] struct {
	name string
	key  K
}

func sortEntries[K comparable](entries []entry[K]) {
	slices.SortFunc(entries, func(a, b entry[K]) int { return strings.Compare(a.name, b.name) })
}

// sortedEntries appends the keys of m to entries, in the order of their names.
func sortedEntries[K comparable, V any](w *Writer, b []byte, entries []entry[K], m map[K]V, keys *Keys[K]) []entry[K] {
	entries = slices.Grow(entries, len(m))
	for k := range m {
		entries = append(entries, entry[K]{keys.name(w, b, k), k})
	}
	sortEntries(entries)
	for i := 1; keys.loose && i < len(entries); i++ {
		if entries[i].name == entries[i-1].name {
			w.fail(b, "two of its keys are written as the same text", nil)
		}
	}
	return entries
}

// PutMap writes null or an object, with its members sorted.
func PutMap[M ~map[K]V, K comparable, V any](w *Writer, b []byte, v *M, keys *Keys[K], put Putter[V]) []byte {
	m := *v
	if m == nil {
		return append(b, "null"...)
	}
	w.enterMap(b, m)
	entries := sortedEntries(w, b, make([]entry[K], 0, 8), m, keys)
	start := len(b)
	b = append(b, '{')
	var value V
	for i, e := range entries {
		if i > 0 {
			b = append(makeRoom(b, start, i, len(entries)), ',')
		}
		b, _ = appendEscaped(append(b, '"'), e.name)
		value = m[e.key]
		b = put(w, append(b, `":`...), &value)
	}
	w.leave()
	return append(b, '}')
}

// ParseMap reads what PutMap writes.
func ParseMap[M ~map[K]V, K comparable, V any](r *Reader, v *M, keys *Keys[K], parse Parser[V]) {
	if r.null() {
		return
	}
	r.enter()
	m := M{}
	var value, zero V
	for more := r.openObject(); more; more = r.more('}') {
		k, start, n := keys.read(r), r.i, len(m)
		value = zero
		parse(r, &value)
		if m[k] = value; len(m) == n {
			r.failAt(start, givenTwice, nil)
		}
	}
	*v = m
	r.leave()
}

// SameExactMap compares maps whose values are compared by ==.
func SameExactMap[M ~map[K]V, K, V comparable](a, b *M) bool {
	return (*a == nil) == (*b == nil) && maps.Equal(*a, *b)
}

// SameMap compares maps, telling nil from empty.
func SameMap[M ~map[K]V, K comparable, V any](a, b *M, same Comparer[V]) bool {
	if len(*a) != len(*b) || len(*a) == 0 {
		return len(*a) == len(*b) && (*a == nil) == (*b == nil)
	}
	var pair struct{ a, b V }
	var ok bool
	for k, value := range *a {
		pair.a = value
		if pair.b, ok = (*b)[k]; !ok || !same(&pair.a, &pair.b) {
			return false
		}
	}
	return true
}

// CopyFlatMap copies a map whose values are copied by assignment.
func CopyFlatMap[M ~map[K]V, K comparable, V any](dst, src *M) {
	if *dst == nil || *src == nil {
		*dst = maps.Clone(*src)
		return
	}
	maps.Copy(*dst, *src)
	dropOthers(*dst, *src)
}

// CopyMap copies a map value by value.
func CopyMap[M ~map[K]V, K comparable, V any](dst, src *M, copyValue Copier[V]) {
	if *src == nil {
		*dst = nil
		return
	}
	if *dst == nil {
		*dst = make(M, len(*src))
	}
	var pair struct{ dst, src V }
	for k, value := range *src {
		pair.dst, pair.src = (*dst)[k], value
		copyValue(&pair.dst, &pair.src)
		(*dst)[k] = pair.dst
	}
	dropOthers(*dst, *src)
}

// dropOthers deletes from dst, which has all the keys of src, any others.
func dropOthers[K comparable, V any](dst, src map[K]V) {
	if len(dst) > len(src) {
		maps.DeleteFunc(dst, func(k K, _ V) bool {
			_, kept := src[k]
			return !kept
		})
	}
}

// DiffMap is the Differ of maps.
func DiffMap[M ~map[K]V, K comparable, V any](p *Patch, old, now *M, keys *Keys[K], value Parts[V]) {
	a, b := *old, *now
	whole := func(w *Writer, out []byte, v *M) []byte { return PutMap(w, out, v, keys, value.Put) }
	if len(a) == 0 || len(b) == 0 {
		if len(a) != len(b) || (a == nil) != (b == nil) {
			Replace(p, "", now, whole)
		}
		return
	}
	var pair struct{ a, b V }
	var set, removed []entry[K]
	kept := 0
	for k, v := range b {
		var had bool
		if pair.a, had = a[k]; had {
			kept++
		}
		if pair.b = v; !had || !value.Same(&pair.a, &pair.b) {
			set = append(set, entry[K]{keys.name(&p.w, nil, k), k})
		}
	}
	if kept < len(a) {
		for k := range a {
			if _, has := b[k]; !has {
				removed = append(removed, entry[K]{keys.name(&p.w, nil, k), k})
			}
		}
	}
	if len(set)+len(removed) == 0 {
		p.note(old, finding{})
		return
	}
	p.note(old, finding{keys: keyChanges[K]{set, removed}})
	if onlyAdded := kept == len(a) && len(set) == len(b)-kept; keys.unsteady && !onlyAdded {
		Replace(p, "", now, whole)
		return
	}
	if keys.loose && kept < len(b) {
		sortedEntries(&p.w, nil, nil, b, keys) // fails if a new key's name is taken
	}
	sortEntries(set)
	sortEntries(removed)

	mark := len(p.b)
	p.w.enterMap(nil, b)
	for _, e := range removed {
		p.Remove(Step(e.name))
	}
	for _, e := range set {
		var had bool
		pair.b = b[e.key]
		if pair.a, had = a[e.key]; had {
			p.at(Step(e.name), func() { value.change(p, &pair.a, &pair.b) })
		} else {
			Add(p, Step(e.name), &pair.b, value.Put)
		}
	}
	p.w.leave()
	preferWhole(p, mark, len(set)+len(removed), len(b), now, whole)
}

// PutSecretMap is PutMap for keys that hold a secret, so errors show no path in it.
func PutSecretMap[M ~map[K]V, K comparable, V any](w *Writer, b []byte, v *M, keys *Keys[K], put Putter[V]) []byte {
	return PutSecret(w, b, v, func(w *Writer, b []byte, v *M) []byte { return PutMap(w, b, v, keys, put) })
}

// ParseSecretMap reads what PutSecretMap writes.
func ParseSecretMap[M ~map[K]V, K comparable, V any](r *Reader, v *M, keys *Keys[K], parse Parser[V]) {
	ParseSecret(r, v, func(r *Reader, v *M) { ParseMap(r, v, keys, parse) })
}
