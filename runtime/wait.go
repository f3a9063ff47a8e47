package runtime

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/takeln/takeln/internal/engine"
	"github.com/takeln/takeln/internal/input"
	"github.com/takeln/takeln/internal/journal"
	"github.com/takeln/takeln/runtime/spec"
)

// An Input is an answer, a signal or a question's data: a value of a type
// marked //takeln:input, or [JSON]. Its JSON may have up to 1 MiB, nested up to 100 deep.
type Input interface {
	// TakelnJSON is generated.
	TakelnJSON() ([]byte, error)
}

// Answer is met only by a type marked //takeln:input.
type Answer[T any] interface {
	Input
	// TakelnInput is generated.
	TakelnInput() *spec.Input[T]
}

// JSON returns raw as an [Input].
func JSON(raw []byte) Input { return rawInput(raw) }

type rawInput []byte

func (r rawInput) TakelnJSON() ([]byte, error) { return r, nil }

func isSecret(in Input) bool {
	_, secret := in.(spec.Secret)
	return secret
}

// encodeInput returns in as JSON, with its type if it has one.
func encodeInput(in Input) (value []byte, described *spec.InputType, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: encoding the %T panicked, as it does if that is a nil pointer: %v", ErrInvalidInput, in, p)
		}
	}()
	if in == nil {
		return nil, nil, fmt.Errorf("%w: it is nil", ErrInvalidInput)
	}
	if value, err = in.TakelnJSON(); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrInvalidInput, err)
	}
	if typed, ok := in.(spec.Typed); ok {
		described = typed.TakelnType()
	}
	return value, described, nil
}

func sent(in Input) engine.Input {
	value, described, err := encodeInput(in)
	out := engine.Input{Value: value, Secret: isSecret(in), Err: err}
	if described != nil {
		out.Type = described.Name
	}
	return out
}

// An AskOption is given to [Ask] or [Await], or to [Asking] or [Awaiting].
type AskOption struct {
	apply func(*engine.Request) error
}

// Data attaches v to a question, for the person to see. An answer is tied to
// it: if the node later asks with other data, that is a new question. A field
// that v's type has gained since, and that is zero, makes no difference.
func Data(v Input) AskOption {
	return AskOption{func(r *engine.Request) error {
		if isSecret(v) {
			return fmt.Errorf("%w: %T has secret fields, and a question's data is shown to whoever can see the thread", ErrInvalidInput, v)
		}
		raw, described, err := encodeInput(v)
		if err == nil && described != nil {
			raw, err = described.Restate(raw)
		}
		if err != nil {
			return err
		}
		in, err := input.Parse(raw)
		r.Data, r.DataType = in.Text, described
		return input.Locate(err, "", nil)
	}}
}

// Within makes the wait end with [ErrExpired] once d has passed since it began.
// After [Graph.Update], a new d counts from then too.
func Within(d time.Duration) AskOption {
	return AskOption{func(r *engine.Request) error {
		r.Within = &d
		return nil
	}}
}

// Ask returns a person's answer to message.
//
// With no answer yet it returns [ErrWaiting], and the node is suspended whatever
// it then returns: its changes are rolled back and the thread stops as
// [Yielded]. Once answered, the node runs again from its top. So do paid work
// in a step, or in an earlier node.
//
// An answer belongs to the execution, the key, the count of asks with that key,
// the message and the [Data]. If any of them changes, the question is new, and
// an answer to the old one is listed in [Result.SetAside].
func Ask[T Answer[T]](ctx context.Context, key, message string, opts ...AskOption) (T, error) {
	return receive[T](ctx, journal.Wait{Kind: journal.Question, Key: key, Message: message}, opts)
}

// Await returns the next value that [Graph.Signal] sent under key, which may
// have come earlier. Until there is one, it suspends the node as [Ask] does. A
// signal that came earlier and is not a valid T is recorded as refused, and passed over.
func Await[T Answer[T]](ctx context.Context, key string, opts ...AskOption) (T, error) {
	return receive[T](ctx, journal.Wait{Kind: journal.Await, Key: key}, opts)
}

func receive[T Answer[T]](ctx context.Context, w journal.Wait, opts []AskOption) (T, error) {
	var received T
	_, err := First(ctx, receiving(&received, w, opts))
	return received, err
}

// receiving returns the wait that decodes an answer or a signal into *into.
func receiving[T Answer[T]](into *T, w journal.Wait, opts []AskOption) Wait {
	if into == nil {
		return Wait{err: Fatal(fmt.Errorf("%w: the wait for %.60q has a nil pointer to put its value in", ErrInvalidInput, w.Key))}
	}
	var zero T
	described := zero.TakelnInput()
	schema := []byte(described.Schema)
	w.Schema, w.Type = schema, described.Name
	r := &engine.Request{Wait: w, Secret: isSecret(zero), Accept: func(value []byte) error {
		// It may have been saved by a tool, or by code that had another form of the type.
		in, err := input.Parse(value)
		if err == nil {
			err = in.Validate(schema, true)
		}
		var v T
		if err == nil {
			err = described.Type.Parse(value, &v)
		}
		if err == nil {
			*into = v
		}
		return err
	}}
	for _, opt := range opts {
		if opt.apply == nil {
			continue
		}
		if err := opt.apply(r); err != nil {
			return Wait{err: err}
		}
	}
	return Wait{request: r}
}

// Sleep returns nil once d has passed since this execution first called it with
// key. Until then it suspends the node as [Ask] does. [Graph.Serve] or a worker
// wakes the thread, and so does [Graph.Resume] after [Result.WakeAt]. The first d
// stands, unless the node calls it with another after [Graph.Update].
func Sleep(ctx context.Context, key string, d time.Duration) error {
	_, err := First(ctx, Sleeping(key, d))
	return err
}

// SleepUntil is [Sleep] to an instant. One that has passed ends it at once.
func SleepUntil(ctx context.Context, key string, t time.Time) error {
	_, err := First(ctx, SleepingUntil(key, t))
	return err
}

// A YieldMode says who gets the answer to a [Yield].
type YieldMode int

// The modes of a [Yield].
const (
	// ReEntry rolls the node back, and runs it again once it is answered.
	ReEntry YieldMode = iota
	// Handoff keeps the node's changes, and gives the answer to its successors.
	Handoff
)

// A YieldRequest is a question without a Go type.
type YieldRequest struct {
	Key, Message string
	// Schema, if not empty, is a JSON Schema for the answer. It may refer to
	// nothing outside itself.
	Schema []byte
	Mode   YieldMode
}

// Yield returns the error by which a node asks r. The answer arrives through
// [NodeContext.ResumedInput]. Prefer [Ask], which the compiler can check.
func Yield(r YieldRequest) error {
	if r.Mode != ReEntry && r.Mode != Handoff {
		return fmt.Errorf("%w: %d is neither ReEntry nor Handoff", ErrInvalidInput, r.Mode)
	}
	w := journal.Wait{Kind: journal.Question, Key: r.Key, Message: r.Message, Schema: bytes.Clone(r.Schema)}
	return engine.Yield(w, r.Mode == Handoff)
}
