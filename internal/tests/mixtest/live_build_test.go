package mixtest

import (
	"context"
	"slices"
	"strings"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/runtime"
	"github.com/takeln/takeln/runtime/spec"
)

// A release is a program's code as deployed, after so many renames of every node and migrations.
type release struct{ renames, migrations int }

func (r release) name(n *node) string { return n.name + strings.Repeat("x", r.renames) }

func (r release) names(nodes ...*node) (list []string) {
	for _, n := range nodes {
		list = append(list, r.name(n))
	}
	if list == nil {
		return []string{spec.End}
	}
	return list
}

// build does for g what the generator would.
func (w *world) build(g *graph, r release, store checkpoint.Store, opts ...runtime.Option) *runtime.Graph[State] {
	d := &spec.Graph[State]{Name: g.name, Version: 1 + r.migrations, Start: r.names(g.start...), State: takelnStateState}
	if g.undo != nil {
		d.OnCancel = r.names(g.undo...)
	}
	if g == w.program.root {
		d.Turn = spec.NewTurn(Reply{}.TakelnInput(), func(s *State, m Reply) error {
			w.locked(func() { w.heard = append(w.heard, m.Text) })
			return w.program.hear(s, m.Text)
		})
	}
	if r.migrations > 0 {
		d.Migrate = func(from int, data []byte, s *State) error {
			err := takelnStateCodec.Parse(data, s)
			for range d.Version - from {
				migrate(s)
			}
			return err
		}
	}
	for _, n := range g.nodes {
		d.Nodes = slices.Concat(d.Nodes, []spec.Node[State]{w.describe(n, r)}, w.describeCallees(n, r))
	}
	return runtime.NewGraph(d, store, opts...)
}

func (w *world) describe(n *node, r release) spec.Node[State] {
	d := spec.Node[State]{Name: r.name(n), Next: r.names(n.next...), Join: n.join, Splits: n.splits, Policy: spec.Policy{PauseBefore: n.pause}}
	d.Gate = describeGate(n.gate)
	for renames := range r.renames {
		d.Was = append(d.Was, release{renames: renames}.name(n))
	}
	for _, field := range []string{"Last", "Max"} {
		if n.sets[field] != 0 {
			d.Writes = append(d.Writes, field)
		}
	}
	if n.each == "into" {
		d.Writes = []string{"Results"}
	}
	if n.catch != nil {
		d.Catch = r.name(n.catch)
	}
	if n.rejoin != nil {
		d.Rejoin = r.name(n.rejoin)
	}
	if n.branch != nil {
		d.Branch = r.name(n.branch)
	}
	if n.loop != nil {
		d.Next = append(d.Next, r.name(n.loop))
	}
	if n.routed {
		if n.next != nil {
			d.Next = append(d.Next, spec.End)
		}
		d.Route = spec.RouteMany(func(s *State) []string { return r.names(n.successors(s)...) })
	}
	if n.each != "" {
		d.Each = w.describeItems(n, r)
		return d
	}
	d.Run = func(ctx context.Context, s *State) error {
		return w.execute(ctx, r, n, s, "", func(p platform) error { return n.run(p, s, "") })
	}
	return d
}

func (w *world) describeItems(n *node, r release) spec.Each[State] {
	run := func(ctx context.Context, s *State, item Item, needed []string) (result string, err error) {
		err = w.execute(ctx, r, n, s, item.ID, func(p platform) error {
			result, err = n.runItem(p, *s, item, needed)
			return err
		})
		return result, err
	}
	target := func(s *State) *[]string { return &s.Results }
	d := &spec.Items[State, Item, string]{
		Field: "Items", FieldPointer: "/Items", Pointer: "/Results", Limit: n.limit, Item: takelnItemCodec, Result: takelnStringCodec,
		From:    func(s *State) []Item { return s.Items },
		Results: func(s *State) []string { return *target(s) },
		Into:    func(s *State, results []string) { s.Results = results },
	}
	if n.each == "append" {
		d.Appends, d.Pointer, target = true, "/Trail", func(s *State) *[]string { return &s.Trail }
		d.Into = func(s *State, results []string) { s.Trail = append(s.Trail, results...) }
	}
	if n.plan {
		d.RunTask, d.Task = run, func(item *Item) (string, []string) { return item.ID, item.Needs }
	} else {
		d.Run = func(ctx context.Context, s *State, item Item) (string, error) { return run(ctx, s, item, nil) }
	}
	return d
}

// describeCallees describes the children and steps that a node calls, and theirs.
func (w *world) describeCallees(n *node, r release) (callees []spec.Node[State]) {
	for _, o := range n.body {
		for i, g := range o.graphs {
			if step := g.step(); step != nil && slices.Index(o.graphs, g) == i {
				d := w.describe(step, r)
				d.Step, d.Run, d.Next = &spec.Step{}, nil, nil
				callees = slices.Concat(callees, []spec.Node[State]{d}, w.describeCallees(step, r))
			}
		}
		if c := o.child; c != nil {
			d := w.describe(c, r)
			d.Child, d.Next = true, nil
			d.Run = func(ctx context.Context, s *State) error {
				ctx, leave := w.pass(ctx, c)
				defer leave()
				item, _ := ctx.Value(itemKey{}).(string)
				return mark(c.run(&live{world: w, ctx: ctx, release: r}, s, item))
			}
			callees = slices.Concat(callees, []spec.Node[State]{d}, w.describeCallees(c, r))
		}
	}
	return callees
}
