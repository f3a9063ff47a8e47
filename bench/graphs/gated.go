package graphs

import (
	"context"

	"github.com/takeln/takeln/runtime"
)

// Gated is [Chain] with each node behind a gate.
//
//takeln:graph state=Count start=a
type Gated struct{ Gate runtime.Gate }

//takeln:node gate=Gate next=b
func (*Gated) a(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=c
func (*Gated) b(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=d
func (*Gated) c(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=e
func (*Gated) d(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=f
func (*Gated) e(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=g
func (*Gated) f(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=h
func (*Gated) g(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=i
func (*Gated) h(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=j
func (*Gated) i(_ context.Context, s *Count) error { return s.add() }

//takeln:node gate=Gate next=END
func (*Gated) j(_ context.Context, s *Count) error { return s.add() }

// Caller makes one call behind a gate.
//
//takeln:graph state=Count start=call
type Caller struct {
	Gate runtime.Gate
	Call func(context.Context)
}

//takeln:node gate=Gate next=END
func (c *Caller) call(ctx context.Context, s *Count) error {
	c.Call(ctx)
	return s.add()
}

// Rival is [Caller] under another name, so that other processes can serve it.
//
//takeln:graph state=Count start=call
type Rival Caller

//takeln:node gate=Gate next=END
func (r *Rival) call(ctx context.Context, s *Count) error { return (*Caller)(r).call(ctx, s) }
