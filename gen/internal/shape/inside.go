package shape

import (
	"go/types"
	"slices"
)

// An Inside is an opaque type as generated code sees it, so as to compare and copy values without marshaling them.
type Inside struct {
	Type *Type
	// Exact says that a value is saved by its fields whenever its JSON would lose anything.
	Exact bool
	// Listed says that it may be saved by its fields at all.
	Listed bool
}

// A view is a way of looking inside. It reaches down to the next type with marshalers of another kind.
type view struct {
	// reflected is set where encoding/json does the marshaling, and so skips some fields.
	reflected bool
	// params is the package param of the SDK whose request struct is being looked into.
	params *types.Package
}

// lookInside gives a new opaque model its Inside, if every field that counts is within reach.
func (a *Analyzer) lookInside(model *Type) {
	t := model.Go
	v := view{reflected: model.Kind == Reflected, params: paramsOf(t)}
	exact := model.Kind != TextMarshaler && v != view{}
	_, isStruct := t.Underlying().(*types.Struct)
	// Only the marshalers of other types know whether a cycle is saved, or is a field that they rebuild.
	if model.Flat() && (!isStruct || model.Kind == TextMarshaler) || !exact && containsItself(t, nil) || !a.canEnter(t, v, nil) {
		return
	}
	model.Inside = &Inside{Exact: exact}
	model.Inside.Type = a.enter(t, v)
	model.Inside.Type.MayBeOmitted = true
	model.Inside.Listed = exact || model.Kind == JSONMarshaler && !slices.ContainsFunc(model.Inside.Type.Reachable(), func(t *Type) bool {
		return slices.ContainsFunc(t.Fields, func(f *Field) bool { return !f.Var.Exported() })
	})
}

// paramsOf returns the package param behind one of an SDK's request structs or optional values, or nil.
// OpenAI's and Anthropic's SDKs each have such a package, as do others that one tool writes.
func paramsOf(t types.Type) *types.Package {
	s, _ := t.Underlying().(*types.Struct)
	if named, ok := types.Unalias(t).(*types.Named); ok && s != nil && named.Obj().Name() == "Opt" && isParams(named.Obj().Pkg()) {
		return named.Obj().Pkg()
	}
	for i := 0; s != nil && i < s.NumFields(); i++ {
		if base := paramBase(s.Field(i)); base != nil {
			return base.Pkg()
		}
	}
	return nil
}

// paramBase returns APIObject or APIUnion if f embeds it, and otherwise nil.
func paramBase(f *types.Var) *types.TypeName {
	named, ok := types.Unalias(f.Type()).(*types.Named)
	if ok && f.Embedded() && slices.Contains([]string{"APIObject", "APIUnion"}, named.Obj().Name()) && isParams(named.Obj().Pkg()) {
		return named.Obj()
	}
	return nil
}

// paramNames are the members of an SDK's package param that generated code uses.
var paramNames = []string{"APIObject", "SetJSON", "IsNull", "IsOmitted", "Omit", "NewOpt", "Null", "NullSlice", "NullMap"}

func isParams(pkg *types.Package) bool {
	return pkg != nil && pkg.Name() == "param" && !slices.ContainsFunc(paramNames, func(name string) bool { return pkg.Scope().Lookup(name) == nil })
}

// isResponse reports whether t is an SDK's response, which reads JSON and keeps it. Embedding one does not make a type one.
func isResponse(t types.Type) bool {
	raw, unmarshal := method(t, "RawJSON"), method(t, "UnmarshalJSON")
	return raw != nil && unmarshal != nil && len(raw.Index()) == 1 && len(unmarshal.Index()) == 1 &&
		types.Identical(raw.Obj().Type(), signature(nil, []types.Type{types.Typ[types.String]}))
}

func isOption(t types.Type) bool {
	params := paramsOf(t)
	return params != nil && isNamed(t, params.Path(), "Opt")
}

func optionValue(t types.Type) types.Type { return types.Unalias(t).(*types.Named).TypeArgs().At(0) }

// containsItself reports whether any type within t does. open are those on the way to t.
func containsItself(t types.Type, open []types.Type) bool {
	if slices.ContainsFunc(open, func(outer types.Type) bool { return types.Identical(outer, t) }) || len(open) > maxNesting {
		return true
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		// An SDK's structs are many, and their own code looks for cycles.
		return paramsOf(t) == nil && !timeLike(t) && slices.ContainsFunc(slices.Collect(u.Fields()), func(f *types.Var) bool {
			return containsItself(f.Type(), append(open, t))
		})
	case interface{ Elem() types.Type }:
		return containsItself(u.Elem(), append(open, t))
	}
	return false
}

// hasMarshaler reports whether encoding/json would call any method of t.
func hasMarshaler(t types.Type) bool {
	return slices.ContainsFunc([]string{"MarshalJSON", "UnmarshalJSON", "MarshalText", "UnmarshalText"}, func(name string) bool { return method(t, name) != nil })
}

// printsItself reports whether t has a method that keeps codec.HasFields from counting its fields.
func printsItself(t types.Type) bool {
	format := method(t, "Format")
	return method(t, "GoString") != nil || format != nil && format.Obj().(*types.Func).Signature().Results().Len() == 0
}

// standsAlone reports whether a type is modelled within an opaque one as it would be outside.
func standsAlone(t types.Type) bool {
	return IsTime(t) || marshalsItself(t, "JSON") || marshalsItself(t, "Text")
}

// sight says what becomes of the fields of a struct in a view.
func (a *Analyzer) sight(t types.Type, v view) (seen []*Field, skipped, outOfReach bool) {
	s := t.Underlying().(*types.Struct)
	for i, f := range slices.Collect(s.Fields()) {
		tag := parseTag(s.Tag(i))
		switch {
		case paramBase(f) != nil && paramsOf(t) == v.params, !holdsData(f.Type()):
		case v.reflected && (tag.skipped || !f.Exported() && !f.Embedded()):
			skipped = true
		case f.Name() == "_" || !f.Exported() && f.Pkg() != a.pkg:
			outOfReach = true
		default:
			seen = append(seen, &Field{Var: f, savedAs: tag.name, Optional: tag.omitZero})
		}
	}
	return seen, skipped, outOfReach
}

// canEnter reports whether generated code can reach all of t that counts. open are the types on the way to it.
func (a *Analyzer) canEnter(t types.Type, v view, open []types.Type) bool {
	if slices.ContainsFunc(open, func(outer types.Type) bool { return types.Identical(outer, t) }) {
		return true
	}
	if !Nameable(t, a.pkg) || holdsLock(t) || len(open) > maxNesting {
		return false
	}
	canHold := func(part types.Type) bool {
		_, isStruct := part.Underlying().(*types.Struct)
		if standsAlone(part) || isStruct && v.reflected {
			return Nameable(part, a.pkg)
		}
		return a.canEnter(part, v, append(open, t))
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		_, known := basics[u.Kind()]
		return known
	case *types.Interface:
		return u.Empty()
	case *types.Map:
		return hasInfo(u.Key(), types.IsString|types.IsInteger) && Nameable(u.Key(), a.pkg) && canHold(u.Elem())
	case *types.Struct:
		if isOption(t) {
			return paramsOf(t) == v.params && (IsTime(optionValue(t)) || hasInfo(optionValue(t), ^types.BasicInfo(0)))
		}
		if v.reflected && hasMarshaler(t) || printsItself(t) {
			return false
		}
		fields, _, outOfReach := a.sight(t, v)
		return !outOfReach && !slices.ContainsFunc(fields, func(f *Field) bool { return !canHold(f.Var.Type()) })
	case *types.Chan:
		return false
	case interface{ Elem() types.Type }:
		return canHold(u.Elem())
	}
	return false
}

// part models what a type holds that canEnter has accepted.
func (a *Analyzer) part(t types.Type, v view) *Type {
	_, isStruct := t.Underlying().(*types.Struct)
	switch {
	case v.params != nil && paramsOf(t) == v.params && a.canEnter(t, v, nil):
	case standsAlone(t):
		return a.model(t, usage{})
	case isStruct && !a.canEnter(t, v, nil):
		return a.reflected(t)
	}
	return a.enter(t, v)
}

// enter models t by what lies inside it, whatever marshalers it has.
func (a *Analyzer) enter(t types.Type, v view) *Type {
	kind := Fields
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return a.basic(t, u)
	case *types.Interface:
		return a.leaf(t, Loose)
	case *types.Pointer:
		kind = Pointer
	case *types.Array:
		kind = Array
	case *types.Map:
		kind = Map
	case *types.Slice:
		if types.Identical(u, bytesType) {
			return a.leaf(t, Bytes)
		}
		kind = Slice
	}
	if isOption(t) {
		kind = Option
	}
	model, fresh := a.intern(t, modelKey{kind: kind, inside: true, view: v})
	if !fresh {
		return model
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		a.enterStruct(model, v)
	case *types.Map:
		model.Params, model.Key, model.Elem = v.params, a.enter(u.Key(), v), a.part(u.Elem(), v)
	case *types.Slice:
		model.Params, model.Elem = v.params, a.part(u.Elem(), v)
	case interface{ Elem() types.Type }:
		model.Elem = a.part(u.Elem(), v)
	}
	return model
}

func (a *Analyzer) enterStruct(model *Type, v view) {
	t := model.Go
	if v.params == paramsOf(t) {
		model.Params = v.params
	}
	if model.Kind == Option {
		model.Elem = a.model(optionValue(t), usage{})
		return
	}
	fields, skipped, _ := a.sight(t, v)
	model.Fields, model.Skips = fields, skipped
	for _, f := range fields {
		f.Type = a.part(f.Var.Type(), v)
		f.Type.MayBeOmitted = f.Type.MayBeOmitted || f.Optional
		taken := func(other *Field) bool {
			return other != f && (other.savedAs == f.savedAs || other.Name() == f.savedAs)
		}
		name := f.savedAs
		if name == "" || slices.ContainsFunc(fields, taken) {
			name = f.Name()
		}
		model.Members = append(model.Members, &Member{Name: name, Path: []*Field{f}})
	}
}

// IsUnion reports whether t is an SDK's request struct that holds one of its fields.
func (t *Type) IsUnion() bool {
	s, ok := t.Go.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(s.Fields()), func(f *types.Var) bool {
		return paramBase(f) != nil && paramBase(f).Name() == "APIUnion"
	})
}

// HasExtras reports whether t, an SDK's request struct, has no field in the place of the method ExtraFields.
func (t *Type) HasExtras() bool { return method(t.Go, "ExtraFields") != nil }

// MarshalsItself reports whether t has MarshalJSON and UnmarshalJSON.
func (t *Type) MarshalsItself() bool { return marshalsItself(t.Go, "JSON") }

// IsConstant reports whether t is a string that an SDK writes as its Default if it is empty.
func (t *Type) IsConstant() bool {
	m := method(t.Go, "Default")
	return t.Kind == String && m != nil && types.Identical(m.Obj().Type(), signature(nil, []types.Type{t.Go}))
}
