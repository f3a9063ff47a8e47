package formattest

//go:generate go tool takelngen

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/takeln/takeln/runtime"
)

// An Order is the state of a thread.
type Order struct {
	Customer string `takeln:"index"`
	Items    []string
	Prices   []int
	Trail    []string //takeln:merge append
	Approver string
	Paid     int
	Oddities Oddities
}

// Oddities are values that plain JSON has no way to write.
type Oddities struct {
	Infinity float64
	Large    uint64
	NotUTF8  string
	Bytes    []byte
	Empty    []int
	Nil      []int
	ByNumber map[int]string
	Instant  time.Time
	Span     time.Duration
	Anything any
}

func oddities() Oddities {
	return Oddities{
		Infinity: math.Inf(-1), Large: math.MaxUint64, NotUTF8: "a\x00\xffé", Bytes: []byte{0, 255}, Empty: []int{},
		ByNumber: map[int]string{-1: "a/b~"}, Instant: time.Date(1999, 12, 31, 23, 59, 59, 1, time.UTC), Span: time.Hour,
		Anything: []any{int8(1), 1.5, "x", nil, map[string]any{"k": true}},
	}
}

// An Approval is an answer.
//
//takeln:input
type Approval struct{ By string }

// A Payment is a signal, and the data of a question.
//
//takeln:input
type Payment struct{ Cents int }

// A Hook is called as each step is taken, and may fail or block it.
type Hook func(ctx context.Context, step string) error

func (hook Hook) step(ctx context.Context, trail *[]string) error {
	name := runtime.Info(ctx).NodeName()
	*trail = append(*trail, name)
	return hook(ctx, name)
}

// Shop takes an order through a wave of three branches, a question, a signal and a sleep.
//
//takeln:graph state=Order start=Take name=shop
type Shop struct {
	Hook    Hook
	Courier *runtime.Graph[Parcel]
	// Cooling is how long Cool sleeps.
	Cooling time.Duration
}

// Take spends.
//
//takeln:node next=Reserve,Price,Ship budget=1
//takeln:was Receive
func (s *Shop) Take(ctx context.Context, o *Order) error {
	o.Oddities = oddities()
	return errors.Join(runtime.Spend(ctx, runtime.Usage{Model: "clerk", Cost: 0.25, TokensIn: 3, TokensOut: 4}), s.Hook.step(ctx, &o.Trail))
}

// Reserve is a plain branch, which records its start.
//
//takeln:node oncrash=fail
func (s *Shop) Reserve(ctx context.Context, o *Order) error { return s.Hook.step(ctx, &o.Trail) }

// Price runs for one item after another.
//
//takeln:node each=Items into=Prices limit=1
func (s *Shop) Price(ctx context.Context, _ *Order, item string) (int, error) {
	return 100 * len(item), s.Hook(ctx, item)
}

// Ship calls a subgraph.
//
//takeln:node
func (s *Shop) Ship(ctx context.Context, o *Order) error {
	parcel, err := runtime.Call(ctx, "parcel", s.Courier, Parcel{})
	o.Trail = append(o.Trail, parcel.Trail...)
	return err
}

// Approve asks a question.
//
//takeln:node after=Reserve,Price,Ship next=Pay
func (s *Shop) Approve(ctx context.Context, o *Order) error {
	a, err := runtime.Ask[Approval](ctx, "approve", "Sell to "+o.Customer+"?", runtime.Data(Payment{Cents: o.Prices[0]}))
	if o.Approver = a.By; err != nil {
		return err
	}
	return s.Hook.step(ctx, &o.Trail)
}

// Pay waits for a signal.
//
//takeln:node next=Cool
func (s *Shop) Pay(ctx context.Context, o *Order) error {
	p, err := runtime.Await[Payment](ctx, "payment")
	if o.Paid = p.Cents; err != nil {
		return err
	}
	return s.Hook.step(ctx, &o.Trail)
}

// Cool sleeps.
//
//takeln:node next=END
func (s *Shop) Cool(ctx context.Context, o *Order) error {
	if err := runtime.Sleep(ctx, "cool", s.Cooling); err != nil {
		return err
	}
	return s.Hook.step(ctx, &o.Trail)
}

// A Parcel is the state of the subgraph.
type Parcel struct{ Trail []string }

// Courier is the subgraph.
//
//takeln:graph state=Parcel start=Label name=courier
type Courier struct{ Hook Hook }

// Label is the first step.
//
//takeln:node next=Send
func (c *Courier) Label(ctx context.Context, p *Parcel) error { return c.Hook.step(ctx, &p.Trail) }

// Send is the second.
//
//takeln:node next=END
func (c *Courier) Send(ctx context.Context, p *Parcel) error { return c.Hook.step(ctx, &p.Trail) }
