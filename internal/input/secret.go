package input

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A place is the schemas that may apply to one value.
type place []*jsonschema.Schema

// placeOf returns the given schemas with all those that they refer to or are made of.
func placeOf(schemas ...*jsonschema.Schema) place { return closure(schemas, alongside) }

func closure(queue []*jsonschema.Schema, next func(*jsonschema.Schema) []*jsonschema.Schema) (all place) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for ; len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s], all, queue = true, append(all, s), append(queue, next(s)...)
		}
	}
	return all
}

// alongside returns the schemas that s applies to its own value. Some may be nil.
func alongside(s *jsonschema.Schema) []*jsonschema.Schema {
	schemas := slices.Concat([]*jsonschema.Schema{s.Ref, s.RecursiveRef, s.If, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	if s.DynamicRef != nil {
		schemas = append(schemas, s.DynamicRef.Ref)
	}
	for _, dependency := range s.Dependencies {
		schemas = append(schemas, schemasIn(dependency)...)
	}
	return slices.AppendSeq(schemas, maps.Values(s.DependentSchemas))
}

// unnamed returns the schemas that s applies to items, and to members that it does not name. Some may be nil.
func unnamed(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat(
		[]*jsonschema.Schema{s.Items2020, s.Contains, s.UnevaluatedItems, s.UnevaluatedProperties}, s.PrefixItems,
		schemasIn(s.Items), schemasIn(s.AdditionalItems), schemasIn(s.AdditionalProperties), slices.Collect(maps.Values(s.PatternProperties)),
	)
}

// schemasIn reads a keyword that may hold a schema, a list of them or something else.
func schemasIn(keyword any) []*jsonschema.Schema {
	if one, ok := keyword.(*jsonschema.Schema); ok {
		return []*jsonschema.Schema{one}
	}
	list, _ := keyword.([]*jsonschema.Schema)
	return list
}

// child returns the place of a member or item. Where the schemas differ by position or pattern, it takes them all.
func (p place) child(token string) place {
	var schemas []*jsonschema.Schema
	for _, s := range p {
		if named := s.Properties[token]; named != nil {
			schemas = slices.AppendSeq(append(schemas, named), maps.Values(s.PatternProperties))
		} else {
			schemas = append(schemas, unnamed(s)...)
		}
	}
	return placeOf(schemas...)
}

func (p place) secret() bool {
	return slices.ContainsFunc(p, func(s *jsonschema.Schema) bool { return s.WriteOnly })
}

// holdsSecret reports whether anything in the schema is secret.
func holdsSecret(schema *jsonschema.Schema) bool {
	return closure([]*jsonschema.Schema{schema}, func(s *jsonschema.Schema) []*jsonschema.Schema {
		return slices.AppendSeq(append(alongside(s), unnamed(s)...), maps.Values(s.Properties))
	}).secret()
}

// A redactor words problems so that they show nothing from within a secret.
type redactor struct {
	// root is nil if nothing is secret.
	root place
}

func newRedactor(schema *jsonschema.Schema) redactor {
	if !holdsSecret(schema) {
		return redactor{}
	}
	return redactor{placeOf(schema)}
}

// problem stops the path at a secret field, and at a member that the schema
// does not describe, which may be a secret field that is misspelt.
func (r redactor) problem(path []string, message string) Problem {
	at := r.root
	for i := 0; i < len(path) && r.root != nil; i++ {
		if len(at) == 0 || at.secret() {
			return Problem{pointer(path[:i]), "a part of it is wrong: " + message}
		}
		at = at.child(path[i])
	}
	return Problem{pointer(path), message}
}
