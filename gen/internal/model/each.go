package model

import (
	"fmt"
	"go/types"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/directive"
	"github.com/takeln/takeln/gen/internal/naming"
)

// readEach resolves the fields of an each= node, and checks its signature against them.
func (g *graphBuilder) readEach(n *Node, d *directive.Directive) {
	each := &Each{Append: d.Has("append"), Limit: d.Int("limit")}
	n.Each, n.Dynamic = each, g.takesRunner(n.Method.Signature())
	target := "into"
	if each.Append {
		target = "append"
	}
	if d.Has("into") == d.Has("append") && !d.Garbled {
		g.pkg.errorf(d.At("each"), "use into=F to replace a field with the results, or append=F to add them to it", "%s has each=, so it needs exactly one of into= and append=", n.Name)
	}
	if d.Has("id") != d.Has("needs") && !d.Garbled {
		g.pkg.errorf(d.At("each"), "name both fields of the item, as in id=ID needs=After", "%s has only one of id= and needs=", n.Name)
	}
	item := g.readList(&each.From, d.Value("each"))
	result := g.readList(&each.Into, d.Value(target))
	if item == nil || result == nil {
		return
	}
	each.Item = g.pkg.shapes.Element(g.State, each.From.Path, item, each.From.Pos)
	each.Result = g.pkg.shapes.Element(g.State, each.Into.Path, result, each.Into.Pos)
	planned := d.Has("id") || d.Has("needs")
	if planned {
		g.readPlan(each, item, d)
	}
	if fault := g.eachFault(n, item, result, planned); fault != "" {
		params := fmt.Sprintf("ctx context.Context, %s, item %s", g.stateParam(), g.pkg.spell(item))
		if planned {
			params += ", needed []" + g.pkg.spell(result)
		}
		if n.Dynamic {
			params += ", run " + naming.Runner(g.Type.Name())
		}
		g.pkg.errorf(g.pkg.Position(n.Method), fmt.Sprintf("declare it as %s(%s) (%s, error)", n.Name, params, g.pkg.spell(result)), "the node %s %s", n.Name, fault)
	}
}

func (g *graphBuilder) eachFault(n *Node, item, result types.Type, planned bool) string {
	sig := n.Method.Signature()
	params, results := typesOf(sig.Params()), typesOf(sig.Results())
	if n.Dynamic {
		params = params[:len(params)-1]
	}
	switch fault := g.leadingFault(sig); {
	case fault != "":
		return fault
	case len(params) < 3:
		return "has each=, but takes no item"
	case !types.Identical(params[2], item):
		return fmt.Sprintf("takes %s, but the items of %s are %s", g.pkg.spell(params[2]), n.Each.From.Text, g.pkg.spell(item))
	case !planned && len(params) > 3:
		return "takes more than an item, but has no id= and needs="
	case planned && (len(params) != 4 || !types.Identical(params[3], types.NewSlice(result))):
		return "has needs=, so it must take the results that a task needs"
	case len(results) != 2 || !analysis.IsError(results[1]):
		return "must return a result and an error"
	case !types.Identical(results[0], result):
		return fmt.Sprintf("returns %s, but the items of %s are %s", g.pkg.spell(results[0]), n.Each.Into.Text, g.pkg.spell(result))
	}
	return ""
}

// readList resolves a saved slice of the state into dst, and returns its element type or nil.
func (g *graphBuilder) readList(dst *Field, v directive.Value) types.Type {
	field := g.savedField(g.state, v)
	if field == nil {
		return nil
	}
	list, ok := field.Type.Underlying().(*types.Slice)
	if !ok {
		g.pkg.errorf(v.Pos, "name a field that is a slice", "%s is %s, not a slice", v.Text, g.pkg.spell(field.Type))
		return nil
	}
	if g.State != nil && len(g.State.Writes(field.Path)) == 0 {
		g.pkg.errorf(v.Pos, "remove its transient tag, or name another field", "%s is not saved, so it would be empty after a restart", v.Text)
		return nil
	}
	*dst = *field
	return list.Elem()
}

func (g *graphBuilder) readPlan(each *Each, task types.Type, d *directive.Directive) {
	if pointer, ok := types.Unalias(task).(*types.Pointer); ok {
		task = pointer.Elem()
	}
	isString := func(t types.Type) bool { return types.Identical(t.Underlying(), types.Typ[types.String]) }
	if each.ID = g.savedField(task, d.Value("id")); each.ID != nil && !isString(each.ID.Type) {
		g.pkg.errorf(each.ID.Pos, "make it a string", "the id field %s is %s", each.ID.Text, g.pkg.spell(each.ID.Type))
	}
	if each.Needs = g.savedField(task, d.Value("needs")); each.Needs != nil {
		if list, ok := each.Needs.Type.Underlying().(*types.Slice); !ok || !isString(list.Elem()) {
			g.pkg.errorf(each.Needs.Pos, "make it a []string of ids", "the needs field %s is %s", each.Needs.Text, g.pkg.spell(each.Needs.Type))
		}
	}
}

// savedField resolves a field of the state or of an item. It returns nil if that fails.
func (g *graphBuilder) savedField(t types.Type, v directive.Value) *Field {
	field := g.field(t, v, g.unknownFieldFix)
	if field != nil && field.Indirect {
		g.pkg.errorf(v.Pos, "hold the struct by value", "%s lies behind a pointer, which may be nil", v.Text)
		return nil
	}
	return field
}

func (g *graphBuilder) unknownFieldFix(t types.Type, name string) string {
	var names []string
	for _, f := range g.selectable(t) {
		names = append(names, f.Name())
	}
	if meant := diag.Closest(name, names); meant != "" {
		return "did you mean " + meant + "?"
	}
	if len(names) == 0 {
		return "use a struct that has the field"
	}
	return "use " + diag.Either(names)
}
