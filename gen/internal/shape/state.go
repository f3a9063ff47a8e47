package shape

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
)

// An Index is a searchable field of a state.
type Index struct {
	// Name is the saved names on the way to the field, joined by dots.
	Name string
	// Path leads to the field through structs and pointers to them.
	Path []*Field
}

// Indexes returns the index fields of state t.
func (t *Type) Indexes() (indexes []Index) {
	var visit func(t *Type, at Index, open []*Type)
	visit = func(t *Type, at Index, open []*Type) {
		if t.Kind == Pointer {
			t = t.Elem
		}
		if slices.Contains(open, t) || !t.hasField(func(f *Field) bool { return f.Index }) {
			return
		}
		for _, m := range t.Members {
			next := Index{at.Name + m.Name, slices.Concat(at.Path, m.Path)}
			if m.Field().Index {
				indexes = append(indexes, next)
			} else if !m.Marker {
				visit(m.Field().Type, Index{next.Name + ".", next.Path}, append(open, t))
			}
		}
	}
	if t.Kind == Struct {
		visit(t, Index{}, nil)
	}
	return indexes
}

func (t *Type) hasField(match func(*Field) bool) bool {
	return slices.ContainsFunc(t.Reachable(), func(t *Type) bool { return slices.ContainsFunc(t.Fields, match) })
}

// checkState looks at the tags and rules that only a state gives a meaning.
func (a *Analyzer) checkState(state *Type) bool {
	ok, indexed := true, map[*Field]bool{}
	name := a.spell(state.Go)
	for _, index := range state.Indexes() {
		last := len(index.Path) - 1
		f := index.Path[last]
		indexed[f] = true
		if i := slices.IndexFunc(index.Path[:last], func(f *Field) bool { return f.Secret }); i >= 0 {
			a.report(f.pos, fmt.Sprintf("%s.%s is an index, which is stored in the clear, but it lies in the secret field %s",
				name, GoPath(index.Path), index.Path[i].Name()), "move it out of the secret field, or remove index")
			ok = false
		} else if f.Type != nil && f.Type.holdsSecret() && !f.Secret {
			a.report(f.pos, fmt.Sprintf("%s.%s is an index, which is stored in the clear, but its type has a secret field",
				name, GoPath(index.Path)), "remove index")
			ok = false
		}
	}
	// These are only warnings, as the struct may also be another graph's state.
	for _, t := range state.Reachable() {
		for _, f := range t.Fields {
			if f.Index && !indexed[f] && len(f.problems) == 0 {
				a.add(diag.Diagnostic{
					Pos: f.pos, Warning: true, Fix: "keep the value to search by in a field of " + name + " itself",
					Message: fmt.Sprintf("%s is not an index of %s, which holds it in a slice, array, map or interface", f.Name(), name),
				})
			}
		}
	}
	for _, part := range state.Parts() {
		if part.Type.Kind != Pointer || part.Field() == nil || part.Field().Merge != nil {
			continue
		}
		if i := slices.IndexFunc(part.Type.Elem.Fields, func(f *Field) bool { return f.Merge != nil }); i >= 0 && part.Type.Elem != state {
			a.add(diag.Diagnostic{
				Pos: part.Field().pos, Warning: true, Fix: "hold the struct by value, or give " + part.Field().Name() + " a rule of its own",
				Message: fmt.Sprintf("%s.%s is a pointer, which merges as a whole, so the rule on its field %s is not used",
					name, part.Name(), part.Type.Elem.Fields[i].Name()),
			})
		}
	}
	return ok
}

func (t *Type) holdsSecret() bool {
	return slices.ContainsFunc(t.Reachable(), func(t *Type) bool {
		return t.Opaque() && holdsSecret(t.Go, map[types.Type]bool{}) ||
			slices.ContainsFunc(t.Fields, func(f *Field) bool { return f.Secret && f.Type != nil })
	})
}

// SecretAsWhole reports whether t holds a secret that has no place of its own: behind marshalers, or in a map's keys.
func (t *Type) SecretAsWhole() bool {
	return t.Opaque() && t.holdsSecret() || t.Key != nil && t.Key.holdsSecret()
}

// SecretAt reports whether the field at a path of Go field names, embedded ones
// spelt out, is secret or lies in something that is hidden as a whole.
func (t *Type) SecretAt(path []string) bool {
	if t.Kind == Pointer {
		t = t.Elem
	}
	if t.Opaque() {
		return t.holdsSecret()
	}
	if len(path) == 0 {
		return false
	}
	f := t.field(path[0])
	if f == nil {
		return t.SecretAt(path[1:]) // an embedded struct that is out of reach
	}
	return f.Secret || f.Type != nil && f.Type.SecretAt(path[1:])
}

// Secrets returns the JSON Pointers of the secret fields in t, with * for any
// index or key. Where they cannot be listed, it gives what holds them.
func (t *Type) Secrets() (pointers []string) {
	recursive := t.Recursive()
	var visit func(t *Type, at string, open []*Type)
	visit = func(t *Type, at string, open []*Type) {
		if !t.holdsSecret() {
			return
		}
		if t.SecretAsWhole() || recursive[t] && slices.Contains(open, t) {
			pointers = append(pointers, at)
			return
		}
		open = append(open, t)
		if t.is(Slice, Array, Map) {
			visit(t.Elem, at+"/*", open)
		} else if t.Elem != nil {
			visit(t.Elem, at, open)
		}
		for _, v := range t.Variants {
			visit(v.Type, at+"/"+escapeToken(v.Name), open)
		}
		for _, m := range t.Members {
			for _, name := range append([]string{m.Name}, m.Was...) {
				if m.Secret() {
					pointers = append(pointers, at+"/"+escapeToken(name))
				} else if !m.Marker {
					visit(m.Field().Type, at+"/"+escapeToken(name), open)
				}
			}
		}
	}
	visit(t, "", nil)
	return pointers
}
