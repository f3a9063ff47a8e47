// Package chores holds the graphs that package worker is tested and measured with.
package chores

//go:generate go tool takelngen

import (
	"context"
	"errors"
	"time"

	"github.com/takeln/takeln/runtime"
)

// A Hook is called by nodes, if it is not nil.
type Hook func(ctx context.Context) error

func (h Hook) call(ctx context.Context) error {
	if h == nil {
		return nil
	}
	return h(ctx)
}

// A Tally is the state of a [Counter].
type Tally struct{ Done, Steps int }

// A Counter takes a given number of steps.
//
//takeln:graph state=Tally start=Step name=counter
type Counter struct{ Visit Hook }

// Step is one of them.
//
//takeln:node
func (c *Counter) Step(ctx context.Context, t *Tally) (CounterNode, error) {
	if t.Done++; t.Done < t.Steps {
		return CounterNodeStep, c.Visit.call(ctx)
	}
	return CounterNodeEnd, c.Visit.call(ctx)
}

// A Word is an answer or a signal.
//
//takeln:input
type Word struct{ Text string }

// A Diary is what a thread has been through.
type Diary struct {
	Nap     time.Duration
	Entries []string
}

// A Gate asks one question. Its name is not one that River takes as a kind.
//
//takeln:graph state=Diary start=Ask name=gate@home
type Gate struct{ Visit Hook }

// Ask notes the answer.
//
//takeln:node next=Pass
func (*Gate) Ask(ctx context.Context, d *Diary) error {
	word, err := runtime.Ask[Word](ctx, "word", "Say the word.")
	d.Entries = append(d.Entries, word.Text)
	return err
}

// Pass is the node after the answer.
//
//takeln:node next=END
func (g *Gate) Pass(ctx context.Context, _ *Diary) error { return g.Visit.call(ctx) }

// An Errand waits in each way that there is.
//
//takeln:graph state=Diary start=Sleep name=errand
type Errand struct{ Visit Hook }

func (e *Errand) note(ctx context.Context, d *Diary, entry string, err error) error {
	if err != nil {
		return err
	}
	d.Entries = append(d.Entries, entry)
	return e.Visit.call(ctx)
}

// Sleep takes a nap.
//
//takeln:node next=Listen
func (e *Errand) Sleep(ctx context.Context, d *Diary) error {
	return e.note(ctx, d, "slept", runtime.Sleep(ctx, "nap", d.Nap))
}

// Listen notes signals, up to the one that says "over".
//
//takeln:node
func (e *Errand) Listen(ctx context.Context, d *Diary) (ErrandNode, error) {
	word, err := runtime.Await[Word](ctx, "word")
	if word.Text == "over" {
		return ErrandNodeAsk, e.note(ctx, d, word.Text, err)
	}
	return ErrandNodeListen, e.note(ctx, d, word.Text, err)
}

// Ask notes an answer.
//
//takeln:node next=Linger
func (e *Errand) Ask(ctx context.Context, d *Diary) error {
	word, err := runtime.Ask[Word](ctx, "word", "Say the word.")
	return e.note(ctx, d, word.Text, err)
}

// Linger waits out the deadline of a signal that nobody sends.
//
//takeln:node next=END
func (e *Errand) Linger(ctx context.Context, d *Diary) error {
	_, err := runtime.Await[Word](ctx, "never", runtime.Within(d.Nap))
	if !errors.Is(err, runtime.ErrExpired) {
		return err
	}
	return e.note(ctx, d, "expired", nil)
}
