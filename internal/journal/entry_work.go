package journal

import (
	"slices"
	"time"
)

// Started says that an attempt is about to begin. It is written only when that
// matters: under a strict crash policy, or to take up work that was roused.
type Started struct{ Addr }

func (*Started) tag() tag { return tagStarted }

func (e *Started) apply(t *Thread) error {
	w := t.Work(e.Addr)
	if w == nil {
		return ErrGone
	}
	w.Started, w.Crashed, w.Forgiven = true, false, false
	w.Suspended, w.Roused = false, false
	return nil
}

// Spent charges the thread, and the work at Addr unless it is Late.
type Spent struct {
	Addr
	Usage
	// Late says that the attempt had been left behind.
	Late bool
}

func (*Spent) tag() tag { return tagSpent }

func (e *Spent) code(c *coder) {
	e.Addr.code(c)
	e.Usage.code(c)
	c.flags(&e.Late)
}

func (e *Spent) apply(t *Thread) error {
	if !e.Late {
		w := t.Work(e.Addr)
		if w == nil {
			return ErrGone
		}
		for ; w != nil; w = w.caller {
			w.Spent = w.Spent.Add(e.Cost)
			if s := w.scope; s.ID != 0 && w.caller == s.caller {
				s.Spent = s.Spent.Add(e.Cost)
			}
		}
	}
	t.Root.Spent = t.Root.Spent.Add(e.Cost)
	t.Usage = addUsage(t.Usage, e.Usage)
	return nil
}

// Outcome says how an attempt ended.
type Outcome uint8

// The outcomes of an attempt.
const (
	Succeeded Outcome = iota
	Failed
	// Waiting means that the node is suspended.
	Waiting
	// CutShort means that the run was stopping, so the attempt does not count.
	CutShort
	// Skipped means that the node crashed and its policy is to go on without it.
	Skipped
	// Withheld means that the node crashed and its policy is not to run it again unasked.
	Withheld
)

// Attempted records an attempt that has ended.
type Attempted struct {
	Addr
	Node string
	// Child says that this was a dynamic node's child, which moves nothing.
	Child    bool
	Attempt  int
	Began    Time
	Duration time.Duration
	Outcome  Outcome
	Error    string
	// RetryAt is when the next attempt may begin, if there is to be one.
	RetryAt Time
}

func (*Attempted) tag() tag { return tagAttempted }

func (e *Attempted) code(c *coder) {
	e.Addr.code(c)
	text(c, &e.Node)
	c.flags(&e.Child)
	number(c, &e.Attempt)
	number(c, &e.Began)
	number(c, &e.Duration)
	number(c, &e.Outcome)
	text(c, &e.Error)
	number(c, &e.RetryAt)
}

func (e *Attempted) apply(t *Thread) error {
	w := t.Work(e.Addr)
	if w == nil {
		return ErrGone
	}
	if e.Child {
		return nil
	}
	t.CrashReported = t.CrashReported || e.Outcome == Withheld
	// Work that succeeded stays started until its result is in: a record may be cut in between.
	if e.Outcome != Succeeded && e.Outcome != Skipped {
		w.Started = false
	}
	if e.Outcome == Failed {
		w.Failures, w.RetryAt = w.Failures+1, e.RetryAt
		if e.RetryAt == 0 { // whoever runs it again begins afresh
			w.Failures = 0
		}
	}
	return nil
}

// Overran says that a node has succeeded beyond its own budget, so that nothing
// new may start until somebody resumes the thread.
type Overran struct{ Fault }

func (*Overran) tag() tag { return tagOverran }

func (e *Overran) apply(t *Thread) error {
	t.Overrun = new(e.Fault)
	return nil
}

// Finished saves the result of an item, or of a node whose wave goes on.
type Finished struct {
	Addr
	Result []byte
	Picks  []string
	Caught *Failure
	// Handoff is a question that the node leaves for its successors.
	Handoff *Wait
}

func (*Finished) tag() tag { return tagFinished }

func (e *Finished) code(c *coder) {
	e.Addr.code(c)
	c.bytes(&e.Result)
	c.texts(&e.Picks)
	optional(c, &e.Caught, (*Failure).code)
	optional(c, &e.Handoff, (*Wait).code)
}

func (e *Finished) apply(t *Thread) error {
	w := t.Work(e.Addr)
	if w == nil {
		return ErrGone
	}
	w.Done, w.Started, w.Suspended = true, false, false
	if !t.Live {
		w.Result = e.Result
	}
	t.Crashes = 0
	if e.Item > 0 {
		t.forget(w)
		return nil
	}
	task := &w.scope.Wave[e.Task]
	t.forgetTask(task)
	task.Picks, task.Caught = slices.Clone(e.Picks), e.Caught
	if e.Handoff != nil {
		wait := *e.Handoff
		wait.scope, task.Handoff = w.scope, &wait.ID
		w.scope.Handoffs = append(w.scope.Handoffs, &wait)
		t.addWait(&wait)
	}
	return nil
}

// Relisted forgets the items of an each node, which will run afresh under the given labels.
type Relisted struct {
	Addr
	Labels []string
}

func (*Relisted) tag() tag { return tagRelisted }

func (e *Relisted) code(c *coder) {
	e.Addr.code(c)
	c.texts(&e.Labels)
}

func (e *Relisted) apply(t *Thread) error {
	w := t.Work(e.Addr)
	if w == nil {
		return ErrGone
	}
	task := &w.scope.Wave[e.Task]
	t.forgetTask(task)
	task.Labels = e.Labels
	return nil
}

// Called opens a subgraph under the work at Addr.
type Called struct {
	Addr
	Key  string
	Seed ID
	Edition
	State     []byte
	Due, Held []Due
}

func (*Called) tag() tag { return tagCalled }

func (e *Called) code(c *coder) {
	e.Addr.code(c)
	text(c, &e.Key)
	c.fixed((*[16]byte)(&e.Seed))
	e.Edition.code(c)
	c.bytes(&e.State)
	list(c, &e.Due, (*Due).code)
	list(c, &e.Held, (*Due).code)
}

func (e *Called) apply(t *Thread) error {
	w := t.Work(e.Addr)
	if w == nil {
		return ErrGone
	}
	t.lastScope++
	s := &Scope{ID: t.lastScope, Key: e.Key, Seed: e.Seed, Edition: e.Edition, caller: w}
	if !t.Live {
		s.State.Base = e.State
	}
	s.begin(e.Due, e.Held)
	w.calls = append(w.calls, s)
	t.addScope(s)
	return nil
}

func (t *Thread) addScope(s *Scope) {
	if t.scopes == nil {
		t.scopes = map[int]*Scope{}
	}
	if s.caller.callsByKey == nil {
		s.caller.callsByKey = map[string]*Scope{}
	}
	t.scopes[s.ID], s.caller.callsByKey[s.Key] = s, s
}
