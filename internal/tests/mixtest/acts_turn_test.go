package mixtest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/takeln/takeln/runtime"
)

var busyNames = map[runtime.Busy]string{runtime.Enqueue: "Enqueue", runtime.Reject: "Reject", runtime.Interrupt: "Interrupt"}

// drawMessage may make the text one that the turn method refuses.
func (tr *trial) drawMessage(text string) (string, runtime.Busy) {
	if tr.oneIn(6) {
		text += "!"
	}
	return text, oneOf(tr.dice, runtime.Enqueue, runtime.Enqueue, runtime.Enqueue, runtime.Reject, runtime.Interrupt, runtime.Interrupt)
}

func (tr *trial) message() {
	text, ifBusy := tr.drawMessage(tr.unique())
	tr.note("Send %s, %s", text, busyNames[ifBusy])
	opts := []runtime.Option{runtime.IfBusy(ifBusy)}
	repeatable := tr.crashy || tr.oneIn(2)
	if repeatable {
		opts = append(opts, runtime.WithRequestID(text))
	}
	call := func(ctx context.Context, g process, more ...runtime.Option) (result, error) {
		return g.Send(ctx, thread, Reply{text}, slices.Concat(opts, more)...)
	}
	turn := tr.ref.send(text, ifBusy)
	if turn == 0 {
		tr.refused(call, 0)
		return
	}
	res, want := tr.deliver(turn, call, tr.detaches())
	want.Turn = turn
	tr.compare("the call's result", res, want)
	if repeatable {
		tr.repeats = append(tr.repeats, func() { tr.repeatMessage(text, turn, call) })
	}
}

// deliver makes a call of Send whose message the reference has.
func (tr *trial) deliver(turn int, call request, detached bool) (result, view) {
	if detached {
		tr.annotate("detached")
		tr.posting = true
		defer func() { tr.posting = false }()
		return tr.send(call, runtime.Detach()), tr.ref.view()
	}
	want := tr.ref.drive(turn, func() { tr.meanwhile(turn) })
	return tr.send(call), want
}

// repeatMessage sees that a sender is told again how its turn ended or, if it is detached, what came before.
func (tr *trial) repeatMessage(text string, turn int, call request) {
	tr.note("Send %s again", text)
	detached := tr.detaches()
	res, _ := tr.deliver(turn, call, detached)
	if res.Turn != turn {
		tr.Errorf("the message had turn %d, and now has %d", turn, res.Turn)
	}
	switch want := tr.ref.rests[turn]; {
	case detached && turn <= tr.ref.turn:
		if res.Status != runtime.Queued || !tr.pruned && slices.Contains(res.State.Heard, text) {
			tr.Errorf("the sender is told\n     %v\nwhich is not from before its turn", tr.view(res))
		}
	case turn < tr.ref.turn && (res.Status != want.Status || !tr.pruned && !slices.Equal(res.State.Heard, want.State.Heard)):
		tr.Errorf("the sender is told\n     %v\nwant %v", tr.view(res), want)
	}
}

// refused makes a call that needs an idle thread, and whose result is to have the given turn.
func (tr *trial) refused(call request, turn int) {
	var opts []runtime.Option
	if tr.detaches() {
		opts = append(opts, runtime.Detach())
	}
	res, err := call(tr.Context(), oneOf(tr.dice, tr.processes[:]...), opts...)
	if !errors.Is(err, runtime.ErrUnfinished) {
		tr.Fatalf("the call returned %v, though the thread is busy", err)
	}
	want := tr.ref.view()
	want.Turn = turn
	tr.compare("the refusal", res, want)
}

func (tr *trial) continueTooSoon() {
	tr.note("Continue too soon")
	tr.refused(func(ctx context.Context, g process, opts ...runtime.Option) (result, error) {
		return g.Continue(ctx, thread, func(s *State) error { s.Note = -1; return nil }, opts...)
	}, tr.ref.turn)
}

// messageMeanwhile gives the reference a message while it runs, and returns the way to give it to the runtime.
func (tr *trial) messageMeanwhile(g process, text string) func() error {
	text, ifBusy := tr.drawMessage(text)
	tr.annotate("meanwhile Send ", text, " ", busyNames[ifBusy])
	turn := tr.ref.send(text, ifBusy)
	return func() error {
		res, err := g.Send(tr.Context(), thread, Reply{text}, runtime.IfBusy(ifBusy), runtime.Detach())
		if turn == 0 && errors.Is(err, runtime.ErrUnfinished) {
			err = nil
		}
		if err == nil && res.Turn != turn {
			err = fmt.Errorf("it has turn %d, and in the reference %d", res.Turn, turn)
		}
		return err
	}
}

func (tr *trial) cancel() {
	id := tr.unique()
	tr.note("Cancel")
	var opts []runtime.Option
	call := func() {
		tr.ref.drive(noTurn, nil)
		tr.send(func(ctx context.Context, g process, _ ...runtime.Option) (result, error) {
			return result{}, g.Cancel(ctx, thread, opts...)
		})
	}
	if tr.oneIn(2) {
		tr.annotate("as ", id)
		opts = append(opts, runtime.WithRequestID(id))
		tr.repeats = append(tr.repeats, func() {
			tr.note("Cancel %s again", id)
			call()
		})
	}
	tr.ref.cancel()
	call()
}
