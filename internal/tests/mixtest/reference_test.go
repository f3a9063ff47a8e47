package mixtest

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/takeln/takeln/runtime"
)

// The reference runs a program one task at a time, in plain memory. It takes only the names
// of the statuses from the runtime.
//
// What a failure cuts short depends on timing, so both platforms fix the timing: an attempt that
// is about to fail, or is slow, is held until nothing else can run. The held attempts then end
// one by one, in the order of their labels.
type reference struct {
	program *program
	root    *scope
	fatalf  func(format string, args ...any)
	turns
	weather
	// shut says that the door is.
	shut    bool
	day     int
	signals []signal
	// stopped is Failed, Interrupted, Cancelled or Complete from when the thread stops so until it next runs.
	stopped runtime.Status
	// queued says that the thread was handed over, and edited that it was updated, since it last ran.
	queued, edited bool
	// shown is the state at the last checkpoint.
	shown    State
	setAside []string
	// lost lists the waits that have lost a race.
	lost []cue
	// ran holds the labels of what has been attempted, and paid counts each one's successes.
	ran  map[string]bool
	paid map[string]int
	// void holds the labels of the callers that have run again for an undo.
	// missing holds those of them that have not come to a subgraph's undo.
	void, missing map[string]bool

	// running lists the tasks that are held, and those that they hold up.
	running []*task
	// meanwhile, if not nil, is called when the first attempt is held.
	meanwhile func()
	// clock orders the beginnings and failures of calls, and opened counts the waits.
	clock, opened int
}

// A scope is the run of the root graph, a subgraph, a step or a branch.
type scope struct {
	graph *graph
	// first is a branch's first node, and total what its ended waves have done to the state.
	first *node
	total change
	// state is the state before the wave.
	state State
	wave  []*task
	// joins are due, but wait for other nodes. Those outside a branch wait for its end.
	joins []*node
	// last is the wave before, and lastJoins what waited then. They are kept until a node starts.
	last      []*task
	lastJoins []*node
	paused    bool
	phase     phase
	// unfinished describes the work that a cancel cut short.
	unfinished []string
}

// A task is an execution of a node, an item or a step, or else a branch with its first node.
type task struct {
	node  *node
	item  Item
	label string
	state taskState
	// failures counts the failed attempts in a row, and number all of them.
	failures, number int
	// attempt is the last one, and outcome what it returned.
	attempt *attempt
	outcome error
	// change is what a node did to the state, and result what an item returned.
	change change
	result string
	// caught says that its catch took its failure, and halts that its failure stops its siblings.
	caught, halts bool
	// unwinding says that it runs only so that its subgraphs can undo their work.
	unwinding bool
	// atDoor says that its last pause was there.
	atDoor bool

	// exit is the target of the catch by which a branch, or one beside it, was left.
	exit *node

	branch *scope
	items  map[string]*task
	waits  []*wait
	calls  []*call
}

type taskState int

const (
	due       taskState = iota
	held                // its attempt has an outcome, and ends when nothing else can run
	calling             // it is in a call in which something is held
	cancelled           // a failure beside it has cut its attempt short
	waiting
	pausing // until the next day, or at the door
	failed
	done
	unwound   // it is a step that has run for an undo, and has no outcome
	withdrawn // it was cancelled, or is a call that its caller no longer waits for
)

const maxAttempts = 3

// Why work has not ended.
var (
	errHeld    = errors.New("held")
	errWaiting = errors.New("waiting")
	// errArgument fails a node whose call's argument has changed.
	errArgument = errors.New("the argument differs")
)

func newScope(g *graph, initial State) *scope {
	sc := &scope{graph: g, state: initial}
	sc.plan(g.start)
	return sc
}

// plan makes the next wave of the nodes that are due.
func (sc *scope) plan(due []*node) {
	sc.wave, sc.joins, sc.paused = nil, nil, false
	for _, n := range sc.graph.nodes {
		switch {
		case !slices.Contains(due, n):
		case n.branch == n && n.split.branch == sc.first:
			sc.wave = append(sc.wave, &task{node: n, branch: sc.newBranch(n)})
		case n.branch != sc.first, n.join && slices.ContainsFunc(due, func(m *node) bool { return leadsTo(m, n) }):
			sc.joins = append(sc.joins, n)
		default:
			sc.wave = append(sc.wave, &task{node: n, label: n.label(&sc.state, "")})
			sc.paused = sc.paused || n.pause
		}
	}
}

func leadsTo(from, to *node) bool {
	via := func(n *node) bool { return n != nil && (n == to || leadsTo(n, to)) }
	return via(from.catch) || slices.ContainsFunc(from.next, via)
}

// route plans what follows the last wave.
func (sc *scope) route() {
	due := slices.Clone(sc.lastJoins)
	for _, t := range sc.last {
		switch {
		case t.exit != nil:
			due = append(due, t.exit)
		case t.branch != nil:
			due = append(due, t.branch.joins...)
		case t.caught:
			due = append(due, t.node.catch)
		default:
			due = append(due, t.node.successors(&sc.state)...)
		}
	}
	sc.plan(due)
}

// run takes the turn as far as it can go.
func (r *reference) run() {
	r.recheck()
	r.passDoor()
	for r.stopped = ""; r.stopped != runtime.Cancelled; {
		before := r.running
		r.running, r.queued, r.untouched = nil, false, false
		if r.tick() > 1e5 {
			r.fatalf("the reference never comes to rest")
		}
		err := r.advance(r.root)
		for _, t := range before {
			if (t.state == held || t.state == calling) && !slices.Contains(r.running, t) {
				t.state = cancelled
			}
		}
		switch {
		case err == nil && r.root.phase != forward:
			r.root, r.stopped = &scope{state: r.shown}, runtime.Cancelled
		case err == nil:
			r.stopped = runtime.Complete
			return
		case errors.Is(err, errCalled):
			r.stopped = runtime.Failed
			return
		case errors.Is(err, errWaiting):
			if r.root.interrupted() && !slices.ContainsFunc(r.root.wave, (*task).retrying) {
				r.stopped = runtime.Interrupted
			}
			return
		case r.meanwhile != nil:
			r.meanwhile()
			r.meanwhile = nil
		default:
			ending := slices.DeleteFunc(slices.Clone(r.running), func(t *task) bool { return t.state != held })
			r.end(slices.MinFunc(ending, func(a, b *task) int { return cmp.Compare(a.turn(), b.turn()) }))
		}
	}
}

// prompt reports whether the runtime's attempt returns without being held.
func (t *task) prompt() bool {
	return errors.Is(t.outcome, errWaiting) || errors.Is(t.outcome, errFlake) || t.outcome == nil && !t.node.slow
}

// turn puts first a prompt attempt, which the reference holds if an undo has failed below it.
func (t *task) turn() string {
	return turn(t.label, t.prompt() && !t.missesUndo() || errors.Is(t.outcome, errArgument))
}

// advance runs a scope's waves. It returns nil at the end, or errHeld, errWaiting or errCalled.
func (r *reference) advance(sc *scope) error {
	if sc.phase == unwinding {
		if err := r.runWave(sc); err != nil {
			return err
		}
		sc.reverse()
	}
	for len(sc.wave) > 0 {
		if sc.paused {
			return errWaiting
		}
		last := sc.last
		sc.last = nil
		if err := r.runWave(sc); err != nil {
			if sc.allAtDoor() {
				sc.last = last
			}
			return err
		}
		merged, conflict := sc.combine(false)
		if conflict {
			return errCalled
		}
		sc.state, sc.total, sc.last, sc.lastJoins = merged.apply(sc.state), sc.total.then(merged), sc.wave, sc.joins
		if sc.route(); sc == r.root {
			r.shown = sc.state
		}
	}
	return nil
}

// spread passes the failures of items and of branches' nodes up to the wave, before anything else in it goes on.
func (r *reference) spread(sc *scope) {
	for _, t := range sc.wave {
		switch {
		case t.state == withdrawn:
		case t.branch != nil:
			r.spreadFromBranch(sc, t)
		case t.items != nil && t.state != failed && halted(sc.itemsOf(t)):
			r.collect(sc, t)
		}
	}
}

func (r *reference) runWave(sc *scope) error {
	r.spread(sc)
	for _, t := range sc.wave {
		switch {
		case halted(sc.wave), t.state == withdrawn:
		case t.branch == nil && t.node.each == "":
			r.runTask(sc, t, nil)
		case t.state == done, t.state == failed && !r.canRunBelow(sc, t):
		case t.branch != nil:
			r.runBranch(t)
		default:
			r.runItems(sc, t)
		}
	}
	return outcome(sc.wave)
}

// halted reports whether a failure keeps the rest of a wave, or of a node's items, from running.
func halted(group []*task) bool {
	return slices.ContainsFunc(group, func(t *task) bool { return t.halts })
}

// outcome sums up a wave, or a node's items.
func outcome(group []*task) error {
	switch {
	case halted(group):
		return errCalled
	case count(group, held, calling) > 0:
		return errHeld
	case count(group, failed) > 0 && !slices.ContainsFunc(group, (*task).retrying):
		return errCalled
	case count(group, done, withdrawn) < len(group):
		return errWaiting
	}
	return nil
}

// retrying reports whether a retry is pausing at or below the task.
func (t *task) retrying() bool {
	return t.state == pausing || t.state == waiting && (slices.ContainsFunc(t.members(), (*task).retrying) ||
		slices.ContainsFunc(t.calls, func(c *call) bool { return slices.ContainsFunc(c.scope.wave, (*task).retrying) }))
}

func count(group []*task, states ...taskState) (n int) {
	for _, t := range group {
		if slices.Contains(states, t.state) {
			n++
		}
	}
	return n
}

// runTask attempts a node, an item or a step for as long as it is ready.
func (r *reference) runTask(sc *scope, t *task, needed []string) {
	for t.state == calling || r.ready(t) {
		if t.state != calling {
			if r.stopsAtDoor(t) {
				return
			}
			t.attempt = &attempt{reference: r, scope: sc, task: t, by: []*node{t.node}, failures: t.failures, number: t.number, children: map[*node]*attempt{}, reached: map[any]bool{}, unwound: map[*call]bool{}}
			r.ran[t.label], r.void[t.label] = true, r.void[t.label] || t.unwinding
		}
		t.outcome = t.attempt.try(func() (err error) {
			if s := sc.state; t.node.each != "" {
				t.result, err = t.node.runItem(t.attempt, s, t.item, needed)
			} else if err = t.node.run(t.attempt, &s, ""); err == nil {
				t.change = changeOf(t.node, &sc.state, &s)
			}
			return err
		})
		switch {
		case errors.Is(t.outcome, errHeld):
			t.state, r.running = calling, append(r.running, t)
			return
		case t.missesUndo():
			t.state, r.missing[t.label] = held, true
		case t.prompt() && (t.node.step || !t.undoFailed()):
			r.end(t)
		default:
			t.state = held
		}
	}
	if t.state == held {
		r.running = append(r.running, t)
	}
}

// end acts on the outcome of an attempt.
func (r *reference) end(t *task) {
	t.failures = t.attempt.counted
	if t.outcome != nil && !errors.Is(t.outcome, errWaiting) {
		t.number++
	}
	if t.outcome == nil {
		r.paid[t.label]++
	}
	switch {
	case t.unwinding && r.endUnwinding(t):
	case t.outcome == nil:
		t.state = done
		r.text[r.turn] = append(r.text[r.turn], t.attempt.lines()...)
		r.tidy(t)
		t.waits, t.calls = nil, nil
	case errors.Is(t.outcome, errWaiting):
		t.state = waiting
		r.tidy(t)
	case errors.Is(t.outcome, errArgument):
		r.fail(t, false)
	case errors.Is(t.outcome, errFatal), t.failures == maxAttempts:
		r.fail(t, t.node.each == "")
	case errors.Is(t.outcome, errLater):
		t.state = pausing
		t.renewCalls(t.node)
	default:
		t.state = due
		t.renewCalls(t.node)
	}
}

func (r *reference) fail(t *task, catchable bool) {
	if catchable && t.node.catch != nil && !t.unwinding {
		*t = task{node: t.node, state: done, caught: true}
	} else {
		t.state, t.halts = failed, r.program.failFast
	}
}

// ready reports whether a task has cause to run.
func (r *reference) ready(t *task) bool {
	switch t.state {
	case due, cancelled:
		return true
	case waiting:
		return slices.ContainsFunc(t.waits, r.over) ||
			slices.ContainsFunc(t.calls, func(c *call) bool { return c.state == waiting && r.canRun(c.scope) })
	default:
		return false
	}
}

// canRun reports whether a scope that has stopped has cause to go on.
func (r *reference) canRun(sc *scope) bool {
	return !sc.paused && !halted(sc.wave) && slices.ContainsFunc(sc.wave, func(t *task) bool { return r.ready(t) || r.canRunBelow(sc, t) })
}

// canRunBelow reports whether an item of the task, or a node of its branch, has cause to run.
func (r *reference) canRunBelow(sc *scope, t *task) bool {
	if t.branch != nil {
		return r.canRun(t.branch)
	}
	return r.canRunItem(sc, t)
}

// group reports whether the task runs no code of its own.
func (t *task) group() bool { return t.items != nil || t.branch != nil }

// members returns a branch's wave, or an each node's items in any order.
func (t *task) members() []*task {
	if t.branch != nil {
		return t.branch.wave
	}
	return slices.Collect(maps.Values(t.items))
}

// tasks returns the wave's tasks and their members, at any depth.
func (sc *scope) tasks() []*task {
	all := slices.Clone(sc.wave)
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].members()...)
	}
	return all
}
