package model

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/naming"
	"github.com/takeln/takeln/gen/internal/shape"
)

// Build models an annotated package, and adds its mistakes to src.Diags.
func Build(src *load.Package) *Package {
	b := &builder{Package: &Package{Package: src}, bodies: analysis.New(src), shapes: shape.NewAnalyzer(src.Types, src, &src.Diags)}
	byWord := map[string][]load.Decl{}
	for _, decl := range src.Decls {
		byWord[decl.Directive.Word] = append(byWord[decl.Directive.Word], decl)
	}
	for _, decl := range byWord[directive.Graph] {
		b.addGraph(decl)
	}
	for _, decl := range src.Decls {
		if word := decl.Directive.Word; word != directive.Node && word != directive.Step {
			continue
		}
		if g := b.graphOf(decl); g != nil {
			g.addNode(decl)
		}
	}
	for _, decl := range byWord[directive.Route] {
		if g := b.graphOf(decl); g != nil {
			g.routes = append(g.routes, decl)
		}
	}
	for _, decl := range byWord[directive.Turn] {
		if g := b.graphOf(decl); g != nil {
			g.addTurn(decl)
		}
	}
	for _, g := range b.graphs {
		g.link()
		g.findBranches(&b.Diags)
		g.readBodies()
	}
	b.addMigrations(byWord[directive.Migrate])
	b.Inputs = b.marked(byWord[directive.Input], shape.Input)
	b.Events = b.marked(byWord[directive.Event], shape.Event)
	b.bodies.ReportUnmarkedInputs()
	b.bodies.ReportMisuse()
	return b.Package
}

type builder struct {
	*Package
	bodies *analysis.Package
	shapes *shape.Analyzer
	graphs []*graphBuilder
}

// A graphBuilder holds a graph's declarations until its names can be resolved.
type graphBuilder struct {
	*Graph
	pkg       *builder
	directive *directive.Directive
	// state is nil if state= names no struct. Unlike State, it is set even if the struct cannot be saved.
	state  types.Type
	byName map[string]*Node
	names  []string
	decls  []load.Decl // by node index
	routes []load.Decl
}

func (b *builder) errorf(pos token.Position, fix, format string, args ...any) {
	b.Diags.Add(pos, fmt.Sprintf(format, args...), fix)
}

// spell writes a type as code in the package would.
func (b *builder) spell(t types.Type) string {
	return types.TypeString(t, func(other *types.Package) string {
		if other == b.Types {
			return ""
		}
		return other.Name()
	})
}

// marked models the declared types that can have the role.
func (b *builder) marked(decls []load.Decl, role shape.Role) []Marked {
	var list []Marked
	for _, decl := range decls {
		if root := b.shapes.Root(decl.Object.Type(), role, decl.Directive.Pos); root != nil {
			list = append(list, Marked{decl.Object.(*types.TypeName), root})
		}
	}
	return list
}

func (b *builder) addGraph(decl load.Decl) {
	d, name := decl.Directive, decl.Object.Name()
	g := &graphBuilder{pkg: b, directive: d, byName: map[string]*Node{}, Graph: &Graph{
		Type:    decl.Object.(*types.TypeName),
		Pos:     d.Pos,
		Name:    cmp.Or(d.Value("name").Text, b.Types.Name()+"."+name),
		Version: cmp.Or(d.Int("version"), 1),
	}}
	named, defined := g.Type.Type().(*types.Named)
	_, isStruct := g.Type.Type().Underlying().(*types.Struct)
	switch {
	case !defined || !isStruct || name == "_":
		b.errorf(d.Pos, "declare it as type "+name+" struct{ … }", "the graph %s is not a struct type of its own", name)
	case named.TypeParams().Len() > 0:
		b.errorf(d.Pos, "drop the type parameters, and hold dependencies in interface fields; the state may be an instance, as in state=Box[string]", "the graph %s is generic", name)
	}
	for _, other := range b.Graphs {
		if other.Name == g.Name {
			b.errorf(d.At("name"), "give each graph its own name=", "%s has the name %q, like %s (at %s), so their threads could not be told apart", name, g.Name, other.Type.Name(), diag.At(other.Pos))
		}
	}
	if v := d.Value("state"); v.Text != "" {
		g.setState(v)
	}
	b.graphs, b.Graphs = append(b.graphs, g), append(b.Graphs, g.Graph)
}

func (g *graphBuilder) setState(v directive.Value) {
	t := g.pkg.ResolveType(v)
	if t == nil {
		return
	}
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		t = pointer.Elem()
		g.pkg.errorf(v.Pos, "use state="+g.pkg.spell(t)+"; nodes get a pointer to it", "the state %s is a pointer", v.Text)
	}
	if types.Identical(t, g.Type.Type()) {
		g.pkg.errorf(v.Pos, "declare a second struct for what is saved, and keep dependencies here", "%s is its own state", v.Text)
		return
	}
	if _, ok := t.Underlying().(*types.Struct); !ok {
		g.pkg.errorf(v.Pos, "make it a field of a struct, and name that struct", "the state %s is not a struct", v.Text)
		return
	}
	g.state, g.State = t, g.pkg.shapes.Root(t, shape.State, v.Pos)
}

// graphOf returns the graph that a node, step, route or turn method belongs to.
func (b *builder) graphOf(decl load.Decl) *graphBuilder {
	method := decl.Object.(*types.Func)
	receiver := analysis.Receiver(method)
	var names []string
	for _, g := range b.graphs {
		if g.Type == receiver {
			return g
		}
		names = append(names, g.Type.Name())
	}
	for _, g := range b.graphs {
		if g.method(method.Name()) == method {
			b.errorf(decl.Directive.Pos, g.promotedFix(method, decl.Directive.Word), "%s is a %s, but it belongs to %s, which %s only embeds", method.Name(), decl.Directive.Noun(), receiver.Name(), g.Type.Name())
			return nil
		}
	}
	if receiver == nil {
		b.errorf(decl.Directive.Pos, "make it a method of a struct in this package", "the receiver of %s does not compile", method.Name())
		return nil
	}
	fix := "put //takeln:graph state=… start=… above " + receiver.Name()
	if len(names) > 0 {
		fix += ", or make this a method of " + diag.Either(names)
	}
	b.errorf(decl.Directive.Pos, fix, "%s is a %s, but its receiver %s is not a graph", method.Name(), decl.Directive.Noun(), receiver.Name())
	return nil
}

// method returns the graph's method of that name, be it promoted from an embedded field, or nil.
func (g *graphBuilder) method(name string) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(g.Type.Type(), true, g.pkg.Types, name)
	if method, ok := obj.(*types.Func); ok {
		return method.Origin()
	}
	return nil
}

// promotedFix says how to make a node, route or turn method of an embedded field's method.
func (g *graphBuilder) promotedFix(method *types.Func, word string) string {
	return fmt.Sprintf("give %s a method %s of its own that calls the embedded one, and put the //takeln:%s there", g.Type.Name(), method.Name(), word)
}

func (g *graphBuilder) addNode(decl load.Decl) {
	name := decl.Object.Name()
	if earlier := g.byName[name]; earlier != nil {
		g.pkg.errorf(g.pkg.Position(decl.Object), "rename or remove one of them", "%s has two nodes named %s (the other is at %s)", g.Type.Name(), name, diag.At(g.pkg.Position(earlier.Method)))
		g.Partial = true
		return
	}
	if naming.Capital(name) == "End" || naming.Capital(name) == naming.End || name == "_" {
		g.pkg.errorf(g.pkg.Position(decl.Object), "rename the method, to Finish for example", "a %s cannot be named %s: END and %s end a path", decl.Directive.Word, name, naming.Constant(g.Type.Name(), naming.End))
	}
	n := &Node{Index: len(g.Nodes), Name: name, Method: decl.Object.(*types.Func), Pos: decl.Directive.Pos, Partial: decl.Directive.Garbled}
	g.Nodes, g.decls, g.names = append(g.Nodes, n), append(g.decls, decl), append(g.names, name)
	g.byName[name] = n
	g.readKeys(n, decl.Directive)
	n.Calls = g.pkg.bodies.Calls(n.Method)
	if decl.Directive.Word == directive.Step {
		g.readStep(n)
		return
	}
	g.readSignature(n, decl.Directive)
	if n.Method.Signature().Params().Len() > 1 {
		n.Writes = g.pkg.bodies.Writes(n.Method, 1)
	}
}
