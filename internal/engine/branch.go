package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/takeln/takeln/internal/journal"
)

var errLeft = errors.New("a catch has left the branches")

// enter is the move that drives a branch until it rests.
func (l *level) enter(branch *journal.Task) {
	inner, err := l.within(branch)
	if err != nil {
		l.r.refuse(fmt.Errorf("thread %q: %w", l.r.t.ID, err))
		return
	}
	inner.ctx, inner.cancel = context.WithCancelCause(l.contextOf(l.task))
	put(&l.r.levels, branch, inner)
	l.poke()
	inner.driveBranch()
}

// driveBranch drives a branch's level and ends it. If a node ends the goroutine, as t.Fatal does, another takes over.
func (l *level) driveBranch() {
	rested := false
	defer func() {
		if !rested {
			go func() {
				l.r.hold.Lock()
				defer l.r.hold.Unlock()
				l.driveBranch()
				l.outer.poke()
			}()
		}
	}()
	l.drive()
	rested = true
	if !l.outer.over {
		l.states.spare = nil
	}
	l.end(nil)
}

// within returns the level of one of l's branches, and gives the branch its types.
func (l *level) within(branch *journal.Task) (*level, error) {
	s, err := l.graph.statesWithin(branch, l.states)
	if err != nil {
		return nil, err
	}
	origin := *l.origin
	origin.name, origin.seed, origin.branch = branch.Key, branch.Scope.Seed, branch.Name
	branch.Decoded = s
	return &level{r: l.r, graph: l.graph, task: branch, origin: &origin, guards: l.guards, caller: l.caller, outer: l, states: s}, nil
}

// statesWithin returns the states of a branch, given those of the level that it stands in.
func (g *Graph) statesWithin(branch *journal.Task, outer *states) (*states, error) {
	if g.current(branch) || !branch.Unchanged() || branch.Scope.Hash != g.edition.Hash {
		return g.statesOf(branch)
	}
	saved, err := outer.saved.Clone()
	return &states{saved: saved, size: outer.size}, err
}

// branchResult returns what a branch has saved so far: its state, with the finished nodes of its wave.
func (g *Graph) branchResult(branch *journal.Task, outer *states, wanted extent) (result, error) {
	res := result{task: branch, node: g.byName[branch.Name], exit: branch.Exit}
	s, err := g.statesWithin(branch, outer)
	if err != nil {
		return res, err
	}
	early, err := g.earlyResults(branch, s, wanted.within(branch))
	if res.state = s.saved; err == nil && len(early) > 0 {
		res.state, err = mergeWhatFits(s.saved, early)
	}
	assigned := addedWrites(branch, early)
	for _, write := range g.branchCourse(branch).writes { // other code may have saved writes that this does not know
		if slices.Contains(branch.Scope.Writes, write) || slices.Contains(assigned, write) {
			res.assigned = append(res.assigned, write)
		}
	}
	return res, err
}

// addedWrites returns what the results of a branch's wave assign, and its earlier nodes have not.
func addedWrites(branch *journal.Task, results []result) (writes []string) {
	for i := range results {
		if results[i].state != nil {
			writes = union(writes, without(results[i].writes(), branch.Scope.Writes))
		}
	}
	return writes
}

// leaveFor withdraws the branches that a catch leads out of, if it does.
func (l *level) leaveFor(target *node, caught *journal.Caught) {
	var left *level
	for inner := l; inner.outer != nil && inner.course().leavesFor(target); inner = inner.outer {
		left = inner
	}
	if left == nil || l.task.State == journal.Withdrawn {
		return
	}
	e := &journal.Left{Branches: []*journal.Task{left.task}, Caught: *caught}
	for _, task := range left.task.Parent.Children {
		if task.Kind == journal.Branch && task != left.task && l.graph.branchCourse(task).split == left.course().split {
			e.Branches = append(e.Branches, task)
		}
	}
	l.r.hold.Add(e)
	for _, branch := range e.Branches {
		if inner := l.r.levels[branch]; inner != nil {
			inner.cancel(errLeft)
		}
	}
}
