// Package emit writes a package's generated files from its model.
package emit

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/takeln/takeln/gen/internal/emitstate"
	"github.com/takeln/takeln/gen/internal/model"
	"github.com/takeln/takeln/gen/internal/naming"
	"github.com/takeln/takeln/runtime/spec"
)

const (
	specPath       = naming.Runtime + "/spec"
	checkpointPath = "github.com/takeln/takeln/checkpoint"
)

// Files returns the output for a package that has no errors, by the files' names.
func Files(p *model.Package) (map[string][]byte, error) {
	wiring, codecs := newFile(p), newFile(p)
	reserved := slices.Collect(maps.Keys(p.Declared))
	for _, g := range p.Graphs {
		reserved = append(reserved, naming.Constructor(g.Type.Name()))
	}
	scope := emitstate.NewScope([]*jen.File{wiring, codecs}, p.Types, reserved...)
	e := &emitter{file: wiring, Scope: scope, states: emitstate.New(scope)}

	e.versionGuard(wiring)
	e.versionGuard(codecs)
	for _, g := range p.Graphs {
		e.graph(g)
	}
	for _, input := range p.Inputs {
		e.states.Input(input.Shape)
	}
	for _, event := range p.Events {
		e.states.Event(event.Name.Name(), event.Shape)
	}
	e.states.Finish(codecs)

	files := map[string][]byte{}
	for name, file := range map[string]*jen.File{naming.Output: wiring, naming.CodecOutput: codecs} {
		var out bytes.Buffer
		if err := file.Render(&out); err != nil {
			return nil, fmt.Errorf("takelngen wrote invalid code for %s, which is a bug: %w", p.Types.Path(), err)
		}
		files[name] = out.Bytes()
	}
	return files, nil
}

func newFile(p *model.Package) *jen.File {
	file := jen.NewFilePathName(p.Types.Path(), p.Types.Name())
	file.HeaderComment(naming.Header)
	if p.Constraint != "" {
		file.HeaderComment("//go:build " + p.Constraint)
	}
	return file
}

type emitter struct {
	*emitstate.Scope
	file   *jen.File
	states *emitstate.Emitter
}

func (e *emitter) versionGuard(file *jen.File) {
	file.Line()
	file.Comment("// This fails to compile if the runtime is not the one that this file was written for.")
	file.Var().Id("_").Add(e.spec("CurrentOutput")).Op("=").
		Add(e.spec("Output")).Types(jen.Index(jen.Lit(spec.Version)).Struct()).
		Call(jen.Lit("written by another version of takelngen: run go generate"))
}

func (e *emitter) spec(name string) *jen.Statement { return e.Qual(specPath, name) }

// local returns a new mention of a variable.
func (e *emitter) local(name string) *jen.Statement { return jen.Id(e.Local(name)) }

func (e *emitter) ctxParam() *jen.Statement { return e.local("ctx").Add(e.Qual("context", "Context")) }

// comment starts a declaration with the given lines.
func (e *emitter) comment(lines ...string) {
	e.file.Line()
	for _, line := range lines {
		e.file.Comment("// " + line)
	}
}

// fields are the entries of a composite literal, kept in order and each on its own line.
type fields []jen.Code

func (f *fields) set(key string, value jen.Code) { *f = append(*f, jen.Id(key).Op(":").Add(value)) }

func (f fields) literal() *jen.Statement {
	return jen.Custom(jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}, f...)
}
