package shape

import (
	"cmp"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

// enum returns the distinct values of t's constants if they are a list of
// choices. In doubt they are not, as an enum refuses every other value.
func (a *Analyzer) enum(t types.Type) []constant.Value {
	declared := a.constants(t)
	var choices, counted []*types.Const
	for _, c := range declared {
		switch notes := a.src.Constant(c); {
		case notes.Iota && !notes.Bits:
			choices, counted = append(choices, c), append(counted, c)
		case limitOrDefault.MatchString(c.Name()):
		case notes.Bits:
			return nil
		default:
			choices = append(choices, c)
		}
	}
	values := distinctValues(choices)
	isSet := hasInfo(t, types.IsString) && len(values) >= 2
	// Two numbers in a row may as well be two flags.
	isRun := hasInfo(t, types.IsInteger) && (len(distinctValues(counted)) >= 2 || len(values) >= 3 && consecutive(values))
	if !isSet && !isRun {
		return nil
	}
	return distinctValues(declared)
}

// limitOrDefault matches a name whose first or last word says that it is no choice of its own.
var limitOrDefault = regexp.MustCompile(`^(?i:default|max|min|maximum|minimum)($|[^a-z])|(Default|Max|Min|Maximum|Minimum|Limit)$`)

// constants returns those that t's package declares of it, in source order.
func (a *Analyzer) constants(t types.Type) (declared []*types.Const) {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return nil
	}
	// A new version of Go may add to a standard type's constants, though not to the months or the days.
	if home := named.Obj().Pkg(); a.src.Standard(home) && home.Path() != "time" {
		return nil
	}
	positions := map[*types.Const]token.Position{}
	scope := named.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		c, ok := scope.Lookup(name).(*types.Const)
		if ok && types.Identical(c.Type(), t) && c.Val().Kind() != constant.Unknown && (c.Exported() || c.Pkg() == a.pkg) {
			declared, positions[c] = append(declared, c), a.src.Position(c)
		}
	}
	slices.SortStableFunc(declared, func(x, y *types.Const) int {
		return cmp.Or(cmp.Compare(positions[x].Filename, positions[y].Filename), cmp.Compare(positions[x].Line, positions[y].Line))
	})
	return declared
}

func distinctValues(constants []*types.Const) (values []constant.Value) {
	seen := map[string]bool{}
	for _, c := range constants {
		if text := c.Val().ExactString(); !seen[text] {
			values, seen[text] = append(values, c.Val()), true
		}
	}
	return values
}

// consecutive reports whether distinct integers leave no gap.
func consecutive(values []constant.Value) bool {
	least, greatest := values[0], values[0]
	for _, v := range values {
		if constant.Compare(v, token.LSS, least) {
			least = v
		} else if constant.Compare(v, token.GTR, greatest) {
			greatest = v
		}
	}
	return constant.Compare(constant.BinaryOp(greatest, token.SUB, least), token.LSS, constant.MakeInt64(int64(len(values))))
}
