package model

import (
	"fmt"
	"go/token"
	"slices"

	"github.com/takeln/takeln/gen/internal/diag"
)

// An inlet is an edge as its target sees it.
type inlet struct {
	// from is nil for start= and oncancel=.
	from *Node
	// name is what a message calls its source.
	name string
	pos  token.Position
}

// inlets returns the edges that lead to n.
func (g *Graph) inlets(n *Node) []inlet {
	var inlets []inlet
	add := func(from *Node, name string, edges ...Edge) {
		for _, e := range edges {
			if e.To == n {
				inlets = append(inlets, inlet{from, name, e.Pos})
			}
		}
	}
	add(nil, "start=", g.Start...)
	add(nil, "oncancel=", g.OnCancel...)
	for _, from := range g.Nodes {
		add(from, from.Name, from.Next...)
		if from.Catch != nil {
			add(from, "the catch of "+from.Name, *from.Catch)
		}
	}
	return inlets
}

// checkEdges reports the edges that enter a branch other than from its split, or leave it other than for its join.
func (s *split) checkEdges() {
	reported := nodeSet{}
	for _, b := range s.node.Branches {
		members := nodeSet{}
		for _, n := range b.Nodes {
			members[n] = true
		}
		s.checkFirst(b, members)
		for _, n := range b.Nodes {
			for _, e := range n.Next {
				stray := e.To != nil && !members[e.To] && e.To != s.node.Rejoin && !slices.Contains(s.firsts, e.To)
				// A nested split has reported the edges that leave its own branches.
				if stray && !reported[e.To] && (n.Branch == b || e.To == n.Branch.Split.Rejoin) {
					reported[e.To] = true
					s.reportStray(b, n, e)
				}
			}
		}
		s.checkJoins(b)
	}
}

func (s *split) errorf(pos token.Position, fix, format string, args ...any) {
	s.found.Add(pos, fmt.Sprintf(format, args...), fix)
}

// describe names a branch in a message.
func (b *Branch) describe() string { return "the branch " + b.First.Name + " of " + b.Split.Name }

// checkFirst reports the edges to a branch's first node from anywhere but its split and its own nodes.
func (s *split) checkFirst(b *Branch, members nodeSet) {
	first := b.First.Name
	own := s.node.Next[slices.Index(s.firsts, b.First)].Pos
	for _, in := range s.inlets(b.First) {
		switch {
		case in.pos == own || members[in.from]:
		case in.from != nil && in.from.Splits && slices.Contains(in.from.onward(), b.First):
			if diag.Compare(own, in.pos) > 0 {
				s.errorf(own, "give each split its own nodes, which may call one method; or have both lead to one node that has the branches=",
					"%s is a branch of both %s and %s (at %s)", first, s.node.Name, in.from.Name, diag.At(in.pos))
			}
		case b.First.Join && s.branchOf(in.from) != nil:
			s.errorf(own, fmt.Sprintf("remove %s from branches=; it runs once the branches that lead to it have ended", first),
				"%s is a branch of %s, but it is the join that the branch %s leads to", first, s.node.Name, s.branchOf(in.from).Name)
		case s.branchOf(in.from) != nil:
			s.errorf(in.pos, "have both lead to a join, which has join or after=; or put the two in one branch",
				"%s leads from the branch %s of %s into the branch %s", in.name, s.branchOf(in.from).Name, s.node.Name, first)
		default:
			s.errorf(in.pos, fmt.Sprintf("lead to %s to start all its branches, or to a node of its own that does the work of %s", s.node.Name, first),
				"%s leads to %s, which only %s may start, as one of its branches (at %s)", in.name, first, s.node.Name, diag.At(own))
		}
	}
}

// branchOf returns the first node of the branch that owns n, or nil.
func (s *split) branchOf(n *Node) *Node {
	for _, first := range s.firsts {
		if s.owned[first][n] {
			return first
		}
	}
	return nil
}

// reportStray reports an edge from n, in b, to a node that is neither b's nor the join.
func (s *split) reportStray(b *Branch, n *Node, e Edge) {
	to, join := e.To, s.node.Rejoin
	onward := "give the branches a join, which has join or after=, and go on from there"
	if join != nil {
		onward = "lead to the branches' join " + join.Name + ", and go on from there"
	}
	if to == s.node {
		s.errorf(e.Pos, onward, "%s leads back to %s from inside its branch %s", n.Name, to.Name, b.First.Name)
		return
	}
	other := s.otherInlet(b, to)
	rival := s.branchOf(other.from)
	switch {
	case to.Join && join != nil && (rival != nil || !s.leadsTo(to, join)):
		s.reportJoins(to)
	case rival != nil:
		s.errorf(to.Pos, fmt.Sprintf("add join or after= to make %s the join where they meet, or give each branch a node of its own; to stop all the branches and go there, fail into catch=%[1]s", to.Name),
			"%s belongs to two branches of %s, %s and %s: %s (at %s) and %s (at %s) both lead to it",
			to.Name, s.node.Name, b.First.Name, rival.Name, n.Name, diag.At(e.Pos), other.name, diag.At(other.pos))
	case s.leadsTo(to, join):
		s.errorf(other.pos, fmt.Sprintf("lead to %s or to the join %s, or to a node of its own that does the work of %s", s.node.Name, join.Name, to.Name),
			"%s leads to %s, in the middle of %s (at %s)", other.name, to.Name, b.describe(), diag.At(e.Pos))
	default:
		s.errorf(e.Pos, onward+"; or give the branch a node of its own",
			"%s leads out of %s to %s, which %s also leads to (at %s)", n.Name, b.describe(), to.Name, other.name, diag.At(other.pos))
	}
}

// otherInlet returns the edge that best shows why b does not own n, which it leads to.
func (s *split) otherInlet(b *Branch, n *Node) inlet {
	others := slices.DeleteFunc(s.inlets(n), func(in inlet) bool { return s.owned[b.First][in.from] })
	i := slices.IndexFunc(others, func(in inlet) bool { return s.branchOf(in.from) != nil })
	if i < 0 {
		i = slices.IndexFunc(others, func(in inlet) bool { return !s.leadsTo(n, in.from) })
	}
	return others[max(i, 0)]
}

// checkJoins reports a join at which b ends, and from which it does not go on to the shared one.
func (s *split) checkJoins(b *Branch) {
	for _, join := range s.firstJoins(b.First, (*Node).onward) {
		if s.owned[b.First][join] && !s.leadsTo(join, s.node.Rejoin) {
			s.reportJoins(join)
		}
	}
}

func (s *split) reportJoins(other *Node) {
	s.errorf(other.Pos, fmt.Sprintf("lead them all to one join or to END; if %s is a node within one branch, lead to it with next= and make it no join; to join only some branches, nest a second branches=", other.Name),
		"the branches of %s reach different joins, %s and %s (at %s)", s.node.Name, other.Name, s.node.Rejoin.Name, diag.At(s.node.Rejoin.Pos))
}
