package emit

import (
	"fmt"
	"go/types"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/naming"
)

func (g graphEmitter) runner() {
	runner := naming.Runner(g.name)
	g.comment(fmt.Sprintf("%s lets a dynamic node of [%s] call its child nodes and steps.", runner, g.name))
	g.file.Type().Id(runner).Struct(jen.Id(g.runnerField()).Op("*").Id(g.name))

	for _, n := range g.Nodes {
		switch {
		case n.Child:
			g.childMethod(n)
		case n.Step != nil:
			g.stepMethod(n)
		}
	}
}

// runnerField names the runner's one field, which no method may share a name with.
func (g graphEmitter) runnerField() string {
	name := "graph"
	for slices.ContainsFunc(g.Nodes, func(n *model.Node) bool { return n.Called() && n.Name == name }) {
		name += "_"
	}
	return name
}

// runnerMethod begins the declaration of the runner's method for n, up to its results.
func (g graphEmitter) runnerMethod(n *model.Node, params ...jen.Code) *jen.Statement {
	params = append([]jen.Code{g.ctxParam(), g.local("key").String()}, params...)
	return g.file.Func().Params(g.local("r").Id(naming.Runner(g.name))).Id(n.Name).Params(params...)
}

func (g graphEmitter) childMethod(n *model.Node) {
	g.comment(
		fmt.Sprintf("%s runs [%s.%s] with its own retries. The key tells this call", n.Name, g.name, n.Name),
		"from the node's other calls, and must be the same when the node runs again.",
	)
	child := g.method(n, g.local("r").Dot(g.runnerField()), g.local("r"))
	g.runnerMethod(n, g.stateParam()).Error().Block(
		jen.Return(g.spec("CallChild").Call(g.local("ctx"), g.nodeName(n.Name), g.local("key"), g.local("s"), child)),
	)
}

func (g graphEmitter) stepMethod(n *model.Node) {
	g.comment(
		fmt.Sprintf("%s runs [%s.%s] and saves its outcome. When the caller runs again,", n.Name, g.name, n.Name),
		"a call with the same key gets that outcome, and the step does not run.",
	)
	call, operands := g.spec("CallVoidStep"), []jen.Code{g.local("ctx"), g.nodeName(n.Name), g.local("key")}
	if result := n.Step.Result; result != nil {
		call, operands = g.spec("CallStep"), append(operands, g.states.Codec(result))
	}
	attempt := jen.Func().Params(g.ctxParam()).Add(g.results(n))
	params, args, digested := g.stepArguments(n)
	if n.Dynamic {
		args = append(args, g.local("r"))
	}
	attempt.Block(jen.Return(g.local("r").Dot(g.runnerField()).Dot(n.Name).Call(append([]jen.Code{g.local("ctx")}, args...)...)))
	g.runnerMethod(n, params...).Add(g.results(n)).Block(jen.Return(call.Call(append(append(operands, attempt), digested...)...)))
}

// stepArguments returns a step's arguments as the runner's method declares them, as
// it passes them on, and as it gives those that can be saved to the runtime.
func (g graphEmitter) stepArguments(n *model.Node) (params, args, digested []jen.Code) {
	// The names are chosen last, so that none hides an import or a codec.
	arguments := n.Step.Arguments
	declared, codecs := make([]jen.Code, len(arguments)), make([]jen.Code, len(arguments))
	variadic := func(i int) bool { return n.Method.Signature().Variadic() && i == len(arguments)-1 }
	for i, a := range arguments {
		declared[i] = g.Scope.Type(a.Type())
		if variadic(i) {
			declared[i] = jen.Op("...").Add(g.Scope.Type(a.Type().(*types.Slice).Elem()))
		}
		if a.Shape != nil {
			codecs[i] = g.states.Codec(a.Shape)
		}
	}
	names := []string{g.Local("r"), g.Local("ctx"), g.Local("key")}
	for i, a := range arguments {
		name := a.Name()
		if name == "" || name == "_" {
			name = "arg"
		}
		name = g.Param(name, names)
		arg := jen.Id(name)
		if variadic(i) {
			arg.Op("...")
		}
		names, params, args = append(names, name), append(params, jen.Id(name).Add(declared[i])), append(args, arg)
		if a.Shape != nil {
			digested = append(digested, g.spec("Pass").Call(codecs[i], jen.Op("&").Id(name)))
		}
	}
	return params, args, digested
}
