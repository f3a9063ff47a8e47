package drive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// runTogether runs the wave's unfinished nodes side by side, each on its own
// copy of the state, and then merges them.
func (r *run[S]) runTogether(ctx context.Context) error {
	jobs := make([]int, 0, len(r.wave))
	for i := range r.wave {
		if !r.wave[i].done {
			jobs = append(jobs, i)
		}
	}
	var unfinished atomic.Int64
	unfinished.Store(int64(len(jobs)))
	branches := make([]struct {
		execution
		state S
	}, len(r.wave))

	g := r.newGroup(r.guards.MaxConcurrentNodes)
	g.suspended = func(i int) bool { return r.scope.Wave[i].Suspended }
	g.job = func(ctx context.Context, i int) error {
		e, w := &branches[i].execution, workspace[S]{base: &r.shadow}
		var err error
		if e.lane == nil {
			w.state = &branches[i].state
			err = r.g.codec.Assign(w.state, w.base)
		} else {
			err = w.rollBack(r.g.codec)
		}
		if err != nil {
			return err
		}
		r.place(e, i)
		handoff, err := r.runTask(ctx, e, &w, nil)
		if err == nil {
			err = r.finish(e, w.state, handoff)
		}
		return r.commitUnlessLast(e, err, &unfinished)
	}
	err := g.run(ctx, jobs)
	r.lastClock = r.clock()
	if err == nil {
		return r.merge()
	}
	if r.continueOnError && len(g.failures) > 0 {
		var succeeded []string
		for _, t := range r.wave {
			if t.done {
				succeeded = append(succeeded, t.node.Name)
			}
		}
		if partial := g.partial(succeeded); partial != nil {
			return partial
		}
	}
	return err
}

func (l *lane) newGroup(limit int) *group {
	l.Lock()
	defer l.Unlock()
	l.makeSlots()
	return &group{lane: l, limit: limit}
}

// commitUnlessLast saves what a job added, and returns the job's error. The last
// job to succeed is saved together with whatever its group's end leads to.
func (l *lane) commitUnlessLast(e *execution, err error, unfinished *atomic.Int64) error {
	if err == nil && unfinished.Add(-1) == 0 {
		return nil
	}
	return cmp.Or(l.commit(max(e.clock, l.lastClock)), err)
}

// merge adopts the changes of a wave whose nodes have all finished, and lines up the next.
func (r *run[S]) merge() error {
	conflicts, err := r.mergeBranches(nil)
	if err == nil && len(conflicts) > 0 {
		err = r.conflictError(conflicts)
	}
	if err == nil {
		err = r.lineUp()
	}
	if err == nil {
		err = r.adopt(true)
	}
	if err != nil {
		return cmp.Or(r.live.rollBack(r.g.codec), err)
	}
	return nil
}

// mergeBranches folds the finished nodes' changes, but for the fields in skip, into the workspace.
func (r *run[S]) mergeBranches(skip []string) ([]spec.Conflict, error) {
	m := spec.Merge{Skip: skip}
	err := shield(func() {
		for i := range r.wave {
			if t := &r.wave[i]; t.branch != nil {
				m.Node = t.node.Name
				r.g.spec.State.Merge(&m, r.live.state, &r.shadow, t.branch)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("thread %q: merging the changes of %s: %w", r.ID, m.Node, err)
	}
	return m.Conflicts, nil
}

func (r *run[S]) conflictError(conflicts []spec.Conflict) error {
	var found []string
	var causes []error
	for _, c := range conflicts {
		text := fmt.Sprintf("%s and %s both changed %s", c.First, c.Second, c.Field)
		if c.Cause != nil {
			text, causes = fmt.Sprintf("%s, and its rule refused: %v", text, c.Cause), append(causes, vetted(c.Cause))
		}
		found = append(found, text)
	}
	text := fmt.Sprintf("%v in thread %q: %s. Their results are saved: give the field a //takeln:merge rule and Resume, or settle it with Update",
		ErrConflict, r.ID, listSome(found, "; "))
	return &conflictError{text, append(causes, ErrConflict)}
}

type conflictError struct {
	text   string
	causes []error
}

func (e *conflictError) Error() string   { return e.text }
func (e *conflictError) Unwrap() []error { return e.causes }

// lineUp works out the next wave. Routes see the merged state in the workspace.
func (r *run[S]) lineUp() error {
	next := &r.next
	next.reset()
	for _, held := range r.scope.Held {
		next.add(r.g.byName[held.Node], held)
	}
	for i := range r.wave {
		t := &r.wave[i]
		var arrival journal.Due
		if t.handoff != nil {
			arrival.Input = &journal.Inputs{*t.handoff}
		}
		var chosen []string
		switch {
		case t.caught != nil:
			next.add(t.node.catch, journal.Due{Cause: t.caught})
		case t.node.Pick != nil:
			chosen = t.picks
		case t.node.Route != nil:
			var err error
			if chosen, err = r.route(t.node); err != nil {
				return err
			}
		default:
			for _, n := range t.node.next {
				next.add(n, arrival)
			}
		}
		for _, name := range chosen {
			if name != spec.End {
				next.add(r.g.byName[name], arrival)
			}
		}
	}
	next.settle(r.g.plan)
	return nil
}

func (r *run[S]) route(n *node[S]) ([]string, error) {
	err := shield(func() { r.picks = n.Route(r.live.state, r.picks[:0]) })
	if err == nil {
		err = n.checkPicks(r.picks)
	}
	if err != nil {
		return nil, fmt.Errorf("thread %q: the route from %s failed: %w", r.ID, n.Name, err)
	}
	return r.picks, nil
}

// advance ends the wave, makes the lineup the next, and takes that through the gate.
func (r *run[S]) advance(ctx context.Context) error {
	e := &r.advanced
	e.Scope, e.Patch, e.Due, e.Held = r.scope.ID, r.patch, r.next.due, r.next.held
	pause := r.pausesAfter()
	r.setWave(r.next.nodes)

	r.Lock()
	defer r.Unlock()
	err := r.addCheckpoint(e)
	if err == nil && pause {
		err = r.Add(&journal.Halted{Scope: r.scope.ID})
	}
	if err != nil {
		return halted(err)
	}
	return r.gate(ctx)
}

// extras are what is saved beside a patch, now and then.
type extras struct {
	snapshot []byte
	index    map[string]string
}

// adopt makes the workspace the saved state, leaving the difference in r.patch.
// quiet says that no work will be under way, so that a snapshot can be taken.
func (r *run[S]) adopt(quiet bool) (err error) {
	state := r.live.state
	if r.Saves() {
		r.patch, err = r.g.codec.Adopt(r.patch[:0], &r.shadow, state, func(patch []byte) error {
			bound, err := r.fit(state, len(patch))
			if err == nil {
				r.sizeBound = bound
			}
			return err
		})
	} else {
		err = r.g.codec.Assign(&r.shadow, state)
	}
	if err != nil {
		return err
	}
	r.g.codec.Unshare(state, &r.owned)
	if !r.Saves() || r.caller != nil {
		return nil
	}
	if index := r.g.indexOf(&r.shadow); index != nil && (r.index == nil || !maps.Equal(index, r.index)) {
		r.index, r.extras.index = index, index
	}
	if quiet {
		r.extras.snapshot, err = r.snapshot()
	}
	return err
}

// snapshot returns the encoded state if replaying the log has come to cost a
// few times more than reading that would.
func (r *run[S]) snapshot() ([]byte, error) {
	r.Lock()
	mayPay := r.SnapshotMayPay()
	r.Unlock()
	if !mayPay {
		return nil, nil
	}
	state, err := r.g.codec.Append(nil, &r.shadow)
	r.sizeBound = len(state)
	r.Lock()
	defer r.Unlock()
	if err != nil || !r.SnapshotPays(len(state)+r.Baggage()) {
		return nil, err
	}
	return state, nil
}

// addCheckpoint adds an entry that makes a checkpoint. The caller holds the mutex.
func (r *run[S]) addCheckpoint(entry journal.Entry) error {
	if err := r.Add(entry); err != nil {
		return err
	}
	if r.extras.index != nil {
		r.SetIndex(r.extras.index)
		r.extras.index = nil
	}
	if r.extras.snapshot != nil {
		r.Snapshot(r.extras.snapshot)
		r.extras.snapshot = nil
	}
	if r.caller == nil && r.observed() {
		r.announceCheckpoint()
	}
	return nil
}

// announceCheckpoint has observers told of the checkpoint once it is saved. The caller holds the mutex.
func (l *lane) announceCheckpoint() {
	e := l.event(EventCheckpoint)
	e.CheckpointID = journal.CheckpointID(l.scope.Seed, l.scope.Checkpoint).String()
	l.news = append(l.news, e)
}
