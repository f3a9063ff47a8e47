package model

import (
	"go/types"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
)

// gate resolves the value of gate=. It returns nil if there is none, or if it is wrong.
// The field may lie behind a pointer: the runtime reports a nil one as the graph is built.
func (g *graphBuilder) gate(v directive.Value) *Field {
	field := g.field(g.Type.Type(), v, g.unknownGateFix)
	if field != nil && !analysis.IsGate(field.Type) {
		g.pkg.errorf(v.Pos, g.gateTypeFix(field), "the gate field %s is %s, not a runtime.Gate", v.Text, g.pkg.spell(field.Type))
		return nil
	}
	return field
}

// gateTypeFix says what to do about a field that is no runtime.Gate.
func (g *graphBuilder) gateTypeFix(field *Field) string {
	var inner []string
	for _, name := range g.gatesOf(field.Type) {
		inner = append(inner, "gate="+field.Text+"."+name)
	}
	if len(inner) > 0 {
		return "use " + diag.Either(inner)
	}
	if pointer, ok := field.Type.Underlying().(*types.Pointer); ok && analysis.IsGate(pointer.Elem()) {
		return "hold it by value; gates with one Name share their limits without a pointer"
	}
	if list, ok := field.Type.Underlying().(interface{ Elem() types.Type }); ok && analysis.IsGate(list.Elem()) {
		return "give each gate a field of its own, and name one: a node's gate is fixed as the graph is built"
	}
	fix := "declare it as a runtime.Gate"
	if gates := g.gatesOf(g.Type.Type()); len(gates) > 0 {
		fix += ", or use " + diag.Either(gates)
	}
	return fix
}

func (g *graphBuilder) unknownGateFix(t types.Type, name string) string {
	gates := g.gatesOf(t)
	if len(gates) == 0 {
		return "give " + g.pkg.spell(t) + " a field of the type runtime.Gate, and name that field"
	}
	if meant := diag.Closest(name, gates); meant != "" {
		return "did you mean " + meant + "?"
	}
	return "use " + diag.Either(gates) + "; gate= takes the name of a runtime.Gate field, not the Name in it"
}

// gatesOf names the fields of t that are gates.
func (g *graphBuilder) gatesOf(t types.Type) (names []string) {
	for _, f := range g.selectable(t) {
		if analysis.IsGate(f.Type()) {
			names = append(names, f.Name())
		}
	}
	return names
}
