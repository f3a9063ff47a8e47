package emitstate

import (
	"go/types"
	"slices"

	"github.com/dave/jennifer/jen"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/takeln/takeln/gen/internal/shape"
)

// guards restates each named type that is saved, in statements that stop
// compiling when it changes.
func (e *Emitter) guards() []jen.Code {
	var body []jen.Code
	var guarded typeutil.Map
	for _, root := range e.roots {
		for _, t := range root.Reachable() {
			_, named := types.Unalias(t.Go).(*types.Named)
			if named && !t.Opaque() && t.Kind != shape.Time && t.Kind != shape.Union && t.Kind != shape.Raw &&
				shape.Nameable(t.Go, e.scope.pkg) && guarded.Set(t.Go, true) == nil {
				body = append(body, e.guard(t)...)
			}
		}
	}
	if len(body) == 0 {
		return nil
	}
	return []jen.Code{jen.Comment("A compile error here means that a saved type has changed: run go generate.").Line().Func().Id("_").Params().Block(body...)}
}

func (e *Emitter) guard(t *shape.Type) (statements []jen.Code) {
	advise := func(s *jen.Statement) {
		statements = append(statements, s.Comment("if this fails to compile, run go generate"))
	}
	current := func(t jen.Code) *jen.Statement { return e.codec("RunGoGenerate").Types(t).Call() }
	underlying := t.Go.Underlying()
	if _, basic := underlying.(*types.Basic); shape.Nameable(underlying, e.scope.pkg) {
		if basic || t.Kind == shape.Any {
			advise(jen.Id("_").Op("=").Parens(jen.Op("*").Add(e.scope.Type(underlying))).Call(current(e.pointerTo(t))))
		} else {
			// Unlike a conversion, an assignment compares tags.
			advise(jen.Var().Id("_").Add(e.scope.Type(underlying)).Op("=").Add(current(e.typ(t))))
		}
		return statements
	}

	// Some field cannot be written out here, so check the others one by one, and their number.
	for _, f := range t.Fields {
		if shape.Nameable(f.Var.Type(), e.scope.pkg) {
			advise(jen.Var().Id("_").Op("*").Add(e.scope.Type(f.Var.Type())).Op("=").Op("&").Add(current(e.pointerTo(t))).Dot(f.Name()))
		}
	}
	s, ok := underlying.(*types.Struct)
	if ok && s.NumFields() == len(t.Fields) && !slices.ContainsFunc(t.Fields, func(f *shape.Field) bool { return f.Var.Pkg() != e.scope.pkg }) {
		var values []jen.Code
		for _, f := range t.Fields {
			values = append(values, e.codec("ValueAt").Call(addr(current(e.pointerTo(t)).Dot(f.Name()))))
		}
		advise(jen.Id("_").Op("=").Add(e.typ(t)).Values(values...))
	}
	return statements
}
