package drive

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// budget returns the thread's budget, or nil. The caller holds the mutex.
func (s *session) budget() *journal.Amount {
	if budget := cmp.Or(s.Guards.Budget, s.base.Budget); budget != nil && !budget.Unlimited() {
		return budget
	}
	return nil
}

// overspent returns the halt for a thread that is past a budget, or nil. The
// caller holds the mutex.
func (s *session) overspent() *halt {
	var cause error
	switch budget := s.budget(); {
	case budget != nil && s.Root.Spent.Exceeds(*budget):
		cause = fmt.Errorf("%w: thread %q has spent %v of %v; resume it with a higher budget",
			ErrBudget, s.ID, s.Root.Spent.Float(), budget.Float())
	case s.Overrun != nil:
		cause = restoreFault(s.ID, s.Overrun)
	default:
		return nil
	}
	return &halt{cause: cause, fails: true, binding: true}
}

// overspentOwn returns an error if a subgraph is past the budget given to its
// own graph. The caller holds the mutex.
func (l *lane) overspentOwn() error {
	if budget := l.guards.Budget; l.caller != nil && budget != nil && l.scope.Spent.Exceeds(*budget) {
		return fmt.Errorf("%w: %s has spent %v of %v", ErrBudget, l.origin.graph, l.scope.Spent.Float(), budget.Float())
	}
	return nil
}

// spent returns the cost that counts against the node's own budget. The caller holds the mutex.
func (a *attempt) spent() journal.Amount {
	if a.parent != nil {
		return a.note().cost
	}
	return a.work.Spent
}

// budgets yields the budget of the node, and of each node and subgraph that it
// runs inside, with what has been spent of it. The caller holds the mutex.
func (a *attempt) budgets(yield func(budget, spent journal.Amount) bool) {
	for a != nil && !a.over {
		if budget := a.rules.budget; budget != nil && !yield(*budget, a.spent()) {
			return
		}
		if a.parent != nil {
			a = a.parent
			continue
		}
		l := a.lane
		if budget := l.guards.Budget; l.caller != nil && budget != nil && !yield(*budget, l.scope.Spent) {
			return
		}
		a = l.caller
	}
}

// overspent returns an error if any of the attempt's budgets is exceeded. The caller holds the mutex.
func (a *attempt) overspent() error {
	for budget, spent := range a.budgets {
		if spent.Exceeds(budget) {
			return fmt.Errorf("%w: %v has been spent of %v", ErrBudget, spent.Float(), budget.Float())
		}
	}
	return nil
}

// BudgetRemaining returns what is left of the tightest budget, if there is any.
func (a *attempt) BudgetRemaining() (float64, bool) {
	s := a.lane.session
	s.Lock()
	defer s.Unlock()
	left := math.Inf(1)
	if budget := s.budget(); budget != nil {
		left = budget.Minus(s.Root.Spent).Float()
	}
	for budget, spent := range a.budgets {
		left = min(left, budget.Minus(spent).Float())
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

// Spend charges the thread. Usage that makes no sense fails the node even if it
// ignores the error, or else the budget would silently guard nothing.
func (a *attempt) Spend(u Usage) error {
	if err := CheckUsage(u); err != nil {
		a.overrule(Fatal(err))
		return err
	}
	usage := journal.Usage{Model: u.Model, Cost: journal.NewAmount(u.Cost), TokensIn: u.TokensIn, TokensOut: u.TokensOut}
	s := a.lane.session
	s.Lock()
	entry := &journal.Spent{Addr: a.addr(), Usage: usage, Late: a.usable() != nil || s.Scope(a.lane.scope.ID) == nil}
	err := s.Add(entry)
	if err == nil {
		s.saveSpendSoon()
	}
	if err == nil && !entry.Late {
		a.note().usage = append(a.note().usage, usage)
		for x := a; x != nil; x = x.parent {
			x.note().cost = x.note().cost.Add(usage.Cost)
		}
	}
	s.Unlock()
	if err == nil && s.observed() {
		e := a.event(EventSpend)
		e.Usage = u
		s.emit(e)
	}
	return err
}

// spendDelay is how long a spend may wait for its step's commit. A node that
// makes many paid calls and then crashes would otherwise have spent nothing.
const spendDelay = time.Second

// saveSpendSoon makes sure of a commit within spendDelay. The caller holds the mutex.
func (s *session) saveSpendSoon() {
	if s.spendTimer != nil || !s.Saves() {
		return
	}
	s.spendTimer = time.AfterFunc(spendDelay, func() {
		s.Lock()
		s.spendTimer = nil
		s.Unlock()
		_ = s.Commit(journal.Now()) // a failure stops the run through Changed
	})
}
