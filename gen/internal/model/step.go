package model

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/naming"
)

// readStep learns from a step's signature what it takes and what is saved of it.
func (g *graphBuilder) readStep(n *Node) {
	n.Step = &Step{}
	if g.pkg.ReportSignature(n.Method) {
		return
	}
	sig := n.Method.Signature()
	params := slices.Collect(sig.Params().Variables())
	n.Dynamic = g.takesRunner(sig)
	if n.Dynamic {
		params = params[:len(params)-1]
	}
	if fault, fix := g.stepFault(n, params); fault != "" {
		g.pkg.errorf(g.pkg.Position(n.Method), fix, "the step %s %s", n.Name, fault)
		return
	}
	for _, param := range params[1:] {
		n.Step.Arguments = append(n.Step.Arguments, Argument{param, g.pkg.shapes.Argument(param.Type())})
	}
	for i, param := range params {
		if g.state != nil && types.Identical(param.Type(), types.NewPointer(g.state)) {
			n.Writes = append(n.Writes, g.pkg.bodies.Writes(n.Method, i)...)
		}
	}
	if sig.Results().Len() == 2 {
		result := sig.Results().At(0)
		n.Step.Result = g.pkg.shapes.Result(result.Type(), n.Name, g.pkg.PositionOf(result.Pos()))
	}
}

// stepFault says what is wrong with a step's signature, or returns "". The params lack a last one that is the runner.
func (g *graphBuilder) stepFault(n *Node, params []*types.Var) (fault, fix string) {
	results := typesOf(n.Method.Signature().Results())
	declare := fmt.Sprintf("declare it as %s(ctx context.Context, …) (Result, error), or as %[1]s(ctx context.Context, …) error", n.Name)
	switch {
	case len(params) == 0 || !analysis.IsContext(params[0].Type()):
		return "does not take a context.Context first", declare
	case len(results) == 0 || !analysis.IsError(results[len(results)-1]):
		return "does not return an error", declare
	case len(results) > 2:
		return "returns more than a result and an error", "return the values in one struct"
	}
	for _, param := range params {
		switch {
		case types.Identical(param.Type(), g.generated(naming.Runner)):
			return "takes its runner before another argument", "move run " + naming.Runner(g.Type.Name()) + " to the end, where it is filled in for the caller"
		case strings.Contains(param.Type().String(), types.Typ[types.Invalid].String()):
			return "takes a type that comes from C, or from a package that could not be loaded", "use a Go type, or fix what go build reports"
		}
	}
	return "", ""
}
