package load

import (
	"fmt"
	"go/ast"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
)

// A holder is a kind of declaration, in the words of a message.
type holder string

const (
	onMethod    holder = "method"
	onFunction  holder = "function"
	onStruct    holder = "struct"
	onInterface holder = "interface"
	onOtherType holder = "type"
	onField     holder = "field"
)

// homes says where each word belongs. A type written in terms of another may be of any kind.
var homes = map[string]struct {
	holders []holder
	place   string
}{
	directive.Graph:   {[]holder{onStruct, onOtherType}, "a struct type"},
	directive.Node:    {[]holder{onMethod}, "a method of the graph's struct"},
	directive.Step:    {[]holder{onMethod}, "a method of the graph's struct"},
	directive.Route:   {[]holder{onMethod}, "a method of the graph's struct"},
	directive.Turn:    {[]holder{onMethod}, "a method of the graph's struct"},
	directive.Merge:   {[]holder{onField}, "a field of the state"},
	directive.Input:   {[]holder{onStruct, onOtherType}, "a top-level concrete type"},
	directive.Event:   {[]holder{onStruct, onOtherType}, "a top-level concrete type"},
	directive.OneOf:   {[]holder{onInterface, onOtherType, onField}, "an interface type, or a field that holds one"},
	directive.Was:     {[]holder{onField, onMethod}, "a field, a node or a step"},
	directive.Dropped: {[]holder{onStruct, onOtherType}, "the struct that had the field"},
	directive.Migrate: {[]holder{onFunction}, "a function that is not a method"},
}

// An attacher gives each directive of a file to the declaration that it is on.
type attacher struct {
	*file
	// loose holds the directives that no declaration has claimed yet.
	loose map[*ast.CommentGroup][]*directive.Directive
}

func (f *file) attachDirectives() {
	a := attacher{f, map[*ast.CommentGroup][]*directive.Directive{}}
	for _, group := range f.syntax.Comments {
		a.parseGroup(group)
	}
	for _, decl := range f.syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok {
			a.attachToFunc(fn)
		}
	}
	for spec, decl := range f.typeSpecs() {
		a.attachToType(spec, decl)
	}
	slices.SortStableFunc(f.roots, func(x, y root) int { return int(x.name.Pos() - y.name.Pos()) })
	for group, strays := range a.loose {
		for _, d := range strays {
			f.diags.Add(d.Pos, "//takeln:"+d.Word+" is not on "+homes[d.Word].place, a.strayFix(group, d))
		}
	}
	if !f.first.IsValid() && len(f.diags) > 0 {
		f.first = f.diags[0].Pos
	}
}

func (a attacher) parseGroup(group *ast.CommentGroup) {
	var prose []*ast.Comment
	for _, comment := range group.List {
		d := directive.Parse(comment.Text, a.position(comment.Slash), &a.diags)
		if d == nil {
			prose = append(prose, comment)
			continue
		}
		if !a.first.IsValid() {
			a.first = d.Pos
		}
		a.loose[group] = append(a.loose[group], d)
	}
	if found := a.loose[group]; len(found) > 0 {
		for _, comment := range prose {
			found[0].CheckContinuation(comment.Text, a.position(comment.Slash), &a.diags)
		}
	}
}

func (a attacher) strayFix(group *ast.CommentGroup, d *directive.Directive) string {
	for _, decl := range a.syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Pos() < group.Pos() && group.End() < fn.End() {
			return "move it out of " + fn.Name.Name + ": directives go above top-level declarations and their fields"
		}
	}
	return "put it directly above " + homes[d.Word].place + ", with no blank line between"
}

// claim returns the directives in groups that belong on a holder of this kind, and reports the others.
func (a attacher) claim(kind holder, name string, groups ...*ast.CommentGroup) []*directive.Directive {
	var claimed []*directive.Directive
	for _, group := range groups {
		for _, d := range a.loose[group] {
			repeatable := d.Word == directive.Was || d.Word == directive.Dropped || d.Word == directive.OneOf
			earlier := slices.IndexFunc(claimed, func(c *directive.Directive) bool { return c.Word == d.Word })
			switch {
			case !slices.Contains(homes[d.Word].holders, kind):
				a.diags.Add(d.Pos, fmt.Sprintf("//takeln:%s is on the %s %s", d.Word, kind, name), "move it to "+homes[d.Word].place)
			case earlier >= 0 && !repeatable:
				a.diags.Add(d.Pos, fmt.Sprintf("%s already has a //takeln:%s (at %s)", name, d.Word, diag.At(claimed[earlier].Pos)), "keep one, with all that it should say on one line")
				claimed[earlier].Garbled = true
			default:
				claimed = append(claimed, d)
			}
		}
		delete(a.loose, group)
	}
	return claimed
}

func (a attacher) attachToFunc(fn *ast.FuncDecl) {
	kind, r := onFunction, root{name: fn.Name, signature: fn.Type}
	if fn.Recv.NumFields() > 0 {
		kind, r.receiver = onMethod, BaseName(fn.Recv.List[0].Type)
	}
	for _, d := range a.claim(kind, fn.Name.Name, fn.Doc) {
		switch {
		case d.Word == directive.Was:
			r.was = append(r.was, d.Operands...)
		case r.directive == nil:
			r.directive = d
		case d.Word == directive.Turn || r.directive.Word == directive.Turn:
			a.diags.Add(d.Pos, fmt.Sprintf("%s is marked as both a %s and a %s", fn.Name.Name, r.directive.Noun(), d.Noun()),
				"keep one; the turn method puts a message into the state, and then the graph runs from its start")
		case d.Word == directive.Step || r.directive.Word == directive.Step:
			a.diags.Add(d.Pos, fmt.Sprintf("%s is marked as both a %s and a %s", fn.Name.Name, r.directive.Noun(), d.Noun()),
				"keep one; a step has no edges, and runs when a node calls it")
		default:
			a.diags.Add(d.Pos, fn.Name.Name+" is marked as both a node and a route", "keep one; a node can pick its successor by returning it")
		}
	}
	if len(r.was) > 0 && (r.directive == nil || r.directive.Word != directive.Node && r.directive.Word != directive.Step) {
		a.diags.Add(r.was[0].Pos, "//takeln:was is on "+fn.Name.Name+", which is not a node or a step", "remove it; only the names of nodes, steps and fields are saved")
	}
	if r.directive != nil {
		a.roots = append(a.roots, r)
	}
}

func (a attacher) attachToType(spec *ast.TypeSpec, decl *ast.GenDecl) {
	groups := []*ast.CommentGroup{spec.Doc, spec.Comment}
	if len(decl.Specs) == 1 {
		groups = slices.Insert(groups, 0, decl.Doc)
	}
	kind := onOtherType
	switch spec.Type.(type) {
	case *ast.StructType:
		kind = onStruct
	case *ast.InterfaceType:
		kind = onInterface
	}
	directives := a.claim(kind, spec.Name.Name, groups...)
	a.addNote(spec.Name, groups, directives)
	for _, d := range directives {
		if d.Word == directive.Graph || d.Word == directive.Input || d.Word == directive.Event {
			a.roots = append(a.roots, root{name: spec.Name, directive: d})
		}
	}
	isGraph := slices.ContainsFunc(directives, func(d *directive.Directive) bool { return d.Word == directive.Graph })
	ast.Inspect(spec.Type, func(n ast.Node) bool {
		if s, ok := n.(*ast.StructType); ok {
			for _, field := range s.Fields.List {
				for _, d := range a.attachToField(field) {
					if isGraph {
						a.diags.Add(d.Pos, "//takeln:"+d.Word+" is on a field of the graph "+spec.Name.Name+", whose fields are not saved", "move the field to the state")
					}
				}
			}
		}
		return true
	})
}

func (a attacher) attachToField(field *ast.Field) []*directive.Directive {
	names := field.Names
	if embedded := BaseIdent(field.Type); len(names) == 0 && embedded != nil {
		names = []*ast.Ident{embedded}
	}
	if len(names) == 0 {
		return nil
	}
	if field.Comment != nil && a.loose[field.Comment] == nil {
		for _, comment := range field.Comment.List {
			directive.CheckBuried(comment.Text, a.position(comment.Slash), &a.diags)
		}
	}
	groups := []*ast.CommentGroup{field.Doc, field.Comment}
	directives := a.claim(onField, names[0].Name, groups...)
	for _, name := range names {
		a.addNote(name, groups, directives)
	}
	return directives
}

func (a attacher) addNote(name *ast.Ident, groups []*ast.CommentGroup, directives []*directive.Directive) {
	key := noteKey{a.fset.Position(name.Pos()).Line, name.Name}
	if a.notes[key] == nil {
		a.notes[key] = &note{pos: a.position(name.Pos()), groups: groups, directives: directives}
	}
}
