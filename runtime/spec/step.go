package spec

import (
	"context"

	"github.com/takeln/takeln/runtime/codec"
)

// A Step describes a method marked //takeln:step.
type Step struct {
	// Secrets are the JSON Pointers of its result's secret fields, as in [State].
	Secrets []string
	// SecretArguments says that one of the arguments in its [StepCall] has secret fields.
	SecretArguments bool
}

// A StepCall is one call of a step, with its types hidden.
type StepCall struct {
	// Arguments are those whose types can be saved.
	Arguments []Argument
	// Run makes one attempt. It returns the way to encode the result.
	Run func(ctx context.Context) (encode func() ([]byte, error), err error)
	// Deliver decodes the result for the caller.
	Deliver func(result []byte) error
}

// An Argument appends its encoding to dst.
type Argument func(dst []byte) ([]byte, error)

// Pass returns *v as an [Argument].
func Pass[T any](t *codec.Type[T], v *T) Argument {
	return func(dst []byte) ([]byte, error) { return t.Append(dst, v) }
}

// A StepCaller is a running node that can call steps. The runtime offers it under [ParentKey].
type StepCaller interface {
	// CallStep runs the named step, unless its outcome is saved.
	CallStep(ctx context.Context, node, key string, call StepCall) error
}

// CallStep is the body of a generated runner's method for a step. The caller gets the result as it was
// saved, the first time too. Outside a run, as in a unit test, it just calls step.
func CallStep[R any](ctx context.Context, node, key string, t *codec.Type[R], step func(context.Context) (R, error), arguments ...Argument) (R, error) {
	caller, ok := ctx.Value(ParentKey{}).(StepCaller)
	if !ok {
		return step(ctx)
	}
	var saved R
	err := caller.CallStep(ctx, node, key, StepCall{
		Arguments: arguments,
		Run: func(ctx context.Context) (func() ([]byte, error), error) {
			result, err := step(ctx)
			return func() ([]byte, error) { return t.Append(nil, &result) }, err
		},
		Deliver: func(result []byte) error {
			saved = *new(R)
			if result == nil { // it had no result when it ran
				return nil
			}
			return t.Parse(result, &saved)
		},
	})
	if err != nil {
		return *new(R), err
	}
	return saved, nil
}

// CallVoidStep is [CallStep] for a step that returns only an error.
func CallVoidStep(ctx context.Context, node, key string, step func(context.Context) error, arguments ...Argument) error {
	caller, ok := ctx.Value(ParentKey{}).(StepCaller)
	if !ok {
		return step(ctx)
	}
	return caller.CallStep(ctx, node, key, StepCall{
		Arguments: arguments,
		Run: func(ctx context.Context) (func() ([]byte, error), error) {
			return func() ([]byte, error) { return nil, nil }, step(ctx)
		},
		Deliver: func([]byte) error { return nil },
	})
}
