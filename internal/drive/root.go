package drive

import (
	"context"
	"errors"
	"fmt"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/spec"
)

// An Outcome is where a call left a thread. Thread is nil if the call never saw it.
type Outcome[S any] struct {
	Thread *journal.Thread
	Status checkpoint.Status
	State  *S
	// Fault is why the thread is failed.
	Fault error
}

// A root is a session and the run of its own graph, in one allocation.
type root[S any] struct {
	held session
	run[S]
	store   thread.Store
	stopped journal.Stopped

	// one backs the slices that hold a wave, for as long as waves have one node.
	one struct {
		saved [1]journal.Task
		task  [1]task[S]
		node  [1]*node[S]
		due   [1]journal.Due
	}
}

func (g *Graph[S]) newRoot(ctx context.Context, c *Settings, store thread.Store) *root[S] {
	r := &root[S]{store: store}
	r.held.init(ctx, g.Hub, c, g.durable)
	r.held.base = &g.guards
	if c.fallback != nil {
		r.held.base = c.fallback
	}
	r.g, r.session, r.scope, r.guards, r.children = g, &r.held, &r.held.Root, r.held.base, &r.run
	r.Root.Wave, r.wave, r.next.nodes, r.next.due = r.one.saved[:0], r.one.task[:0], r.one.node[:0], r.one.due[:0]
	r.retry, r.continueOnError = c.Retry, c.ContinueOnError != nil && *c.ContinueOnError
	return r
}

func (r *root[S]) identify() {
	r.origin = &origin{thread: r.ID, graph: r.g.spec.Name, name: r.ID, seed: r.Root.Seed}
}

// create saves a new thread. exists reports that its id is taken.
func (r *root[S]) create(id string, initial *S) (exists bool, err error) {
	c, saves := r.settings, r.store.Backend != checkpoint.Discard
	if c.Detach && !saves {
		return false, fmt.Errorf("%w: Detach needs a store, and checkpoint.Discard would lose the thread", thread.ErrCheckpoint)
	}
	r.guard(&c.Guards)
	if r.Root.State.Base, err = r.start(initial, saves); err != nil {
		return false, fmt.Errorf("thread %q: the initial state: %w", id, err)
	}
	r.Root.Edition, r.Time = r.g.edition, r.epochAt
	r.Begin(id, r.g.first.due, r.g.first.held, &c.Guards, c.request(continuing))
	if c.Detach {
		r.Status = checkpoint.Abandoned
	}
	if saves {
		r.index = r.g.indexOf(&r.shadow)
	}
	r.identify()
	if r.observed() {
		r.announceCheckpoint()
	}
	err = r.Create(r.ctx, r.store, r.index)
	return errors.Is(err, thread.ErrThreadExists), err
}

// acquire takes a saved thread. It writes nothing.
func (r *root[S]) acquire(id string, wait bool) error {
	if err := r.Acquire(r.ctx, r.store, id, wait); err != nil {
		return err
	}
	r.identify()
	r.guard(&r.settings.Guards)
	r.lastClock = r.clock()
	return r.restore()
}

// resume records that a run begins on an acquired thread.
func (r *root[S]) resume(asked bool) error {
	if err := r.rebase(); err != nil {
		return err
	}
	r.Lock()
	defer r.Unlock()
	if r.Status == checkpoint.Running && r.startedUnrecorded() {
		if err := r.Add(&journal.Started{}); err != nil {
			return err
		}
	}
	return r.Add(&journal.Resumed{Asked: asked, Guards: r.settings.Guards, Request: r.settings.request(resuming)})
}

// startedUnrecorded reports whether this call has a strict crash policy for a
// lone node that a crash must have caught, at a time when its start was not recorded.
func (r *root[S]) startedUnrecorded() bool {
	if len(r.wave) != 1 {
		return false
	}
	t, then := &r.wave[0], r.g.guards
	then.Override(&r.Guards)
	stricter := t.node.OnCrash == 0 && spec.OnCrash(then.OnCrash) == spec.CrashRerun && r.crashPolicy(&t.node.rules) != spec.CrashRerun
	held := r.scope.Blocked() || r.scope.Wave[0].RetryAt != 0 || r.scope.Pause == journal.Unpaused && r.pausesBefore()
	return stricter && !held && !t.done && t.node.Each == nil
}

// drive runs the thread until it stops, and lets go of it.
func (r *root[S]) drive() (Outcome[S], error) {
	if r.settings.Detach {
		if r.Status != checkpoint.Abandoned {
			if _, err := r.Stop(&journal.Stopped{Status: checkpoint.Abandoned}); err != nil {
				return r.lost(err)
			}
		}
		return r.outcome(nil), nil
	}
	r.listen()
	if r.observed() {
		r.emit(r.event(EventRunStart))
	}
	out, err := r.runToStop()
	if r.observed() {
		e := r.event(EventRunEnd)
		e.Duration, e.Status, e.Err = r.clock(), out.Status, err
		e.Usage = Total(out.Thread.Usage...)
		r.emit(e)
	}
	return out, err
}

func (r *root[S]) runToStop() (Outcome[S], error) {
	for {
		var err error
		if r.Crashes >= maxCrashes {
			err = fmt.Errorf("%w: the process of thread %q died %d times in a row at %v; Resume tries again",
				ErrCrashed, r.ID, r.Crashes, r.AppendNext(nil))
		} else {
			err = r.loop(r.ctx)
		}
		err = r.explain(err)
		goOn, stopErr := r.Stop(&r.stopped)
		if stopErr != nil {
			return r.lost(stopErr)
		}
		if goOn {
			continue
		}
		if r.news != nil {
			r.emitAll(r.takeNews())
		}
		if r.Status == checkpoint.Cancelled {
			err = nil
		}
		return r.outcome(err), err
	}
}

// explain fills in how the run stopped, and returns what the caller is told.
func (r *root[S]) explain(err error) error {
	if err == nil {
		r.stopped = journal.Stopped{Status: checkpoint.Complete}
		return nil
	}
	r.Lock()
	overspent, paused, refusal := r.overspent(), r.Paused(), r.refusal
	r.Unlock()
	if isSuspended(err) && overspent != nil {
		err = overspent
	}
	h, halted := asHalt(err)
	switch {
	case isSuspended(err) && paused:
		r.stopped, err = journal.Stopped{Status: checkpoint.Interrupted}, nil
	case isSuspended(err):
		r.stopped, err = journal.Stopped{Status: checkpoint.Yielded}, nil
	case refusal != nil:
		r.stopped, err = journal.Stopped{Status: checkpoint.Abandoned}, refusal
	case h == errDraining:
		r.stopped, err = journal.Stopped{Status: checkpoint.Abandoned}, nil
	case halted && !h.fails:
		r.stopped = journal.Stopped{Status: checkpoint.Abandoned}
		err = fmt.Errorf("thread %q stopped before its end: %w", r.ID, h.cause)
	default:
		if halted {
			err = h.cause
		} else if overspent != nil && !errors.Is(err, ErrBudget) {
			err = fmt.Errorf("%w; also %w", err, overspent.cause)
		}
		r.stopped = journal.Stopped{Status: checkpoint.Failed, Fault: saveFault(err)}
	}
	return err
}

// outcome describes a thread that the session has let go of. err is the call's own error.
func (r *root[S]) outcome(err error) Outcome[S] {
	r.g.modernise(&r.Thread)
	out := Outcome[S]{Thread: &r.Thread, Status: r.Status, State: &r.shadow}
	switch {
	case r.Runnable():
		out.Status = checkpoint.Abandoned
	case r.Status == checkpoint.Failed && err != nil:
		out.Fault = err
	default:
		out.Fault = Fault(&r.Thread)
	}
	return out
}

// lost describes a thread that could not be saved. What the session has in
// memory is ahead of the store, so the store is asked.
func (r *root[S]) lost(cause error) (Outcome[S], error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), timeoutGrace)
	defer cancel()
	if out, err := r.g.get(ctx, r.store, r.ID); err == nil {
		return out, cause
	}
	return Outcome[S]{Thread: &journal.Thread{ID: r.ID}, Status: checkpoint.Abandoned}, cause
}
