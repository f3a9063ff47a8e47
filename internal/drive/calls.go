package drive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// prepareFor is [Graph.Prepare] for a call that is about to act on a thread.
func (g *Graph[S]) prepareFor(ctx context.Context, id string, opts []Option) (*Settings, thread.Store, error) {
	c, store, err := g.Prepare(opts)
	if err == nil {
		err = checkpoint.CheckThreadID(id)
	}
	if err == nil {
		err = ctx.Err()
	}
	return c, store, err
}

// Get returns where a thread stands.
func (g *Graph[S]) Get(ctx context.Context, id string) (Outcome[S], error) {
	_, store, err := g.prepareFor(ctx, id, nil)
	if err != nil {
		return Outcome[S]{}, err
	}
	return g.get(ctx, store, id)
}

func (g *Graph[S]) get(ctx context.Context, store thread.Store, id string) (Outcome[S], error) {
	v, err := store.Load(ctx, id)
	if err != nil {
		return Outcome[S]{}, err
	}
	return g.describeView(v)
}

func (g *Graph[S]) describeView(v *thread.View) (Outcome[S], error) {
	return g.describeThread(&v.Thread, v.Standing())
}

func (g *Graph[S]) describeThread(t *journal.Thread, status checkpoint.Status) (Outcome[S], error) {
	g.modernise(t)
	out, state := Outcome[S]{Thread: t, Status: status, Fault: Fault(t)}, new(S)
	err := g.stateOf(t.ID, &t.Root, state)
	if err == nil {
		out.State = state
	}
	return out, err
}

// modernise gives t's due nodes the names that they have in this program. t is only for showing after that.
func (g *Graph[S]) modernise(t *journal.Thread) {
	if t.Root.Hash == g.edition.Hash {
		return
	}
	for i := range t.Root.Wave {
		if n := g.byName[t.Root.Wave[i].Node]; n != nil {
			t.Root.Wave[i].Node = n.Name
		}
	}
}

// report returns what a call that ran nothing returns: the outcome of the last run.
func (g *Graph[S]) report(v *thread.View) (Outcome[S], error) {
	out, err := g.describeView(v)
	return out, cmp.Or(err, out.Fault)
}

// refuse returns err with as much as is known of the thread.
func (g *Graph[S]) refuse(v *thread.View, err error) (Outcome[S], error) {
	if v == nil {
		return Outcome[S]{}, err
	}
	out, _ := g.describeView(v) // err says more
	return out, err
}

// Run starts a thread, or goes on with one that began with the same state.
func (g *Graph[S]) Run(ctx context.Context, id string, initial *S, opts []Option) (Outcome[S], error) {
	c, store, err := g.prepareFor(ctx, id, opts)
	if err != nil {
		return Outcome[S]{}, err
	}
	for {
		out, exists, err := g.begin(ctx, c, store, id, initial)
		if !exists {
			return out, err
		}
		v, err := store.Load(ctx, id)
		switch {
		case errors.Is(err, thread.ErrNoThread):
			continue // it has just been deleted
		case errors.Is(err, thread.ErrWrongGraph):
			return Outcome[S]{}, fmt.Errorf("%w: %w", thread.ErrThreadExists, err)
		case err != nil:
			return Outcome[S]{}, err
		}
		if err := g.checkInitial(v, initial); err != nil {
			return g.refuse(v, err)
		}
		if !v.Due() || c.leavesAlone(&v.Thread) {
			return g.report(v)
		}
		return g.takeUp(ctx, c, store, id, intent{since: v.Seq})
	}
}

// begin creates a thread and runs it, unless its id is taken.
func (g *Graph[S]) begin(ctx context.Context, c *Settings, store thread.Store, id string, initial *S) (out Outcome[S], exists bool, err error) {
	r := g.newRoot(ctx, c, store)
	defer r.close()
	if exists, err = r.create(id, initial); err != nil {
		return out, exists, err
	}
	out, err = r.drive()
	return out, false, err
}

func (g *Graph[S]) checkInitial(v *thread.View, initial *S) error {
	given, err := g.codec.Append(nil, initial)
	if err != nil || bytes.Equal(given, v.Initial) {
		return err
	}
	// Other code may have saved it, and spelt the same state another way.
	var saved S
	if err := g.decode(v.Initial, v.InitialVersion, &saved); err != nil {
		return fmt.Errorf("thread %q: the initial state: %w", v.ID, err)
	}
	if !g.codec.Same(&saved, initial) {
		return fmt.Errorf("%w: %q began with another state; use a new id, or Continue for its next turn", thread.ErrThreadExists, v.ID)
	}
	return nil
}

// An intent is why a call wants a saved thread.
type intent struct {
	// since is the thread's last record when the call began. A run that ends
	// after that has done what the call came for.
	since int64
	// nudge says that the call goes on from a failure or an interruption, and
	// pass that it also passes a pause.
	nudge, pass bool
	// impatient says that the call gives way to a holder.
	impatient bool
}

// wants reports whether the call has something to do on t.
func (i intent) wants(t *journal.Thread, c *Settings) bool {
	if t.Runnable() {
		return true
	}
	if !i.nudge || t.Finished() || t.Requested(c.request(resuming)) {
		return false
	}
	if t.Status == checkpoint.Yielded { // nothing will run, but there may be something to save
		return t.Edited || c.Guards.Changes(&t.Guards) || c.Request != ""
	}
	return t.LastStop <= i.since
}

// takeUp holds a saved thread and runs it, if there is anything to run.
func (g *Graph[S]) takeUp(ctx context.Context, c *Settings, store thread.Store, id string, want intent) (Outcome[S], error) {
	for {
		out, held, err := g.tryTakeUp(ctx, c, store, id, want)
		if !held {
			return out, err
		}
		if want.impatient || c.Detach {
			if out, err = g.get(ctx, store, id); err != nil || want.impatient || c.leavesAlone(out.Thread) {
				return out, err
			}
		}
		if err := store.AwaitFree(ctx, id); err != nil {
			out, _ = g.get(context.WithoutCancel(ctx), store, id) // err says more
			return out, err
		}
		v, err := store.Load(ctx, id)
		if err != nil {
			return Outcome[S]{}, err
		}
		if !v.Due() && !want.wants(&v.Thread, c) {
			return g.report(v)
		}
	}
}

func (g *Graph[S]) tryTakeUp(ctx context.Context, c *Settings, store thread.Store, id string, want intent) (out Outcome[S], held bool, err error) {
	r := g.newRoot(ctx, c, store)
	defer r.close()
	if err := r.acquire(id, false); err != nil {
		return r.unopened(), errors.Is(err, checkpoint.ErrHeld), err
	}
	out, err = r.carryOn(want)
	return out, false, err
}

// unopened describes a thread that could not be given its types.
func (r *root[S]) unopened() Outcome[S] {
	if r.origin == nil {
		return Outcome[S]{}
	}
	out := r.outcome(nil)
	if r.live.state == nil {
		out.State = nil
	}
	return out
}

// carryOn runs an acquired thread if the call has cause to.
func (r *root[S]) carryOn(want intent) (Outcome[S], error) {
	if err := r.Expire(nil); err != nil {
		return r.lost(err)
	}
	if !want.wants(&r.Thread, r.settings) {
		if err := r.Release(); err != nil {
			return r.lost(err)
		}
		out := r.outcome(nil)
		return out, out.Fault
	}
	if err := r.resume(want.pass); err != nil {
		return r.unopened(), err
	}
	return r.drive()
}

// Resume goes on from a pause, a failure or a crash.
func (g *Graph[S]) Resume(ctx context.Context, id string, opts []Option) (Outcome[S], error) {
	c, store, err := g.prepareFor(ctx, id, opts)
	if err != nil {
		return Outcome[S]{}, err
	}
	head, err := store.Head(ctx, id)
	if err != nil {
		return Outcome[S]{}, err
	}
	return g.takeUp(ctx, c, store, id, intent{since: head.Seq, nudge: true, pass: true})
}

// Answer saves an answer, and goes on from there.
func (g *Graph[S]) Answer(ctx context.Context, id, question string, value []byte, opts []Option) (Outcome[S], error) {
	c, store, err := g.prepareFor(ctx, id, opts)
	if err != nil {
		return Outcome[S]{}, err
	}
	v, fresh, err := store.Answer(ctx, id, thread.Reply{
		Question: question, Value: value, Actor: c.Actor, Guards: c.Guards,
		Check: func(v *thread.View) error { return g.checkFits(ctx, c, store, v) },
	})
	switch {
	case err != nil:
		return g.refuse(v, err)
	case !fresh && !v.Due(), c.leavesAlone(&v.Thread):
		return g.report(v)
	}
	return g.takeUp(ctx, c, store, id, intent{since: v.Seq, nudge: fresh})
}

// checkFits refuses a thread that this program could not run, before anything is written to it.
func (g *Graph[S]) checkFits(ctx context.Context, c *Settings, store thread.Store, v *thread.View) error {
	if v.Root.Hash == g.edition.Hash {
		return nil
	}
	r := g.newRoot(ctx, c, store)
	r.Thread = v.Thread
	return r.restore()
}

// Continue begins a thread's next turn, or its first.
func (g *Graph[S]) Continue(ctx context.Context, id string, edit func(*S) error, opts []Option) (Outcome[S], error) {
	c, store, err := g.prepareFor(ctx, id, opts)
	if err != nil {
		return Outcome[S]{}, err
	}
	if edit == nil {
		edit = func(*S) error { return nil }
	}
	for {
		if c.Store != checkpoint.Discard {
			if out, found, err := g.nextTurn(ctx, c, store, id, edit); found {
				return out, err
			}
		}
		initial := new(S)
		if err := edit(initial); err != nil {
			return Outcome[S]{}, err
		}
		if out, exists, err := g.begin(ctx, c, store, id, initial); !exists {
			return out, err
		}
	}
}

func (g *Graph[S]) nextTurn(ctx context.Context, c *Settings, store thread.Store, id string, edit func(*S) error) (out Outcome[S], found bool, err error) {
	r := g.newRoot(ctx, c, store)
	defer r.close()
	if err := r.acquire(id, true); err != nil {
		return r.unopened(), !errors.Is(err, thread.ErrNoThread), err
	}
	if r.Requested(c.request(continuing)) {
		out, err = r.carryOn(intent{})
		return out, true, err
	}
	if err := r.beginTurn(edit); err != nil {
		return r.unopened(), true, err
	}
	out, err = r.drive()
	return out, true, err
}

func (r *root[S]) beginTurn(edit func(*S) error) error {
	if !r.Finished() {
		return fmt.Errorf("%w: %q is %s; finish or Cancel its turn first", ErrUnfinished, r.ID, r.outcome(nil).Status)
	}
	if err := cmp.Or(r.rebase(), edit(r.live.state)); err != nil {
		return err
	}
	if err := r.adopt(true); err != nil {
		return fmt.Errorf("thread %q: %w", r.ID, err)
	}
	if err := r.live.rollBack(r.g.codec); err != nil { // edit may have put the caller's own memory there
		return err
	}
	first := &r.g.first
	r.setWave(first.nodes)
	r.Lock()
	defer r.Unlock()
	return r.addCheckpoint(&journal.Continued{
		Advanced: journal.Advanced{Patch: r.patch, Due: first.due, Held: first.held},
		Guards:   r.settings.Guards, Request: r.settings.request(continuing),
	})
}
