package engine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
)

// An Input is an answer or a signal, as its sender gave it.
type Input struct {
	Value []byte
	// Type names its input type, if it has one, and Secret says that that has secret fields.
	Type   string
	Secret bool
	// Err is why it could not be encoded.
	Err error
}

func (in *Input) check(s *Settings, what string) error {
	if in.Err == nil && in.Secret {
		return s.checkSealed(what)
	}
	return in.Err
}

// Answer saves an answer, and goes on from there.
func (g *Graph) Answer(ctx context.Context, id, question string, in Input, opts Option) (Result, error) {
	c, err := g.newCall(ctx, id, "ResumeWithInput", saved|UseLive, opts)
	if err != nil {
		return Result{}, err
	}
	if err = in.check(c.settings, "the answer"); err == nil && !c.settings.Detach {
		err = c.checkNotOwn()
	}
	fresh := false
	if err == nil {
		fresh, err = c.store.Answer(ctx, id, thread.Reply{
			Question: question, Value: in.Value, Type: in.Type, Actor: c.settings.Actor, Guards: c.settings.Guards,
			Check: func(t *journal.Thread) (err error) { // a thread that this program could not run is left untouched
				if t.Root.Scope.Hash != g.edition.Hash {
					_, err = g.decodeGraph(t, t.Root)
				}
				return err
			},
		})
	}
	if err != nil {
		res, _ := c.get(ctx) // err says more
		return res, err
	}
	c.configured.Actor = ""
	if fresh && !c.settings.Detach {
		return c.takeUp(nil)
	}
	v, err := c.store.Load(ctx, id)
	if err != nil {
		return Result{}, err
	}
	return c.takeUp(v)
}

// Signal queues a signal.
func (g *Graph) Signal(ctx context.Context, id, key string, in Input, opts Option) error {
	c, err := g.newCall(ctx, id, "Signal", UseRequest|UseActor, opts)
	if err == nil {
		err = in.check(c.settings, "the signal")
	}
	if awaited := g.outline.Signals[key]; err == nil && in.Type != "" && awaited != nil && !slices.Contains(awaited, in.Type) {
		err = fmt.Errorf("%w: it is a %s, and %s awaits a %s for %.60q", thread.ErrInvalidInput, path.Base(in.Type), g.Name(), path.Base(awaited[0]), key)
	}
	if err != nil {
		return err
	}
	return c.store.Signal(ctx, id, thread.Signal{Key: key, Value: in.Value, Type: in.Type, Actor: c.settings.Actor, Request: c.settings.Request})
}

// Cancel ends a thread's turn. If nobody holds the thread, it also merges the finished work into the state.
func (g *Graph) Cancel(ctx context.Context, id string, opts Option) error {
	c, err := g.newCall(ctx, id, "Cancel", UseRequest|UseActor, opts)
	if err == nil {
		err = c.store.Cancel(ctx, id, c.configured)
	}
	if err != nil {
		return err
	}
	r := c.newRunner()
	defer r.close()
	if err = r.acquire(false); r.t == nil {
		if errors.Is(err, checkpoint.ErrHeld) || c.settings.Detach { // the holder, or whoever serves it, does the rest
			return nil
		}
		return err
	}
	if err == nil && unshown(r.t) {
		_ = r.root.restate() // the thread is cancelled all the same, and code that can read it merges the work later
	}
	return r.hold.Release()
}

// Delete removes a thread.
func (g *Graph) Delete(ctx context.Context, id string, opts Option) error {
	c, err := g.newCall(ctx, id, "Delete", 0, opts)
	if err == nil {
		err = c.checkNotOwn()
	}
	if err != nil {
		return err
	}
	return c.store.Delete(ctx, id)
}
