package model

import (
	"fmt"
	"go/token"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/takeln/takeln/gen/internal/diag"
)

// A sketch is a graph that a test draws.
type sketch struct {
	Graph
	edges int
}

func (s *sketch) node(name string) *Node {
	if name == "END" {
		return nil
	}
	if i := slices.IndexFunc(s.Nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return s.Nodes[i]
	}
	n := &Node{Index: len(s.Nodes), Name: name, Join: name[0] == 'J'}
	s.Nodes = append(s.Nodes, n)
	return n
}

func (s *sketch) edge(to *Node) Edge {
	s.edges++
	return Edge{to, token.Position{Line: s.edges}}
}

// draw reads edges such as "S=A,B A>P,Q P?A,J Q!H": branches, fixed edges, a choice and a catch.
// The first node is the start, and a name that begins with J is a join's.
func draw(text string) *sketch {
	s := &sketch{}
	for word := range strings.FieldsSeq(text) {
		at := strings.IndexAny(word, "=>?!")
		n := s.node(word[:at])
		for name := range strings.SplitSeq(word[at+1:], ",") {
			if word[at] == '!' {
				n.Catch = new(s.edge(s.node(name)))
			} else {
				n.Next = append(n.Next, s.edge(s.node(name)))
			}
		}
		n.Splits = n.Splits || word[at] == '='
		if word[at] == '?' {
			n.Choice = &Choice{}
		}
	}
	s.Start = []Edge{s.edge(s.Nodes[0])}
	return s
}

// outline writes each split's branches and join, as in "S(A A2|B)J".
func (s *sketch) outline() string {
	var splits []string
	for _, n := range s.Nodes {
		var branches []string
		for _, b := range n.Branches {
			var names []string
			for _, member := range b.Nodes {
				names = append(names, member.Name)
			}
			branches = append(branches, strings.Join(names, " "))
		}
		if n.Splits {
			splits = append(splits, fmt.Sprintf("%s(%s)%s", n.Name, strings.Join(branches, "|"), Edge{To: n.Rejoin}.Target()))
		}
	}
	return strings.Join(splits, " ")
}

func TestBranches(t *testing.T) {
	for name, c := range map[string]struct{ graph, want string }{
		"no join":                    {"S=A,B A>END B>B2", "S(A|B B2)END"},
		"one ends":                   {"S=A,B A>J B>END J>X", "S(A|B)J"},
		"one ends, in a loop":        {"J0>S S=A,B A>J B>END J?J0,END", "S(A|B)J"},
		"a loop to the first node":   {"S=A,B A>A2 A2?A,J B>J", "S(A A2|B)J"},
		"a loop from the join":       {"S=A,B A>J B>J J?S,END", "S(A|B)J"},
		"a join before the split":    {"J?S,END S=A,B A>J B>J", "S(A|B)J"},
		"a join fed from outside":    {"R>S,X S=A,B A>J B>END X>J", "S(A|B)J"},
		"an inner join":              {"S=A,B A>P,Q P>J1 Q>J1 J1>J B>J", "S(A P Q J1|B)J"},
		"only an inner join":         {"S=A,B A>P,Q P>J1 Q>J1 B>END", "S(A P Q J1|B)END"},
		"a join after an inner one":  {"S=A,B A>P,Q P>J1 Q>J1 J1>J B>END", "S(A P Q J1|B)J"},
		"an inner join that loops":   {"S=A,B A>P,Q P>J Q>J J?S,END B>END", "S(A P Q|B)J"},
		"a needless inner join":      {"S=A,B A>J1 J1>J B>J", "S(A J1|B)J"},
		"a join in a loop":           {"S=A,B A>J1 J1?A,END B>END", "S(A J1|B)END"},
		"nested":                     {"S=A,B A=P,Q P>J1 Q>END J1>J B>J", "S(A P Q J1|B)J A(P|Q)J1"},
		"nested, with one join":      {"S=A,B A=P,Q P>J Q>J B>J", "S(A P Q|B)J A(P|Q)J"},
		"a catch that comes back":    {"S=A,B A>J A!H H>J B>J", "S(A H|B)J"},
		"a catch that tries again":   {"S=A,B A>J B>END B!H H>B", "S(A|B H)J"},
		"a catch to the join":        {"S=A,B A>J B>END B!J", "S(A|B)J"},
		"only catches reach a join":  {"S=A,B A!HA B!HB HA>J HB>J", "S(A HA|B HB)J"},
		"a catch that ends":          {"S=A,B A>J A!H H>END B>J", "S(A|B)J"},
		"a catch, and no join":       {"S=A,B A!H H>END B>END", "S(A H|B)END"},
		"a shared catch":             {"S=A,B A>J B>J A!H B!H H>J", "S(A|B)J"},
		"a catch after the join":     {"S=A,B A>J B>END A!H J!H H?J,END", "S(A|B)J"},
		"a catch that splits again":  {"S=A,B A>J B>J A!H H>S", "S(A|B)J"},
		"a catch leaves one split":   {"S=A,B A=P,Q P>J1 Q>J1 J1>J P!H H>J B>J", "S(A P Q J1 H|B)J A(P|Q)J1"},
		"a catch leaves both":        {"S=A,B A=P,Q P>J1 Q>J1 J1>J P!H B>J", "S(A P Q J1|B)J A(P|Q)J1"},
		"a catch stays in the inner": {"S=A,B A=P,Q P!H B>J", "S(A P Q H|B)J A(P H|Q)END"},

		"two branches":        {"S=A,B A>X B>X", "X belongs to two branches"},
		"a catch into one":    {"S=A,B A>X X>J B>J B!X", "X belongs to two branches"},
		"into the middle":     {"R>S,X S=A,B A>X X>J B>J", "R leads to X, in the middle"},
		"from the join":       {"S=A,B A>X X>J B>J J?X,END", "J leads to X, in the middle"},
		"into the first node": {"R>S,A S=A,B", "R leads to A, which only S may start"},
		"into a sibling":      {"S=A,B A>B", "A leads from the branch A of S into the branch B"},
		"past the join":       {"S=A,B A?J,X B>J J>X", "A leads out of the branch A"},
		"back to the split":   {"S=A,B A?S,J B>J", "A leads back to S"},
		"back to the outer":   {"S=A,B A=P,Q P?S,END", "P leads out of the branch P"},
		"two joins":           {"S=A,B A>J1 B>J2", "different joins"},
		"two shared joins":    {"S=A,B,C,D A>J1 B>J1 C>J2 D>J2 J1>J2", "different joins"},
		"the join":            {"S=A,J A>J", "it is the join"},
		"two splits":          {"R?S,T S=A,B T=A,C", "A is a branch of both"},
	} {
		s, found := draw(c.graph), diag.List{}
		s.findBranches(&found)
		if len(found) == 0 && s.outline() != c.want || len(found) > 1 || len(found) == 1 && !strings.Contains(found[0].Message, c.want) {
			t.Errorf("%s: %s gives %s, want %s\n%s", name, c.graph, s.outline(), c.want, found.Format(""))
		}
	}
}

// randomSketch returns a small graph in which any edge may go anywhere, though most go forwards.
func randomSketch(r *rand.Rand) *sketch {
	s := &sketch{}
	count := 4 + r.IntN(7)
	for i := range count {
		s.node(fmt.Sprint("N", i)).Join = i > 2 && r.IntN(3) == 0
	}
	for i, n := range s.Nodes {
		target := func() Edge {
			to := i + 1 + r.IntN(4)
			if r.IntN(12) == 0 {
				to = r.IntN(count)
			}
			if to >= count || r.IntN(8) == 0 {
				return s.edge(nil)
			}
			return s.edge(s.Nodes[to])
		}
		n.Next = []Edge{target()}
		if i == 0 || r.IntN(3) == 0 {
			n.Next = distinct(append(n.Next, target()))
			n.Splits = len(n.onward()) == 2 && (i == 0 || r.IntN(2) == 0)
		}
		if !n.Splits && r.IntN(3) == 0 {
			n.Choice = &Choice{}
		}
		if r.IntN(4) == 0 {
			n.Catch = new(target())
		}
	}
	s.Start = []Edge{s.edge(s.Nodes[0])}
	return s
}

// brokenRule returns a rule that the branch breaks, or "".
func brokenRule(s *sketch, b *Branch) string {
	join := b.Split.Rejoin
	if !b.Holds(b.First) || b.Holds(b.Split) || b.Holds(join) || b.Holds(s.Start[0].To) || join != nil && !join.Join {
		return "a branch holds its first node, and not its split, its join or the start"
	}
	for _, n := range s.Nodes {
		inside := b.Holds(n)
		if inside != slices.Contains(b.Nodes, n) {
			return "branches nest, and do not overlap"
		}
		if inside && slices.ContainsFunc(n.onward(), func(next *Node) bool { return next != join && !b.Holds(next) }) {
			return "only a catch leaves a branch other than for its join"
		}
		if !inside && slices.ContainsFunc(n.Successors(), func(next *Node) bool { return b.Holds(next) && (n != b.Split || next != b.First) }) {
			return "only its split enters a branch"
		}
		if !inside || n.Catch == nil || n.Catch.To == nil || n.Catch.To == join || b.Holds(n.Catch.To) {
			continue
		}
		fromOutside := flood(Targets(s.Start...), (*Node).Successors, func(n *Node) bool { return n != b.First })
		onward := flood([]*Node{n.Catch.To}, (*Node).Successors, func(n *Node) bool { return n == join || !fromOutside[n] })
		afterJoin := join != nil && flood([]*Node{join}, (*Node).Successors, func(n *Node) bool { return n != b.First })[n.Catch.To]
		if !fromOutside[n.Catch.To] && !afterJoin && (join == nil || onward[join]) {
			return "a catch leaves only if its target is reached from outside, or cannot reach the join"
		}
	}
	return ""
}

func TestAcceptedBranchesKeepTheRules(t *testing.T) {
	accepted := 0
	for seed := range uint64(20_000) {
		s, found := randomSketch(rand.New(rand.NewPCG(seed, 0))), diag.List{}
		reached := flood(s.Nodes[:1], (*Node).Successors, func(*Node) bool { return true })
		s.findBranches(&found)
		if len(reached) < len(s.Nodes) {
			continue // package check refuses it
		}
		for _, n := range s.Nodes {
			for _, b := range n.Branches {
				accepted++
				if rule := brokenRule(s, b); rule != "" {
					t.Fatalf("seed %d gives %s, but %s", seed, s.outline(), rule)
				}
			}
		}
	}
	if accepted < 500 {
		t.Errorf("only %d branches were accepted", accepted)
	}
}
