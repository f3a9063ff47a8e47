package analysis

import (
	"go/types"
	"maps"
	"slices"
)

// A fieldSet holds the fields that are assigned in some case. Its zero value is empty.
type fieldSet struct {
	// names are sorted, and never changed.
	names []string
	// all is set for a case that cannot happen, of which anything may be said.
	all bool
}

var impossible = fieldSet{all: true}

func setOf(names ...string) fieldSet {
	return fieldSet{names: slices.Compact(slices.Sorted(slices.Values(names)))}
}

func (s fieldSet) union(other fieldSet) fieldSet {
	if s.all || other.all {
		return impossible
	}
	return setOf(slices.Concat(s.names, other.names)...)
}

func (s fieldSet) intersect(other fieldSet) fieldSet {
	switch {
	case s.all:
		return other
	case other.all:
		return s
	}
	return fieldSet{names: slices.DeleteFunc(slices.Clone(s.names), func(name string) bool {
		_, shared := slices.BinarySearch(other.names, name)
		return !shared
	})}
}

func (s fieldSet) equal(other fieldSet) bool {
	return s.all == other.all && slices.Equal(s.names, other.names)
}

// facts are what holds at a point in a function, whichever way it was reached.
type facts struct {
	assigned fieldSet
	// ifNil holds what else is assigned if an error variable is nil. It is never changed.
	ifNil map[*types.Var]fieldSet
}

func (f facts) adding(fields fieldSet) facts { return facts{f.assigned.union(fields), f.ifNil} }

func (f facts) knowing(err *types.Var, ifNil fieldSet) facts {
	known := map[*types.Var]fieldSet{}
	maps.Copy(known, f.ifNil)
	known[err] = ifNil
	return facts{f.assigned, known}
}

// meet returns what holds where two paths come together.
func (f facts) meet(other facts) facts {
	met := facts{f.assigned.intersect(other.assigned), map[*types.Var]fieldSet{}}
	for _, side := range []facts{f, other} {
		for err := range side.ifNil {
			met.ifNil[err] = f.assigned.union(f.ifNil[err]).intersect(other.assigned.union(other.ifNil[err]))
		}
	}
	return met
}

func (f facts) equal(other facts) bool {
	return f.assigned.equal(other.assigned) && maps.EqualFunc(f.ifNil, other.ifNil, fieldSet.equal)
}
