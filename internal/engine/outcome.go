package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/takeln/takeln/internal/journal"
)

// An outcome is how an attempt ended.
type outcome struct {
	kind journal.Outcome
	err  error
	// state is the one that the node ran on, and picks what it chose. keep stores an item's result.
	state State
	picks []string
	keep  func() error
	// encode gives a step's result.
	encode func() ([]byte, error)
	result []byte
	// handoff is a question for the node's successors.
	handoff *journal.Wait
	// retry says that a failed attempt is followed by another, after pause. Otherwise
	// catchable says that the failure is the node's own.
	retry, catchable bool
	pause            time.Duration
	// timedOut says that the node returned after its timeout, and leftBehind that it never did.
	timedOut, leftBehind bool
	// unwound says that its task has done its part in an undo.
	unwound bool
}

// conclude decides what the attempt's end means, records it and tells observers. It moves the task, unless that succeeded.
func (a *Attempt) conclude(o *outcome, began time.Duration) {
	r, task := a.level.r, a.task
	duration := r.clock() - began
	a.inCode, a.leftBehind = false, o.leftBehind
	if o.err != nil {
		o.handoff, o.err = a.heed(o.err)
	}
	a.over = true
	if a.calls > 0 {
		r.leaveBehind(a)
	}
	failures := task.Failures
	if a.notes != nil && a.notes.progressed {
		failures = 0
	}
	returned := a.judge(o, failures)
	if a.parent == nil && a.unwinding {
		a.judgeUnwinding(o)
		returned = o.err
	} else if a.step != nil && a.unwinding {
		a.judgeUnwindingStep(o)
	}
	e := &r.entries.attempted
	*e = journal.Attempted{
		Task: task, Number: int(a.number), Began: r.epochAt + journal.Time(began/time.Microsecond),
		Duration: duration, Outcome: o.kind, Failures: failures,
	}
	if o.kind == journal.Errored {
		e.Failures++
	}
	if returned != nil && o.kind != journal.Suspended {
		e.Error = errorText(returned)
	}
	r.hold.Note(e)
	message := e.Error
	a.report(e, o, returned)

	switch {
	case o.kind == journal.Succeeded:
		if !a.isChild() && (a.notes != nil || len(task.Waits)+len(task.Children) > 0) {
			a.tidy(task, true)
			if e := a.note().onSuccess; e != nil {
				r.hold.Add(e)
			}
		}
	case o.kind == journal.CutShort:
		r.setState(task, journal.Due)
		if o.unwound {
			r.setState(task, journal.Withdrawn)
		}
	case o.kind == journal.Suspended:
		if !a.isChild() {
			a.tidy(task, false)
		}
		if a.roused() {
			r.setState(task, journal.Due)
		} else {
			r.setState(task, journal.Waiting)
		}
		r.hold.Hurry()
	case o.retry:
		now := journal.Now()
		r.hold.Add(&journal.Opened{Wait: journal.Wait{
			ID: journal.NewSeed(), Kind: journal.Backoff, Task: task, Node: task.Name, Message: message, Since: now, Deadline: now.Add(max(o.pause, 1)),
		}})
		r.setState(task, journal.Waiting)
		r.setAlarm()
	default:
		if a.notes != nil && a.notes.onFailure != nil {
			r.hold.Add(a.notes.onFailure)
		}
		a.fail(a.withRemedy(o.err), o.catchable)
	}
}

// withRemedy adds to the attempt's error what to do, if it passes on a failure that Resume would only repeat.
func (a *Attempt) withRemedy(err error) error {
	if a.notes == nil || len(a.notes.failed) == 0 {
		return err
	}
	for call := range a.task.Replaced {
		if failure := a.notes.failed[call]; failure != nil && errors.Is(err, failure) {
			return fmt.Errorf("%w; a later call may have relied on that failure, so Resume keeps it, and only a fork runs the node afresh", err)
		}
	}
	return err
}

// judge fills in an outcome from what the node returned and what it did. It returns the error that observers are told.
func (a *Attempt) judge(o *outcome, failures int) (returned error) {
	if n := a.notes; n != nil {
		switch {
		case n.verdict != nil:
			o.err = n.verdict
		case n.stop != nil:
			o.kind, o.err = journal.CutShort, n.stop
			return o.err
		case n.suspended && n.cutOff && o.timedOut: // to wait would strand the call that was cut off
			o.err = fmt.Errorf("timed out after %v: %w", a.node.rules.Timeout, context.DeadlineExceeded)
		case n.suspended:
			o.kind, o.err = journal.Suspended, ErrWaiting
			return o.err
		}
	}
	var overspent error
	if budget := a.node.budget; budget != nil && a.task.Spent.Exceeds(*budget) {
		overspent = fmt.Errorf("%w: it spent %v of its budget=%v", ErrBudget, a.task.Spent.Float(), budget.Float())
	}
	returned = o.err
	if returned == nil {
		if overspent != nil { // a child's result is saved only with its node's
			overran := a.fault(fmt.Errorf("%w; its result is saved, and Resume goes on from there", overspent), false)
			overran.Attempts = failures + 1
			a.owner().note().onSuccess = &journal.Overran{Fault: *overran}
		}
		return nil
	}
	if a.Err() != nil && !errors.Is(returned, errBinding) {
		o.kind, o.err = journal.CutShort, ended(a.Context)
		return returned
	}

	rules, m := a.node.rules, markOf(returned)
	retry := rules.retry().Or(a.level.guards.Retry.Or(defaultRetry))
	o.kind, o.catchable = journal.Errored, true
	switch {
	case errors.Is(returned, errBinding):
		o.catchable = false
	case errors.Is(returned, ErrBudget):
		o.catchable = a.level.r.overspent() == nil
	case overspent != nil:
		o.err = fmt.Errorf("%w, and then: %w", overspent, returned)
	case m.fatal, failures+1 >= retry.Attempts, !m.retry && !rules.RetryAll:
	case m.after > 0:
		o.retry, o.pause = true, max(m.after+rand.N(min(m.after, retry.Max)/10+1), m.after)
	default:
		o.retry, o.pause = true, delay(retry, failures+1)
	}
	return returned
}

var defaultRetry = journal.Retry{Attempts: 3, Base: 500 * time.Millisecond, Max: 30 * time.Second}

// delay returns the pause after the given number of failures. Jitter keeps
// threads that failed together from retrying together.
func delay(r journal.Retry, failures int) time.Duration {
	d := min(r.Base, r.Max)
	for ; failures > 1 && d < r.Max; failures-- {
		d += min(d, r.Max-d)
	}
	spread := d / 5
	return d - spread + rand.N(spread+min(spread, r.Max-d)+1)
}

// report adds the attempt to its execution's record, and tells observers of its end.
func (a *Attempt) report(e *journal.Attempted, o *outcome, returned error) {
	r := a.level.r
	var usage []journal.Usage
	if a.notes != nil {
		usage = a.notes.usage
	}
	summary := record{identity: a.identity, began: e.Began}
	if len(r.retried) > 0 && r.retried[a.task] != nil {
		summary = *r.retried[a.task]
		delete(r.retried, a.task)
	}
	summary.add(e.Duration, usage, returned)
	if o.retry {
		put(&r.retried, a.task, new(summary))
	} else {
		r.events.hub.record(&summary)
	}
	if r.events.observed() {
		end := a.event(EventNodeEnd)
		end.Duration, end.Usage, end.Err, end.CutShort = e.Duration, Total(usage...), returned, o.kind == journal.CutShort
		r.tell(end)
		if o.retry {
			end.Kind, end.Duration, end.Usage = EventRetry, o.pause, Usage{}
			r.tell(end)
		}
	}
}

// fault returns the saved form of an error for which the attempt's task fails.
func (a *Attempt) fault(cause error, catchable bool) *journal.Fault {
	fault := plainFault(cause)
	fault.Node, fault.Attempts, fault.Catchable = a.node.Name, max(a.task.Failures, 1), catchable
	if a.step != nil {
		fault.Step, fault.Part = true, fmt.Sprintf("(%.60q)", a.step.key)
	} else if a.batch != nil && a.parent == nil {
		fault.Part = a.batch.part(int(a.item))
	}
	return fault
}

func (a *Attempt) fail(cause error, catchable bool) {
	fault := a.fault(cause, catchable)
	if a.step != nil {
		cause = nil // its caller gets the saved form, as it will when it runs again
	}
	a.level.fail(a.task, fault, cause)
}

// giveUp is the move that fails a group because of its children.
func (l *level) giveUp(group *journal.Task) {
	if group == l.task || !l.checkShared(group) {
		l.fail(group, nil, nil)
	}
}

// fail records that a task has failed for good, or else sends its node to its catch. fault is nil for a group.
func (l *level) fail(task *journal.Task, fault *journal.Fault, cause error) {
	r := l.r
	if task.Left() { // it was left while its wave was ending
		return
	}
	if cause != nil {
		put(&r.causes, task, cause)
	}
	if task.Kind == journal.Node && l.nodeOf(task).Catch != "" && catchable(task, fault) && !l.unwinding() {
		caught := &journal.Caught{Node: task.Name, ExecutionID: new(l.identityOf(task)).executionID(), Message: ownText(l.explain(task, fault))}
		l.leaveFor(l.graph.byName[l.nodeOf(task).Catch], caught)
		l.finishNode(result{task: task, exit: &journal.Exit{Caught: caught, Void: true}}, nil)
		return
	}
	sibling := task.Kind == journal.Node || task.Kind == journal.Item || task.Kind == journal.Branch
	halts := sibling && !*l.guards.ContinueOnError
	// Running out of money is no reason to throw away what siblings have paid for.
	if halts && !errors.Is(l.explain(task, fault), ErrBudget) {
		l.around(task).cancelChildren(task.Parent, errSiblingFailed)
	}
	l.cancelChildren(task, nil)
	r.hold.Note(&journal.GaveUp{Task: task, Fault: fault, Halts: halts})
	if task.Kind != journal.Child {
		r.hold.Hurry()
	}
}

// around returns the level whose wave has the task.
func (l *level) around(task *journal.Task) *level {
	if task == l.task {
		return l.outer
	}
	return l
}

func catchable(task *journal.Task, fault *journal.Fault) bool {
	if fault != nil {
		return fault.Catchable
	}
	return !slices.ContainsFunc(task.Children, func(child *journal.Task) bool {
		return child.State == journal.Failed && !catchable(child, child.Failure.Fault)
	})
}

// failure returns the error of a failed task.
func (l *level) failure(task *journal.Task) error { return l.explain(task, task.Failure.Fault) }

// explain returns the error for a task's fault, or if that is nil for those of its children:
// the first, or under ContinueOnError all of them.
func (l *level) explain(task *journal.Task, fault *journal.Fault) error {
	if fault != nil {
		return l.graph.restore(l.r.t.ID, fault, l.r.causes[task])
	}
	var succeeded []string
	var failed []*journal.Task
	var gather func(group *journal.Task)
	gather = func(group *journal.Task) {
		for _, child := range group.Children {
			switch {
			case child.State == journal.Done && child.Kind == journal.Item:
				succeeded = append(succeeded, fmt.Sprintf("%s[%d]", child.Name, child.Place.Index))
			case child.State == journal.Done:
				succeeded = append(succeeded, child.Name)
			case child.State != journal.Failed:
			case child.Failure.Fault == nil:
				gather(child)
			default:
				failed = append(failed, child)
			}
		}
	}
	gather(task)
	if len(failed) == 0 {
		return fmt.Errorf("thread %q: %s failed", l.r.t.ID, task.Name)
	}
	if !*l.guards.ContinueOnError || task == l.task && len(task.Children) == 1 && failed[0].Kind == journal.Node {
		return l.failure(slices.MinFunc(failed, func(a, b *journal.Task) int { return cmp.Compare(a.Failure.At, b.Failure.At) }))
	}
	errs := make([]error, len(failed))
	for i, child := range failed {
		errs[i] = l.failure(child)
		if child.Failure.Fault.Node == "" { // a branch can fail between its nodes
			errs[i] = l.graph.program.NodeError(NodeFailure{Thread: l.r.t.ID, Node: child.Name, Err: errs[i]})
		}
	}
	return l.graph.program.WaveError(succeeded, errs)
}
