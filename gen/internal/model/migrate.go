package model

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/shape"
)

// A step is a migration with a valid signature, before it has found its graphs.
type step struct {
	Migration
	old, next types.Type
	used      bool
}

// A chainEnd is the oldest version that a graph's migrations reach.
type chainEnd struct {
	graph   *graphBuilder
	version int
	state   types.Type
}

// addMigrations chains migrations backwards from each graph's state. Types
// decide which graph a migration is for, so graphs that share a state share them.
func (b *builder) addMigrations(decls []load.Decl) {
	var steps []*step
	sound := true
	for _, decl := range decls {
		s := b.readStep(decl)
		if sound = sound && s != nil; s != nil {
			steps = append(steps, s)
		}
	}
	var ends []chainEnd
	for _, g := range b.graphs {
		known := g.state != nil && !g.directive.Garbled && g.directive.Has("version") == (g.directive.Int("version") > 0)
		if sound = sound && known; known {
			ends = append(ends, g.chain(steps))
		}
	}
	// The newest stray is the break in the chain; older ones may only hang from it.
	var stray *step
	for _, s := range steps {
		if !s.used && (stray == nil || s.From > stray.From) {
			stray = s
		}
	}
	if stray != nil && sound {
		b.reportStray(stray, ends)
	}
}

func (b *builder) readStep(decl load.Decl) *step {
	fn, from := decl.Object.(*types.Func), decl.Directive.Int("from")
	if b.ReportSignature(fn) {
		return nil
	}
	sig := fn.Signature()
	params, results := typesOf(sig.Params()), typesOf(sig.Results())
	isStruct := func(t types.Type) bool {
		_, ok := t.Underlying().(*types.Struct)
		return ok
	}
	if len(params) != 1 || len(results) != 2 || !isStruct(params[0]) || !isStruct(results[0]) || !analysis.IsError(results[1]) || sig.TypeParams().Len() > 0 || fn.Name() == "_" {
		b.errorf(b.Position(fn), "declare it as "+fn.Name()+"(old OldState) (NewState, error), with both structs by value", "the migration %s has the wrong signature", fn.Name())
		return nil
	}
	if from == 0 {
		return nil
	}
	pos := decl.Directive.At("from")
	return &step{Migration: Migration{From: from, Func: fn, Pos: pos, Old: b.shapes.Root(params[0], shape.Value, pos)}, old: params[0], next: results[0]}
}

func (g *graphBuilder) chain(steps []*step) chainEnd {
	end := chainEnd{g, g.Version, g.state}
	for {
		var found *step
		for _, s := range steps {
			if s.From != end.version-1 || !types.Identical(s.next, end.state) {
				continue
			}
			if s.used = true; found == nil {
				found = s
			} else {
				g.pkg.errorf(s.Pos, "keep one of them", "%s and %s (at %s) both migrate from version %d to %s", s.Func.Name(), found.Func.Name(), diag.At(found.Pos), s.From, g.pkg.spell(s.next))
			}
		}
		if found == nil {
			return end
		}
		g.Migrations = slices.Insert(g.Migrations, 0, found.Migration)
		end.version, end.state = found.From, found.old
	}
}

func (b *builder) reportStray(s *step, ends []chainEnd) {
	name := s.Func.Name()
	if len(ends) == 0 {
		b.errorf(s.Pos, "move it to the package that declares the graph", "%s is a migration, but this package has no graph", name)
		return
	}
	// Blame the graph whose state it returns, or else the one whose chain ends nearest.
	end := slices.MinFunc(ends, func(x, y chainEnd) int { return x.distance(s) - y.distance(s) })
	g := end.graph
	switch {
	case s.From >= g.Version:
		b.errorf(s.Pos, fmt.Sprintf("set version=%d on %s", s.From+1, g.Type.Name()), "%s migrates from version %d, but %s is at version %d", name, s.From, g.Type.Name(), g.Version)
	case s.From < end.version-1:
		b.errorf(s.Pos, fmt.Sprintf("add a //takeln:migrate from=%d function that returns %s", end.version-1, b.spell(end.state)),
			"%s migrates from version %d, but nothing leads on from version %d of %s", name, s.From, end.version-1, g.Type.Name())
	default:
		want := g.state
		if i := slices.IndexFunc(g.Migrations, func(m Migration) bool { return m.From == s.From+1 }); i >= 0 {
			want = g.Migrations[i].Func.Signature().Params().At(0).Type()
		}
		b.errorf(s.Pos, "return "+b.spell(want)+", or correct from=", "%s returns %s, but version %d of %s has the state %s", name, b.spell(s.next), s.From+1, g.Type.Name(), b.spell(want))
	}
}

func (e chainEnd) distance(s *step) int {
	if types.Identical(s.next, e.state) || types.Identical(s.next, e.graph.state) {
		return -1
	}
	return max(e.version-1-s.From, s.From-e.version+1)
}
