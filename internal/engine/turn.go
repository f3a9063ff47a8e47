package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/google/uuid"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/internal/thread"
	"github.com/takeln/takeln/runtime/codec"
)

// A holder that dies saves nothing, so those who wait for a thread look again after these.
const (
	senderPatience = 500 * time.Millisecond
	waiterPatience = 5 * time.Second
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

// Send saves a message for a turn of its own and, unless it is detached, sees that turn to its rest.
func (g *Graph) Send(ctx context.Context, id string, in Input, opts Option) (Result, error) {
	op, err := g.operate(ctx, id, "Send", saved|UseLive|UseRoute|UseIfBusy, opts)
	if err != nil {
		return Result{}, err
	}
	e, err := op.message(in)
	if err == nil && !op.detached() {
		err = op.checkNotOwn()
	}
	switch {
	case err != nil:
		return Result{}, err
	case op.store.Backend == checkpoint.Discard:
		return op.sendUnsaved(e)
	}
	res, receipt, err := op.post(e)
	op.own, op.valuesFor, op.configured = receipt.Turn, receipt.Turn, journal.Configured{}
	switch {
	case err != nil:
		res, _ = op.get(ctx) // err says more
		res.Turn = 0         // the message has none
		return res, err
	case !op.detached():
		res, err = op.awaitTurn(e.Nonce)
	case !receipt.Fresh:
		res, _ = op.turnResult(e.Nonce) // the message is saved, which is all that its sender waits for
	default:
		res.Pending = receipt.Pending
	}
	res.Turn = receipt.Turn
	return res, err
}

// message checks what Send was given.
func (op *operation) message(in Input) (*journal.Sent, error) {
	g, s, want := op.graph, op.settings, op.graph.outline.Message
	if want == nil {
		return nil, fmt.Errorf("%w: %s has no //takeln:turn method, so it takes no messages; add one, or use Continue", thread.ErrInvalidInput, g.Name())
	}
	in.Secret = g.outline.SecretMessage
	if err := in.check(s, "the message"); err != nil {
		return nil, err
	}
	if in.Type != "" && in.Type != want.Name {
		return nil, fmt.Errorf("%w: it is a %s, and %s takes a %s", thread.ErrInvalidInput, path.Base(in.Type), g.Name(), path.Base(want.Name))
	}
	value, err := input.Parse(in.Value)
	if err != nil {
		return nil, input.Locate(err, want.Name, nil)
	}
	e := &journal.Sent{At: journal.Now(), Actor: s.Actor, Interrupts: s.IfBusy == Interrupt, Undoes: g.edition.Undoes}
	e.Message, e.Guards, e.Nonce = value.Text, s.Guards, uuid.New()
	if s.Request != "" {
		e.Nonce = journal.Derive("send", s.Request)
	}
	return e, value.Fit(want.Name, nil)
}

// post saves a message, in a new thread if need be. If the operation is detached, it returns where that leaves the thread.
func (op *operation) post(e *journal.Sent) (res Result, receipt thread.Receipt, err error) {
	for {
		var before *thread.View
		if op.detached() { // by the time that it is saved, its turn may be under way
			before, err = op.load(op.ctx)
		}
		if err == nil {
			receipt, err = op.store.Send(op.ctx, op.id, e, op.settings.IfBusy == Reject)
		}
		if err == nil && before != nil && before.Apply(e) == nil {
			res, _ = op.view(before) // the message is saved, whether or not this code can read the state
		}
		if !errors.Is(err, thread.ErrNoThread) {
			return res, receipt, err
		}
		if res, err = op.create(op.graph.program.NewState(), e); !errors.Is(err, thread.ErrThreadExists) {
			return res, thread.Receipt{Turn: 1, Pending: 1, Fresh: true}, err
		}
		err = nil
	}
}

func (op *operation) sendUnsaved(e *journal.Sent) (Result, error) {
	initial := op.graph.program.NewState()
	hear, err := op.graph.open(e.Message)
	if err != nil {
		return Result{}, err
	}
	if err := hear(initial); err != nil {
		return Result{Status: checkpoint.Failed, Turn: 1, Err: err}, err
	}
	return op.create(initial, nil)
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

// awaitTurn runs the thread, or waits for its holder, until the operation's own turn has come to rest or an earlier one waits.
func (op *operation) awaitTurn(nonce journal.ID) (Result, error) {
	for over := false; !over; {
		res, err := op.tryTakeUp()
		switch {
		case res.Status == "" && errors.Is(err, checkpoint.ErrHeld):
			err = op.store.Await(op.ctx, op.id, senderPatience, func(v *thread.View) bool {
				status, _ := v.Rested()
				over = v.Turn > op.own || status != "" && (v.Turn == op.own || v.NextTurn() == nil)
				return over || !v.Head.Held
			})
			if err != nil {
				res, _ = op.get(context.WithoutCancel(op.ctx)) // err says more
				return res, err
			}
		case err != nil && !errors.Is(err, res.Err):
			return res, err
		case res.Turn == op.own && res.Status != checkpoint.Queued && res.ran:
			return op.goOn(res, err)
		default:
			over = !res.more
		}
	}
	return op.turnResult(nonce)
}

// turnResult returns the thread as the turn of a message left it, or as it stands if that turn has not come to rest.
// A detached sender gets it as it stood before the turn began, as its first try did, so that its cursor has the whole turn.
func (op *operation) turnResult(nonce journal.ID) (Result, error) {
	v, err := op.load(op.ctx)
	if err != nil {
		return Result{}, err
	}
	t, sent := v.Thread, v.Sent(nonce)
	status, fault := t.Rested()
	var record int64
	switch {
	case sent.Began > 0 && op.detached():
		status, record = checkpoint.Queued, sent.Began-1
	case sent.Rested > 0 && sent.Turn < t.Turn:
		status, record = sent.Status, sent.Rested
	case status == "" || sent.Turn != t.Turn:
		status, fault = v.Standing(), v.Fault
	}
	if 0 < record && record <= v.Seq {
		t, err = op.store.After(op.ctx, op.id, record)
		if errors.Is(err, thread.ErrNoCheckpoint) {
			return op.prunedResult(v.Thread, status, record)
		}
		if err != nil {
			return Result{}, err
		}
		_, fault = t.Rested()
	}
	return op.readTurn(t, status, fault)
}

// readTurn is read with a turn's own status, which differs from the thread's if its message was refused.
func (op *operation) readTurn(t *journal.Thread, status checkpoint.Status, fault *journal.Fault) (Result, error) {
	res, err := op.read(t, status)
	if status == checkpoint.Failed {
		res.Err = op.graph.restore(t.ID, fault, nil)
	}
	return res, cmp.Or(err, res.Err)
}

// prunedResult stands in for the thread as it was after a record that has gone.
func (op *operation) prunedResult(t *journal.Thread, status checkpoint.Status, record int64) (Result, error) {
	res, err := op.readTurn(t, status, &journal.Fault{Message: "the turn failed, and its error has since been pruned"})
	res.Next, res.Questions, res.Retries, res.WakeAt = nil, nil, nil, time.Time{}
	res.Cursor = cursor{lineage: t.Lineage(), place: checkpoint.Place{Seq: record}}.String()
	return res, err
}

// Wait returns once a thread is at rest.
func (g *Graph) Wait(ctx context.Context, id string, opts Option) (Result, error) {
	op, err := g.operate(ctx, id, "Wait", 0, opts)
	if err == nil {
		err = op.checkNotOwn()
	}
	if err != nil {
		return Result{}, err
	}
	var last *thread.View
	var status checkpoint.Status
	err = op.store.Await(ctx, id, waiterPatience, func(v *thread.View) bool {
		last, status = v, v.Standing()
		switch status {
		case checkpoint.Running, checkpoint.Queued, checkpoint.Abandoned, checkpoint.Retrying:
			return false
		default:
			return !v.Closing || !v.Head.Held
		}
	})
	if last == nil || err != nil && ctx.Err() == nil {
		return Result{}, err
	}
	// The graph may have kept the state, which then need not be decoded.
	if v, err := op.load(ctx); err == nil && v.Lineage() == last.Lineage() && v.Seq == last.Seq && len(v.Arrived) == len(last.Arrived) {
		last = v
	}
	fault := last.Fault
	if last.Declined != nil && err == nil {
		status, fault = checkpoint.Failed, last.Declined
	}
	res, failure := op.readTurn(last.Thread, status, fault)
	return res, cmp.Or(err, failure)
}
