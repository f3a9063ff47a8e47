package journal

import "github.com/takeln/takeln/checkpoint"

// Resumed says that a holder is about to run the thread.
type Resumed struct {
	// Asked says that somebody called Resume. That passes a pause, and a crash
	// or an overrun that the thread failed for.
	Asked   bool
	Guards  Guards
	Request string
}

func (*Resumed) tag() tag { return tagResumed }

func (e *Resumed) code(c *coder) {
	c.flags(&e.Asked)
	e.Guards.code(c)
	text(c, &e.Request)
}

func (e *Resumed) apply(t *Thread) error {
	t.Guards.Override(&e.Guards)
	t.noteRequest(e.Request)
	for w := range t.Root.allWorks {
		if t.Status == checkpoint.Running {
			w.Recovered, w.Crashed = w.Recovered || !w.Suspended, w.Crashed || w.Started
		}
		w.Started = false
	}
	switch t.Status {
	case checkpoint.Running:
		t.Crashes++
	case checkpoint.Failed:
		t.Crashes = 0
		for s := range t.Root.all {
			s.hearInput()
			for w := range s.works {
				w.Failures, w.RetryAt, w.Forgiven = 0, 0, w.Forgiven || w.Crashed && e.Asked && t.CrashReported
			}
		}
		if e.Asked {
			t.CrashReported, t.Overrun = false, nil
		}
	case checkpoint.Interrupted:
		if e.Asked {
			t.passPauses()
		}
	default:
	}
	if t.Edited { // what a node asked may no longer be what it would ask
		for w := range t.Root.works {
			w.Suspended = false
		}
	}
	t.Status, t.Fault, t.Edited = checkpoint.Running, nil, false
	return nil
}

func (t *Thread) passPauses() {
	for s := range t.Root.all {
		if s.Pause == Paused {
			s.Pause = Passed
			s.hearInput()
			s.caller.rouse()
		}
	}
}

// Continued begins a new turn.
type Continued struct {
	Advanced
	Guards  Guards
	Request string
}

func (*Continued) tag() tag { return tagContinued }

func (e *Continued) code(c *coder) {
	e.Advanced.code(c)
	e.Guards.code(c)
	text(c, &e.Request)
}

func (e *Continued) apply(t *Thread) error {
	t.Guards.Override(&e.Guards)
	t.noteRequest(e.Request)
	t.Root.Handoffs = t.dropWaits(t.Root.Handoffs, func(*Wait) bool { return true })
	t.advance(&t.Root, &e.Advanced)
	t.Root.hearInput()
	t.CrashReported, t.Overrun = false, nil
	t.Status, t.Fault, t.Edited = checkpoint.Running, nil, false
	return nil
}

// Stopped ends a run.
type Stopped struct {
	Status checkpoint.Status
	Fault  *Fault
}

func (*Stopped) tag() tag { return tagStopped }

func (e *Stopped) code(c *coder) {
	text(c, &e.Status)
	optional(c, &e.Fault, (*Fault).code)
}

func (e *Stopped) apply(t *Thread) error {
	t.LastStop = t.Seq + 1
	if t.Status != checkpoint.Cancelled {
		t.Status, t.Fault = e.Status, e.Fault
	}
	return nil
}

// Cancelled ends the turn for good. It comes through the inbox. The wave stays,
// as its nodes may still be running.
type Cancelled struct{ At Time }

func (*Cancelled) tag() tag        { return tagCancelled }
func (e *Cancelled) code(c *coder) { number(c, &e.At) }

func (*Cancelled) apply(t *Thread) error {
	t.Status, t.Fault, t.Signals = checkpoint.Cancelled, nil, nil
	return nil
}
