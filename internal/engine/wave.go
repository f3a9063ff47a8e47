package engine

import (
	"fmt"
	"slices"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// states are a level's typed values. They are kept as its task's Decoded.
type states struct {
	// saved is the state before the wave, which users' code never sees.
	saved State
	// spare, unless it is nil, is a copy for the next node to run on.
	spare State
	// size is at least that of saved when it is encoded.
	size int
}

// workingCopy returns a copy of s for users' code. lone says that it is to be adopted as it is, with no merge.
func workingCopy(s State, lone bool) (State, error) {
	s, err := s.Clone()
	if err == nil && lone {
		s.Claim()
	}
	return s, err
}

// A result is a finished node, or a branch.
type result struct {
	task *journal.Task
	node *node
	exit *journal.Exit
	// state is the one that it left, or nil if it has no changes to merge.
	state State
	// assigned has a branch's writes.
	assigned []string
}

// finishPicking checks a node's picks, and finishes it.
func (l *level) finishPicking(a *Attempt, o *outcome) {
	res := result{task: a.task, state: o.state}
	if a.node.rules.Picks {
		res.exit = (&journal.Exit{Picks: o.picks})
		if len(o.picks) == 0 {
			res.exit.Picks = []string{spec.End}
		}
		if err := a.node.checkPicks(o.picks); err != nil {
			a.fail(err, false)
			return
		}
	}
	if o.handoff != nil {
		res.exit = &journal.Exit{Picks: res.exit.Get().Picks, Handoff: &o.handoff.ID}
	}
	l.finishNode(res, o.handoff)
	if o.handoff != nil && l.r.t.Wait(o.handoff.ID) != nil {
		a.announceQuestion(o.handoff)
	}
}

// finishNode saves a node's result. That of the wave's last node is saved with the wave's end, and not twice.
func (l *level) finishNode(res result, handoff *journal.Wait) {
	r, node := l.r, res.task
	finished := journal.Finished{Task: node, Exit: res.exit, Handoff: handoff}
	var stuck, unsaved error
	if l.task.Group.Count(journal.Done) == len(l.task.Children)-1 && l.task.State != journal.Withdrawn {
		stuck = l.advance(&res, &finished)
		if stuck == nil {
			return
		}
	}
	if res.state != nil && (r.hold.Saves() || stuck != nil) {
		saved, size, limit := l.states.saved, l.states.size, l.guards.MaxCheckpointBytes
		l.engage(node)
		r.unlocked(func() {
			finished.Result, unsaved = saved.Patch(res.state)
			if unsaved == nil && r.hold.Saves() {
				_, unsaved = fit(res.state, size+len(finished.Result), limit)
			}
		})
		l.disengage(node)
	}
	if unsaved != nil {
		node.Decoded = nil // an each node's state has had its results written to it
		l.failNode(node, unsaved, false)
		return
	}
	l.cancelChildren(node, nil)
	r.entries.finished = finished
	r.hold.Add(&r.entries.finished)
	node.Decoded = res.state
	if r.hold.Saves() {
		put(&r.borrowed, node, true)
	}
	if stuck != nil {
		l.fail(l.task, faultOf(stuck), stuck)
	}
}

// fit checks the size of s, and returns a bound on it. It encodes s only if the bound that it is given is too high.
func fit(s State, bound, limit int) (int, error) {
	if bound <= limit {
		return bound, nil
	}
	data, err := encode(s, limit)
	return len(data), err
}

// endWave is the move that ends a wave whose results are all saved.
func (l *level) endWave() {
	if err := l.advance(nil, nil); err != nil {
		l.fail(l.task, faultOf(err), err)
	}
}

// advance merges the wave's results, decides what is due next, and saves both. last, unless it is
// nil, is a result that is not saved yet, and finished its entry. On error nothing has changed.
func (l *level) advance(last *result, finished *journal.Finished) (err error) {
	r, guards, ahead, course := l.r, l.guards, l.task.Scope.Ahead, l.course()
	results, err := l.waveResults(last)
	if err != nil {
		return fmt.Errorf("thread %q: %w", l.origin.thread, err)
	}
	l.engage(l.task)
	defer l.disengage(l.task)
	var patch []byte
	r.unlocked(func() {
		var merged State
		if merged, err = l.merge(results); err == nil {
			if err = course.lineUp(&l.next, results, ahead, merged); err != nil {
				err = fmt.Errorf("thread %q: %w", l.origin.thread, err)
			} else {
				patch, err = l.adopt(merged, guards)
			}
		}
	})
	if err != nil {
		return err
	}
	var writes []string
	if l.outer != nil {
		writes = addedWrites(l.task, results)
	}
	pauses := slices.ContainsFunc(results, func(res result) bool {
		return res.task.Kind == journal.Node && (res.node.PauseAfter || l.graph.lists(guards.PauseAfter, res.node))
	})
	l.cancelChildren(l.task, nil)
	if l.isRoot() {
		r.hold.BeginCheckpoint()
	}
	if last != nil {
		r.entries.finished = *finished
		r.hold.Note(&r.entries.finished)
	}
	r.entries.advanced = journal.Advanced{Level: l.task, Patch: patch, Lineup: l.next.Lineup, Writes: writes}
	l.addCheckpoint(&r.entries.advanced)
	if len(l.next.nodes) > 0 {
		l.lastNode = l.next.nodes[0]
	}
	if pauses {
		l.interrupt()
	}
	return nil
}

// waveResults returns the wave's results in order of declaration. last, unless it is nil, counts as finished.
func (l *level) waveResults(last *result) (_ []result, err error) {
	l.results = l.results[:0]
	for _, task := range l.task.Children {
		res := result{task: task, exit: task.Exit}
		switch {
		case last != nil && last.task == task:
			res = *last
		case task.Kind == journal.Branch:
			if res, err = l.graph.branchResult(task, l.states, savedResults); err != nil {
				return nil, err
			}
		default:
			res.state, _ = task.Decoded.(State)
		}
		res.node = l.nodeOf(task)
		l.results = append(l.results, res)
	}
	if len(l.results) > 1 { // new code may declare them in another order
		slices.SortStableFunc(l.results, func(a, b result) int { return a.node.index - b.node.index })
	}
	return l.results, nil
}

// merge returns the state with the results' changes. It needs no lock.
func (l *level) merge(results []result) (State, error) {
	if len(results) == 1 && results[0].state != nil { // a lone writer is subject to no rule
		return results[0].state, nil
	}
	merged, conflicts, err := mergeInto(l.states.saved, results, nil)
	if err != nil {
		return nil, fmt.Errorf("thread %q: %w", l.origin.thread, err)
	}
	if len(conflicts) > 0 {
		return nil, conflictError(l.origin.thread, conflicts)
	}
	return merged, nil
}

// mergeInto returns a copy of base with the results' changes, but for the fields in skip.
func mergeInto(base State, results []result, skip []string) (State, []spec.Conflict, error) {
	merged, err := base.Clone()
	m := spec.Merge{Skip: skip}
	for i := 0; i < len(results) && err == nil; i++ {
		if res := &results[i]; res.state != nil {
			m.Node, m.Writes = res.task.Name, res.writes()
			if err = shield(func() { merged.Merge(&m, base, res.state) }); err != nil {
				err = fmt.Errorf("merging the changes of %s: %w", m.Node, err)
			}
		}
	}
	return merged, m.Conflicts, err
}

// mergeWhatFits is mergeInto that leaves each field that the results disagree about as it was.
func mergeWhatFits(base State, results []result) (State, error) {
	merged, conflicts, err := mergeInto(base, results, nil)
	if err != nil || len(conflicts) == 0 {
		return merged, err
	}
	var disputed []string
	for _, c := range conflicts {
		disputed = append(disputed, c.Field)
	}
	merged, _, err = mergeInto(base, results, disputed)
	return merged, err
}

// writes returns the fields that the node or branch is known to have assigned, and that no update has edited since.
func (res *result) writes() []string {
	switch exit := res.exit.Get(); {
	case res.task.Kind == journal.Branch:
		return res.assigned
	case res.node == nil || exit.Handoff != nil || res.task.State == journal.Withdrawn:
		return nil
	default:
		return journal.Unedited(res.node.rules.Writes, exit.Overridden)
	}
}

// adopt makes s the saved state, and the spare. It returns the patch between the two. It needs no lock.
func (l *level) adopt(s State, guards *journal.Guards) (patch []byte, err error) {
	var check PatchCheck
	if l.r.hold.Saves() {
		l.sizeCheck = sizeCheck{l.states, s, guards.MaxCheckpointBytes}
		check = &l.sizeCheck
		if cap(l.room) < 128 {
			l.room = make([]byte, 0, 640)
		}
	}
	if l.emitted.Load() {
		l.emitted.Store(false)
		s.Disclaim()
	}
	if patch, err = l.states.saved.Adopt(l.room, s, check); err != nil {
		return nil, err
	}
	l.states.spare, l.room = s, patch[len(patch):] // the position keeps the patch, so the next one goes after it
	return slices.Clip(patch), nil
}

// A sizeCheck refuses a patch that makes a state too large.
type sizeCheck struct {
	states *states
	next   State
	limit  int
}

func (c *sizeCheck) Accept(patch []byte) error {
	size, err := fit(c.next, c.states.size+len(patch), c.limit)
	if err == nil {
		c.states.size = size
	}
	return err
}

// addCheckpoint adds an entry that makes the saved state a checkpoint. For the root, the hold has begun one.
func (l *level) addCheckpoint(e journal.Entry) {
	l.r.hold.Add(e)
	l.task.Decoded = l.states
	if l.isRoot() {
		l.index(l.states.saved)
		l.announceCheckpoint()
	}
}

// index has the next commit save the root's index fields, if they have changed.
func (l *level) index(s State) {
	if l.r.hold.Saves() {
		l.r.hold.SetIndex(s.Index())
	}
}

// announceCheckpoint has observers told of the checkpoint once it is saved.
func (l *level) announceCheckpoint() {
	if l.r.events.observed() {
		e := l.event(EventCheckpoint)
		e.CheckpointID = journal.CheckpointID(l.task.Scope.Seed, l.task.Scope.Checkpoint).String()
		l.r.news = append(l.r.news, e)
	}
}
