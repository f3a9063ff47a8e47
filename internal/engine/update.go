package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// Update edits a thread's state, once it has no other holder.
func (g *Graph) Update(ctx context.Context, id string, edit func(State) error, opts Option) error {
	op, err := g.operate(ctx, id, "Update", saved, opts)
	if err != nil {
		return err
	}
	r := op.newRunner()
	defer r.close()
	if err := r.acquire(true); err != nil {
		return err
	}
	if r.t.Requested(op.configured.Request) {
		return r.hold.Release()
	}
	r.configure()
	if err := r.root.update(edit); err != nil {
		return err
	}
	return r.hold.Release()
}

// edited returns a copy of s as edit leaves it.
func (r *runner) edited(s State, edit func(State) error) (edited State, err error) {
	r.unlocked(func() {
		if edited, err = workingCopy(s, true); err == nil {
			err = edit(edited)
		}
	})
	return edited, err
}

// update shows edit the state with the changes of finished nodes and of branches. The fields that it changes take its values,
// in the state before the wave, in each finished node's and in each branch's. The others are left to merge as they would have.
func (l *level) update(edit func(State) error) error {
	r := l.r
	if err := l.restate(); err != nil {
		return err
	}
	wanted := extentOf(r.t, l.task, savedResults)
	results, err := l.graph.earlyResults(l.task, l.states, wanted)
	seen := l.states.saved
	if err == nil && len(results) > 0 {
		seen, err = mergeWhatFits(seen, results)
	}
	if err != nil {
		return fmt.Errorf("thread %q: %w", r.t.ID, err)
	}
	edited, err := r.edited(seen, edit)
	if err != nil {
		return err
	}
	if len(results) > 0 {
		edited, err = edited.Import() // edit may have left what cannot be merged
	}
	if err == nil && len(results) > 0 {
		seen, err = seen.Clone() // it shares memory with the states of branches, which are about to change
	}
	if err == nil {
		err = l.revise(seen, edited, results, wanted)
	}
	if err != nil {
		return fmt.Errorf("thread %q: %w", r.t.ID, err)
	}
	return l.show()
}

// revise gives the level, its saved results and its branches the fields in which edited differs from seen.
func (l *level) revise(seen, edited State, results []result, wanted extent) (err error) {
	r, e, base := l.r, &journal.Edited{Level: l.task}, edited
	if len(results) > 0 || l.outer != nil {
		base, e.Fields, err = overlay(l.states.saved, seen, edited)
	}
	var relisted []*journal.Listed
	var branches []*level
	for i := 0; i < len(results) && err == nil; i++ {
		res, state := journal.Result{Task: results[i].task}, results[i].state
		switch {
		case res.Task.Kind == journal.Branch:
			var inner *level
			inner, err = l.within(res.Task)
			branches = append(branches, inner)
		case res.Task.State != journal.Done: // the finished items of a cancelled node
			var target []string
			_, target, err = overlay(seen, l.states.saved, state)
			if slices.ContainsFunc(e.Fields, func(field string) bool { return slices.Contains(target, field) }) {
				relisted = append(relisted, &journal.Listed{Node: res.Task})
			}
		default:
			if state, _, err = overlay(state, seen, edited); err == nil {
				res.Value, err = base.Patch(state)
			}
			e.Results = append(e.Results, res)
		}
	}
	if err == nil && wanted != lastResults {
		e.Rerouted, err = l.reroute(base)
	}
	if err == nil && !r.t.Finished() {
		var moved []*journal.Listed
		moved, err = l.relist(base, e.Rerouted)
		relisted = append(relisted, moved...)
	}
	if err == nil {
		e.Patch, err = l.adopt(base, l.guards)
	}
	if err != nil {
		return err
	}
	if l.isRoot() {
		r.hold.BeginCheckpoint()
	} else {
		l.states.spare = nil
	}
	l.addCheckpoint(e)
	for _, listed := range relisted {
		name := listed.Node.Name
		listed.Node = l.task.Children[slices.IndexFunc(l.task.Children, func(node *journal.Task) bool { return node.Name == name })]
		r.hold.Add(listed)
	}
	for i := 0; i < len(branches) && e.Rerouted == nil; i++ { // a new wave's branches begin from the edited state
		inner := branches[i]
		wanted := wanted.within(inner.task)
		if results, err = l.graph.earlyResults(inner.task, inner.states, wanted); err != nil {
			return err
		}
		if err := inner.revise(seen, edited, results, wanted); err != nil {
			return err
		}
	}
	return nil
}

// overlay returns a copy of s with the fields in which edited differs from seen, and their names.
func overlay(s, seen, edited State) (State, []string, error) {
	s, err := s.Clone()
	if err != nil {
		return nil, nil, err
	}
	var m spec.Merge
	s.Merge(&m, seen, edited)
	return s, m.Written(), nil
}

// reroute decides the last wave's routes again on state, unless a node has started since. It returns nil if they stand.
func (l *level) reroute(state State) (*journal.Lineup, error) {
	g, s := l.graph, l.task.Scope
	var results []result
	for _, task := range s.Before {
		results = append(results, result{task: task, node: g.byName[task.Name], exit: task.Exit})
	}
	unknown := func(a journal.Arrival) bool { return g.byName[a.Node] == nil }
	gone := func(res result) bool {
		n, exit := g.leaver(&res), res.exit.Get()
		return res.node == nil || exit.Caught != nil && (n == nil || n.Catch == "") || slices.ContainsFunc(exit.Onward, unknown)
	}
	routed := func(res result) bool { return res.task.Kind == journal.Node && res.node.rules.Routes }
	if s.Begun || l.r.t.Finished() || l.outer != nil && l.task.State == journal.Done ||
		slices.ContainsFunc(results, gone) || slices.ContainsFunc(s.Behind.Held, unknown) || !slices.ContainsFunc(results, routed) {
		return nil, nil
	}
	var next lineup
	if err := l.course().lineUp(&next, results, s.Behind, state); err != nil {
		return nil, err
	}
	was := slices.Clone(s.Held)
	for _, node := range l.task.Children {
		was = append(was, journal.Arrival{Node: node.Name, Since: node.Since, Via: node.Via})
	}
	same := len(next.Wave) == len(l.task.Children) && len(next.Held) == len(s.Held)
	for _, arrivals := range [...][]journal.Arrival{next.Wave, next.Held} {
		for i := range arrivals { // a node that stays due keeps its execution id
			a := &arrivals[i]
			at := slices.IndexFunc(was, func(old journal.Arrival) bool { return old.Node == a.Node })
			same = same && at >= 0
			if at >= 0 {
				via := a.Via.Get()
				via.Origin = was[at].Via.Get().Origin
				a.Since, a.Via = was[at].Since, &via
			}
		}
	}
	if same {
		return nil, nil
	}
	return &next.Lineup, nil
}

// relist deals with an edit of the lists of the each nodes that stay due. It is refused once an item is done or waiting.
// Before that, an item may still have been tried, so it keeps its execution id wherever it moves, and no other gets it.
func (l *level) relist(state State, rerouted *journal.Lineup) (entries []*journal.Listed, err error) {
	for _, node := range l.task.Children {
		n := l.nodeOf(node)
		if node.Kind == journal.Branch || n == nil || n.Each == "" || node.State == journal.Done ||
			rerouted != nil && !slices.ContainsFunc(rerouted.Wave, func(a journal.Arrival) bool { return a.Node == node.Name }) {
			continue
		}
		before, err := l.graph.program.Items(n.index, l.states.saved).Encode(false)
		if err != nil {
			return nil, err
		}
		after, err := l.graph.program.Items(n.index, state).Encode(false)
		if err != nil {
			return nil, err
		}
		if slices.EqualFunc(before, after, bytes.Equal) && (rerouted == nil || len(node.Children) == 0) {
			continue
		}
		if slices.ContainsFunc(node.Children, (*journal.Task).Begun) {
			return nil, fmt.Errorf("%w: %s is part way through %s, so that field cannot change; Fork from the checkpoint to start it afresh", ErrConflict, n.Name, n.Each)
		}
		free := map[string][]string{}
		for index, item := range before {
			label := fmt.Sprint(index)
			if index < len(node.Children) {
				label = node.Children[index].Label()
			}
			free[string(item)] = append(free[string(item)], label)
		}
		listed := &journal.Listed{Node: node, Items: make([]journal.ListedItem, len(after))}
		for index, item := range after {
			listed.Items[index].Label = newLabel(index, l.task.Scope)
			if len(free[string(item)]) > 0 {
				listed.Items[index].Label, free[string(item)] = free[string(item)][0], free[string(item)][1:]
			}
		}
		entries = append(entries, listed)
	}
	return entries, nil
}

// Fork copies a thread, as it stood at a checkpoint, to a new id.
func (g *Graph) Fork(ctx context.Context, id, checkpointID, newID string, opts Option) error {
	op, err := g.operate(ctx, id, "Fork", UseGuards|UseRoute, opts)
	if err != nil {
		return err
	}
	t, err := op.store.At(ctx, id, checkpointID)
	if err != nil {
		return err
	}
	var index map[string]string
	// Decoding gives the index, and refuses what other code saved that has no place in this.
	if len(g.outline.Indexes) > 0 || t.Root.Scope.Hash != g.edition.Hash {
		s, err := g.statesOf(t.Root)
		if err != nil {
			return fmt.Errorf("thread %q: %w", id, err)
		}
		index = s.saved.Index()
	}
	t.Guards.Override(&op.configured.Guards)
	share := op.settings.Share
	t.Share = checkpoint.Share{Tenant: cmp.Or(share.Tenant, t.Share.Tenant), Priority: cmp.Or(share.Priority, t.Share.Priority)}
	return op.store.Fork(ctx, t, newID, index)
}
