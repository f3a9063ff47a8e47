package runtime

import (
	"context"
	"iter"
	"time"

	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/runtime/codec"
	"github.com/takeln/takeln/runtime/spec"
)

// Published is met by [Text], and by a type marked //takeln:event.
type Published[T any] interface {
	// TakelnEvent is generated.
	TakelnEvent() *spec.Event[T]
}

// Text is a piece of a reply, such as a token. Readers get it as a JSON string: a character that is
// split between pieces comes with the last of them, and bytes that are not UTF-8 as U+FFFD.
type Text string

// TakelnEvent implements [Published].
func (Text) TakelnEvent() *spec.Event[Text] { return textEvent }

var textEvent = &spec.Event[Text]{Name: engine.TextEvent, Schema: `{"type":"string"}`, Type: codec.New(codec.Funcs[Text]{Put: codec.PutString[Text]})}

// Publish is [Emit] that is also saved, for [Graph.Stream] to give to any process. It does not
// wait for the store, unless that has fallen far behind. What an attempt publishes is saved
// before its result is, and is discarded if the attempt has ended.
//
// An event of more than 1 MiB, or one that the store cannot keep, fails the node.
func Publish[T Published[T]](ctx context.Context, event T) {
	if a := engine.Current(ctx); a != nil {
		if text, ok := any(&event).(*Text); ok {
			*text = Text(a.Characters(string(*text)))
		}
		described := event.TakelnEvent()
		data, err := described.Type.AppendPlain(make([]byte, 0, 32), &event)
		a.Publish(event, described.Name, data, err)
	}
}

// Stream yields what happened in a thread after a cursor, in order and once each, and then follows
// the thread until ctx ends. It works in any process that has the store, and never slows a run.
// An empty cursor is the start of the current turn.
//
// Its events are [EventEmit] for what nodes publish, [EventReset], [EventNodeEnd], [EventRetry],
// [EventQuestion], [EventCheckpoint], [EventMissed], and [EventRunEnd] each time that a turn
// comes to rest. An error is the last thing that it yields: [ErrNoThread] once the thread is
// deleted, and [ErrInvalidInput] for a cursor that is not the thread's.
func (g *Graph[S]) Stream(ctx context.Context, thread, after string, opts ...Option) iter.Seq2[Event, error] {
	events := engine.Of(g).Stream(ctx, thread, after, bundle(opts))
	return func(yield func(Event, error) bool) {
		events(func(e engine.Event, err error) bool { return yield(newEvent(&e), err) })
	}
}

// WithStreamRetention sets how long published events are kept once their turn has ended
// or failed. The default is an hour. It is for a graph, and not for a call.
func WithStreamRetention(d time.Duration) Option {
	if d <= 0 {
		return badOption("WithStreamRetention: %v is not positive", d)
	}
	return func(s *engine.Settings) {
		s.Give(engine.UseGraph, "WithStreamRetention")
		s.Retention = d
	}
}
