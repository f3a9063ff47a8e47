package check

import (
	"fmt"
	"go/scanner"
	"go/token"
	"go/types"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/naming"
)

// names reports generated names that clash with the user's, or with each other.
func names(p *model.Package) {
	type origin struct {
		of  string
		pos token.Position
	}
	generated := map[string]origin{}
	declare := func(name, of string, pos token.Position) {
		if other, clash := generated[name]; clash {
			p.Diags.Add(pos, fmt.Sprintf("%s and %s (at %s) would both generate the name %s", of, other.of, diag.At(other.pos), name), "rename one of them")
			return
		}
		generated[name] = origin{of, pos}
		for _, taken := range []map[string]token.Position{p.Declared, p.Imported} {
			if at, clash := taken[name]; clash {
				p.Diags.Add(at, fmt.Sprintf("%s is also the name that takelngen generates for %s (at %s)", name, of, diag.At(pos)), "remove this declaration to use the generated one, or rename it")
			}
		}
	}
	for _, g := range p.Graphs {
		graph := g.Type.Name()
		for _, name := range []string{naming.Constructor(graph), naming.NodeType(graph), naming.Constant(graph, naming.End)} {
			declare(name, "the graph "+graph, g.Pos)
		}
		if g.HasRunner() {
			declare(naming.Runner(graph), "the graph "+graph, g.Pos)
		}
		for _, n := range g.Nodes {
			// A node named End has been reported.
			if name := naming.Constant(graph, n.Name); name != naming.Constant(graph, naming.End) {
				declare(name, "the node "+n.Name, p.Position(n.Method))
			}
		}
	}
}

// Shadowing reports each of Go's predeclared names that the package redefines and its generated code needs.
func Shadowing(p *model.Package, output []byte) {
	hidden := map[string]token.Position{}
	for _, name := range types.Universe.Names() {
		if pos, ok := p.Declared[name]; ok {
			hidden[name] = pos
		}
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(output)), output, nil, 0)
	for previous := token.ILLEGAL; len(hidden) > 0 && previous != token.EOF; {
		_, tok, name := s.Scan()
		if pos, ok := hidden[name]; ok && tok == token.IDENT && previous != token.PERIOD {
			p.Diags.Add(pos, "this hides Go's own "+name+", which the generated code needs", "rename it")
			delete(hidden, name)
		}
		previous = tok
	}
}
