package shape

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
)

func (a *Analyzer) structure(t types.Type, u *types.Struct) *Type {
	key := modelKey{kind: Struct}
	if _, named := types.Unalias(t).(*types.Named); !named {
		key.fields = u
	}
	model, fresh := a.intern(t, key)
	if !fresh {
		return model
	}
	a.unfinished = append(a.unfinished, model)
	if hidden := a.addFields(model, u, 0); len(hidden) > 0 {
		if len(hidden) > 3 {
			hidden = append(hidden[:2], "others")
		}
		reason := fmt.Sprintf("%s has fields that only its own package can reach (%s)", a.spell(t), diag.All(hidden))
		fix := "use a type that has only exported fields, or has MarshalJSON and UnmarshalJSON"
		if marshal, unmarshal := marshalers(t, "JSON"); marshal != unmarshal {
			reason += ", and only one of MarshalJSON and UnmarshalJSON"
		}
		model.Fields, model.problems = nil, []problem{{reason: reason, fix: fix, suitsJSON: true, hasExported: showsJSON(t)}}
	}
	return model
}

// addFields adds the fields of u, which is s or is embedded in it at the given
// depth. It returns the names of those that hold data but are out of reach.
func (a *Analyzer) addFields(s *Type, u *types.Struct, depth int) (hidden []string) {
	for i := range u.NumFields() {
		v, tag := u.Field(i), parseTag(u.Tag(i))
		reached, _, _ := types.LookupFieldOrMethod(s.Go, true, a.pkg, v.Name())
		inner, isStruct := v.Type().Underlying().(*types.Struct)
		switch {
		case v.Name() == "_":
		case v.Embedded() && isStruct && tag.isPlain() && !timeLike(v.Type()) && (reached != v || !Nameable(v.Type(), a.pkg)):
			hidden = append(hidden, a.addFields(s, inner, depth+1)...)
		case reached == v:
			f := a.field(v, tag)
			f.depth = depth
			s.Fields = append(s.Fields, f)
		case !tag.transient && holdsData(v.Type()):
			hidden = append(hidden, v.Name())
		}
	}
	return hidden
}

func (a *Analyzer) field(v *types.Var, tag tag) *Field {
	notes := a.src.Field(v)
	f := &Field{
		Var: v, Secret: tag.secret, Index: tag.index, Doc: notes.Doc, Merge: notes.Merge,
		pos: a.src.Position(v), savedAs: tag.name, was: notes.Was,
	}
	for _, mistake := range tag.mistakes {
		f.complain(mistake.reason, mistake.fix)
	}
	switch {
	case tag.transient:
		if tag.index || tag.reflected || notes.Merge != nil || notes.OneOf != nil || len(notes.Was) > 0 {
			f.complain("is transient, so nothing else about saving or merging applies to it", "remove transient, or the other tags and directives")
		}
		return f
	case tag.skipped:
		f.Type = &Type{Go: v.Type(), problems: []problem{{
			reason: `it is tagged json:"-", so it would be lost on resume`, fix: "give it a name in JSON", suitsJSON: true,
		}}}
		return f
	}

	f.Type = a.model(v.Type(), usage{notes.OneOf, tag.reflected})
	if tag.quoted && !isReference(v.Type()) {
		f.Type = a.named(a.quoted(f.Type))
	} else if elem := f.Type.Elem; tag.quoted && f.Type.Kind == Pointer && elem != nil {
		f.Type, _ = a.intern(v.Type(), modelKey{kind: Pointer, elem: a.quoted(elem)})
	}
	// The functions for these kinds are generic, and infer the type.
	if !f.Type.is(Bool, Int, Uint, Float, Complex, String, Bytes) {
		f.Type = a.named(f.Type)
	}
	_, isStruct := v.Type().Underlying().(*types.Struct)
	_, isArray := v.Type().Underlying().(*types.Array)
	f.Optional = tag.omitZero || tag.omitEmpty && !isStruct && !isArray

	if notes.OneOf != nil && !reachesInterface(v.Type(), 0) {
		f.problems = append(f.problems, problem{
			pos: notes.OneOf.Pos, reason: fmt.Sprintf("%s has a oneof, but its type %s is not an interface", v.Name(), a.spell(v.Type())),
			fix: "remove the directive, or put it on the interface type or on the field that has that type",
		})
	}
	return f
}

func (a *Analyzer) quoted(t *Type) *Type {
	if !t.is(Bool, Int, Uint, Float, String, Number) {
		return t
	}
	model, _ := a.intern(t.Go, modelKey{kind: Quoted, elem: t})
	return model
}

func reachesInterface(t types.Type, depth int) bool {
	if container, ok := t.Underlying().(interface{ Elem() types.Type }); ok && depth < maxNesting {
		return reachesInterface(container.Elem(), depth+1)
	}
	return types.IsInterface(t)
}

func (f *Field) complain(reason, fix string) {
	f.problems = append(f.problems, problem{pos: f.pos, reason: f.Name() + " " + reason, fix: fix})
}

// opaque models a type that marshals itself. What its fields say about saving has no effect.
func (a *Analyzer) opaque(t types.Type, kind Kind) *Type {
	model, fresh := a.intern(t, modelKey{kind: kind})
	if fresh {
		a.lookInside(model)
	}
	u, isStruct := t.Underlying().(*types.Struct)
	if !fresh || !isStruct {
		return model
	}
	for i, v := range slices.Collect(u.Fields()) {
		if v.Pkg() != a.pkg {
			continue
		}
		f, tag, notes := Field{Var: v, pos: a.src.Position(v)}, parseTag(u.Tag(i)), a.src.Field(v)
		for _, mistake := range tag.mistakes {
			f.complain(mistake.reason, mistake.fix)
		}
		if tag.index || notes.Merge != nil || len(notes.Was) > 0 {
			f.complain(fmt.Sprintf("cannot be indexed, merged or renamed by itself: %s has marshalers, so it is saved as a whole", a.spell(t)),
				"move the field to a struct without marshalers")
		}
		model.problems = append(model.problems, f.problems...)
	}
	return model
}

// finish completes a struct once the models of all its fields exist.
func (a *Analyzer) finish(s *Type) {
	s.addMembers()
	for _, f := range s.Fields {
		if f.Type == nil || f.Type.Kind == "" {
			continue
		}
		a.checkRule(f)
		indexed := f.Type
		if indexed.Kind == Pointer {
			indexed = indexed.Elem
		}
		if f.Index && f.Secret {
			f.complain("is both secret and index, but an index is stored in the clear", "remove one; to search by a secret, index a hash of it in another field")
		} else if f.Index && !indexed.is(Bool, Int, Uint, Float, String, Number, Time, Quoted, TextMarshaler, JSONMarshaler) {
			f.complain("is an index, but its type "+a.spell(f.Var.Type())+" is not a single value",
				"index a string, number, boolean, time or type with marshalers, or a pointer to one")
		}
	}
}
