package shape

import (
	"go/types"
	"slices"
)

func isNamed(t types.Type, path, name string) bool {
	n, ok := types.Unalias(t).(*types.Named)
	return ok && n.Obj().Pkg() != nil && n.Obj().Pkg().Path() == path && n.Obj().Name() == name
}

// IsTime reports whether t is time.Time itself.
func IsTime(t types.Type) bool { return isNamed(t, "time", "Time") }

// timeLike reports whether t is time.Time, or is defined as it.
func timeLike(t types.Type) bool {
	s, ok := t.Underlying().(*types.Struct)
	if !ok || s.NumFields() == 0 || s.Field(0).Pkg() == nil || s.Field(0).Pkg().Path() != "time" {
		return false
	}
	original := s.Field(0).Pkg().Scope().Lookup("Time")
	return original != nil && types.Identical(original.Type().Underlying(), s)
}

func hasInfo(t types.Type, info types.BasicInfo) bool {
	b, ok := t.Underlying().(*types.Basic)
	return ok && b.Info()&info != 0
}

func isReference(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Struct, *types.Array:
		return false
	case *types.Basic:
		return u.Kind() == types.UnsafePointer
	}
	return true
}

// holdsInline reports whether t, or a field or item that lies within its own
// memory, matches. A time counts as a whole, since its location never changes.
func holdsInline(t types.Type, match func(types.Type) bool) bool {
	if match(t) {
		return true
	}
	switch u := t.Underlying().(type) {
	case *types.Array:
		return u.Len() > 0 && holdsInline(u.Elem(), match)
	case *types.Struct:
		return !timeLike(t) && slices.ContainsFunc(slices.Collect(u.Fields()), func(f *types.Var) bool {
			return holdsInline(f.Type(), match)
		})
	}
	return false
}

// holdsLock reports whether go vet objects to assigning a t.
func holdsLock(t types.Type) bool {
	return holdsInline(t, func(t types.Type) bool {
		_, isStruct := t.Underlying().(*types.Struct)
		return isStruct && (isNamed(t, "sync", "noCopy") || method(t, "Lock") != nil && method(t, "Unlock") != nil)
	})
}

func holdsData(t types.Type) bool {
	return holdsInline(t, func(t types.Type) bool { return isReference(t) || hasInfo(t, ^types.BasicInfo(0)) || timeLike(t) })
}

// holdsSecret reports whether a secret tag lies anywhere within t.
func holdsSecret(t types.Type, seen map[types.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch u := t.Underlying().(type) {
	case *types.Struct:
		for i := range u.NumFields() {
			if parseTag(u.Tag(i)).secret || holdsSecret(u.Field(i).Type(), seen) {
				return true
			}
		}
	case *types.Map:
		return holdsSecret(u.Key(), seen) || holdsSecret(u.Elem(), seen)
	case interface{ Elem() types.Type }:
		return holdsSecret(u.Elem(), seen)
	}
	return false
}

// method finds an exported method of *t.
func method(t types.Type, name string) *types.Selection {
	if _, isPointer := t.Underlying().(*types.Pointer); isPointer || types.IsInterface(t) {
		return nil
	}
	found, ok := types.LookupSelection(t, true, nil, name)
	if !ok || found.Kind() != types.MethodVal {
		return nil
	}
	return &found
}

var (
	bytesType = types.NewSlice(types.Typ[types.Byte])
	errorType = types.Universe.Lookup("error").Type()
)

func signature(params, results []types.Type) *types.Signature {
	tuple := func(list []types.Type) *types.Tuple {
		var vars []*types.Var
		for _, t := range list {
			vars = append(vars, types.NewParam(0, nil, "", t))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, tuple(params), tuple(results), false)
}

var (
	marshalSignature   = signature(nil, []types.Type{bytesType, errorType})
	unmarshalSignature = signature([]types.Type{bytesType}, []types.Type{errorType})
)

// marshalers reports which of the methods Marshal<format> and Unmarshal<format> speak for all of t.
func marshalers(t types.Type, format string) (marshal, unmarshal bool) {
	has := func(name string, want *types.Signature) bool {
		m := method(t, name+format)
		if m == nil || !types.Identical(m.Obj().Type(), want) {
			return false
		}
		// A promoted method knows nothing of the fields beside its own, panics
		// through a nil pointer, and in a time's case forgets the zone.
		at := t
		for _, i := range m.Index()[:len(m.Index())-1] {
			s, ok := at.Underlying().(*types.Struct)
			if !ok || s.NumFields() > 1 {
				return false
			}
			if at = s.Field(i).Type(); IsTime(at) || types.IsInterface(at) || method(at, name+format) == nil {
				return false
			}
		}
		return true
	}
	return has("Marshal", marshalSignature), has("Unmarshal", unmarshalSignature)
}

func marshalsItself(t types.Type, format string) bool {
	marshal, unmarshal := marshalers(t, format)
	return marshal && unmarshal
}

// showsJSON reports whether encoding/json would save anything of the struct t.
func showsJSON(t types.Type) bool {
	s, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(s.Fields()), func(f *types.Var) bool { return f.Exported() || f.Embedded() })
}
