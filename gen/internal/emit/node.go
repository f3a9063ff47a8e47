package emit

import (
	"go/types"
	"slices"
	"strconv"
	"time"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/naming"
	"github.com/takeln/takeln/runtime/spec"
)

// node returns the literal of a spec.Node.
func (g graphEmitter) node(n *model.Node) jen.Code {
	var f fields
	f.set("Name", g.nodeName(n.Name))
	if len(n.Was) > 0 {
		f.set("Was", stringList(n.Was))
	}
	method := g.method(n, g.local("w"), jen.Id(naming.Runner(g.name)).Values(g.local("w")))
	quantity := "One"
	if n.Choice != nil && n.Choice.Many {
		quantity = "Many"
	}
	switch {
	case n.Step != nil:
		f.set("Step", g.step(n.Step))
	case n.Each != nil:
		f.set("Each", g.each(n.Each, method))
	case picks(n):
		f.set("Pick", g.spec("Pick"+quantity).Call(method))
	default:
		f.set("Run", method)
	}
	if n.Choice != nil && !picks(n) {
		f.set("Route", g.spec("Route"+quantity).Call(g.local("w").Dot(n.Choice.Route.Name())))
	}
	if len(n.Next) > 0 {
		f.set("Next", g.targets(n.Next))
	}
	if n.Catch != nil {
		f.set("Catch", g.nodeName(n.Catch.Target()))
	}
	f.flag("Join", n.Join)
	f.flag("Splits", n.Splits)
	if n.Rejoin != nil {
		f.set("Rejoin", g.nodeName(n.Rejoin.Name))
	}
	if n.Branch != nil {
		f.set("Branch", g.nodeName(n.Branch.First.Name))
	}
	f.flag("SkipOnCatch", n.SkipOnCatch)
	if len(n.Assigns) > 0 {
		f.set("Writes", stringList(n.Assigns))
	}
	f.flag("Child", n.Child)
	if n.Policy != (spec.Policy{}) {
		f.set("Policy", g.policy(n.Policy))
	}
	if n.Gate != nil {
		f.set("Gate", g.gate(n.Gate))
	}
	return f.literal()
}

func picks(n *model.Node) bool { return n.Choice != nil && n.Choice.Route == nil }

func (f *fields) flag(key string, on bool) {
	if on {
		f.set(key, jen.True())
	}
}

// method returns the node's method as a value, with the runner filled in if it takes one.
func (g graphEmitter) method(n *model.Node, receiver, runner *jen.Statement) *jen.Statement {
	method := receiver.Dot(n.Name)
	if !n.Dynamic || n.Step != nil {
		return method
	}
	var params, args []jen.Code
	sig := n.Method.Signature()
	for i, name := range []string{"ctx", "s", "item", "needed"}[:sig.Params().Len()-1] {
		params, args = append(params, g.local(name).Add(g.Scope.Type(sig.Params().At(i).Type()))), append(args, g.local(name))
	}
	return jen.Func().Params(params...).Add(g.results(n)).Block(jen.Return(method.Call(append(args, runner)...)))
}

// results returns the result list of the node's method.
func (g graphEmitter) results(n *model.Node) *jen.Statement {
	return jen.ParamsFunc(func(list *jen.Group) {
		for result := range n.Method.Signature().Results().Variables() {
			list.Add(g.Scope.Type(result.Type()))
		}
	})
}

func (g graphEmitter) step(step *model.Step) jen.Code {
	var f fields
	if step.Result != nil && len(step.Result.Secrets()) > 0 {
		f.set("Secrets", stringList(step.Result.Secrets()))
	}
	f.flag("SecretArguments", slices.ContainsFunc(step.Arguments, func(a model.Argument) bool { return a.Shape != nil && len(a.Shape.Secrets()) > 0 }))
	return jen.Op("&").Add(g.spec("Step")).Values(f...)
}

func (g graphEmitter) gate(field *model.Field) jen.Code {
	var f fields
	f.set("Name", jen.Lit(field.Text))
	f.set("Read", jen.Func().Params().Add(g.spec("Gate")).Values(jen.Return(g.spec("Gate").Call(g.local("w").Dot(field.Text)))))
	return jen.Op("&").Add(g.spec("GateField")).Values(f...)
}

func (g graphEmitter) each(each *model.Each, method jen.Code) jen.Code {
	item, result := g.Scope.Type(each.Item.Go), g.Scope.Type(each.Result.Go)
	from, into := g.local("s").Dot(each.From.Text), g.local("s").Dot(each.Into.Text)
	collected := g.local("results")
	if each.Append {
		collected = jen.Append(into, collected.Op("..."))
	}
	var f fields
	f.set("Field", jen.Lit(each.From.Text))
	f.set("From", jen.Func().Params(g.stateParam()).Index().Add(item).Block(jen.Return(from)))
	f.set("FieldPointer", jen.Lit(g.State.Pointer(each.From.Path)))
	f.flag("Secret", g.hasSecretIDs(each))
	f.flag("Appends", each.Append)
	f.set("Into", jen.Func().Params(g.stateParam(), g.local("results").Index().Add(result)).Block(jen.Add(into).Op("=").Add(collected)))
	f.set("Pointer", jen.Lit(g.State.Pointer(each.Into.Path)))
	f.set("Results", jen.Func().Params(g.stateParam()).Index().Add(result).Block(jen.Return(into)))
	if each.Limit > 0 {
		f.set("Limit", jen.Lit(each.Limit))
	}
	f.set("Item", g.states.Codec(each.Item))
	f.set("Result", g.states.Codec(each.Result))
	if each.ID == nil {
		f.set("Run", method)
	} else {
		f.set("RunTask", method)
		f.set("Task", g.task(each))
	}
	return jen.Op("&").Add(g.spec("Items")).Types(g.stateType(), item, result).Add(f.literal())
}

// hasSecretIDs reports whether what identifies an item must stay out of errors and logs.
func (g graphEmitter) hasSecretIDs(each *model.Each) bool {
	return g.State.SecretAt(each.From.Path) ||
		each.ID != nil && (each.Item.SecretAt(each.ID.Path) || each.Item.SecretAt(each.Needs.Path))
}

// task returns a function that gives a planned item's id and needs as plain strings.
func (g graphEmitter) task(each *model.Each) jen.Code {
	var body []jen.Code
	task := g.local("task")
	if _, isPointer := types.Unalias(each.Item.Go).(*types.Pointer); isPointer {
		body = append(body, jen.If(jen.Op("*").Add(task).Op("==").Nil()).Block(jen.Return(jen.Lit(""), jen.Nil())))
		task = jen.Parens(jen.Op("*").Add(task))
	}
	id, needs := jen.Add(task).Dot(each.ID.Text), jen.Add(task).Dot(each.Needs.Text)
	plain := types.Typ[types.String]
	if !types.Identical(each.ID.Type, plain) {
		id = jen.String().Call(id)
	}
	if !types.AssignableTo(each.Needs.Type, types.NewSlice(plain)) {
		body = append(body,
			jen.Var().Add(g.local("needs")).Index().String(),
			jen.For(jen.List(jen.Id("_"), g.local("id")).Op(":=").Range().Add(needs)).Block(
				g.local("needs").Op("=").Append(g.local("needs"), jen.String().Call(g.local("id"))),
			),
		)
		needs = g.local("needs")
	}
	return jen.Func().Params(g.local("task").Op("*").Add(g.Scope.Type(each.Item.Go))).Params(jen.String(), jen.Index().String()).
		Block(append(body, jen.Return(id, needs))...)
}

var crashConstants = map[spec.OnCrash]string{spec.CrashRerun: "CrashRerun", spec.CrashSkip: "CrashSkip", spec.CrashFail: "CrashFail"}

func (e *emitter) policy(p spec.Policy) jen.Code {
	var f fields
	duration := func(key string, d time.Duration) {
		if d != 0 {
			f.set(key, e.duration(d))
		}
	}
	f.flag("RetryAll", p.RetryAll)
	if p.Attempts != 0 {
		f.set("Attempts", jen.Lit(p.Attempts))
	}
	duration("Backoff", p.Backoff)
	duration("MaxBackoff", p.MaxBackoff)
	duration("Timeout", p.Timeout)
	if p.Budget != 0 {
		f.set("Budget", jen.Lit(p.Budget))
	}
	if p.OnCrash != 0 {
		f.set("OnCrash", e.spec(crashConstants[p.OnCrash]))
	}
	f.flag("PauseBefore", p.PauseBefore)
	f.flag("PauseAfter", p.PauseAfter)
	return e.spec("Policy").Values(f...)
}

// duration writes d in the largest unit that divides it.
func (e *emitter) duration(d time.Duration) jen.Code {
	unit, name := time.Nanosecond, "Nanosecond"
	for size, sizeName := range map[time.Duration]string{
		time.Microsecond: "Microsecond", time.Millisecond: "Millisecond", time.Second: "Second", time.Minute: "Minute", time.Hour: "Hour",
	} {
		if size > unit && d%size == 0 {
			unit, name = size, sizeName
		}
	}
	return jen.Id(strconv.FormatInt(int64(d/unit), 10)).Op("*").Add(e.Qual("time", name))
}
