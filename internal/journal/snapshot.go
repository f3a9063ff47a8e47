package journal

import (
	"bytes"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
)

// code codes a snapshot. Every document in t has had its patches applied.
func (t *Thread) code(c *coder) {
	text(c, &t.Status)
	optional(c, &t.Fault, (*Fault).code)
	number(c, &t.LastStop)
	number(c, &t.Crashes)
	optional(c, &t.Overrun, (*Fault).code)
	t.Guards.code(c)
	list(c, &t.Usage, (*Usage).code)
	list(c, &t.Signals, (*Signal).code)
	c.texts(&t.requests)
	list(c, &t.receipts, func(r *receipt, c *coder) {
		codeID(&r.question, c)
		c.fixed(&r.digest)
	})
	list(c, &t.nonces, codeID)
	number(c, &t.lastScope)
	t.Root.code(c)

	number(c, &t.InitialVersion)
	unchanged := !c.reading && bytes.Equal(t.Initial, t.Root.State.Base)
	c.flags(&t.Edited, &t.CrashReported, &unchanged)
	if !unchanged {
		c.bytes(&t.Initial)
	} else if c.reading {
		t.Initial = t.Root.State.Base
	}
}

func (s *Scope) code(c *coder) {
	number(c, &s.ID)
	text(c, &s.Key)
	codeID(&s.Seed, c)
	s.Edition.code(c)
	c.bytes(&s.State.Base)
	number(c, &s.Checkpoint)
	number(c, &s.Steps)
	s.Spent.code(c)
	list(c, &s.Wave, (*Task).code)
	list(c, &s.Held, (*Due).code)
	number(c, &s.Pause)
	pointers(c, &s.Handoffs, (*Wait).code)
}

func (t *Task) code(c *coder) {
	t.Due.code(c)
	t.Work.code(c)
	c.texts(&t.Picks)
	optional(c, &t.Caught, (*Failure).code)
	optional(c, &t.Handoff, codeID)
	c.texts(&t.Labels)
	list(c, &t.Items, func(w **Work, c *coder) { optional(c, w, (*Work).code) })
}

func (w *Work) code(c *coder) {
	c.flags(&w.Done, &w.Started, &w.Recovered, &w.Crashed, &w.Forgiven, &w.Suspended, &w.Roused)
	number(c, &w.Failures)
	number(c, &w.RetryAt)
	w.Spent.code(c)
	c.bytes(&w.Result)
	pointers(c, &w.Waits, (*Wait).code)
	pointers(c, &w.calls, (*Scope).code)
}

// link restores the pointers and indexes that a snapshot leaves out.
func (t *Thread) link(s *Scope) {
	for _, wait := range s.Handoffs {
		wait.scope = s
		t.addWait(wait)
	}
	linkWork := func(w, caller *Work) {
		w.scope, w.caller = s, caller
		for _, wait := range w.Waits {
			wait.scope, wait.work = s, w
			t.addWait(wait)
		}
		for _, child := range w.calls {
			child.caller = w
			t.addScope(child)
			t.link(child)
		}
	}
	for i := range s.Wave {
		task := &s.Wave[i]
		linkWork(&task.Work, s.caller)
		for _, item := range task.Items {
			if item != nil {
				linkWork(item, &task.Work)
			}
		}
	}
}

// Baggage estimates the size of a snapshot of t apart from the root's state.
func (t *Thread) Baggage() int {
	const perEntry = 40
	size := len(t.Initial) + len(t.Root.description) + perEntry*(len(t.requests)+len(t.receipts)+len(t.nonces))
	for _, s := range t.Signals {
		size += len(s.Value) + perEntry
	}
	return size
}

// Flatten applies every document's patches, as a snapshot requires.
func (t *Thread) Flatten() error {
	for s := range t.Root.all {
		if _, err := s.State.JSON(); err != nil {
			return err
		}
	}
	return nil
}

// Fork turns t into a new thread that stands at the same checkpoint. It keeps
// the state, the spend and the guards, but nothing that was sent to t or begun
// in it, and it waits to be resumed.
func (t *Thread) Fork(id string) {
	old := t.Root
	*t = Thread{
		ID: id, Status: checkpoint.Interrupted,
		Initial: t.Initial, InitialVersion: t.InitialVersion, Guards: t.Guards, Usage: t.Usage,
		Root: Scope{
			Seed: NewSeed(), Edition: old.Edition, State: old.State, Checkpoint: 1, Spent: old.Spent,
			Wave: old.Wave, Held: old.Held, Pause: old.Pause, Handoffs: old.Handoffs,
		},
	}
	s := &t.Root
	renamed := map[ID]ID{}
	for _, wait := range s.Handoffs {
		id := uuid.New()
		renamed[wait.ID], wait.ID = id, id
	}
	restart := func(d *Due) {
		if d.Since, d.Origin = s.Checkpoint, ""; d.Input != nil {
			var inputs Inputs
			for _, id := range *d.Input {
				inputs = append(inputs, renamed[id])
			}
			d.Input = &inputs
		}
	}
	for i := range s.Wave {
		task := &s.Wave[i]
		restart(&task.Due)
		task.Work, task.Items, task.Labels = Work{Done: task.Done, Result: task.Result}, nil, nil
		if task.Handoff != nil {
			task.Handoff = new(renamed[*task.Handoff])
		}
	}
	for i := range s.Held {
		restart(&s.Held[i])
	}
	t.link(s)
	if len(s.Wave) == 0 && !s.Blocked() {
		t.Status = checkpoint.Complete
	}
}
