package shape

import (
	"slices"
	"strings"
)

var escapeToken = strings.NewReplacer("~", "~0", "/", "~1").Replace

// Pointer returns the JSON Pointer of the field at a path of Go field names,
// embedded ones spelt out. It returns "" for a field that has no place of its
// own, as within a type that has marshalers.
func (t *Type) Pointer(path []string) string {
	for _, m := range t.Members {
		depth := len(m.Path)
		if m.Marker || depth > len(path) || !slices.EqualFunc(m.Path, path[:depth], func(f *Field, name string) bool { return f.Name() == name }) {
			continue
		}
		if depth == len(path) {
			return "/" + escapeToken(m.Name)
		}
		if rest := m.Field().Type.Pointer(path[depth:]); rest != "" {
			return "/" + escapeToken(m.Name) + rest
		}
	}
	return ""
}
