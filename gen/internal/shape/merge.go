package shape

import (
	"fmt"
	"go/types"
	"slices"
)

// A Part is a piece of a state that merges as a whole.
type Part struct {
	// Path leads to it from the state. It is empty if the state is not a struct.
	Path []*Field
	// Type is nil for a transient field.
	Type *Type
}

// Name returns the part's name in a conflict.
func (p Part) Name() string {
	if len(p.Path) == 0 {
		return types.TypeString(p.Type.Go, func(*types.Package) string { return "" })
	}
	return GoPath(p.Path)
}

// Field returns the part's field, or nil if it is the whole state.
func (p Part) Field() *Field {
	if len(p.Path) == 0 {
		return nil
	}
	return p.Path[len(p.Path)-1]
}

// Parts returns the parts of state t. A struct without a rule merges field by field.
func (t *Type) Parts() []Part {
	return t.split(nil, func(f *Field) bool { return f.Merge == nil })
}

// split divides t, which lies at path, into the fields of each struct that divisible allows.
func (t *Type) split(path []*Field, divisible func(*Field) bool) (parts []Part) {
	if t.Kind != Struct || len(path) > 0 && !divisible(path[len(path)-1]) {
		return []Part{{path, t}}
	}
	for _, f := range t.Fields {
		if f.Type != nil {
			parts = append(parts, f.Type.split(append(slices.Clip(path), f), divisible)...)
		}
	}
	return parts
}

// Transients returns the transient fields of state t that lie in structs, or behind
// pointers to them. A type that contains itself is entered once.
func (t *Type) Transients() (parts []Part) {
	var visit func(t *Type, path []*Field, open []*Type)
	visit = func(t *Type, path []*Field, open []*Type) {
		if t.Kind == Pointer {
			t = t.Elem
		}
		if slices.Contains(open, t) || t.Kind != Struct || !t.HasTransient() {
			return
		}
		for _, f := range t.Fields {
			if at := append(slices.Clip(path), f); f.Type == nil {
				parts = append(parts, Part{Path: at})
			} else {
				visit(f.Type, at, append(open, t))
			}
		}
	}
	visit(t, nil, nil)
	return parts
}

// Follow returns the fields along a path of Go field names, through pointers and elements.
// It is not exact if the path goes on into a transient field or marshalers, or ends out of reach.
func (t *Type) Follow(path []string) (fields []*Field, exact bool) {
	exact = true
	for _, name := range path {
		for t != nil && t.Elem != nil {
			t = t.Elem
		}
		if t == nil || t.Kind != Struct {
			return fields, false
		}
		f := t.field(name)
		if exact = f != nil; exact {
			fields, t = append(fields, f), f.Type
		}
	}
	return fields, exact
}

// A Write is a part of a state that an assignment may change.
type Write struct {
	// Field is the path of Go field names, such as Plan.Title, as in spec.Conflict.
	Field string
	// Ruled reports whether parallel nodes may change it.
	Ruled bool
	// Var is the field's declaration, or nil if the state is not a struct.
	Var *types.Var
}

// Writes returns the parts of state t that an assignment to path may change.
// The path is of Go field names, embedded ones spelt out; it may go on below a
// part, and may stop at a struct, which gives each part in it. Transient
// fields give nothing, as they never conflict.
func (t *Type) Writes(path []string) (writes []Write) {
	var reached []*Field
	for len(path) > 0 && t.Kind == Struct && (len(reached) == 0 || reached[len(reached)-1].Merge == nil) {
		// A name that is no field is an embedded struct that is out of reach.
		if f := t.field(path[0]); f != nil {
			if reached, t = append(reached, f), f.Type; t == nil {
				return nil
			}
		} else if len(path) == 1 {
			return nil
		}
		path = path[1:]
	}
	for _, part := range t.split(reached, func(f *Field) bool { return f.Merge == nil }) {
		w := Write{Field: part.Name()}
		if f := part.Field(); f != nil {
			w.Ruled, w.Var = f.Merge != nil, f.Var
		}
		writes = append(writes, w)
	}
	return writes
}

// checkRule sees that a field's merge rule fits its type.
func (a *Analyzer) checkRule(f *Field) {
	if f.Merge == nil {
		return
	}
	t := f.Var.Type()
	number := hasInfo(t, types.IsInteger|types.IsFloat)
	var needs string
	switch kind := f.Merge.Kind; {
	case kind == "append" && !f.Type.is(Slice, Bytes):
		needs = "a slice"
	case kind == "keys" && f.Type.Kind != Map:
		needs = "a map"
	case kind == "sum" && !number:
		needs = "an integer or a float"
	case (kind == "min" || kind == "max") && !number && !hasInfo(t, types.IsString) && !IsTime(t):
		needs = "a number, a string or a time.Time"
	case kind == "func":
		a.checkMergeFunc(f)
	}
	if needs == "" {
		return
	}
	reason := fmt.Sprintf("%s has merge %s, which needs %s, but its type is %s", f.Name(), f.Merge.Kind, needs, a.spell(t))
	if f.Type.Opaque() {
		reason += ", which is saved as a whole"
	}
	fits := ""
	switch {
	case f.Type.Kind == Slice:
		fits = "merge append, "
	case f.Type.Kind == Map:
		fits = "merge keys, "
	case number:
		fits = "merge sum, merge min, merge max, "
	}
	f.problems = append(f.problems, problem{pos: f.Merge.Pos, reason: reason, fix: "use " + fits + "merge last or merge func=F"})
}

func (a *Analyzer) checkMergeFunc(f *Field) {
	fn, t := f.Merge.Func, f.Var.Type()
	want := signature([]types.Type{t, t, t}, []types.Type{t, errorType})
	var candidates []types.Type
	for _, part := range []*Type{f.Type, f.Type.Key, f.Type.Elem} {
		if part != nil && Nameable(part.Go, a.pkg) {
			candidates = append(candidates, part.Go)
		}
	}
	var fits bool
	if f.MergeArgs, fits = instantiate(fn.Signature(), want, candidates, nil); !fits {
		f.problems = append(f.problems, problem{
			pos: f.Merge.Pos, reason: fmt.Sprintf("%s has merge func=%s, which has the wrong signature", f.Name(), fn.Name()),
			fix: fmt.Sprintf("declare it as func %s(base, merged, branch %s) (%[2]s, error)", fn.Name(), a.spell(t)),
		})
	}
}

// instantiate completes args, from candidates, so that the function has the wanted signature.
func instantiate(fn, want *types.Signature, candidates, args []types.Type) ([]types.Type, bool) {
	switch n := fn.TypeParams().Len(); {
	case n == 0:
		return nil, types.Identical(fn, want)
	case n > len(candidates):
		return nil, false
	case n == len(args):
		instance, err := types.Instantiate(nil, fn, args, true)
		return args, err == nil && types.Identical(instance, want)
	}
	for _, candidate := range candidates {
		if all, ok := instantiate(fn, want, candidates, append(slices.Clip(args), candidate)); ok {
			return all, true
		}
	}
	return nil, false
}
