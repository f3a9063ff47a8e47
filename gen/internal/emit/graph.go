package emit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/emitstate"
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/naming"
)

// A graphEmitter writes the declarations of one graph.
type graphEmitter struct {
	*emitter
	*model.Graph
	// name is that of the graph's type.
	name string
}

func (e *emitter) graph(graph *model.Graph) {
	g := graphEmitter{e, graph, graph.Type.Name()}
	g.constants()
	g.constructor()
	if g.HasRunner() {
		g.runner()
	}
}

func (g graphEmitter) stateType() *jen.Statement { return g.Scope.Type(g.State.Go) }

func (g graphEmitter) stateParam() *jen.Statement { return g.local("s").Op("*").Add(g.stateType()) }

func (g graphEmitter) constants() {
	nodeType := naming.NodeType(g.name)
	g.comment(fmt.Sprintf("%s names a node of [%s].", nodeType, g.name))
	g.file.Type().Id(nodeType).String()

	g.comment(fmt.Sprintf("The nodes of [%s], and the target that ends a path.", g.name))
	g.file.Const().DefsFunc(func(defs *jen.Group) {
		for _, n := range g.Nodes {
			defs.Id(naming.Constant(g.name, n.Name)).Id(nodeType).Op("=").Lit(n.Name)
		}
		defs.Id(naming.Constant(g.name, naming.End)).Id(nodeType).Op("=").Lit(naming.End)
	})

	g.comment(naming.GraphMethod + " tells the runtime which graph the node belongs to.")
	g.file.Func().Params(jen.Id(nodeType)).Id(naming.GraphMethod).Params().String().Block(jen.Return(jen.Lit(g.Name)))
}

func (g graphEmitter) constructor() {
	var nodes, description fields
	for _, n := range g.Nodes {
		nodes = append(nodes, g.node(n))
	}
	description.set("Name", jen.Lit(g.Name))
	description.set("Version", jen.Lit(g.Version))
	description.set("State", g.states.State(g.State))
	description.set("Start", g.targets(g.Start))
	if len(g.OnCancel) > 0 {
		description.set("OnCancel", g.targets(g.OnCancel))
	}
	if g.Turn != nil {
		description.set("Turn", g.turn())
	}
	description.set("Nodes", jen.Index().Add(g.spec("Node")).Types(g.stateType()).Add(nodes.literal()))
	if len(g.Signals) > 0 {
		description.set("Signals", g.signals())
	}
	if len(g.Migrations) > 0 {
		description.set("Migrate", g.migrate())
	}

	name, w := naming.Constructor(g.name), g.Local("w")
	g.comment(
		fmt.Sprintf("%s returns the graph declared on [%s]. Its state is saved to", name, g.name),
		g.Local("store")+" after each node.",
		"",
		"If the process dies before a node's result is saved, that node runs",
		"again on resume, so its side effects must be safe to repeat.",
		"",
		fmt.Sprintf("Runs share %s. Keep per-run data in the state: fields of %s are not saved.", w, w),
	)
	g.file.Func().Id(name).Params(
		jen.Id(w).Op("*").Id(g.name),
		g.local("store").Add(g.Qual(checkpointPath, "Store")),
		g.local("opts").Op("...").Add(g.Qual(naming.Runtime, "Option")),
	).Op("*").Add(g.Qual(naming.Runtime, "Graph")).Types(g.stateType()).Block(
		jen.Return(g.Qual(naming.Runtime, "NewGraph").Call(
			jen.Op("&").Add(g.spec("Graph")).Types(g.stateType()).Add(description.literal()),
			g.local("store"),
			g.local("opts").Op("..."),
		)),
	)
}

// turn names the message's method outright. Go then initialises the input before any
// package variable that calls the constructor, which it would not through an interface.
func (g graphEmitter) turn() *jen.Statement {
	input := jen.New(g.Scope.Type(g.Turn.Message)).Dot("TakelnInput").Call()
	return g.spec("NewTurn").Call(input, g.local("w").Dot(g.Turn.Method.Name()))
}

func (g graphEmitter) signals() *jen.Statement {
	var entries fields
	for _, key := range slices.Sorted(maps.Keys(g.Signals)) {
		entries = append(entries, emitstate.Quote(key).Op(":").ValuesFunc(func(inputs *jen.Group) {
			for _, name := range g.Signals[key] {
				inputs.Lit(name)
			}
		}))
	}
	return jen.Map(jen.String()).Index().String().Add(entries.literal())
}

// migrate returns a function that parses an old state and takes it through each later migration.
func (g graphEmitter) migrate() *jen.Statement {
	err := g.Local("err")
	version := func(n int) *jen.Statement { return g.local(fmt.Sprintf("v%d", n)) }
	failed := func(result jen.Code) jen.Code { return jen.If(jen.Id(err).Op("!=").Nil()).Block(jen.Return(result)) }

	var cases []jen.Code
	for i, first := range g.Migrations {
		body := []jen.Code{
			jen.Var().Add(version(first.From), g.Scope.Type(first.Old.Go)),
			jen.Id(err).Op(":=").Add(g.states.Codec(first.Old)).Dot("Parse").Call(g.local("data"), jen.Op("&").Add(version(first.From))),
			failed(jen.Id(err)),
		}
		for _, m := range g.Migrations[i:] {
			body = append(body,
				jen.List(version(m.From+1), jen.Id(err)).Op(":=").Id(m.Func.Name()).Call(version(m.From)),
				failed(g.Qual("fmt", "Errorf").Call(jen.Lit(m.Func.Name()+": %w"), jen.Id(err))),
			)
		}
		body = append(body, jen.Op("*").Add(g.local("s")).Op("=").Add(version(g.Version)), jen.Return(jen.Nil()))
		cases = append(cases, jen.Case(jen.Lit(first.From)).Block(body...))
	}
	return jen.Func().Params(g.local("from").Int(), g.local("data").Index().Byte(), g.stateParam()).Error().Block(
		jen.Switch(g.local("from")).Block(cases...),
		jen.Return(g.Qual("fmt", "Errorf").Call(jen.Lit("no function is marked //takeln:migrate from=%d"), g.local("from"))),
	)
}

// nodeName returns a node's constant, or that of END, as a string.
func (g graphEmitter) nodeName(node string) *jen.Statement {
	return jen.String().Call(jen.Id(naming.Constant(g.name, node)))
}

func (g graphEmitter) targets(edges []model.Edge) *jen.Statement {
	return g.spec("Names").CallFunc(func(args *jen.Group) {
		for _, e := range edges {
			args.Id(naming.Constant(g.name, e.Target()))
		}
	})
}

func stringList(list []string) *jen.Statement {
	return jen.Index().String().ValuesFunc(func(values *jen.Group) {
		for _, s := range list {
			values.Lit(s)
		}
	})
}
