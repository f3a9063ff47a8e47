package engine

import (
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// overspent returns the error of a thread that is past a budget, or nil.
func (r *runner) overspent() error {
	if r.undoing() {
		return nil
	}
	if budget := r.root.guards.Budget; r.pastBudget() {
		return fmt.Errorf("%w: thread %q has spent %v of %v; resume it with a higher budget", ErrBudget, r.t.ID, r.t.Root.Spent.Float(), budget.Float())
	}
	if r.t.Overrun != nil {
		return r.root.graph.restore(r.t.ID, r.t.Overrun, nil)
	}
	return nil
}

// pastBudget reports whether the thread is past its own budget.
func (r *runner) pastBudget() bool {
	budget := r.root.guards.Budget
	return budget != nil && r.t.Root.Spent.Exceeds(*budget)
}

// budgets yields each budget over work in l, with the task whose spending it covers: those of
// the attempt a, if that is not nil, and of every node and graph that it runs inside. None stops an undo.
func (l *level) budgets(a *Attempt) iter.Seq2[journal.Amount, *journal.Task] {
	return func(yield func(journal.Amount, *journal.Task) bool) {
		for l, a := l, a; !l.r.undoing(); l, a = l.caller.level, l.caller {
			for ; a != nil; a = a.parent {
				if a.node.budget != nil && !yield(*a.node.budget, a.task) {
					return
				}
			}
			if budget := l.guards.Budget; budget != nil && !budget.Unlimited() && !yield(*budget, l.task.Graph()) || l.caller == nil {
				return
			}
		}
	}
}

// overOuterBudget returns an error if a node or a subgraph that the attempt is inside has spent its budget.
func (a *Attempt) overOuterBudget() error {
	if a.parent == nil && a.level.caller == nil {
		return nil
	}
	for budget, task := range a.level.budgets(a.parent) {
		if task.Spent.Exceeds(budget) {
			return fmt.Errorf("%w: %s has spent %v of its own %v", ErrBudget, task.Name, task.Spent.Float(), budget.Float())
		}
	}
	return nil
}

// estimate returns how much more an execution of n is expected to cost, if that is known.
func (r *runner) estimate(task *journal.Task, n *node) (cost journal.Amount, known bool) {
	if n.budget != nil {
		return n.budget.Minus(task.Spent), true
	}
	cost, known = r.t.Dearest(task)
	return cost.Minus(task.Spent), known
}

// affords reports whether a task may start now: each budget must cover what the running attempts are
// expected to cost, so that only the last to start can overshoot. While a node's cost is unknown, its
// executions run one at a time. parent is the attempt that calls a child or a step.
func (l *level) affords(task *journal.Task, n *node, parent *Attempt) bool {
	r := l.r
	if len(r.attempts) == 0 || l.caller == nil && parent == nil && l.guards.Budget == nil {
		return true
	}
	n = l.configured(n)
	for budget, covered := range l.budgets(parent) {
		if cost, known := r.t.Dearest(task); known && cost == (journal.Amount{}) && n.budget == nil {
			return true
		}
		promised := covered.Spent
		for _, other := range r.attempts {
			// An attempt that is in a call holds up only its siblings, or two could wait for each other.
			if other.calls > 0 && other.task.Parent != task.Parent || !other.task.Under(covered) {
				continue
			}
			cost, known := r.estimate(other.task, other.node)
			if !known && other.task.Name == task.Name && other.level.graph.Name() == l.graph.Name() {
				return false
			}
			promised = promised.Add(cost)
		}
		if promised.Exceeds(budget) && !covered.Spent.Exceeds(budget) { // past it, the task starts in order to fail
			return false
		}
	}
	return true
}

// BudgetRemaining returns what is left of the tightest budget, if there is any.
func (a *Attempt) BudgetRemaining() (float64, bool) {
	defer a.lock().hold.Unlock()
	left := math.Inf(1)
	if !a.over && !a.level.over {
		for budget, task := range a.level.budgets(a) {
			left = min(left, budget.Minus(task.Spent).Float())
		}
	}
	if math.IsInf(left, 1) {
		return 0, false
	}
	return left, true
}

// CheckUsage returns why u cannot be counted, or nil.
func CheckUsage(u Usage) error {
	if !(u.Cost >= 0 && u.Cost <= journal.MaxAmount) {
		return fmt.Errorf("%w: a cost must be between 0 and %g, not %v", thread.ErrInvalidInput, journal.MaxAmount, u.Cost)
	}
	if u.TokensIn < 0 || u.TokensOut < 0 {
		return fmt.Errorf("%w: a count of tokens cannot be negative", thread.ErrInvalidInput)
	}
	return thread.CheckLabel("model's name", u.Model)
}

// spendDelay is how long a spend may wait for its step's commit. A node that
// makes many paid calls and then crashes would otherwise have spent nothing.
const spendDelay = time.Second

// Spend charges the thread. Usage that makes no sense fails the node even if it
// ignores the error, or else the budget would silently guard nothing.
func (a *Attempt) Spend(u Usage) error {
	r := a.lock()
	defer r.hold.Unlock()
	if err := CheckUsage(u); err != nil {
		return a.overrule(Fatal(err))
	}
	if err := r.hold.Err(); err != nil {
		return err
	}
	e := &journal.Spent{Task: r.t.Root, Usage: journal.Usage{Model: u.Model, Cost: journal.NewAmount(u.Cost), TokensIn: u.TokensIn, TokensOut: u.TokensOut}}
	if !a.over && !a.level.over {
		e.Task, a.note().usage = a.task, append(a.note().usage, e.Usage)
	}
	r.hold.Note(e)
	if r.spendTimer == nil && r.hold.Saves() {
		r.spendTimer = time.AfterFunc(spendDelay, func() {
			defer a.lock().hold.Unlock()
			r.spendTimer = nil
			r.hold.Hurry()
			_ = r.hold.Commit() // a failure stays with the hold
		})
	}
	if r.events.observed() {
		spend := a.event(EventSpend)
		spend.Usage = u
		r.tell(spend)
	}
	return nil
}
