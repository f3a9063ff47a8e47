package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/takeln/takeln/internal/journal"
)

// CallChild runs the named child on s.
func (a *Attempt) CallChild(ctx context.Context, name, key string, s State) error {
	l, n := a.level, a.level.graph.byName[name]
	if n == nil || !n.Child {
		return fmt.Errorf("%w: %s has no child %s", ErrNodeNotFound, l.graph.Name(), name)
	}
	base, err := s.Import()
	if err != nil {
		return err
	}
	ctx, cancel := a.callContext(ctx)
	defer cancel(nil)
	r := a.lock()
	defer r.hold.Unlock()
	if err := a.beginCall(); err != nil {
		return err
	}
	defer a.endCall()
	r.share()
	id := a.callID("child", n, key)
	n = l.configured(n)
	r.hold.Note(&journal.Called{Caller: a.task, ID: id, Child: n.Name})
	task := r.t.Call(id)

	// The child works in place, unless it might be left behind.
	state := s
	if n.rules.Timeout > 0 {
		state = nil
	}
	for {
		if stop := a.awaitStart(ctx, task, n); stop != nil {
			if a.usable() == nil && task.Pause() != nil {
				r.hold.Note(&journal.Dropped{Wait: task.Pause().ID})
			}
			return stop
		}
		child := a.newCall(ctx, task, n)
		o := child.try(state, base)
		if a.over {
			return errOver
		}
		r.share()
		r.unlocked(func() {
			if o.kind == journal.Succeeded {
				s.Take(o.state)
			} else if state != nil && !s.Same(base) { // otherwise the caller keeps its references
				var fresh State
				if fresh, err = base.Clone(); err == nil {
					s.Take(fresh)
				}
			}
		})
		switch {
		case o.kind == journal.Suspended:
			a.suspend()
			return ErrWaiting
		case a.over:
			return errOver
		case o.kind == journal.CutShort:
			if child.notes != nil && child.notes.stop != nil {
				a.note().stop = child.notes.stop
			}
			return a.relay(ctx, l, task, o.err)
		case err != nil && o.retry:
			return errors.Join(o.err, err)
		case !o.retry:
			return a.relay(ctx, l, task, nil)
		}
		r.commit()
	}
}
