package engine

import (
	"cmp"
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
	op, err := g.operate(ctx, id, "ResumeWithInput", saved|UseLive, opts)
	if err != nil {
		return Result{}, err
	}
	if err = in.check(op.settings, "the answer"); err == nil && !op.settings.Detach {
		err = op.checkNotOwn()
	}
	var before *thread.View
	if err == nil && op.settings.Detach { // by the time that the answer is saved, its run may be under way
		before, err = op.load(ctx)
	}
	var fresh *journal.Replied
	if err == nil {
		fresh, err = op.store.Answer(ctx, id, thread.Reply{
			Question: question, Value: in.Value, Type: in.Type, Actor: op.settings.Actor, Guards: op.settings.Guards,
			Check: func(t *journal.Thread) (err error) { // a thread that this program could not run is left untouched
				op.valuesFor = t.Turn
				if t.Root.Scope.Hash != g.edition.Hash {
					_, err = g.decodeGraph(t, t.Root)
				}
				return err
			},
		})
	}
	if err != nil {
		res, _ := op.get(ctx) // err says more
		return res, err
	}
	op.configured.Actor = ""
	if fresh != nil && before == nil {
		return op.goOn(op.takeUp(nil))
	}
	if fresh != nil && before.Wait(fresh.Question) != nil && before.Apply(fresh) == nil {
		return op.takeUp(before)
	}
	v, err := op.load(ctx)
	if err != nil {
		return Result{}, err
	}
	op.valuesFor = cmp.Or(op.valuesFor, v.Turn)
	return op.goOn(op.takeUp(v))
}

// Signal queues a signal.
func (g *Graph) Signal(ctx context.Context, id, key string, in Input, opts Option) error {
	op, err := g.operate(ctx, id, "Signal", UseRequest|UseActor, opts)
	if err == nil {
		err = in.check(op.settings, "the signal")
	}
	if awaited := g.outline.Signals[key]; err == nil && in.Type != "" && awaited != nil && !slices.Contains(awaited, in.Type) {
		err = fmt.Errorf("%w: it is a %s, and %s awaits a %s for %.60q", thread.ErrInvalidInput, path.Base(in.Type), g.Name(), path.Base(awaited[0]), key)
	}
	if err != nil {
		return err
	}
	return op.store.Signal(ctx, id, thread.Signal{Key: key, Value: in.Value, Type: in.Type, Actor: op.settings.Actor, Request: op.settings.Request})
}

// Cancel ends a thread's turn. If nobody holds the thread, it also merges the finished work into the state.
func (g *Graph) Cancel(ctx context.Context, id string, opts Option) error {
	op, err := g.operate(ctx, id, "Cancel", UseRequest|UseActor, opts)
	if err == nil {
		err = op.store.Cancel(ctx, id, journal.Cancelled{Configured: op.configured, Undoes: g.edition.Undoes})
	}
	if err != nil {
		return err
	}
	op.own = noTurn
	more, err := op.settleCancel()
	_, _ = op.goOn(Result{more: more}, nil) // a message that cannot be heard here stays due
	return err
}

// settleCancel moves a cancel into the log, if nobody holds the thread. It reports whether a cancelled turn is next.
func (op *operation) settleCancel() (more bool, err error) {
	r := op.newRunner()
	defer r.close()
	if err = r.acquire(false); r.t == nil {
		if errors.Is(err, checkpoint.ErrHeld) || op.settings.Detach { // the holder, or whoever serves it, does the rest
			return false, nil
		}
		return false, err
	}
	if err == nil && unshown(r.t) {
		_ = r.root.restate() // the thread is cancelled all the same, and code that can read it merges the work later
	}
	err = r.hold.Release()
	return err == nil && op.wants(r.t), err
}

// Delete removes a thread.
func (g *Graph) Delete(ctx context.Context, id string, opts Option) error {
	op, err := g.operate(ctx, id, "Delete", 0, opts)
	if err == nil {
		err = op.checkNotOwn()
	}
	if err != nil {
		return err
	}
	return op.store.Delete(ctx, id)
}
