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
)

// A holder that dies saves nothing, so those who wait for a thread look again after these.
const (
	senderPatience = 500 * time.Millisecond
	waiterPatience = 5 * time.Second
)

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

// post saves a message, in a new thread if need be. If the operation is detached and the message new, it returns where that leaves the thread.
func (op *operation) post(e *journal.Sent) (res Result, receipt thread.Receipt, err error) {
	for {
		var before *thread.View
		if op.detached() { // by the time that it is saved, its turn may be under way
			before, err = op.load(op.ctx)
		}
		if err == nil {
			receipt, err = op.store.Send(op.ctx, op.id, e, op.settings.IfBusy == Reject)
		}
		if err == nil && receipt.Fresh && before != nil && before.Apply(e) == nil {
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
