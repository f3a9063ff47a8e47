package shape

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/takeln/takeln/runtime/codec"
)

// addMembers flattens embedded structs as encoding/json does. Where that would
// drop a field whose name another has taken, this saves it as Embedded.Name.
func (s *Type) addMembers() {
	var dropped []Name
	var flatten func(t *Type, path []*Field, open []*Type)
	flatten = func(t *Type, path []*Field, open []*Type) {
		dropped = append(dropped, t.dropped...)
		for _, f := range t.Fields {
			if f.Type == nil {
				continue
			}
			path := append(slices.Clip(path), f)
			inner := f.Type
			if inner.Kind == Pointer {
				inner = inner.Elem
			}
			if !f.Var.Embedded() || f.savedAs != "" || inner.Kind != Struct || slices.Contains(open, inner) {
				s.Members = append(s.Members, &Member{Name: cmp.Or(f.savedAs, f.Name()), Path: path})
				continue
			}
			first := len(s.Members)
			flatten(inner, path, append(open, inner))
			always := func(m *Member) bool {
				return !m.Marker && !m.Field().Optional && len(m.Embedding()) == len((&Member{Path: path, Marker: true}).Embedding())
			}
			if f.Type.Kind == Pointer && !slices.ContainsFunc(s.Members[first:], always) {
				s.Members = append(s.Members, &Member{Name: codec.Reserved + GoPath(path), Path: path, Marker: true})
			}
		}
	}
	flatten(s, nil, []*Type{s})
	s.settleNames()
	s.addFormerNames(dropped)
}

// GoPath joins the names of fields, as in Plan.Title.
func GoPath(path []*Field) string {
	names := make([]string, len(path))
	for i, f := range path {
		names[i] = f.Name()
	}
	return strings.Join(names, ".")
}

// rank orders the claims to one name: the shallowest wins, then the tagged.
func (m *Member) rank() (rank int) {
	for _, f := range m.Path {
		rank += 2 * (1 + f.depth)
	}
	if m.Field().savedAs == "" {
		rank++
	}
	return rank
}

func (s *Type) settleNames() {
	claims := map[string][]*Member{}
	for _, m := range s.Members {
		claims[m.Name] = append(claims[m.Name], m)
	}
	taken := map[string]*Member{}
	for _, m := range s.Members {
		if slices.ContainsFunc(claims[m.Name], func(rival *Member) bool { return rival != m && rival.rank() <= m.rank() }) && len(m.Path) > 1 {
			m.Name = GoPath(m.Path[:len(m.Path)-1]) + "." + m.Name
		}
		f := m.Field()
		if rival := taken[m.Name]; rival != nil {
			s.problems = append(s.problems, problem{
				pos: f.pos, reason: fmt.Sprintf("%s and %s are both saved as %q", rival.Field().Name(), f.Name(), rival.Name[strings.LastIndex(rival.Name, ".")+1:]),
				fix: "give one of them another name in its json tag",
			})
		} else if !m.Marker && strings.HasPrefix(m.Name, codec.Reserved) {
			s.problems = append(s.problems, problem{
				pos: f.pos, reason: fmt.Sprintf("%s is saved as %q, but names that start with %s are reserved", f.Name(), m.Name, codec.Reserved),
				fix: "give it another name in its json tag",
			})
		}
		taken[m.Name] = m
	}
}

// addFormerNames checks that each was and dropped name has one meaning.
func (s *Type) addFormerNames(dropped []Name) {
	meanings := map[string]*Member{} // nil stands for dropped
	claim := func(directive string, name Name, owner *Member) bool {
		complain := func(reason, fix string) bool {
			s.problems = append(s.problems, problem{pos: name.Pos, reason: directive + " " + name.Text + reason, fix: fix})
			return false
		}
		if i := slices.IndexFunc(s.Members, func(m *Member) bool { return m != owner && m.Name == name.Text }); i >= 0 {
			return complain(fmt.Sprintf(" names data that still loads into the field %s", GoPath(s.Members[i].Path)),
				"save that field under a new name, or raise version= and write a //takeln:migrate function")
		}
		earlier, claimed := meanings[codec.Fold(name.Text)]
		if claimed && earlier != owner {
			return complain(" names data that another was or dropped already claims", "remove one of them")
		}
		meanings[codec.Fold(name.Text)] = owner
		return !claimed
	}
	for _, m := range s.Members {
		for _, name := range m.Field().was {
			if !m.Marker && claim("was", name, m) {
				m.Was = append(m.Was, name.Text)
			}
		}
	}
	for _, name := range dropped {
		if claim("dropped", name, nil) {
			s.Dropped = append(s.Dropped, name.Text)
		}
	}
}
