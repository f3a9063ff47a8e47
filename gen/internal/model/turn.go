package model

import (
	"fmt"
	"go/token"
	"go/types"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/load"
	"github.com/takeln/takeln/gen/internal/shape"
)

func (g *graphBuilder) addTurn(decl load.Decl) {
	method, pos := decl.Object.(*types.Func), decl.Directive.Pos
	if g.Turn != nil {
		g.pkg.errorf(pos, "keep one; for several kinds of message, give its message a field with //takeln:oneof",
			"%s has two turn methods, %s and %s (at %s)", g.Type.Name(), method.Name(), g.Turn.Method.Name(), diag.At(g.Turn.Pos))
		return
	}
	if method.Name() == "_" {
		g.pkg.errorf(g.pkg.Position(method), "rename the method, to Hear for example", "a turn method cannot be named _, as nothing could call it")
	}
	g.Turn = &Turn{Method: method, Pos: pos}
	if g.pkg.ReportSignature(method) {
		return
	}
	if fault := g.turnFault(method); fault != "" {
		g.pkg.errorf(g.pkg.Position(method), fmt.Sprintf("declare it as %s(%s, m Message) error, for a type Message that is marked //takeln:input", method.Name(), g.stateParam()),
			"the turn method %s %s", method.Name(), fault)
		return
	}
	message := method.Signature().Params().At(1)
	g.Turn.Message = message.Type()
	g.Turn.Shape = g.pkg.messageShape(method.Name(), message.Type(), g.pkg.PositionOf(message.Pos()))
}

// turnFault says what is wrong with a turn method's signature, or returns "".
func (g *graphBuilder) turnFault(method *types.Func) string {
	sig := method.Signature()
	params, results := typesOf(sig.Params()), typesOf(sig.Results())
	switch {
	case len(params) > 0 && analysis.IsContext(params[0]):
		return "takes a context, but only edits the state: work that needs one belongs in a node"
	case len(params) != 2 || sig.Variadic():
		return "must take just the state and one message"
	case len(results) != 1 || !analysis.IsError(results[0]):
		return "must return just an error"
	}
	return g.stateFault(params[0])
}

// messageShape returns how t, the message of a turn method, is saved.
// It returns nil if t is no sound input, having reported that.
func (b *builder) messageShape(method string, t types.Type, pos token.Position) *shape.Type {
	takes := fmt.Sprintf("the turn method %s takes %s", method, b.spell(t))
	if pointer, ok := types.Unalias(t).(*types.Pointer); ok {
		b.errorf(pos, "take "+b.spell(pointer.Elem())+" by value", "%s, which is a pointer", takes)
		return nil
	}
	const wrap = "define a struct with a field that holds the value, mark it //takeln:input, and take that"
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil || b.Standard(named.Obj().Pkg()) || named.TypeArgs().Len() > 0 || types.IsInterface(named) {
		b.errorf(pos, wrap, "%s, which cannot be an input", takes)
		return nil
	}

	// Another package's input is modelled as that package sees it, with its unexported fields.
	name, home, shapes := named.Obj(), b.Package.Package, b.shapes
	if name.Pkg() != b.Types {
		var err error
		if home, err = b.Dependency(name.Pkg()); err != nil {
			b.errorf(pos, "run go build, and fix what it reports", "%s, whose package cannot be read: %v", takes, err)
			return nil
		}
		shapes = shape.NewAnalyzer(home.Types, home, &home.Diags)
	}
	var saved *shape.Type
	input, isInput := inputNamed(home, name.Name())
	if isInput {
		saved = shapes.Root(input.Object.Type(), shape.Input, input.Directive.Pos)
	}
	switch {
	case name.Pkg() != b.Types && home.Diags.Failed():
		b.errorf(pos, "run takelngen "+name.Pkg().Path()+", and fix what it reports", "%s, whose package has mistakes", takes)
		return nil
	case !isInput:
		b.errorf(pos, fmt.Sprintf("put //takeln:input above %s (declared at %s), or take an input that holds it", name.Name(), diag.At(b.Position(name))),
			"%s, which is not an input", takes)
	}
	return saved
}

// inputNamed returns the declaration that makes an input of the type that p defines under a name.
func inputNamed(p *load.Package, name string) (load.Decl, bool) {
	for _, decl := range p.Decls {
		if decl.Directive.Word != directive.Input {
			continue
		}
		// The directive may be on an alias of the type.
		if named, ok := types.Unalias(decl.Object.Type()).(*types.Named); ok && named.Obj() == p.Types.Scope().Lookup(name) {
			return decl, true
		}
	}
	return load.Decl{}, false
}
