package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/takeln/takeln/internal/gate"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// An Attempt is one try of a node, an item, a child or a step, and the context that it gets.
type Attempt struct {
	context.Context
	identity
	level *level
	task  *journal.Task
	node  *node
	// parent is the attempt that called a child or a step, and batch an item's list.
	parent *Attempt
	batch  *items
	step   *stepCall
	// permit is that of its gate, unless it has none or shares one. limit is nil until a timeout has begun. Neither needs the lock.
	permit *gate.Permit
	limit  atomic.Pointer[timeLimit]

	// These are copied from the position, so that a node reads them without the lock.
	via *journal.Via
	// checkpoint is the one that it begins from.
	checkpoint int64
	number     int32
	item       int32
	recovered  bool
	// unwinding says that it runs only to undo its subgraphs.
	unwinding bool

	// inCode says that users' code is running, and over that it can no longer change anything.
	// leftBehind says that it may still be running all the same.
	inCode, over, leftBehind bool
	// slot says that the attempt takes one of the runner's, and lent that it will again once its subgraphs return.
	slot, lent bool
	// calls counts the children, steps and subgraphs that it is in, and subgraphs the latter.
	calls, subgraphs int32
	notes            *notes
}

// notes are what an attempt has done through its context. Most do nothing.
type notes struct {
	// id is the attempt's own, and executionID is kept for its calls.
	id, executionID string
	usage           []journal.Usage
	// source is set once it has published, and partial has the start of a character that its last text broke off in.
	source  *journal.Source
	partial string
	// counts numbers the waits and calls that share a key, and cursor is where the next wait is likely to be.
	counts map[countKey]int
	cursor int
	// arguments has that of each subgraph called, by key, and calling the steps that it is in.
	arguments map[string]State
	calling   map[countKey]bool

	// suspended says that the attempt ends by waiting, and progressed that it has come to a new wait.
	suspended, progressed bool
	// verdict replaces whatever the node returns, and stop says why it was cut short whatever it returns.
	verdict, stop error
	// cutOff says that a call's own context ended before the call did.
	cutOff bool

	// The rest is kept for a node, an item or a step, and covers its children.
	// reached has the waits that it has come to, and called the subgraphs and steps, with true for those that it was left waiting for.
	reached map[*journal.Wait]bool
	called  map[*journal.Task]bool
	// failed has what it was told of each of those that failed.
	failed map[*journal.Task]error
	// onSuccess and onFailure are saved with those outcomes.
	onSuccess, onFailure journal.Entry
}

type countKey struct {
	kind      journal.WaitKind
	node, key string
}

func (a *Attempt) note() *notes {
	if a.notes == nil {
		a.notes = new(notes)
	}
	return a.notes
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// remove takes v out of s, if it is there, and puts the last element in its place.
func remove[T comparable](s []T, v T) []T {
	i, last := slices.Index(s, v), len(s)-1
	if i < 0 {
		return s
	}
	var zero T
	s[i], s[last] = s[last], zero
	return s[:last]
}

// count returns how often key has been counted before.
func (a *Attempt) count(key countKey) int {
	n := a.note().counts[key]
	put(&a.notes.counts, key, n+1)
	return n
}

// owner returns the attempt of the node, item or step that a is, or is a child of. It needs no lock.
func (a *Attempt) owner() *Attempt {
	for a.isChild() {
		a = a.parent
	}
	return a
}

func (a *Attempt) isChild() bool { return a.parent != nil && a.step == nil }

var errOver = errors.New("the node's attempt is over, so its context can no longer be used")

// usable returns why the attempt can begin nothing more, or nil.
func (a *Attempt) usable() error {
	if err := a.void(); err != nil {
		return err
	}
	if err := a.level.r.abortCause(); err != nil || a.level.task.State != journal.Withdrawn {
		return err
	}
	return errLeft
}

// void returns why the attempt's result can no longer count, or nil. After a cancel it still can.
func (a *Attempt) void() error {
	for x := a; x != nil; x = x.parent {
		if x.over || x.level.over {
			return errOver
		}
		if x.notes != nil && x.notes.verdict != nil {
			return x.notes.verdict
		}
	}
	return nil
}

// overrule makes err the attempt's outcome, whatever the node returns.
func (a *Attempt) overrule(err error) error {
	a.note().verdict = cmp.Or(a.notes.verdict, err)
	return err
}

// start is the move that makes an attempt of a node or an item.
func (l *level) start(task *journal.Task) {
	a := &Attempt{Context: l.contextOf(task.Parent), level: l, task: task, node: l.configured(l.nodeOf(task)), checkpoint: l.task.Graph().Scope.Checkpoint}
	if task.Kind == journal.Item {
		a.batch, a.item, a.via = task.Parent.Decoded.(*items), int32(task.Place.Index), task.Parent.Via
		a.identity = a.batch.identityOf(task)
		a.batch.unchecked++
		if err := a.batch.parse(task.Parent, task.Place.Needs); err != nil {
			l.r.refuse(fmt.Errorf("thread %q: %w", l.r.t.ID, err))
			return
		}
	} else {
		a.identity, a.via = l.identityOf(task), task.Via
	}
	a.recovered = task.Recovered
	if l.recoverTask(a) || !l.passesGate(task, a.node, nil) {
		return
	}
	var state State
	if a.batch == nil {
		state, l.states.spare = l.states.spare, nil
	} else {
		state, _ = l.shared(a.batch) // try says why not
	}
	a.slot = true
	l.r.slots++
	a.try(state, l.states.saved)
}

// recoverTask applies the crash policy to work that a crash cut off, and reports whether that is instead of running it.
func (l *level) recoverTask(a *Attempt) bool {
	policy := l.crashPolicy(a.node)
	if !a.task.Crashed || policy == spec.CrashRerun || l.unwinding() {
		return false
	}
	e := &journal.Attempted{Task: a.task, Began: journal.Now(), Outcome: journal.Skipped, Failures: a.task.Failures}
	if policy == spec.CrashFail || a.node.rules.Picks {
		e.Outcome, e.Error = journal.Withheld, errWithheld.Error()
	}
	l.r.hold.Note(e)
	switch {
	case e.Outcome == journal.Withheld:
		a.fail(errWithheld, false)
	case a.batch != nil:
		l.finishItem(a, nil)
	default:
		l.r.setState(a.task, journal.Running)
		l.finishNode(result{task: a.task, exit: &journal.Exit{Void: true}}, nil)
	}
	return true
}

func (l *level) crashPolicy(n *node) spec.OnCrash {
	return cmp.Or(n.rules.OnCrash, spec.OnCrash(l.guards.OnCrash))
}

// try is the one way in which users' nodes run. It runs the attempt on state, or if that is nil on a
// copy of base, and records the outcome. A step has no state.
func (a *Attempt) try(state, base State) (o outcome) {
	l, r := a.level, a.level.r
	a.number, a.unwinding = int32(a.task.Forgiven+a.task.Failures), l.unwinding()
	r.setState(a.task, journal.Running)
	r.attempts = append(r.attempts, a)
	defer a.release()
	a.takePermit()
	if a.parent == nil {
		if l.crashPolicy(a.node) != spec.CrashRerun || l.task.Scope.Undoes { // an undo must know all that has started
			r.hold.Hurry()
		}
		l.poke()
		r.share()
		r.commit()
	} else if a.step != nil && l.task.Scope.Undoes {
		r.hold.Hurry()
		r.commit()
	}
	var err error
	if state == nil && a.step == nil {
		lone := a.task.Kind == journal.Node && len(l.task.Children) == 1
		r.unlocked(func() { state, err = workingCopy(base, lone) })
	}
	if stop := a.stopping(); stop != nil { // a commit may have brought a cancel
		r.setState(a.task, journal.Due)
		return outcome{kind: journal.CutShort, err: stop}
	}
	if err == nil {
		err = a.overOuterBudget()
	}
	if err != nil {
		a.fail(err, false)
		return outcome{kind: journal.Errored, err: err}
	}

	began := r.clock()
	a.inCode = true
	if r.events.observed() && a.derived == nil { // each event needs it
		a.derived = &derived{id: a.ExecutionID()}
	}
	defer func() {
		if a.inCode { // the goroutine is exiting
			a.conclude(&outcome{err: Fatal(errGoexit)}, began)
		}
	}()
	limit := l.guards.MaxCheckpointBytes
	r.unlocked(func() {
		if o = a.run(state); a.step != nil && o.err == nil {
			o.result, o.err = a.step.keep(o.encode, limit)
		}
	})
	if a.over {
		return outcome{kind: journal.CutShort, err: errOver}
	}
	a.conclude(&o, began)
	switch {
	case o.kind != journal.Succeeded:
	case a.task.Kind == journal.Node:
		l.finishPicking(a, &o)
	case a.task.Kind == journal.Item:
		l.finishItem(a, o.keep)
	case a.step != nil:
		r.hold.Add(&journal.Finished{Task: a.task, Result: o.result})
	default: // a child's result is its caller's to save
		r.hold.Note(&journal.Finished{Task: a.task})
	}
	return o
}

// stopping returns why the attempt may not begin, or nil. A child is part of a node that is running already, so a drain lets it.
func (a *Attempt) stopping() error {
	switch {
	case a.level.over:
		return errOver
	case a.parent == nil:
		if err := a.level.stopping(); err != nil {
			return err
		}
	default:
		if err := cmp.Or(a.parent.usable(), a.level.r.stopping()); err != nil {
			return err
		}
		if a.step != nil && a.level.r.op.draining() {
			return errDraining
		}
	}
	if a.Err() != nil {
		return ended(a.Context)
	}
	return nil
}

// release takes the attempt off the list of those that are running.
func (a *Attempt) release() {
	r := a.level.r
	r.attempts = remove(r.attempts, a)
	a.over = true
	if a.slot {
		a.slot = false
		r.slots--
	}
	if a.leftBehind && a.batch != nil {
		a.batch.shared = nil // it may yet change that
	}
	a.returnPermit()
	r.announce()
}

// run calls users' code, without the lock.
func (a *Attempt) run(state State) outcome {
	if err := a.level.r.events.nodeStart(a); err != nil {
		return outcome{err: err}
	}
	timeout := a.node.rules.Timeout
	if timeout == 0 || a.unwinding { // it was chosen for the work, and not for its undo
		return a.invoke(a, state)
	}
	ctx, limit := withTimeLimit(a, timeout)
	defer limit.end()
	a.limit.Store(limit)
	done := make(chan outcome, 1)
	go func() {
		o := outcome{err: errGoexit}
		defer func() { done <- o }()
		o = a.invoke(ctx, state)
	}()
	select {
	case o := <-done:
		o.timedOut = a.Err() == nil && limit.passed()
		switch {
		case o.err == nil || !o.timedOut:
		case errors.Is(o.err, context.DeadlineExceeded):
			o.err = fmt.Errorf("timed out after %v: %w", timeout, o.err)
		default:
			o.err = fmt.Errorf("timed out after %v (%w): %w", timeout, context.DeadlineExceeded, o.err)
		}
		return o
	case <-limit.overstayed:
		return outcome{leftBehind: true, err: fmt.Errorf("timed out after %v, and was left running because it ignores its context: %w", timeout, context.DeadlineExceeded)}
	}
}

// invoke runs the node's method, without the lock.
func (a *Attempt) invoke(ctx context.Context, state State) (o outcome) {
	defer func() {
		if value := recover(); value != nil {
			o.err = panicked(value)
		}
	}()
	o.state = state
	if a.permit != nil {
		a.permit.Start()
	}
	switch {
	case a.step != nil:
		o.encode, o.err = a.step.Run(ctx)
	case a.batch != nil && a.parent == nil:
		o.keep, o.err = a.level.graph.program.RunItem(ctx, a.node.index, state, a.batch.batch, int(a.item), a.batch.needs(int(a.item)))
	default:
		o.picks, o.err = a.level.graph.program.Run(ctx, a.node.index, state)
	}
	o.err = vetted(o.err)
	return o
}
