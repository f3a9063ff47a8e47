package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/takeln/takeln/internal/journal"
)

// A thread that is being served gives up its place for a longer pause than these. Giving
// up inside a call makes the caller run again from its top, so there it is more patient.
const (
	longestPause       = time.Second
	longestPauseInCall = time.Minute
)

// waitsInCall reports whether a pause inside a step or a subgraph is to be waited in place just now.
func (r *runner) waitsInCall(pause *journal.Wait) bool {
	if pause.Kind == journal.Gate {
		return r.staysAtGate(pause)
	}
	return !r.op.served || pause.Deadline <= pause.Since.Add(longestPauseInCall)
}

// A level is a graph or a branch that is being driven: by the goroutine that called drive, and
// by helpers while there is more than one thing to do. It implements [outlook].
type level struct {
	r      *runner
	graph  *Graph
	task   *journal.Task
	origin *origin
	// guards are those in force. The value that they point to does not change.
	guards *journal.Guards
	// caller is the attempt that called the graph, unless that is the root, and outer the level that a branch stands in.
	caller *Attempt
	outer  *level
	ctx    context.Context
	cancel context.CancelCauseFunc
	// states are the typed values, and decoded the rest of what was decoded, until rebase has put it to use.
	states  *states
	decoded decoded

	// engagements lists the groups on which a move is under way without the lock.
	engagements []*journal.Task
	// contexts has one for each group whose children are cancelled when one of them fails.
	contexts []groupContext
	// asleep says that the driver waits on wake, and recruiting that a goroutine is on its way to work.
	asleep, recruiting bool
	wake               chan struct{}
	// starved says that the level is in the runner's queue for room.
	starved bool
	// emitted says that a node has given observers a value, which may be part of its state. It needs no lock.
	emitted atomic.Bool
	// over says that the level's call has ended or was left behind. It then touches nothing.
	over bool

	// These are kept so that a step need not allocate them.
	results   []result
	next      lineup
	room      []byte
	sizeCheck sizeCheck
	lastNode  *node
}

type groupContext struct {
	group  *journal.Task
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// drive makes moves until the graph rests, and waits out the pauses that are to be waited in place.
func (l *level) drive() {
	for !l.over {
		idle := l.work()
		switch {
		case l.over:
		case idle == rest && !l.lingers():
			if !l.checkItems() {
				return
			}
		case l.r.unsaved():
			l.r.commit()
		default:
			l.sleep()
		}
	}
}

// work makes moves until there is none to make, and returns why: rest or attend.
func (l *level) work() action {
	for !l.over {
		switch m := nextMove(l.task, l); m.action {
		case block:
			l.block()
		case list:
			l.list(m.task)
		case start:
			l.start(m.task)
		case enter:
			l.enter(m.task)
		case collect:
			l.collect(m.task)
		case advance:
			l.endWave()
		case reverse:
			l.reverse()
		case finish:
			l.finish()
		case giveUp:
			l.giveUp(m.task)
		default:
			l.r.share()
			l.r.tellGates()
			return m.action
		}
	}
	return rest
}

func (l *level) isRoot() bool { return l == &l.r.root }

// finish is the move that ends a level. That of a branch ends at once, since the wave around it may now end too.
func (l *level) finish() {
	l.r.hold.Add(&journal.Finished{Task: l.task})
	if l.outer != nil {
		l.end(nil)
	}
}

// help is a helper's goroutine. It takes the lock itself.
func (l *level) help() {
	l.r.hold.Lock()
	defer l.r.hold.Unlock()
	defer l.poke()
	l.recruiting = false
	if l.work() == attend {
		l.r.commit()
	}
}

// poke gets a goroutine to look at the level if that is of any use, and reports whether one will.
// Each recruits at most one more, so quick nodes cost few goroutines and slow ones soon all have their own.
func (l *level) poke() bool {
	if l.over || l.recruiting {
		return !l.over
	}
	switch m := nextMove(l.task, l); {
	case m.action == attend:
	case l.asleep:
		l.wakeDriver()
	case m.action != rest:
		l.recruiting = true
		go l.help()
	}
	return l.recruiting
}

func (l *level) wakeDriver() {
	if l.asleep {
		l.asleep, l.recruiting = false, true
		l.wake <- struct{}{}
	}
}

// sleep returns once the level is poked, or has cause to stop.
func (l *level) sleep() {
	if l.wake == nil {
		l.wake = make(chan struct{}, 1)
	}
	var ended, drain <-chan struct{}
	if l.stopping() == nil {
		ended, drain = l.ctx.Done(), l.r.op.settings.Drain
	}
	l.asleep = true
	l.r.unlocked(func() {
		select {
		case <-l.wake:
		case <-ended:
		case <-drain:
		}
	})
	if !l.asleep {
		l.recruiting = false
	}
	l.asleep = false
	if len(l.wake) > 0 {
		<-l.wake
	}
}

// lingers reports whether the level, which rests, is to wait here for a pause to end. A branch leaves that to its graph.
func (l *level) lingers() bool {
	if l.outer != nil || l.task.State != journal.Waiting || !l.task.Group.Pausing() || l.stopping() != nil {
		return false
	}
	if !l.r.op.served {
		return true
	}
	if l.caller == nil {
		next := l.r.t.NextDeadline()
		return next != 0 && next <= journal.Now().Add(longestPause) || l.r.lateAtGate()
	}
	for pause := range l.task.PausesBelow {
		if l.r.waitsInCall(pause) {
			return true
		}
	}
	return false
}

// stopping returns why the level may start nothing new, or nil.
func (l *level) stopping() error {
	if err := l.r.stopping(); err != nil {
		return err
	}
	if l.ctx.Err() != nil {
		return ended(l.ctx)
	}
	if l.r.op.settings.Drain != nil && l.r.op.draining() {
		return errDraining
	}
	for outer := l.outer; outer != nil; outer = outer.outer {
		if outer.task.Group.Halted {
			return errSiblingFailed
		}
	}
	return nil
}

func (l *level) engaged(group *journal.Task) bool {
	return slices.Contains(l.engagements, group) || group.Kind == journal.Branch && group != l.task && l.r.levels[group] != nil
}

// engage keeps the scheduler off a group until disengage.
func (l *level) engage(group *journal.Task) { l.engagements = append(l.engagements, group) }

func (l *level) disengage(group *journal.Task) {
	l.engagements = remove(l.engagements, group)
	l.r.announce()
}

func (l *level) unlisted(node *journal.Task) bool {
	return l.nodeOf(node).Each != "" && (node.Decoded == nil || node.Group == nil)
}

func (l *level) admit(m move) action {
	switch {
	case m.action == finish && l.r.overspent() == nil: // what is paid for ends, unless the budget is to be raised first
	case m.action == finish, l.stopping() != nil:
		return rest
	case l.r.op.settings.InTurn && l.outOfTurn(m.task), l.r.asking(m.task):
		return attend
	case m.action == list, m.action == reverse, m.action == enter:
	case m.task.Parent.Group.Count(journal.Running) >= l.guards.MaxConcurrentNodes && m.task.Kind == journal.Item:
		return attend
	case l.r.full(), !l.affords(m.task, l.nodeOf(m.task), nil),
		l.caller != nil && m.task.Kind == journal.Node && runningNodes(l.task.Graph()) >= l.guards.MaxConcurrentNodes:
		if !l.starved {
			l.starved, l.r.starved = true, append(l.r.starved, l)
		}
		return attend
	}
	return m.action
}

// runningNodes counts those of a level's wave, and of the branches in it.
func runningNodes(level *journal.Task) (n int) {
	for node := range level.Nodes {
		if node.State == journal.Running {
			n++
		}
	}
	return n
}

func (l *level) blocked(*journal.Task) bool { return l.obstacle() != nil }

var errInterrupt = errors.New("the wave is to be interrupted")

// obstacle returns why the wave may not begin, or why a subgraph may not end.
func (l *level) obstacle() error {
	s, wave := l.task.Scope, l.task.Children
	if budget := l.guards.Budget; l.task.Call != nil && budget != nil && l.task.Spent.Exceeds(*budget) && !l.r.undoing() {
		return fmt.Errorf("%w: %s has spent %v of %v", ErrBudget, l.graph.Name(), l.task.Spent.Float(), budget.Float())
	}
	for i := 0; i < len(wave) && !s.Passed; i++ {
		if n := l.nodeOf(wave[i]); wave[i].Kind == journal.Node && (n.PauseBefore || l.graph.lists(l.guards.PauseBefore, n)) {
			return errInterrupt
		}
	}
	if len(wave) > 0 && s.Steps >= l.guards.MaxSteps {
		return fmt.Errorf("%w: thread %q ran %d waves of %s with no outside input, and %s is due next; raise Limits.MaxSteps if that is meant",
			ErrStepLimit, l.r.t.ID, s.Steps, l.graph.Name(), wave[0].Name)
	}
	return nil
}

func (l *level) block() {
	if err := l.obstacle(); errors.Is(err, errInterrupt) {
		l.interrupt()
	} else {
		l.fail(l.task, faultOf(err), err)
	}
}

func (l *level) interrupt() {
	l.r.hold.Add(&journal.Opened{Wait: journal.Wait{ID: journal.NewSeed(), Kind: journal.Interrupt, Task: l.task}})
}

// nodeOf returns the node of a task that the level was decoded with, or has made.
func (l *level) nodeOf(task *journal.Task) *node {
	if l.lastNode == nil || l.lastNode.Name != task.Name {
		l.lastNode = l.graph.byName[task.Name]
	}
	return l.lastNode
}

// contextOf returns the context for the children of a group.
func (l *level) contextOf(group *journal.Task) context.Context {
	for _, c := range l.contexts {
		if c.group == group {
			return c.ctx
		}
	}
	ctx := l.ctx
	if group != l.task {
		ctx = l.contextOf(l.task)
	}
	if len(group.Children) > 1 {
		c := groupContext{group: group}
		c.ctx, c.cancel = context.WithCancelCause(ctx)
		ctx, l.contexts = c.ctx, append(l.contexts, c)
	}
	return ctx
}

// cancelChildren ends the contexts of a group and of those in it.
func (l *level) cancelChildren(group *journal.Task, cause error) {
	if len(l.contexts) == 0 {
		return
	}
	l.contexts = slices.DeleteFunc(l.contexts, func(c groupContext) bool {
		below := c.group.Under(group)
		if below {
			c.cancel(cause)
		}
		return below
	})
}

// end makes the level touch nothing more, and cancels whatever it still runs.
func (l *level) end(cause error) {
	for i := 0; !l.over && len(l.r.levels) > 0 && i < len(l.task.Children); i++ {
		if branch := l.r.levels[l.task.Children[i]]; branch != nil {
			branch.end(cause)
		}
	}
	l.over = true
	l.cancelChildren(l.task, cause)
	l.wakeDriver()
	if l.cancel != nil {
		l.cancel(cause)
	}
	if l.r.levels[l.task] == l { // a later call may have taken a subgraph over
		delete(l.r.levels, l.task)
	}
	l.r.announce()
}
