package model

import (
	"go/types"
	"slices"
	"strings"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
)

// field resolves a selector such as Plan.Tasks. It returns nil if that fails, or if an earlier mistake left nothing to resolve.
// Where a struct lacks the field, fix says what to write instead.
func (g *graphBuilder) field(t types.Type, v directive.Value, fix func(in types.Type, name string) string) *Field {
	if t == nil || v.Text == "" {
		return nil
	}
	field := &Field{Text: v.Text, Pos: v.Pos}
	for name := range strings.SplitSeq(v.Text, ".") {
		obj, indexes, indirect := types.LookupFieldOrMethod(t, true, g.pkg.Types, name)
		if _, ok := obj.(*types.Var); !ok {
			g.reportNoField(t, name, v, fix(t, name))
			return nil
		}
		field.Indirect = field.Indirect || indirect
		for _, i := range indexes {
			step := structOf(t).Field(i)
			field.Path, t = append(field.Path, step.Name()), step.Type()
		}
		if t.Underlying() == types.Typ[types.Invalid] {
			g.pkg.errorf(v.Pos, "run go build, and fix what it reports about the field", "the type of the field %s does not compile", name)
			return nil
		}
	}
	field.Type = t
	return field
}

// reportNoField says why name, a part of v, selects no field of t.
func (g *graphBuilder) reportNoField(t types.Type, name string, v directive.Value, fix string) {
	namesakes := slices.DeleteFunc(fieldsOf(t), func(f nestedField) bool { return f.Name() != name })
	obj, indexes, _ := types.LookupFieldOrMethod(t, true, g.pkg.Types, name)
	switch {
	case obj != nil:
		g.pkg.errorf(v.Pos, fix, "%s is a method of %s, not a field", name, g.pkg.spell(t))
	case indexes != nil:
		var selectors []string
		for _, f := range namesakes {
			if strings.Count(f.selector, ".") == len(indexes)-1 {
				selectors = append(selectors, f.selector)
			}
		}
		if len(selectors) > 0 {
			fix = "write " + diag.Either(selectors) + " for " + name
		}
		g.pkg.errorf(v.Pos, fix, "%s is ambiguous: %s has it from more than one embedded field", name, g.pkg.spell(t))
	case len(namesakes) > 0 && namesakes[0].Pkg() != g.pkg.Types:
		g.pkg.errorf(v.Pos, "export it, so that the code generated in package "+g.pkg.Types.Name()+" can use it",
			"package %s does not export the field %s", namesakes[0].Pkg().Name(), name)
	default:
		g.pkg.errorf(v.Pos, fix, "%s has no field %s", g.pkg.spell(t), name)
	}
}

// selectable returns the fields that the package can select from t by their names alone.
func (g *graphBuilder) selectable(t types.Type) []nestedField {
	return slices.DeleteFunc(fieldsOf(t), func(f nestedField) bool {
		obj, _, _ := types.LookupFieldOrMethod(t, true, g.pkg.Types, f.Name())
		return obj != f.Var
	})
}

// A nestedField is a field of a struct, or of one that it embeds.
type nestedField struct {
	*types.Var
	// selector spells out the embedded fields.
	selector string
}

// fieldsOf returns the fields of t and of all that it embeds, the shallowest first.
func fieldsOf(t types.Type) (fields []nestedField) {
	// A struct may embed a pointer to itself, or to another instance of itself.
	entered := map[*types.Var]bool{}
	type level struct {
		types.Type
		prefix string
	}
	for queue := []level{{t, ""}}; len(queue) > 0; queue = queue[1:] {
		for f := range structOf(queue[0].Type).Fields() {
			selector := queue[0].prefix + f.Name()
			fields = append(fields, nestedField{f, selector})
			if f.Embedded() && !entered[f.Origin()] {
				entered[f.Origin()], queue = true, append(queue, level{f.Type(), selector + "."})
			}
		}
	}
	return fields
}

// structOf returns the struct that t is or points to, or else an empty one.
func structOf(t types.Type) *types.Struct {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		return s
	}
	return types.NewStruct(nil, nil)
}
