package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/takeln/takeln/internal/journal"
)

// A Branch is where one branch of a thread's own graph stands, until it merges.
type Branch struct {
	// Name is that of its first node, and Within that of the branch that it is inside, if any.
	Name   string     `json:"name"`
	Within string     `json:"within,omitempty"`
	Status NodeStatus `json:"status"`
	// After has the nodes of its last whole wave, and Nodes those of its present one.
	After []string     `json:"after,omitempty"`
	Nodes []BranchNode `json:"nodes,omitempty"`
	// Reached has the joins that it has come to.
	Reached []string `json:"reached,omitempty"`
	// LeftBy is the node whose catch has left the branch.
	LeftBy string `json:"leftBy,omitempty"`
	// Cost includes that of the branches inside it.
	Cost float64 `json:"cost"`
	// Changes lead from the state before the branches to its own, as of its last whole wave.
	Changes []Change `json:"changes,omitempty"`
}

// A BranchNode is a node of a branch's present wave.
type BranchNode struct {
	Name   string     `json:"name"`
	Status NodeStatus `json:"status"`
}

// Title names the branch for a person.
func (b *Branch) Title() string { return branchTitle(b.Name, b.Within) }

func branchTitle(name, within string) string {
	if within != "" {
		return "Branch " + name + ", within " + within
	}
	return "Branch " + name
}

// Progress says how far the branch has come.
func (b *Branch) Progress() string {
	var parts []string
	if len(b.After) > 0 {
		parts = append(parts, "past "+strings.Join(b.After, ", "))
	}
	for _, n := range b.Nodes {
		parts = append(parts, n.Name+" "+string(n.Status))
	}
	if len(b.Reached) > 0 {
		parts = append(parts, "has reached "+strings.Join(b.Reached, ", "))
	}
	if b.LeftBy != "" {
		parts = append(parts, "left by the catch of "+b.LeftBy)
	}
	return strings.Join(parts, "; ")
}

// Branches returns those that have not merged, each before the ones inside it.
func (t *Thread) Branches() (branches []Branch, err error) {
	hidden := secrets{}.with(t.description.Secrets)
	for _, task := range branchesIn(t.view.Root) {
		b := t.branch(task)
		if b.Changes, err = hidden.between(&task.Parent.Scope.State, &task.Scope.State); err != nil {
			return nil, fmt.Errorf("the branch %s of thread %q: %w", b.Name, t.Thread, err)
		}
		branches = append(branches, b)
	}
	return branches, nil
}

func (t *Thread) branch(task *journal.Task) Branch {
	b := Branch{Name: task.Name, Within: task.Parent.BranchName(), Status: t.statusOf(task), Cost: task.Spent.Float(), LeftBy: t.leaver(task)}
	for _, node := range task.Scope.Before {
		if node.Kind == journal.Branch {
			b.After = append(b.After, "the branch "+node.Name)
		} else {
			b.After = append(b.After, node.Name)
		}
	}
	for _, node := range task.Children {
		if node.Kind == journal.Node {
			b.Nodes = append(b.Nodes, BranchNode{node.Name, t.statusOf(node)})
		}
	}
	for _, held := range task.Scope.Held {
		if !task.Left() {
			b.Reached = append(b.Reached, held.Node)
		}
	}
	return b
}

// leaver returns the node whose catch has left a branch, if one has. Of the branches of a split, only one is told.
func (t *Thread) leaver(branch *journal.Task) string {
	if !branch.Left() {
		return ""
	}
	firsts := []string{branch.Name}
	for _, n := range t.description.Nodes {
		if n.Splits && slices.Contains(n.Next, branch.Name) {
			firsts = n.Next
		}
	}
	for _, sibling := range branch.Parent.Children {
		if caught := sibling.Exit.Get().Caught; caught != nil && slices.Contains(firsts, sibling.Name) {
			return caught.Node
		}
	}
	return ""
}

// branchesIn returns the branches in a level's wave, each before the ones inside it.
func branchesIn(level *journal.Task) (branches []*journal.Task) {
	for _, task := range level.Children {
		if task.Kind == journal.Branch {
			branches = append(append(branches, task), branchesIn(task)...)
		}
	}
	return branches
}

// branchOf returns the first node of the innermost branch of the thread's own graph that a task is in, or nothing.
func branchOf(task *journal.Task) string {
	for task.Graph().Parent != nil {
		task = task.Graph().Parent
	}
	return task.BranchName()
}

// A Passage is a branch's part in a stage.
type Passage struct {
	// Name and Within are as in [Branch].
	Name   string `json:"name"`
	Within string `json:"within,omitempty"`
	// Nodes has each that ran or was due, once, in order.
	Nodes []string `json:"nodes,omitempty"`
}

// Text says which nodes the branch came to.
func (p Passage) Text() string {
	if len(p.Nodes) == 0 {
		return branchTitle(p.Name, p.Within)
	}
	return branchTitle(p.Name, p.Within) + ": " + strings.Join(p.Nodes, ", ")
}

// include adds the wave of a level to the stage, with those of the branches in it.
func (s *Stage) include(level *journal.Task) {
	passage := s.passage(level)
	for _, task := range level.Children {
		switch {
		case task.Kind == journal.Branch:
			s.include(task)
		case !slices.Contains(s.Nodes, task.Name):
			s.Nodes = append(s.Nodes, task.Name)
			if passage >= 0 {
				s.Branches[passage].Nodes = append(s.Branches[passage].Nodes, task.Name)
			}
		}
	}
}

// passage returns the index of a branch's passage, or -1 for the root. It adds the
// branch's siblings with it, so that their order does not depend on which was quickest.
func (s *Stage) passage(level *journal.Task) int {
	if level.Kind != journal.Branch {
		return -1
	}
	find := func(branch *journal.Task) int {
		return slices.IndexFunc(s.Branches, func(p Passage) bool { return p.Name == branch.Name })
	}
	if find(level) < 0 {
		for _, branch := range branchesIn(level.Graph()) {
			if find(branch) < 0 {
				s.Branches = append(s.Branches, Passage{Name: branch.Name, Within: branch.Parent.BranchName()})
			}
		}
	}
	return find(level)
}

// left tells of a catch that leaves branches.
func left(e *journal.Left) Event {
	names := make([]string, len(e.Branches))
	for i, branch := range e.Branches {
		names[i] = branch.Name
	}
	return Event{Kind: "left", Text: fmt.Sprintf("%s failed, and its catch left the branches %s", e.Caught.Node, strings.Join(names, ", "))}
}
