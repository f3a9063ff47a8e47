package signals

import (
	"context"
	"time"

	"github.com/takeln/takeln/checkpoint"
	"github.com/takeln/takeln/gen/internal/model/testdata/helper"
	"github.com/takeln/takeln/runtime"
)

type S struct{ Key string }

//takeln:input
type Paid struct{}

//takeln:input
type Refund struct{}

const paidKey = "paid"

func awaitRefund(ctx context.Context) { runtime.Await[Refund](ctx, "paid") }

// want: paid=Paid,Refund
//
//takeln:graph state=S start=A
type InChild struct{}

//takeln:node next=END
func (*InChild) A(ctx context.Context, s *S, run InChildRunner) error {
	runtime.Await[Paid](ctx, "paid")
	return run.B(ctx, "b", s)
}

//takeln:node child
func (*InChild) B(ctx context.Context, s *S) error {
	_, err := runtime.Await[Refund](ctx, "paid")
	return err
}

// want: back=Refund paid=Paid
//
//takeln:graph state=S start=A
type Constants struct{}

//takeln:node next=END
func (*Constants) A(ctx context.Context, s *S) error {
	runtime.Await[Paid](ctx, paidKey, runtime.Within(time.Hour))
	runtime.Await[Refund](ctx, "back")
	runtime.Ask[Refund](ctx, "paid", "?")
	helper.Double(1)
	context.WithoutCancel(ctx)
	return nil
}

// want: paid=Paid,Refund
//
//takeln:graph state=S start=A
type InHelper struct{}

//takeln:node next=END
func (*InHelper) A(ctx context.Context, s *S) error {
	runtime.Await[Paid](ctx, "paid")
	awaitRefund(ctx)
	return nil
}

// want: paid=Paid,Refund
//
//takeln:graph state=S start=A
type AnyKey struct{}

//takeln:node next=END
func (*AnyKey) A(ctx context.Context, s *S) error {
	runtime.Await[Paid](ctx, "paid")
	runtime.Await[Refund](ctx, s.Key)
	return nil
}

// want: paid=Paid,Refund
//
//takeln:graph state=S start=A
type AsValue struct{}

//takeln:node next=END
func (*AsValue) A(ctx context.Context, s *S) error {
	runtime.Await[Paid](ctx, "paid")
	_ = runtime.Await[Refund]
	return nil
}

// want: paid=Paid,Refund
//
//takeln:graph state=S start=A
type Indirect struct{}

//takeln:node next=END
func (*Indirect) A(ctx context.Context, s *S) error {
	runtime.Await[Paid](ctx, "paid")
	var hook func(context.Context)
	hook(ctx)
	return nil
}

// want:
//
//takeln:graph state=S start=A
type Subgraph struct{}

//takeln:node next=END
func (*Subgraph) A(ctx context.Context, s *S) error {
	runtime.Await[Paid](ctx, "paid")
	runtime.Call(ctx, "sub", NewInChildGraph(nil, checkpoint.Discard), S{})
	return nil
}

// want:
//
//takeln:graph state=S start=A
type Elsewhere struct{}

//takeln:node next=END
func (*Elsewhere) A(ctx context.Context, s *S) error {
	runtime.Await[Paid](ctx, "paid")
	helper.Nap(ctx)
	return nil
}

// want:
//
//takeln:graph state=S start=A
type Untyped struct{}

//takeln:node next=END
func (*Untyped) A(ctx context.Context, s *S) error {
	runtime.Await[Paid](ctx, "paid")
	var await func(context.Context, string, ...runtime.AskOption) (Refund, error) = runtime.Await
	_ = await
	return nil
}

// want: back=Refund paid=Paid,Refund
//
//takeln:graph state=S start=A
type InStep struct{}

//takeln:node next=END
func (*InStep) A(ctx context.Context, s *S, run InStepRunner) error {
	runtime.Await[Paid](ctx, "paid")
	return run.B(ctx, "b")
}

//takeln:step
func (*InStep) B(ctx context.Context) error {
	var refund Refund
	back := runtime.Awaiting[Refund](&refund, "back")
	_, err := runtime.First(ctx, runtime.Awaiting(&refund, "paid"), back, runtime.Asking(new(Paid), "ask", "?"))
	return err
}

// want: paid=Paid,Refund
//
//takeln:graph state=S start=A
type StoredWait struct{ extra runtime.Wait }

//takeln:node next=END
func (w *StoredWait) A(ctx context.Context, s *S) error {
	_, err := runtime.First(ctx, runtime.Awaiting(new(Paid), "paid"), w.extra)
	return err
}

// want:
//
//takeln:graph state=S start=A
type ForeignWait struct{}

//takeln:node next=END
func (*ForeignWait) A(ctx context.Context, s *S) error {
	_, err := runtime.First(ctx, runtime.Awaiting(new(Paid), "paid"), helper.Late())
	return err
}
