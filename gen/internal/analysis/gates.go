package analysis

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"

	"github.com/takeln/takeln/gen/internal/naming"
)

// IsGate reports whether t is runtime.Gate.
func IsGate(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && qualified(named.Obj()) == naming.Runtime+".Gate"
}

// checkGate reports a literal of runtime.Gate whose constants the runtime would refuse.
func (p *Package) checkGate(literal *ast.CompositeLit) {
	// The type is a pointer where an outer literal lets &runtime.Gate be left out.
	gate := typeName(p.Info.TypeOf(literal))
	if gate == nil || !IsGate(gate.Type()) {
		return
	}
	fields := gate.Type().Underlying().(*types.Struct)
	values := fieldValues(literal, fields)
	for field := range fields.Fields() {
		value := values[field.Name()]
		if sign, _ := p.sign(value); sign < 0 {
			p.Diags.Add(p.PositionOf(value.Pos()), fmt.Sprintf("runtime.Gate has a negative %s, %s", field.Name(), types.ExprString(value)),
				"make it positive; for no limit, leave the limit out")
		}
	}
	rate, _ := p.sign(values["Rate"])
	per, known := p.sign(values["Per"])
	// Code that sets the Per of some gate may be completing this one.
	field, _, _ := types.LookupFieldOrMethod(fields, false, nil, "Per")
	if rate > 0 && known && per == 0 && !p.filled[field] {
		p.Diags.Add(p.PositionOf(values["Rate"].Pos()), "runtime.Gate has a Rate, but no Per", "add the time that the Rate is counted over, as in Per: time.Minute")
	}
}

// fieldValues returns what a struct's literal gives its fields, by their names.
func fieldValues(literal *ast.CompositeLit, fields *types.Struct) map[string]ast.Expr {
	values := map[string]ast.Expr{}
	for i, element := range literal.Elts {
		if pair, keyed := element.(*ast.KeyValueExpr); keyed {
			values[types.ExprString(pair.Key)] = pair.Value
		} else if i < fields.NumFields() {
			values[fields.Field(i).Name()] = element
		}
	}
	return values
}

// sign returns the sign of a field's value, and whether it is known. Nil is a field that is left out, and so zero.
func (p *Package) sign(value ast.Expr) (sign int, known bool) {
	if value == nil {
		return 0, true
	}
	number := p.Info.Types[value].Value
	if number == nil || number.Kind() != constant.Int {
		return 0, false
	}
	return constant.Sign(number), true
}
