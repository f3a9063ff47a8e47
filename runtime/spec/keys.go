package spec

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/takeln/takeln/runtime/codec"
)

var errSameKey = errors.New("merge keys takes only changes to different keys, but both changed the same one")

// Keys takes over the keys that the branch has set or deleted. parseKey reads
// those that [Merge.Writes] names, and is nil for a type that it never does.
func Keys[M ~map[K]V, K comparable, V any](m *Merge, field string, merged, base, branch *M, same codec.Comparer[V], parseKey func(string) K) {
	w, contested := contest(m, field, merged, branch)
	if !contested {
		return
	}
	writers, owned := w.keyWriters.(map[K]string)
	if !owned {
		writers = map[K]string{}
		for _, k := range append(changedKeys(*base, *merged, same), assignedKeys(w.firstWrites, field, parseKey)...) {
			writers[k] = w.first
		}
		own := make(M, len(*merged))
		maps.Copy(own, *merged)
		*merged, w.keyWriters = own, writers
		m.fields[field] = w
	}
	changed := append(changedKeys(*base, *branch, same), assignedKeys(m.Writes, field, parseKey)...)
	var rivals []string
	for _, k := range changed {
		if rival, taken := writers[k]; taken {
			rivals = append(rivals, rival)
		}
	}
	if len(rivals) > 0 {
		m.conflict(field, slices.Min(rivals), errSameKey)
		return
	}
	for _, k := range changed {
		writers[k] = m.Node
		if v, ok := (*branch)[k]; ok {
			(*merged)[k] = v
		} else {
			delete(*merged, k)
		}
	}
}

func changedKeys[K comparable, V any](base, branch map[K]V, same codec.Comparer[V]) (changed []K) {
	var before, after V
	for k, v := range branch {
		var had bool
		after = v
		if before, had = base[k]; !had || !same(&before, &after) {
			changed = append(changed, k)
		}
	}
	for k := range base {
		if _, has := branch[k]; !has {
			changed = append(changed, k)
		}
	}
	return changed
}

// KeyOf names one key of a map field in [Node.Writes].
func KeyOf(field, key string) string { return field + "[" + key + "]" }

func assignedKeys[K any](writes []string, field string, parseKey func(string) K) (keys []K) {
	for _, name := range writes {
		if rest, ok := strings.CutPrefix(name, field+"["); ok {
			keys = append(keys, parseKey(strings.TrimSuffix(rest, "]")))
		}
	}
	return keys
}

// StringKey reads a key for [Keys].
func StringKey[K ~string](text string) K { return K(text) }

// IntegerKey reads a key for [Keys]. The text is that of a constant of type K.
func IntegerKey[K number](text string) K {
	if signed, err := strconv.ParseInt(text, 10, 64); err == nil {
		return K(signed)
	}
	unsigned, _ := strconv.ParseUint(text, 10, 64)
	return K(unsigned)
}
