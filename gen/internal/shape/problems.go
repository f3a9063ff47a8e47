package shape

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
)

// A problem is found while a type is modelled, and reported once the path to it is known.
type problem struct {
	// pos is set for a mistake in a tag or directive, whose reason is then a whole
	// message. Otherwise the reason says why the value at some path cannot be saved.
	pos         token.Position
	reason, fix string
	// suitsJSON is set if encoding/json would get past it, and hasExported if it would also save something there.
	suitsJSON, hasExported bool
}

// mostForeignProblems bounds what is said of one field whose type the user cannot change.
const mostForeignProblems = 2

// A search finds the problems within a root, and blames each on the nearest field that the user can edit.
type search struct {
	*Analyzer
	home    *types.Package
	rootPos token.Position
	// step is set if the root is the result of one.
	step   string
	seen   map[visit]bool
	blamed map[*Field]int
	found  bool
}

type visit struct {
	t     *Type
	blame *Field
}

func (t *Type) hasProblem() bool {
	return len(t.problems) > 0 || slices.ContainsFunc(t.Fields, func(f *Field) bool { return len(f.problems) > 0 })
}

func (a *Analyzer) newSearch(rootPos token.Position) *search {
	return &search{Analyzer: a, home: a.pkg, rootPos: rootPos, seen: map[visit]bool{}, blamed: map[*Field]int{}}
}

// reportProblems reports what is wrong within root, and whether all is well.
func (a *Analyzer) reportProblems(root *Type, pos token.Position) bool {
	s := a.newSearch(pos)
	if named, ok := types.Unalias(root.Go).(*types.Named); ok {
		s.home = named.Obj().Pkg()
	}
	s.walk(root, a.spell(root.Go), nil, false)
	return !s.found
}

func (s *search) editable(f *Field) bool { return f.Var.Pkg() == s.pkg || f.Var.Pkg() == s.home }

// walk visits t, at path. It lies in a field of another package if foreign is set.
func (s *search) walk(t *Type, path string, blame *Field, foreign bool) {
	at := visit{t, blame}
	if slices.ContainsFunc(t.Fields, s.editable) {
		at.blame = nil
	}
	if s.seen[at] {
		return
	}
	s.seen[at] = true
	for _, p := range t.problems {
		s.tell(p, path, blame, foreign)
	}
	if t.Key != nil {
		s.walk(t.Key, path, blame, foreign)
	}
	if t.is(Slice, Array, Map) {
		s.walk(t.Elem, path+"[]", blame, foreign)
	} else if t.Elem != nil {
		s.walk(t.Elem, path, blame, foreign)
	}
	for _, v := range t.Variants {
		s.walk(v.Type, path+".("+s.spell(v.Type.Go)+")", blame, foreign)
	}
	for _, f := range t.Fields {
		for _, p := range f.problems {
			s.tell(p, path, blame, foreign)
		}
		if f.Type != nil && s.editable(f) {
			s.walk(f.Type, path+"."+f.Name(), f, false)
		} else if f.Type != nil {
			s.walk(f.Type, path+"."+f.Name(), blame, true)
		}
	}
}

func (s *search) tell(p problem, path string, blame *Field, foreign bool) {
	s.found = true
	if p.pos.IsValid() {
		s.report(p.pos, p.reason, p.fix)
		return
	}
	message := path + " cannot be saved: " + p.reason
	if blame == nil && s.step == "" {
		s.report(s.rootPos, message, p.fix)
		return
	}
	if s.blamed[blame]++; s.blamed[blame] > mostForeignProblems {
		return
	}
	if blame == nil {
		s.report(s.rootPos, "the result of the step "+s.step+" must be saved, but "+message, resultFix(p, foreign))
		return
	}
	fix := p.fix
	if foreign {
		fix = "keep what you need of it in a type of your own"
	}
	if p.suitsJSON && blame.Type.Kind != "" && (foreign || p.hasExported) {
		fix += fmt.Sprintf(`; or tag %s takeln:"json" to save only what encoding/json keeps of it`, blame.Name())
	}
	s.report(blame.pos, message, fmt.Sprintf(`%s; or tag %s takeln:"transient" if it may be lost on resume`, fix, blame.Name()))
}

// resultFix is for a problem in a step's result that lies in no field of the user's.
func resultFix(p problem, foreign bool) string {
	fix := p.fix
	if foreign || fix == keepOnGraph {
		fix = "return the data that you need of it, in a type of your own"
	}
	if p.suitsJSON && (foreign || p.hasExported) {
		fix += `; or return it in a struct's field tagged takeln:"json" to save only what encoding/json keeps of it`
	}
	return fix
}
