package model

import (
	"go/constant"
	"go/types"
	"slices"

	"github.com/takeln/takeln/gen/internal/analysis"
	"github.com/takeln/takeln/gen/internal/shape"
	"github.com/takeln/takeln/runtime/spec"
)

// readBodies finds what rests on the code of all the graph's nodes.
func (g *graphBuilder) readBodies() {
	var methods []*types.Func
	for _, n := range g.Nodes {
		methods = append(methods, n.Method)
	}
	g.Signals = g.pkg.bodies.Signals(methods)
	if g.State != nil {
		g.findAssigned()
	}
}

// findAssigned sets each node's Assigns.
func (g *graphBuilder) findAssigned() {
	ruled := slices.DeleteFunc(g.State.Parts(), func(p shape.Part) bool { return p.Field() == nil || p.Field().Merge == nil })
	parts := slices.Concat(ruled, g.State.Transients())
	if len(parts) == 0 {
		return
	}
	fieldsOf := func(a analysis.Assignment) []string { return assignedFields(g.State, parts, a) }
	prover := g.pkg.bodies.NewProver(fieldsOf)
	for _, n := range g.Nodes {
		switch {
		case n.Called(), n.Policy.OnCrash == spec.CrashSkip: // a skipped node assigns nothing
		case n.Each == nil:
			n.Assigns = prover.Assigned(n.Method)
		case !n.Each.Append && n.Each.Into.Path != nil:
			n.Assigns = fieldsOf(analysis.Assignment{Path: n.Each.Into.Path})
		}
	}
}

// assignedFields names those of the parts that an assignment writes, as spec.Merge does.
func assignedFields(state *shape.Type, parts []shape.Part, a analysis.Assignment) (names []string) {
	target, exact := state.Follow(a.Path)
	transient := len(target) > 0 && target[len(target)-1].Type == nil
	if transient && (a.Indirect || !exact) {
		return nil // it changes what the field refers to, which all copies share
	}
	for _, part := range parts {
		switch {
		case startsWith(target, part.Path) && transient == (part.Type == nil):
			key, keyed := keyText(part, a.Key)
			if keyed = keyed && exact && len(target) == len(part.Path); keyed {
				names = append(names, spec.KeyOf(part.Name(), key))
			}
			if keyed || !a.Deletes {
				names = append(names, part.Name())
			}
		case exact && startsWith(part.Path, target) && !mayKeep(state, part, a.CopiedFrom):
			names = append(names, part.Name())
		}
	}
	return names
}

// mayKeep reports whether assigning a struct may only put back the old value of a part within it.
func mayKeep(state *shape.Type, part shape.Part, copiedFrom [][]string) bool {
	return slices.ContainsFunc(copiedFrom, func(path []string) bool {
		source, _ := state.Follow(path)
		return startsWith(part.Path, source)
	})
}

// keyText returns a constant key of a map that merges key by key, if it is a string or an integer.
func keyText(part shape.Part, key constant.Value) (string, bool) {
	switch {
	case key == nil || part.Type == nil || part.Field().Merge.Kind != "keys" || part.Type.Key == nil:
	case part.Type.Key.Kind == shape.String && key.Kind() == constant.String:
		return constant.StringVal(key), true
	case part.Type.Key.Kind == shape.Int || part.Type.Key.Kind == shape.Uint:
		return constant.ToInt(key).ExactString(), true
	}
	return "", false
}

func startsWith(path, prefix []*shape.Field) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}
