package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
)

// errOvertaken means that a message came while a turn was about to begin.
var errOvertaken = errors.New("a message came first")

// Continue begins a thread's next turn, or its first.
func (g *Graph) Continue(ctx context.Context, id string, edit func(State) error, opts Option) (Result, error) {
	op, err := g.operate(ctx, id, "Continue", saved|UseLive|UseRoute, opts)
	g.cache.ExpectTurns()
	for err == nil {
		switch res, err := op.nextTurn(edit); {
		case errors.Is(err, errOvertaken):
			continue
		case res.Status == "" && errors.Is(err, checkpoint.ErrHeld):
			if res, err := op.refuseBusy(); res.Status != "" || err != nil {
				return res, err
			}
			continue
		case res.Status != "" || !errors.Is(err, thread.ErrNoThread):
			return op.endOwnTurn(res, err)
		}
		initial := g.program.NewState()
		if err := edit(initial); err != nil {
			return Result{}, err
		}
		if res, err := op.create(initial, nil); res.Status != "" || !errors.Is(err, thread.ErrThreadExists) {
			return op.endOwnTurn(res, err)
		}
	}
	return Result{}, err
}

// refuseBusy is for a detached Continue of a thread that is held. It returns nothing if the holder was not running a turn, and has let go.
func (op *operation) refuseBusy() (res Result, refusal error) {
	err := op.store.Await(op.ctx, op.id, 10*time.Millisecond, func(v *thread.View) bool {
		if v.Requested(op.configured.Request) {
			res, refusal = op.view(v)
		} else if !v.Idle() {
			res, _ = op.view(v) // the refusal says more
			refusal = thread.Unfinished(v.Thread, v.Head.Held)
		}
		return res.Status != "" || !v.Head.Held
	})
	return res, cmp.Or(err, refusal)
}

func (op *operation) nextTurn(edit func(State) error) (Result, error) {
	if op.store.Backend == checkpoint.Discard {
		return Result{}, thread.ErrNoThread
	}
	r := op.newRunner()
	defer r.close()
	if err := r.acquire(!op.detached()); err != nil {
		return r.refused(err)
	}
	r.op.own = r.t.Turn
	if r.t.Requested(op.configured.Request) {
		return r.carryOn()
	}
	if !r.t.Idle() {
		return r.refused(thread.Unfinished(r.t, false))
	}
	l := &r.root
	if err := l.restate(); err != nil {
		return r.refused(err)
	}
	r.configure()
	patch, err := l.editForTurn(edit)
	if err != nil {
		return r.refused(err)
	}
	r.hold.BeginCheckpoint()
	l.index(l.states.saved)
	if !r.hold.Begin(&journal.Continued{Patch: patch, Lineup: op.graph.forward.first.Lineup, Detached: op.detached()}) {
		l.task.Decoded = nil // it has had the edit
		if err := r.hold.Err(); err != nil {
			return r.lost(err)
		}
		return Result{}, errOvertaken
	}
	l.task.Decoded, l.origin.turn, r.op.own = l.states, r.t.Turn, r.t.Turn
	if op.detached() {
		return r.result(checkpoint.Queued, nil), nil
	}
	l.announceCheckpoint()
	return r.run()
}

// editForTurn makes the state that users see, as edit leaves it, the saved one. It returns the patch to that.
func (l *level) editForTurn(edit func(State) error) ([]byte, error) {
	state, err := l.graph.shown(l.r.t, l.task, l.states)
	if err == nil {
		state, err = l.r.edited(state, edit)
	}
	if err != nil {
		return nil, err
	}
	patch, err := l.adopt(state, l.guards)
	if err != nil {
		return nil, fmt.Errorf("thread %q: %w", l.r.t.ID, err)
	}
	return patch, nil
}

// open returns the call of the turn method with a message, which other code may have saved.
func (g *Graph) open(message []byte) (func(State) error, error) {
	if g.outline.Message == nil {
		return nil, fmt.Errorf("%w: %s has no //takeln:turn method", codec.ErrDecode, g.Name())
	}
	hear, err := g.program.Open(message)
	return func(s State) (err error) {
		if panicked := shield(func() { err = vetted(hear(s)) }); panicked != nil {
			return panicked
		}
		return err
	}, err
}

// beginPending begins the first pending turn, and runs it unless it is cancelled or its turn method fails.
func (r *runner) beginPending() (Result, error) {
	t, l := r.t, &r.root
	hear, err := l.graph.open(t.NextTurn().Message)
	if err != nil {
		return r.refused(fmt.Errorf("thread %q: the message of turn %d stays queued: %w", t.ID, t.Turn+1, err))
	}
	if err := l.restate(); err != nil {
		return r.refused(err)
	}
	r.configure()
	if !t.Finished() {
		r.hold.Add(new(journal.Superseded))
		_ = l.show() // editForTurn, or the undo, says why not
	}
	if t.OwesUndo() {
		return r.letGo()
	}
	patch, err := l.editForTurn(hear)
	r.hold.BeginCheckpoint()
	if err != nil {
		return r.decline(err)
	}
	l.origin.turn = t.Turn + 1
	l.addCheckpoint(&journal.Continued{Patch: patch, Lineup: l.graph.forward.first.Lineup, Pending: true})
	if t.Status == checkpoint.Cancelled {
		return r.letGo()
	}
	r.guard()
	return r.run()
}

// decline ends the first pending turn, whose turn method has failed.
func (r *runner) decline(cause error) (Result, error) {
	_ = r.root.show() // whoever next reads the thread is told why not
	r.hold.Add(&journal.Declined{Fault: *plainFault(cause)})
	r.root.origin.turn = r.t.Turn
	res, err := r.letGo()
	if err == nil && r.events.observed() {
		end := r.root.event(EventRunEnd)
		end.Status, end.Err = checkpoint.Failed, cause
		r.tell(r.root.event(EventRunStart), end)
	}
	if err == nil && (r.op.own == r.t.Turn || r.op.brief) {
		res.Status, res.Err, err = checkpoint.Failed, cause, cause
	}
	return res, err
}
