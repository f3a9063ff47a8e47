package runtime

import (
	"context"

	"github.com/takeln/takeln/internal/engine"
)

// Send is [Graph.Continue] for a message that can be saved. It checks and saves the
// message without waiting for a holder, and creates the thread if need be. When the thread is
// free, the graph's //takeln:turn method edits the state and the graph runs from its start.
//
// With [Detach], Send returns once the message is saved, and then has no error. Otherwise
// it runs the thread or waits for it, and returns when its own turn has come to rest, or an earlier one waits.
// If [Result.Turn] is not zero the message is saved, whatever the error. If the turn
// method fails, the result is [Failed], and the thread is as it was.
//
// A message that does not fit the turn method is [ErrInvalidInput]. A thread with 1,000
// waiting messages, or 16 MiB of them, is [ErrTooLarge].
func (g *Graph[S]) Send(ctx context.Context, thread string, in Input, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).Send(ctx, thread, sent(in), bundle(opts)))
}

// Wait returns once a thread is at rest, with the error that [Graph.Run] would give: when it is not
// [Running], [Queued], [Abandoned] or [Retrying], and has no message that could begin. It runs no node.
// If the turn method refused the last message, the result is [Failed], as for its sender.
func (g *Graph[S]) Wait(ctx context.Context, thread string, opts ...Option) (Result[S], error) {
	return result[S](engine.Of(g).Wait(ctx, thread, bundle(opts)))
}

// Busy says what [Graph.Send] does while a turn is unfinished.
type Busy int

// The ways to treat a busy thread.
const (
	// Enqueue has the message wait, also behind a question. It is the default.
	Enqueue = Busy(engine.Enqueue)
	// Reject refuses the message with [ErrUnfinished].
	Reject = Busy(engine.Reject)
	// Interrupt is [Graph.Cancel] and Send in one act.
	Interrupt = Busy(engine.Interrupt)
)

// IfBusy sets what [Graph.Send] does while a turn is unfinished.
func IfBusy(b Busy) Option {
	if b != Enqueue && b != Reject && b != Interrupt {
		return badOption("IfBusy: %d is not one of Enqueue, Reject and Interrupt", b)
	}
	return func(s *engine.Settings) {
		s.Give(engine.UseIfBusy, "IfBusy")
		s.IfBusy = engine.Busy(b)
	}
}
