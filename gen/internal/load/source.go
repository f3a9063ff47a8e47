package load

import (
	"go/types"
	"path/filepath"
	"strings"

	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/shape"
)

// Field implements [shape.Source]. Like [Package.Type], it leaves out the
// standard library's comments, which change with the version of Go.
func (p *Package) Field(v *types.Var) shape.FieldNotes {
	f, n := p.noteOf(v)
	if n == nil || p.Standard(v.Pkg()) {
		return shape.FieldNotes{}
	}
	return shape.FieldNotes{Doc: n.doc(), Merge: p.mergeRule(f, v.Pkg(), n), Was: n.names(directive.Was), OneOf: p.oneOf(f, v.Pkg(), n)}
}

// Type implements [shape.Source].
func (p *Package) Type(t *types.TypeName) shape.TypeNotes {
	f, n := p.noteOf(t)
	if n == nil || p.Standard(t.Pkg()) {
		return shape.TypeNotes{}
	}
	return shape.TypeNotes{Doc: n.doc(), Dropped: n.names(directive.Dropped), OneOf: p.oneOf(f, t.Pkg(), n)}
}

// fileOf returns the source of a declaration in any package, or nil.
func (p *Package) fileOf(obj types.Object) *file {
	if obj.Pkg() == nil || !obj.Pos().IsValid() {
		return nil
	}
	path := p.PositionOf(obj.Pos()).Filename
	if meta := p.loader.deps[obj.Pkg().Path()]; meta != nil && obj.Pkg() != p.Types {
		// Export data may hold a trimmed path.
		path = filepath.Join(meta.Dir, filepath.Base(path))
	}
	f, seen := p.byName[path]
	if !seen {
		// The stand-in and cgo's own files have no source, and so no comments.
		if obj.Pkg() != p.Types {
			f, _ = parseFile(p.loader.fset, path)
		}
		p.byName[path] = f
	}
	return f
}

// noteOf finds a type or field of any package in its source. From then on, the mistakes in that file count.
func (p *Package) noteOf(obj types.Object) (*file, *note) {
	f := p.fileOf(obj)
	if f == nil {
		return nil, nil
	}
	n := f.notes[noteKey{p.loader.fset.Position(obj.Pos()).Line, obj.Name()}]
	if n != nil {
		p.report(f)
	}
	return f, n
}

// report passes on a file's mistakes, once.
func (p *Package) report(f *file) {
	p.Diags = append(p.Diags, f.diags...)
	f.diags = nil
}

func (n *note) doc() string {
	for _, group := range n.groups {
		if text := strings.TrimSpace(group.Text()); text != "" {
			return text
		}
	}
	return ""
}

func (n *note) names(word string) []shape.Name {
	var names []shape.Name
	for _, d := range n.directives {
		if d.Word == word {
			for _, v := range d.Operands {
				names = append(names, shape.Name(v))
			}
		}
	}
	return names
}

func (p *Package) oneOf(f *file, home *types.Package, n *note) *shape.OneOf {
	var list *shape.OneOf
	for _, d := range n.directives {
		if d.Word != directive.OneOf {
			continue
		}
		if list == nil {
			list = &shape.OneOf{Pos: d.Pos}
		}
		for _, v := range d.Operands {
			if t := p.resolveType(f, home, v); t != nil {
				list.Types = append(list.Types, t)
			}
		}
	}
	return list
}

func (p *Package) mergeRule(f *file, home *types.Package, n *note) *shape.MergeRule {
	for _, d := range n.directives {
		if d.Word != directive.Merge {
			continue
		}
		rule := &shape.MergeRule{Kind: d.Rule(), Pos: d.Pos}
		if name := d.Value("func"); name.Text != "" {
			rule.Func = p.resolveFunc(f, home, name)
		}
		// A bad rule has been reported. One that fits every type keeps it from also showing as a conflict.
		if rule.Kind == "" || rule.Kind == "func" && rule.Func == nil {
			rule.Kind = "last"
		}
		return rule
	}
	return nil
}
