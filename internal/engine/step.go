package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// A stepCall is an attempt's call of a step.
type stepCall struct {
	spec.StepCall
	caller  *Attempt
	ctx     context.Context
	node    *node
	id, key string
	// task is nil until the step has first been called.
	task *journal.Task
	// delivered says that the caller has the result.
	delivered bool
}

// CallStep gives the caller the outcome of the named step, which it runs unless that is saved.
func (a *Attempt) CallStep(ctx context.Context, name, key string, call spec.StepCall) error {
	n := a.level.graph.step(name)
	if n == nil {
		return fmt.Errorf("%w: %s has no step %s", ErrNodeNotFound, a.level.graph.Name(), name)
	}
	if err := thread.CheckLabel("key", key); err != nil {
		return err
	}
	c := &stepCall{StepCall: call, caller: a, ctx: ctx, key: key}
	r := a.lock()
	defer r.hold.Unlock()
	if err := a.beginCall(); err != nil {
		return err
	}
	defer a.endCall()
	calling := countKey{node: name, key: key}
	if a.note().calling[calling] { // which is counted first would be down to chance
		return Fatal(fmt.Errorf("%w: %s called the step %s twice at once with the key %.60q; give calls that run side by side different keys",
			ErrConflict, a.node.Name, name, key))
	}
	put(&a.notes.calling, calling, true)
	defer delete(a.notes.calling, calling)
	c.node, c.id = a.level.configured(n), a.callID("step", n, key)
	c.task = r.t.Call(c.id)

	stop, err := c.proceed()
	if err != nil || a.over {
		return cmp.Or(err, errOver)
	}
	if c.task.State != journal.Done {
		put(&a.owner().note().called, c.task, c.task.State == journal.Waiting && stop == nil)
	}
	if err := cmp.Or(a.relay(ctx, a.level, c.task, stop), r.hold.Err()); err != nil || c.delivered {
		return err
	}
	return c.deliverSaved()
}

// proceed takes the step as far as it can go. stop is why it was cut short, and err why the call has no outcome at all.
func (c *stepCall) proceed() (stop, err error) {
	a, task := c.caller, c.task
	switch {
	case task != nil && (task.State == journal.Done || task.State == journal.Failed):
		return nil, c.checkArguments()
	case a.unwinding && (task == nil || !task.LeadsToUndo()):
		return nil, errUnwound
	case task != nil && task.State == journal.Waiting && !c.lingers():
		return nil, nil
	}
	r := a.level.r
	called := &journal.Called{Caller: a.task, ID: c.id, Step: c.node.Name, Key: c.key, Argument: c.digest()}
	if err := a.usable(); err != nil {
		return nil, err
	}
	r.hold.Note(called)
	c.task = r.t.Call(c.id)
	r.share()
	return c.run()
}

// run makes attempts until the step has an outcome, waits or is cut short, and saves that.
func (c *stepCall) run() (stop, err error) {
	a, r, task := c.caller, c.caller.level.r, c.task
	ctx, cancel := a.callContext(c.ctx)
	defer cancel(nil)
	for stop == nil && !a.over && (task.State == journal.Due || c.lingers()) {
		step := a.newCall(ctx, task, c.node)
		step.step = c
		if stop = c.awaitStart(ctx); stop == nil && task.State == journal.Due {
			o := step.try(nil, nil)
			c.delivered = o.kind == journal.Succeeded
			if o.kind == journal.CutShort {
				stop = o.err
			}
		}
		if a.over {
			break
		}
		if stop != nil && a.unwinding && ctx.Err() == nil && !a.boundBy(stop) {
			return nil, stop
		}
		if a.givesUp(stop) {
			if pause := task.Pause(); pause != nil {
				r.hold.Note(&journal.Dropped{Wait: pause.ID})
			}
			step.fail(stop, true)
		}
		r.share()
		a.level.commitOutcome(task)
	}
	return stop, nil
}

// lingers reports whether the step has a pause that is to be waited in place.
func (c *stepCall) lingers() bool {
	pause := c.task.Pause()
	return pause != nil && c.caller.level.r.waitsInCall(pause)
}

// awaitStart is [Attempt.awaitStart], which for a step a drain ends too.
func (c *stepCall) awaitStart(ctx context.Context) error {
	if drain := c.caller.level.r.op.settings.Drain; drain != nil && (c.task.Pause() != nil || c.node.gate != nil) {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		go func() {
			select {
			case <-drain:
				cancel(errDraining)
			case <-ctx.Done():
			}
		}()
	}
	return c.caller.awaitStart(ctx, c.task, c.node)
}

// argumentBuffers spares a step that is given a whole conversation the growing of a buffer for it.
var argumentBuffers = sync.Pool{New: func() any { return new([]byte) }}

// digest stands for the arguments. It is zero if they cannot be encoded, or no update can come. It lets go of the lock.
func (c *stepCall) digest() (digest journal.Digest) {
	r := c.caller.level.r
	if len(c.Arguments) == 0 || !r.hold.Saves() || c.caller.level.caller != nil {
		return digest
	}
	if c.node.rules.SecretArguments && r.op.settings.checkSealed("") != nil { // a short secret can be guessed from its digest
		return digest
	}
	r.unlocked(func() {
		_ = shield(func() { // a step may take what could not be saved
			buffer := argumentBuffers.Get().(*[]byte)
			defer argumentBuffers.Put(buffer)
			data := (*buffer)[:0]
			data = append(data, '[')
			for _, appendTo := range c.Arguments {
				var err error
				if data, err = appendTo(data); err != nil {
					return
				}
				data = append(data, ',')
			}
			data[len(data)-1] = ']'
			*buffer, digest = data, journal.LooseDigest(data)
		})
	})
	return digest
}

// checkArguments objects, once, if an update has changed the arguments that the saved outcome is for.
func (c *stepCall) checkArguments() error {
	a, call, none := c.caller, c.task.Call, journal.Digest{}
	if !a.mustCheck(call) || call.Argument == none {
		return nil
	}
	digest, called := c.digest(), &journal.Called{Caller: a.task, ID: c.id}
	if err := a.usable(); err != nil {
		return err
	}
	if digest != none && digest != call.Argument && digest != call.Waived {
		return a.object(called, digest, fmt.Sprintf("the step %s(%.60q) with other arguments than it ran with; Resume keeps the outcomes of all its steps", c.node.Name, c.key))
	}
	a.level.r.hold.Note(called)
	return nil
}

// keep encodes the result of an attempt, and gives the caller what that decodes as. It needs no lock.
func (c *stepCall) keep(encode func() ([]byte, error), limit int) (result []byte, err error) {
	panicked := shield(func() {
		if result, err = encode(); err == nil && len(result) > limit {
			err = fmt.Errorf("%w: it has %d bytes, and Limits.MaxCheckpointBytes is %d", thread.ErrTooLarge, len(result), limit)
		} else if err == nil {
			if err = c.Deliver(result); err != nil {
				err = fmt.Errorf("%w: it could not be read back: %v", codec.ErrEncode, err) //nolint:errorlint // it is not the saved data that is at fault
			}
		}
	})
	if err = cmp.Or(panicked, err); err != nil {
		return nil, Fatal(fmt.Errorf("its result cannot be saved: %w", err))
	}
	return result, nil
}

// deliverSaved gives the caller a result that an earlier attempt saved. If that has no place in this program, the run stops.
func (c *stepCall) deliverSaved() (err error) {
	a, r, result := c.caller, c.caller.level.r, c.task.Result
	r.unlocked(func() {
		if panicked := shield(func() { err = c.Deliver(result) }); panicked != nil {
			err = panicked
		}
	})
	if err != nil && !a.over {
		err = fmt.Errorf("thread %q: the saved result of the step %s(%.60q): %w", r.t.ID, c.node.Name, c.key, err)
		r.refuse(err)
		a.note().stop = err
	}
	return err
}
