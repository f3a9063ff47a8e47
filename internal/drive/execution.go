package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// An execution tries one piece of work until it succeeds, waits or fails for good.
type execution struct {
	site
	// failures counts the failed attempts, and retryAt is when the next may begin.
	failures int
	retryAt  journal.Time
	// cost is what a child's earlier attempts spent.
	cost journal.Amount
	// clock is the session's clock when last read. If fresh, it will do as the next attempt's start.
	clock time.Duration
	fresh bool
	// admitted says that the first attempt has been checked already, and found to need nothing special.
	admitted bool
	// unseated says that the slot was lent when the last attempt ended.
	unseated bool
	// part names an item in errors.
	part func() string

	record record
	entry  journal.Attempted
}

var (
	// errSkipped says that the crash policy is to go on without the work.
	errSkipped  = errors.New("skipped")
	errWithheld = fmt.Errorf("%w: it was running when its process died; Resume runs it again", ErrCrashed)
)

// perform runs the execution. On error the workspace has been rolled back, and
// the error is errSuspended, errSkipped, a halt or a [*NodeError].
func perform[S any](ctx context.Context, e *execution, b *body[S], t *codec.Type[S], w *workspace[S]) (p product, err error) {
	if e.slotted {
		if err := e.takeSlot(ctx); err != nil {
			return p, err
		}
		defer e.freeSlot()
	}
	announced := len(e.lane.settings.Contexts) > 0 || e.lane.observed()
	if announced {
		e.settle()
	}
	e.record.identity = e.identity
	for again := true; again; {
		var a *attempt
		if a, err = e.begin(ctx, b.node.Pick != nil); err != nil {
			break
		}
		began := e.clock
		if announced {
			err = a.announce()
		}
		switch {
		case err != nil:
		case e.rules.Timeout > 0:
			p, err = b.callWithin(a, e.rules.Timeout, w)
		default:
			p, err = b.call(a, w.state)
		}
		if err != nil {
			p.handoff, err = a.heed(err)
		}
		if again, err = e.end(ctx, a, began, err); err == nil {
			break
		}
		p = product{}
		if broken := w.rollBack(t); broken != nil {
			again, err = false, e.fail(broken, false)
		}
	}
	if e.record.began != 0 {
		e.lane.hub.record(&e.record)
	}
	return p, err
}

// begin returns the next attempt, once it may start.
func (e *execution) begin(ctx context.Context, picks bool) (*attempt, error) {
	l := e.lane
	if e.admitted && ctx.Err() == nil {
		e.admitted = false
	} else if err := e.await(ctx, picks); err != nil {
		return nil, err
	}
	if e.unseated {
		if err := e.takeSlot(ctx); err != nil {
			return nil, err
		}
	}
	if !e.fresh {
		e.clock = l.clock()
	}
	e.fresh = false
	a := &attempt{Context: ctx, site: e.site, number: int32(e.failures)}
	if e.parent != nil {
		a.note().cost = e.cost
	}
	return a, nil
}

// await returns once an attempt is admitted, and any pause before it is over.
func (e *execution) await(ctx context.Context, picks bool) error {
	l := e.lane
	for {
		l.Lock()
		commit, err := e.admit(ctx, picks)
		l.Unlock()
		if err == nil && commit {
			e.fresh, err = false, l.commit(l.clock())
		}
		if err != nil || e.retryAt == 0 {
			return err
		}
		drain := l.settings.Drain
		if e.parent != nil {
			drain = nil
		}
		if err := sleep(ctx, time.Until(e.retryAt.Go()), drain); err != nil {
			return err
		}
		e.retryAt = 0
	}
}

// admit decides whether an attempt may start, and whether something must be
// saved before it does. The caller holds the mutex.
func (e *execution) admit(ctx context.Context, picks bool) (commit bool, err error) {
	l, w := e.lane, e.work
	if err := l.admit(ctx, e.parent != nil); err != nil {
		return false, err
	}
	if outer := cmp.Or(e.parent, l.caller); outer != nil {
		if err := cmp.Or(outer.usable(), l.overspentOwn(), outer.overspent()); err != nil {
			return false, e.fail(err, false)
		}
	}
	if e.parent != nil {
		return e.retryAt != 0, nil
	}
	if w.Suspended {
		return false, errSuspended
	}
	if e.record.began == 0 && w.Failures > e.failures {
		e.failures, e.retryAt = w.Failures, w.RetryAt
	}
	if e.retryAt != 0 {
		return true, nil // the failure and its cost are saved before the pause
	}
	e.recovered = e.recovered || w.Recovered
	policy := l.crashPolicy(e.rules)
	if w.Crashed && policy != spec.CrashRerun {
		e.entry = journal.Attempted{Addr: e.addr(), Node: e.rules.name, Began: journal.Now()}
		if policy == spec.CrashSkip && !picks {
			e.entry.Outcome = journal.Skipped
			return false, cmp.Or(halted(l.Add(&e.entry)), errSkipped)
		}
		if !w.Forgiven {
			e.entry.Outcome, e.entry.Error = journal.Withheld, errWithheld.Error()
			return false, cmp.Or(halted(l.Add(&e.entry)), error(e.fail(errWithheld, false)))
		}
	}
	strict := policy != spec.CrashRerun
	if strict || w.Crashed || w.Roused {
		err = halted(l.Add(&journal.Started{Addr: e.addr()}))
	}
	return strict, err
}

// end records how an attempt went, and says whether to make another.
func (e *execution) end(ctx context.Context, a *attempt, began time.Duration, cause error) (again bool, err error) {
	l := e.lane
	e.clock = l.clock()
	e.entry = journal.Attempted{
		Addr: e.addr(), Node: e.rules.name, Child: e.parent != nil, Attempt: a.Number(),
		Began: l.timeAt(began), Duration: e.clock - began,
	}
	if cause != nil {
		e.entry.Error = errorText(cause)
	}

	l.Lock()
	if n := a.notes; n != nil {
		if e.cost, e.unseated = n.cost, n.unseated; n.verdict != nil {
			cause, e.entry.Error = n.verdict, errorText(n.verdict)
		} else if n.suspended {
			cause, e.entry.Error = ErrWaiting, ""
		}
	}
	var pause time.Duration
	if cause != nil || e.rules.budget != nil {
		pause, err = e.judge(ctx, a, cause)
	}
	if saveErr := e.save(a); saveErr != nil {
		err, e.retryAt = saveErr, 0
	}
	a.over = true
	var usage []journal.Usage
	if a.notes != nil {
		usage = a.notes.usage
	}
	l.Unlock()

	e.record.add(&e.entry, usage, cause)
	if l.observed() {
		event := a.event(EventNodeEnd)
		event.Duration, event.Usage, event.Err = e.entry.Duration, Total(usage...), cause
		event.CutShort = e.entry.Outcome == journal.CutShort
		l.emit(event)
		if e.retryAt != 0 {
			event.Kind, event.Duration, event.Usage = EventRetry, pause, Usage{}
			l.emit(event)
		}
	}
	return e.retryAt != 0, err
}

// judge decides what follows an attempt, and fills in its entry. The caller holds the mutex.
func (e *execution) judge(ctx context.Context, a *attempt, cause error) (pause time.Duration, err error) {
	l := e.lane
	var overspent error
	if budget := e.rules.budget; budget != nil && a.spent().Exceeds(*budget) {
		overspent = fmt.Errorf("%w: it spent %v of its budget=%v", ErrBudget, a.spent().Float(), budget.Float())
	}
	if cause == nil {
		if overspent != nil { // a child's result is saved only with its node's
			a.top().note().overrun = &journal.Overran{Fault: *saveFault(&NodeError{
				Node: e.rules.name, Attempts: a.Number() + 1,
				Err: fmt.Errorf("%w; its result is saved, and Resume goes on from there", overspent),
			})}
		}
		return 0, nil
	}
	if a.notes != nil && a.notes.suspended && a.notes.verdict == nil {
		e.entry.Outcome = journal.Waiting
		return 0, errSuspended
	}
	if h, ok := asHalt(cause); ok && h.binding {
		e.entry.Outcome = journal.CutShort
		return 0, h
	}
	if ctx.Err() != nil {
		e.entry.Outcome = journal.CutShort
		return 0, ended(ctx)
	}

	e.entry.Outcome = journal.Failed
	e.failures++
	m := markOf(cause)
	retry := Retry{e.rules.Attempts, e.rules.Backoff, e.rules.MaxBackoff}.Or(l.retry.Or(defaultRetry))
	outOfMoney := errors.Is(cause, ErrBudget)
	switch {
	case overspent != nil && !outOfMoney:
		return 0, e.fail(fmt.Errorf("%w, and then: %w", overspent, cause), true)
	case outOfMoney:
		return 0, e.fail(cause, l.overspent() == nil)
	case errors.Is(cause, errWithheld):
		return 0, e.fail(cause, false)
	case m.fatal, e.failures >= retry.Attempts:
		return 0, e.fail(cause, true)
	case !m.retry && !e.rules.RetryAll:
		failure := e.fail(cause, true)
		failure.advice = advice(cause, len(e.work.Waits) > 0)
		return 0, failure
	}
	if pause = retry.delay(e.failures); m.after > 0 {
		pause = max(m.after+rand.N(min(m.after, retry.Max)/10+1), m.after)
	}
	e.retryAt = journal.After(pause)
	e.entry.RetryAt = e.retryAt
	return pause, cause
}

// save adds the attempt's entries. The caller holds the mutex.
func (e *execution) save(a *attempt) error {
	l := e.lane
	if e.parent != nil {
		if err := e.parent.usable(); err != nil {
			return halted(err)
		}
	}
	err := l.Add(&e.entry)
	switch n := a.notes; {
	case err != nil || n == nil || e.parent != nil:
	case e.entry.Outcome == journal.Waiting:
		err = l.Add(&journal.Suspended{Addr: e.addr(), Waits: n.waits, Calls: n.scopes})
	case e.entry.Outcome == journal.Succeeded && n.overrun != nil:
		err = l.Add(n.overrun)
	}
	return halted(err)
}

// fail returns the error of an execution that has failed for good.
func (e *execution) fail(cause error, catchable bool) *NodeError {
	failure := &NodeError{Thread: e.origin.thread, Node: e.rules.name, Attempts: max(e.failures, 1), Err: cause, catchable: catchable}
	if e.part != nil {
		failure.part = e.part()
	}
	return failure
}
